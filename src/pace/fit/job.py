"""`fit`: from recordings to scored, explained dynamics."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from pace.dynamics import Cause, Corrections, DelayPosition, Dynamics
from pace.errors import InputError, Notice, listing, suggestion
from pace.fit.causes.inquiry import Inquiry
from pace.fit.causes.suspect import Statement
from pace.fit.cluster import connected
from pace.fit.describe import describe
from pace.fit.diagnose import diagnose
from pace.fit.evolution import PLAIN_POPULATION
from pace.fit.fitter import Fitted, Fitter
from pace.fit.journal import Journal
from pace.fit.lead import with_commands_earlier
from pace.fit.leaks import without_leaks
from pace.fit.method import begin, complete
from pace.fit.progress import Progress, SearchLog
from pace.fit.replays import Cluster
from pace.fit.search import Optimizer, Search
from pace.fit.selection import Choice
from pace.problem.match import Problem, match
from pace.problem.score import Traces
from pace.record import Recording
from pace.record.gains import Overrides, PerJoint
from pace.robot import Robot
from pace.robot.snapshot import snapshot
from pace.sim.convert import convert
from pace.sim.replay import worker_count
from pace.terms import PAPER_TERMS, TERMS, Values, families, members

MAX_POPULATION = 100_000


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


@dataclass(frozen=True)
class Options:
    """How to search. `fit` describes each."""

    terms: str | Sequence[str]
    fix: Mapping[str, float]
    delay_position: DelayPosition | None
    optimizer: Optimizer
    population: int
    seed: int
    firmware: str | None
    start_from: Dynamics | None

    def __post_init__(self) -> None:
        if not 4 <= self.population <= MAX_POPULATION:
            raise InputError(f"--population is {self.population}; give 4 to {MAX_POPULATION:,}")
        if self.optimizer not in get_args(Optimizer):
            raise InputError(f"unknown optimizer '{self.optimizer}'; {suggestion(self.optimizer, get_args(Optimizer))}")
        if self.delay_position not in (None, *get_args(DelayPosition)):
            raise InputError(f"unknown delay position '{self.delay_position}'; choose command or torque")
        if self.seed < 0:
            raise InputError(f"--seed is {self.seed}; give 0 or more")


@dataclass(frozen=True)
class FitTask:
    """A fit whose input has been checked. It can be sent to another machine."""

    problem: Problem
    statement: Statement
    terms: tuple[str, ...] | None  # None leaves the choice to the data
    options: Options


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
    corrections: Corrections | None = None,
    terms: str | Sequence[str] = "auto",
    fix: Mapping[str, float] | None = None,
    delay_position: DelayPosition | None = None,
    optimizer: Optimizer = "hybrid",
    population: int = PLAIN_POPULATION,
    start_from: Dynamics | None = None,
    workers: int | None = None,
    ray: str | None = None,
    seed: int = 0,
    firmware: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Fit the robot's joints to recordings of it, suspended.

    Ctrl-C ends the search and returns its best result so far, with `dynamics.finished` false.

    Args:
        robot: From `load_robot`.
        recordings: To fit. Samples that they mark as held out only validate.
        holdout: Recordings that only validate.
        joints: Names for a recording's unnamed columns, in order; or the named joints to fit.
        kp: N m/rad, for each joint or one for all, where the recordings and the robot do not state it.
        kd: N m s/rad, likewise.
        effort_limit: N m, in place of the robot's.
        servo_rate: Hz, if the PD law ran at exactly this rate. None is a drive with a fast loop of its own.
        corrections: Where the recordings and the model disagree, such as a joint that counts the other way.
        terms: "auto" to let the data choose, "paper", or the terms' names.
        fix: Values to hold, by term or by "term:joint", in SI units.
        delay_position: Where the delay acts. None tries both.
        optimizer: "hybrid", or "cma" for the paper's plain search.
        population: Of "cma".
        start_from: An earlier fit to start from.
        workers: Threads. None is one for each core.
        ray: The address of a Ray cluster to spread the work over.
        seed: The same seed gives the same result.
        firmware: A note of the drives' firmware, in place of the recording's or the robot's.
        checkpoint: The file from which a stopped search resumes.
        progress: Called as the search goes on.

    Raises:
        InputError: An argument cannot be used, or the recordings do not match the robot.
    """
    started = time.perf_counter()
    overrides = Overrides(joints, kp, kd, effort_limit, servo_rate, corrections or Corrections())
    options = Options(terms, fix or {}, delay_position, optimizer, population, seed, firmware, start_from)
    task = prepare(robot, recordings, holdout, overrides, options)
    with connected(ray) as cluster:
        result = solve(task, worker_count(workers), cluster, checkpoint, progress)
    return replace(with_robot(result, task.problem.robot), seconds=time.perf_counter() - started)


def with_robot(result: Fit, robot: Robot) -> Fit:
    """Its dynamics carry the robot, so that the commands after it need not be told."""
    made_from = result.dynamics.made_from | {"robot_snapshot": snapshot(robot)}
    return replace(result, robot=robot, dynamics=result.dynamics.model_copy(update={"made_from": made_from}))


def prepare(
    robot: Robot, recordings: Sequence[Recording], holdout: Sequence[Recording], overrides: Overrides, options: Options
) -> FitTask:
    terms = _resolve_terms(options.terms)
    if not recordings:
        raise InputError("there is no recording to fit; give at least one")
    held_out = [replace(each, holdout=np.ones_like(each.holdout)) for each in holdout]
    given = [*recordings, *held_out]
    with threadpool_limits(1):
        problem = match(robot, given, overrides)
        named, leaks = without_leaks(problem.recordings)
        if leaks:
            given = [replace(own, holdout=kept.holdout) for own, kept in zip(given, named, strict=True) if kept]
            problem = match(robot, given, overrides)
            problem = replace(problem, notices=(*problem.notices, *leaks))
    _check_every_joint_is_fitted(problem)
    moved = [each.base_dofs > 0 for each in problem.mounted_models]
    if idle := [name for name in terms or () if not TERMS[name].applies(moved)]:
        message = f"--terms names {listing(idle)}, which cannot act on a base that is mounted as this one"
        problem = replace(problem, notices=(*problem.notices, Notice("unused", message)))
    if options.start_from:
        options.start_from.values(problem.mounted.joints)
    return FitTask(problem, Statement.of(recordings, overrides), terms, options)


def solve(
    task: FitTask,
    threads: int,
    cluster: Cluster | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Search, then validate. `fit` describes the arguments."""
    started, journal, log = time.perf_counter(), Journal(Path(checkpoint) if checkpoint else None), SearchLog(progress)
    options, auto = task.options, task.terms is None
    fitter = Fitter(threads, cluster, journal, log, options.optimizer, options.population, options.seed)
    # The matrices are small: BLAS threads would only take cores from MuJoCo, and vary the rounding.
    with threadpool_limits(1):
        inquiry = Inquiry(task.problem, task.statement, fitter, options.fix, options.delay_position)
        search = fitter.search(inquiry.problem, task.terms or tuple(TERMS), options.fix)
        try:
            fitted = _identify(task, search, inquiry, fitter)
            if problem := with_commands_earlier(fitted, inquiry, fitter, options.fix):
                log.latest = None  # it belongs to the search that ends here
                inquiry = Inquiry(problem, task.statement, fitter, options.fix, options.delay_position)
                search = fitter.search(inquiry.problem, task.terms or tuple(TERMS), options.fix)
                fitted = _identify(task, search, inquiry, fitter)
            notices = diagnose(fitted, finished=True)
            causes: list[Cause] | None = inquiry.causes(fitted, notices, auto)
            journal.discard()
        except KeyboardInterrupt:
            if log.latest is None:
                raise
            journal.flush()
            fitted, causes = fitter.replayed(search.objective, log.latest), None
            notices = diagnose(fitted, finished=False)
        dynamics = describe(fitted, notices, causes, auto, _settings(fitted.problem, options))
    convergence = log.convergence or [(log.replays, fitted.estimate.best.noise.total**0.5)]
    seconds, replays = time.perf_counter() - started, math.ceil(log.replays)
    return Fit(dynamics, replays, seconds, fitted.problem.robot, fitted.traces, convergence, fitted.estimate.choices)


def _identify(task: FitTask, search: Search, inquiry: Inquiry, fitter: Fitter) -> Fitted:
    """No further term helps a problem that is stated wrongly, and the search for one takes longest there."""
    auto, earlier, position = task.terms is None, task.options.start_from, task.options.delay_position
    terms = task.terms or members([*PAPER_TERMS, *(earlier.terms if earlier else ())])
    if auto and inquiry.is_far_off and (plain := inquiry.plain_fit_if_settled()):
        return plain
    estimate = begin(search, terms, auto, position, _carried_over(earlier, search) if earlier else None)
    if auto and not estimate.explains_all and (plain := inquiry.plain_fit_if_settled()):
        return plain
    estimate = complete(search, estimate, auto, position)
    search.on_stage("validating")
    return fitter.replayed(search.objective, estimate)


def _carried_over(earlier: Dynamics, search: Search) -> tuple[Values, DelayPosition]:
    values, position, scale = earlier.values(search.space.joints), earlier.delay_position, search.space.scale
    simulation = search.objective.mounted.simulation
    return convert(values, position, scale.kp, scale.kd, earlier.simulation, simulation), position


def _settings(problem: Problem, options: Options) -> dict[str, Any]:
    position = {"delay_position": options.delay_position} if options.delay_position else {}
    return {
        "optimizer": options.optimizer,
        "seed": options.seed,
        "fixed": {**options.fix, **position},
        "firmware": options.firmware or problem.recordings[0].firmware or problem.robot.firmware,
        **({"started_from": options.start_from.sha256()} if options.start_from else {}),
    }


def _resolve_terms(terms: str | Sequence[str]) -> tuple[str, ...] | None:
    names = [name.strip().lower() for name in (terms.split(",") if isinstance(terms, str) else terms)]
    if names == ["auto"]:
        return None
    names = [each for name in names if name for each in (PAPER_TERMS if name == "paper" else [name])]
    for name in names or [""]:
        if name not in TERMS and name not in families(TERMS):
            known = ["paper", *families(TERMS)]
            raise InputError(f"--terms names the unknown term '{name}'; {suggestion(name, known)}")
    return members([*names, *(TERMS[name].refines for name in members(names) if TERMS[name].refines)])


def _check_every_joint_is_fitted(problem: Problem) -> None:
    if all(each.holdout.all() for each in problem.recordings):
        raise InputError("every sample is marked as held out, so there is nothing to fit; give another recording")
    for joint in problem.mounted.joints:
        if not any(joint in each.joints and not each.holdout.all() for each in problem.recordings):
            raise InputError(f"joint '{joint}' is only in held-out data; leave it out with --joints, or fit it too")
