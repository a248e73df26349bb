"""What a policy observes, and what its action means. Training, play and deployment all go by this."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pace.arrays import Floats

MOST_ACTION = 10.0

# Each part in its order, with the signs that it takes in a left-right mirror. None has one number for each joint.
PARTS: dict[str, tuple[int, ...] | None] = {
    "linear_velocity": (1, -1, 1),
    "angular_velocity": (-1, 1, -1),
    "gravity": (1, -1, 1),
    "command": (1, -1, -1),  # vx, vy and wz
    "position": None,  # less the posture
    "velocity": None,
    "last_action": None,
}


@dataclass(frozen=True)
class State:
    """Arrays are `(..., 3)` in the base frame, or `(..., joints)` as encoder readings."""

    linear_velocity: Floats
    angular_velocity: Floats
    gravity: Floats  # of unit length
    position: Floats
    velocity: Floats


@dataclass(frozen=True)
class Spec:
    """Arrays are `(joints,)`. A target is the posture plus `action_scale` times the action."""

    layout: list[tuple[str, int]]
    posture: Floats
    action_scale: Floats

    def observe(self, state: State, command: Floats, last_action: Floats) -> NDArray[np.float32]:
        """As `(..., observations)`."""
        known = vars(state) | {
            "position": state.position - self.posture,
            "command": command,
            "last_action": last_action,
        }
        return np.concatenate([known[name] for name, _ in self.layout], axis=-1, dtype=np.float32)


def layout(joints: int, linear_velocity: bool = True) -> list[tuple[str, int]]:
    """The name and the size of each part, in order."""
    sizes = [(name, len(signs) if signs else joints) for name, signs in PARTS.items()]
    return [each for each in sizes if linear_velocity or each[0] != "linear_velocity"]
