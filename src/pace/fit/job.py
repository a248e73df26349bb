"""`fit`: from recordings to scored, explained dynamics."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import mujoco
import numpy as np
from threadpoolctl import threadpool_limits

from pace import __version__
from pace.arrays import Floats
from pace.dynamics import DelayPosition, Dynamics, Parameter
from pace.errors import InputError, suggestion
from pace.fit.diagnose import diagnose, excited_frequency
from pace.fit.journal import Journal
from pace.fit.objective import Objective
from pace.fit.search import Optimizer, Search
from pace.fit.selection import Choice
from pace.fit.space import Space, joint_scale
from pace.fit.stillness import set_aside_still_limbs
from pace.fit.verdict import judge
from pace.record import Recording
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.match import Overrides, Session, match
from pace.sim.replay import worker_count
from pace.sim.score import Traces, rms, trace
from pace.terms import PAPER_TERMS, TERMS


@dataclass(frozen=True)
class Progress:
    stage: str
    replays: float
    rms: float | None  # of the best candidate so far


@dataclass(frozen=True)
class Fit:
    """The dynamics, and the evidence for them."""

    dynamics: Dynamics
    replays: int  # all simulated steps, in lengths of the fitted data
    seconds: float
    robot: Robot
    traces: Sequence[Traces]
    convergence: Sequence[tuple[float, float]]  # replays, RMS
    choices: Sequence[Choice]  # the models that `terms="auto"` compared, best first

    def summary(self) -> dict[str, Any]:
        """What `pace fit --json` prints."""
        return self.dynamics.model_dump(mode="json") | {"replays": self.replays, "seconds": self.seconds}


def fit(
    robot: Robot,
    recordings: Sequence[Recording],
    *,
    holdout: Sequence[Recording] = (),
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    effort_limit: PerJoint = None,
    servo_rate: float | None = None,
    terms: str | Sequence[str] = "auto",
    fix: Mapping[str, float] | None = None,
    delay_position: DelayPosition | None = None,
    optimizer: Optimizer = "hybrid",
    workers: int | None = None,
    seed: int = 0,
    firmware: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Fit the robot's joints to `recordings`, and validate on `holdout`. `docs/python.md` has the arguments.

    Ctrl-C ends the search and returns its best result so far, with `dynamics.finished` false.
    """
    started = time.perf_counter()
    fix = fix or {}
    first_terms, all_terms = _resolve_terms(terms)
    _check_settings(recordings, holdout, delay_position, optimizer, seed)
    held_out = [replace(each, holdout=np.ones_like(each.holdout)) for each in holdout]
    threads, journal = worker_count(workers), Journal(Path(checkpoint) if checkpoint else None)
    stage, search = "making a first guess", None

    def report(now: str | None = None) -> None:
        nonlocal stage
        stage = now or stage
        if progress and search:
            best = search.history[-1][1] if search.history else None
            progress(Progress(stage, search.objective.ticks_simulated / length, best))

    # The matrices are small: BLAS threads would only take cores from MuJoCo, and vary the rounding.
    with threadpool_limits(1):
        session = match(robot, [*recordings, *held_out], Overrides(joints, kp, kd, effort_limit, servo_rate))
        _check_every_joint_is_fitted(session)
        session, space = _pose_problem(session, all_terms, fix)
        objective = Objective(session, space, threads, journal, report)
        length = int(np.count_nonzero(objective.windows.block >= 0))
        search = Search(objective, first_terms, optimizer, np.random.default_rng(seed), report)
        finished = True
        try:
            search.begin(delay_position)
            search.run(choose_terms=all_terms != first_terms, choose_position=delay_position is None)
            report("validating")
            traces = trace(session, space.values(search.best.vector), search.best.delay_position, threads)
        except KeyboardInterrupt:
            if not search.history:
                raise
            finished = False
            journal.flush()
            traces = trace(session, space.values(search.best.vector), search.best.delay_position, threads)
        if finished:
            journal.discard()
        settings = {
            "optimizer": optimizer,
            "seed": seed,
            "fixed": dict(fix) | ({"delay_position": delay_position} if delay_position else {}),
            "firmware": firmware or session.recordings[0].firmware or robot.firmware,
        }
        dynamics = _describe(session, search, traces, finished, settings)
    scoring = len(traces[0].simulated) * len(session.tape.measured)
    return Fit(
        dynamics=dynamics,
        replays=int(np.ceil((objective.ticks_simulated + scoring) / length)),
        seconds=time.perf_counter() - started,
        robot=robot,
        traces=traces,
        convergence=[(ticks / length, error) for ticks, error in search.history],
        choices=search.choices,
    )


def _pose_problem(session: Session, terms: Sequence[str], fix: Mapping[str, float]) -> tuple[Session, Space]:
    space = Space(terms, session.rig.joints, session.rig.limbs, joint_scale(session), fix)
    session, still = set_aside_still_limbs(session)
    own = session.rig.own_values()
    own["armature"] = np.maximum(own["armature"], space.scale.steady_armature(session.rig.simulation.tick))
    space.leave_unknown(still, own)
    return session, space


def _resolve_terms(terms: str | Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The terms to fit first, and all that the fit may end with."""
    names = [name.strip().lower() for name in (terms.split(",") if isinstance(terms, str) else terms)]
    if names == ["auto"]:
        return PAPER_TERMS, tuple(TERMS)
    names = [each for name in names if name for each in (PAPER_TERMS if name == "paper" else [name])]
    for name in names or [""]:
        if name not in TERMS:
            raise InputError(f"--terms names the unknown term '{name}'; {suggestion(name, ['paper', *TERMS])}")
    chosen = tuple(name for name in TERMS if name in names)
    return chosen, chosen


def _check_settings(
    recordings: Sequence[Recording],
    holdout: Sequence[Recording],
    delay_position: str | None,
    optimizer: str,
    seed: int,
) -> None:
    if not recordings:
        raise InputError("there is no recording to fit; give at least one")
    if optimizer not in get_args(Optimizer):
        raise InputError(f"unknown optimizer '{optimizer}'; {suggestion(optimizer, get_args(Optimizer))}")
    if delay_position is not None and delay_position not in get_args(DelayPosition):
        raise InputError(f"unknown delay position '{delay_position}'; choose command or torque")
    if seed < 0:
        raise InputError(f"--seed is {seed}; give 0 or more")


def _check_every_joint_is_fitted(session: Session) -> None:
    if all(each.holdout.all() for each in session.recordings):
        raise InputError("every sample is marked as held out, so there is nothing to fit; give another recording")
    for joint in session.rig.joints:
        if not any(joint in each.joints and not each.holdout.all() for each in session.recordings):
            raise InputError(f"joint '{joint}' is only in held-out data; leave it out with --joints, or fit it too")


def _describe(
    session: Session, search: Search, traces: Sequence[Traces], finished: bool, settings: Mapping[str, Any]
) -> Dynamics:
    space, best = search.objective.space, search.best
    known = search.linear is not None and finished
    widths = search.linear.half_widths(best.vector, search.free) if search.linear and known else None
    notices = [*session.robot.notices, *session.notices, *diagnose(session, search, traces, finished)]
    in_use = search.free | (space.fixed & ~space.unknown) | (best.vector != space.neutral)
    terms = [name for name in space.terms if in_use[space.term == name].any()]
    # With no interval, all that is known of a value is its bounds.
    reach = np.where(search.dropped, space.believable, np.where(search.free, np.inf, 0) if widths is None else widths)
    reach[space.unknown] = np.inf
    low = np.minimum(best.vector, np.maximum(best.vector - reach, space.low))
    high = np.maximum(best.vector, np.minimum(best.vector + reach, space.high))
    sliding = [session.robot.joint(joint).sliding for joint in space.joints]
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
        parameters={
            name: _parameter(name, sliding, *(x[space.term == name] for x in (best.vector, low, high)))
            for name in terms
        },
        simulation=session.rig.simulation,
        effort_limit=[float(limit) if np.isfinite(limit) else None for limit in session.rig.limits.effort],
        finished=finished,
        verdict=judge(notices, traces, finished),
        rms=scores,
        warnings=notices,
        made_from={
            "pace": __version__,
            "mujoco": mujoco.__version__,
            "robot": session.robot.name,
            "model_sha256": session.robot.model_sha256,
            "base_rpy": list(session.robot.base_rpy),
            "excited_up_to_hz": excited_frequency(search.objective),
            "recordings": [_provenance(each) for each in session.recordings],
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
