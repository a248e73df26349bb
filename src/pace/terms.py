"""The terms of the joint model. A new term is one class here, added to `TERMS`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pace.arrays import Floats


@dataclass(frozen=True)
class JointScale:
    """How big each joint is, so that bounds and priors follow the robot. All `(joints,)`."""

    inertia: Floats  # of the links alone, kg m²
    kp: Floats
    kd: Floats
    torque: Floats  # the most that the drive would be asked for, N m
    travel: Floats  # what stands in for one radian: 1 on a hinge, 0.1 m on a slide

    def steady_armature(self, tick: float) -> Floats:
        """With this much, a PD law that runs once a tick cannot chatter."""
        return self.kd * tick + self.kp * tick**2 / 2

    def full(self, value: float) -> Floats:
        return np.full_like(self.kp, value)


class Term:
    """One named quantity of the model, with a value on each joint or one for the robot."""

    name: ClassVar[str]
    unit: ClassVar[str]
    slide_unit: ClassVar[str]
    neutral: ClassVar[float] = 0.0  # the value at which the term does nothing
    least: ClassVar[float] = -np.inf  # below this the value has no physical meaning
    shared: ClassVar[bool] = False  # one value for all joints
    optional: ClassVar[bool] = False  # `--terms auto` may leave it out
    is_torque: ClassVar[bool] = False  # the joint feels a torque in proportion to the value
    model_field: ClassVar[str | None] = None  # the MuJoCo model array that the value replaces

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def believable(self, scale: JointScale) -> Floats:
        """The prior: how far from `neutral` a real robot's value can be expected to lie."""
        return self.bounds(scale)[1] - self.neutral

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        """The widest ± that still tells the user something."""
        return self.believable(scale)

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        """What reaches the joint when the drive means to give `torque`."""
        return torque


class Armature(Term):
    name, unit, slide_unit = "armature", "kg m^2", "kg"
    least, is_torque, model_field = 0.0, True, "dof_armature"

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        # At kp / 10 the joint would resonate at 0.5 Hz, too slow for any gait.
        return scale.full(0), np.maximum(0.1 * scale.kp, 2 * scale.inertia)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.4 * (value + scale.inertia) + 2e-5 * scale.kp


class Damping(Term):
    name, unit, slide_unit = "damping", "N m s/rad", "N s/m"
    least, is_torque, model_field = 0.0, True, "dof_damping"

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), np.maximum(0.5 * scale.kp, 3 * scale.kd)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.3 * (value + scale.kd) + 1e-3 * scale.kp


class Friction(Term):
    name, unit, slide_unit = "friction", "N m", "N"
    least, is_torque, model_field = 0.0, True, "dof_frictionloss"

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.4 * scale.torque

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.5 * value + 0.005 * scale.torque


class Bias(Term):
    """The true angle is the encoder reading plus the bias."""

    name, unit, slide_unit = "bias", "rad", "m"
    optional = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -0.1 * scale.travel, 0.1 * scale.travel

    def believable(self, scale: JointScale) -> Floats:
        return 0.06 * scale.travel

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.03 * scale.travel


class Delay(Term):
    """From controller to joint, ahead of the PD law or behind it: see `Servo`."""

    name, unit, slide_unit = "delay", "s", "s"
    least, shared = 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.06)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.0025)


class TorqueScale(Term):
    """The drive gives this multiple of the torque it is asked for."""

    name, unit, slide_unit = "torque_scale", "1", "1"
    neutral, least, optional = 1.0, 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.5), scale.full(2.0)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.2)

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return value * torque


class TorqueOffset(Term):
    """A constant torque on the joint: a current sensor's zero, or a cable's pull."""

    name, unit, slide_unit = "torque_offset", "N m", "N"
    optional = is_torque = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -0.1 * scale.torque, 0.1 * scale.torque

    def believable(self, scale: JointScale) -> Floats:
        return 0.03 * scale.torque

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return torque + value


# Terms shape the torque in this order.
TERMS: dict[str, Term] = {
    term.name: term for term in (Armature(), Damping(), Friction(), Bias(), Delay(), TorqueScale(), TorqueOffset())
}
PAPER_TERMS = ("armature", "damping", "friction", "bias", "delay")

MAX_DELAY = 1.0  # s; the longest that a file or `--fix` may state

# Term name to `(..., joints)`. A term that is left out is neutral.
Values = dict[str, Floats]
