"""The page of `pace play`: the first episode in 3D, its gait diagram, and the scores."""

from pathlib import Path

import numpy as np

from pace.core.arrays import runs
from pace.evaluate import Play
from pace.report.page import write_page
from pace.report.plots import packed
from pace.report.robot_view import Figure, every, robot_view

MAX_SECONDS = 30.0
AFTER_A_FALL = 1.0  # s that are shown


def write_play(played: Play, path: str | Path) -> None:
    scored = played.period * (1 + np.flatnonzero(played.scored[0]).max(initial=0))  # it ends where it leaves its tile
    seconds = min(MAX_SECONDS, np.fmax(scored, played.fell_at[0] + AFTER_A_FALL))
    frames, scene = min(len(played.qpos), round(seconds / played.period)), played.scene
    shown, model = every(frames, played.period), scene.mounted.model
    qpos, robot = played.qpos[:frames][shown], scene.robot
    figure = Figure(
        robot.name,
        robot.joint_names,
        qpos[:, [model.joint(joint_name).qposadr[0] for joint_name in robot.joint_names]],
        qpos[:, :7],
    )
    plots = {
        "view": robot_view(
            robot, [figure], played.period * np.arange(frames, dtype=float)[shown], ground=scene.terrain or 0.0
        ),
        "period": played.period,
        "frames": frames,
        "feet": [{"name": name, "down": runs(played.down[0, :frames, at])} for at, name in enumerate(robot.feet)],
        "velocity": [packed(axis) for axis in played.velocity[0, :frames].T],
        "command": played.commands[0].tolist(),
    }
    write_page("play.html", path, played=played, scores=played.summary(), plots=plots)
