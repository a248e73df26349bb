"""Where a fit's error lives: by joint, by frequency, by speed and by load."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pace.actuator.servo import pd_torque
from pace.core.arrays import Floats, Mask, interpolate
from pace.errors import in_words
from pace.problem.score import Traces, rms_by_joint

BANDS = (0, 0.3, 1, 3, 10, 30, np.inf)  # Hz
PARTS = 5  # equal shares of the samples, by speed and by load


@dataclass(frozen=True)
class Breakdown:
    """RMS errors in rad, each under a label. Those of the frequencies add up, in squares, to the whole."""

    joint: dict[str, float]
    frequency: dict[str, float]
    speed: dict[str, float]
    load: dict[str, float]

    def sentence(self) -> str:
        joint, band = (max(errors, key=errors.__getitem__) for errors in (self.joint, self.frequency))
        share = self.frequency[band] ** 2 / max(sum(rms**2 for rms in self.frequency.values()), 1e-30)
        parts = [f"is largest on {joint}"] * (len(self.joint) > 1) + [f"has {share:.0%} of its power at {band}"]
        for name, (lowest, *_, highest) in (("speed", _ends(self.speed)), ("load", _ends(self.load))):
            parts.append(f"goes from {lowest * 1e3:.1f} to {highest * 1e3:.1f} mrad as the {name} rises")
        return f"The error {in_words(parts)}."


def breakdown(traces: Sequence[Traces]) -> Breakdown:
    """Over fitted and held-out samples alike. The load is the torque that the PD law asks for."""
    samples, power = [], np.zeros(len(BANDS) - 1)
    for trace in traces:
        recording, replayed = trace.recording, np.nan_to_num(trace.simulated["fitted"]).clip(-1e3, 1e3)
        assert recording.kp is not None and recording.kd is not None
        counted, error = recording.scored[:, None] & recording.kept, replayed - recording.position
        speed = np.gradient(replayed, recording.time, axis=0)
        load = pd_torque(recording.kp, recording.kd, recording.target, replayed, speed, recording.target_velocity)
        samples.append(np.array([error[counted], np.abs(speed[counted]), np.abs(load[counted])]))
        frequency, squares = power_spectrum(recording.time, error * counted, recording.scored, recording.period)
        power += counted.sum() * np.histogram(frequency, BANDS, weights=squares.mean(axis=1))[0]
    error, speed, load = np.hstack(samples)
    power *= np.mean(error**2) / max(power.sum(), 1e-300)
    bands = [f"over {low:g} Hz" if high == np.inf else f"{low:g} to {high:g} Hz" for low, high in pairwise(BANDS)]
    return Breakdown(
        rms_by_joint(traces, "fitted"),
        dict(zip(bands, np.sqrt(power).tolist(), strict=True)),
        _by_size(error, speed, "rad/s"),
        _by_size(error, load, "N m"),
    )


def power_spectrum(time: Floats, error: Floats, rows: Mask, period: float) -> tuple[Floats, Floats]:
    """Frequencies, and the mean square at each as `(frequencies, joints)`, over these rows."""
    if rows.sum() < 8:
        return np.zeros(0), error[:0]
    # Gaps are closed up, so that the even clock is no longer than the data.
    clock = np.concatenate([[0], np.cumsum(np.minimum(np.diff(time[rows]), 4 * period))])
    even = np.arange(0, clock[-1], period)
    power = 2 * np.abs(np.fft.rfft(interpolate(even, clock, error[rows]), axis=0) / len(even)) ** 2
    power[0] /= 2
    return np.fft.rfftfreq(len(even), period).astype(float), power


def _by_size(error: Floats, size: Floats, unit: str) -> dict[str, float]:
    parts = [part for part in np.array_split(np.argsort(size), PARTS) if len(part)]
    labels = (f"{size[part[0]]:.2f} to {size[part[-1]]:.2f} {unit}" for part in parts)
    return {label: float(np.sqrt(np.mean(error[part] ** 2))) for label, part in zip(labels, parts, strict=True)}


def _ends(errors: dict[str, float]) -> list[float]:
    return [*errors.values(), *list(errors.values())[-1:]]
