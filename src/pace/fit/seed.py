"""A first guess from the equation of motion, by linear regression and with no replay."""

import numpy as np

from pace.arrays import Floats
from pace.dynamics import DelayPosition
from pace.fit.equation import equation_of_motion
from pace.fit.estimate import Estimate
from pace.fit.objective import Objective
from pace.fit.search import Search
from pace.fit.selection import Terms
from pace.terms import TERMS, Values, total_delay

FAR_BETTER = 0.7  # of another start's squared error


def first_guess(
    search: Search, terms: Terms, position: DelayPosition | None, earlier: tuple[Values, DelayPosition] | None
) -> Estimate:
    """An earlier fit, unless the regression is far better."""
    objective, space, free = search.objective, search.space, search.space.free(terms)
    seeds = _regress(objective, position)
    objective.suit_windows_to(next(iter(seeds.values())))
    likeliest = next(iter(seeds))
    objective.weigh_imu_errors(space.start(seeds[likeliest], free), likeliest)
    starts = [(space.values(seed), each) for each, seed in seeds.items()]
    if earlier and position in (None, earlier[1]):
        starts.insert(0, earlier)
    guess = None
    for values, each in starts:
        sums = {name: total_delay(values) + space.scale.full(0) for name in terms if TERMS[name].refines}
        tried = objective.try_out(
            space.start(space.vector(objective.problem.imu_guess | values | sums), free), each, objective.measured
        )
        if guess is None or tried.error < FAR_BETTER * guess.best.error:
            guess = search.accept(Estimate(tried, terms, free, dropped=np.zeros_like(free)))
    assert guess is not None
    return guess


def _regress(objective: Objective, fixed_position: DelayPosition | None) -> dict[DelayPosition, Floats]:
    """A parameter vector for the delay on the command, then one for the torque if that explains more."""
    space, tick = objective.space, objective.tick
    delay = space.of(["delay"])
    if (delay & ~space.fixed).any():
        lags = np.unique(np.linspace(0, space.high[delay][0] / tick, 31).astype(int))
    else:
        lags = np.array([round(space.base[delay].sum() / tick)])
    equation = equation_of_motion(objective, lags)
    regressors = equation.regressors(np.eye(len(space.joints)))
    weighted = regressors * equation.weight[..., None]
    inverse = np.linalg.pinv(np.einsum("sja,sjb->jab", weighted, regressors), rcond=1e-10)
    terms = ("armature", "damping", "friction")
    highest = space.values(space.high)
    upper = np.stack([highest.get(name, 0 * space.scale.kp) for name in terms], axis=1)[..., None]

    seeds, lowest = {}, np.inf
    for position, unexplained in equation.unexplained.items():
        if fixed_position not in (None, position):
            continue
        found = inverse @ (weighted.transpose(1, 2, 0) @ unexplained.transpose(1, 0, 2))
        found[:, :3] = np.clip(found[:, :3], 0, upper)
        misfit = unexplained - (regressors.transpose(1, 0, 2) @ found).transpose(1, 0, 2)
        loss = np.einsum("sjd,sj->d", misfit**2, equation.weight / (space.scale.kp * space.scale.travel) ** 2)
        if loss.min() > 0.9 * lowest:
            continue
        best, lowest = _lowest(loss), loss.min()
        below, share = int(best), best % 1
        above = min(below + 1, len(lags) - 1)
        values = dict(zip(terms, ((1 - share) * found[..., below] + share * found[..., above]).T, strict=False))
        values["delay"] = space.scale.full(tick * np.interp(best, np.arange(len(lags)), lags))
        if objective.mounted.simulation.servo_rate:
            values["armature"] = np.maximum(values["armature"], space.scale.steady_armature(tick))
        if objective.mounted.simulation.is_midpoint:  # its own step holds the target back by half a tick
            values["delay"] = (values["delay"] - tick / 2 * (position == "command")).clip(0)
        seeds[position] = space.vector(objective.problem.imu_guess | values)
    return seeds


def _lowest(loss: Floats) -> float:
    """The index of the minimum, refined by a parabola."""
    best = int(loss.argmin())
    if not 0 < best < len(loss) - 1:
        return best
    before, at, after = loss[best - 1 : best + 2]
    return best + float(0.5 * (before - after) / max(before - 2 * at + after, 1e-300))
