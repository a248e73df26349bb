"""Array types and run lengths. Arrays are `(..., joints)`, in SI units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The half-open index range of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def sliced(index: Ints) -> Ints | slice:
    """The same index as a slice, which is faster, if it is one."""
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index


def interpolate(at: Floats, time: Floats, values: Floats) -> Floats:
    """Each column of `values`, linear between samples and constant beyond the ends."""
    return np.column_stack([np.interp(at, time, column) for column in values.T])


def moving_average(values: Floats, reach: int) -> Floats:
    """The mean of each row with the `reach` rows on either side. The first and last rows repeat beyond the ends."""
    sums = np.pad(values, ((reach + 1, reach), (0, 0)), mode="edge").cumsum(axis=0)
    return np.asarray((sums[2 * reach + 1 :] - sums[: len(values)]) / (2 * reach + 1))


def smoothed(values: Floats, reach: int) -> Floats:
    """Three moving averages, which are nearly a Gaussian."""
    for _ in range(3):
        values = moving_average(values, reach)
    return values


def noise_level(values: Floats) -> Floats:
    """Each column's white noise, as a standard deviation, from differences that cancel smooth motion."""
    if len(values) < 8:
        return np.zeros(values.shape[1])
    return np.asarray(1.4826 * np.median(np.abs(np.diff(values, n=4, axis=0)), axis=0) / np.sqrt(70))


def latest(at: Floats, time: Floats) -> Ints:
    """For each instant, the index of the last sample at or before it; the first where there is none."""
    return np.maximum(np.searchsorted(time, at, side="right") - 1, 0)


def rounded(value: float, digits: int = 2) -> float:
    """To so many significant digits."""
    return float(f"{value:.{digits}g}")
