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


def identify(
    search: Search,
    terms: Terms,
    choose_terms: bool,
    position: DelayPosition | None,
    earlier: tuple[Values, DelayPosition] | None,
) -> Estimate:
    """Fit `terms`, and go on to better ones if `choose_terms`. With no `position`, the data places the delay."""
    usual_terms_follow = choose_terms and set(terms) <= set(USUAL_TERMS)
    first = replace(search, sketch=usual_terms_follow)  # a model that is only a start needs no exact fit

    estimate = first_guess(first, terms, position, earlier)
    search.on_stage("fitting")
    estimate = first.descend(estimate)
    estimate = escape_wrong_basins(first, estimate)
    if position is None:
        estimate = choose_delay_position(first, estimate)

    if usual_terms_follow:
        estimate = choose_usual_terms(search, estimate)
        if position is None:
            estimate = choose_delay_position(search, estimate)
    if choose_terms:
        estimate = add_further_terms(search, estimate, choose_position=position is None)
        estimate = reset_unobservable(search, estimate)
    return pool(search, estimate)
