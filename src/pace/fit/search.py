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
from pace.fit.objective import Objective, Trial
from pace.fit.seed import regress
from pace.fit.selection import Choice, invisible, rank_models

Optimizer = Literal["hybrid", "cma"]

CLEAR_MARGIN = 10.0  # in effective noise variances: a likelihood ratio of 150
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
    random: np.random.Generator
    on_stage: Callable[[str], None]
    best: Trial = field(init=False)
    free: Mask = field(init=False)
    linear: Linear | None = None
    dropped: Mask = field(init=False)
    choices: list[Choice] = field(default_factory=list)
    history: list[tuple[int, float]] = field(default_factory=list)  # ticks simulated, RMS

    def begin(self, delay_position: DelayPosition | None) -> None:
        """Start from a regression on the equation of motion."""
        objective, space = self.objective, self.objective.space
        self.free = space.of(self.terms) & ~space.fixed
        self.dropped = np.zeros_like(self.free)
        seeds = regress(objective, delay_position)
        objective.suit_windows_to(next(iter(seeds.values())))
        for position, seed in seeds.items():
            trial = objective.try_out(space.start(seed, self.free), position, objective.measured)
            if not self.history or trial.error < 0.7 * self.best.error:
                self._keep(trial)

    def run(self, choose_terms: bool, choose_position: bool) -> None:
        self.on_stage("fitting")
        self._descend(self.best, self.free)
        self._escape_wrong_basins()
        if choose_position:
            self._try_other_delay_position()
        if choose_terms:
            changed = self._choose_terms()
            if changed and choose_position:
                self._try_other_delay_position()
            self._drop_invisible()

    def _keep(self, trial: Trial) -> None:
        self.best = trial
        self.history.append((self.objective.ticks_simulated, float(np.sqrt(trial.noise.total))))

    def _optimise(
        self,
        start: Trial,
        free: Mask,
        on_step: Callable[[Trial], None] = lambda _: None,
        linear: Linear | None = None,
        to_beat: float = np.inf,
    ) -> tuple[Trial, Linear]:
        if self.optimizer == "hybrid":
            return gauss_newton(self.objective, start, free, on_step, linear, to_beat)
        if np.isfinite(to_beat):
            linear = self.objective.linearise(start, free)
            if linear.hopeless(free, to_beat):
                return start, linear
        trial = plain_cma(self.objective, start, free, on_step, self.random)
        return trial, self.objective.linearise(trial, free)

    def _descend(self, start: Trial, free: Mask, linear: Linear | None = None) -> None:
        if start is not self.best:
            self._keep(start)
        self.free = free
        self.best, self.linear = self._optimise(start, free, self._keep, linear)

    def _moved(self, vector: Floats, free: Mask, position: DelayPosition | None = None) -> Trial:
        start = self.objective.space.start(vector, free)
        return self.objective.try_out(start, position or self.best.delay_position, self.best.trajectory)

    def _escape_wrong_basins(self) -> None:
        """Run CMA-ES on each limb that Gauss-Newton left far from the data."""
        objective, tape = self.objective, self.objective.tape
        tracking = ((tape.drive.target - tape.measured) ** 2 * objective.weight).sum(axis=0)
        noise = 2 * self.best.noise.white * objective.weight.sum(axis=0)
        stuck = [
            limb
            for limb, joints in enumerate(objective.rig.limbs)
            if self.best.errors[limb] > (STUCK**2 * tracking + noise)[joints].sum()
        ]
        if self.optimizer == "hybrid" and stuck:
            self.on_stage("searching for a better basin")
            start = search_limbs(objective, self.best, self.free, stuck, self.random)
            self._challenge(start, self._to_beat())

    def _try_other_delay_position(self) -> None:
        space, best = self.objective.space, self.best
        values = space.values(best.vector)
        if "delay" not in values or not values["delay"].any():
            return
        self.on_stage("trying the other delay position")
        # To second order, delaying the feedback as well only takes away damping and inertia.
        sign, delay = (1 if best.delay_position == "command" else -1), values["delay"]
        kp, kd = (values.get("torque_scale", 1.0) * gain for gain in (space.scale.kp, space.scale.kd))
        shift = {"damping": kp * delay, "armature": kd * delay - kp * delay**2 / 2}
        vector = space.vector(values | {name: values[name] + sign * shift[name] for name in shift if name in values})
        rival = self._moved(vector, self.free, "torque" if sign > 0 else "command")
        # Where the two hardly differ, a refit cannot gain more than the change along the present
        # residual allows. That often saves the rival's Jacobian.
        residual = self.objective.residual(best.trajectory)
        change = self.objective.residual(rival.trajectory) - residual
        close = np.vdot(change, change) < 0.1 * best.error
        # Damping that would go below zero is how a torque delay looks from the command's side.
        if "damping" in values and np.mean(values["damping"] == 0) > 0.25:
            self._challenge(rival, self._to_beat(share=0))
        elif not close or best.error + 2 * np.vdot(residual, change) < self._to_beat():
            self._challenge(rival, self._to_beat())

    def _to_beat(self, share: float = CLEAR_SHARE) -> float:
        """The error below which another solution is clearly better than the best one."""
        noise = self.best.noise
        explicable = (noise.total - noise.white) * self.objective.samples
        return self.best.error - max(CLEAR_MARGIN * noise.effective, share * explicable)

    def _challenge(self, start: Trial, to_beat: float) -> None:
        """Optimise from another start, and keep the result if its error is below `to_beat`."""
        trial, linear = self._optimise(start, self.free, to_beat=to_beat)
        if trial.error < to_beat:
            self._keep(trial)
            self.linear = linear

    def _choose_terms(self) -> bool:
        """Settle on the best model, and say whether it differs from the first."""
        self.on_stage("choosing terms")
        first, space = self.free, self.objective.space
        self._follow_ranking()
        # Predictions far from the present values are too gloomy. So a model that lost for its odd
        # values, yet promises a far lower error, gets a real fit and a second hearing.
        rival = min((choice for choice in self.choices if np.isfinite(choice.cost)), key=lambda choice: choice.rms)
        if rival.rms < PROMISING * self.choices[0].rms and self.linear:
            incumbent = self.best, self.free, self.linear, self.choices
            free = space.of(rival.terms) & ~space.fixed
            self._descend(self._moved(self.best.vector, free), free)
            self._follow_ranking()
            if self.choices[0].cost >= incumbent[-1][0].cost:
                best, self.free, self.linear, self.choices = incumbent
                self._keep(best)
        return not np.array_equal(first, self.free)

    def _follow_ranking(self) -> None:
        """Rank the models from one Jacobian, move to the winner, and rank again from there until it stays."""
        space, first = self.objective.space, self.best
        for _ in range(MAX_SELECTIONS):
            linear = self.objective.linearise(self.best, ~space.fixed)
            self.choices = rank_models(linear, self.objective.samples)
            free = space.of(self.choices[0].terms) & ~space.fixed
            stays = np.array_equal(free, self.free)
            if stays:
                break
            self._keep(self._moved(linear.best(free), free))
            self.free = free
        if self.best is not first:
            self._descend(self.best, self.free, linear if stays else None)

    def _drop_invisible(self) -> None:
        assert self.linear is not None
        space = self.objective.space
        self.dropped = self.free & invisible(space, self.linear.half_widths(self.best.vector, self.free, ENCODER_NOISE))
        if self.dropped.any():
            free = self.free & ~self.dropped
            self._descend(self._moved(self.linear.best(free), free), free, self.linear)
