"""Fits many robots' recordings, each by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pace.errors import InputError
from pace.fit.job import Fit, FitTask, solve, with_inputs
from pace.fit.solver.replays import Cluster
from pace.robot import Robot
from pace.robot.snapshot import restore, snapshot


def solve_each(tasks: Sequence[FitTask], threads: int, cluster: Cluster | None) -> Iterator[Fit | InputError]:
    """In order. One that fails does not stop the others."""
    snapshots = [snapshot(task.problem.robot) for task in tasks] if cluster else []
    if cluster and all(snapshots):
        sent = (_with(task, _without_spec(task.problem.robot)) for task in tasks)
        results: Iterator[Fit | InputError] = cluster.map(_attempt_elsewhere, 1, zip(sent, snapshots, strict=True))
    else:
        results = (_attempt(threads, task, cluster) for task in tasks)
    for task, result in zip(tasks, results, strict=True):
        yield with_inputs(result, task) if isinstance(result, Fit) else result


def _attempt(threads: int, task: FitTask, cluster: Cluster | None = None) -> Fit | InputError:
    try:
        return solve(task, threads, cluster)
    except InputError as error:
        return error


def _attempt_elsewhere(threads: int, sent: tuple[FitTask, dict[str, Any]]) -> Fit | InputError:
    """Trying a cause builds the model anew, for which the snapshot gives the spec."""
    task, robot = sent[0], sent[0].problem.robot
    result = _attempt(threads, _with(task, replace(robot, spec=restore(sent[1]).spec)))
    return replace(result, robot=robot) if isinstance(result, Fit) else result


def _without_spec(robot: Robot) -> Robot:
    """An MjSpec cannot be pickled."""
    source, settings = robot.made_from
    return replace(robot, spec=None, made_from=(replace(source, spec=None), settings))


def _with(task: FitTask, robot: Robot) -> FitTask:
    return replace(task, problem=replace(task.problem, robot=robot))
