"""What a small servo has, whose motor is driven by a voltage through a gear of some hundreds to one.

Its PD law sets the voltage, so the effort limit is the torque at full voltage, and the damping is the motor's back-EMF.
"""

import numpy as np

from pace.actuator.terms.term import JointScale, Term, Tick, Values
from pace.core.arrays import Floats


def _through_gear(values: Values, torque: Floats, velocity: Floats) -> Floats:
    """The size of the torque that the motor puts into its gear."""
    return np.asarray(np.abs(torque - values.get("damping", 0.0) * velocity))


class GearFriction(Term):
    """Friction grows by this share of the motor's torque, less its back-EMF.

    A gear that loses the share a while its motor drives, and b while it is driven, is the same as one with (a + b) / 2
    here and a motor of 1 + (b − a) / 2 times the strength. So this and `torque_scale` together hold both shares.
    """

    name, unit, slide_unit = "gear_friction", "1", "1"
    least, optional, of_a_servo = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.9)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.7)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.1 + 0.5 * value

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        return np.asarray(values[self.name] * _through_gear(values, torque, velocity))


class GearBinding(Term):
    """Friction grows with the square of that torque, as the teeth and the shafts bend and the supply sags."""

    name, unit, slide_unit = "gear_binding", "1/(N m)", "1/N"
    least, optional, of_a_servo = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 2 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.5 / scale.torque

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        return np.asarray(values[self.name] * _through_gear(values, torque, velocity) ** 2)


class TargetProfile(Term):
    """One over the acceleration with which the firmware moves its own target to the one that it is given."""

    name, family, unit, slide_unit = "target_profile", "profile", "s^2/rad", "s^2/m"
    least = 0.0
    optional = of_a_servo = screened_at_once = switches = True
    PROBE_LAG = 0.03  # s at the target's top speed

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 3 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.2 / scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.005 / scale.unit_scale + 0.3 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return np.minimum(2 * self.PROBE_LAG / scale.target_speed, self.prior_range(scale))

    def memory(self, value: Floats) -> Floats:
        return np.asarray(value > 0, dtype=float)

    def target_speed(self, value: Floats, distance: Floats, speed: Floats, tick: Tick) -> Floats:
        change = tick / np.maximum(value, 1e-12)  # of the speed, in one tick
        # The speed from which it can still stop at the target, in whole ticks.
        reach = np.abs(distance) / tick
        wanted = np.sign(distance) * np.minimum(reach, np.sqrt(change * (2 * reach + change / 4)) - change / 2)
        wanted = np.where(reach < change, distance / tick, wanted)
        return np.asarray(np.minimum(np.maximum(wanted, speed - change), speed + change))


class TargetLead(Term):
    """kd over kp, of a firmware whose kd also acts on the speed of that target. The rest of that kd is damping."""

    name, family, unit, slide_unit = "target_lead", "profile", "s", "s"
    least, optional, of_a_servo = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.3)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.15)

    def lead_target(self, value: Floats, target: Floats, speed: Floats) -> Floats:
        return target + value * speed
