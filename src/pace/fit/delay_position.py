"""Whether the delay lies ahead of the PD law, on the command, or behind it, on the torque."""

from dataclasses import replace

import numpy as np

from pace.arrays import Floats
from pace.fit.estimate import Estimate
from pace.fit.search import CLEAR_SHARE, Search
from pace.fit.selection import Terms
from pace.sim.convert import with_delay_moved
from pace.terms import Values, total_delay

SHORT = 0.75  # of the sample period
UNDECIDED = 4.0  # effective noise variances, within which the other position cannot be ruled out


def choose_delay_position(search: Search, estimate: Estimate) -> Estimate:
    """The delay is on the command, unless the torque is clearly better. A position that is as good is noted."""
    objective, best = search.objective, estimate.best
    values = search.space.values(best.vector)
    if not total_delay(values).any():
        return estimate
    search.on_stage("trying the other delay position")
    rival = with_other_delay_position(search, estimate, estimate.terms)
    suspect = _lacks_damping(values)
    to_beat = search.clearly_below(estimate, share=0 if suspect else _clear_share(search, values))
    if best.delay_position == "torque" and not _lacks_damping(search.space.values(rival.best.vector)):
        to_beat = 2 * best.error - to_beat
    # Where the two hardly differ, a refit cannot gain more than the change along the present
    # residual allows. That often saves the rival's Jacobian.
    residual = objective.residual(best.trajectory)
    change = objective.residual(rival.best.trajectory) - residual
    hopeless = np.vdot(change, change) < 0.1 * best.error and best.error + 2 * np.vdot(residual, change) >= to_beat
    vector, error = rival.best.vector, rival.best.error
    if suspect or not hopeless:
        rival = search.fit_rival(rival, to_beat)
        if rival.best.error < to_beat:
            return search.accept(_noting(search, rival, best.vector, best.error))
        assert rival.linear is not None
        vector = rival.linear.solve(rival.free)
        error = rival.linear.error(vector)
    return _noting(search, estimate, vector, error)


def _clear_share(search: Search, values: Values) -> float:
    """A PD law at the log's own rate, taken for a fast one, looks a little like a torque delay of half a sample."""
    problem = search.objective.problem
    short = total_delay(values).max() < SHORT * max(each.period for each in problem.recordings)
    return 3 * CLEAR_SHARE if short and problem.mounted.simulation.is_midpoint else CLEAR_SHARE


def _lacks_damping(values: Values) -> bool:
    """Damping that would go below zero is how a torque delay looks from the command's side."""
    return "damping" in values and bool(np.mean(values["damping"] == 0) > 0.25)


def _noting(search: Search, estimate: Estimate, other: Floats, error: float) -> Estimate:
    """With the other position's values, if its `error` does not rule them out."""
    best, unresolved = (
        estimate.best,
        (estimate.best.noise.unresolved - estimate.best.noise.from_imu) * search.objective.samples,
    )
    undecided = error < best.error + UNDECIDED * best.noise.effective + unresolved
    return replace(estimate, other_position=search.space.values(other - best.vector) if undecided else {})


def with_other_delay_position(search: Search, estimate: Estimate, terms: Terms) -> Estimate:
    """The values of `terms` that move most like the estimate, with the delay on the other side."""
    space, position = search.space, estimate.best.delay_position
    # A velocity filter takes up a part of the change only where it is fitted.
    idle = set(space.term[space.lagging]) - set(space.term[space.free(terms)])
    values = {name: each for name, each in space.values(estimate.best.vector).items() if name not in idle}
    vector = space.vector(with_delay_moved(values, position, space.scale.kp, space.scale.kd))
    return search.moved(estimate, vector, terms, "torque" if position == "command" else "command")
