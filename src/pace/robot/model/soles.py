"""Where a robot's shapes would touch level ground, and shapes for the feet that have no simple ones."""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import Notice, listing
from pace.robot.model import tree
from pace.robot.model.defaults import plain_defaults
from pace.robot.model.legs import Leg
from pace.robot.model.repair import repaired

SOLE = 0.015  # m; what reaches within this of a foot's lowest point is its sole
GUESSED_SOLE = np.array([0.14, 0.06])  # half its length and width, in lengths of the leg
GUESSED_WHEEL, BALL = 0.2, 0.04  # radii, likewise
_GEOM = mujoco.mjtGeom
_TURNS = np.pi / 8 + np.arange(8) * np.pi / 4
_PITCHES = np.arange(-800, 801) / 1000  # rad of an ankle, that are tried
_DOWN = np.vstack([[0, 0, -1], np.column_stack([0.1 * np.cos(_TURNS), 0.1 * np.sin(_TURNS), -np.ones(8)])])


def simple_shapes(model: mujoco.MjModel) -> Ints:
    """The ids of the robot's geoms that collide, and are no meshes."""
    solid = ((model.geom_contype | model.geom_conaffinity) != 0) & (model.geom_bodyid != 0)
    return np.flatnonzero(solid & (model.geom_dataid < 0) & (model.geom_type != int(_GEOM.mjGEOM_PLANE)))


def shapes_of_link(model: mujoco.MjModel, body: int) -> Ints:
    """The simple shapes of a body, and of all that moves with it."""
    geoms = simple_shapes(model)
    return geoms.compress(model.body_weldid[model.geom_bodyid[geoms]] == model.body_weldid[body])


def underside(model: mujoco.MjModel, data: mujoco.MjData, geom: int, down_w: Floats = _DOWN) -> Floats:
    """Its farthest point in each direction, in the world.

    By default its lowest point, and then the lowest if the ground were tilted a little each way.
    """
    axes, size, kind = data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom], model.geom_type[geom]
    down = down_w @ axes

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


def with_level_soles(model: mujoco.MjModel, legs: Sequence[Leg]) -> Floats:
    """The model's zero, with a biped's ankles turned so that each foot lies as it would come to rest by itself."""
    qpos = model.qpos0.copy()
    for leg in legs if has_flat_feet(legs) else ():
        shapes, ankle = shapes_of_link(model, leg.foot), model.jnt_qposadr[leg.ankle]
        if model.jnt_limited[leg.ankle]:
            qpos[ankle] = qpos[ankle].clip(*model.jnt_range[leg.ankle])
        data = tree.posed(model, qpos)
        down = np.outer(np.cos(_PITCHES), _DOWN[0]) + np.outer(
            np.sin(_PITCHES), np.cross(_DOWN[0], data.xaxis[leg.ankle])
        )
        middle = data.geom_xpos[shapes].mean(axis=0)
        heights = np.max([np.sum((underside(model, data, geom, down) - middle) * down, axis=1) for geom in shapes], 0)
        qpos[ankle] += _PITCHES[np.argmin(heights + 1e-3 * np.abs(_PITCHES))]  # a ball stays
    return np.asarray(qpos)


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
        parts, points = np.flatnonzero(model.body_weldid == link), _mesh_points(model, data, link, vertices)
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
        box = bodies[leg.foot].add_geom(
            plain_defaults(spec), type=_GEOM.mjGEOM_BOX, size=np.maximum((high - low) / 2, SOLE / 2), mass=0
        )
        box.pos = ((low + high) / 2 - data.xpos[leg.foot]) @ data.xmat[leg.foot].reshape(3, 3)
        box.quat, box.contype, box.conaffinity = data.xquat[leg.foot] * [1, -1, -1, -1], 1, 1
        given.setdefault("as large as its mesh's" if measured else "of a guessed size", []).append(
            bodies[leg.foot].name
        )
    return [repaired(f"gave a flat sole, {size}, to: {listing(names)}") for size, names in given.items()]


def add_round_feet(
    spec: mujoco.MjSpec, model: mujoco.MjModel, legs: Sequence[Leg], vertices: Callable[[str], Floats]
) -> list[Notice]:
    """A cylinder for each wheel that has no simple shape, and a ball where only a mesh shows the end of a shank."""
    data, bodies = tree.posed(model, model.qpos0), list(spec.bodies)
    given: dict[str, list[str]] = {}
    for leg in () if has_flat_feet(legs) else legs:
        link = model.body_weldid[leg.foot]
        if len(shapes_of_link(model, link)) or (link != leg.foot and not leg.wheel):
            continue
        joint, radius = model.body_jntadr[link], BALL * leg.length
        points = _mesh_points(model, data, link, vertices) - data.xanchor[joint]
        if leg.wheel:
            axis = data.xaxis[joint]
            along = points @ axis if len(points) else np.array([-radius, radius])
            rim = np.linalg.norm(np.cross(points, axis), axis=1).max() if len(points) else GUESSED_WHEEL * leg.length
            kind, size, centre = (
                _GEOM.mjGEOM_CYLINDER,
                [rim, np.ptp(along) / 2, 0],
                axis * (along.min() + along.max()) / 2,
            )
            what = f"a wheel, {'as large as its mesh' if len(points) else 'of a guessed size'},"
        elif len(points):
            reach = np.linalg.norm(points, axis=1)
            end = points[reach > reach.max() - radius].mean(axis=0)
            kind, size, centre = _GEOM.mjGEOM_SPHERE, [radius, 0, 0], end * (reach.max() - radius) / np.linalg.norm(end)
            what = "a round foot, at the end of its mesh,"
        else:
            continue
        geom = bodies[link].add_geom(plain_defaults(spec), type=kind, size=size, mass=0)
        geom.pos = (data.xanchor[joint] + centre - data.xpos[link]) @ data.xmat[link].reshape(3, 3)
        mujoco.mju_quatZ2Vec(geom.quat, model.jnt_axis[joint])
        given.setdefault(what, []).append(bodies[link].name)
    return [repaired(f"gave {what} to: {listing(names)}") for what, names in given.items()]


def _mesh_points(model: mujoco.MjModel, data: mujoco.MjData, link: int, vertices: Callable[[str], Floats]) -> Floats:
    """Of the link and all that is fixed to it, in the world."""
    parts = np.flatnonzero(model.body_weldid == link)
    return np.vstack([data.xpos[at] + vertices(model.body(at).name) @ data.xmat[at].reshape(3, 3).T for at in parts])
