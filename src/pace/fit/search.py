"""The method, step by step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pace.arrays import Floats, Mask
from pace.dynamics import DelayPosition
from pace.fit.evolution import plain_cma, search_limbs
from pace.fit.gauss_newton import gauss_newton
from pace.fit.linear import Linear
from pace.fit.objective import Evaluation, Objective
from pace.fit.seed import regress
from pace.fit.selection import FIRST_TERMS, Choice, CrossValidation, invisible
from pace.sim.convert import with_delay_moved
from pace.terms import Values, total_delay

Optimizer = Literal["hybrid", "cma"]

CLEAR_MARGIN = 10.0  # in effective noise variances: a likelihood ratio of 150
UNDECIDED = 4.0  # of those, within which the other delay position cannot be ruled out
CLEAR_SHARE = 0.05  # of the error that is not white noise
STUCK = 0.25  # of the tracking error; a limb fitted worse than this may be in the wrong basin
ENCODER_NOISE = 5e-4  # rad; what a value must show above, to count as seen on noise-free data
MAX_SELECTIONS = 4
PROMISING = 0.75  # of the chosen model's error


@dataclass
class Search:
    """A search in progress. `best`, `free` and `linear` are a usable answer at any moment after `begin`."""

    objective: Objective
    terms: tuple[str, ...]
    optimizer: Optimizer
    population: int
    random: np.random.Generator
    on_stage: Callable[[str], None]
    best: Evaluation = field(init=False)
    free: Mask = field(init=False)
    linear: Linear | None = None
    dropped: Mask = field(init=False)
    other_position: Values = field(default_factory=dict)  # how the values would change, if that fits as well
    choices: list[Choice] = field(default_factory=list)
    history: list[tuple[int, float]] = field(default_factory=list)  # ticks simulated, RMS

    def begin(self, delay_position: DelayPosition | None, earlier: tuple[Values, DelayPosition] | None = None) -> None:
        """Start from an earlier fit, unless a regression on the equation of motion is far better."""
        objective, space = self.objective, self.objective.space
        self.free = space.free(self.terms)
        self.dropped = np.zeros_like(self.free)
        seeds = regress(objective, delay_position)
        objective.suit_windows_to(next(iter(seeds.values())))
        starts = [(space.values(seed), position) for position, seed in seeds.items()]
        for values, position in [earlier, *starts] if earlier and delay_position in (None, earlier[1]) else starts:
            if "joint_delay" in self.terms:
                values = values | {"joint_delay": total_delay(values) + space.scale.full(0)}
            evaluation = objective.try_out(space.start(space.vector(values), self.free), position, objective.measured)
            if not self.history or evaluation.error < 0.7 * self.best.error:
                self.keep(evaluation)

    def run(self, choose_terms: bool, choose_position: bool) -> None:
        self.on_stage("fitting")
        self.descend(self.best, self.free)
        self._escape_wrong_basins()
        if choose_position:
            self.try_other_delay_position()
        if choose_terms and set(self.terms) <= set(FIRST_TERMS) and self._choose_first_terms() and choose_position:
            self.try_other_delay_position()

    def keep(self, evaluation: Evaluation) -> None:
        self.best = evaluation
        self.history.append((self.objective.ticks_simulated, float(np.sqrt(evaluation.noise.total))))

    def _optimise(
        self,
        start: Evaluation,
        free: Mask,
        on_step: Callable[[Evaluation], None] = lambda _: None,
        linear: Linear | None = None,
        to_beat: float = np.inf,
    ) -> tuple[Evaluation, Linear]:
        if self.optimizer == "hybrid":
            return gauss_newton(self.objective, start, free, on_step, linear, to_beat)
        if np.isfinite(to_beat):
            linear = self.objective.linearise(start, free)
            if linear.hopeless(free, to_beat):
                return start, linear
        evaluation = plain_cma(self.objective, start, free, on_step, self.population, self.random)
        return evaluation, self.objective.linearise(evaluation, free)

    def descend(self, start: Evaluation, free: Mask, linear: Linear | None = None) -> None:
        if start is not self.best:
            self.keep(start)
        self.free = free
        self.best, self.linear = self._optimise(start, free, self.keep, linear)

    def moved(self, vector: Floats, free: Mask, position: DelayPosition | None = None) -> Evaluation:
        start = self.objective.space.start(vector, free)
        return self.objective.try_out(start, position or self.best.delay_position, self.best.trajectory)

    def _escape_wrong_basins(self) -> None:
        """Run CMA-ES on each limb that Gauss-Newton left far from the data."""
        objective, resampled = self.objective, self.objective.resampled
        tracking = ((resampled.commands.target - resampled.measured) ** 2 * objective.weight).sum(axis=0)
        noise = 2 * self.best.noise.white * objective.weight.sum(axis=0)
        stuck = [
            limb
            for limb, joints in enumerate(objective.mounted.limbs)
            if self.best.errors[limb] > (STUCK**2 * tracking + noise)[joints].sum()
        ]
        if self.optimizer == "hybrid" and stuck:
            self.on_stage("searching for a better basin")
            start = search_limbs(objective, self.best, self.free, stuck, self.random)
            self._challenge(start, self._to_beat())

    def try_other_delay_position(self) -> None:
        space, best = self.objective.space, self.best
        values = space.values(best.vector)
        if not total_delay(values).any():
            return
        self.on_stage("trying the other delay position")
        rival = self.with_other_delay_position(self.free)
        # Where the two hardly differ, a refit cannot gain more than the change along the present
        # residual allows. That often saves the rival's Jacobian.
        residual = self.objective.residual(best.trajectory)
        change = self.objective.residual(rival.trajectory) - residual
        close = np.vdot(change, change) < 0.1 * best.error
        found, error = rival.vector, best.error + 2 * np.vdot(residual, change)
        # Damping that would go below zero is how a torque delay looks from the command's side.
        if "damping" in values and np.mean(values["damping"] == 0) > 0.25:
            found, error = self._challenge(rival, self._to_beat(share=0))
        elif not close or error < self._to_beat():
            found, error = self._challenge(rival, self._to_beat())
        else:
            error = rival.error
        undecided = self.best is best and error < best.error + UNDECIDED * best.noise.effective
        self.other_position = space.values(found - best.vector) if undecided else {}

    def with_other_delay_position(self, free: Mask) -> Evaluation:
        space, position = self.objective.space, self.best.delay_position
        values = {
            name: each
            for name, each in space.values(self.best.vector).items()
            if name != "velocity_filter" or free[space.of([name])].any()
        }
        vector = space.vector(with_delay_moved(values, position, space.scale.kp, space.scale.kd))
        return self.moved(vector, free, "torque" if position == "command" else "command")

    def _to_beat(self, share: float = CLEAR_SHARE) -> float:
        """The error below which another solution is clearly better than the best one."""
        noise = self.best.noise
        explicable = (noise.total - noise.white) * self.objective.samples
        return self.best.error - max(CLEAR_MARGIN * noise.effective, share * explicable)

    def _challenge(self, start: Evaluation, to_beat: float) -> tuple[Floats, float]:
        """Optimise from another start, and keep the result if its error is below `to_beat`. Returns where it leads."""
        evaluation, linear = self._optimise(start, self.free, to_beat=to_beat)
        if evaluation.error < to_beat:
            self.keep(evaluation)
            self.linear = linear
        return (vector := linear.solve(self.free)), linear.error(vector)

    def _choose_first_terms(self) -> bool:
        """Settle on the best model of the usual terms, and say whether it differs from the first."""
        self.on_stage("choosing terms")
        first, space = self.free, self.objective.space
        self._follow_ranking()
        # Predictions far from the present values are too gloomy. So a model that lost for its odd
        # values, yet promises a far lower error, gets a real fit and a second hearing.
        rival = min((choice for choice in self.choices if np.isfinite(choice.cost)), key=lambda choice: choice.rms)
        if rival.rms < PROMISING * self.choices[0].rms and self.linear:
            incumbent = self.best, self.free, self.linear, self.choices
            free = space.free(rival.terms)
            self.descend(self.moved(self.best.vector, free), free)
            self._follow_ranking()
            if self.choices[0].cost >= incumbent[-1][0].cost:
                best, self.free, self.linear, self.choices = incumbent
                self.keep(best)
        self.terms = self.choices[0].terms
        return not np.array_equal(first, self.free)

    def _follow_ranking(self) -> None:
        """Rank the models from one Jacobian, move to the winner, and rank again from there until it stays."""
        space, first = self.objective.space, self.best
        for _ in range(MAX_SELECTIONS):
            linear = self.objective.linearise(self.best, space.free(FIRST_TERMS))
            self.choices = CrossValidation(linear, self.objective.samples).rank_first_terms()
            free = space.free(self.choices[0].terms)
            stays = np.array_equal(free, self.free)
            if stays:
                break
            self.keep(self.moved(linear.best(free), free))
            self.free = free
        if self.best is not first:
            self.descend(self.best, self.free, linear if stays else None)

    def drop_invisible(self) -> None:
        """Unless values that cannot be seen apart explain something together."""
        assert self.linear is not None
        linear, space = self.linear, self.objective.space
        unseen = self.free & invisible(space, linear.half_widths(self.best.vector, self.free, ENCODER_NOISE))
        unseen &= ~space.of(["joint_delay"])
        free, noise = self.free & ~unseen, self.best.noise
        allowed = CLEAR_SHARE * self.best.error + 4 * unseen.sum() * max(noise.effective, ENCODER_NOISE**2)
        if not unseen.any() or linear.error(linear.solve(free)) - linear.error(self.best.vector) > allowed:
            return
        start, limit = self.moved(linear.best(free), free), self.best.error + allowed
        evaluation, linear = self._optimise(start, free, linear=linear if start.error < limit else None)
        if evaluation.error < limit:
            self.keep(evaluation)
            self.free, self.linear, self.dropped = free, linear, unseen
