"""Chooses the model's optional terms: by error on data they were not fitted to, and by believability."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pace.arrays import Floats, Mask
from pace.fit.linear import LEAST_NOISE, Linear
from pace.fit.space import Space
from pace.terms import PAPER_TERMS, TERMS

# Costs are in the natural logarithm of the error that a model could explain: 0.3 asks for 26 % less.
EXTRA_TERM_COST = 0.3
PAPER_TERM_COST = -0.02
DISBELIEF_COST = 1.0  # for a term whose values all lie on the edge of the believable
MOST_DISBELIEF = 1.5  # so that data which insists on an odd value gets it, with a warning
CLEAR = 2.0  # standard errors by which an extra term must gain, over the blocks of time
CHANCE = 0.003  # of the white noise; differences this small are luck


@dataclass(frozen=True)
class Choice:
    """One candidate model, and how it fared."""

    terms: tuple[str, ...]
    rms: float  # cross-validated, rad
    cost: float
    believable: bool


def rank_models(linear: Linear, samples: int) -> list[Choice]:
    """Every combination of the optional terms, best first."""
    space, noise = linear.space, linear.noise
    optional = [name for name in space.terms if TERMS[name].optional and not space.fixed[space.term == name].all()]
    models = [
        tuple(name for name in space.terms if name not in optional or name in chosen)
        for size in range(len(optional) + 1)
        for chosen in combinations(optional, size)
    ]
    by_block = {terms: linear.unseen_errors(space.of(terms) & ~space.fixed) for terms in models}
    errors = np.array([by_block[terms].sum() for terms in models]) / samples
    explicable = errors - min(noise.white, errors.min()) + CHANCE * noise.white + LEAST_NOISE**2
    choices = []
    for terms, error, left in zip(models, errors, explicable, strict=True):
        free = space.of(terms) & ~space.fixed
        oddness = np.abs(linear.best(free) - space.neutral) / space.believable * free
        cost = np.log(left) + sum(_term_cost(name, oddness[space.term == name]) for name in terms if name in optional)
        extras = [name for name in terms if name in optional and name not in PAPER_TERMS]
        gains = [by_block[tuple(each for each in terms if each != name)] - by_block[terms] for name in extras]
        if any(gain.mean() < CLEAR * gain.std() / np.sqrt(len(gain)) for gain in gains):
            cost = np.inf
        choices.append(Choice(terms, float(np.sqrt(error)), float(cost), bool((oddness <= 1).all())))
    return sorted(choices, key=lambda choice: (choice.cost, choice.rms))


def _term_cost(name: str, oddness: Floats) -> float:
    disbelief = min(DISBELIEF_COST * float(np.mean(oddness**2)), MOST_DISBELIEF)
    return disbelief + (PAPER_TERM_COST if name in PAPER_TERMS else EXTRA_TERM_COST)


def invisible(space: Space, half_widths: Floats) -> Mask:
    """The optional parameters about which the data says less than the prior does."""
    return space.of(name for name in space.terms if TERMS[name].optional) & (half_widths > space.believable)
