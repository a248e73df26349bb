"""The page of `pace excite --dry-run`."""

from pathlib import Path
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.excite.preview import Preview
from pace.report.page import write_page
from pace.report.plots import MAX_POINTS, packed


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
    plots = {"time": packed(time[thin]), "joints": joints, "shown": worst}
    write_page("preview.html", path, preview=preview, seconds=time[-1], rows=rows, flagged=flagged, plots=plots)


def limit_rows(preview: Preview) -> list[dict[str, Any]]:
    """For each joint, the most that any variant reaches, beside what is allowed."""

    def text(*values: float | Floats) -> str:
        return " to ".join(f"{value:.3g}" if np.isfinite(value) else "none" for value in values)

    rows = []
    position, velocity, torque = (
        np.vstack([getattr(each, name) for each in (preview.motion, *preview.motions)])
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
