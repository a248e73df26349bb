"""Where a robot's power goes. Arrays are `(..., joints)`, and powers are in W."""

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.robot import Robot

# ANYmal's drives. A weaker drive is taken to get as hot at its own effort limit.
REFERENCE_COPPER_LOSS, REFERENCE_EFFORT = 0.0192, 80.0


def copper_coefficients(robot: Robot) -> Floats:
    """R / (ratio · k_t)² of each driven joint, in W / (N m)²: as stated, or else scaled from its effort limit."""
    stated = robot.column("copper_loss", robot.driven)
    default = REFERENCE_COPPER_LOSS * (REFERENCE_EFFORT / robot.column("effort_limit", robot.driven)) ** 2
    return np.where(np.isnan(stated), default, stated)


def default_motor_notices(robot: Robot, user: str) -> list[Notice]:
    message = f"no copper_loss is stated, so {user} uses a default scaled from the effort limits"
    return (
        [Notice("default_motor", message)]
        if any(robot.joint(name).copper_loss is None for name in robot.driven)
        else []
    )


def copper_power(torque: Floats, coefficients: Floats) -> Floats:
    return np.asarray((torque * torque) @ coefficients)


def mechanical_power(torque: Floats, velocity: Floats, regeneration: float) -> Floats:
    """One joint's braking feeds the others. Of what is left over, the battery takes back a share."""
    power = np.einsum("...j,...j->...", torque, velocity)
    return np.asarray(np.where(power < 0, regeneration * power, power))
