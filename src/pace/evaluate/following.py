"""Whether a robot in `play` did what it was told."""

from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.task.command_range import error_scale
from pace.task.criteria import MAX_LYING, sizes

MIN_ERROR = np.array([0.1, 0.2])  # m/s and rad/s that the mean may always be off by; less for a slow policy
MAX_MISSED = 0.35  # of the command
MIN_COMMAND = 0.05  # from here on, it must go at least half as fast


def judge(commands: Floats, reached: Floats, fell_at: Floats, lying: float, trained: Floats) -> dict[str, Any]:
    """Arrays are `(episodes, ...)`; `reached` is each one's mean vx, vy and wz, or NaN if none of it was scored.

    `trained` is the policy's range of commands.
    """
    scale = error_scale(trained)
    known, falls = np.isfinite(reached).all(axis=1), int(np.isfinite(fell_at).sum())
    reasons, follows = ["It fell too soon to be scored."], False
    if known.any():
        commands, reached = commands[known], reached[known]
        asked, missed = (sizes(velocity).mean(axis=0) for velocity in (commands, reached - commands))
        follows = bool((missed <= np.maximum(scale * MIN_ERROR, MAX_MISSED * asked)).all())
        if (commands == commands[0]).all():
            along = np.add.reduceat(commands[0] * reached.mean(axis=0), [0, 2])
            follows &= bool(((asked < scale * MIN_COMMAND) | (along > asked**2 / 2)).all())
            reasons = [_beside(commands[0], reached.mean(axis=0))]
        else:
            reasons = [
                f"Commanded {asked[0]:.2f} m/s and {asked[1]:.2f} rad/s on average; the errors are "
                f"{missed[0]:.2f} m/s and {missed[1]:.2f} rad/s."
            ]
    if falls:
        episodes = f" in {falls} of {len(fell_at)} episodes, first" if len(fell_at) > 1 else ""
        summary = f"It fell{episodes} after {np.nanmin(fell_at):.1f} s."
        reasons[0] = (
            f"Before that: {reasons[0][0].lower()}{reasons[0][1:]}"
            if known.any() and falls == len(fell_at)
            else reasons[0]
        )
    elif lying > MAX_LYING:
        summary = f"It rests on more than its feet, {lying:.0%} of the time."
    else:
        summary = (
            "It stays up, and follows its command." if follows else "It stays up, but does not follow its command."
        )
    return {
        "status": "good" if follows and not falls and lying <= MAX_LYING else "bad",
        "summary": summary,
        "reasons": reasons,
    }


def _beside(command: Floats, reached: Floats) -> str:
    forward, sideways, turning = (
        f"{asked:.2f} {unit}, reached {got:.2f}"
        for asked, got, unit in zip(
            command, reached.round(2) + 0.0, ("m/s forward", "m/s sideways", "rad/s"), strict=True
        )
    )
    return f"Commanded {forward}; {sideways}; {turning}."
