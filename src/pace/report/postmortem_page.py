"""The page of `pace validate` on a policy's run: the verdict, and the seconds before a fall or a trip."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from pace.core.arrays import Floats
from pace.postmortem import Postmortem
from pace.postmortem.comparison import Comparison
from pace.postmortem.run import DOWN, Run
from pace.report.page import write_page
from pace.report.plots import packed
from pace.report.robot_view import Figure, every, robot_view
from pace.robot import Robot

BEFORE, AFTER = 5.0, 1.0  # s that are shown around a failure
LEAD = 0.3  # s before it, at which the view waits


def write_postmortem(result: Postmortem, path: str | Path) -> None:
    run, failure, joints = result.run, result.failure, result.policy.metadata.joints
    end = failure.time + AFTER if failure else run.time[run.steps[-1] if len(run.steps) else -1]
    rows = np.flatnonzero((run.time >= end - BEFORE - AFTER) & (run.time <= end))
    frames, position = rows[every(len(rows), run.period)], run.signals["position"]
    base = _base(result.robot, joints, position[frames], _orientation(run, rows)[frames - rows[0]])
    start = int(np.searchsorted(run.time[frames], failure.time - LEAD).clip(0, len(frames) - 1)) if failure else None
    figure = Figure("logged", joints, position[frames], base)
    plots: dict[str, Any] = {
        "view": robot_view(result.robot, [figure], run.time[frames], ground=0.0, start=start),
        "time": packed(run.time[rows]),
        "tilt": None if {"gravity", "angular_velocity"} <= {*run.unlogged} else packed(run.tilt[rows]),
        "command": [] if "command" in run.unlogged else _columns(run.signals["command"][rows]),
        "failure": failure and {"time": failure.time, "kind": failure.kind},
        "joints": joints,
        "first": joints[0],
        "position": _columns(position[rows]),
        "target": _columns(run.target[rows]),
        "steps": None,
    }
    if isinstance(compared := result.compared, Comparison):
        shown = np.isin(compared.rows, rows)
        sides = {"as trained": compared.as_trained} | (
            {"with the mistakes": compared.with_mistakes} if compared.mistakes else {}
        )
        plots["first"] = compared.joints[np.abs(compared.as_trained - compared.logged).mean(axis=0).argmax()]
        plots["steps"] = {
            "time": packed(run.time[compared.rows[shown]]),
            "joints": list(compared.joints),
            "sides": [
                {
                    "name": name,
                    "target": _columns(side[shown]),
                    "error": packed(1e3 * np.sqrt(np.mean((side - compared.logged)[shown] ** 2, axis=1))),
                }
                for name, side in sides.items()
            ],
        }
    write_page("postmortem.html", path, result=result, verdict=result.verdict(), plots=plots)


def _columns(values: Floats) -> list[str]:
    return [packed(column) for column in values.T]


def _orientation(run: Run, rows: Any) -> Floats:
    """As rotation matrices. Gravity gives the tilt, and the gyro the heading."""
    gravity, gyro = run.signals["gravity"][rows], run.signals["angular_velocity"][rows]
    axis = np.cross(gravity, DOWN)
    tilt = Rotation.from_rotvec(axis / np.linalg.norm(axis, axis=1, keepdims=True).clip(1e-9) * run.tilt[rows, None])
    heading = np.cumsum(-(gyro * gravity).sum(axis=1)) * run.period
    return np.asarray((Rotation.from_rotvec(np.outer(heading, -DOWN)) * tilt).as_matrix())


def _base(robot: Robot, joints: list[str], position: Floats, orientation: Floats) -> Floats:
    """No log says where the base was, so the robot stays in place, with its lowest link on the ground."""
    model, data = robot.model, mujoco.MjData(robot.model)
    links = np.flatnonzero(model.body_rootid == robot.base)
    moving, centre_b = links[model.body_weldid[links] > 0], robot.hip_centre
    data.qpos[:], heights = robot.posture, []
    for angles, turn in zip(position, orientation, strict=True):
        data.qpos[[model.joint(name).qposadr[0] for name in joints]] = angles
        mujoco.mj_kinematics(model, data)
        points = np.vstack([data.xpos[moving], data.geom_xpos[np.isin(model.geom_bodyid, links)]])
        points_b = (points - data.xpos[robot.base]) @ data.xmat[robot.base].reshape(3, 3) - centre_b
        heights.append(-(points_b @ turn[2]).min())
    quaternion = np.roll(Rotation.from_matrix(orientation).as_quat(), 1, axis=1)
    return np.column_stack([np.zeros((len(heights), 2)), heights, quaternion])
