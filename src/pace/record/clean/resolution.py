"""Estimates an encoder's resolution from its readings."""

import numpy as np

from pace.core.arrays import Floats

_BLUR = 4  # samples over which interpolation or a short filter may spread one count
_MIN_HOPS = 5


def encoder_count(readings: Floats) -> float:
    """The size of one count; infinity if the reading never changes.

    It is the smallest move, unless the log was resampled. A creeping joint then still shows it: the reading hops by
    one size from level to level, however long it stood on each.
    """
    moves = np.diff(readings)
    smallest = float(np.abs(moves[moves != 0]).min(initial=np.inf))
    still = np.flatnonzero(moves == 0)
    leaves = np.flatnonzero(np.diff(still) > 1)
    stood = np.diff(leaves, prepend=-1)
    quick = np.diff(still)[leaves] <= _BLUR + 1
    hops = np.abs(np.diff(readings[still]))[leaves]
    hops, stood = hops[quick & (hops > 0)], stood[quick & (hops > 0)]
    if len(hops) < _MIN_HOPS:
        return smallest
    count = float(np.quantile(hops, 0.25, method="lower"))
    single_counts = np.abs(hops - count) < 0.02 * count
    if single_counts.sum() < max(_MIN_HOPS, 0.4 * len(hops)):
        return smallest
    # A ramp that is read at a low rate hops by one size too, but at even intervals.
    brief, long = np.quantile(stood[single_counts], [0.1, 0.9])
    return max(smallest, count) if long > 2 * brief + 1 else smallest
