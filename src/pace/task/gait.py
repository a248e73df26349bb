"""How each foot steps."""

from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats, Mask, runs

MIN_SWING = 0.05  # s; a shorter loss of contact is a bounce


@dataclass(frozen=True)
class Gait:
    """Lists have an entry for each foot."""

    duty: list[float]  # the share of the time that it is down
    frequency: list[float]  # steps a second
    clearance: list[float]  # the median over its swings of its greatest height, m
    touchdown_speed: float | None  # the mean of a foot's top speed in the three samples up to a touchdown, m/s


def describe_gait(down: Mask, height: Floats, speed: Floats, period: float, scored: Mask | None = None) -> Gait:
    """Arrays are `(runs, samples, feet)`; `height` is above where the foot rests.

    `scored` is `(runs, samples)`, with one stretch in a run. With nothing scored, the lists hold NaN.
    """
    scored = np.ones(down.shape[:2], dtype=bool) if scored is None else scored
    if not scored.any():
        unknown = [np.nan] * down.shape[2]
        return Gait(unknown, unknown, unknown, None)
    peaks: list[list[float]] = [[] for _ in range(down.shape[2])]
    landings = []
    for run, foot in np.ndindex(down.shape[0], down.shape[2]):
        for first, last in runs(~down[run, :, foot] & scored[run]):
            if (last - first) * period >= MIN_SWING and scored[run, last : last + 1].any():
                peaks[foot].append(height[run, first:last, foot].max())
                landings.append(speed[run, last - 2 : last + 1, foot].max(initial=0))
    return Gait(
        down[scored].mean(axis=0).tolist(),
        [len(peak) / (int(scored.sum()) * period) for peak in peaks],
        [float(np.median(peak or [0])) for peak in peaks],
        float(np.mean(landings)) if landings else None,
    )
