"""Opens a model file as a repaired MuJoCo model with a fixed base."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.robot.model import repair, tree, xacro_process
from pace.robot.model.legs import Leg, find_legs
from pace.robot.model.markup import included_files, parse_xml
from pace.robot.model.meshes import Shape, mjcf_shapes, urdf_shapes
from pace.robot.model.mjcf import open_mjcf
from pace.robot.model.soles import add_flat_soles, add_round_feet
from pace.robot.model.urdf import read_urdf

MAX_JOINTS = 500
_POSTURE_KEYS = ("home", "stand", "standing", "default", "init")


@dataclass(frozen=True)
class ModelFile:
    spec: mujoco.MjSpec
    compiled: mujoco.MjModel
    files: tuple[Path, ...]
    posture: Mapping[str, float]  # from a keyframe, if there is one
    velocity_limits: Mapping[str, float]
    notices: tuple[Notice, ...]
    shapes: tuple[Shape, ...]  # those that `spec` lacks
    legs: tuple[Leg, ...]


@dataclass(frozen=True)
class Source:
    """A model as its files have it."""

    spec: mujoco.MjSpec
    files: tuple[Path, ...]
    velocity_limits: Mapping[str, float]
    notices: tuple[Notice, ...]
    shapes: tuple[Shape, ...]


def open_source(path: Path, xacro_args: Mapping[str, str]) -> Source:
    root, files, missing = read_model(path, xacro_args)
    unused = "which is missing. No macro or property of it is used, so it is left out; check that it held no links"
    skipped = [Notice("missing_include", f"{path.name} includes {name}, {unused}") for name in missing or ()]
    if xacro_args and missing is None:
        skipped.append(Notice("unused", f"{path.name} is no xacro file, so the xacro arguments have no effect"))
    if root.tag == "robot":
        urdf = read_urdf(root)
        return Source(urdf.spec, files, urdf.velocity_limits, (*skipped, *urdf.notices), tuple(urdf_shapes(root)))
    if root.tag != "mujoco":
        raise InputError(f"it starts with <{root.tag}>; a URDF starts with <robot>, and an MJCF with <mujoco>")
    files = (*files, *included_files(path, root)[1:])
    spec, notices = open_mjcf(path, root, missing is not None)
    spec.modelfiledir = f"{path.absolute().parent}/"
    return Source(spec, files, {}, (*skipped, *notices), tuple(mjcf_shapes(spec)))


def open_model(path: Path, xacro_args: Mapping[str, str]) -> ModelFile:
    # Otherwise MuJoCo writes MUJOCO_LOG.TXT where the user stands, and prints about discarded candidates.
    logging = mujoco.MjLogConfig.get()
    logging.logto_file = logging.logto_console = False
    logging.set()
    try:
        source = open_source(path, xacro_args)
        spec, notices = source.spec, list(source.notices)
        if len(spec.joints) > MAX_JOINTS:
            raise InputError(f"it has {len(spec.joints)} joints, past the limit of {MAX_JOINTS}")
        spec.compiler.fusestatic = False
        repair.drop_decoration(spec)
        repair.drop_meshes(spec)
        for step in (repair.mend_inertias, repair.weigh_massless, repair.name_joints):
            notices += step(spec)
        try:
            free = spec.compile()
        except ValueError as error:
            notices += repair.plain_actuators(spec, str(error))
            free = spec.compile()
        notices += repair.fix_base(spec, free)
        notices += repair.steady_light_loops(spec, spec.compile())
        compiled = spec.compile()
        if not tree.scalar_joints(compiled):
            raise InputError("it has no hinge or sliding joint, so there is nothing to fit; check the model")
        legs = tuple(find_legs(compiled))
        vertices = partial(_vertices, source.shapes, path)
        if soled := add_flat_soles(spec, compiled, legs, vertices):
            notices, compiled = notices + soled, spec.compile()
        if rounded := add_round_feet(spec, compiled, legs, vertices):
            notices, compiled = notices + rounded, spec.compile()
            legs = tuple(find_legs(compiled))  # they end at those shapes
    except InputError as error:
        raise InputError(str(error) if path.name in str(error) else f"{path}: {error}") from error
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}; correct the model") from error
    posture = _keyframe_posture(free)
    return ModelFile(spec, compiled, source.files, posture, source.velocity_limits, tuple(notices), source.shapes, legs)


def _vertices(shapes: Sequence[Shape], path: Path, body: str) -> Floats:
    """Of a body's collision meshes, or else of its visuals."""
    for collides in (True, False):
        own = (shape for shape in shapes if (shape.body, shape.collides) == (body, collides))
        if found := [surface.vertices for shape in own for surface in shape.surfaces(path)]:
            return np.vstack(found)
    return np.zeros((0, 3))


def read_model(
    path: Path, xacro_args: Mapping[str, str]
) -> tuple[ElementTree.Element, tuple[Path, ...], list[str] | None]:
    """The model's XML with any xacro expanded, the files that made it, and the includes that xacro missed if it ran."""
    root = parse_xml(path)
    uses_macros = any(
        element.tag.startswith("xacro:") or ("xmlns:xacro" in root.attrib and "${" in "".join(element.attrib.values()))
        for element in root.iter()
    )
    if not uses_macros and path.suffix.lower() != ".xacro":
        return root, (path,), None
    result = xacro_process.expand(path, xacro_args)
    if "error" in result:
        raise InputError(f"xacro cannot expand {path}: {result['error']}")
    return parse_xml(path, result["xml"]), tuple(dict.fromkeys(map(Path, result["files"]))), result["missing"]


def _keyframe_posture(model: mujoco.MjModel) -> dict[str, float]:
    if not model.nkey:
        return {}
    names = [model.key(key).name.lower() for key in range(model.nkey)]
    qpos = model.key_qpos[next((names.index(name) for name in _POSTURE_KEYS if name in names), 0)]
    return {model.joint(joint).name: float(qpos[model.jnt_qposadr[joint]]) for joint in tree.scalar_joints(model)}
