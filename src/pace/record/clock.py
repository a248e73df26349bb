"""Mends a recording's time stamps. Where they allow two readings, the smoother motion decides."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pace.arrays import Floats, Ints
from pace.errors import InputError, Notice
from pace.record.recording import sample_period

JITTER = 0.05  # of the sample period


def longest_dropout(period: float) -> float:
    """The longest interval that a replay can bridge. Beyond it the commands are anyone's guess."""
    return max(4.5 * period, 0.02)


def _roughness(time: Floats, position: Floats) -> float:
    """How far samples lie from the line through their neighbours, scaled so that white noise scores evenly."""
    share = ((time[1:-1] - time[:-2]) / (time[2:] - time[:-2]))[:, None]
    position = np.nan_to_num(position, nan=0, posinf=0, neginf=0).clip(-1e6, 1e6)
    off = position[1:-1] - (1 - share) * position[:-2] - share * position[2:]
    return float(np.mean(np.abs(off) / np.sqrt(1 + share**2 + (1 - share) ** 2)))


def mend_order(time: Floats, position: Floats) -> tuple[Ints, Floats, list[Notice]]:
    """The rows to keep, in order, and strictly rising times for them."""
    rows = np.arange(len(time))
    notices: list[Notice] = []
    if (np.diff(time) > 0).all():
        return rows, time, notices
    _, first = np.unique(np.column_stack([time, np.nan_to_num(position)]), axis=0, return_index=True)
    if len(first) < len(rows):
        notices.append(Notice("duplicates", f"dropped {len(rows) - len(first)} samples that repeat another exactly"))
        rows = np.sort(first)
    time, position = time[rows], position[rows]
    wrong = np.flatnonzero(np.diff(time) <= 0)
    if not len(wrong):
        return rows, time, notices
    distinct, in_order = np.unique(time, return_index=True)
    if len(distinct) < max(3, len(time) / 50):
        raise InputError("its time does not advance; check that the time column is the right one")

    restamped = _restamp(time)
    if len(distinct) > 0.9 * len(time) and _roughness(distinct, position[in_order]) < _roughness(restamped, position):
        rows, restamped, action = rows[in_order], distinct, "put the samples in order of time"
    else:
        action = "kept the samples' order and mended the stamps"
    where = f"{len(wrong)} times, first at sample {wrong[0] + 1}"
    return (
        rows,
        restamped,
        [*notices, Notice("backward_stamps", f"time runs backward or repeats {where}; {action}")],
    )


def _restamp(time: Floats) -> Floats:
    """Rising times for rows that are in the right order under wrong stamps."""
    span = int(np.clip(len(time) // 8, 1, 50))
    period = abs(float(np.median(time[span:] - time[:-span]))) / span or float(np.ptp(time)) / len(time)
    steady = period * np.arange(len(time))
    # A running median passes over a stray stamp, and keeps the step that a gap or a clock's reset makes.
    drift = np.median(sliding_window_view(np.pad(time - steady, 4, mode="reflect"), 9), axis=1)
    intervals = np.diff(np.where(np.abs(time - steady - drift) > 0.5 * period, steady + drift, time))
    intervals[intervals < 0.01 * period] = period
    return np.asarray(steady[0] + drift[0] + np.concatenate([[0], np.cumsum(intervals)]))


def steady_clock(time: Floats, position: Floats) -> tuple[Floats, list[Notice]]:
    """Even times where only the stamps jitter; the stamps themselves where the sampling does."""
    period, intervals = sample_period(time), np.diff(time)
    bridged = intervals[intervals <= longest_dropout(period)] / period
    jitter = float(np.sqrt(np.mean((bridged - np.maximum(np.round(bridged), 1)) ** 2) / 2)) if len(bridged) else 0
    if jitter < JITTER / 5:
        return time, []
    readings = [_evened(time, period, dropouts) for dropouts in (False, True)]
    rising = [reading for reading in readings if (np.diff(reading) > 0).all()]
    best = min(rising, key=lambda reading: _roughness(reading, position), default=time)
    if _roughness(time, position) < 0.97 * _roughness(best, position):
        best = time
    action = (
        "the motion agrees with them, so they are kept"
        if best is time
        else "the motion does not, so they were evened out"
    )
    message = f"the stamps jitter by {jitter * period * 1e3:.2g} ms; {action}"
    return best, [Notice("jitter", message)] if jitter > JITTER or best is not time else []


def _evened(time: Floats, period: float, dropouts: bool) -> Floats:
    """The even clock nearest to the stamps, between each two gaps. `dropouts` lets samples be missing from it."""
    edges = [0, *(np.flatnonzero(np.diff(time) > longest_dropout(period)) + 1).tolist(), len(time)]
    even = time.copy()
    for first, last in pairwise(edges):
        stamps, slots = time[first:last], np.arange(last - first, dtype=float)
        if len(stamps) < 32:
            continue
        if dropouts:
            turns = (stamps - stamps[0]) / period
            phase = np.unwrap(np.angle(np.convolve(np.exp(2j * np.pi * turns), np.ones(31), mode="same")))
            slots = np.maximum.accumulate(np.round(turns - phase / (2 * np.pi)) - slots) + slots
        even[first:last] = np.polyval(np.polyfit(slots, stamps, 1), slots)
    return even
