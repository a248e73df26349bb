"""Fits many robots' recordings, each by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pace.errors import InputError
from pace.fit.job import Fit, FitTask, solve, with_robot
from pace.fit.replays import Cluster


def _attempt(threads: int, task: FitTask) -> Fit | InputError:
    try:
        return solve(task, threads)
    except InputError as error:
        return error


def solve_each(tasks: Sequence[FitTask], threads: int, cluster: Cluster | None) -> Iterator[Fit | InputError]:
    """In order. One that fails does not stop the others."""
    if cluster is None:
        results: Iterator[Fit | InputError] = (_attempt(threads, task) for task in tasks)
    else:
        results = cluster.map(_attempt, 1, map(_sendable, tasks))
    for task, result in zip(tasks, results, strict=True):
        yield with_robot(result, task.problem.robot) if isinstance(result, Fit) else result


def _sendable(task: FitTask) -> FitTask:
    """A robot's source cannot be sent, and a fit needs only the compiled models."""
    source, settings = task.problem.robot.made_from
    robot = replace(task.problem.robot, spec=None, made_from=(replace(source, spec=None), settings))
    return replace(task, problem=replace(task.problem, robot=robot))
