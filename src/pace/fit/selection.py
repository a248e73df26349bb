"""Scores models of optional terms: by error on data they were not fitted to, and by believability."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from pace.arrays import Floats
from pace.fit.linear import LEAST_NOISE, Linear, Noise
from pace.terms import PAPER_TERMS, TERMS, USUAL_TERMS, families, members

# Costs are in the natural logarithm of the error that a model could explain: 0.3 asks for 26 % less.
EXTRA_TERM_COST = 0.3
LATER_TERM_COST = 0.35  # so that the usual term wins a tie
PAPER_TERM_COST = 0.05
DISBELIEF_COST = 1.0  # for a term whose values all lie on the edge of the believable
MOST_DISBELIEF = 1.5  # so that data which insists on an odd value gets it, with a warning
CLEAR = 2.0  # standard errors by which an extra term must gain, over the blocks of time
DECISIVE = 0.4  # of the error; a term that leaves less need not gain in every block
CHANCE = 0.003  # of the white noise; differences this small are luck
FINALISTS = 3
PROMISING = 0.75  # of the chosen model's error; a model predicted to leave less gets a real fit, whatever its cost

Terms = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Choice:
    """One candidate model, and how it fared."""

    terms: Terms
    rms: float  # cross-validated, rad
    penalty: float  # for its terms, and their odd values; infinite if one of them gains nothing clear
    believable: bool
    vector: Floats  # its predicted values
    fitted: bool = False  # scored at its own solution, and not predicted from another model's
    sketched: bool = False  # predicted from a sketch of the data
    cost: float = np.nan


def optional(terms: Iterable[str]) -> tuple[str, ...]:
    return families(name for name in terms if TERMS[name].optional)


def without(terms: Terms, family: str) -> Terms:
    return tuple(name for name in terms if name not in members([family]))


def ranked(choices: Iterable[Choice], noise: Noise) -> list[Choice]:
    """With their costs, best first."""
    choices, white = list(choices), noise.white
    floor = min(white, *(choice.rms**2 for choice in choices)) - CHANCE * white - noise.unresolved - LEAST_NOISE**2
    costed = (replace(each, cost=float(np.log(each.rms**2 - floor)) + each.penalty) for each in choices)
    return sorted(costed, key=lambda choice: (choice.cost, choice.rms))


class CrossValidation:
    """Judges any model from one Jacobian."""

    def __init__(self, linear: Linear, samples: int) -> None:
        self.linear, self._space, self._samples = linear, linear.space, samples
        self._by_block = cache(lambda terms: linear.unseen_errors(self._space.free(terms)))
        self.choices: dict[Terms, Choice] = {}
        space = self._space
        self.open = optional(name for name in space.terms if not space.fixed[space.term == name].all())

    def judge(self, terms: Terms) -> Choice:
        if terms in self.choices:
            return self.choices[terms]
        space, errors = self._space, self._by_block(terms)
        vector, free = self.linear.best(space.free(terms)), space.free(terms)
        oddness = np.abs(vector - space.neutral) / space.believable * free
        oddness[space.refining] = 0
        penalty = 0.0
        for family in (each for each in optional(terms) if each in self.open):
            penalty += _term_cost(family, oddness[space.of(members([family]))])
            gain = self._by_block(without(terms, family)) - errors
            clear = (
                gain.mean() >= CLEAR * gain.std() / np.sqrt(len(gain))
                or errors.sum() < DECISIVE * (gain + errors).sum()
            )
            penalty += 0 if clear or family in PAPER_TERMS else np.inf
        rms = float(np.sqrt(errors.sum() / self._samples))
        believable = bool((oddness <= 1).all())
        self.choices[terms] = Choice(terms, rms, penalty, believable, vector, sketched=self.linear.sketched)
        return self.choices[terms]

    def rank_usual_terms(self) -> list[Choice]:
        """Every combination, best first."""
        offered = [name for name in self.open if name in USUAL_TERMS]
        always = [name for name in self._space.terms if name in USUAL_TERMS and name not in offered]
        chosen = (each for size in range(len(offered) + 1) for each in combinations(offered, size))
        return self.rank(members([*always, *each]) for each in chosen)

    def rank_near(self, terms: Terms) -> list[Choice]:
        """The best that one more term leads to: beside the present ones or in their place, less what it replaces."""
        plain, present = PAPER_TERMS, (*PAPER_TERMS, *terms)
        grown = {members([*base, each]) for each in self.open for base in (present, plain)}
        fixed = set(self._space.term[self._space.fixed])
        grown = {each for each in grown if fixed.isdisjoint(TERMS[name].refines for name in each)}
        lowest = sorted(sorted(grown - {terms}), key=lambda each: self._by_block(each).sum())
        leaders = [each for each in lowest if set(terms) <= set(each)][:FINALISTS]
        leaders += [each for each in lowest if not set(terms) <= set(each)][:FINALISTS]
        return self.rank(dict.fromkeys(self.pruned(each).terms for each in (terms, *leaders)))

    def pruned(self, terms: Terms) -> Choice:
        """Leave out one term after another, while that lowers the cost."""
        lesser = (without(terms, family) for family in optional(terms) if family in self.open)
        best = self.rank([terms, *lesser])[0]
        return best if best.terms == terms else self.pruned(best.terms)

    def rank(self, models: Iterable[Terms]) -> list[Choice]:
        return ranked(map(self.judge, models), self.linear.noise)


def _term_cost(family: str, oddness: Floats) -> float:
    disbelief = min(DISBELIEF_COST * float(np.mean(oddness**2)), MOST_DISBELIEF)
    usual = EXTRA_TERM_COST if family in USUAL_TERMS else LATER_TERM_COST
    return disbelief + (PAPER_TERM_COST if family in PAPER_TERMS else usual)
