"""`fit`: from recordings to scored, explained dynamics."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Term
from pace.actuator.terms.load import LOAD_TERMS
from pace.dynamics import Cause, Corrections, Dynamics, GainUnits
from pace.errors import InputError, Notice, listing
from pace.fit.describe import describe
from pace.fit.diagnose.explain import fit_and_explain
from pace.fit.diagnose.hypothesis import Statement
from pace.fit.fitter import Fitter
from pace.fit.leaks import without_leaks
from pace.fit.notices import fit_notices
from pace.fit.options import DEFAULT_POPULATION, Optimizer, Options
from pace.fit.progress import Progress, SearchLog
from pace.fit.selection import Choice
from pace.fit.servos import sized
from pace.fit.solver.cluster import connected
from pace.fit.solver.journal import Journal
from pace.fit.solver.replays import Cluster
from pace.fit.walk import check_walk_options, fit_walk, keeping_earlier
from pace.fit.weight_alone import weight_alone
from pace.problem.match import Problem, match
from pace.problem.score import Traces
from pace.record import Recording
from pace.record.gains import Overrides, PerJoint
from pace.robot import Robot
from pace.robot.snapshot import snapshot
from pace.sim.replay import worker_count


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
        """What `pace fit` prints as JSON."""
        return self.dynamics.model_dump(mode="json", exclude={"draws"}) | {
            "replays": self.replays,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class FitTask:
    """A fit whose input has been checked. It can be sent to another machine."""

    problem: Problem
    statement: Statement
    options: Options
    columns: Mapping[str, Sequence[str]]  # how the first recording's were chosen and named, if any argument did that


def fit(
    robot: Robot,
    recordings: Sequence[Recording],
    *,
    holdout: Sequence[Recording] = (),
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    gain_units: GainUnits | None = None,
    effort_limit: PerJoint = None,
    servo_rate: float | None = None,
    corrections: Corrections | None = None,
    mass: float | None = None,
    terms: str | Sequence[str | Term] = "auto",
    fix: Mapping[str, float] | None = None,
    delay_position: DelayPosition | None = None,
    optimizer: Optimizer = "hybrid",
    population: int = DEFAULT_POPULATION,
    start_from: Dynamics | None = None,
    workers: int | None = None,
    ray: str | None = None,
    seed: int = 0,
    firmware: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Fit the robot's joints to recordings of it, suspended or walking. A walk also gives the load on the base.

    Ctrl-C ends the search and returns its best result so far, with `dynamics.finished` false.

    Args:
        robot: From `load_robot`.
        recordings: To fit. Samples that they mark as held out only validate.
        holdout: Recordings that only validate.
        joints: Names for a recording's unnamed columns, in order; or the named joints to fit.
        kp: N m/rad, for each joint or one for all, where the recordings and the robot do not state it.
        kd: N m s/rad, likewise.
        gain_units: "firmware" if the gains are a servo's own numbers, or "si", in place of the robot's.
        effort_limit: N m, in place of the robot's.
        servo_rate: Hz, if the PD law ran at exactly this rate. None is a drive with a fast loop of its own.
        corrections: Where the recordings and the model disagree, such as a joint that counts the other way.
        mass: kg of the whole robot as it walked, if it was weighed. It tells weak drives from a load.
        terms: "auto" to let the data choose, "paper", or the terms' names. A `Term` of your own may stand among them.
        fix: Values to hold, by term or by "term:joint", in SI units.
        delay_position: Where the delay acts. None tries both.
        optimizer: "hybrid", or "cma" for the paper's plain search.
        population: Of "cma".
        start_from: An earlier fit to start from. A fit of walks alone keeps its bias and its delay's position.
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
    overrides = Overrides(joints, kp, kd, effort_limit, servo_rate, corrections or Corrections(), gain_units)
    options = Options(terms, fix or {}, delay_position, optimizer, population, seed, firmware, start_from, mass)
    task = prepare(robot, recordings, holdout, overrides, options)
    with connected(ray) as cluster:
        result = solve(task, worker_count(workers), cluster, checkpoint, progress)
    return replace(with_inputs(result, task), seconds=time.perf_counter() - started)


def with_inputs(result: Fit, task: FitTask) -> Fit:
    """Its dynamics carry the robot and the columns' names, so that the commands after it need not be told."""
    robot, columns = task.problem.robot, {"columns": task.columns} if task.columns else {}
    made_from = columns | result.dynamics.made_from | {"robot_snapshot": snapshot(robot)}
    return replace(result, robot=robot, dynamics=result.dynamics.model_copy(update={"made_from": made_from}))


def prepare(
    robot: Robot, recordings: Sequence[Recording], holdout: Sequence[Recording], overrides: Overrides, options: Options
) -> FitTask:
    terms = options.named_terms
    if not recordings:
        raise InputError("there is no recording to fit; give at least one")
    held_out = [replace(recording, holdout=np.ones_like(recording.holdout)) for recording in holdout]
    given = [*recordings, *held_out]
    with threadpool_limits(1):
        problem = match(robot, given, overrides)
        named, leaks = without_leaks(problem.recordings)
        if leaks:
            given = [replace(own, holdout=kept.holdout) for own, kept in zip(given, named, strict=True) if kept]
            problem = match(robot, given, overrides)
            problem = replace(problem, notices=(*problem.notices, *leaks))
    _check_every_joint_is_fitted(problem)
    check_walk_options(problem, options)
    moved = [mounted.base_dofs > 0 for mounted in problem.mounted_models]
    if idle := [
        name for name in terms or () if not (TERMS[name].applies(moved) or (problem.walk and name in LOAD_TERMS))
    ]:
        message = f"`terms` names {listing(idle)}, which cannot act on a base that is mounted as this one"
        problem = replace(problem, notices=(*problem.notices, Notice("unused", message)))
    if options.start_from:
        options.start_from.values(problem.mounted.joints)
    problem, options = keeping_earlier(problem, options)
    naming = ({"joints": list(overrides.joints)} if overrides.joints else {}) | dict(recordings[0].naming)
    columns = naming | {"found": list(recordings[0].joints)} if naming else {}
    return FitTask(problem, Statement.of(recordings, overrides), options, columns)


def solve(
    task: FitTask,
    threads: int,
    cluster: Cluster | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Search, then validate. `fit` describes the arguments."""
    started, journal, log = time.perf_counter(), Journal(Path(checkpoint) if checkpoint else None), SearchLog(progress)
    fitter = Fitter(task.options, threads, cluster, journal, log)
    causes: list[Cause] | None = None
    # The matrices are small: BLAS threads would only take cores from MuJoCo, and vary the rounding.
    with threadpool_limits(1):
        if (walk := task.problem.walk) and not walk.shows_joints:
            dynamics, traces = weight_alone(task.problem, task.options)
            return Fit(dynamics, 0, time.perf_counter() - started, task.problem.robot, traces, [], ())
        try:
            problem, effort_is_stated = task.problem, task.statement.overrides.effort_limit is not None
            problem = sized(problem, fitter, effort_is_stated) if problem.servos else problem
            if problem.walk:
                (fitted, notices), causes = fit_walk(problem, fitter), []
            else:
                fitted, notices, causes = fit_and_explain(problem, task.statement, fitter)
            journal.discard()
        except KeyboardInterrupt:
            if log.latest is None:
                raise
            journal.flush()
            fitted = fitter.replayed(*log.latest)
            notices = fit_notices(fitted, finished=False)
        dynamics = describe(fitted, notices, causes, task.options)
    convergence = log.convergence or [(log.replays, fitted.estimate.best.noise.total**0.5)]
    seconds, replays = time.perf_counter() - started, math.ceil(log.replays)
    return Fit(dynamics, replays, seconds, fitted.problem.robot, fitted.traces, convergence, fitted.estimate.choices)


def _check_every_joint_is_fitted(problem: Problem) -> None:
    if all(recording.holdout.all() for recording in problem.recordings):
        raise InputError("every sample is marked as held out, so there is nothing to fit; give another recording")
    for joint in problem.mounted.joints:
        if not any(joint in recording.joints and not recording.holdout.all() for recording in problem.recordings):
            raise InputError(f"joint '{joint}' is only in held-out data; leave it out with `joints`, or fit it too")
