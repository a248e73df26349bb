"""What it takes to walk well, as data: each stage states its limits on the same scores."""

from collections.abc import Mapping

import numpy as np

from pace.core.arrays import Floats

MAX_LYING = 0.25  # of the time, in which more than the feet may touch the ground
# For each score, how it is named and shown.
SCORES = {
    "velocity_error": ("the speed error", "{:.2f} m/s"),
    "yaw_error": ("the turning error", "{:.2f} rad/s"),
    "saturated": ("the share of the time in which its drives saturate", "{:.0%}"),
    "collisions": ("the share of the time with a joint at its limit, or more than its feet in contact,", "{:.0%}"),
    "drift": ("its speed at a command of zero", "{:.3f} m/s"),
    "lifted": ("the share of the time with a foot in the air, at a command of zero,", "{:.0%}"),
}


def sizes(velocity: Floats) -> Floats:
    """From `(..., 3)` of vx, vy and wz to `(..., 2)`: the speed, and the size of the turning rate."""
    return np.stack([np.linalg.norm(velocity[..., :2], axis=-1), np.abs(velocity[..., 2])], axis=-1)


def beside_limit(score: str, value: float, limit: float) -> str:
    """As in "the speed error is 0.30 m/s (limit 0.20 m/s)"."""
    name, form = SCORES[score]
    return f"{name} is {form.format(value)} (limit {form.format(limit)})"


def violations(scores: Mapping[str, float], limits: Mapping[str, float]) -> list[str]:
    """A clause for each score that is above its limit."""
    return [beside_limit(score, scores[score], limit) for score, limit in limits.items() if scores[score] > limit]
