"""A wider search, by CMA-ES, for the limbs that Gauss-Newton left far from the data."""

from dataclasses import replace

import numpy as np

from pace.fit.estimate import Estimate
from pace.fit.search import Search
from pace.fit.solver.cma_es import search_limbs
from pace.fit.solver.linear import USUAL_MISFIT

STUCK = 0.25  # of the tracking error; a limb fitted worse than this may be in the wrong basin
MIN_GAIN = 0.05  # of the error


def search_stuck_limbs(search: Search, estimate: Estimate) -> Estimate | None:
    """A start with clearly less error, if there is one.

    With named terms, only a gross error calls for it. Once the data has chosen them, so does any that a sound fit of a
    real robot would not leave.
    """
    objective, resampled, best = search.objective, search.objective.resampled, estimate.best
    samples = objective.by_limb(objective.weight.sum(axis=0))
    allowed = STUCK**2 * objective.by_limb(
        ((resampled.commands.target - resampled.measured) ** 2 * objective.weight).sum(axis=0)
    )
    if search.options.chooses_terms:
        allowed = np.minimum(allowed, USUAL_MISFIT**2 * samples)
    allowed = allowed + 2 * best.noise.white * samples
    if (best.errors > allowed).any():
        floor = objective.timing_floor**2 + objective.friction_floor(best) ** 2
        allowed = allowed + 2 * objective.by_limb(floor * objective.weight.sum(axis=0))
    stuck = np.flatnonzero(best.errors > allowed).tolist()
    if search.options.optimizer != "hybrid" or not stuck:
        return None
    search.on_stage("searching for a better basin")
    found = search_limbs(objective, best, estimate.free, stuck, search.random)
    refit = search.refit(replace(estimate, best=found, linear=None), to_beat := (1 - MIN_GAIN) * best.error)
    return refit if refit.best.error < to_beat else None
