"""`Search`: the moves from which each step of the method is made."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pace.arrays import Floats, Mask
from pace.dynamics import DelayPosition
from pace.fit.estimate import Estimate
from pace.fit.evolution import plain_cma
from pace.fit.gauss_newton import gauss_newton
from pace.fit.linear import Linear
from pace.fit.objective import Evaluation, Objective
from pace.fit.selection import Terms
from pace.fit.space import Space

Optimizer = Literal["hybrid", "cma"]

CLEAR_MARGIN = 10.0  # in effective noise variances: a likelihood ratio of 150
CLEAR_SHARE = 0.05  # of the error that is not white noise


@dataclass(frozen=True)
class Search:
    objective: Objective
    optimizer: Optimizer
    population: int
    random: np.random.Generator
    on_stage: Callable[[str], None]
    on_estimate: Callable[[Estimate], None]  # gets each one that would be the answer, were the search stopped
    sketch: bool = False  # Jacobians come from a sketch of the data, so descents end near the minimum and not on it

    @property
    def space(self) -> Space:
        return self.objective.space

    def accept(self, estimate: Estimate) -> Estimate:
        self.on_estimate(estimate)
        return estimate

    def moved(
        self, estimate: Estimate, vector: Floats, terms: Terms | None = None, position: DelayPosition | None = None
    ) -> Estimate:
        """Replay other values, perhaps of other terms or with the delay in another position."""
        best, free = estimate.best, self.space.free(terms) if terms else estimate.free
        tried = self.objective.try_out(self.space.start(vector, free), position or best.delay_position, best.trajectory)
        return replace(estimate, best=tried, terms=terms or estimate.terms, free=free, linear=None)

    def descend(self, start: Estimate) -> Estimate:
        """Fit the free parameters, and accept each step."""
        return self._optimise(start, lambda best: self.on_estimate(replace(start, best=best, linear=None)), np.inf)

    def fit_rival(self, start: Estimate, to_beat: float = np.inf) -> Estimate:
        """Fit the free parameters, and accept nothing. It gives up once it cannot expect an error below `to_beat`."""
        return self._optimise(start, lambda _: None, to_beat)

    def linearised(self, estimate: Estimate, wanted: Mask) -> Linear:
        """The estimate's own linearisation where that will do, and else a new one."""
        linear, asleep = estimate.linear, self.space.asleep
        if linear and not linear.sketched:
            lacking = ~linear.probed | (asleep(linear.origin) != asleep(estimate.best.vector))
            if not (wanted & lacking).any():
                return linear
        return self.objective.linearise(estimate.best, wanted)

    def clearly_below(self, estimate: Estimate, share: float = CLEAR_SHARE) -> float:
        """The error below which another solution is clearly better than this one."""
        noise = estimate.best.noise
        explicable = (noise.total - noise.white + noise.unresolved) * self.objective.samples
        return estimate.best.error - max(CLEAR_MARGIN * noise.effective, share * explicable)

    def _optimise(self, start: Estimate, on_step: Callable[[Evaluation], None], to_beat: float) -> Estimate:
        objective, best, free = self.objective, start.best, start.free
        if self.optimizer == "hybrid":
            best, linear = gauss_newton(objective, best, free, on_step, start.linear, to_beat, self.sketch)
            return replace(start, best=best, linear=linear)
        if np.isfinite(to_beat) and (linear := objective.linearise(best, free)).hopeless(free, to_beat):
            return replace(start, linear=linear)
        best = plain_cma(objective, best, free, on_step, self.population, self.random)
        return replace(start, best=best, linear=objective.linearise(best, free))
