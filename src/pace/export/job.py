"""`export`: dynamics in another simulator's terms, and the error of what that cannot express."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pace import __version__
from pace.actuator.terms import TERMS, in_effect, members
from pace.actuator.terms.load import LOAD_TERMS, base_load
from pace.core.files import write_bytes
from pace.core.outputs import EXPORT_MARK, Output, marked
from pace.dynamics import MAX_SERVO_RATE, MAX_STEP, Dynamics, Simulation
from pace.errors import InputError, Notice, listing, suggestion
from pace.export import vector
from pace.export.cost import ChirpReplay, Loss
from pace.export.exporter import EXPORTERS, Exporter
from pace.export.target import ExportedModel, JointModel
from pace.export.translate import translate
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.drives import as_fitted, guessed_gains, overruled_by, with_drives
from pace.sim.other_gains import alternatives, unseen_gains_notices
from pace.trust import check_fit

POLICY_PERIOD = 0.02  # s; nearly every walking policy runs at 50 Hz
MAX_SUBSTEPS = 16


@dataclass(frozen=True)
class Export:
    step: float  # s; the values hold for an explicit PD law at every such step
    lost: Sequence[Loss]
    rms: float  # between the fit and all that was exported, rad
    warnings: Sequence[Notice]

    def summary(self) -> dict[str, Any]:
        """What `pace export` prints as JSON."""
        return asdict(self)


def export(
    dynamics: Dynamics,
    robot: Robot,
    to: str | Exporter,
    out: str | Path,
    *,
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    step: float | None = None,
    substeps: int = 1,
    delay_mode: str | None = None,
    force: bool = False,
) -> Export:
    """Write the dynamics for another simulator, and measure what it cannot express.

    Args:
        dynamics: A fit.
        robot: The one that was fitted.
        to: "mjcf", "urdf", "isaaclab", "mjlab", "pace" or "pace-5n"; or an `Exporter`, or the name of an installed one.
        out: The file to write.
        joints: Those to export, in order. By default the fit's.
        kp: In the fit's gain units, for each joint or one for all, in place of the robot's and the recording's.
        kd: Likewise.
        step: The other simulator's, in s. By default the nearest to the fit's that divides 20 ms.
        substeps: Of Isaac Lab's solver in each step.
        delay_mode: pace-sim2real's, "command" by default or "effort".
        force: Export a fit that is not to be trusted, or over a file that is no export.

    Raises:
        InputError: An argument cannot be used, or `out` holds something else than an export.
        UnsafeError: The fit is not to be trusted.
    """
    out, names = Path(out), list(joints or dynamics.joints)
    to = EXPORTERS.name_of(to)
    _check(to, names, step, substeps, delay_mode, out)
    notices = check_fit(dynamics, force, "export it")
    output = Output(out, robot.files, force, lambda path: marked(EXPORT_MARK)(path) or vector.is_vector(path))
    values = in_effect(dynamics.values([robot.joint(name).name for name in names]))
    values = {name: value for name, value in values.items() if not TERMS[name].of_the_stand}
    if "base_mass" not in values:  # a place with no mass is nothing
        values = {name: value for name, value in values.items() if name not in LOAD_TERMS}
    robot = as_fitted(with_drives(robot, names, kp, kd, None), dynamics)
    step = step or POLICY_PERIOD / round(POLICY_PERIOD / dynamics.simulation.step)
    explicit = {"step": step / substeps, "servo_rate": 1 / step, "integrator": "euler"}
    theirs = dynamics.simulation.model_copy(update=explicit)
    target, fit = EXPORTERS[to](robot, names), JointModel(values, dynamics.delay_position, dynamics.simulation)
    if substeps > 1 and not target.has_substeps:
        raise InputError(
            f"`to={to!r}` runs the PD law at every step; leave out `substeps`, and give that step as `step`"
        )
    if delay_mode:
        target = replace(target, delay_positions=(vector.DELAY_MODES[delay_mode],))
    chirp = ChirpReplay(robot, names, dynamics.simulation.tick)
    # A substitute counts on the PD law of a target with a delay, and for a large term it can do more harm than good.
    ways = [True, False] if target.delay_positions and not set(values) <= {*members(target.terms), "delay"} else [False]
    translations = [translate(fit, target, theirs, robot, names, substitutes) for substitutes in ways]
    expressed, changes = min(translations, key=lambda translation: chirp.error(translation[0], fit))
    lost, rms = [Loss(what, chirp.error(*models)) for what, models in changes.items()], chirp.error(expressed, fit)
    cautions = _unseen_gains(dynamics, robot, names, fit, chirp) + _lost_load(fit, expressed)
    notes = [
        f"Joint dynamics of {robot.name}, fitted by PACE {__version__}{EXPORT_MARK} 1.",
        *_trust_notes(dynamics),
        *(f"Warning: {caution.message}." for caution in cautions),
        f"The values hold for an explicit PD law at every step of {step:g} s"
        + (f", with {substeps} substeps of the physics." if substeps > 1 else "."),
        *(f"Not expressed: {loss.what}. It costs {loss.rms * 1e3:.2f} mrad RMS on a chirp." for loss in lost),
    ]
    delay = expressed.delay_position, expressed.target_delay
    content, remarks = target.write(ExportedModel(robot, names, expressed.values, *delay, theirs, notes, out))
    remarks += output.write(partial(write_bytes, content=content))
    if to in ("mjlab", "urdf") and dynamics.simulation.friction_solimp != Simulation(step=0.001).friction_solimp:
        solimp = " ".join(f"{number:g}" for number in dynamics.simulation.friction_solimp)
        message = (
            f'in MuJoCo, give these joints solimpfriction="{solimp}", or they creep under load as the servos do not'
        )
        remarks = [*remarks, Notice("firm_friction", message)]
    remarks += overruled_by(dynamics, robot) + guessed_gains(robot, names)
    return Export(step, lost, rms, [*remarks, *cautions, *notices])


def _check(
    to: str, joints: Sequence[str], step: float | None, substeps: int, delay_mode: str | None, out: Path
) -> None:
    if not 1 <= substeps <= MAX_SUBSTEPS:
        raise InputError(f"`substeps` is {substeps}; give 1 to {MAX_SUBSTEPS}")
    if step is not None and not substeps / MAX_SERVO_RATE <= step <= MAX_STEP:
        raise InputError(f"`step` is {step:g}; give {substeps / MAX_SERVO_RATE:g} to {MAX_STEP:g}, in seconds")
    if delay_mode and delay_mode not in vector.DELAY_MODES:
        raise InputError(f"unknown `delay_mode` '{delay_mode}'; {suggestion(delay_mode, vector.DELAY_MODES)}")
    if delay_mode and not to.startswith("pace"):
        raise InputError(f"`delay_mode` is a setting of pace-sim2real; leave it out for `to={to!r}`")
    if len(set(joints)) < len(joints):
        raise InputError("`joints` names a joint twice; give each once")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the file to write")


def _unseen_gains(
    dynamics: Dynamics, robot: Robot, joints: Sequence[str], fit: JointModel, chirp: ChirpReplay
) -> list[Notice]:
    """The warning for gains that the fit has not seen, with how far the robot may then be from it."""
    errors = [
        chirp.error(JointModel(in_effect(other.values(joints)), other.delay_position, other.simulation), fit)
        for other in alternatives(dynamics, robot, joints).values()
    ]
    size = f". Until then, the robot may differ from this export by {max(errors) * 1e3:.1f} mrad RMS" if errors else ""
    notices = unseen_gains_notices(dynamics, robot, "the export", joints)
    return [replace(notice, message=notice.message + size) for notice in notices]


def _lost_load(fit: JointModel, expressed: JointModel) -> list[Notice]:
    """A chirp on a clamped base cannot show what its loss costs."""
    mass, place = base_load(fit.values)
    if not mass or "base_mass" in expressed.values:
        return []
    where = ", ".join(f"{length:.3f}" for length in place)
    message = f"the export lacks the base's load, which matters on the ground; add {mass:.3g} kg at ({where}) m"
    return [Notice("load_lost", f"{message} in the base's frame to your simulator's model")]


def _trust_notes(dynamics: Dynamics) -> list[str]:
    verdict, ways = dynamics.verdict, dynamics.corrections.of_the_drivers
    notes = [f"Verdict: {verdict.status}. {verdict.summary}" if verdict else "Verdict: none. No fit made these values."]
    notes += [f"Cause: {cause.message}" for cause in (verdict.causes if verdict else ())]
    if ways:
        notes.append(f"All is in the model's terms, and the robot's drivers have {listing(ways)}.")
    return notes
