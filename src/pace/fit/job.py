"""`fit`: from recordings to scored, explained dynamics."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from pace.dynamics import DelayPosition, Dynamics
from pace.errors import InputError, suggestion
from pace.fit.cluster import connected
from pace.fit.describe import describe
from pace.fit.estimate import Estimate
from pace.fit.evolution import PLAIN_POPULATION
from pace.fit.journal import Journal
from pace.fit.method import identify
from pace.fit.objective import Objective
from pace.fit.progress import Progress, SearchLog
from pace.fit.replays import Cluster
from pace.fit.search import Optimizer, Search
from pace.fit.selection import Choice
from pace.fit.space import Space, joint_scale
from pace.fit.stillness import set_aside_still_limbs
from pace.problem.match import Problem, match
from pace.problem.score import Traces, trace
from pace.record import Recording
from pace.record.gains import Overrides, PerJoint
from pace.robot import Robot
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
    started, overrides = time.perf_counter(), Overrides(joints, kp, kd, effort_limit, servo_rate)
    options = Options(terms, fix or {}, delay_position, optimizer, population, seed, firmware, start_from)
    task = prepare(robot, recordings, holdout, overrides, options)
    with connected(ray) as cluster:
        result = solve(task, worker_count(workers), cluster, checkpoint, progress)
    return replace(result, seconds=time.perf_counter() - started)


def prepare(
    robot: Robot, recordings: Sequence[Recording], holdout: Sequence[Recording], overrides: Overrides, options: Options
) -> FitTask:
    terms = _resolve_terms(options.terms)
    if not recordings:
        raise InputError("there is no recording to fit; give at least one")
    held_out = [replace(each, holdout=np.ones_like(each.holdout)) for each in holdout]
    with threadpool_limits(1):
        problem = match(robot, [*recordings, *held_out], overrides)
    _check_every_joint_is_fitted(problem)
    if options.start_from:
        options.start_from.values(problem.mounted.joints)
    return FitTask(problem, terms, options)


def solve(
    task: FitTask,
    threads: int,
    cluster: Cluster | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Search, then validate. `fit` describes the arguments."""
    started, journal = time.perf_counter(), Journal(Path(checkpoint) if checkpoint else None)
    options, earlier = task.options, task.options.start_from
    # The matrices are small: BLAS threads would only take cores from MuJoCo, and vary the rounding.
    with threadpool_limits(1):
        problem, space = _pose_problem(task.problem, task.terms or tuple(TERMS), options.fix)
        log = SearchLog(progress)
        objective = Objective(problem, space, threads, journal, log.on_replays, cluster)
        random = np.random.default_rng(options.seed)
        search = Search(objective, options.optimizer, options.population, random, log.on_stage, log.on_estimate)
        terms = task.terms or members([*PAPER_TERMS, *(earlier.terms if earlier else ())])

        def validate(estimate: Estimate) -> list[Traces]:
            return trace(problem, space.values(estimate.best.vector), estimate.best.delay_position, threads)

        try:
            start = _carried_over(earlier, problem, space) if earlier else None
            estimate = identify(search, terms, task.terms is None, options.delay_position, start)
            log.on_stage("validating")
            traces, finished = validate(estimate), True
            journal.discard()
        except KeyboardInterrupt:
            if log.latest is None:
                raise
            journal.flush()
            estimate, traces, finished = log.latest, validate(log.latest), False
        dynamics = describe(problem, objective, estimate, traces, finished, _settings(problem, options))
    validation = len(traces[0].simulated) * len(problem.resampled.measured) / objective.length
    seconds, replays = time.perf_counter() - started, math.ceil(log.replays + validation)
    return Fit(dynamics, replays, seconds, problem.robot, traces, log.convergence, estimate.choices)


def _carried_over(earlier: Dynamics, problem: Problem, space: Space) -> tuple[Values, DelayPosition]:
    values, position, scale = earlier.values(space.joints), earlier.delay_position, space.scale
    return convert(values, position, scale.kp, scale.kd, earlier.simulation, problem.mounted.simulation), position


def _settings(problem: Problem, options: Options) -> dict[str, Any]:
    position = {"delay_position": options.delay_position} if options.delay_position else {}
    return {
        "optimizer": options.optimizer,
        "seed": options.seed,
        "fixed": {**options.fix, **position},
        "firmware": options.firmware or problem.recordings[0].firmware or problem.robot.firmware,
        **({"started_from": options.start_from.sha256()} if options.start_from else {}),
    }


def _pose_problem(problem: Problem, terms: Sequence[str], fix: Mapping[str, float]) -> tuple[Problem, Space]:
    moved = [each.base_dofs > 0 for each in problem.mounted_models]
    needed = [name for name, term in TERMS.items() if term.of_the_imu and not term.optional]
    terms = [name for name in (*terms, *needed) if TERMS[name].applies(moved)]
    fix = {**problem.imu_stated, **fix}
    space = Space(terms, problem.mounted.joints, problem.mounted.limbs, joint_scale(problem), fix)
    problem, still = set_aside_still_limbs(problem)
    own = problem.mounted.own_values()
    own["armature"] = np.maximum(own["armature"], space.scale.steady_armature(problem.mounted.simulation.tick))
    space.leave_unknown(still, own)
    return problem, space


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
