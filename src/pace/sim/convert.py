"""Carries fitted values over to another integrator."""

from pace.arrays import Floats
from pace.dynamics import DelayPosition, Simulation
from pace.terms import Values


def convert(
    values: Values, position: DelayPosition, kp: Floats, kd: Floats, old: Simulation, new: Simulation
) -> Values:
    """The values with which `new` moves as `old` does, to first order in the step."""
    scale = values.get("torque_scale", 1.0)

    def false_inertia(simulation: Simulation) -> Floats:
        """Implicit damping acts as inertia, and damping from the last step's speed as its lack."""
        step = simulation.step
        own = -kd * step / 2 if simulation.servo_rate else kp * step**2 / 2
        return values.get("damping", 0.0) * step / 2 + scale * own

    if old == new:
        return values
    converted = {"armature": (values.get("armature", 0.0) + false_inertia(old) - false_inertia(new)).clip(0)}
    if "delay" in values and position == "command":
        # A target that changes at a tick is felt half a step early.
        converted["delay"] = (values["delay"] + (new.step - old.step) / 2).clip(0)
    return values | converted
