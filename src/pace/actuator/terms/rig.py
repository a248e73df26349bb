"""What belongs to the rig and its logger, and not to the robot."""

from typing import ClassVar

import numpy as np

from pace.actuator.terms.term import JointScale, Term
from pace.core.arrays import Floats


class BaseRoll(Term):
    """How far the base was turned about its own x, beyond the robot file's `base_rpy`. On the ground it is nothing."""

    name, family, unit, slide_unit = "base_roll", "base_tilt", "rad", "rad"
    shared = optional = of_the_stand = True
    plane: ClassVar[tuple[int, int]] = (1, 2)

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(-0.35), scale.full(0.35)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.12)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.04)

    def shape_gravity(self, value: Floats, gravity: Floats) -> Floats:
        (first, second), turned = self.plane, gravity.copy()
        cos, sin = np.cos(value[..., 0]), np.sin(value[..., 0])
        turned[..., first] = cos * gravity[..., first] + sin * gravity[..., second]
        turned[..., second] = cos * gravity[..., second] - sin * gravity[..., first]
        return turned


class BasePitch(BaseRoll):
    name, plane = "base_pitch", (2, 0)


class CableStiffness(Term):
    """A cable or a hose that pulls on the joint like a spring."""

    name, family, unit, slide_unit = "cable_stiffness", "cable", "N m/rad", "N/m"
    optional = rare = of_the_stand = is_torque = True
    least = 0.0

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 3 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.15 * scale.torque / scale.unit_scale

    def pull(self, value: Floats, angle: Floats) -> Floats:
        return -value * angle


class CableTorque(CableStiffness):
    """That spring's torque at an angle of zero."""

    name, unit, slide_unit = "cable_torque", "N m", "N"
    least, same_as = -np.inf, "torque_offset"

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -3 * self.prior_range(scale), 3 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return super().prior_range(scale) * (scale.angle + scale.unit_scale)

    def pull(self, value: Floats, angle: Floats) -> Floats:
        return value


class ClockScale(Term):
    """The true seconds in one logged second. A loop that writes k·dt for its time, and runs late, has more than one."""

    name, unit, slide_unit = "clock_scale", "1", "1"
    neutral, least = 1.0, 0.1
    shared = optional = rare = of_the_stand = of_the_log = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(1), scale.full(1.6)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.25)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.05)

    def shape_clock(self, value: Floats, rate: Floats) -> Floats:
        return value * rate
