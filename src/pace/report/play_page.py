"""The page of `pace play`: the first episode as a moving stick figure, its gait diagram, and the scores."""

from pathlib import Path

import mujoco
import numpy as np

from pace.arrays import Floats, runs
from pace.evaluate import Play
from pace.report.page import write_page
from pace.report.plots import packed

MAX_SECONDS = 30.0


def write_play(played: Play, path: str | Path) -> None:
    frames = min(len(played.qpos), round(MAX_SECONDS / played.period))
    points, bones, feet = _skeleton(played, frames)
    plots = {
        "period": played.period,
        "stance": played.scene.stance,
        "points": packed(points),
        "ground": packed(played.scene.ground(points[:, 0, :2])),
        "frames": frames,
        "bones": bones,
        "feet": [
            {"name": name, "point": point, "down": runs(played.down[0, :frames, at])}
            for at, (name, point) in enumerate(zip(played.scene.robot.feet, feet, strict=True))
        ],
        "velocity": [packed(each) for each in played.velocity[0, :frames].T],
        "command": played.commands[0].tolist(),
    }
    write_page("play.html", path, played=played, scores=played.summary(), plots=plots)


def _skeleton(played: Play, frames: int) -> tuple[Floats, list[tuple[int, int]], list[int]]:
    """Bodies and feet as `(frames, points, 3)`, the pairs that are linked, and which points are feet."""
    model = played.scene.mounted.model
    data, soles = mujoco.MjData(model), model.sensor_objid[-len(played.scene.feet) :]
    points = []
    for qpos in np.nan_to_num(played.qpos[:frames]):
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        points.append(np.vstack([data.xpos[1:], data.geom_xpos[soles]]))
    parents = np.concatenate([model.body_parentid[1:], model.geom_bodyid[soles]]) - 1
    bones = [(int(parent), point) for point, parent in enumerate(parents) if parent >= 0]
    return np.array(points), bones, list(range(model.nbody - 1, len(parents)))
