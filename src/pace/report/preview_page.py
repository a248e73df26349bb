"""The page of an excitation's preview."""

from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.excite.collisions import Collisions
from pace.excite.preview import Preview
from pace.report.page import write_page
from pace.report.plots import MAX_POINTS, packed
from pace.report.robot_view import Figure, every, robot_view


def write_preview(preview: Preview, path: str | Path) -> None:
    motion = preview.motion
    time = motion.tick * np.arange(len(motion.target), dtype=float)
    thin = slice(None, None, -(-len(time) // MAX_POINTS))
    rows = limit_rows(preview)
    curves = {name: getattr(motion, name) for name in ("target", "position", "velocity", "torque")}
    joints = [
        {"name": row["name"], "limits": row["limits"], **{key: packed(x[thin, at]) for key, x in curves.items()}}
        for at, row in enumerate(rows)
    ]
    flagged = {(problem.code, problem.joint) for problem in preview.problems}
    worst = next((problem.joint for problem in preview.problems if problem.joint), preview.joints[0])
    view, colliding = _view(preview, time)
    plots = {"time": packed(time[thin]), "joints": joints, "shown": worst, "view": view}
    content = {"preview": preview, "seconds": time[-1], "rows": rows, "flagged": flagged, "colliding": colliding}
    write_page("preview.html", path, plots=plots, **content)


def _view(preview: Preview, time: Floats) -> tuple[dict[str, Any], list[str]]:
    """The view, and the links of the first collision."""
    robot, position = preview.robot, preview.motion.position
    rows, marked = np.arange(len(time))[every(len(time), preview.motion.tick)], []
    if any(problem.code == "collision" for problem in preview.problems):
        collisions, stride = Collisions(robot, preview.joints, preview.parked), preview.motion.collision_stride
        if touch := collisions.first(position[::stride]):  # it may be too brief for the frames that are shown
            rows = np.union1d(rows, [touch[0] * stride])
        marked = [sorted(set().union(*collisions.touching(posture))) for posture in position[rows]]
    start = next((frame for frame, bodies in enumerate(marked) if bodies), None)
    figures = [Figure(robot.name, preview.joints, position[rows])]
    view = robot_view(robot, figures, time[rows], marked=marked, parked=preview.parked, start=start)
    return view, [] if start is None else [robot.model.body(body).name for body in marked[start]]


def limit_rows(preview: Preview) -> list[dict[str, Any]]:
    """For each joint, the most that any variant reaches, beside what is allowed."""

    def text(*values: float | Floats) -> str:
        return " to ".join(f"{value:.3g}" if np.isfinite(value) else "none" for value in values)

    rows = []
    position, velocity, torque = (
        np.vstack([getattr(motion, name) for motion in (preview.motion, *preview.motions)])
        for name in ("position", "velocity", "torque")
    )
    for at, joint in enumerate(map(preview.robot.joint, preview.joints)):
        limits = {
            "position": [joint.lower, joint.upper],
            "velocity": [-joint.velocity_limit, joint.velocity_limit],
            "torque": [-joint.effort_limit, joint.effort_limit],
        }
        rows.append(
            {
                "name": joint.name,
                "amplitude": text(abs(joint.amplitude)),
                "position": (
                    text(position[:, at].min(), position[:, at].max()),
                    text(*limits["position"]),
                ),
                "speed": (text(np.abs(velocity[:, at]).max()), text(joint.velocity_limit)),
                "torque": (text(np.abs(torque[:, at]).max()), text(joint.effort_limit)),
                "limits": {name: [x for x in values if np.isfinite(x)] for name, values in limits.items()},
            }
        )
    return rows
