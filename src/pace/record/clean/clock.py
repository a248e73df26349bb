"""Mends a recording's time stamps. Where they allow two readings, the smoother motion decides."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pace.core.arrays import Floats, Ints
from pace.errors import InputError, Notice
from pace.record.clean.spikes import MIN_SPIKE
from pace.record.recording import Commands, sample_period

JITTER = 0.05  # of the sample period
LONGEST_STALL = 0.5  # s


def longest_dropout(period: float) -> float:
    """The longest interval that a replay can bridge. Beyond it the commands are anyone's guess."""
    return max(4.5 * period, 0.02)


def _roughness(time: Floats, position: Floats) -> float:
    """How far samples lie from the line through their neighbours, scaled so that white noise scores evenly."""
    share = ((time[1:-1] - time[:-2]) / (time[2:] - time[:-2]))[:, None]
    position = np.nan_to_num(position, nan=0, posinf=0, neginf=0).clip(-1e6, 1e6)
    off = position[1:-1] - (1 - share) * position[:-2] - share * position[2:]
    # The cap keeps a few spikes from deciding.
    return float(np.mean(np.minimum(np.abs(off) / np.sqrt(1 + share**2 + (1 - share) ** 2), MIN_SPIKE)))


def mend_order(time: Floats, position: Floats) -> tuple[Ints, Floats, list[Notice]]:
    """The rows to keep, in order, and strictly rising times for them."""
    rows, notices = np.arange(len(time)), []
    if np.mean(np.diff(time) < 0) > 9 * np.mean(np.diff(time) > 0):
        rows = rows[::-1]
        notices.append(Notice("backward_stamps", "time runs backward throughout; read it from its last sample"))
    time = time[rows]
    for mend in (_mend_steps, _drop_stray_ends, _mend_stalls):
        kept, time, found = mend(time, position[rows])
        rows, notices = rows[kept], notices + found
    return rows, time, notices


def _mend_steps(time: Floats, position: Floats) -> tuple[Ints, Floats, list[Notice]]:
    rows = np.arange(len(time))
    if (np.diff(time) > 0).all():
        return rows, time, []
    distinct = np.unique(time)
    unique = np.sort(np.unique(np.column_stack([time, np.nan_to_num(position)]), axis=0, return_index=True)[1])
    if len(distinct) < max(3, len(unique) / 50):
        raise InputError("its time does not advance at most samples; check the time column, and its number of digits")
    if (np.diff(time) >= 0).all() and len(distinct) < 0.9 * len(unique):
        message = f"{len(time)} samples share {len(distinct)} stamps; spread them evenly. Log time with more digits"
        return rows, _spread_ties(time), [Notice("coarse_stamps", message)]

    repeats = len(rows) - len(unique)
    notices = [Notice("duplicates", f"dropped {repeats} samples that repeat another exactly")] if repeats else []
    rows, time, position = unique, time[unique], position[unique]
    wrong = np.flatnonzero(np.diff(time) <= 0)
    if not len(wrong):
        return rows, time, notices
    in_order, restamped = np.unique(time, return_index=True)[1], _restamp(time)
    if len(distinct) > 0.9 * len(time) and _roughness(distinct, position[in_order]) < _roughness(restamped, position):
        rows, restamped, action = rows[in_order], distinct, "put the samples in order of time"
    else:
        action = "kept the samples' order and mended the stamps"
    message = f"time runs backward or repeats {len(wrong)} times, first at sample {wrong[0] + 1}; {action}"
    return rows, restamped, [*notices, Notice("backward_stamps", message)]


def _spread_ties(time: Floats) -> Floats:
    """Spread the rows that share a stamp over one tick of the coarse clock that made it."""
    stamps, first, which, sharing = np.unique(time, return_index=True, return_inverse=True, return_counts=True)
    tick = np.minimum(np.diff(stamps, append=np.inf), np.median(np.diff(stamps)))
    # The recording begins and ends in the middle of a tick.
    sharing[[0, -1]] = np.maximum(sharing[[0, -1]], np.median(sharing))
    first[0] = first[1] - sharing[0]
    return np.asarray(time + (np.arange(len(time)) - first[which]) * (tick / sharing)[which])


def _drop_stray_ends(time: Floats, _: Floats) -> tuple[Ints, Floats, list[Notice]]:
    """A first or last stamp far from all others would falsify the duration, and where `start` counts from."""
    span = time[-2] - time[1]
    rows = np.arange(int(time[1] - time[0] > span), len(time) - int(time[-1] - time[-2] > span))
    message = "its first or last stamp lies far from all the others; that sample is left out"
    return rows, time[rows], [Notice("gap", message)] if len(rows) < len(time) else []


def _restamp(time: Floats) -> Floats:
    """Rising times for rows that are in the right order under wrong stamps."""
    span = int(np.clip(len(time) // 8, 1, 50))
    period = abs(float(np.median(time[span:] - time[:-span]))) / span or float(np.ptp(time)) / len(time)
    steady = period * np.arange(len(time))
    # A running median passes over a stray stamp, and keeps the step that a gap or a clock's reset makes.
    drift = np.median(sliding_window_view(np.pad(time - steady, 4, mode="reflect"), 9), axis=1)
    intervals = np.diff(np.where(np.abs(time - steady - drift) > 0.5 * period, steady + drift, time))
    # A reset moves every later stamp. Jitter moves none, or its corrections would add up to a slower clock.
    intervals[intervals < -period] = period
    mended, least = drift[0] + np.concatenate([[0], np.cumsum(intervals)]), 0.1 * steady
    return np.asarray(np.maximum.accumulate(mended - least) + least)


def unbunched(time: Floats) -> Floats:
    """The times of a regular stream, with what queued up behind each stall put back into the stall."""
    intervals = np.diff(time)
    if len(intervals) < 32:
        return time
    period = float(np.median([part.mean() for part in np.array_split(intervals, 8)]))
    spread, bunched = time.copy(), min(period / 4, 1e-3)
    for first in np.flatnonzero((intervals > 2.5 * period) & (intervals < LONGEST_STALL)) if period > 0 else ():
        ahead = time[first + 1 : first + 2 + round(2 * intervals[first] / period)] - time[first]
        for count in np.flatnonzero(ahead < period * (np.arange(len(ahead)) + 1.5))[:1] + 1:
            if np.median(np.diff(ahead[:count])) < bunched:
                spread[first : first + count + 1] = np.linspace(spread[first], time[first + count], count + 1)
    queued = int(np.argmin(intervals < bunched))  # before the recording began
    spread[:queued] = spread[queued] - period * np.arange(queued, 0, -1)
    return spread


def _mend_stalls(time: Floats, position: Floats) -> tuple[Ints, Floats, list[Notice]]:
    """`unbunched` times, if the motion agrees with them."""
    rows, spread = np.arange(len(time)), unbunched(time)
    if (spread == time).all() or _roughness(time, position) <= _roughness(spread, position):
        return rows, time, []
    message = f"samples were stamped in bursts, up to {(time - spread).max() * 1e3:.0f} ms late; they were spread out"
    return rows, spread, [Notice("jitter", message)]


def stamp_jitter(time: Floats) -> float:
    """The RMS by which stamps stray from an even clock, in s."""
    period, intervals = sample_period(time), np.diff(time)
    bridged = intervals[intervals <= longest_dropout(period)] / period
    strays = bridged - np.maximum(np.round(bridged), 1)
    return period * float(np.sqrt(np.mean(strays**2) / 2)) if len(bridged) else 0.0


def steady_clock(time: Floats, position: Floats) -> tuple[Floats, list[Notice]]:
    """Even times where only the stamps jitter; the stamps themselves where the sampling does."""
    period, intervals = sample_period(time), np.diff(time)
    jitter = stamp_jitter(time) / period
    if jitter < JITTER / 5:
        return time, []
    readings = [_evened(time, period, dropouts) for dropouts in (False, True)]
    rising = [reading for reading in readings if (np.diff(reading) > 0).all()]
    best = min(rising, key=lambda reading: _roughness(reading, position), default=time)
    # Where the motion hardly tells, stamps that are nearly all exact have the benefit of the doubt.
    exact = np.mean(np.abs(intervals - np.median(intervals)) < 0.005 * period) > 0.85
    if _roughness(time, position) < (1.03 if exact else 0.97) * _roughness(best, position):
        best = time
    action = (
        "the motion agrees with them, so they are kept" if best is time else "they were evened out to fit the motion"
    )
    message = f"the stamps jitter by {jitter * period * 1e3:.2g} ms; {action}"
    return best, [Notice("jitter", message)] if jitter > JITTER or best is not time else []


def steady_commands(commands: Commands) -> tuple[Commands, list[Notice]]:
    """A `steady_clock` for a stream whose targets all change in every message, and so show when each was made."""
    changes = np.diff(commands.target, axis=0) != 0
    moving = changes.any(axis=1)
    if moving.sum() < 32 or not (np.diff(commands.time) > 0).all():
        return commands, []
    if changes[moving][:, changes.any(axis=0)].mean() < 0.9 or (moving[1:] & moving[:-1]).sum() < 0.9 * moving.sum():
        return commands, []
    time, notices = steady_clock(commands.time, commands.target)
    about = [replace(notice, message=f"among the commands, {notice.message}") for notice in notices]
    return Commands(time, commands.target), about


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
        line = np.polyval(np.polyfit(slots, stamps, 1), slots)
        even[first:last] = line + _wander(stamps - line, period)
    return even


def _wander(offsets: Floats, period: float) -> Floats:
    """The slow part of the stamps' offsets from an even clock, if jitter cannot explain it: the rate did vary."""
    blocks = np.array_split(np.arange(len(offsets)), max(1, len(offsets) // 64))
    means = np.array([offsets[rows].mean() for rows in blocks])
    if np.abs(means).max() < max(0.25 * period, 2 * np.median([offsets[rows].std() for rows in blocks])):
        return np.zeros_like(offsets)
    centres = np.array([rows.mean() for rows in blocks])
    at, offset = (np.pad(series, 1, mode="reflect", reflect_type="odd") for series in (centres, means))
    return np.asarray(np.interp(np.arange(len(offsets)), at, offset))
