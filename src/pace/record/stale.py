"""Finds readings that repeat an older one although the joint was moving."""

import numpy as np

from pace.arrays import Floats, Mask, runs

_REACH = 5  # moves on either side of a repeat that show whether the joint was travelling


def stale_rows(position: Floats, target: Floats, least_run: int) -> Mask:
    """Runs of at least `least_run` rows in which all of these columns stand still, and should not."""
    moves = np.abs(np.diff(position, axis=0, prepend=position[:1], append=position[-1:]))
    # In encoder counts: a slow joint repeats its reading honestly, and then moves by a count or two.
    count = np.where(moves > 0, moves, np.inf).min(axis=0)
    size, counts = moves.max(axis=1), (moves / count).max(axis=1)
    restless = (counts > 2.5).mean() > 0.2
    stale = np.zeros(len(position), dtype=bool)
    for first, last in runs(size[1:-1] == 0):
        first, last = first + 1, last + 1
        if last - first < least_run:
            continue
        if last == len(position):
            stale[first:] = counts[first - 1] > 2.5 and np.ptp(target[first:], axis=0).max() > 0.05
            continue
        jumps = size[last] > 4 * size[last + 1] and size[last] > 0.01
        moving = least_run == 1 and counts[last] > 1.5 and size[last] > 0.7 * size[last + 1]
        if first == 1:  # what a driver publishes before its first reading
            stale[:last] = jumps
        else:
            stale[first:last] = jumps or (moving and (counts[first - 1] > 2.5 or restless))
    return stale


def skipped_updates(readings: Floats) -> Mask:
    """Where one joint, read less often than it is logged, repeats itself in the middle of a stroke."""
    moves = np.diff(readings, prepend=readings[0])
    rows = np.arange(_REACH, len(moves) - _REACH)
    stale = np.zeros(len(moves), dtype=bool)
    if not moves.any() or not len(rows):
        return stale
    count = np.abs(moves[moves != 0]).min()
    around = np.stack([moves[rows + offset] for offset in range(-_REACH, _REACH + 1) if offset])
    fast = np.minimum(np.abs(around[:_REACH].sum(axis=0)), np.abs(around[_REACH:].sum(axis=0))) > 4 * _REACH * count
    in_stroke = fast & ((around >= 0).all(axis=0) | (around <= 0).all(axis=0))
    repeats, nearly = (in_stroke & (np.round(np.abs(moves[rows]) / count) == steps) for steps in (0, 1))
    # Noise and sticking make a move of one count about as often as they make none.
    if repeats.sum() > 5 * nearly.sum() + 0.01 * in_stroke.sum() + 5:
        stale[rows] = repeats
    return stale
