"""What a policy sees. Whatever runs a policy builds its observation here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pace.arrays import Floats

PARTS = ("linear_velocity", "angular_velocity", "gravity", "command", "position", "velocity", "last_action")


@dataclass(frozen=True)
class State:
    """Arrays are `(..., 3)` in the base frame, or `(..., joints)` as encoder readings."""

    linear_velocity: Floats
    angular_velocity: Floats
    gravity: Floats  # of unit length
    position: Floats
    velocity: Floats


def layout(joints: int, linear_velocity: bool) -> list[tuple[str, int]]:
    """The name and the size of each part, in order."""
    return [(name, 3 if at < 4 else joints) for at, name in enumerate(PARTS) if at or linear_velocity]


def observe(
    parts: Sequence[tuple[str, int]], state: State, command: Floats, last_action: Floats, posture: Floats
) -> NDArray[np.float32]:
    """`command` is vx, vy and wz. Positions are seen as offsets from `posture`."""
    known = vars(state) | {"position": state.position - posture, "command": command, "last_action": last_action}
    return np.concatenate([known[name] for name, _ in parts], axis=-1, dtype=np.float32)
