"""Where a robot's shapes would touch level ground, and flat soles for a biped whose feet have no simple shapes."""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import Notice, listing
from pace.robot.model import tree
from pace.robot.model.legs import Leg
from pace.robot.model.repair import repaired

SOLE = 0.015  # m; what reaches within this of a foot's lowest point is its sole
GUESSED_SOLE = np.array([0.14, 0.06])  # half its length and width, in lengths of the leg
_GEOM = mujoco.mjtGeom
_TURNS = np.pi / 8 + np.arange(8) * np.pi / 4
_DOWN = np.vstack([[0, 0, -1], np.column_stack([0.1 * np.cos(_TURNS), 0.1 * np.sin(_TURNS), -np.ones(8)])])


def simple_shapes(model: mujoco.MjModel) -> Ints:
    """The ids of the robot's geoms that collide, and are no meshes."""
    solid = ((model.geom_contype | model.geom_conaffinity) != 0) & (model.geom_bodyid != 0)
    return np.flatnonzero(solid & (model.geom_dataid < 0) & (model.geom_type != int(_GEOM.mjGEOM_PLANE)))


def shapes_of_link(model: mujoco.MjModel, body: int) -> Ints:
    """The simple shapes of a body, and of all that moves with it."""
    geoms = simple_shapes(model)
    return geoms.compress(model.body_weldid[model.geom_bodyid[geoms]] == model.body_weldid[body])


def underside(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Floats:
    """Its lowest point, and then the lowest if the ground were tilted a little each way, in the world."""
    axes, size, kind = data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom], model.geom_type[geom]
    down = _DOWN @ axes

    def rounded(radii: Floats) -> Floats:
        return np.asarray(radii**2 * down / np.linalg.norm(radii * down, axis=1, keepdims=True).clip(1e-12))

    if kind == int(_GEOM.mjGEOM_BOX):
        points = size * np.sign(down)
    elif kind == int(_GEOM.mjGEOM_ELLIPSOID):
        points = rounded(size)
    else:
        points = rounded(size[0] * np.array([1, 1, kind != int(_GEOM.mjGEOM_CYLINDER)]))
        points[:, 2] += size[1] * np.sign(down[:, 2]) * (kind != int(_GEOM.mjGEOM_SPHERE))
    return np.asarray(data.geom_xpos[geom] + points @ axes.T)


def sole_of(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Floats:
    """The lowest points of a link, in the world. A link with no shapes has none."""
    points = np.vstack([np.zeros((0, 3)), *(underside(model, data, geom) for geom in shapes_of_link(model, body))])
    return points.compress(points[:, 2] < points[:, 2].min(initial=np.inf) + SOLE, axis=0)


def has_flat_feet(legs: Sequence[Leg]) -> bool:
    return len(legs) == 2 and all(leg.ankle is not None for leg in legs)


def add_flat_soles(
    spec: mujoco.MjSpec, model: mujoco.MjModel, legs: Sequence[Leg], vertices: Callable[[str], Floats]
) -> list[Notice]:
    """A box under each foot that needs one. `vertices` gives those of a body's meshes, in its frame."""
    data, bodies = tree.posed(model, model.qpos0), list(spec.bodies)
    given: dict[str, list[str]] = {}
    for leg in legs if has_flat_feet(legs) else ():
        if len(shapes_of_link(model, leg.foot)):
            continue
        link = model.body_weldid[leg.foot]
        parts = np.flatnonzero(model.body_weldid == link)
        points = np.vstack(
            [data.xpos[at] + vertices(model.body(at).name) @ data.xmat[at].reshape(3, 3).T for at in parts]
        )
        points = points[points[:, 2] < points[:, 2].min(initial=np.inf) + SOLE]
        along = int(abs(data.xaxis[leg.knee, 1]) < 0.5)  # the axis that points forward
        # One that is wider than long is of a mesh that its viewer turns, as some do with .dae files.
        if not (measured := len(points) > 0 and np.ptp(points[:, :2], axis=0).argmax() == along):
            depth = min(data.xpos[parts, 2].min(), 2 * data.xipos[link, 2] - data.xpos[link, 2])
            half = leg.length * np.roll(GUESSED_SOLE, along)
            depth = min(depth, data.xanchor[leg.ankle, 2] - half.min())
            ankle = data.xanchor[leg.ankle, :2]
            middle = ankle + (data.xipos[link, :2] - ankle).clip(-0.4 * half, 0.4 * half)
            points = np.array([[*middle + side * half, depth] for side in (1, -1)])
        low, high = points.min(axis=0), np.append(points.max(axis=0)[:2], points[:, 2].min() + SOLE)
        box = bodies[leg.foot].add_geom(type=_GEOM.mjGEOM_BOX, size=np.maximum((high - low) / 2, SOLE / 2), mass=0)
        box.pos = ((low + high) / 2 - data.xpos[leg.foot]) @ data.xmat[leg.foot].reshape(3, 3)
        box.quat, box.contype, box.conaffinity = data.xquat[leg.foot] * [1, -1, -1, -1], 1, 1
        given.setdefault("as large as its mesh's" if measured else "of a guessed size", []).append(
            bodies[leg.foot].name
        )
    return [repaired(f"gave a flat sole, {size}, to: {listing(names)}") for size, names in given.items()]
