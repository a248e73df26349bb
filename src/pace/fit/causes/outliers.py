"""Finds the instants at which a joint's torque balance is far off, by least trimmed squares."""

from dataclasses import dataclass, replace

import numpy as np

from pace.arrays import Floats, Mask
from pace.fit.balance import FRICTION, Balance, Solution

LEAST_PUSH = 0.012  # rad; a torque that would move the joint by less is not set apart
CLEAR = 5.0  # times the usual residual


@dataclass(frozen=True)
class Outliers:
    balance: Balance
    found: Mask  # (joints, instants)
    rest: Solution  # of the other instants


def set_apart(balance: Balance, plain: Solution) -> Outliers | None:
    """None if `plain`, the solution of all instants, is nowhere far off.

    The trimming starts without either end of each joint's travel, and without each third of the time.
    """
    if not _beyond_noise(balance, plain, 0 * plain.misfit).any():
        return None
    place, third = balance.place, np.linspace(0, 3, len(balance.ticks), endpoint=False) // 1
    ends = (side * place > share for side in (-1, 1) for share in (0.2, 0.7))
    found, least = np.zeros_like(balance.usable), np.full(len(place), np.inf)
    for outliers in (found, *ends, *(third == each for each in range(3))):
        for _ in range(3):
            solution = replace(balance, usable=balance.usable & ~outliers).solve()
            usual = _usual(balance, solution)
            outliers = _beyond_noise(balance, solution, usual)
        found, least = np.where((usual < least)[:, None], outliers, found), np.minimum(usual, least)
    return Outliers(balance, found, replace(balance, usable=balance.usable & ~found).solve())


def _beyond_noise(balance: Balance, solution: Solution, usual: Floats) -> Mask:
    held = solution.values[:, FRICTION, None] * 2 * balance.stuck
    least = np.maximum(CLEAR * usual, LEAST_PUSH * balance.stiffness)[:, None]
    return np.asarray(balance.usable & (np.abs(solution.residual) > least + held))


def _usual(balance: Balance, solution: Solution) -> Floats:
    """The residual that a joint stays within for a third of the time, as the standard deviation of a normal one."""
    size = np.abs(solution.residual)
    order, joints = size.argsort(axis=1), np.arange(len(size))
    within = (np.take_along_axis(balance.shares, order, axis=1).cumsum(axis=1) < 1 / 3).sum(axis=1)
    return np.asarray(size[joints, order[joints, within.clip(max=size.shape[1] - 1)]] / 0.43)
