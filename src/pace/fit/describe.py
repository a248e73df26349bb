"""From a finished or stopped search to `Dynamics`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pace import __version__
from pace.actuator.terms import TERMS
from pace.core.advice import as_flags, with_flags
from pace.core.arrays import Floats, rounded
from pace.dynamics import Cause, Dynamics, Parameter, Verdict
from pace.errors import Notice
from pace.fit.ambiguity import ambiguities
from pace.fit.fitter import Fitted
from pace.fit.notices import excited_frequency
from pace.fit.options import Options
from pace.fit.servos import servo_notices
from pace.fit.solver.space import Space
from pace.fit.structure import ablations
from pace.fit.uncertainty import Uncertainty
from pace.fit.verdict import judge
from pace.fit.weighing import with_load
from pace.problem.imu import base_summary
from pace.problem.match import Problem
from pace.problem.score import Traces, rms
from pace.record import Recording
from pace.sim.transmission import motor_sharing


def describe(fitted: Fitted, diagnosed: Sequence[Notice], causes: Sequence[Cause] | None, options: Options) -> Dynamics:
    """`causes` is None for a search that was stopped."""
    problem, objective, estimate, traces = fitted.problem, fitted.objective, fitted.estimate, fitted.traces
    space, best, finished = objective.space, estimate.best, causes is not None
    notices = [*problem.robot.notices, *problem.notices, *diagnosed]
    if finished and not problem.walk:
        notices += [*ambiguities(problem, space, estimate), *servo_notices(problem, space, estimate)]
    random = np.random.default_rng(options.seed)
    uncertainty = Uncertainty.of(objective, estimate, random) if finished else Uncertainty.unknown(objective, estimate)
    if uncertainty.position_in_doubt:
        message = "the data cannot tell which side of the PD law the delay is on; the intervals cover both"
        notices.append(Notice("delay_position", message, "delay"))
    for name in uncertainty.bent_by_bound:
        message = f"a value is held on its bound, and the {name} makes up for that; its interval covers the difference"
        notices.append(Notice("bent_by_bound", message, name))
    ends = np.vstack([best.vector, uncertainty.low, uncertainty.high, uncertainty.repeatability])
    if lead := problem.corrections.command_lead:  # it is a guess, and the delay has all of its error
        delay = space.of(["delay"])
        ends[1, delay], ends[2, delay] = 0, ends[2, delay] + lead
    in_use = estimate.free | (space.fixed & ~space.unknown & ~space.absent) | (best.vector != space.neutral)
    for name in set(space.term[space.refining & estimate.free]):
        own, shared = space.of([name]), space.of([TERMS[name].refines])
        if shared.any() and not (shared & space.fixed).any():
            # Each joint's sum was fitted. The least one becomes the shared value.
            least = ends[:, np.flatnonzero(own & estimate.free)[ends[0, own & estimate.free].argmin()]].copy()
            ends[:3, own], ends[:, shared] = (ends[:3, own] - least[0]).clip(0), least[:, None]
            in_use |= shared
    # A limit that was open is the robot's own, and not a habit of one recording.
    is_open, effort = space.scale.open_limit, problem.mounted.limits.effort
    if is_open.any():
        own = space.of(["effort_scale"]) & is_open[space.joint]
        effort = np.where(is_open, effort * space.values(best.vector)["effort_scale"], effort)
        in_use[own], ends[:3, own] = False, 1
    terms = [name for name in space.terms if in_use[space.term == name].any()]
    sliding = [problem.robot.joint(joint).sliding for joint in space.joints]
    shares = motor_sharing(space.values(best.vector), space.joints, problem.mounted.shared_motors, 1)
    sharing = set(np.compress(shares.ravel() > 0, space.joints))
    scores = {
        f"{part}{suffix}": rms(traces, name, held_out)
        for name, suffix in (("fitted", ""), ("unfitted", "_unfitted"), ("model", "_model"))
        for part, held_out in (("train", False), ("holdout", True))
        if name in traces[0].simulated
    }
    evidence = {
        "excited_up_to_hz": excited_frequency(objective),
        "bought": {family: lesser.rms for family, lesser in ablations(estimate).items()},
    }
    dynamics = Dynamics(
        joints=list(space.joints),
        terms=terms,
        delay_position=best.delay_position,
        parameters={name: _parameter(name, sliding, ends[:, space.term == name]) for name in terms},
        simulation=problem.mounted.simulation,
        effort_limit=[float(limit) if np.isfinite(limit) else None for limit in effort],
        shared_motors=[group for group in problem.mounted.shared_motors if sharing & set(group.joints)],
        corrections=problem.corrections,
        gain_factors=dict(problem.servos.factors) if problem.servos else {},
        finished=finished,
        draws=[_robots_own(space, draw, terms) for draw in uncertainty.draws],
        rms=scores,
        made_from=made_from(problem, traces, options, evidence),
    )
    if problem.walk and finished:
        dynamics, notices = with_load(dynamics, notices, problem.walk, options.mass, random)
    return judged(dynamics, judge(notices, traces, causes, options.chooses_terms, best.noise.of_timing**0.5), notices)


def judged(dynamics: Dynamics, verdict: Verdict, notices: Sequence[Notice]) -> Dynamics:
    """The file is the same whoever asked for the fit, and its advice is to be pasted into a command."""
    warnings = [replace(notice, message=as_flags(notice.message)) for notice in notices]
    return dynamics.model_copy(
        update={"verdict": Verdict.model_validate(with_flags(verdict.model_dump())), "warnings": warnings}
    )


def made_from(problem: Problem, traces: Sequence[Traces], options: Options, evidence: dict[str, Any]) -> dict[str, Any]:
    return {
        "pace": __version__,
        "mujoco": mujoco.__version__,
        "robot": problem.robot.name,
        "model_sha256": problem.robot.model_sha256,
        "base_rpy": list(problem.robot.base_rpy),
        **evidence,
        "recordings": [_provenance(trace.recording) | _base(trace) for trace in traces],
        "optimizer": options.optimizer,
        "seed": options.seed,
        "fixed": {**options.fix, **({"delay_position": options.delay_position} if options.delay_position else {})},
        "firmware": options.firmware or problem.recordings[0].firmware or problem.robot.firmware,
        **({"started_from": options.start_from.sha256()} if options.start_from else {}),
        **({"swings": len(problem.walk.swings)} if problem.walk else {}),
    }


def _robots_own(space: Space, draw: Floats, chosen: Sequence[str]) -> dict[str, float | list[float]]:
    """A draw's values as they are stored: without the rig's, and without unchosen terms that it leaves neutral."""
    return {
        name: rounded(value[0], 4) if TERMS[name].shared else [rounded(number, 4) for number in value]
        for name, value in space.values(draw).items()
        if not TERMS[name].of_the_stand and (name in chosen or (value != TERMS[name].neutral).any())
    }


def _parameter(name: str, sliding: Sequence[bool], ends: Floats) -> Parameter:
    term = TERMS[name]
    units = [term.slide_unit if slides else term.unit for slides in sliding]
    value, low, high, repeatability = (end.item() if term.shared else end.tolist() for end in ends)
    unit = units[0] if len(set(units)) == 1 else units
    return Parameter(unit=unit, value=value, low=low, high=high, repeatability=repeatability if ends[3].any() else None)


def _base(traces: Traces) -> dict[str, Any]:
    return {} if traces.base is None else {"base": base_summary(traces.recording)}


def _provenance(recording: Recording) -> dict[str, Any]:
    assert recording.kp is not None and recording.kd is not None
    changes = np.array(replace(recording, enabled=None).segment_starts())
    # Gains that ramp would fill the file: keep a spread of them.
    kept = changes[np.unique(np.linspace(0, len(changes) - 1, 32).astype(int))]
    return {
        "file": Path(recording.source).name,
        "sha256": recording.sha256,
        "simulated": recording.simulated,
        **({"on_ground": True} if recording.on_ground else {}),
        "payload": dict(recording.payload),
        "joints": list(recording.joints),
        "samples": len(recording.time),
        "duration": recording.duration,
        "sample_rate": 1 / recording.period,
        "segments": [
            {
                "start": float(recording.time[row] - recording.time[0]),
                "held_out": bool(recording.holdout[row]),
                "kp": recording.kp[row].tolist(),
                "kd": recording.kd[row].tolist(),
            }
            for row in kept
        ],
    }
