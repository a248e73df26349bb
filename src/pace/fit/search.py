"""`Search`: the moves from which each step of the method is made."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.core.arrays import Floats, Mask
from pace.fit.estimate import Estimate
from pace.fit.options import Options
from pace.fit.selection import Terms
from pace.fit.solver.cma_es import plain_cma
from pace.fit.solver.gauss_newton import gauss_newton
from pace.fit.solver.jacobian import linearise
from pace.fit.solver.linear import Linear
from pace.fit.solver.objective import Evaluation, Objective
from pace.fit.solver.space import Space


@dataclass(frozen=True)
class Search:
    objective: Objective
    options: Options
    random: np.random.Generator
    on_stage: Callable[[str], None]
    on_estimate: Callable[[Estimate], None]  # gets each one that would be the answer, were the search stopped

    @property
    def space(self) -> Space:
        return self.objective.space

    def accept(self, estimate: Estimate) -> Estimate:
        self.on_estimate(estimate)
        return estimate

    def moved(
        self,
        estimate: Estimate,
        vector: Floats,
        terms: Terms | None = None,
        position: DelayPosition | None = None,
        error: float = np.inf,
    ) -> Estimate:
        """Replay other values, perhaps of other terms or another delay position. `error` is the expected one."""
        best, free = estimate.best, self.space.free(terms) if terms else estimate.free
        reference = self.objective.foreseen(best, error)
        tried = self.objective.try_out(self.space.start(vector, free), position or best.delay_position, reference)
        return replace(estimate, best=tried, terms=terms or estimate.terms, free=free, linear=None)

    def descend(self, start: Estimate) -> Estimate:
        """Fit the free parameters, and accept each step."""
        self.on_stage("fitting")
        return self._optimise(start, lambda best: self.on_estimate(replace(start, best=best, linear=None)), np.inf)

    def refit(self, start: Estimate, to_beat: float = np.inf) -> Estimate:
        """Fit the free parameters, and accept nothing. It gives up once it cannot expect an error below `to_beat`."""
        return self._optimise(start, lambda _: None, to_beat)

    def linearised(self, estimate: Estimate, wanted: Mask) -> Linear:
        """The estimate's own linearisation where that will do, and else a new one."""
        linear, zero_gradient = estimate.linear, self.space.zero_gradient
        if linear:
            lacking = ~linear.probed | (zero_gradient(linear.origin) != zero_gradient(estimate.best.vector))
            if not (wanted & lacking).any():
                return linear
        return linearise(self.objective, estimate.best, wanted)

    def _optimise(self, start: Estimate, on_step: Callable[[Evaluation], None], to_beat: float) -> Estimate:
        objective, best, free = self.objective, start.best, start.free
        if self.options.optimizer == "hybrid":
            best, linear = gauss_newton(objective, best, free, on_step, start.linear, to_beat)
            return replace(start, best=best, linear=linear)
        if np.isfinite(to_beat) and (linear := linearise(objective, best, free)).hopeless(free, to_beat):
            return replace(start, linear=linear)
        best = plain_cma(objective, best, free, on_step, self.options.population, self.random)
        return replace(start, best=best, linear=linearise(objective, best, free))
