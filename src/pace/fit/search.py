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
MAX_SELECTIONS = 3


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
    other_position_rms: float | None = None  # the best that the other delay position could do
    history: list[tuple[int, float]] = field(default_factory=list)  # ticks simulated, RMS

    def begin(self, delay_position: DelayPosition | None) -> None:
        """Start from a regression on the equation of motion."""
        objective, space = self.objective, self.objective.space
        self.free = space.of(self.terms) & ~space.fixed
        self.dropped = np.zeros_like(self.free)
        seeds = regress(objective)
        for position in [delay_position] if delay_position else seeds:
            trial = objective.try_out(space.start(seeds[position], self.free), position, objective.measured)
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
            if linear.error(linear.solve(free)) >= to_beat:
                return start, linear
        trial = plain_cma(self.objective, start, free, on_step, self.random)
        return trial, self.objective.linearise(trial, free)

    def _descend(self, start: Trial, free: Mask) -> None:
        self.free = free
        if start is not self.best:
            self._keep(start)
        self.best, self.linear = self._optimise(start, free, self._keep)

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
            self._challenge(start)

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
        loser = self._challenge(self._moved(vector, self.free, "torque" if sign > 0 else "command"))
        self.other_position_rms = float(np.sqrt(loser / self.objective.samples))

    def _challenge(self, start: Trial) -> float:
        """Optimise from another start and keep the result if it is clearly better; return the loser's error."""
        incumbent = self.best.error
        noise = self.best.noise
        explicable = (noise.total - noise.white) * self.objective.samples
        to_beat = incumbent - max(CLEAR_MARGIN * noise.effective, CLEAR_SHARE * explicable)
        trial, linear = self._optimise(start, self.free, to_beat=to_beat)
        if trial.error >= to_beat:
            return min(trial.error, linear.error(linear.solve(self.free)))
        self._keep(trial)
        self.linear = linear
        return incumbent

    def _choose_terms(self) -> bool:
        """Rank the models from one Jacobian, fit the winner, and rank again from there until it stays."""
        space, tried = self.objective.space, [self.terms]
        for _ in range(MAX_SELECTIONS):
            self.on_stage("choosing terms")
            linear = self.objective.linearise(self.best, ~space.fixed)
            self.choices = rank_models(linear, self.objective.samples)
            terms = self.choices[0].terms
            free = space.of(terms) & ~space.fixed
            if np.array_equal(free, self.free):
                self.linear = linear
                break
            self.terms = terms
            self._descend(self._moved(linear.solve(free), free), free)
            if terms in tried:
                break
            tried.append(terms)
        return self.terms != tried[0]

    def _drop_invisible(self) -> None:
        assert self.linear is not None
        space = self.objective.space
        self.dropped = self.free & invisible(space, self.linear.half_widths(self.best.vector, self.free, ENCODER_NOISE))
        if self.dropped.any():
            free = self.free & ~self.dropped
            self._descend(self._moved(self.linear.solve(free), free), free)
