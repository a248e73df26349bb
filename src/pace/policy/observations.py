"""What a policy can observe: the robot's `State`, PACE's own terms of it, and each `Observation` that others add."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats
from pace.core.registry import Registry, instance_of
from pace.errors import InputError

# What PACE trains on, in its order, with the signs that each takes in a left-right mirror. None has one for each joint.
PARTS: dict[str, tuple[int, ...] | None] = {
    "linear_velocity": (1, -1, 1),
    "angular_velocity": (-1, 1, -1),
    "gravity": (1, -1, 1),
    "command": (1, -1, -1),  # vx, vy and wz
    "position": None,  # less the posture
    "velocity": None,
    "last_action": None,
}
OF_JOINTS = ("position", "absolute_position", "velocity")
TERMS_SINCE_VERSION_3 = ("accelerometer", "foot_contact", "last_target")
OBSERVABLE = (*PARTS, "absolute_position", "phase", "zeros", *TERMS_SINCE_VERSION_3)


@dataclass(frozen=True)
class State:
    """Arrays are `(..., 3)` in the base frame, or `(..., joints)` as encoder readings.

    The last two are there only for a policy that has the term of that name.
    """

    linear_velocity: Floats
    angular_velocity: Floats
    gravity: Floats  # of unit length
    position: Floats
    velocity: Floats
    accelerometer: Floats | None = None  # where the IMU is, with gravity left in
    foot_contact: Floats | None = None  # 1 or 0 for each of the layout's `feet`


@dataclass(frozen=True)
class Observation:
    """More inputs for a policy, computed from what the robot senses. Training, play and deployment all call it."""

    name: str
    size: int
    compute: Callable[[State, Floats], Floats]  # from the state and the command, `(..., 3)`, to `(..., size)`
    mirror: tuple[int, ...] | None = (
        None  # each number's sign in a left-right mirror. With none, training mirrors nothing
    )
    needs_odometry: bool = False  # it uses the state's linear velocity

    def __post_init__(self) -> None:
        if self.size < 1 or (self.mirror is not None and len(self.mirror) != self.size):
            raise InputError(f"the observation '{self.name}' needs a size of 1 or more, and as many signs in mirror")

    def __call__(self, state: State, command: Floats) -> Floats:
        values, shape = np.asarray(self.compute(state, command)), (*command.shape[:-1], self.size)
        if values.shape != shape:
            raise InputError(f"the observation '{self.name}' has the shape {values.shape}; it must have {shape}")
        return values


OBSERVATIONS = Registry("observation", instance_of(Observation), reserved=OBSERVABLE)
