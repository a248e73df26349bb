"""Excitation waveforms between −1 and 1, as functions of time. Each starts and ends at rest, at zero."""

from functools import lru_cache
from typing import Literal

import numpy as np

from pace.core.arrays import Floats, latest

Sweep = Literal["linear", "log"]

FADE = 1.0  # s
CROSSING = 0.5  # s in which one tone gives way to the next
STEP_HOLD = (0.3, 0.8)  # s; long enough to settle, short enough for many steps


def ease(progress: Floats | float) -> Floats:
    """From 0 to 1 as `progress` does, with no jump in speed or acceleration."""
    x = np.minimum(np.maximum(progress, 0), 1)
    share: Floats = x**3 * (10 - 15 * x + 6 * x**2)
    return share


def fade(time: Floats, duration: float) -> Floats:
    """An envelope that eases from 0 to 1 and back."""
    return ease(np.minimum(time, duration - time) / min(FADE, duration / 4))


def chirp(time: Floats, duration: float, start: float, end: float, sweep: Sweep = "linear") -> Floats:
    """A sine whose frequency runs from `start` to `end`, in Hz."""
    if sweep == "log" and start != end:
        rate = np.log(end / start) / duration
        cycles = start * np.expm1(rate * time) / rate
    else:
        cycles = start * time + (end - start) * time**2 / (2 * duration)
    wave: Floats = fade(time, duration) * np.sin(2 * np.pi * cycles)
    return wave


def chirp_frequency(time: Floats, duration: float, start: float, end: float, sweep: Sweep = "linear") -> Floats:
    """Where a `chirp` is at these times, in Hz."""
    return np.asarray(
        start * (end / start) ** (time / duration) if sweep == "log" else start + (end - start) * time / duration
    )


def tones(time: Floats, seconds: Floats, frequencies: Floats) -> Floats:
    """Sines that take turns, as `(time, tones)`. Their envelopes never add up to more than 1."""
    edges, crossing = np.append(0, np.cumsum(seconds)), min(CROSSING, seconds.min() / 2)
    begun = ease((time[:, None] - edges + np.linspace(0, 1, len(edges)) * crossing) / crossing)
    waves: Floats = -np.diff(begun) * np.sin(2 * np.pi * frequencies * (time[:, None] - edges[:-1]))
    return waves


def steps(time: Floats, duration: float, channels: int, seed: int) -> Floats:
    """Random levels held for random times, as `(time, channels)`. No jump is larger than 1."""
    starts, levels = _levels(duration, channels, seed)
    return levels[latest(time, starts)]


@lru_cache(maxsize=8)
def _levels(duration: float, channels: int, seed: int) -> tuple[Floats, Floats]:
    random = np.random.default_rng(seed)
    holds = random.uniform(*STEP_HOLD, size=int(duration / STEP_HOLD[0]) + 1)
    starts = np.concatenate([[0.0], np.cumsum(holds)])
    starts = starts[: max(3, np.count_nonzero(starts < duration - STEP_HOLD[0]))]
    levels = np.zeros((len(starts), channels))
    for index in range(1, len(starts) - 1):
        before = levels[index - 1]
        levels[index] = random.uniform(np.maximum(before - 1, -1), np.minimum(before + 1, 1))
    return starts, levels
