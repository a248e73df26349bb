"""The minimum of a quadratic within bounds. Choosing terms takes hundreds, and scipy's cost a fifth of a fit."""

import numpy as np

from pace.core.arrays import Floats

SLACK = 1e-10  # of the largest gradient


def minimise_quadratic(hessian: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    """The x in [low, high] with the least `x·hessian·x / 2 + gradient·x`, for a positive definite Hessian.

    An active-set method from x = 0, which must lie within the bounds. Every step lowers the cost.
    """

    def cost(x: Floats) -> float:
        return float(x @ (hessian @ x / 2 + gradient))

    x, held = np.zeros(len(gradient)), np.zeros(len(gradient), dtype=bool)
    for _ in range(20 * len(x) + 20):  # only rounding can use these up
        goal, rows = x * held, hessian[~held]
        goal[~held] = np.linalg.solve(rows[:, ~held], -gradient[~held] - rows @ goal)
        clipped = np.clip(goal, low, high)
        beyond = np.flatnonzero(clipped != goal)
        if not len(beyond):
            x, slope = goal, hessian @ goal + gradient
            pulled_inward = held & (np.where(x == low, -slope, slope) > SLACK * np.abs(gradient).max())
            if not pulled_inward.any():
                break
            held &= ~pulled_inward
        elif cost(clipped) < cost(x):
            x, held[beyond] = clipped, True
        else:  # go only as far as the first bound
            shares = (clipped - x)[beyond] / (goal - x)[beyond]
            first = beyond[shares == shares.min()]
            x = np.clip(x + shares.min() * (goal - x), low, high)
            x[first], held[first] = clipped[first], True
    return x
