"""Finds readings that no joint could have produced: spikes, jumps, and two streams shuffled together."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pace.core.arrays import Floats, Ints, Mask

MIN_SPIKE = 0.03  # rad; a smaller one weighs little in a fit, and a logger's timing makes many
MIN_JUMP = 0.3  # rad
WIDEST_SPIKE = 5  # samples
_REACH = 15  # samples on either side that show how rough the motion is


def spikes_and_jumps(readings: Floats, slots: Floats) -> tuple[Mask, list[int]]:
    """One joint's samples that leave its path and come back, and those at which it leaves for good.

    `slots` holds the sample periods between each two readings; infinity across a gap.
    """
    spikes, jumps = np.zeros(len(readings), dtype=bool), []
    at, excess = _odd_moves(np.diff(readings), slots)
    breaks = np.flatnonzero(np.diff(at) > WIDEST_SPIKE) + 1
    for moves, sizes in zip(np.split(at, breaks), np.split(excess, breaks), strict=True) if len(at) else ():
        away, after = np.abs(np.cumsum(sizes)), int(moves[0]) + 1
        if away[-1] < 0.25 * away.max():
            for first, last, off in zip(moves, moves[1:], away, strict=False):
                spikes[first + 1 : last + 1] = off > MIN_SPIKE
        elif len(moves) > 1:
            continue  # a step response, sampled slowly
        elif after <= WIDEST_SPIKE:
            spikes[:after] = True
        elif after >= len(readings) - WIDEST_SPIKE:
            spikes[after:] = True
        elif away[0] > MIN_JUMP:
            jumps.append(after)
    return spikes, jumps


def _odd_moves(moves: Floats, slots: Floats) -> tuple[Ints, Floats]:
    """The moves that lie far from their neighbours' speed, and by how much."""
    speed = np.pad(moves / slots, _REACH, mode="reflect")
    sudden = np.abs(np.diff(speed))[_REACH - 1 : len(speed) - _REACH] > MIN_SPIKE / 2
    at = np.flatnonzero((sudden[:-1] | sudden[1:]) & np.isfinite(slots))
    around = sliding_window_view(speed, 2 * _REACH + 1)[at]
    usual = np.median(around[:, _REACH - 3 : _REACH + 4], axis=1)
    roughness = np.median(np.abs(np.diff(around, axis=1)), axis=1)
    excess = moves[at] - usual * slots[at]
    # A stamp that is one period off moves a reading by one usual move, and is no spike.
    odd = np.abs(excess) > np.maximum(MIN_SPIKE, slots[at] * np.maximum(10 * roughness, 2 * np.abs(usual)))
    return at[odd], excess[odd]


def zigzag(position: Floats, period: float) -> Mask:
    """Stretches in which readings leap back and forth, faster than any joint can, at most samples."""
    moves = np.diff(position, axis=0)
    leaps = np.abs(moves) > max(2 * MIN_SPIKE, 25 * period)
    turns = np.pad((leaps[:-1] & leaps[1:] & (moves[:-1] * moves[1:] < 0)).any(axis=1), 1)
    window = np.ones(min(2 * _REACH + 1, len(turns)))
    dense = np.convolve(turns, window, mode="same") > _REACH / 2
    return np.convolve(dense, window, mode="same") > 0
