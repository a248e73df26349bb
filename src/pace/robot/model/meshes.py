"""A model's meshes and visual shapes. They are read only to draw the robot, and to measure its soles."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import InputError
from pace.robot.model import tree
from pace.robot.model.urdf import numbers, pose, primitive
from pace.robot.model.xacro_process import find_package

MAX_BYTES = 100 * 2**20
SUFFIXES = (".stl", ".obj", ".dae", ".ply", ".glb")
Colour = tuple[float, float, float]
_GEOM = mujoco.mjtGeom


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: Floats  # in its body's frame
    faces: Ints
    colour: Colour | None = None


@dataclass(frozen=True, eq=False)
class Shape:
    body: str
    position: Floats
    turn: Floats
    kind: int  # a mjtGeom
    size: Floats  # as MuJoCo's; of a mesh, its scale
    file: str = ""  # as the model names it
    colour: Colour | None = None
    collides: bool = False

    def surfaces(self, model_file: Path) -> list[Surface]:
        """There are none if its file is missing or cannot be read."""
        if self.kind == int(_GEOM.mjGEOM_MESH):
            found = [
                Surface(surface.vertices * self.size, surface.faces, surface.colour)
                for surface in _read(self.file, model_file)
            ]
        else:
            found = [_primitive(self.kind, self.size)]
        axes = tree.rotation(self.turn)
        return [
            Surface(surface.vertices @ axes.T + self.position, surface.faces, surface.colour or self.colour)
            for surface in found
        ]


def urdf_shapes(robot: Element) -> Iterator[Shape]:
    """The visuals, and the collision meshes."""
    colours = {
        element.get("name"): element.find("color")
        for element in robot.iter("material")
        if element.find("color") is not None
    }
    for link in robot.findall("link"):
        name = link.get("name", "")
        for part in (*link.findall("visual"), *link.findall("collision")):
            material, collides = part.find("material"), part.tag == "collision"
            stated = None if material is None else next(material.iter("color"), colours.get(material.get("name")))
            for shape in part.findall("geometry/*"):
                with suppress(InputError):  # a shape has no bearing on the dynamics
                    colour = None if stated is None else _colour(numbers(name, stated, "rgba", 1, 1, 1, 1))
                    if shape.tag == "mesh":
                        scale, file = numbers(name, shape, "scale", 1, 1, 1), shape.get("filename", "")
                        yield Shape(name, *pose(name, part), int(_GEOM.mjGEOM_MESH), scale, file, colour, collides)
                    elif not collides and (simple := primitive(name, shape)):
                        yield Shape(name, *pose(name, part), int(simple[0]), np.array(simple[1]), "", colour)


def mjcf_shapes(spec: mujoco.MjSpec) -> Iterator[Shape]:
    """The meshes."""
    meshes: Mapping[str, Any] = {mesh.name or Path(mesh.file).stem: mesh for mesh in spec.meshes}
    for geom in spec.geoms:
        if geom.type != _GEOM.mjGEOM_MESH or not (mesh := meshes.get(geom.meshname)):
            continue
        position, turn, element = np.zeros(3), np.array([1.0, 0, 0, 0]), geom
        while element:  # the geom, and then each <frame> around it
            own = np.array(element.quat) / np.linalg.norm(element.quat)
            if element.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
                own = np.array(spec.resolve_orientation(spec.compiler.degree, spec.compiler.eulerseq, element.alt))
            position, element = element.pos + tree.rotation(own) @ position, element.frame
            mujoco.mju_mulQuat(turn, own, turn.copy())
        material = spec.material(geom.material) if geom.material else None
        file = Path(mesh.compiler.meshdir) / (Path(mesh.file).name if spec.strippath else mesh.file)
        colour, collides = _colour((material or geom).rgba), bool(geom.contype or geom.conaffinity)
        yield Shape(geom.parent.name, position, turn, int(geom.type), np.array(mesh.scale), str(file), colour, collides)


def _colour(rgba: Floats) -> Colour:
    red, green, blue = np.clip(rgba[:3], 0, 1).tolist()
    return red, green, blue


def _primitive(kind: int, size: Floats) -> Surface:
    from trimesh import creation

    if kind == int(_GEOM.mjGEOM_BOX):
        mesh = creation.box(2 * size)
    elif kind == int(_GEOM.mjGEOM_CYLINDER):
        mesh = creation.cylinder(size[0], 2 * size[1], sections=20)
    elif kind == int(_GEOM.mjGEOM_CAPSULE):
        mesh = creation.capsule(2 * size[1], size[0], count=[16, 16])
    else:
        mesh = creation.icosphere(2).apply_scale(size if kind == int(_GEOM.mjGEOM_ELLIPSOID) else size[0])
    return Surface(np.asarray(mesh.vertices), np.asarray(mesh.faces))


_package = cache(find_package)


def _places(name: str, model_file: Path) -> Iterator[Path]:
    """A package that was copied by hand has often lost its name."""
    if not name.startswith("package://"):
        yield model_file.parent / name.removeprefix("file://")
        return
    package, _, inside = name.removeprefix("package://").partition("/")
    yield from (folder / inside for folder in (Path(_package(package, model_file)), *model_file.parents[:5]))


@lru_cache(maxsize=32)  # the legs share their meshes
def _read(name: str, model_file: Path) -> list[Surface]:
    path = next((place for place in _places(name, model_file.resolve()) if place.is_file()), None)
    if path is None or path.suffix.lower() not in SUFFIXES or path.stat().st_size > MAX_BYTES:
        return []
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    try:
        scene = trimesh.load_scene(path)
        parts = [
            mesh
            for mesh in (scene.convert_units("m") if scene.units else scene).dump()
            if isinstance(mesh, trimesh.Trimesh)
        ]
    except Exception:  # each format's reader has its own
        return []
    found = []
    for part in (part for part in parts if len(part.faces) and np.isfinite(part.vertices).all()):
        paint = getattr(part.visual, "material", None)
        joined = trimesh.Trimesh(part.vertices, part.faces)  # with no seams at its edges, which thinning would open
        colour = _colour(paint.main_color / 255) if paint else None
        found.append(Surface(np.asarray(joined.vertices), np.asarray(joined.faces), colour))
    return found
