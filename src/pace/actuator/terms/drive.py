"""What a drive's electronics do to the PD law."""

import numpy as np

from pace.actuator.terms.paper import Delay
from pace.actuator.terms.term import JointScale, Term, Tick, Values
from pace.core.arrays import Floats

UNNOTICED_LAG = 0.005  # s; drives commonly filter their speed or their current by about this much


class TorqueScale(Term):
    """The drive gives this multiple of the torque it is asked for."""

    name, unit, slide_unit = "torque_scale", "1", "1"
    neutral, least, lookalike = 1.0, 0.0, "link_mass"
    optional = usual = scales_torque = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.5), scale.full(2.0)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.2)

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return value * torque


class TorqueOffset(Term):
    """A constant torque on the joint: a current sensor's zero, or a cable's pull."""

    name, unit, slide_unit = "torque_offset", "N m", "N"
    optional = usual = is_torque = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -0.1 * scale.torque, 0.1 * scale.torque

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.03 * scale.torque

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        return torque + value


class VelocityFilter(Term):
    """The time constant of a first-order low-pass filter on the velocity."""

    name, unit, slide_unit = "velocity_filter", "s", "s"
    least, optional, lags_velocity = 0.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.08)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.03)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.004 + 0.5 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return scale.full(UNNOTICED_LAG)

    def unnoticed_range(self, scale: JointScale) -> Floats:
        return scale.full(UNNOTICED_LAG)

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"armature": (values.get("armature", 0.0) - kd * values[self.name]).clip(0)}

    def memory(self, value: Floats) -> Floats:
        return 4 * value

    def sense_velocity(self, value: Floats, velocity: Floats, last: Floats, tick: Tick) -> Floats:
        return velocity + value / (value + tick) * (last - velocity)


class TorqueLag(Term):
    """The time constant with which the torque follows the PD law, as a slow current loop makes it."""

    name, unit, slide_unit = "torque_lag", "s", "s"
    least, optional, shared, lags_torque = 0.0, True, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.04)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.02)

    def unnoticed_range(self, scale: JointScale) -> Floats:
        return scale.full(UNNOTICED_LAG)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.004 + 0.5 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return scale.full(UNNOTICED_LAG)

    def memory(self, value: Floats) -> Floats:
        return 4 * value

    def lag_torque(self, value: Floats, torque: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
        return _low_pass(value, torque, before, last, tick)


class TargetFilter(Term):
    """The time constant of a first-order low-pass filter on the target."""

    name, unit, slide_unit = "target_filter", "s", "s"
    least, optional, lags_target = 0.0, True, True
    screened_at_once = True
    min_usual = 0.01  # it is there to smooth a policy's steps; a shorter one stands in for a lag on the torque

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.25)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.12)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.003 + 0.3 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return scale.full(0.02)

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"delay": np.full_like(kd, np.mean(values.get("delay", 0.0) + values[self.name]))}

    def memory(self, value: Floats) -> Floats:
        return 6 * value

    def shape_target(self, value: Floats, target: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
        return _low_pass(value, target, before, last, tick)


class TargetSlew(Term):
    """One over the top speed at which the drive lets its target move."""

    name, unit, slide_unit = "target_slew", "s/rad", "s/m"
    least, optional, rare, screened_at_once = 0.0, True, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), np.maximum(4 / scale.unit_scale, 2 * self.probe_value(scale))

    def prior_range(self, scale: JointScale) -> Floats:
        return 2 / scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.01 / scale.unit_scale + 0.2 * value

    def probe_value(self, scale: JointScale) -> Floats:
        """A limit acts only below the target's top speed, and a joint goes little faster than the limit."""
        return np.minimum(1.25 / np.minimum(scale.speed, scale.target_speed), 20 / scale.unit_scale)

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        return np.asarray((0.8 + 0.2 * np.sqrt(share.clip(max=4))) * (share > 0.01) * self.probe_value(scale))

    def memory(self, value: Floats) -> Floats:
        return np.asarray(value > 0, dtype=float)

    def shape_target(self, value: Floats, target: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
        reach = tick / np.maximum(value, 1e-12)
        return np.asarray(np.minimum(np.maximum(target, last - reach), last + reach))

    def held_target(self, value: Floats, shaped: Floats, last: Floats, tick: Tick) -> Floats:
        return np.asarray(shaped - (shaped - last) * np.abs(shaped - last) * value / (2 * tick))


class KdScale(Term):
    """The drive runs this multiple of the kd that it is given."""

    name, unit, slide_unit = "kd_scale", "1", "1"
    neutral, least, optional = 1.0, 0.0, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.2), scale.full(3.0)

    def prior_range(self, scale: JointScale) -> Floats:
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
        return scale.full(0), 0.5 / scale.unit_scale

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.25 / scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.01 / scale.unit_scale + 0.3 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return self.from_share(scale, scale.full(1))

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        span = np.maximum(0.6 * (1 / scale.speed - scale.idle_fade), 0.1 / scale.speed)
        value = (scale.idle_fade + span * np.sqrt(share)) * (share > 0.01)
        return np.asarray(np.minimum(value, self.bounds(scale)[1]))

    def shape_no_load_speed(self, value: Floats, speed: Floats) -> Floats:
        return np.where(value > 0, np.minimum(speed, 1 / np.maximum(value, 1e-12)), speed)


class EffortScale(Term):
    """The drive gave up to this multiple of its effort limit.

    A limit may have been set low on purpose, so training keeps to it. One that is too high is the cause `saturation`.
    """

    name, unit, slide_unit = "effort_scale", "1", "1"
    neutral, least = 1.0, 0.0
    optional = usual = of_the_stand = of_the_log = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return np.where(scale.open_limit, 0.3, 1.0), np.where(scale.open_limit | (scale.demand > 1), 10.0, 1.0)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(3.0)

    def unnoticed_range(self, scale: JointScale) -> Floats:
        return scale.full(0.3)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.5 * value

    def shape_effort(self, value: Floats, effort: Floats) -> Floats:
        return value * effort


class JointDelay(Delay):
    """How much later than `delay` each joint is."""

    name, shared, optional, refines = "joint_delay", False, True, "delay"

    def substitute(self, values: Values, kd: Floats) -> Values:
        return {"delay": np.full_like(kd, np.mean(values.get("delay", 0.0) + values[self.name]))}


def _low_pass(time_constant: Floats, given: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
    """Exact for an input that moves evenly within the tick, so that the time constant does not depend on the tick."""
    ticks = np.maximum(time_constant / tick, 1e-9)
    kept = np.exp(-1 / ticks)
    return np.asarray(given + kept * (last - before) - ticks * (1 - kept) * (given - before))
