"""A wider search for the limbs that Gauss-Newton left far from the data."""

from dataclasses import replace

from pace.fit.estimate import Estimate
from pace.fit.evolution import search_limbs
from pace.fit.search import Search

STUCK = 0.25  # of the tracking error; a limb fitted worse than this may be in the wrong basin


def escape_wrong_basins(search: Search, estimate: Estimate) -> Estimate:
    """Run CMA-ES on each such limb, and keep the result if it is clearly better."""
    objective, resampled, best = search.objective, search.objective.resampled, estimate.best
    tracking = ((resampled.commands.target - resampled.measured) ** 2 * objective.weight).sum(axis=0)
    allowed = STUCK**2 * tracking + 2 * best.noise.white * objective.weight.sum(axis=0)
    stuck = [limb for limb, joints in enumerate(objective.mounted.limbs) if best.errors[limb] > allowed[joints].sum()]
    if search.optimizer != "hybrid" or not stuck:
        return estimate
    search.on_stage("searching for a better basin")
    start, to_beat = search_limbs(objective, best, estimate.free, stuck, search.random), search.clearly_below(estimate)
    rival = search.fit_rival(replace(estimate, best=start, linear=None), to_beat)
    return search.accept(rival) if rival.best.error < to_beat else estimate
