"""Carries fitted values over to another integrator, or to the delay's other position."""

from pace.actuator.servo import STEADYING, DelayPosition, acting_gains
from pace.actuator.terms import TERMS, Values, total_delay
from pace.core.arrays import Floats
from pace.dynamics import Simulation


def convert(
    values: Values, position: DelayPosition, kp: Floats, kd: Floats, old: Simulation, new: Simulation
) -> Values:
    """The values with which `new` moves as `old` does, to first order in the step."""
    kp, kd = acting_gains(values, kp, kd)

    def false_inertia(simulation: Simulation) -> Floats:
        """Implicit damping acts as inertia, and damping from the last step's speed as its lack."""
        step = simulation.step
        own = -kd * simulation.tick / 2 if simulation.servo_rate else STEADYING[simulation.is_midpoint] * kp * step**2
        return own if simulation.is_midpoint else own + values.get("damping", 0.0) * step / 2

    def earliness(simulation: Simulation) -> float:
        """With Euler's method, a target that changes at a tick is felt half a step early."""
        return 0 if simulation.is_midpoint else simulation.step / 2

    if old == new:
        return values
    converted = {"armature": (values.get("armature", 0.0) + false_inertia(old) - false_inertia(new)).clip(0)}
    # A torque that is held over several steps is late, and a late spring takes damping away.
    if later := (new.tick - new.step - old.tick + old.step) / 2:
        converted["damping"] = (values.get("damping", 0.0) + kp * later).clip(0)
    sooner = earliness(new) - earliness(old)
    if position == "command" and ("delay" in values or old.is_midpoint):
        converted["delay"] = (values.get("delay", 0 * kp) + sooner).clip(0)
    elif position == "torque" and old.is_midpoint != new.is_midpoint:
        # The target alone cannot be held back there, and damping slows the joint's response alike.
        converted["damping"] = ((values | converted).get("damping", 0.0) + kp * sooner).clip(0)
        converted["armature"] = (converted["armature"] + (kd + values.get("damping", 0.0)) * sooner).clip(0)
    return values | converted


def with_delay_moved(values: Values, position: DelayPosition, kp: Floats, kd: Floats) -> Values:
    """The values that move alike with the delay taken out of `position`, and put in the other.

    To second order, delaying the feedback as well only takes away damping and inertia, or lengthens a filter.
    """
    sign, delay = (1 if position == "command" else -1), total_delay(values)
    kp, kd = acting_gains(values, kp, kd)
    moved = {"damping": values.get("damping", 0.0) + sign * kp * delay}
    lag = -sign * delay  # that the velocity is left with
    for name in (name for name in values if TERMS[name].lags_velocity):
        moved[name] = (values[name] + lag).clip(0)
        lag = lag + values[name] - moved[name]
    moved["armature"] = values.get("armature", 0.0) - kd * lag - sign * kp * delay**2 / 2
    return values | {name: value.clip(0) for name, value in moved.items()}
