"""From a finished or stopped search to `Dynamics`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pace import __version__
from pace.arrays import Floats
from pace.dynamics import Dynamics, Parameter
from pace.errors import Notice
from pace.fit.ambiguity import ambiguities
from pace.fit.diagnose import diagnose, excited_frequency
from pace.fit.forward_selection import bought
from pace.fit.search import Search
from pace.fit.verdict import judge
from pace.problem.match import Problem
from pace.problem.score import Traces, rms
from pace.record import Recording
from pace.terms import TERMS


def describe(
    problem: Problem, search: Search, traces: Sequence[Traces], finished: bool, settings: Mapping[str, Any]
) -> Dynamics:
    space, best = search.objective.space, search.best
    known = search.linear is not None and finished
    widths = search.linear.half_widths(best.vector, search.free) if search.linear and known else None
    notices = [*problem.robot.notices, *problem.notices, *diagnose(problem, search, traces, finished)]
    notices += ambiguities(problem, search) if finished else ()
    in_use = search.free | (space.fixed & ~space.unknown) | (best.vector != space.neutral)
    terms = [name for name in space.terms if in_use[space.term == name].any()]
    # With no interval, all that is known of a value is its bounds.
    reach = np.where(search.dropped, space.believable, np.where(search.free, np.inf, 0) if widths is None else widths)
    reach[space.unknown] = np.inf
    shifts = {name: each for name, each in search.other_position.items() if name in ("armature", "damping", "delay")}
    shift = space.vector(shifts) * space.of(shifts) * search.free
    if shift.any():
        message = "the data cannot tell which side of the PD law the delay is on; the intervals cover both"
        notices.append(Notice("delay_position", message, "delay"))
    low = np.minimum(best.vector, np.maximum(best.vector + shift.clip(max=0) - reach, space.low))
    high = np.maximum(best.vector, np.minimum(best.vector + shift.clip(0) + reach, space.high))
    ends, own, shared = np.array([best.vector, low, high]), space.of(["joint_delay"]), space.of(["delay"])
    if (own & search.free).any() and shared.any() and not (shared & space.fixed).any():
        # Each joint's whole delay was fitted. The earliest one becomes the shared delay.
        earliest = ends[:, np.flatnonzero(own & search.free)[ends[0, own & search.free].argmin()]].copy()
        ends[:, own], ends[:, shared] = (ends[:, own] - earliest[0]).clip(0), earliest[:, None]
        terms = [name for name in space.terms if name in (*terms, "delay")]
    sliding = [problem.robot.joint(joint).sliding for joint in space.joints]
    scores = {
        f"{part}{suffix}": rms(traces, name, held_out)
        for name, suffix in (("fitted", ""), ("unfitted", "_unfitted"), ("model", "_model"))
        for part, held_out in (("train", False), ("holdout", True))
        if name in traces[0].simulated
    }
    return Dynamics(
        joints=list(space.joints),
        terms=terms,
        delay_position=best.delay_position,
        parameters={name: _parameter(name, sliding, *ends[:, space.term == name]) for name in terms},
        simulation=problem.mounted.simulation,
        effort_limit=[float(limit) if np.isfinite(limit) else None for limit in problem.mounted.limits.effort],
        finished=finished,
        verdict=judge(notices, traces, finished),
        rms=scores,
        warnings=notices,
        made_from={
            "pace": __version__,
            "mujoco": mujoco.__version__,
            "robot": problem.robot.name,
            "model_sha256": problem.robot.model_sha256,
            "base_rpy": list(problem.robot.base_rpy),
            "excited_up_to_hz": excited_frequency(search.objective),
            "bought": bought(search),
            "recordings": [_provenance(each) for each in problem.recordings],
            **settings,
        },
    )


def _parameter(name: str, sliding: Sequence[bool], value: Floats, low: Floats, high: Floats) -> Parameter:
    term = TERMS[name]
    units = [term.slide_unit if slides else term.unit for slides in sliding]
    plain = [array.item() if term.shared else array.tolist() for array in (value, low, high)]
    return Parameter(unit=units[0] if len(set(units)) == 1 else units, value=plain[0], low=plain[1], high=plain[2])


def _provenance(recording: Recording) -> dict[str, Any]:
    assert recording.kp is not None and recording.kd is not None
    changes = np.array(recording.segment_starts())
    # Gains that ramp would fill the file: keep a spread of them.
    kept = changes[np.unique(np.linspace(0, len(changes) - 1, 32).astype(int))]
    return {
        "file": Path(recording.source).name,
        "sha256": recording.sha256,
        "simulated": recording.simulated,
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
