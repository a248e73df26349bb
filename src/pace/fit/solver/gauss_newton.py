"""Gauss-Newton with Levenberg-Marquardt damping on each limb."""

from collections.abc import Callable

import numpy as np

from pace.core.arrays import Mask
from pace.fit.solver.jacobian import linearise
from pace.fit.solver.linear import MIN_NOISE, Linear
from pace.fit.solver.objective import Evaluation, Objective

MAX_ITERATIONS = 25
MAX_RETREATS = 7
SMALL_GAIN, LARGE_GAIN = 0.03, 0.2  # of the cost; a subsample of the data is enough to find a large one
FORESEEN, FORESEEN_GAIN = 0.02, 0.1  # a gain that was predicted this closely is small up to this share of the cost
SMALL_STEP = 0.003  # in resolutions
NEAR_NOISE = 3.0  # times the white noise's variance


def gauss_newton(
    objective: Objective,
    evaluation: Evaluation,
    free: Mask,
    on_step: Callable[[Evaluation], None],
    linear: Linear | None = None,
    to_beat: float = np.inf,
) -> tuple[Evaluation, Linear]:
    """Descend from `evaluation`; return the best candidate and the last linearisation.

    `linear` saves the first Jacobian. The search gives up once it cannot expect an error below `to_beat`.
    """
    space = objective.space
    damping = np.zeros(len(objective.mounted.limbs))
    is_far, negligible = True, objective.samples * MIN_NOISE**2
    for iteration in range(MAX_ITERATIONS):
        if iteration or linear is None:
            linear = linearise(objective, evaluation, free, rough=is_far)
        if linear.hopeless(free, to_beat):
            break
        if linear.share < 1 and linear.error(linear.solve(free)) > (1 - LARGE_GAIN) * evaluation.error - negligible:
            is_far, linear = False, linearise(objective, evaluation, free)
        variance = linear.noise.effective
        cost = linear.error(evaluation.vector) + variance * space.penalty(evaluation.vector, free)
        for _ in range(MAX_RETREATS):
            vector = linear.solve(free, np.append(damping, damping.min())[space.limb])
            prior = variance * space.penalty(vector, free)
            expected = cost - linear.error(vector) - prior
            reference = objective.foreseen(evaluation, linear.error(vector))
            stepped = objective.try_out(linear.best(free, vector), evaluation.delay_position, reference)
            gained = cost - stepped.error - prior
            # Each step leaves about a tenth of the distance, so one of two standard errors is the last. One that gains
            # far more than expected has joined up the windows, and so changed the residual.
            share = FORESEEN_GAIN if abs(gained - expected) < FORESEEN * expected else SMALL_GAIN
            # Near the noise, what is left of the systematic error is mostly that of windows which have yet to join up.
            blur = stepped.noise.white if stepped.noise.is_mostly_white else variance
            is_tiny = (np.abs(vector - evaluation.vector) < SMALL_STEP * space.resolution(vector)).all()
            settled = is_tiny or max(expected, gained / 2) < min(share * cost, 4 * free.sum() * blur) + negligible
            if gained > 0 or settled or linear.share < 1:
                break
            worse = stepped.errors > evaluation.errors
            damping = np.where(worse | ~worse.any(), np.maximum(20 * damping, 1e-3), damping)
        if gained <= 0 and linear.share == 1:
            break
        is_far &= bool(gained > 0 and stepped.error > min(2 * stepped.noise.white * objective.samples, to_beat))
        if gained <= 0:
            continue
        damping = np.where(stepped.errors > 1.05 * evaluation.errors, np.maximum(10 * damping, 1e-3), damping / 10)
        evaluation = _joined_up(objective, stepped) if expected > LARGE_GAIN * cost else stepped
        on_step(evaluation)
        if linear.share == 1 and (settled or gained < 0.002 * cost):
            break
    assert linear is not None
    return evaluation, linear


def _joined_up(objective: Objective, stepped: Evaluation) -> Evaluation:
    """After a large step the windows start from the measurements, whose noise then adds to the error.

    No linearisation foresees that this part will go. Where little else is left, it would make a better model look
    hopeless, so the windows are replayed from their own trajectory. A walk has none: its swings' starts are fitted.
    """
    if not len(objective.windows) or stepped.noise.total > NEAR_NOISE * stepped.noise.white:
        return stepped
    return objective.try_out(stepped.vector, stepped.delay_position, stepped.trajectory)
