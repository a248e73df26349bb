"""How far the true values may lie from the fitted ones: by noise, and by all that the chosen model leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.actuator.terms import TERMS, members
from pace.core.arrays import Floats, Mask
from pace.dynamics import MAX_SERVO_RATE, Simulation
from pace.fit.estimate import Estimate
from pace.fit.selection import Choice, explicable, optional
from pace.fit.solver.linear import MIN_NOISE, USUAL_PULL, Linear
from pace.fit.solver.objective import Objective
from pace.fit.solver.space import SHARED
from pace.fit.structure import ablations
from pace.sim.convert import convert

SAMPLES = 400  # of each unchosen term's possible values
DRIVE_CORRELATION = 0.8  # the correlation of a term of the drives between joints, since they run one firmware
DRAWS = 32  # that are stored
AS_GOOD = 1.25  # times the error that the chosen model could still explain
STAND_IN = 0.5  # of the RMS error that a term removes
SLOWEST_DRIVE = 800.0  # Hz


@dataclass(frozen=True)
class Uncertainty:
    """Arrays have a last axis of parameters."""

    low: Floats  # the ends of the 95 % intervals
    high: Floats
    repeatability: Floats  # half of their width by noise alone, within which two fits of one motion should agree
    draws: Floats  # (draws, parameters) robots that the data allows, with the delay where the estimate has it
    position_in_doubt: bool = False
    bent_by_bound: tuple[str, ...] = ()  # the terms that would change clearly, if another value could pass its bound

    @classmethod
    def unknown(cls, objective: Objective, estimate: Estimate) -> Self:
        """Of a search that was stopped. All that is known of a value is its bounds."""
        space, vector, open_ = objective.space, estimate.best.vector, estimate.free | objective.space.unknown
        low, high = (np.where(open_, bound, vector) for bound in (space.low, space.high))
        return cls(np.minimum(low, vector), np.maximum(high, vector), high - low, np.empty((0, len(vector))))

    @classmethod
    def of(cls, objective: Objective, estimate: Estimate, random: np.random.Generator) -> Self:
        assert estimate.linear is not None
        space, vector, free = objective.space, estimate.best.vector, estimate.free
        removed = sum(lesser.rms**2 - estimate.choices[0].rms ** 2 for lesser in ablations(estimate).values())
        masked = float(np.clip(removed, 0, estimate.best.noise.systematic))  # see `_without_stand_ins`
        linear = estimate.linear.with_unexplained(objective.samples, masked, objective.usual_pull)
        noise, repeatability = (
            np.select(
                [space.unknown, estimate.dropped],
                [space.high - space.low, space.prior_range],
                problem.half_widths(vector, free),
            )
            for problem in (linear, estimate.linear.with_unexplained(objective.samples, usual_pull=0))
        )
        noise = np.maximum(noise, space.prior_range * (free & _only_rides_along(objective)))
        unchosen = list(_shifts_by_unchosen_terms(estimate, linear, objective.samples, random))
        candidates = list(_candidates(estimate, objective.usual_pull))
        same_side = [candidate for candidate in candidates if candidate.delay_position == estimate.best.delay_position]
        moves = [candidate.vector - estimate.choices[0].vector for candidate in candidates]
        moves += _without_stand_ins(estimate, estimate.best.noise.systematic + estimate.best.noise.unexplained(masked))
        moves.append(released := _beyond_bounds(estimate, linear))
        slow_drive, reach = _for_slow_drive(objective, estimate), []
        for sign in (-1, 1):
            # A robot seldom has more than two terms that go unnoticed, so each value allows for its two worst.
            by_term = np.sort(
                [0 * vector, 0 * vector, *(np.quantile(sign * shifts, 0.975, axis=0) for shifts in unchosen)], 0
            )
            by_terms = np.hypot(noise, by_term[-2:].sum(axis=0))
            by_candidate = noise + np.max(sign * np.array(moves), axis=0).clip(0)
            reach.append(np.where(free, np.maximum(by_terms, by_candidate) + (sign * slow_drive).clip(0), noise))
        low, high = np.maximum(vector - reach[0], space.low), np.minimum(vector + reach[1], space.high)

        draws = vector + _noise_draws(linear, free, noise, random)
        scenarios = [*unchosen, *((candidate.vector - estimate.choices[0].vector)[None] for candidate in same_side)]
        scenarios = [scenario for scenario in scenarios if (np.abs(scenario).max(axis=0) > noise)[free].any()]
        low, high = np.minimum(low, vector), np.maximum(high, vector)
        for draw in draws:
            shift = sum((random.choice(scenarios[at]) for at in random.permutation(len(scenarios))[:2]), 0 * vector)
            # The fitted values make up for a term only as far as their bounds let them. Beyond, the data rule it out.
            room = np.where(shift > 0, high - vector, vector - low) + noise
            draw += shift / np.max(np.abs(shift[free]) / room[free].clip(1e-12), initial=1)
        draws = np.where(free, draws.clip(low, high), np.where(space.fixed, vector, draws.clip(space.low, space.high)))
        is_bent = (
            (np.abs(released) > np.maximum(noise, np.abs(vector) / 10)) & (space.low < vector) & (vector < space.high)
        )
        return cls(
            low,
            high,
            repeatability,
            draws,
            len(same_side) < len(candidates),
            tuple(dict.fromkeys(space.term[is_bent].tolist())),
        )


def _only_rides_along(objective: Objective) -> Mask:
    """The parameters of an arm that was recorded only in a walk, which knows them no better than their prior does.

    Such a limb is moved mostly by the jolts of the base, and an IMU measures those too coarsely.
    """
    problem, column = objective.problem, objective.space.joint
    if problem.walk is None or not all(recording.on_ground for recording in problem.recordings):
        return np.zeros(len(column), dtype=bool)
    of_legs = np.concatenate([foot.columns for foot in problem.walk.stance.feet])
    return np.asarray((column != SHARED) & ~np.isin(column, of_legs))


def _shifts_by_unchosen_terms(
    estimate: Estimate, linear: Linear, samples: int, random: np.random.Generator
) -> Iterator[Floats]:
    """A term that was not chosen is not known to be zero.

    For each, `(SAMPLES, parameters)`: values of it that its prior and the data allow, with the changes by which the
    fitted ones make up for it. A value that it could imitate thereby gets a wide interval.
    """
    if estimate.screening is None:
        return
    screening, space, free = replace(estimate.screening, ties=linear.ties), linear.space, estimate.free
    variance = linear.noise.effective / screening.share + USUAL_PULL * float(np.mean(linear.unmodelled_variance))
    solution = screening.solve(free)
    for family in optional(name for name in space.terms if TERMS[name].may_go_unnoticed):
        apart = [name for name in members([family]) if TERMS[name].same_as not in estimate.terms]
        extra = space.of(apart) & screening.probed & ~free & ~estimate.dropped & ~space.idle(solution)
        if not extra.any() or family in optional(estimate.terms):
            continue
        hessian, gradient = screening.normal_equations(solution, free | extra)
        new = extra[free | extra]
        response = -np.linalg.solve(hessian[np.ix_(~new, ~new)], hessian[np.ix_(~new, new)])
        information = hessian[np.ix_(new, new)] + hessian[np.ix_(new, ~new)] @ response
        pull = gradient[new] + gradient[~new] @ response
        # A lag's column is its effect at its probe value, and that grows with the square.
        is_lag, probe, spread = space.lags[extra], space.probe_value[extra], space.unnoticed_range[extra]
        spread = np.where(is_lag, spread**2 / np.where(is_lag, probe, 1), spread) / 1.96
        term = TERMS[members([family])[0]]
        correlation = DRIVE_CORRELATION * (term.least >= 0 and not term.of_the_link and not term.of_the_stand)
        prior = spread[:, None] * np.linalg.cholesky(correlation + (1 - correlation) * np.eye(len(spread)))
        precisions, axes = np.linalg.eigh(prior.T @ information @ prior / variance)
        left, axes = 1 / (1 + precisions.clip(0)), prior @ axes
        # A mean beyond a bound shows an error of the model, and is no evidence against small values.
        bounds = (space.low - space.neutral)[extra], (space.high - space.neutral)[extra]
        mean = (-(pull / variance) @ axes * left @ axes.T).clip(*bounds)
        # A gain that the simulation's own error could make does not show on which side of neutral the term lies.
        if -pull @ mean < screening.noise.unresolved * samples:
            mean = mean * random.choice([-1, 1], (SAMPLES, 1))
        sizes = (mean + np.sqrt(left) * random.standard_normal((SAMPLES, len(left))) @ axes.T).clip(*bounds)
        sizes = np.where(is_lag, np.sqrt(np.abs(sizes * probe)), sizes)
        shifts = np.zeros((SAMPLES, len(free)))
        shifts[:, extra], shifts[:, free] = sizes, sizes @ response.T
        yield shifts


def _candidates(estimate: Estimate, usual_pull: float) -> Iterator[Choice]:
    """The other structures that fit about as well, or better.

    One that only drops terms is no other explanation, and one that only adds some counts once it has been fitted.
    The share of the error that can pull on a value can also favour a structure, and in a walk that is all of it.
    """
    for choice in estimate.choices[1:]:
        chosen = estimate.choices[0]
        if choice.delay_position == chosen.delay_position and set(choice.terms) <= set(chosen.terms):
            continue
        is_swap = choice.delay_position == chosen.delay_position and not set(chosen.terms) <= set(choice.terms)
        theirs, ours = (explicable(one.rms**2, estimate.best.noise) for one in (choice, chosen))
        if (choice.fitted or is_swap) and theirs < max(AS_GOOD, 1 + usual_pull) * ours:
            yield choice


def _without_stand_ins(estimate: Estimate, left: float) -> Iterator[Floats]:
    """A chosen term may stand in for something that the model lacks, and have bent the other values to do so.

    A stand-in leaves a good share of the systematic error that it removes, and a true term far less. So this is the way
    back to the values without each: all of it from `STAND_IN` on, and below that in proportion.
    """
    for lesser in ablations(estimate).values():
        chosen = estimate.choices[0]
        removed = max(lesser.rms**2 - chosen.rms**2, MIN_NOISE**2)
        yield min(np.sqrt(left / removed) / STAND_IN, 1) * (lesser.vector - chosen.vector)


def _beyond_bounds(estimate: Estimate, linear: Linear) -> Floats:
    """How the values would move if a joint's own could pass their bounds. One that is held bends the others."""
    space, vector, move = linear.space, estimate.best.vector, 0 * estimate.best.vector
    on_bound = (vector <= space.low) | (vector >= space.high)
    held = on_bound & space.of(name for name in space.terms if TERMS[name].optional)
    if (estimate.free & on_bound & ~held).any():
        move[estimate.free & ~held] = -np.linalg.solve(*linear.normal_equations(vector, estimate.free & ~held))
    return move


def _for_slow_drive(objective: Objective, estimate: Estimate) -> Floats:
    """How the values would change, if a drive whose rate is not stated ran no faster than `SLOWEST_DRIVE`."""
    space, best, simulation = objective.space, estimate.best, objective.mounted.simulation
    if not simulation.is_midpoint:
        return 0 * best.vector
    fast, slow = (Simulation.choose(1 / MAX_SERVO_RATE, rate) for rate in (None, SLOWEST_DRIVE))
    values = convert(space.values(best.vector), best.delay_position, space.scale.kp, space.scale.kd, fast, slow)
    return np.asarray(space.vector(values) - best.vector)


def _noise_draws(linear: Linear, free: Mask, half_widths: Floats, random: np.random.Generator) -> Floats:
    """Correlated as the linearisation has it, and as wide as the intervals."""
    draws = np.zeros((DRAWS, len(free)))
    if free.any():
        covariance = linear.spread(free)
        deviation = np.sqrt(np.diag(covariance))
        variances, axes = np.linalg.eigh(covariance / deviation / deviation[:, None])
        shocks = np.sqrt(variances.clip(0)) * random.standard_normal((DRAWS, len(variances)))
        draws[:, free] = shocks @ axes.T * half_widths[free] / 1.96
    return draws
