"""What a drive's electronics do to the PD law."""

import numpy as np

from pace.arrays import Floats
from pace.terms.paper import Delay
from pace.terms.term import JointScale, Term, Values


class TorqueScale(Term):
    """The drive gives this multiple of the torque it is asked for."""

    name, unit, slide_unit = "torque_scale", "1", "1"
    neutral, least, lookalike = 1.0, 0.0, "link_mass"
    optional = usual = scales_torque = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.5), scale.full(2.0)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.2)

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return value * torque


class TorqueOffset(Term):
    """A constant torque on the joint: a current sensor's zero, or a cable's pull."""

    name, unit, slide_unit = "torque_offset", "N m", "N"
    optional = usual = is_torque = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -0.1 * scale.torque, 0.1 * scale.torque

    def believable(self, scale: JointScale) -> Floats:
        return 0.03 * scale.torque

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return torque + value


class VelocityFilter(Term):
    """The time constant of a first-order low-pass filter on the velocity."""

    name, unit, slide_unit = "velocity_filter", "s", "s"
    least, optional, lags_velocity = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.08)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.03)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.004 + 0.5 * value

    def telling(self, scale: JointScale) -> Floats:
        return scale.full(0.008)

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        return np.sqrt(share) * self.telling(scale)

    def mimicked_armature(self, scale: JointScale) -> Floats:
        return scale.kd

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"armature": (values.get("armature", 0.0) - kd * values[self.name]).clip(0)}

    def sense_velocity(self, value: Floats, velocity: Floats, last: Floats, tick: float) -> Floats:
        return velocity + value / (value + tick) * (last - velocity)


class KdScale(Term):
    """The drive runs this multiple of the kd that it is given."""

    name, unit, slide_unit = "kd_scale", "1", "1"
    neutral, least, optional = 1.0, 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.2), scale.full(3.0)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.5)

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"damping": (values.get("damping", 0.0) + kd - kd / values[self.name].clip(1e-9)).clip(0)}

    def shape_kd(self, value: Floats, kd: Floats) -> Floats:
        return value * kd


class TorqueFade(Term):
    """One over the speed at which the torque-speed line reaches zero. It starts from the stall torque."""

    name, unit, slide_unit = "torque_fade", "s/rad", "s/m"
    least, optional = 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.5 / scale.travel

    def believable(self, scale: JointScale) -> Floats:
        return 0.25 / scale.travel

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.01 / scale.travel + 0.3 * value

    def telling(self, scale: JointScale) -> Floats:
        return self.from_share(scale, scale.full(1))

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        span = np.maximum(0.6 * (1 / scale.speed - scale.idle_fade), 0.1 / scale.speed)
        value = (scale.idle_fade + span * np.sqrt(share)) * (share > 0.01)
        return np.asarray(np.minimum(value, self.bounds(scale)[1]))

    def shape_no_load_speed(self, value: Floats, speed: Floats) -> Floats:
        return np.where(value > 0, np.minimum(speed, 1 / np.maximum(value, 1e-12)), speed)


class JointDelay(Delay):
    """How much later than `delay` each joint is."""

    name, shared, optional, refines = "joint_delay", False, True, "delay"

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"delay": np.full_like(kd, np.mean(values.get("delay", 0.0) + values[self.name]))}
