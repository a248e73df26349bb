"""Scores models: by their error on data that they were not fitted to, and by how plausible they are."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import PAPER_TERMS, TERMS, USUAL_TERMS, JointScale, families, members
from pace.core.arrays import Floats
from pace.fit.solver.linear import MIN_NOISE, Linear, Noise

# Costs are in the natural logarithm of the error that a model could explain: 0.3 asks for 26 % less.
PAPER_TERM_COST, USUAL_TERM_COST, FURTHER_TERM_COST = 0.15, 0.3, 0.35
RARE_TERM_COST = 1.0
TORQUE_DELAY_COST = 0.1  # and that of a damping of zero, which is how a torque delay looks from the command's side
# A term whose values all lie at the end of their prior range costs one. Data that insists gets more, with a warning.
MAX_PRIOR_COST = 1.5
CLEAR = 2.0  # standard errors by which a term must gain, over the blocks of time
ONE_SIDED = 10.0  # times what it loses in some blocks; a limit acts only now and then, and so gains in few
DECISIVE = 0.4  # of the error; a term that leaves less need not gain in every block
CHANCE = 0.003  # of the white noise; differences this small are luck
BY_CHANCE = 10.0  # effective noise variances that each choice must gain: a likelihood ratio of 150
FINALISTS = 3

Terms = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Choice:
    """One candidate model, and how it fared."""

    terms: Terms
    delay_position: DelayPosition
    vector: Floats  # its predicted values
    rms: float = 0.0  # cross-validated, rad
    penalty: float = 0.0  # for its structure and its values; infinite if a term gains nothing clear
    plausible: bool = True  # every value lies within its prior range
    fitted: bool = False  # scored at its own solution, and not predicted from another model's
    cost: float = np.nan

    @property
    def structure(self) -> tuple[Terms, DelayPosition]:
        return self.terms, self.delay_position


def optional(terms: Iterable[str]) -> tuple[str, ...]:
    return families(name for name in terms if TERMS[name].optional)


def without(terms: Terms, family: str) -> Terms:
    return tuple(name for name in terms if name not in members([family]))


def explicable(mean_square: float, noise: Noise, lowest: float = np.inf) -> float:
    """The part of an error that a model could explain, and a margin. `lowest` is the least error of any model.

    Errors that chance or the simulation's own approximations may leave are all as good as each other.
    """
    margin = CHANCE * noise.white + noise.unresolved + MIN_NOISE**2
    return max(mean_square - min(noise.white, lowest), noise.unresolved - noise.from_imu) + margin


def ranked(choices: Iterable[Choice], noise: Noise) -> list[Choice]:
    """With their costs, best first."""
    choices = list(choices)
    lowest = min(choice.rms**2 for choice in choices)
    costed = (
        replace(choice, cost=float(np.log(explicable(choice.rms**2, noise, lowest))) + choice.penalty)
        for choice in choices
    )
    return sorted(costed, key=lambda choice: (choice.cost, choice.rms))


class CrossValidation:
    """Judges any choice of terms from one Jacobian. It may add or drop only the families that are `open`."""

    def __init__(self, linear: Linear, delay_position: DelayPosition, samples: int, chooses_terms: bool) -> None:
        self.linear, self._space, self._position, self._samples = linear, linear.space, delay_position, samples
        self._by_block = cache(lambda terms: linear.cross_validation_errors(linear.space.free(terms)))
        self._solution = cache(lambda terms: linear.solve(linear.space.free(terms)))
        self.choices: dict[Terms, Choice] = {}
        self.open = optional(linear.space.term[linear.probed & ~linear.space.always].tolist()) if chooses_terms else ()

    def judge(self, terms: Terms) -> Choice:
        if terms in self.choices:
            return self.choices[terms]
        space, errors, free = self._space, self._by_block(terms), self._space.free(terms)
        vector = self.linear.best(free, self._solution(terms))
        prior_distance = space.prior_distance(vector) * (free & ~space.refining)
        undamped = np.mean((vector == 0) & free, where=space.of(["damping"])) if "damping" in terms else 0
        penalty = TORQUE_DELAY_COST * (int(self._position == "torque") + min(2 * float(undamped), 1))
        for family in (family for family in optional(terms) if family in self.open):
            own = space.of(members([family]))
            penalty += _base_cost(family, space.scale) * self._share_of_limbs(terms, family)
            penalty += _prior_cost(family, prior_distance[own], (vector - space.neutral)[own])
            gain = self._by_block(without(terms, family)) - errors
            is_clear = gain.mean() >= CLEAR * gain.std() / np.sqrt(len(gain))
            if TERMS[members([family])[0]].overrides("shape_effort"):
                is_clear |= gain.sum() > ONE_SIDED * -gain[gain < 0].sum()
            is_decisive = errors.sum() < DECISIVE * (gain + errors).sum()
            penalty += 0 if is_clear or is_decisive or family in PAPER_TERMS else np.inf
        chance = BY_CHANCE * self.linear.noise.effective * (len(optional(terms)) + (self._position == "torque"))
        rms = float(np.sqrt((errors.sum() + chance) / self._samples))
        self.choices[terms] = Choice(terms, self._position, vector, rms, penalty, bool((prior_distance <= 1).all()))
        return self.choices[terms]

    def _share_of_limbs(self, terms: Terms, family: str) -> float:
        """Of those that need this term. Limbs are separate experiments, and one of four has a quarter of the error."""
        limbs = self._space.limb.max(initial=0) + 1
        if limbs == 1 or any(TERMS[name].shared for name in members([family])):
            return 1.0
        gains = self.linear.by_limb(self._solution(terms) - self._solution(without(terms, family)))
        return float(gains.sum() ** 2 / (limbs * gains @ gains)) if gains.any() else 1.0

    def judge_neighbours(self, terms: Terms) -> None:
        """The best that one more term leads to: beside the present ones or in their place, less what it replaces."""
        linear, space, present = self.linear, self._space, members([*PAPER_TERMS, *terms])
        fixed = set(space.term[space.fixed])
        for base in dict.fromkeys([present, PAPER_TERMS]):
            rough_costs = {}
            for family in self.open:
                grown = members([*base, family])
                if grown not in (base, present) and fixed.isdisjoint(TERMS[name].refines for name in grown):
                    left = linear.error(linear.solve(space.free(grown))) / self._samples
                    rough_costs[grown] = np.log(explicable(left, linear.noise)) + _base_cost(family, space.scale), left
            for rough_cost in sorted(rough_costs, key=rough_costs.__getitem__)[:FINALISTS]:
                self.pruned(rough_cost)
        self.pruned(present)

    def pruned(self, terms: Terms) -> Choice:
        """Leave out one term after another, while that lowers the cost."""
        lesser = (without(terms, family) for family in optional(terms) if family in self.open)
        best = ranked(map(self.judge, [terms, *lesser]), self.linear.noise)[0]
        return best if best.terms == terms else self.pruned(best.terms)


def _base_cost(family: str, scale: JointScale) -> float:
    term = TERMS[members([family])[0]]
    # Two kds are recorded in order to show the true one.
    if family in PAPER_TERMS or (term.overrides("shape_kd") and scale.kd_varies.any()):
        return PAPER_TERM_COST
    if family in USUAL_TERMS:
        return USUAL_TERM_COST
    return RARE_TERM_COST if term.rare else USUAL_TERM_COST if term.shared else FURTHER_TERM_COST


def _prior_cost(family: str, distances: Floats, offsets: Floats) -> float:
    """Drives that are all too weak by one factor have one fault. Links that are all too heavy by it have several."""
    common = np.mean(np.sign(offsets) * distances) if TERMS[members([family])[0]].scales_torque else 0.0
    return min(float(np.mean(distances**2) - 2 / 3 * common**2), MAX_PRIOR_COST)
