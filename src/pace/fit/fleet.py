"""Fits many robots' recordings, each by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pace.errors import InputError
from pace.fit.job import Fit, FitTask, solve
from pace.fit.replays import Cluster


def _attempt(threads: int, task: FitTask) -> Fit | InputError:
    try:
        return solve(task, threads)
    except InputError as error:
        return error


def solve_each(tasks: Sequence[FitTask], threads: int, cluster: Cluster | None) -> Iterator[Fit | InputError]:
    """In order. One that fails does not stop the others."""
    if cluster is None:
        yield from (_attempt(threads, task) for task in tasks)
        return
    # A robot's source cannot be sent, and a fit needs only the compiled models.
    sent = (
        replace(task, problem=replace(task.problem, robot=replace(task.problem.robot, spec=None))) for task in tasks
    )
    for task, result in zip(tasks, cluster.map(_attempt, 1, sent), strict=True):
        yield replace(result, robot=task.problem.robot) if isinstance(result, Fit) else result
