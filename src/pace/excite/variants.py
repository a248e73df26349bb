"""The robots that an excitation must be safe on, given what is known of the real one."""

from dataclasses import dataclass, replace

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, total_delay, with_delay
from pace.core.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.robot import Robot
from pace.sim.loop import drive_size, law_rate, law_runs_on_computer, plausible_armature
from pace.sim.model import MountedModel

# Viscous loss that goes with a guessed armature: that of a real Go2, whose gears are low and run freely. Its thigh has
# 0.10 N m s/rad at 24 N m, and its calf 0.25 at 0.027 kg m². Its dry friction is left out, as a margin.
LOSS_BY_EFFORT = 4e-3  # s/rad
LOSS_BY_ARMATURE = 8.0  # 1/s


@dataclass(frozen=True, eq=False)
class Variant:
    """One set of joint values, under one control loop."""

    label: str  # completes a sentence: "with the lightest plausible armature"
    values: Values
    delay_position: DelayPosition
    simulation: Simulation


def variants(robot: Robot, mounted: MountedModel, dynamics: Dynamics | None) -> list[Variant]:
    """For the joints of `mounted`. The first is the best estimate."""
    found = _fitted(robot, mounted, dynamics) if dynamics else _unfitted(robot, mounted)
    return [variant for at, variant in enumerate(found) if not any(_same(variant, other) for other in found[:at])]


def _unfitted(robot: Robot, mounted: MountedModel) -> list[Variant]:
    own, (lightest, heaviest) = mounted.own_values(), plausible_armature(robot, mounted.joints)

    def geared(armature: Floats) -> Values:
        loss = np.maximum(LOSS_BY_EFFORT * drive_size(robot, mounted.joints), LOSS_BY_ARMATURE * armature)
        return own | {"armature": armature, "damping": np.maximum(own["damping"], loss)}

    middling, stated = geared(np.sqrt(lightest * heaviest)), own["armature"] > 0
    guesses = {
        "the model's armature": {name: np.where(stated, own[name], middling[name]) for name in own},
        "a middling armature": middling,
        "the lightest plausible armature": geared(lightest),
        "the heaviest plausible armature": geared(heaviest),
    }
    if not stated.any():  # an armature of zero is one that the model leaves out
        del guesses["the model's armature"]
    # It has no guessed loss, and so often swings furthest. With no armature, it would chatter under any sampled law.
    fast = Simulation.choose(1 / robot.excitation.rate, None)
    nominal = Variant("with the model's own values under a fast PD law", own, "command", fast)
    return [*(_on_real_loop(robot, f"with {name}", values, "command") for name, values in guesses.items()), nominal]


def _fitted(robot: Robot, mounted: MountedModel, dynamics: Dynamics) -> list[Variant]:
    """The values go onto the real loop as they are: converting a delay adds armature, which hides an instability."""
    values, position = _values(robot, mounted, dynamics, "value"), dynamics.delay_position
    fitted = Variant("with the dynamics as fitted", values, position, dynamics.simulation)
    real = _on_real_loop(robot, "with the fitted values on the robot's loop", values, position)
    if not law_rate(robot):
        real = fitted
    lowest = _values(robot, mounted, dynamics, "low")["armature"].clip(0)
    light = replace(real, label="with the low end of the fitted armature", values=real.values | {"armature": lowest})
    return [fitted, real, light]


def _values(robot: Robot, mounted: MountedModel, dynamics: Dynamics, end: str) -> Values:
    """A joint that the fit left out has the model's own values, and at least the lightest plausible armature."""
    known = np.isin(mounted.joints, dynamics.joints)
    fitted = dynamics.values([name for name in mounted.joints if name in dynamics.joints], end)
    own = mounted.own_values()
    own["armature"] = np.maximum(own["armature"], plausible_armature(robot, mounted.joints)[0])
    values = {}
    for name in (name for name in TERMS if name in own or name in fitted):
        values[name] = own.get(name, np.full(len(known), TERMS[name].neutral))
        values[name][known] = fitted.get(name, TERMS[name].neutral)
        if TERMS[name].shared and name in fitted:
            values[name][:] = dynamics.parameters[name].at(end)
    return values


def _on_real_loop(robot: Robot, label: str, values: Values, delay_position: DelayPosition) -> Variant:
    period = 1 / robot.excitation.rate
    simulation = Simulation.choose(period, law_rate(robot))
    if not law_runs_on_computer(robot):
        return Variant(label, values, delay_position, simulation)
    delay = np.maximum(total_delay(values), period) + np.zeros_like(values["armature"])
    return Variant(label, with_delay(values, delay), "torque", simulation)


def _same(one: Variant, other: Variant) -> bool:
    loops = [(variant.simulation, variant.delay_position, set(variant.values)) for variant in (one, other)]
    return loops[0] == loops[1] and all(np.array_equal(one.values[name], other.values[name]) for name in one.values)
