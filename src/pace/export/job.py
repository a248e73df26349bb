"""`export`: dynamics in another simulator's terms, and the error of what that cannot express."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pace import __version__
from pace.control import acting_gains
from pace.dynamics import MAX_SERVO_RATE, MAX_STEP, Dynamics, Simulation
from pace.errors import InputError, Notice, listing, suggestion
from pace.export import configs, mjcf, urdf
from pace.export.cost import ChirpReplay, Loss
from pace.export.target import ExportedModel, Target
from pace.files import atomic_write, refuse_overwriting
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.convert import convert, with_delay_moved
from pace.sim.drives import as_fitted, guessed_gains, with_drives
from pace.sim.transmission import felt_alone
from pace.terms import TERMS, Values, families, in_effect, members, total_delay, with_delay
from pace.trust import doubts

_JOINT, _LINKS, _GAINS = ("armature", "damping", "friction"), ("link_mass", "link_com"), ("torque_scale", "kd_scale")
TARGETS = {
    "mjcf": Target(mjcf.write, (*_JOINT, *_LINKS, "bias", "torque_offset")),
    "urdf": Target(urdf.write, ("damping", "friction", *_LINKS, "bias")),
    "isaaclab": Target(configs.isaac_lab, (*_JOINT, *_GAINS, "joint_delay"), "command"),
    "mjlab": Target(configs.mjlab, (*_JOINT, *_GAINS, "joint_delay", "bias", "torque_fade"), "command"),
    "pace": Target(configs.pace_sim2real, (*_JOINT, "bias"), "torque"),
}


@dataclass(frozen=True)
class Export:
    step: float  # s; the values hold for an explicit PD law at every such step
    lost: Sequence[Loss]
    rms: float  # between the fit and all that was exported, rad
    warnings: Sequence[Notice]

    def summary(self) -> dict[str, Any]:
        """What `pace export --json` prints."""
        return asdict(self)


def export(
    dynamics: Dynamics,
    robot: Robot,
    to: str,
    out: str | Path,
    *,
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    step: float | None = None,
    force: bool = False,
) -> Export:
    """Write the dynamics for another simulator, and measure what it cannot express.

    Args:
        dynamics: A fit.
        robot: The one that was fitted.
        to: "mjcf", "urdf", "isaaclab", "mjlab" or "pace".
        out: The file to write.
        joints: Those to export, in order. By default the fit's.
        kp: N m/rad, for each joint or one for all, in place of the robot's and the recording's.
        kd: N m s/rad, likewise.
        step: The other simulator's, in s. By default the fit's own.
        force: Export a fit that is not to be trusted.

    Raises:
        InputError: An argument cannot be used, or `out` is one of the robot's own files.
        UnsafeError: The fit is not to be trusted.
    """
    if to not in TARGETS:
        raise InputError(f"unknown --to '{to}'; {suggestion(to, TARGETS)}")
    if step is not None and not 1 / MAX_SERVO_RATE <= step <= MAX_STEP:
        raise InputError(f"--step is {step:g}; give {1 / MAX_SERVO_RATE:g} to {MAX_STEP:g}, in seconds")
    target, out, names = TARGETS[to], Path(out), list(joints or dynamics.joints)
    if len(set(names)) < len(names):
        raise InputError("--joints names a joint twice; give each once")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the file to write")
    refuse_overwriting(out, robot.files)
    doubted = doubts(dynamics, force, "export it")
    values = in_effect(dynamics.values([robot.joint(name).name for name in names]))
    robot = with_drives(as_fitted(robot, dynamics), names, kp, kd, None)
    step = step or dynamics.simulation.step
    theirs = dynamics.simulation.model_copy(update={"step": step, "servo_rate": 1 / step, "integrator": "euler"})
    chirp = ChirpReplay(robot, names, values, dynamics)
    expressed, changes = _translate(target, values, dynamics, theirs, chirp)
    lost = [Loss(what, chirp.error(*model)) for what, model in changes.items()]
    rms = chirp.error(expressed, target.delay or "command", theirs, shared=False)
    notes = [
        f"Joint dynamics of {robot.name}, fitted by PACE {__version__}; export format 1.",
        *_trust_notes(dynamics),
        f"The values hold for an explicit PD law at every step of {step:g} s.",
        *(f"Not expressed: {each.what}. It costs {each.rms * 1e3:.2f} mrad RMS on a chirp." for each in lost),
    ]
    content, notices = target.write(ExportedModel(robot, names, expressed, theirs, notes, out))
    with atomic_write(out) as draft:
        draft.write_bytes(content)
    notices += dynamics.model_notices(robot.model_sha256) + guessed_gains(robot, names)
    if dynamics.verdict and (dynamics.verdict.status != "good" or dynamics.verdict.unseen):
        notices.append(Notice("verdict", f"the fit's verdict is: {dynamics.verdict.summary}"))
    return Export(step, lost, rms, [*notices, *(each for each in doubted if each.code != "unvalidated")])


def _trust_notes(dynamics: Dynamics) -> list[str]:
    verdict, ways = dynamics.verdict, dynamics.corrections.of_the_drivers
    notes = [f"Verdict: {verdict.status}. {verdict.summary}" if verdict else "Verdict: none. No fit made these values."]
    notes += [f"Cause: {cause.message}" for cause in (verdict.causes if verdict else ())]
    if ways:
        notes.append(f"All is in the model's terms, and the robot's drivers have {listing(ways)}.")
    return notes


def _translate(
    target: Target, values: Values, dynamics: Dynamics, theirs: Simulation, chirp: ChirpReplay
) -> tuple[Values, dict[str, Any]]:
    """The values for the target; and for each thing that it lacks, the model with only that left out."""
    position, ours, gains = dynamics.delay_position, dynamics.simulation, (chirp.kp, chirp.kd)
    kept = members([*target.terms, "delay"] if target.delay else target.terms)
    changes: dict[str, Any] = {}

    def lacking(family: str, given: Values) -> Values:
        rest = {name: value for name, value in given.items() if name not in members([family])}
        if target.delay:  # only a target with a delay has the PD law that a substitute counts on
            for name in members([family]):
                rest |= TERMS[name].substitute(given, acting_gains(given, *gains)[1])
        return rest

    expressed = values
    if (unshared := felt_alone(values, chirp.joints, chirp.shared_motors)) is not None:
        changes["the motors that joints share"], expressed = (unshared, position, ours, False), unshared
    for family in families(name for name in expressed if name not in kept and not TERMS[name].of_the_stand):
        changes[family], expressed = (lacking(family, values), position, ours), lacking(family, expressed)
    expressed = {name: value for name, value in expressed.items() if name in kept}
    if target.delay and target.delay != position and total_delay(values).any():
        changes[f"the delay's position, on the {position}"] = (
            with_delay_moved(values, position, *gains),
            target.delay,
            ours,
        )
        expressed = with_delay_moved(expressed, position, *gains)
    expressed = convert(expressed, target.delay or "command", *gains, ours, theirs)
    if (ours.step, ours.substeps, bool(ours.servo_rate)) != (theirs.step, 1, True):
        changes["the fit's integrator"] = convert(values, position, *gains, ours, theirs), position, theirs
    if (delay := total_delay(expressed)).any():
        whole_steps = np.round(delay / theirs.step) * theirs.step
        expressed = with_delay(expressed, whole_steps)
        if np.abs(whole_steps - delay).max() > 1e-3 * theirs.step:
            rounded = (values.get("delay", 0) + whole_steps - delay).clip(0)
            changes["the delay's fraction of a step"] = values | {"delay": rounded}, position, ours
    return {name: value for name, value in expressed.items() if name in (*kept, "delay")}, changes
