"""Resets unobservable parameters to neutral, unless that raises the error."""

from dataclasses import replace

from pace.actuator.terms import TERMS
from pace.fit.estimate import ENCODER_NOISE, Estimate
from pace.fit.search import Search


def reset_unobservable(search: Search, estimate: Estimate) -> Estimate:
    """They are the optional ones about which the data says less than the prior does."""
    space, best, linear = search.space, estimate.best, estimate.linear
    assert linear is not None
    optional = space.of(name for name in space.terms if TERMS[name].optional) & ~space.refining
    unseen = optional & (linear.half_widths(best.vector, estimate.free, ENCODER_NOISE) > space.prior_range)
    free = estimate.free & ~unseen
    allowed = 0.05 * best.error + 4 * unseen.sum() * max(best.noise.effective, ENCODER_NOISE**2)
    if (
        not search.options.chooses_terms
        or not unseen.any()
        or linear.error(linear.solve(free)) - linear.error(best.vector) > allowed
    ):
        return estimate
    start, limit = search.moved(replace(estimate, free=free, dropped=unseen), linear.best(free)), best.error + allowed
    reset = search.refit(replace(start, linear=linear if start.best.error < limit else None))
    return search.accept(reset) if reset.best.error < limit else estimate
