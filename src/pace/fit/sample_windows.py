"""`SampleWindows`: the moments at which a regression is struck, and how signals are smoothed around them."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, moving_average, noise_level
from pace.problem.match import Problem

# Signals are smoothed a little, and then averaged over three points. The links' torque is not linear in their motion,
# so it is found at each point: from a motion that had all of the smoothing, it would be several mrad off.
SMOOTHINGS = (0.018, 0.024, 0.03, 0.038)  # s; each of three moving averages. The first that quiets the noise is used
QUIET = 7e-4  # rad
POINTS, POINT_WEIGHTS = (-2.4, 0.0, 2.4), np.array([0.28, 0.44, 0.28])  # in half such averages
DELAYS = (0.0, 0.004, 0.008, 0.012, 0.016, 0.022, 0.03, 0.04, 0.055)  # s; those that a regression tries
MIN_WINDOWS = 50
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class SampleWindows:
    ticks: Ints  # (windows,)
    reach: int  # of each moving average
    lags: list[int]  # `DELAYS` in ticks
    sound: Mask  # (joints, windows) where all that bears on the window is trusted

    @classmethod
    def of(cls, problem: Problem, stiffness: Floats, most: int) -> Self | None:
        """None if the recordings have room for too few."""
        reach, lags = _reach(problem, stiffness), [round(delay / problem.mounted.simulation.tick) for delay in DELAYS]
        sound = _sound(problem, reach, lags[-1])
        ticks = _spread(np.flatnonzero(sound.any(axis=1))[::reach], most)
        return cls(ticks, reach, lags, sound[ticks].T) if len(ticks) >= MIN_WINDOWS else None

    @cached_property
    def points(self) -> Ints:
        """Ticks, as `(windows, points)`."""
        return self.ticks[:, None] + _offsets(self.reach)

    def around(self, signal: Floats, lead: int = 0) -> Floats:
        """From `(ticks, joints)` to `(joints, windows, ticks)`: all that bears on each window, at any delay."""
        extent = _extent(self.reach)
        span = self.ticks[:, None] + np.arange(-extent - self.lags[-1] - lead, extent + 1)
        return np.ascontiguousarray(signal.T).take(span, axis=1, mode="clip")

    def mean(self, around: Floats, lag: int = 0) -> Floats:
        """From a signal `around` the windows to its smoothed value `lag` ticks before them."""
        kernel, end = _kernel(self.reach), around.shape[-1] - lag
        return np.asarray(around[..., end - len(kernel) : end] @ kernel)

    def of_signal(self, signal: Floats) -> Floats:
        """From `(ticks, joints)` to the smoothed `(joints, windows)`."""
        return self.mean(self.around(signal))


def _offsets(reach: int) -> Ints:
    return np.round(np.multiply(POINTS, reach + 0.5)).astype(int)


@cache
def _kernel(reach: int) -> Floats:
    box = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    points = np.bincount(_offsets(reach) - _offsets(reach)[0], POINT_WEIGHTS)
    return np.convolve(np.convolve(np.convolve(box, box), box), points)


def _extent(reach: int) -> int:
    """The ticks to either side that bear on a window."""
    return len(_kernel(reach)) // 2


def _reach(problem: Problem, stiffness: Floats) -> int:
    """Noise in the acceleration counts in proportion to a joint's inertia, so a heavy limb needs more smoothing."""
    tick, posture = problem.mounted.simulation.tick, np.median(problem.resampled.measured, axis=0)
    noise = max(
        np.median(noise_level(recording.position)) * np.sqrt(recording.period / tick)
        for recording in problem.recordings
    )
    gain = np.max(np.linalg.norm(problem.mounted.inertia(posture), axis=1) / stiffness)
    for smoothing in SMOOTHINGS:
        reach = max(1, round(smoothing / tick / 2))
        if gain * noise * np.linalg.norm(np.diff(_kernel(reach), 2)) / tick**2 < QUIET:
            break
    return reach


def _sound(problem: Problem, reach: int, longest_lag: int) -> Mask:
    """The ticks around which a joint has trusted samples, of one piece and at one gain."""
    resampled, tick = problem.resampled, problem.mounted.simulation.tick
    broken = np.diff(resampled.commands.kp + resampled.commands.kd, axis=0, prepend=np.nan) != 0
    for piece in resampled.pieces:
        here, hole = slice(piece.begin, piece.end), int(2 * problem.recordings[piece.recording].period / tick)
        broken[here] |= moving_average(resampled.trusted[here].astype(float), max(reach, hole)) < 1e-9
        broken[[piece.begin, piece.end - 1]] = True
    breaks, ticks, margin = np.pad(broken.cumsum(axis=0), ((1, 0), (0, 0))), np.arange(len(broken)), _extent(reach) + 2
    before, after = (
        breaks.take(at, axis=0, mode="clip") for at in (ticks - margin - longest_lag, ticks + margin + reach)
    )
    return np.asarray(before == after)


def _spread(ticks: Ints, most: int) -> Ints:
    """At uneven intervals, so that a periodic motion is not always met in one phase."""
    if len(ticks) <= most:
        return ticks
    slots = np.arange(most)
    return np.unique(ticks[((slots + slots**2 * GOLDEN % 1) * len(ticks) / most).astype(int)])
