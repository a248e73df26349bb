"""Finds what in a recording is not the robot's dynamics: stale samples, gaps, spikes, drives off and idle ends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from pace.core.arrays import Floats, Mask, interpolate, latest, runs
from pace.errors import InputError, Notice, listing
from pace.record.clean.clock import longest_dropout
from pace.record.clean.frozen import FROZEN, Track, frozen_rows
from pace.record.clean.resolution import encoder_count
from pace.record.clean.spikes import spikes_and_jumps, zigzag
from pace.record.clean.stale import skipped_updates, stale_rows
from pace.record.clean.stretches import leave_out
from pace.record.recording import Commands, Recording

RARE = 0.02  # lone stale samples, up to this share, are an ordinary logger's; they still count in an error
MANY_REPEATS = 5  # fewer are mishaps, and show no second clock
IDLE = 0.75  # s without a new target at either end
LONG_IDLE = 2.0  # s; beyond this it would dilute a reported error
MIN_MOTION = 2.0  # s; a shorter run may be one step response, whose still target is no idleness
SETTLE = 0.3  # s
UNPOWERED = 0.3  # rad between a still joint and its target, past which the drive must be off


def mark_faults(recording: Recording) -> Recording:
    """Mark a recording afresh, so also after an edit or with fewer columns.

    Whatever `trusted`, `scored`, `left_out` and `restarts` held is forgotten, whoever set it. So are the notices and
    the bridged commands of an earlier call.

    Raises:
        InputError: Most of the readings zigzag.
    """
    everything, commands = np.ones(len(recording.time), dtype=bool), recording.commands
    marked = replace(
        recording,
        trusted=everything,
        scored=everything,
        left_out=None,
        restarts=(),
        repeats=False,
        commands=None if commands and commands.bridged else commands,
        notices=(),
    )
    for mark in (
        _note_wraps,
        _mark_zigzag,
        _mark_stale,
        _mark_gaps,
        _mark_switched_off,
        _mark_spikes,
        _start_on_sound_rows,
        _mark_idle_ends,
    ):
        marked = mark(marked)
    others = [notice for notice in recording.notices if notice not in recording.fault_notices]
    found = recording.headed(marked.notices)
    return replace(marked, notices=(*others, *found), fault_notices=found)


def _set_aside(recording: Recording, rows: Mask, notice: Notice, still_scored: bool = False) -> Recording:
    return replace(
        recording,
        trusted=recording.trusted & ~rows,
        scored=recording.scored & (~rows | still_scored),
        notices=(*recording.notices, notice),
    )


def _restarting(recording: Recording, rows: Iterable[int]) -> Recording:
    return replace(recording, restarts=tuple(sorted({*recording.restarts, *rows} - {0, len(recording.time)})))


def _when(recording: Recording, row: int) -> str:
    return f"{recording.time[row] - recording.time[0]:.3f} s"


def _mark_zigzag(recording: Recording) -> Recording:
    mixed = zigzag(recording.position, recording.period)
    if not mixed.any():
        return recording
    spans = runs(mixed)
    message = (
        f"from {_when(recording, spans[0][0])} to {_when(recording, spans[-1][1] - 1)} the readings leap back and "
        "forth, as when two sources publish the same joints or the recorder's clock is set back"
    )
    if mixed.mean() > 0.5:
        raise InputError(f"{message}; record again from one source, or cut that part off with `start` or `end`")
    marked = _set_aside(recording, mixed, Notice("spike", f"{message}; those are not fitted"))
    return _restarting(marked, (last for _, last in spans))


def _note_wraps(recording: Recording) -> Recording:
    if recording.unwrapped is None or not recording.unwrapped.any():
        return recording
    joints = listing(compress(recording.joints, recording.unwrapped), 4)
    message = f"the angles of {joints} wrap around; whole turns were added, so that readings and targets agree"
    return replace(recording, notices=(*recording.notices, Notice("unwrapped", message)))


def _mark_switched_off(recording: Recording) -> Recording:
    if recording.enabled is None:
        return recording
    return leave_out(recording, ~recording.enabled, "switched_off", "the log has {joints} switched off from {times}")


def _mark_stale(recording: Recording) -> Recording:
    position, period = recording.position, recording.period
    enabled = np.ones(position.shape, dtype=bool) if recording.enabled is None else recording.enabled
    driven = enabled if recording.kp is None else enabled & (recording.kp != 0)
    counts = np.array([encoder_count(readings) for readings in position.T])
    whole_rows = stale_rows(position, counts, max(2, round(FROZEN / period)))
    frozen, skipped = np.zeros_like(driven), np.zeros_like(driven)
    for column, count in enumerate(counts):
        track = Track(position[:, column], recording.target[:, column], driven[:, column], count, period)
        frozen[:, column] = frozen_rows(track)
        for first, last in runs(frozen[:, column]):
            frozen[first:last, column] = not whole_rows[first:last].all()
        skipped[~whole_rows, column] = skipped_updates(position[~whole_rows, column], count)
        for first, last in runs(frozen[:, column]):
            if (last - first) * period < FROZEN:
                frozen[first:last, column], skipped[first:last, column] = False, True
    what = "the reading of {joints} stands still from {times}, as if its encoder were frozen"
    recording = leave_out(recording, frozen, "stale", what)
    skipped &= enabled & ~frozen
    stale = (whole_rows | skipped.any(axis=1)) & enabled.any(axis=1) & recording.trusted
    alone = [joint for joint, rows in zip(recording.joints, skipped[stale].T, strict=True) if rows.any()]
    return _mark_repeats(recording, stale, alone)


def _mark_repeats(recording: Recording, stale: Mask, joints: Sequence[str]) -> Recording:
    """`joints` are those that repeat themselves while others do not."""
    if not stale.any():
        return recording
    recording = replace(recording, repeats=len(runs(stale)) >= MANY_REPEATS)
    longest, share = max(last - first for first, last in runs(stale)), f"{stale.sum()} samples ({stale.mean():.1%})"
    if stale.mean() <= RARE and longest <= 2 and not joints:
        message = f"{share} were logged before the next reading came in, as is usual; they are not fitted"
        return _set_aside(recording, stale, Notice("clock", message), still_scored=True)
    message = (
        f"{share} are stale: they repeat the reading before while the robot moves"
        + (f", for up to {longest * recording.period:.2g} s" if longest > 2 else "")
        + (f" (on their own: {listing(joints, 4)})" if joints else "")
        + "; they are not fitted"
    )
    return _set_aside(recording, stale, Notice("stale", message))


def _mark_spikes(recording: Recording) -> Recording:
    spikes, spiked = np.zeros_like(recording.trusted), []
    jumps: dict[int, str] = {}
    period, used = recording.period, recording.kept
    for column, joint in enumerate(recording.joints):
        fresh = np.flatnonzero(recording.trusted & used[:, column])
        if len(fresh) < 4:
            continue
        readings, intervals = recording.position[fresh, column], np.diff(recording.time[fresh])
        slots = np.where(intervals > longest_dropout(period), np.inf, (intervals / period).clip(1))
        own, leaves = spikes_and_jumps(readings, slots)
        spikes[fresh[own]] = True
        spiked += [joint] if own.any() else []
        jumps |= {int(fresh[at]): f"{joint} jumps by {readings[at] - readings[at - 1]:.3g}" for at in leaves}
    if spiked:
        sound = np.flatnonzero(recording.trusted)
        spikes = spikes[sound[latest(recording.time, recording.time[sound])]]  # a stale row may repeat one
        message = (
            f"{spikes.sum()} samples have a spike in {listing(spiked, 4)} "
            f"(first at {_when(recording, int(spikes.argmax()))}); they are not fitted"
        )
        recording = _set_aside(recording, spikes, Notice("spike", message))
    if jumps:
        message = (
            f"{jumps[min(jumps)]} within one sample at {_when(recording, min(jumps))} ({len(jumps)} jumps in all); "
            "a replay starts afresh there. If an encoder slipped, keep one side with `start` or `end`"
        )
        recording = _restarting(replace(recording, notices=(*recording.notices, Notice("jump", message))), jumps)
    return recording


def _start_on_sound_rows(recording: Recording) -> Recording:
    """A replay takes its state from its first row, which must not be a false reading.

    Behind a gap it also lacks the commands on their way, so the first moments there count in no error.
    """
    sound = np.append(np.flatnonzero(recording.scored), len(recording.time))
    starts = sound[np.searchsorted(sound, [0, *recording.restarts])].tolist()
    scored = recording.scored.copy()
    for first, last in pairwise([*starts[1:], len(scored)]):
        scored[first : first + min(round(SETTLE / recording.period), (last - first) // 3)] = False
    return _restarting(replace(recording, scored=scored), starts)


def _mark_gaps(recording: Recording) -> Recording:
    time, target, period = recording.time, recording.target, recording.period
    known = np.flatnonzero(~_blind_rows(recording))
    intervals = np.diff(time[known])
    long = intervals > longest_dropout(period)
    commands = recording.commands
    if commands is None and (intervals[~long] > 1.5 * period).any():
        commands = _bridge(time[known], target[known], np.where(long, 1, np.round(intervals / period).clip(1)))

    missing = np.diff(time) > (1.5 if _is_even(time, period) else 2.5) * period
    notices = recording.notices
    if missing.any():
        lost, first = np.diff(time)[missing] - period, time[:-1][missing][0] - time[0]
        message = f"a gap at {first:.3f} s loses {lost.sum():.3g} s"
        if len(lost) > 1:
            message = f"{len(lost)} gaps lose {lost.sum():.3g} s (first at {first:.3f} s, longest {lost.max():.3g} s)"
        if lost.max() + period > longest_dropout(period):
            message += f"; a replay starts afresh after one longer than {longest_dropout(period) * 1e3:.0f} ms"
        notices = (*notices, Notice("gap", message))
    return _restarting(replace(recording, commands=commands, notices=notices), known[1:][long].tolist())


def _blind_rows(recording: Recording) -> Mask:
    """Stale rows in which the logged target is stale too, and so tells nothing of the command."""
    changed, stale = np.asarray(np.diff(recording.target, axis=0, prepend=np.nan).any(axis=1)), ~recording.trusted
    blind = np.zeros_like(stale)
    if recording.commands is not None or stale.all():
        return blind
    rate, period = changed[~stale].mean(), recording.period
    together = rate > 0.9 or (rate * stale.sum() > 10 and changed[stale].mean() < 0.15 * rate)
    for first, last in runs(stale):
        long = (last - first) * period > FROZEN
        blind[first:last] = (together or long) and not changed[first:last].any()
    return blind


def _is_even(time: Floats, period: float) -> bool:
    intervals = np.diff(time) / period
    return bool(np.mean(np.abs(intervals - np.round(intervals)) < 0.1) > 0.9)


def _bridge(time: Floats, target: Floats, slots: Floats) -> Commands:
    """Fill in the commands that the log dropped. Holding the one before would make each change late."""
    index = np.concatenate([[0], np.cumsum(slots)])
    every = np.arange(index[-1] + 1)
    return Commands(np.interp(every, index, time), interpolate(every, index, target), bridged=True)


def _mark_idle_ends(recording: Recording) -> Recording:
    time, target = recording.time, recording.target
    moving = np.flatnonzero(np.abs(np.diff(target, axis=0)).max(axis=1) > 1e-7) + 1
    if not len(moving) or time[moving[-1]] - time[moving[0]] < MIN_MOTION:
        return recording
    off = (np.abs(target - recording.position) * recording.kept).max(axis=1) > UNPOWERED
    off &= recording.scored
    first, last = int(moving[0]), int(moving[-1])
    # The row before the first move stays, so that a delay has the old target to hold.
    ends = {
        "start": slice(0, first if off[first - 1] else first - 1),
        "end": slice(last if off[-1] else last + 1, len(time)),
    }
    for name, rows in ends.items():
        seconds, unpowered = len(time[rows]) * recording.period, off[0 if name == "start" else -1]
        if seconds < (0.1 if unpowered else IDLE):
            continue
        idle, brief = np.zeros_like(off), seconds <= LONG_IDLE and not unpowered
        idle[rows] = True
        message = f"the target stands idle for {seconds:.1f} s at the {name}; that part is not fitted"
        recording = _set_aside(recording, idle, Notice("idle", message), still_scored=brief)
        recording = _restarting(recording, [] if brief else [rows.stop])
    return recording
