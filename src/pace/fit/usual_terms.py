"""Chooses among all combinations of the usual terms, by cross-validation."""

from dataclasses import replace

import numpy as np

from pace.fit.estimate import Estimate
from pace.fit.search import Search
from pace.fit.selection import PROMISING, CrossValidation
from pace.terms import USUAL_TERMS

MAX_RANKINGS = 4


def choose_usual_terms(search: Search, estimate: Estimate) -> Estimate:
    """The best of those models, fitted."""
    search.on_stage("choosing terms")
    chosen = search.accept(_follow_ranking(search, estimate))
    # Predictions far from the present values are too gloomy. So a model that lost for its odd
    # values, yet promises a far lower error, gets a real fit.
    closest = min((each for each in chosen.choices if np.isfinite(each.cost)), key=lambda each: each.rms)
    if closest.rms < PROMISING * chosen.choices[0].rms:
        rival = _follow_ranking(search, search.fit_rival(search.moved(chosen, chosen.best.vector, closest.terms)))
        if rival.choices[0].cost < chosen.choices[0].cost:
            return search.accept(rival)
    return chosen


def _follow_ranking(search: Search, estimate: Estimate) -> Estimate:
    """Rank the models from one Jacobian, move to the winner, and rank again from there until it stays.

    A sketch of the data may point the way, but the ranking that stands is on all of it.
    """
    objective, space = search.objective, search.space
    for turn in range(MAX_RANKINGS):
        linear = objective.linearise(estimate.best, space.free(USUAL_TERMS), sketch=turn == 0)
        choices = tuple(CrossValidation(linear, objective.samples).rank_usual_terms())
        terms, free = choices[0].terms, space.free(choices[0].terms)
        estimate = replace(estimate, terms=terms, choices=choices, linear=linear)
        if not np.array_equal(free, estimate.free):
            estimate = search.moved(estimate, linear.best(free), terms)
        elif not linear.sketched:
            break
    return search.fit_rival(estimate)
