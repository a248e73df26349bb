"""Gauss-Newton with Levenberg-Marquardt damping on each limb."""

from collections.abc import Callable

import numpy as np

from pace.arrays import Mask
from pace.fit.linear import Linear
from pace.fit.objective import Objective, Trial

MAX_ITERATIONS = 25
MAX_RETREATS = 7
SMALL_GAIN = 0.03  # of the cost
SMALL_STEP = 0.003  # in resolutions


def gauss_newton(
    objective: Objective,
    trial: Trial,
    free: Mask,
    on_step: Callable[[Trial], None],
    linear: Linear | None = None,
    to_beat: float = np.inf,
) -> tuple[Trial, Linear]:
    """Descend from `trial`; return the best trial and the last linearisation.

    `linear` saves the first Jacobian. The search gives up once it cannot expect an error below `to_beat`.
    """
    space = objective.space
    damping = np.zeros(len(objective.rig.limbs))
    for iteration in range(MAX_ITERATIONS):
        if iteration or linear is None:
            linear = objective.linearise(trial, free)
        if linear.hopeless(free, to_beat):
            break
        variance = linear.noise.effective
        cost = linear.error(trial.vector) + variance * space.penalty(trial.vector, free)
        for _ in range(MAX_RETREATS):
            vector = linear.solve(free, np.append(damping, damping.min())[space.limb])
            prior = variance * space.penalty(vector, free)
            expected = cost - linear.error(vector) - prior
            # Each step leaves about a tenth of the distance, so one of two standard errors is the last.
            settled = expected < min(SMALL_GAIN * cost, 4 * free.sum() * variance) or bool(
                (np.abs(vector - trial.vector) < SMALL_STEP * space.resolution(vector)).all()
            )
            stepped = objective.try_out(
                space.curved(linear.origin, vector, free), trial.delay_position, trial.trajectory
            )
            gained = cost - stepped.error - prior
            if gained > 0 or settled:
                break
            worse = stepped.errors > trial.errors
            damping = np.where(worse | ~worse.any(), np.maximum(20 * damping, 1e-3), damping)
        if gained <= 0:
            break
        damping = np.where(stepped.errors > 1.05 * trial.errors, np.maximum(10 * damping, 1e-3), damping / 10)
        trial = stepped
        on_step(trial)
        if settled or gained < 0.002 * cost:
            break
    assert linear is not None
    return trial, linear
