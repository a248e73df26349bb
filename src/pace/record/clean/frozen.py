"""Finds stretches in which one joint's reading stands although the joint cannot have.

A reading also stands when its joint rests, sticks in friction, or meets a stop. A frozen one gives itself away at its
ends, where it halts or starts faster than the joint can, by losing its noise, or by ignoring a target that the joint
otherwise follows.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from pace.core.arrays import Floats, Mask, moving_average, noise_level, runs
from pace.record.clean.stale import MIN_CATCH_UP

FROZEN = 0.05  # s; a shorter standstill must show at both of its ends
LAG = 0.2  # s that a joint may take to answer its target
MIN_SWING = 0.05  # rad of the target; friction may hold a joint against less
_CREEP = 0.2  # rad/s; friction may end slower motion at once
_MIN_ROWS = 3
_REACH = 6  # moves beside a standstill that show how fast the joint's speed can change
_CLEAR = 10  # counts that are motion, and no flicker


@dataclass(frozen=True)
class Track:
    """One joint's part of a recording, as `(samples,)`."""

    reading: Floats
    target: Floats
    driven: Mask  # where the target acts
    count: float  # the encoder's resolution
    period: float

    @property
    def lag(self) -> int:
        return round(LAG / self.period)


def frozen_rows(track: Track) -> Mask:
    reading = track.reading
    moves = np.diff(reading, prepend=np.nan)
    if not moves[1:].any():
        return track.driven & (np.ptp(track.target) > 2 * MIN_SWING)
    frozen = np.zeros(len(reading), dtype=bool)
    spans = [(first, last) for first, last in runs((moves == 0) & track.driven) if last - first >= _MIN_ROWS]
    if not spans or _leads_target(track, spans):
        return frozen
    halts, starts, leaps = _abrupt_ends(track, spans)
    long = np.diff(spans)[:, 0] * track.period >= FROZEN
    blocked, sticks = _at_a_stop(track, spans), ~halts & _breaks_away(track, spans)
    for at in np.flatnonzero(np.where(long, halts | starts | leaps, halts & (starts | leaps))):
        first, last = spans[at]
        unexplained = (halts[at] and not _arrived(track, first, last)) or (
            ((starts[at] and not sticks[at]) or leaps[at]) and not _kicked(track, last)
        )
        frozen[first:last] = unexplained and (leaps[at] or not blocked[at])
    sound, noisy = track.driven & ~frozen, _flickers(track)
    for (first, last), breaks_away in compress(zip(spans, sticks, strict=True), long & ~blocked):
        if sound[first]:
            asked = track.target[first - 1 : max((first + last) // 2, last - track.lag)]
            quiet = noisy and last - first >= _CLEAR and np.ptp(asked) > MIN_CATCH_UP
            may_stick = breaks_away and _errs_as_elsewhere(track, sound, first, last)
            frozen[first:last] = quiet or (not may_stick and _ignores_target(track, sound, first, last))
    frozen[0] = frozen[1]
    return frozen


def _leads_target(track: Track, spans: list[tuple[int, int]]) -> bool:
    """Whether the reading moves in steps and the target settles after each, as when their columns are exchanged."""
    first, last = np.array(spans).T
    if (last - first).sum() < 0.8 * len(track.reading):
        return False
    middle = (first + last) // 2
    early, late = (np.abs(track.target[end] - track.target[middle]).sum() for end in (first, last - 1))
    return bool(early > 5 * late)


def _abrupt_ends(track: Track, spans: list[tuple[int, int]]) -> tuple[Mask, Mask, Mask]:
    """For each standstill: whether the reading halts from full speed, starts at full speed, and leaps to catch up."""
    moves = np.pad(np.diff(track.reading), (_REACH + 1, _REACH + 1))
    first, last = np.array(spans).T + _REACH
    before, after = moves[first[:, None] - 1 - np.arange(_REACH)], moves[last[:, None] + np.arange(_REACH)]
    least = max(3.5 * track.count, _CREEP * track.period)
    # The neighbouring changes of speed hold the joint's acceleration, the noise and the logger's timing alike.
    halts, starts = (
        np.abs(side[:, 0]) > np.maximum(3.5 * np.abs(np.diff(side)).max(axis=1), least) for side in (before, after)
    )
    # Uneven timing roughens the moves, but a joint that comes to rest slows down through several of them.
    cruise = np.abs(before.mean(axis=1))
    onward = before * np.sign(before[:, :1])
    halts |= (cruise > least) & (onward >= 0).all(axis=1) & (onward[:, :2].min(axis=1) > 0.8 * cruise)
    leaps = np.abs(after[:, 0]) > np.maximum(4.5 * np.abs(after[:, 1]).clip(track.count), MIN_CATCH_UP)
    return halts, starts, leaps


def _breaks_away(track: Track, spans: list[tuple[int, int]]) -> Mask:
    """The standstills from which the reading goes on with no move to catch up. So it hid none, and the joint stood."""
    moves, last = np.abs(np.diff(track.reading)), np.array(spans)[:, 1]
    first_move, *following = np.pad(moves, (0, _REACH))[last - 1 + np.arange(3)[:, None]]
    return np.asarray((last < len(moves)) & (first_move < 1.2 * np.max(following, axis=0) + 1.5 * track.count))


def _errs_as_elsewhere(track: Track, sound: Mask, first: int, last: int) -> bool:
    """Whether the target gets little further from the standing reading than it does from the moving one."""
    error, others = track.target - track.reading, sound & (np.diff(track.reading, prepend=track.reading[0]) != 0)
    low, high = np.quantile(error[others], [0.01, 0.99]) if others.any() else (0, 0)
    return bool(np.abs(error[first:last] - (low + high) / 2).max() < high - low)


def _arrived(track: Track, first: int, last: int) -> bool:
    """Whether the reading halts on a target that has halted too, as a servo with a speed limit does."""
    waiting = track.target[first : max(last - track.lag, (first + last) // 2)]
    return bool(np.abs(waiting - track.reading[first]).max() < MIN_SWING and np.ptp(waiting) < MIN_CATCH_UP)


def _kicked(track: Track, last: int) -> bool:
    """Whether the target changed its speed, just before row `last`, by as much as the reading does there."""
    recent = track.target[max(last - track.lag, 0) : last + 1]
    kick = np.abs(np.diff(recent, n=2)).max(initial=0)
    return bool(kick > 0.7 * abs(track.reading[last] - track.reading[last - 1]))


def _at_a_stop(track: Track, spans: list[tuple[int, int]]) -> Mask:
    """Standstills at an end of the joint's travel, with the target beyond it or at a level that recurs."""
    levels = track.reading[[first for first, _ in spans]]
    low, high = np.quantile(track.reading, [0.002, 0.998])
    near = max(0.02 * (high - low), 2 * track.count)
    sag = min(MIN_SWING, 0.25 * np.ptp(track.target))  # by which gravity may press a joint on past its target
    blocked = np.zeros(len(spans), dtype=bool)
    for outward, end in ((-1, low), (1, high)):
        there = np.flatnonzero(outward * (levels - end) > -near)
        for at in there:
            first, last = spans[at]
            beyond = outward * (track.target[first:last] - levels[at]) > -sag
            # A target that leaves and comes back would have taken a blocked joint with it.
            once = len(runs(beyond)) == 1 or not beyond.any()
            recurs = np.sum(np.abs(levels[there] - levels[at]) < 0.5 * track.count) > 1
            held = beyond.mean() > 0.5 or (recurs and np.argmax(beyond[::-1]) <= track.lag >= np.argmax(beyond))
            blocked[at] |= once and held and (beyond.any() or last - first <= track.lag)
    return blocked


def _flickers(track: Track) -> bool:
    """Whether noise keeps the reading changing even where the joint is slow, so that it never honestly stands."""
    moves = np.diff(track.reading)
    noise = noise_level(track.reading[np.append(True, moves != 0), None])[0]
    slow = np.abs(moving_average(moves[:, None], 2)[:, 0]) < noise
    turns = (moves[:-1] * moves[1:])[slow[1:]]
    sizes = np.abs(moves[slow & (moves != 0)]) / track.count
    # A coarse encoder on the edge of a count flickers too, but by that one count, and only there.
    return bool(np.sum(turns < 0) > max(_CLEAR, np.sum(turns > 0)) and np.mean(sizes > 1.5) > 0.2)


def _ignores_target(track: Track, sound: Mask, first: int, last: int) -> bool:
    """Whether the target asks for more motion than friction or a coarse encoder could hide."""
    least = max(MIN_SWING, _CLEAR * track.count)
    if last - first <= track.lag + 1 or np.ptp(track.target[max(first - track.lag, 0) : last - track.lag]) < least:
        return False
    target = track.target[first : last - track.lag]
    return _beyond_friction(track, sound, first, last, least) or (
        float(np.ptp(target)) > least and _followed_beside(track, target, first, last)
    )


def _beyond_friction(track: Track, sound: Mask, first: int, last: int, least: float) -> bool:
    """Friction that holds a joint against some error makes it trail its target by as much in the rest of the motion."""
    moving = np.flatnonzero(np.diff(track.target))
    rows = np.arange(moving[0], moving[-1] + 1)
    others = rows[sound[rows] & ((rows < first) | (rows >= last))]
    if not len(others):
        return False
    error = track.target - track.reading
    low, usual, high = np.quantile(error[others], [0.25, 0.5, 0.75])
    span = np.ptp(np.append(error[first : last - track.lag], usual))
    return bool(span > max(least, 2.5 * (high - low), 0.25 * np.ptp(track.target)))


def _followed_beside(track: Track, target: Floats, first: int, last: int) -> bool:
    """Whether `target` swings to and fro, and one such swing moved the joint just before or after the standstill."""
    swing = np.ptp(target)
    crossings = np.count_nonzero(np.diff(target > target.min() + swing / 2))
    if crossings < 2:
        return False
    cycle = 2 * len(target) // crossings
    for beside in (slice(max(first - cycle, 0), first), slice(last + 1, last + 1 + cycle)):
        same_target = len(asked := track.target[beside]) > cycle / 2 and np.ptp(asked) < 1.1 * swing
        if same_target and np.ptp(track.reading[beside]) > max(0.15 * swing, _CLEAR * track.count):
            return True
    return False
