"""Unwraps angles that a logger kept within one turn, such as -π to π or 0 to 2π."""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pace.core.arrays import Floats
from pace.record.clean.spikes import MIN_SPIKE
from pace.record.recording import Commands, sample_period

TURN = 2 * np.pi
AGREES = 1.0  # rad between a reading and its target, within which they are on the same turn
_REACH = 3  # moves on either side of a wrap that show the joint's speed


def unwrap(time: Floats, position: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Positions and targets, `(samples, joints)` in rad, each continuous and both on the same turn."""
    position, target = position.copy(), target.copy()
    for column in np.flatnonzero(np.maximum(np.ptp(position, axis=0), np.abs(position - target).max(axis=0)) > np.pi):
        reading_turns, target_turns = _turns(time, position[:, column], target[:, column])
        position[:, column] += TURN * reading_turns
        target[:, column] += TURN * target_turns
    return position, target


def unwrap_commands(commands: Commands, time: Floats, target: Floats, logged: Floats) -> Commands:
    """The commands on the turns of the samples' `target`, for the joints in which that is no longer as `logged`."""
    seen = target[np.searchsorted(time, commands.time).clip(max=len(time) - 1)]
    turns = np.round((seen - commands.target) / TURN) * (target != logged).any(axis=0)
    return Commands(commands.time, commands.target + TURN * turns)


def _turns(time: Floats, reading: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The whole turns to add to one joint's readings, and to its targets."""
    reading_turns = _reading_turns(time, reading, target)
    error = reading + TURN * reading_turns - target
    # A target may really step by over half a turn, so it goes by where the joint went, and not by continuity.
    edges = [0, *(np.flatnonzero(np.abs(np.diff(target)) > np.pi) + 1).tolist(), len(target)]
    target_turns, turn = np.zeros(len(target)), 0
    for first, last in pairwise(edges if _within_a_turn(target) else [0, len(target)]):
        settled = float(np.median(error[(first + last) // 2 : last]))
        if abs(math.remainder(settled, TURN)) < AGREES or reading_turns.any():
            turn = round(settled / TURN)
        target_turns[first:last] = turn
    # Angles in another unit may differ by 2π by chance, but they neither stay within a turn nor agree afterwards.
    wraps = reading_turns.any() or np.ptp(target_turns) > 0
    if not wraps and (np.abs(reading).max() > TURN or np.quantile(np.abs(error - TURN * target_turns), 0.9) > AGREES):
        return np.zeros(len(target)), np.zeros(len(target))
    # Whichever did not wrap is on the turn that the robot knows; otherwise most of the targets are.
    if reading_turns.any() or not wraps:
        home = np.quantile(target_turns, 0.5, method="lower")
        return reading_turns - home, target_turns - home
    return reading_turns, target_turns


def _reading_turns(time: Floats, reading: Floats, target: Floats) -> Floats:
    moves = np.diff(reading)
    rest = _folded(moves)
    around = sliding_window_view(np.pad(np.abs(rest), _REACH), 2 * _REACH + 1)
    smooth = np.abs(rest) < MIN_SPIKE + 2 * np.delete(around, _REACH, axis=1).max(axis=1)
    # Across a gap or a frozen reading the joint may have gone any distance, and only the target tells the way.
    unseen = (np.diff(time) > 1.5 * sample_period(time)) | np.append(False, moves[:-1] == 0)
    on_target = np.abs(_folded(reading - target))[1:] < AGREES
    # A wrap leads from one end of the readings' range to the other, and a spike or a slip does not.
    low, high = np.quantile(reading, [0.01, 0.99])
    lower, upper = np.minimum(reading[:-1], reading[1:]), np.maximum(reading[:-1], reading[1:])
    end_to_end = np.maximum(high - lower, upper - low) < TURN + MIN_SPIKE
    wraps = (np.abs(np.round(moves / TURN)) == 1) & end_to_end & (smooth | (unseen & on_target))
    return np.append(0, np.cumsum(-np.sign(moves) * wraps))


def _within_a_turn(angles: Floats) -> bool:
    return bool(np.ptp(angles) < TURN + MIN_SPIKE)


def _folded(angle: Floats) -> Floats:
    """The same direction, within ±π."""
    return (angle + np.pi) % TURN - np.pi
