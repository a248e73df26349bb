"""What each link looks like: its meshes where they can be read, or else its simple shapes, or else stand-ins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree
from pace.robot.model.meshes import Shape, Surface
from pace.robot.model.soles import has_flat_feet, sole_of
from pace.robot.robot import Robot

THICKNESS = 0.035  # the radius of a stand-in, in sizes of the robot
BULKY = 0.08  # of the robot's mass; a link with no shapes that is heavier is drawn as a box of its inertia
_GEOM = mujoco.mjtGeom
_SIMPLE = (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_CAPSULE, _GEOM.mjGEOM_ELLIPSOID, _GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_BOX)


def surfaces(robot: Robot, max_faces: int) -> tuple[dict[int, list[Surface]], bool]:
    """By body id, thinned to about `max_faces` in all; and whether any is from a mesh."""
    model, file = robot.model, robot.files[0] if robot.files else Path()
    ids = {model.body(body).name: body for body in range(1, model.nbody)}
    found: dict[int, list[Surface]] = defaultdict(list)
    for collides in (False, True):
        drawn = {model.body_weldid[body] for body in found}
        for shape in robot.made_from[0].shapes:
            body = ids.get(shape.body, 0)
            wanted = body and shape.file and shape.collides == collides and model.body_weldid[body] not in drawn
            if wanted and (read := shape.surfaces(file)):
                found[body] += read
    has_meshes = bool(found)
    meshed = {model.body_weldid[body] for body in found}
    described = {ids.get(shape.body, 0) for shape in robot.made_from[0].shapes if shape.file}
    for shape in robot.made_from[0].shapes:  # a simple visual is all there is to see of its body, or a small part
        if not shape.file and (body := ids.get(shape.body, 0)) and (has_meshes or not described):
            found[body] += shape.surfaces(file)
    seen = meshed if described else {model.body_weldid[body] for body in found}
    for body, shape in _simple_shapes(robot, seen):
        found[body] += shape.surfaces(file)
    return _thinned(found, max_faces), has_meshes


def _simple_shapes(robot: Robot, drawn: set[int]) -> Iterator[tuple[int, Shape]]:
    """For the links that are not `drawn`: their geoms, and stand-ins where those leave a gap."""
    model = robot.model
    data = tree.posed(model, model.qpos0)
    roots = set(model.body_rootid[model.jnt_bodyid].tolist())
    bodies = [body for body in range(1, model.nbody) if model.body_rootid[body] in roots]
    radius = THICKNESS * max(float(np.ptp(np.vstack([data.xipos[bodies], data.xpos[bodies]]), axis=0).max()), 0.1)
    legs = robot.made_from[0].legs
    ends, flat = (
        {leg.foot: leg.tip for leg in legs if leg.ankle is None},
        [leg.foot for leg in legs if has_flat_feet(legs)],
    )
    for body in (body for body in bodies if model.body_weldid[body] not in drawn):
        for geom in np.flatnonzero((model.geom_bodyid == body) & np.isin(model.geom_type, list(map(int, _SIMPLE)))):
            kind, size = int(model.geom_type[geom]), model.geom_size[geom]
            yield body, Shape("", model.geom_pos[geom], model.geom_quat[geom], kind, size)
        if body in flat:  # its sole may be no more than four dots
            sole = (sole_of(model, data, body) - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
            middle, half = (sole.max(axis=0) + sole.min(axis=0)) / 2, np.ptp(sole, axis=0) / 2
            yield body, Shape("", middle, np.array([1.0, 0, 0, 0]), int(_GEOM.mjGEOM_BOX), half.clip(0.003))
        link = model.body_weldid[model.geom_bodyid] == model.body_weldid[body]
        reach = model.geom_rbound[link].max(initial=0)
        if model.body_mass[body] > BULKY * model.body_mass.sum() and len(bodies) > 6 and reach < 2.5 * radius:
            moments = model.body_inertia[body]
            half = np.sqrt((1.5 * (moments.sum() - 2 * moments) / model.body_mass[body]).clip(radius**2))
            yield body, Shape("", model.body_ipos[body], model.body_iquat[body], int(_GEOM.mjGEOM_BOX), 0.8 * half)
        children = [at for at in bodies if model.body_parentid[at] == body and (at in ends or _has_joints(model, at))]
        own = [ends[body]] if body in ends else [2 * model.body_ipos[body]] if model.body_jntnum[body] else []
        start = np.zeros(3)
        if robot.feet and not model.body_weldid[body]:  # the origin of the base may be far outside it
            start = (robot.hip_centre_w(data) - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
            children = [at for at in children if model.body_weldid[at]]
        for end in [*model.body_pos[children]] or own:
            if (length := float(np.linalg.norm(end - start))) > max(reach, 1e-3):  # a thin one closes a gap
                yield body, _rod(start, end, min(radius if length > 3 * reach else 0.4 * radius, 0.5 * length))


def _has_joints(model: mujoco.MjModel, body: int) -> bool:
    """Whether it, or a body beyond it, has a joint."""
    return bool(model.body_jntnum[body]) or any(
        _has_joints(model, at) for at in np.flatnonzero(model.body_parentid == body).tolist()
    )


def _rod(start: Floats, end: Floats, radius: float) -> Shape:
    turn = np.empty(4)
    mujoco.mju_quatZ2Vec(turn, end - start)
    size = np.array([radius, np.linalg.norm(end - start) / 2, 0])
    return Shape("", (start + end) / 2, turn, int(_GEOM.mjGEOM_CAPSULE), size)


def _thinned(found: dict[int, list[Surface]], max_faces: int) -> dict[int, list[Surface]]:
    """Larger parts keep more of their faces."""
    parts: Sequence[Surface] = [surface for own in found.values() for surface in own]
    if sum(len(part.faces) for part in parts) <= max_faces:
        return dict(found)
    from fast_simplification import simplify

    sizes = {part: np.linalg.norm(np.ptp(part.vertices, axis=0)) * len(part.faces) ** 0.25 for part in parts}
    faces_per_size = max_faces / max(sum(sizes.values()), 1e-9)

    def thin(part: Surface) -> Surface:
        if len(part.faces) <= (count := max(round(faces_per_size * sizes[part]), 80)):
            return part
        vertices, faces = simplify(part.vertices, part.faces, target_count=count)
        return replace(part, vertices=vertices, faces=faces)

    return {body: [thin(surface) for surface in own] for body, own in found.items()}
