"""The whole algorithm."""

from dataclasses import replace

from pace.dynamics import DelayPosition
from pace.fit.basins import escape_wrong_basins
from pace.fit.delay_position import choose_delay_position
from pace.fit.estimate import Estimate
from pace.fit.forward_selection import add_further_terms
from pace.fit.pooling import pool
from pace.fit.search import Search
from pace.fit.seed import first_guess
from pace.fit.selection import Terms
from pace.fit.unobservable import reset_unobservable
from pace.fit.usual_terms import choose_usual_terms
from pace.terms import USUAL_TERMS, Values


def begin(
    search: Search,
    terms: Terms,
    choose_terms: bool,
    position: DelayPosition | None,
    earlier: tuple[Values, DelayPosition] | None,
) -> Estimate:
    """A first fit of `terms`. If that leaves more than noise, `pace.fit.causes` looks for a mistake."""
    first = _sketching(search, terms, choose_terms)
    estimate = first_guess(first, terms, position, earlier)
    search.on_stage("fitting")
    return first.descend(estimate)


def complete(search: Search, estimate: Estimate, choose_terms: bool, position: DelayPosition | None) -> Estimate:
    """Go on to better terms if `choose_terms`. With no `position`, the data places the delay."""
    first = _sketching(search, estimate.terms, choose_terms)
    estimate = escape_wrong_basins(first, estimate)
    if position is None:
        estimate = choose_delay_position(first, estimate)

    if first.sketch:
        estimate = choose_usual_terms(search, estimate)
        if position is None:
            estimate = choose_delay_position(search, estimate)
    if choose_terms:
        estimate = add_further_terms(search, estimate, choose_position=position is None)
        estimate = reset_unobservable(search, estimate)
    return pool(search, estimate)


def _sketching(search: Search, terms: Terms, choose_terms: bool) -> Search:
    """A model that is only a start, for the choice among the usual terms, needs no exact fit."""
    return replace(search, sketch=choose_terms and set(terms) <= set(USUAL_TERMS))
