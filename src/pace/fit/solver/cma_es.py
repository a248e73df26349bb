"""CMA-ES: on each limb by itself to find a basin, or on all parameters at once as in the paper."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.core.interrupts import held_interrupt
from pace.fit.solver.objective import Evaluation, Objective
from pace.fit.solver.space import Space

BASIN_POPULATION = 16
BASIN_GENERATIONS = 30
BASIN_WINDOWS = 6
PLAIN_GENERATIONS = 2000
PATIENCE = 50  # generations in which the plain search must gain `MIN_GAIN`
MIN_GAIN = 0.005


class _Strategy:
    """pycma on some of the parameters, in units in which one standard deviation is a plausible move."""

    @held_interrupt()
    def __init__(self, space: Space, start: Floats, which: Mask, population: int, random: np.random.Generator) -> None:
        # It tries to load matplotlib, which is not used. Ubuntu's is built for NumPy 1, and prints a traceback.
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            import cma

        self.which, self._start = which, start[which]
        self._unit = np.minimum(space.resolution(start), (space.high - space.low) / 4)[which]
        self._low, self._high = space.low[which], space.high[which]
        # pycma needs two dimensions; a spare one does no harm.
        size = max(2, int(which.sum()))
        options = {
            "popsize": population,
            "randn": lambda *shape: random.standard_normal(shape),
            "seed": np.nan,
            "verbose": -9,
            "bounds": [np.resize((edge - self._start) / self._unit, size).tolist() for edge in (self._low, self._high)],
        }
        self._search = cma.CMAEvolutionStrategy(np.zeros(size), 1.0, options)
        self._asked: Any = None

    @held_interrupt()
    def ask(self) -> Floats:
        self._asked = self._search.ask()
        moves = np.array(self._asked)[:, : len(self._start)]
        return np.asarray(np.clip(self._start + moves * self._unit, self._low, self._high))

    @held_interrupt()
    def tell(self, losses: Floats) -> None:
        self._search.tell(self._asked, losses.tolist())

    @property
    def spread(self) -> float:
        return float(np.max(self._search.stds[: len(self._start)]))


def search_limbs(
    objective: Objective, evaluation: Evaluation, free: Mask, limbs: list[int], random: np.random.Generator
) -> Evaluation:
    """Search these limbs side by side on a few windows, with the shared parameters held."""
    space = objective.space
    strategies = {
        limb: _Strategy(space, evaluation.vector, which, BASIN_POPULATION, random)
        for limb in limbs
        if (which := free & ~space.is_tied & (space.limb == limb)).any()
    }
    spread = np.linspace(0, len(objective.windows) - 1, 2 * BASIN_WINDOWS + 1).round().astype(int)[1::2]
    windows = objective.windows.some(np.unique(spread))
    best = evaluation.vector.copy()
    lowest = objective.errors(best[None], evaluation.delay_position, objective.measured, windows)[0]
    for _ in range(BASIN_GENERATIONS if strategies else 0):
        vectors = np.tile(evaluation.vector, (BASIN_POPULATION, 1))
        for strategy in strategies.values():
            vectors[:, strategy.which] = strategy.ask()
        errors = objective.errors(vectors, evaluation.delay_position, objective.measured, windows)
        for limb, strategy in strategies.items():
            strategy.tell(errors[:, limb])
            winner = errors[:, limb].argmin()
            if errors[winner, limb] < lowest[limb]:
                lowest[limb], best[strategy.which] = errors[winner, limb], vectors[winner, strategy.which]
    return objective.try_out(best, evaluation.delay_position, objective.measured)


def plain_cma(
    objective: Objective,
    evaluation: Evaluation,
    free: Mask,
    on_step: Callable[[Evaluation], None],
    population: int,
    random: np.random.Generator,
) -> Evaluation:
    """One CMA-ES over every free parameter, on the whole of the fitted data."""
    space, free = objective.space, free & ~objective.space.is_tied
    if not free.any():
        return evaluation
    strategy = _Strategy(space, evaluation.vector, free, population, random)
    medians = []
    for _ in range(PLAIN_GENERATIONS):
        vectors = np.tile(evaluation.vector, (population, 1))
        vectors[:, free] = strategy.ask()
        errors = objective.errors(vectors, evaluation.delay_position, evaluation.trajectory, objective.windows)
        variance = evaluation.noise.effective
        losses = errors.sum(axis=1) + variance * space.penalty(vectors, free)
        strategy.tell(losses)
        if losses.min() < evaluation.error + variance * space.penalty(evaluation.vector, free):
            evaluation = objective.try_out(vectors[losses.argmin()], evaluation.delay_position, evaluation.trajectory)
            on_step(evaluation)
        medians.append(np.median(losses))
        stalled = len(medians) > PATIENCE and abs(medians[-1 - PATIENCE] / medians[-1] - 1) < MIN_GAIN
        if stalled or strategy.spread < 0.003:
            break
    return evaluation
