"""`validate`: how well dynamics predict a recording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS
from pace.core.files import atomic_write
from pace.dynamics import Corrections, Dynamics, GainUnits
from pace.errors import InputError, Notice
from pace.problem.imu import base_summary
from pace.problem.match import match
from pace.problem.score import Traces, rms, rms_by_joint, trace
from pace.record import Recording
from pace.record.gains import Overrides, PerJoint
from pace.robot import Robot
from pace.sim.replay import worker_count
from pace.validate.walk import WalkScore, score_walk


@dataclass(frozen=True)
class Validation:
    rms: float
    rms_by_joint: dict[str, float]
    others: dict[str, float]  # the RMS of the baselines, and of the held-out segments alone
    warnings: Sequence[Notice]
    traces: Traces
    scored: str  # which of `traces.simulated` the `rms` is of
    walk: WalkScore | None = None  # on the ground. The `rms` is then of the swings, and NaN if none can be replayed

    def summary(self) -> dict[str, Any]:
        """What `pace validate` prints as JSON."""
        return {
            "rms": None if np.isnan(self.rms) else self.rms,
            "rms_by_joint": self.rms_by_joint,
            **{f"rms_{name}": value for name, value in self.others.items()},
            **({} if self.traces.base is None else {"base": base_summary(self.traces.recording)}),
            **(self.walk.summary() if self.walk else {}),
            "warnings": [asdict(notice) for notice in self.warnings],
        }

    def save_traces(self, path: str | Path) -> None:
        recording, base = self.traces.recording, self.traces.base
        moved: dict[str, Any] = {} if base is None else {"base_gyro": base[:, :3], "base_accel": base[:, 3:]}
        in_swing: dict[str, Any] = {"in_swing": recording.kept} if self.walk else {}
        with atomic_write(Path(path)) as draft, draft.open("wb") as file:
            np.savez(
                file,
                version=1,
                joints=np.array(recording.joints),
                time=recording.time,
                measured=recording.position,
                simulated=self.traces.simulated[self.scored],
                scored=recording.scored,
                **moved,
                **in_swing,
            )


def validate(
    robot: Robot,
    recording: Recording,
    dynamics: Dynamics | None = None,
    *,
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    gain_units: GainUnits | None = None,
    effort_limit: PerJoint = None,
    servo_rate: float | None = None,
    corrections: Corrections | None = None,
) -> Validation:
    """Replay the whole recording once, open loop, and score the replay. On the ground, score swing and stance apart.

    Args:
        robot: From `load_robot`.
        recording: Of that robot, suspended or walking.
        dynamics: A fit. With none, the joints have no armature, damping or friction.
        joints: Names for the recording's unnamed columns, in order; or the named joints to replay.
        kp: N m/rad, for each joint or one for all, where the recording does not state it.
        kd: N m s/rad, likewise.
        gain_units: "firmware" if the gains are a servo's own numbers, or "si". By default the robot's or the fit's.
        effort_limit: N m, in place of the fit's and the robot's.
        servo_rate: Hz of the PD law, in place of the fit's.
        corrections: Where the recording and the model disagree, in place of what the fit states.

    Raises:
        InputError: The recording, the robot and the dynamics do not match.
    """
    notices = _provenance_notices(robot, recording, dynamics) if dynamics else []
    if dynamics and servo_rate not in (None, dynamics.simulation.servo_rate):
        notices.append(Notice("other_integrator", "the dynamics were fitted at another servo rate, and belong to that"))
    stated = corrections or _carried_over(dynamics, recording)
    if dynamics and corrections != Corrections():
        # The lead is a habit of the program that logged. PACE's own recorder, whose bags carry their robot, has none.
        lead = 0.0 if recording.robot or recording.simulated else dynamics.corrections.command_lead
        stated = stated.model_copy(update={"command_lead": lead})
    if dynamics and joints is None and not recording.named and len(recording.joints) == len(dynamics.joints):
        joints = dynamics.joints
        stated = stated if corrections else stated.model_copy(update={"swap": ()})  # that order is the corrected one
        notices.append(Notice("column_order", f"{recording.source} names no joints; took the order of the dynamics"))
    overrides = Overrides(joints, kp, kd, effort_limit, servo_rate, stated, gain_units)
    problem = match(robot, [recording], overrides, dynamics)
    if problem.servos and not dynamics:
        raise InputError("a firmware's gains have no size without a fit; give `dynamics`, or gains in N m/rad")
    values = dynamics.values(problem.mounted.joints, of_the_log=True) if dynamics else None
    scored, walk = "fitted" if dynamics else "unfitted", None
    if problem.walk:
        lack = problem.walk.lack()
        problem, with_imu, walk = score_walk(problem, dynamics, worker_count(None))
        if walk.swing is None:
            nothing = np.ones(problem.recordings[0].position.shape, dtype=bool)
            unscored = Traces(
                replace(problem.recordings[0], left_out=nothing), {scored: problem.recordings[0].position}
            )
            return Validation(np.nan, {}, {}, [*problem.notices, *notices, lack], unscored, scored, walk)
        values = with_imu if dynamics else None
    elif problem.imu_guess and not any(TERMS[name].of_the_imu for name in values or ()):
        message = "no fit gives the IMU's lag and place, so they are rough guesses, and a part of the error is theirs"
        notices.append(Notice("guessed_imu", message))
    traces = trace(problem, values, dynamics.delay_position if dynamics else "command", worker_count(None))
    scores = {name: rms(traces, name) for name in traces[0].simulated}
    if not recording.holdout.all():
        scores["holdout"] = rms(traces, scored, held_out=True)
    found = {name: score for name, score in scores.items() if score is not None}
    if scored not in traces[0].simulated:
        raise InputError(
            "with no armature a joint of this model has no inertia, and cannot be replayed; give `dynamics`"
        )
    if scored not in found:
        raise InputError(f"{recording.source} has no sample to score; `pace inspect` says why")
    return Validation(
        found.pop(scored),
        rms_by_joint(traces, scored),
        found,
        [*problem.notices, *notices],
        traces[0],
        scored,
        walk,
    )


def _carried_over(dynamics: Dynamics | None, recording: Recording) -> Corrections:
    """What PACE simulated is in the model's terms, whatever was stated of the real robot's recordings."""
    fitted = dynamics.recordings if dynamics else []
    rehearsed = recording.simulated and not any(recording.get("simulated") for recording in fitted)
    return dynamics.corrections if dynamics and not rehearsed else Corrections()


def _provenance_notices(robot: Robot, recording: Recording, dynamics: Dynamics) -> list[Notice]:
    notices = dynamics.model_notices(robot.model_sha256)
    fitted_on, now = dynamics.made_from.get("firmware"), recording.firmware or robot.firmware
    if fitted_on and now and fitted_on != now:
        notices.append(Notice("other_firmware", f"the dynamics were fitted on firmware '{fitted_on}', not '{now}'"))
    if not dynamics.finished:
        notices.append(Notice("unfinished", "the dynamics come from a fit that was stopped early"))
    return notices
