"""What a transmission does, besides constant friction."""

import numpy as np

from pace.actuator.terms.term import JointScale, Term, Values
from pace.core.arrays import Floats


class LoadFriction(Term):
    """Friction grows by this share of the drive's torque."""

    name, unit, slide_unit = "load_friction", "1", "1"
    least, optional = 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.7)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.35)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.03 + 0.5 * value

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        return np.asarray(values[self.name] * np.abs(torque))


class Drag(Term):
    """A loss that grows with the square of the speed, as from grease that is churned."""

    name, unit, slide_unit = "drag", "N m s^2/rad^2", "N s^2/m^2"
    least, optional, is_torque = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 4 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        """A tenth of the drive's torque at 20 rad/s."""
        return 0.1 * scale.torque / (20 * scale.unit_scale) ** 2

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        return np.asarray(values[self.name] * velocity**2)


class Stiction(Term):
    """Further friction at rest, which dies away over `stribeck_speed`."""

    name, family, unit, slide_unit = "stiction", "stribeck", "N m", "N"
    least, optional, is_torque = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.2 * scale.torque

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.05 * scale.torque

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.5 * value + 0.005 * scale.torque

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        speed = values.get(StribeckSpeed.name, StribeckSpeed.neutral)
        return np.asarray(values[self.name] * np.exp(-((velocity / speed) ** 2)))


class StribeckSpeed(Term):
    name, family, unit, slide_unit = "stribeck_speed", "stribeck", "rad/s", "m/s"
    neutral, least, shared, optional = 0.4, 0.001, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.01), scale.full(5)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(2)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.05 + 0.5 * value


class Backlash(Term):
    """The whole play between a joint's inertia and its encoder: after a reversal, the reading waits this long."""

    name, unit, slide_unit = "backlash", "rad", "m"
    least, optional, screened_at_once, hides_state = 0.0, True, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.08 * scale.unit_scale

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.03 * scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.003 * scale.unit_scale + 0.5 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return 0.004 * scale.unit_scale

    def read(self, value: Floats, angle: Floats, last: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(last, angle - value / 2), angle + value / 2))

    def unread(self, value: Floats, reading: Floats, velocity: Floats) -> Floats:
        return np.asarray(reading + value / 2 * np.sign(velocity))
