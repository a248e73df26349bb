"""From a fit to the model that a target can express, one change at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.actuator.servo import acting_gains
from pace.actuator.terms import TERMS, families, members, total_delay, with_delay
from pace.core.arrays import Floats
from pace.dynamics import Simulation
from pace.export.target import JointModel, Target
from pace.robot import Robot
from pace.sim.convert import convert, with_delay_moved
from pace.sim.transmission import felt_alone

# For each thing that a target lacks: a model without it, and the same model with it.
Changes = dict[str, tuple[JointModel, JointModel]]


def translate(
    fit: JointModel, target: Target, theirs: Simulation, robot: Robot, joints: Sequence[str], substitutes: bool
) -> tuple[JointModel, Changes]:
    """The model to export, and the changes that made it. With `substitutes`, other terms stand in for lost ones."""
    kp, kd = robot.column("effective_kp", joints), robot.column("effective_kd", joints)
    model, changes = fit, Changes()

    def change(what: str, changed: JointModel) -> JointModel:
        changes[what] = changed, model
        return changed

    def with_moved_delay() -> JointModel:
        position, values = model.delay_position, with_delay_moved(model.values, model.delay_position, kp, kd)
        moved = replace(model, values=values, delay_position=target.delay_positions[0])
        return change(f"the delay's position, on the {position}", moved) if total_delay(values).any() else moved

    groups = [group for group in robot.shared_motors if set(group.joints) <= set(joints)]
    if (unshared := felt_alone(model.values, joints, groups)) is not None:
        model = change("the motors that joints share", replace(model, values=unshared, shares_motors=False))
    kept = members([*target.terms, "delay"])
    for family in families(name for name in fit.values if name not in kept):
        model = change(family, _without(family, model, substitutes, kp, kd))
    if target.stribeck_speed and "stiction" in model.values:
        speed = {"stribeck_speed": np.full_like(kp, target.stribeck_speed)}
        model = change("stiction while the joint moves", replace(model, values=model.values | speed))
    # Only a delay on the command can make up for another integrator, so the change of integrator is made there.
    if model.delay_position == "torque" and target.delay_positions == ("command",):
        model = with_moved_delay()
    ours = model.simulation
    if (ours.step, ours.substeps, bool(ours.servo_rate)) != (theirs.step, theirs.substeps, True):
        converted = _integrated_by(theirs, model, target, kp, kd)
        held = {name: value for name, value in converted.values.items() if name in kept}
        model = change("the fit's integrator", replace(converted, values=held))
    delay = total_delay(model.values) + np.zeros_like(kp)
    rounded = target.round_delay(delay / theirs.tick) * theirs.tick if target.delay_positions else 0 * delay
    with_rounded = replace(model, values=with_delay(model.values, rounded))
    if np.abs(rounded - delay).max() > 1e-3 * theirs.tick:
        change("the delay's fraction of a step" if target.delay_positions else "delay", with_rounded)
    model = with_rounded
    if model.delay_position == "command" and target.delay_positions == ("torque",):
        model = with_moved_delay()
    return model, changes


def _without(family: str, model: JointModel, substitutes: bool, kp: Floats, kd: Floats) -> JointModel:
    rest = {name: value for name, value in model.values.items() if name not in members([family])}
    if substitutes and TERMS[members([family])[0]].lags_torque:  # to first order it is a delay of the torque
        lag, delay = model.values[family], total_delay(rest)
        if model.delay_position == "command":
            rest = with_delay_moved(with_delay(rest, lag), "torque", kp, kd)
        rest = with_delay(rest, delay + lag)
    elif substitutes:
        for name in set(members([family])) & set(model.values):
            rest |= TERMS[name].substitute(model.values, acting_gains(model.values, kp, kd)[1])
    return replace(model, values=rest)


def _integrated_by(theirs: Simulation, model: JointModel, target: Target, kp: Floats, kd: Floats) -> JointModel:
    if model.delay_position == "torque" and len(target.delay_positions) > 1:
        undelayed = convert(with_delay(model.values, 0 * kp), "command", kp, kd, model.simulation, theirs)
        values = with_delay(undelayed, total_delay(model.values) + 0 * kp)
        return replace(model, values=values, simulation=theirs, target_delay=float(undelayed["delay"][0]))
    values = convert(model.values, model.delay_position, kp, kd, model.simulation, theirs)
    return replace(model, values=values, simulation=theirs)
