"""`Resampled`: recordings laid end to end on the servo's clock, ready to replay."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, interpolate, latest, noise_level, smoothed
from pace.errors import InputError
from pace.record.recording import Commands, Recording
from pace.sim.replay import CommandSequence

MAX_TICKS = 5_000_000


@dataclass(frozen=True)
class Piece:
    """A stretch of one recording with no gap in it."""

    recording: int
    rows: slice  # of the recording
    columns: Ints  # for each of the recording's columns, the resampled one
    begin: int  # ticks
    end: int
    sample_ticks: Floats  # when each row was read, in ticks after `begin`
    velocity: Floats  # (joints,) at the first row; zero unless the robot was already moving


@dataclass(frozen=True)
class Resampled:
    """Arrays are `(ticks, joints)`."""

    commands: CommandSequence
    measured: Floats
    trusted: Mask  # where there is a sample that a fit may use
    fitted: Mask  # of those, the ones that are not held out
    pieces: tuple[Piece, ...]

    def ticks_of(self, recording: int) -> Ints:
        """The tick nearest to each of that recording's samples."""
        pieces = (piece for piece in self.pieces if piece.recording == recording)
        return np.concatenate([piece.begin + np.round(piece.sample_ticks).astype(int) for piece in pieces])


def resample(recordings: Sequence[Recording], joints: Sequence[str], posture: Floats, tick: float) -> Resampled:
    """Lay out recordings that have gains. One that lacks some of `joints` holds those at `posture`."""
    spans = [
        (index, slice(first, last))
        for index, recording in enumerate(recordings)
        for first, last in pairwise((0, *recording.restarts, len(recording.time)))
    ]
    clocks = [_sample_ticks(recordings[index], rows, tick) for index, rows in spans]
    edges = np.cumsum([0] + [int(np.ceil(clock[-1])) + 1 for clock in clocks]).tolist()
    if edges[-1] > MAX_TICKS:
        raise InputError(
            f"replaying this takes {edges[-1]:,} steps of {tick * 1e3:g} ms, past the limit of {MAX_TICKS:,}; "
            "trim the recording with `start` and `end`, or check `servo_rate` and `time_unit`"
        )
    shape = edges[-1], len(joints)
    target, measured = np.broadcast_to(posture, shape).copy(), np.broadcast_to(posture, shape).copy()
    kp, kd, fitted = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    trusted = fitted.copy()
    aim = np.zeros(shape) if any(recording.target_velocity is not None for recording in recordings) else None
    effort = np.zeros(shape) if any(recording.feed_forward is not None for recording in recordings) else None
    pieces = []
    for (index, rows), clock, (begin, end) in zip(spans, clocks, pairwise(edges), strict=True):
        recording, ticks = recordings[index], np.arange(end - begin, dtype=float)
        assert recording.kp is not None and recording.kd is not None
        columns = np.array([joints.index(joint) for joint in recording.joints])
        here, held = np.s_[begin:end, columns], latest(ticks + 0.5, clock)
        sent = recording.commands or Commands(recording.time[rows], recording.target[rows])
        target[here] = _mean_over_ticks(
            _on_clock(sent.time, recording.time[rows], clock, tick), sent.target, len(ticks)
        )
        kp[here], kd[here] = recording.kp[rows][held], recording.kd[rows][held]
        if aim is not None and recording.target_velocity is not None:
            aim[here] = recording.target_velocity[rows][held]
        if effort is not None and recording.feed_forward is not None:
            effort[here] = _mean_over_ticks(clock, recording.feed_forward[rows], len(ticks))
        sound = recording.trusted[rows]
        sound = sound if sound.sum() > 3 else np.ones_like(sound)
        measured[here] = _resample(ticks, clock[sound], recording.position[rows][sound])
        measured[begin, columns] = recording.position[rows][0]
        if recording.enabled is not None:  # for its neighbours' sake, a joint with no drive is led along its readings
            path = smoothed(measured[here], max(1, round(0.005 / tick)))
            lead = path + kd[here] / kp[here].clip(1e-9) * np.diff(path, axis=0, prepend=path[:1]) / tick
            target[here] = np.where(recording.enabled[rows][held] | (kp[here] == 0), target[here], lead)
        usable = recording.trusted[rows]
        at = np.ix_(begin + np.round(clock[usable]).astype(int), columns)
        trusted[at] = True if recording.left_out is None else ~recording.left_out[rows][usable]
        fitted[at] = trusted[at] & ~recording.holdout[rows][usable, None]
        velocity = np.zeros(len(joints))
        if sound[0]:
            velocity[columns] = _first_velocity(clock[sound] * tick, recording.position[rows][sound], rows.start > 0)
        pieces.append(Piece(index, rows, columns, begin, end, clock, velocity))
    kp, kd = (np.where(np.isnan(gain), np.nanmax(gain, axis=0), gain) for gain in (kp, kd))
    return Resampled(CommandSequence(target, kp, kd, aim, effort=effort), measured, trusted, fitted, tuple(pieces))


def _sample_ticks(recording: Recording, rows: slice, tick: float) -> Floats:
    """When each row was read, in ticks. A clock that is a hair off the servo's is taken to be the servo's."""
    elapsed, period = recording.time[rows] - recording.time[rows][0], recording.period
    slots = np.round(elapsed / period)
    if np.abs(elapsed / period - slots).max() < 0.05 and np.diff(slots).all():
        for ratio in (round(period / tick), 1 / max(round(tick / period), 1)):
            if abs(period / tick - ratio) < 0.002 * ratio:
                return np.asarray(slots * ratio)
    return np.asarray(elapsed / tick)


def _on_clock(time: Floats, sample_time: Floats, sample_ticks: Floats, tick: float) -> Floats:
    """Any times, in the ticks that the samples were given."""
    beyond = (time - np.clip(time, sample_time[0], sample_time[-1])) / tick
    ticks: Floats = np.interp(time, sample_time, sample_ticks) + beyond
    return ticks


def _mean_over_ticks(at: Floats, held: Floats, ticks: int) -> Floats:
    """The mean over each tick of values held from `at` on. A change inside a tick keeps its timing."""
    edges = np.arange(ticks + 1, dtype=float)
    index = latest(edges, at)
    mean = held[index[:-1]].copy()
    inside = np.flatnonzero((at > 0) & (at < ticks) & (at % 1 != 0) & (np.arange(len(at)) > 0))
    np.add.at(mean, at[inside].astype(int), (held[inside] - held[inside - 1]) * (1 - at[inside, None] % 1))
    return mean


def _resample(ticks: Floats, at: Floats, values: Floats) -> Floats:
    if len(at) < 4:
        return values[latest(ticks, at)]
    if not (at % 1).any() and np.median(np.diff(at)) == 1:  # a sample on every tick, but for holes that are not scored
        return interpolate(ticks, at, values)
    # A straight line between samples would shave the peaks off a fast chirp.
    from scipy.interpolate import CubicSpline

    return np.asarray(CubicSpline(at, values)(np.clip(ticks, at[0], at[-1])))


def _first_velocity(time: Floats, position: Floats, resumed: bool) -> Floats:
    """Zero for a recording that starts at rest; else the slope at its first sample."""
    count = max(6, int(np.searchsorted(time, 0.025)))
    if len(time) < 2 * count:
        return np.zeros(position.shape[1])
    noise, early = noise_level(position), position[:count] - position[0]
    weights = [np.linalg.pinv(np.vander(time[:count] / time[count], terms))[-2] / time[count] for terms in (2, 3, 4)]
    mean, parabola, cubic = (weight @ early for weight in weights)
    first, second = np.abs(np.diff(position[:3], axis=0))
    # From rest, the first move is about half of the second, and the first slope is far below the mean one.
    fast = (first > 7 * noise + 0.3 * time[1]) & (resumed | (first > 0.85 * second))
    steady = np.minimum(parabola * mean, cubic * mean) > 0.7 * mean**2
    slow = steady & (np.abs(parabola) > 5 * noise * np.linalg.norm(weights[1]) + 0.05)
    return np.asarray(cubic) if (fast | slow).any() else np.zeros(position.shape[1])
