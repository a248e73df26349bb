"""The data behind the 3D view that several pages share. `robot_view.js` draws it."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Simulation
from pace.report.appearance import surfaces
from pace.report.plots import packed
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.snapshot import with_its_meshes
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.terrain.stairs import STEPS, Stairs
from pace.sim.terrain.tiles import Terrain

MAX_FACES = 24_000  # a browser redraws this many some ten times a second
MAX_FRAMES = 1500
GREY = (0.62, 0.66, 0.71)


@dataclass(frozen=True)
class Figure:
    """One robot's motion. The first of a view is solid, and the others are ghosts."""

    label: str
    joints: Sequence[str]
    position: Floats  # (frames, joints); other joints are in their posture
    base: Floats | None = None  # (frames, 7) as in a `Scene`; with none, it hangs as the robot file says
    shown: bool = True


def every(count: int, period: float) -> slice:
    """The samples to show: about 50 a second, or fewer of a long run."""
    return slice(None, None, max(round(0.02 / period), -(-count // MAX_FRAMES), 1))


def robot_view(
    robot: Robot,
    figures: Sequence[Figure],
    time: Floats,
    *,
    marked: Sequence[Collection[int]] = (),
    captions: Sequence[str] = (),
    ground: Terrain | Stairs | float | None = None,
    parked: Mapping[str, float] | None = None,
    start: int | None = None,
) -> dict[str, Any]:
    """`marked` has body ids for each frame. `ground` is a terrain or a height. It waits at `start`, or else plays."""
    drawn = with_its_meshes(robot)
    parts, has_meshes = surfaces(drawn, MAX_FACES // min(len(figures), 2))
    bodies, first, vertices, faces, owners, colours = list(parts), 0, [], [], [], []
    for number, body in enumerate(bodies):
        for part in parts[body]:
            vertices.append(part.vertices)
            faces.append(part.faces + first)
            owners += [number] * len(part.vertices)
            colours += [np.round(np.multiply(part.colour or GREY, 32)) / 32] * len(part.vertices)
            first += len(part.vertices)
    palette, shades = np.unique(np.reshape(colours, (-1, 3)), axis=0, return_inverse=True)
    poses = [_poses(drawn, figure, parked or {})[:, bodies] for figure in figures]
    links = drawn.model.body_weldid
    view = {
        "time": packed(time),
        "vertices": packed(np.vstack([np.zeros((0, 3)), *vertices])),
        "faces": base64.b64encode(np.vstack([np.zeros((0, 3)), *faces]).astype("<u4").tobytes()).decode(),
        "owners": packed(np.array(owners)),
        "shades": packed(shades.ravel().astype(float)),
        "palette": np.round(255 * (0.15 + 0.75 * palette)).astype(int).tolist(),  # black and white would show no shape
        "bodies": [drawn.model.body(body).name for body in bodies],
        "figures": [
            {"label": figure.label, "shown": figure.shown, "poses": packed(own)}
            for figure, own in zip(figures, poses, strict=True)
        ],
        "marked": [
            [at for at, body in enumerate(bodies) if links[body] in links[list(hit)]] if hit else [] for hit in marked
        ],
        "captions": list(captions),
        "start": start,
        "hasMeshes": has_meshes,
        "follow": None if (base := figures[0].base) is None else packed(np.nan_to_num(base[:, :3])),
    }
    return view | {"ground": _ground(ground, figures[0].base)}


def _poses(robot: Robot, figure: Figure, parked: Mapping[str, float]) -> Floats:
    """Each body's position and quaternion, as `(frames, bodies, 7)`."""
    model, position = robot.model, np.nan_to_num(figure.position).clip(-1e3, 1e3)
    qpos, data = np.tile(robot.posture, (len(position), 1)), mujoco.MjData(model)
    for name, at in (*parked.items(), *zip(figure.joints, position.T, strict=True)):
        qpos[:, model.joint(name).qposadr[0]] = at
    if model.neq and set(figure.joints) <= set(robot.driven):  # the joints of a linkage follow
        mounted = build(robot, Clamped(parked), figure.joints, Simulation(step=0.005))
        closed = mounted.place(position, 0 * position)[0]
        for joint in map(mounted.model.joint, tree.scalar_joints(mounted.model)):
            qpos[:, model.joint(joint.name).qposadr[0]] = closed[:, joint.qposadr[0]]
    poses = np.empty((len(qpos), model.nbody, 7))
    for frame, row in enumerate(qpos):
        data.qpos[:] = row
        mujoco.mj_kinematics(model, data)
        poses[frame] = np.hstack([data.xpos, data.xquat])
    if figure.base is None:
        return _moved(poses, np.append(np.zeros(3), tree.quaternion(robot.base_rpy))[None])
    undone = np.append(
        -tree.unrotated(data.xquat[robot.base], robot.hip_centre_w(data)), data.xquat[robot.base] * [1, -1, -1, -1]
    )
    return _moved(_moved(poses, undone[None]), np.nan_to_num(figure.base))


def _moved(poses: Floats, by: Floats) -> Floats:
    """`by` is a position and a quaternion for each frame, or one for all."""
    shift, turn = by[:, None, :3], by[:, None, 3:]
    place = shift + tree.unrotated(turn * [1, -1, -1, -1], poses[..., :3])
    (w, axis), (own, own_axis) = ((quaternion[..., :1], quaternion[..., 1:]) for quaternion in (turn, poses[..., 3:]))
    scalar = w * own - (axis * own_axis).sum(axis=-1, keepdims=True)
    return np.concatenate([place, scalar, w * own_axis + own * axis + np.cross(axis, own_axis)], axis=-1)


def _ground(ground: Terrain | Stairs | float | None, base: Floats | None) -> dict[str, Any] | None:
    """Of a terrain, only the part near the robot's path."""
    if isinstance(ground, Stairs):
        return {"level": 0, "rise": ground.rises[0], "tread": ground.treads[0], "steps": STEPS}
    if not isinstance(ground, Terrain):
        return None if ground is None else {"level": ground}
    assert base is not None
    path, most = np.nan_to_num(base[:, :2]), np.array(ground.heights.shape[::-1])
    low, high = (np.rint(corner / ground.cell).astype(int) for corner in (path.min(axis=0), path.max(axis=0)))
    low, high = (low - 30).clip(0, most - 1), (high + 30).clip(1, most)
    heights = ground.heights[low[1] : high[1], low[0] : high[0]]
    return {"cell": ground.cell, "first": low.tolist(), "size": heights.shape[::-1], "heights": packed(heights)}
