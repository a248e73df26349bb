"""Replays windows of the recordings, and reduces their readings where they are made: here, or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import Values
from pace.core.arrays import Floats, Ints, Mask
from pace.sim.model import MountedModel
from pace.sim.replay import CommandSequence, InitialState, replay

WORST_ERROR = 10.0  # rad; what a diverged sample costs, so that every loss is finite


class Cluster(Protocol):
    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        """`function(shared, item)` for each item, in order."""


@dataclass(frozen=True, eq=False)
class Bench:
    """What every replay of one fit shares. Arrays are `(ticks, joints)`."""

    mounted_models: Sequence[MountedModel]
    commands: CommandSequence
    measured: Floats
    weight: Mask
    workers: int


Digest = Callable[[Bench, slice, Floats], Any]


@dataclass(frozen=True)
class Job:
    """Every candidate on each of some windows."""

    mounted: int
    edges: Ints  # (windows, 2) the ticks that are scored
    initial: InitialState  # a row for each window
    length: int  # ticks to replay
    values: Values  # (candidates, joints)
    candidates: int
    delay_position: DelayPosition
    digest: Digest  # gets a window's scored ticks, and the readings as `(candidates, ticks, joints)`

    def part(self, window: int, candidates: slice) -> "Job":
        return replace(
            self,
            edges=self.edges[window : window + 1],
            initial=self.initial.rows(slice(window, window + 1)),
            values={name: value[candidates] for name, value in self.values.items()},
            candidates=len(range(self.candidates)[candidates]),
        )


def run(bench: Bench, job: Job) -> list[Any]:
    """Each window's digest."""
    count, digests = len(job.edges), []
    tiled = {name: np.tile(value, (count, 1)) for name, value in job.values.items()}
    rows = job.initial.rows(np.repeat(np.arange(count), job.candidates))
    replayed = replay(
        bench.mounted_models[job.mounted], bench.commands, tiled, job.delay_position, rows, job.length, bench.workers
    )
    for start, (begin, end), own in zip(job.initial.tick, job.edges.tolist(), np.split(replayed, count), strict=True):
        scored, measured = own[:, begin - start : end - start], bench.measured[begin:end]
        for row in np.flatnonzero(~(np.abs(scored[:, ::8] - measured[::8]).max(axis=(1, 2)) < WORST_ERROR)):
            scored[row] = np.fmax(np.fmin(scored[row], measured + WORST_ERROR), measured - WORST_ERROR)
        digests.append(job.digest(bench, slice(begin, end), scored))
    return digests


def readings(bench: Bench, ticks: slice, scored: Floats) -> tuple[slice, Floats]:
    return ticks, scored


def squares(bench: Bench, ticks: slice, scored: Floats) -> Floats:
    """Each candidate's squared error on each joint."""
    return np.asarray((((scored - bench.measured[ticks]) * bench.weight[ticks]) ** 2).sum(axis=1))
