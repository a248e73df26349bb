"""Finds readings that repeat the one before for a few samples, although the joint was moving."""

import numpy as np

from pace.core.arrays import Floats, Mask, moving_average, noise_level, runs

_REACH = 5  # moves on either side of a repeat that show whether the joint was travelling
_SAME_TWICE = 0.28  # over the noise in counts, the chance that two readings of a still joint are equal
MIN_CATCH_UP = 0.01  # rad


def stale_rows(position: Floats, count: Floats, longest: int) -> Mask:
    """Runs of up to `longest` rows that repeat every joint's reading, while some joint is under way.

    `count` is each encoder's resolution: a slow joint repeats its reading honestly, and then moves by a count or two.
    """
    stale = np.zeros(len(position), dtype=bool)
    repeats = np.append(False, ~np.diff(position, axis=0).any(axis=1))
    spans = np.array(runs(repeats), dtype=int).reshape(-1, 2)
    first, last = spans[np.diff(spans)[:, 0] <= longest].T
    moves = np.pad(np.diff(position, axis=0) / count, ((1, 2), (0, 0)))  # row k holds the move onto reading k
    earlier, before, after, later = (np.abs(moves[rows]) for rows in (first - 2, first - 1, last, last + 1))
    noise = _noise_that_repeats(position, count, repeats)
    grain = np.maximum(3.5 * noise, 1)
    speed = np.abs(moving_average(moves, 3))
    fast = np.minimum(speed[first - 1], speed[last]) > 4 * noise
    onward = moves[first - 1] * moves[last] > 0
    # A joint that sticks slows down first, and gathers speed afterwards. A stale reading does neither.
    steady = (before > 0.5 * earlier) & (before * (last - first + 1)[:, None] > 0.3 * after) & (after > 0.7 * later)
    passes = onward & steady & fast & (np.minimum(before, after) > 1.5) & (before + after > 4.5)
    catches_up = (before > 2.5 * grain) & (after > 4.5 * grain) & (after > 1.5 * later) & (before > 0.5 * earlier)
    # As from what a driver publishes before its first reading.
    leaps = (after > 4 * np.maximum(later, grain)) & (after > MIN_CATCH_UP / count)
    unended = (last == len(position))[:, None] & (before > 2.5 * grain)
    # Noise or a turn may repeat one fine reading, but not several at once.
    several = ((np.minimum(before, after) > 2.5) & ((after > 0.7 * later) | (last - first == 1)[:, None])).sum(
        axis=1
    ) >= 3
    found = (passes | catches_up | leaps | unended).any(axis=1) | several
    for begin, end in zip(first[found], last[found], strict=True):
        stale[begin if begin > 1 else 0 : end] = True
    return stale


def _noise_that_repeats(position: Floats, count: Floats, repeats: Mask) -> Floats:
    """Each joint's noise in counts; or none, if rows repeat far more often than noise would make them by chance."""
    noise = noise_level(position) / count
    chance = np.prod(_SAME_TWICE / np.maximum(noise, _SAME_TWICE))
    return noise if repeats.sum() < 5 * chance * len(repeats) + 5 else np.zeros_like(noise)


def skipped_updates(readings: Floats, count: float) -> Mask:
    """Where one joint, read less often than it is logged, repeats itself in the middle of a stroke."""
    moves = np.diff(readings, prepend=readings[:1])
    rows = np.arange(_REACH, len(moves) - _REACH)
    stale = np.zeros(len(moves), dtype=bool)
    if not moves.any() or not len(rows):
        return stale
    around = np.stack([moves[rows + offset] for offset in range(-_REACH, _REACH + 1) if offset])
    fast = np.minimum(np.abs(around[:_REACH].sum(axis=0)), np.abs(around[_REACH:].sum(axis=0))) > 4 * _REACH * count
    in_stroke = fast & ((around >= 0).all(axis=0) | (around <= 0).all(axis=0))
    repeats, nearly = (in_stroke & (np.round(np.abs(moves[rows]) / count) == steps) for steps in (0, 1))
    # Noise and sticking make a move of one count about as often as they make none.
    if repeats.sum() > 5 * nearly.sum() + 0.01 * in_stroke.sum() + 5:
        stale[rows] = repeats
    return stale
