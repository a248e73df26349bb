"""Finds the instants at which a joint's torque balance is far off, by least trimmed squares."""

from dataclasses import dataclass, replace

import numpy as np

from pace.arrays import Floats, Mask
from pace.fit.causes.balance import FRICTION, Balance, Solution

LEAST_PUSH = 0.012  # rad; a torque that would move the joint by less is not set apart
CLEAR = 5.0  # times the usual residual
TURNS = 5


@dataclass(frozen=True)
class Outliers:
    balance: Balance
    found: Mask  # (joints, instants)
    rest: Solution  # of the other instants


def set_apart(balance: Balance, plain: Solution) -> Outliers | None:
    """None if `plain`, the solution of all instants, is nowhere far off.

    The trimming starts without either end of each joint's travel, and without each third of the time.
    """
    if not _beyond_noise(balance, plain, 0 * plain.misfit, 1.5 * LEAST_PUSH).any():
        return None
    place, third = balance.place, np.linspace(0, 3, len(balance.instants.ticks), endpoint=False) // 1
    ends = (side * place > share for side in (-1, 1) for share in (0.2, 0.7))
    found, least = np.zeros_like(balance.usable), np.full(len(place), np.inf)
    for outliers in (_worse_half(balance, plain), *ends, *(third == each for each in range(3))):
        for turn in range(TURNS):
            solution = replace(balance, usable=balance.usable & ~outliers).solve()
            usual = _usual(balance, solution)
            outliers = _worse_half(balance, solution) if turn < TURNS - 2 else _beyond_noise(balance, solution, usual)
        found, least = np.where((usual < least)[:, None], outliers, found), np.minimum(usual, least)
    return Outliers(balance, found, replace(balance, usable=balance.usable & ~found).solve())


def _beyond_noise(balance: Balance, solution: Solution, usual: Floats, push: float = LEAST_PUSH) -> Mask:
    held = solution.values[:, FRICTION, None] * 2 * balance.stuck
    least = np.maximum(CLEAR * usual, push * balance.stiffness)[:, None]
    return np.asarray(balance.usable & (np.abs(solution.residual) > least + held))


def _worse_half(balance: Balance, solution: Solution) -> Mask:
    return np.asarray(np.abs(solution.residual) > _quantile(balance, solution, 0.45)[:, None])


def _usual(balance: Balance, solution: Solution) -> Floats:
    """The standard deviation of a normal residual whose smallest quarter is this one's."""
    return _quantile(balance, solution, 0.25) / 0.32


def _quantile(balance: Balance, solution: Solution, share: float) -> Floats:
    size = np.abs(solution.residual)
    order, joints = size.argsort(axis=1), np.arange(len(size))
    within = (np.take_along_axis(balance.shares, order, axis=1).cumsum(axis=1) < share).sum(axis=1)
    return np.asarray(size[joints, order[joints, within.clip(max=size.shape[1] - 1)]])
