"""`export`: dynamics in another simulator's terms, and the error of what that cannot express."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pace import __version__
from pace.dynamics import MAX_SERVO_RATE, MAX_STEP, Dynamics
from pace.errors import InputError, Notice, listing, suggestion
from pace.export import actuators, mjcf, urdf, vector
from pace.export.cost import ChirpReplay, Loss
from pace.export.target import ExportedModel, JointModel, Target
from pace.export.translate import translate
from pace.files import atomic_write, refuse_overwriting
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.drives import as_fitted, guessed_gains, with_drives
from pace.terms import in_effect, members
from pace.trust import doubts

POLICY_PERIOD = 0.02  # s; nearly every walking policy runs at 50 Hz
TARGETS: dict[str, Callable[[Robot, Sequence[str]], Target]] = {
    "mjcf": mjcf.target,
    "urdf": lambda *_: urdf.URDF,
    "isaaclab": lambda *_: actuators.ISAAC_LAB,
    "mjlab": lambda *_: actuators.MJLAB,
    "pace": lambda *_: vector.VECTOR,
    "pace-5n": lambda *_: vector.VECTOR_WITH_STATIC_FRICTION,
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
        to: "mjcf", "urdf", "isaaclab", "mjlab", "pace" or "pace-5n".
        out: The file to write.
        joints: Those to export, in order. By default the fit's.
        kp: N m/rad, for each joint or one for all, in place of the robot's and the recording's.
        kd: N m s/rad, likewise.
        step: The other simulator's, in s. By default the nearest to the fit's that divides 20 ms.
        force: Export a fit that is not to be trusted.

    Raises:
        InputError: An argument cannot be used, or `out` is one of the robot's own files.
        UnsafeError: The fit is not to be trusted.
    """
    if to not in TARGETS:
        raise InputError(f"unknown --to '{to}'; {suggestion(to, TARGETS)}")
    if step is not None and not 1 / MAX_SERVO_RATE <= step <= MAX_STEP:
        raise InputError(f"--step is {step:g}; give {1 / MAX_SERVO_RATE:g} to {MAX_STEP:g}, in seconds")
    out, names = Path(out), list(joints or dynamics.joints)
    if len(set(names)) < len(names):
        raise InputError("--joints names a joint twice; give each once")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the file to write")
    refuse_overwriting(out, robot.files)
    doubted = doubts(dynamics, force, "export it")
    values = in_effect(dynamics.values([robot.joint(name).name for name in names]))
    robot = with_drives(as_fitted(robot, dynamics), names, kp, kd, None)
    step = step or POLICY_PERIOD / round(POLICY_PERIOD / dynamics.simulation.step)
    theirs = dynamics.simulation.model_copy(update={"step": step, "servo_rate": 1 / step, "integrator": "euler"})
    target, fit = TARGETS[to](robot, names), JointModel(values, dynamics.delay_position, dynamics.simulation)
    chirp = ChirpReplay(robot, names, dynamics.simulation.tick)
    # A substitute counts on the PD law of a target with a delay, and for a large term it can do more harm than good.
    ways = [True, False] if target.delay_positions and not set(values) <= {*members(target.terms), "delay"} else [False]
    translations = [translate(fit, target, theirs, robot, names, substitutes) for substitutes in ways]
    expressed, changes = min(translations, key=lambda each: chirp.error(each[0], fit))
    lost, rms = [Loss(what, chirp.error(*models)) for what, models in changes.items()], chirp.error(expressed, fit)
    notes = [
        f"Joint dynamics of {robot.name}, fitted by PACE {__version__}; export format 1.",
        *_trust_notes(dynamics),
        f"The values hold for an explicit PD law at every step of {step:g} s.",
        *(f"Not expressed: {each.what}. It costs {each.rms * 1e3:.2f} mrad RMS on a chirp." for each in lost),
    ]
    delay = expressed.delay_position, expressed.target_delay
    content, notices = target.write(ExportedModel(robot, names, expressed.values, *delay, theirs, notes, out))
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
