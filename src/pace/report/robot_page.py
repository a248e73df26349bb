"""The page of `pace init`: the robot in its posture, moving each joint in turn."""

from pathlib import Path

import numpy as np

from pace.report.page import write_page
from pace.report.robot_view import Figure, robot_view
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.model.soles import sole_of
from pace.robot.robot_file import guessed, to_fill_in
from pace.sim.standing import Standing

FRAMES, PERIOD = 16, 0.08  # of each joint's move, and the seconds of one
MOVE = 0.4  # rad


def write_robot(robot: Robot, standing: Standing | None, path: str | Path) -> None:
    joints, model = robot.driven[:60], robot.model
    posture, wave = robot.column("posture", joints), np.sin(np.pi * np.arange(1, FRAMES + 1) / FRAMES)
    moves = np.kron(np.diag(MOVE * robot.column("unit_scale", joints)), wave[:, None])
    position = np.vstack([posture, posture + moves])
    moved = [name for name in joints for _ in wave]
    data, feet = tree.posed(model, robot.posture), [model.body(name).id for name in robot.feet]
    heights = [sole_of(model, data, foot)[:, 2].min(initial=data.xpos[foot, 2]) for foot in feet]
    view = robot_view(
        robot,
        [Figure(robot.name, joints, position)],
        PERIOD * np.arange(len(position), dtype=float),
        marked=[[], *([int(model.joint(name).bodyid[0])] for name in moved)],
        captions=["the posture", *(f"{name}, the positive way" for name in moved)],
        ground=float(min(heights)) if heights else None,
        start=0,
    )
    lists = {"guessed": guessed(robot), "to_fill_in": to_fill_in(robot)}
    write_page("robot.html", path, robot=robot, standing=standing, plots={"view": view}, **lists)
