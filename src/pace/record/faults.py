"""Finds what in a recording is not the robot's dynamics: stale samples, gaps and idle ends."""

from dataclasses import replace

import numpy as np

from pace.arrays import Floats, Mask, interpolate, runs
from pace.errors import Notice, listing
from pace.record.clock import longest_dropout
from pace.record.recording import Commands, Recording

RARE = 0.02  # lone stale samples, up to this share, are an ordinary logger's; they still count in an error
FROZEN = 0.05  # s for which one joint must repeat itself before that counts
IDLE = 0.75  # s without a new target at either end
LONG_IDLE = 2.0  # s; beyond this it would dilute a reported error
LEAST_MOTION = 2.0  # s; a shorter run may be one step response, whose still target is no idleness
UNPOWERED = 0.3  # rad between a still joint and its target, past which the drive must be off


def mark_faults(recording: Recording) -> Recording:
    for mark in (_mark_stale, _mark_gaps, _mark_idle_ends):
        recording = mark(recording)
    return recording


def _stale_rows(position: Floats, target: Floats, least_run: int) -> Mask:
    """Rows that repeat the one before although the robot was moving."""
    moves = np.abs(np.diff(position, axis=0, prepend=position[:1], append=position[-1:]))
    # In encoder counts: a slow joint repeats its reading honestly, and then moves by a count or two.
    count = np.where(moves > 0, moves, np.inf).min(axis=0)
    size, counts = moves.max(axis=1), (moves / count).max(axis=1)
    stale = np.zeros(len(position), dtype=bool)
    for first, last in runs(size[1:-1] == 0):
        first, last = first + 1, last + 1
        if last - first < least_run:
            continue
        if last == len(position):
            stale[first:] = counts[first - 1] > 2.5 and np.ptp(target[first:], axis=0).max() > 0.05
        else:
            jumps = size[last] > 4 * size[last + 1] and size[last] > 0.01
            moving = least_run == 1 and counts[last] > 1.5 and size[last] > 0.7 * size[last + 1]
            stale[first:last] = jumps or (
                moving and (counts[first - 1] > 2.5 or (counts > 2.5).mean() > 0.2) and first > 1
            )
    return stale


def _mark_stale(recording: Recording) -> Recording:
    position, target = recording.position, recording.target
    stale, frozen = _stale_rows(position, target, 1), []
    for column, joint in enumerate(recording.joints):
        alone = _stale_rows(position[:, [column]], target[:, [column]], max(3, round(FROZEN / recording.period)))
        frozen += [joint] if (alone & ~stale).any() else []
        stale = stale | alone
    if not stale.any():
        return recording
    longest = max(last - first for first, last in runs(stale))
    rare = stale.mean() <= RARE and longest <= 2
    message = (
        f"{stale.sum()} samples ({stale.mean():.1%}) are stale: they repeat the reading before while the robot moves"
        + (f", for up to {longest * recording.period:.2g} s" if longest > 2 else "")
        + (f" (frozen: {listing(frozen, 4)})" if frozen else "")
        + "; they are not fitted"
    )
    notices = (*recording.notices, Notice("stale", message))
    return replace(recording, trusted=~stale, scored=~stale | rare, notices=notices)


def _mark_gaps(recording: Recording) -> Recording:
    time, target, period = recording.time, recording.target, recording.period
    changed = np.asarray(np.diff(target, axis=0, prepend=np.nan).any(axis=1))
    # A stale row whose target repeats too tells nothing of the command either.
    known = np.flatnonzero(recording.trusted | changed | (recording.commands is not None))
    intervals = np.diff(time[known])
    long = intervals > longest_dropout(period)
    commands = recording.commands
    if commands is None and changed[known].mean() > 0.9 and (intervals[~long] > 1.5 * period).any():
        commands = _bridge(time[known], target[known], np.where(long, 1, np.round(intervals / period).clip(1)))

    missing = np.diff(time) > (1.5 if _is_even(time, period) else 2.5) * period
    notices = recording.notices
    if missing.any():
        lost, first = np.diff(time)[missing] - period, time[:-1][missing][0] - time[0]
        message = (
            f"{missing.sum()} gaps lose {lost.sum():.3g} s (first at {first:.3f} s, longest {lost.max():.3g} s); "
            f"a replay starts afresh after one longer than {longest_dropout(period) * 1e3:.0f} ms"
        )
        notices = (*notices, Notice("gap", message))
    return replace(recording, commands=commands, restarts=tuple(known[1:][long].tolist()), notices=notices)


def _is_even(time: Floats, period: float) -> bool:
    intervals = np.diff(time) / period
    return bool(np.mean(np.abs(intervals - np.round(intervals)) < 0.1) > 0.9)


def _bridge(time: Floats, target: Floats, slots: Floats) -> Commands:
    """Fill in the commands that the log dropped from a stream that changes at every sample."""
    index = np.concatenate([[0], np.cumsum(slots)])
    every = np.arange(index[-1] + 1)
    return Commands(np.interp(every, index, time), interpolate(every, index, target))


def _mark_idle_ends(recording: Recording) -> Recording:
    time, target = recording.time, recording.target
    moving = np.flatnonzero(np.abs(np.diff(target, axis=0)).max(axis=1) > 1e-7) + 1
    if not len(moving) or time[moving[-1]] - time[moving[0]] < LEAST_MOTION:
        return recording
    off = np.abs(target - recording.position).max(axis=1) > UNPOWERED
    first, last = int(moving[0]), int(moving[-1])
    # The row before the first move stays, so that a delay has the old target to hold.
    ends = {
        "start": slice(0, first if off[first - 1] else first - 1),
        "end": slice(last if off[-1] else last + 1, len(time)),
    }
    trusted, scored = recording.trusted.copy(), recording.scored.copy()
    restarts, notices = set(recording.restarts), list(recording.notices)
    for name, rows in ends.items():
        seconds, unpowered = len(time[rows]) * recording.period, off[0 if name == "start" else -1]
        if seconds < (0.1 if unpowered else IDLE):
            continue
        trusted[rows] = False
        if seconds > LONG_IDLE or unpowered:
            scored[rows] = False
            restarts |= {rows.stop} - {len(time)}
        notices.append(
            Notice("idle", f"the target stands idle for {seconds:.1f} s at the {name}; that part is not fitted")
        )
    return replace(recording, trusted=trusted, scored=scored, restarts=tuple(sorted(restarts)), notices=tuple(notices))
