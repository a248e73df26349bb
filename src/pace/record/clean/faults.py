"""Finds what in a recording is not the robot's dynamics: stale samples, gaps, spikes, drives off and idle ends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, interpolate, latest, runs
from pace.errors import InputError, Notice, listing
from pace.record.clean.clock import longest_dropout
from pace.record.clean.exclusion import Exclusion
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
    marked = _excluding(marked, _wraps, _zigzag)
    frozen, repeats = _standstills(marked)
    marked = repeats.applied_to(frozen.applied_to(marked))
    known = np.flatnonzero(~_blind_rows(marked))
    has_second_clock = len(runs(np.atleast_1d(repeats.unfitted))) >= MANY_REPEATS
    marked = replace(marked, repeats=has_second_clock, commands=marked.commands or _dropped_commands(marked, known))
    marked = _excluding(marked, partial(_gaps, known), _switched_off, _spikes, _false_starts, _idle_ends)
    others = [notice for notice in recording.notices if notice not in recording.fault_notices]
    found = recording.headed(marked.notices)
    return replace(marked, notices=(*others, *found), fault_notices=found)


def _excluding(recording: Recording, *detectors: Callable[[Recording], Iterable[Exclusion]]) -> Recording:
    """Each detector sees what those before it have excluded."""
    for detect in detectors:
        for exclusion in list(detect(recording)):
            recording = exclusion.applied_to(recording)
    return recording


def _when(recording: Recording, row: int) -> str:
    return f"{recording.time[row] - recording.time[0]:.3f} s"


def _zigzag(recording: Recording) -> Iterator[Exclusion]:
    mixed = zigzag(recording.position, recording.period)
    if not mixed.any():
        return
    spans = runs(mixed)
    message = (
        f"from {_when(recording, spans[0][0])} to {_when(recording, spans[-1][1] - 1)} the readings leap back and "
        "forth, as when two sources publish the same joints or the recorder's clock is set back"
    )
    if mixed.mean() > 0.5:
        raise InputError(f"{message}; record again from one source, or cut that part off with `start` or `end`")
    notice = Notice("spike", f"{message}; those are not fitted")
    yield Exclusion([notice], mixed, mixed, restarts=[last for _, last in spans])


def _wraps(recording: Recording) -> Iterator[Exclusion]:
    if recording.unwrapped is None or not recording.unwrapped.any():
        return
    joints = listing(compress(recording.joints, recording.unwrapped), 4)
    message = f"the angles of {joints} wrap around; whole turns were added, so that readings and targets agree"
    yield Exclusion([Notice("unwrapped", message)])


def _switched_off(recording: Recording) -> Iterator[Exclusion]:
    if recording.enabled is not None:
        yield leave_out(recording, ~recording.enabled, "switched_off", "the log has {joints} switched off from {times}")


def _standstills(recording: Recording) -> tuple[Exclusion, Exclusion]:
    """The stretches in which a reading is frozen, and the samples that only repeat the one before."""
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
    stretches = leave_out(recording, frozen, "stale", what)
    skipped &= enabled & ~frozen
    stale = (whole_rows | skipped.any(axis=1)) & enabled.any(axis=1) & stretches.applied_to(recording).trusted
    alone = [joint for joint, rows in zip(recording.joints, skipped[stale].T, strict=True) if rows.any()]
    return stretches, _repeats(recording, stale, alone)


def _repeats(recording: Recording, stale: Mask, joints: Sequence[str]) -> Exclusion:
    """`joints` are those that repeat themselves while others do not."""
    if not stale.any():
        return Exclusion()
    longest, share = max(last - first for first, last in runs(stale)), f"{stale.sum()} samples ({stale.mean():.1%})"
    if stale.mean() <= RARE and longest <= 2 and not joints:
        message = f"{share} were logged before the next reading came in, as is usual; they are not fitted"
        return Exclusion([Notice("clock", message)], unfitted=stale)
    message = (
        f"{share} are stale: they repeat the reading before while the robot moves"
        + (f", for up to {longest * recording.period:.2g} s" if longest > 2 else "")
        + (f" (on their own: {listing(joints, 4)})" if joints else "")
        + "; they are not fitted"
    )
    return Exclusion([Notice("stale", message)], stale, stale)


def _spikes(recording: Recording) -> Iterator[Exclusion]:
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
        yield Exclusion([Notice("spike", message)], spikes, spikes)
    if jumps:
        message = (
            f"{jumps[min(jumps)]} within one sample at {_when(recording, min(jumps))} ({len(jumps)} jumps in all); "
            "a replay starts afresh there. If an encoder slipped, keep one side with `start` or `end`"
        )
        yield Exclusion([Notice("jump", message)], restarts=jumps)


def _false_starts(recording: Recording) -> Iterator[Exclusion]:
    """A replay takes its state from its first row, which must not be a false reading.

    Behind a gap it also lacks the commands on their way, so the first moments there count in no error.
    """
    sound = np.append(np.flatnonzero(recording.scored), len(recording.time))
    starts = sound[np.searchsorted(sound, [0, *recording.restarts])].tolist()
    settling = np.zeros_like(recording.scored)
    for first, last in pairwise([*starts[1:], len(settling)]):
        settling[first : first + min(round(SETTLE / recording.period), (last - first) // 3)] = True
    yield Exclusion(unscored=settling, restarts=starts)


def _gaps(known: Ints, recording: Recording) -> Iterator[Exclusion]:
    """`known` are the samples that tell the command."""
    time, period = recording.time, recording.period
    long = np.diff(time[known]) > longest_dropout(period)
    missing = np.diff(time) > (1.5 if _is_even(time, period) else 2.5) * period
    if missing.any():
        lost, first = np.diff(time)[missing] - period, time[:-1][missing][0] - time[0]
        message = f"a gap at {first:.3f} s loses {lost.sum():.3g} s"
        if len(lost) > 1:
            message = f"{len(lost)} gaps lose {lost.sum():.3g} s (first at {first:.3f} s, longest {lost.max():.3g} s)"
        if lost.max() + period > longest_dropout(period):
            message += f"; a replay starts afresh after one longer than {longest_dropout(period) * 1e3:.0f} ms"
        yield Exclusion([Notice("gap", message)])
    yield Exclusion(restarts=known[1:][long].tolist())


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


def _dropped_commands(recording: Recording, known: Ints) -> Commands | None:
    """Fill in the commands that the log dropped, if it dropped any. Holding the one before would make changes late."""
    time, target, period = recording.time[known], recording.target[known], recording.period
    intervals = np.diff(time)
    long = intervals > longest_dropout(period)
    if not (intervals[~long] > 1.5 * period).any():
        return None
    slots = np.where(long, 1, np.round(intervals / period).clip(1))
    index = np.concatenate([[0], np.cumsum(slots)])
    every = np.arange(index[-1] + 1)
    return Commands(np.interp(every, index, time), interpolate(every, index, target), bridged=True)


def _idle_ends(recording: Recording) -> Iterator[Exclusion]:
    time, target = recording.time, recording.target
    moving = np.flatnonzero(np.abs(np.diff(target, axis=0)).max(axis=1) > 1e-7) + 1
    if not len(moving) or time[moving[-1]] - time[moving[0]] < MIN_MOTION:
        return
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
        yield Exclusion([Notice("idle", message)], idle, idle & (not brief), restarts=[] if brief else [rows.stop])
