"""The whole method."""

from pace.fit.estimate import Estimate
from pace.fit.pooling import pool
from pace.fit.search import Search
from pace.fit.solver.evolution import search_stuck_limbs
from pace.fit.structure import select_structure
from pace.fit.unobservable import reset_unobservable


def identify(search: Search, first_fit: Estimate) -> Estimate:
    """From a descent of the first guess to the final values. `pace.fit.uncertainty` gives their intervals."""
    estimate = select_structure(search, first_fit)
    if start := search_stuck_limbs(search, estimate):
        estimate = select_structure(search, search.descend(start))
    estimate = reset_unobservable(search, estimate)
    return pool(search, estimate)
