"""How far a search has come."""

from collections.abc import Callable
from dataclasses import dataclass

from pace.fit.estimate import Estimate
from pace.fit.solver.objective import Objective


@dataclass(frozen=True)
class Progress:
    stage: str
    replays: float  # all simulated steps, in lengths of the fitted data
    rms: float | None  # of the best candidate so far


class SearchLog:
    """Keeps the latest estimate, for a search that is stopped, and tells the caller of each change."""

    def __init__(self, tell: Callable[[Progress], None] | None) -> None:
        self.latest: tuple[Objective, Estimate] | None = None
        self.replays, self._stage, self._tell = 0.0, "making a first guess", tell
        self.convergence: list[tuple[float, float]] = []  # replays, RMS

    def on_estimate(self, objective: Objective, estimate: Estimate) -> None:
        self.latest = objective, estimate
        self.convergence.append((self.replays, estimate.best.noise.total**0.5))

    def on_stage(self, stage: str) -> None:
        self._stage = stage
        self.on_replays(0)

    def on_replays(self, more: float) -> None:
        self.replays += more
        if self._tell:
            self._tell(Progress(self._stage, self.replays, self.convergence[-1][1] if self.convergence else None))
