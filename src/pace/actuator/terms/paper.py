"""The terms of the paper's model."""

import numpy as np

from pace.actuator.terms.term import JointScale, Term
from pace.core.arrays import Floats


class Armature(Term):
    name, unit, slide_unit = "armature", "kg m^2", "kg"
    least, is_torque, model_field = 0.0, True, "dof_armature"
    motor_spread = 0.1

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        # At kp / 10 the joint would resonate at 0.5 Hz, too slow for any gait.
        return scale.full(0), np.maximum(0.1 * scale.kp, 2 * scale.inertia)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.4 * (value + scale.inertia) + 2e-5 * scale.kp


class Damping(Term):
    name, unit, slide_unit = "damping", "N m s/rad", "N s/m"
    least, is_torque, model_field = 0.0, True, "dof_damping"
    motor_spread = 0.2

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), np.maximum(0.5 * scale.kp, 3 * scale.kd)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.3 * (value + scale.kd) + 1e-3 * scale.kp


class Friction(Term):
    name, unit, slide_unit = "friction", "N m", "N"
    least, is_torque, model_field = 0.0, True, "dof_frictionloss"
    motor_spread = 0.2

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.4 * scale.torque

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.5 * value + 0.005 * scale.torque


class Bias(Term):
    """The true angle is the encoder reading plus the bias."""

    name, unit, slide_unit = "bias", "rad", "m"
    optional = usual = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -0.1 * scale.unit_scale, 0.1 * scale.unit_scale

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.06 * scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.03 * scale.unit_scale

    def read(self, value: Floats, angle: Floats, last: Floats) -> Floats:
        return angle - value

    def unread(self, value: Floats, reading: Floats, velocity: Floats) -> Floats:
        return reading + value


class Delay(Term):
    """From controller to joint, ahead of the PD law or behind it: see `Servo`."""

    name, unit, slide_unit = "delay", "s", "s"
    least, shared = 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.06)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.0025)

    def memory(self, value: Floats) -> Floats:
        return value
