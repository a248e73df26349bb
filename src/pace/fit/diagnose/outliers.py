"""Finds the windows at which a joint's regression is far off, by least trimmed squares."""

from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.fit.inverse_dynamics import FRICTION, InverseDynamics, Solution

MIN_PUSH = 0.012  # rad; a torque that would move the joint by less is not set apart
CLEAR = 5.0  # times the usual residual
TURNS = 5
SERVO_LOSS = 0.7  # of its torque, which a small servo's gear may swallow. The regression has no term for that


@dataclass(frozen=True)
class Outliers:
    regression: InverseDynamics
    found: Mask  # (joints, windows)
    rest: Solution  # of the other windows


def set_apart(regression: InverseDynamics, plain: Solution) -> Outliers | None:
    """None if `plain`, the solution of all windows, is nowhere far off.

    The trimming starts without either end of each joint's travel, and without each third of the time.
    """
    if not _beyond_noise(regression, plain, 0 * plain.misfit, 1.5 * MIN_PUSH).any():
        return None
    place, third = regression.place, np.linspace(0, 3, len(regression.windows.ticks), endpoint=False) // 1
    ends = (side * place > share for side in (-1, 1) for share in (0.2, 0.7))
    found, least = np.zeros_like(regression.usable), np.full(len(place), np.inf)
    for outliers in (_worse_half(regression, plain), *ends, *(third == number for number in range(3))):
        for turn in range(TURNS):
            solution = replace(regression, usable=regression.usable & ~outliers).solve()
            usual = _usual(regression, solution)
            outliers = (
                _worse_half(regression, solution) if turn < TURNS - 2 else _beyond_noise(regression, solution, usual)
            )
        found, least = np.where((usual < least)[:, None], outliers, found), np.minimum(usual, least)
    return Outliers(regression, found, replace(regression, usable=regression.usable & ~found).solve())


def _beyond_noise(regression: InverseDynamics, solution: Solution, usual: Floats, push: float = MIN_PUSH) -> Mask:
    held = solution.values[:, FRICTION, None] * 2 * regression.stuck
    if regression.problem.servos:
        held = held + SERVO_LOSS * np.abs(regression.drive[..., solution.delay])
    least = np.maximum(CLEAR * usual, push * regression.stiffness)[:, None]
    return np.asarray(regression.usable & (np.abs(solution.residual) > least + held))


def _worse_half(regression: InverseDynamics, solution: Solution) -> Mask:
    return np.asarray(np.abs(solution.residual) > _quantile(regression, solution, 0.45)[:, None])


def _usual(regression: InverseDynamics, solution: Solution) -> Floats:
    """The standard deviation of a normal residual whose smallest quarter is this one's."""
    return _quantile(regression, solution, 0.25) / 0.32


def _quantile(regression: InverseDynamics, solution: Solution, share: float) -> Floats:
    size = np.abs(solution.residual)
    order, joints = size.argsort(axis=1), np.arange(len(size))
    within = (np.take_along_axis(regression.shares, order, axis=1).cumsum(axis=1) < share).sum(axis=1)
    return np.asarray(size[joints, order[joints, within.clip(max=size.shape[1] - 1)]])
