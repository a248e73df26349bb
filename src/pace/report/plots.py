"""The data behind a fit's plots. The page's script draws them, one joint and recording at a time."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from pace.arrays import Floats, Mask, interpolate, runs
from pace.problem.score import Traces, scored_rows

MAX_POINTS = 12_000  # in one trace; longer recordings are thinned
BANDS = 40


def packed(values: Floats) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _spans(time: Floats, mask: Mask, least: float) -> list[tuple[float, float]]:
    found = [(float(time[first]), float(time[last - 1])) for first, last in runs(mask)]
    return [span for span in found if span[1] - span[0] >= least]


def recording_plots(traces: Traces) -> dict[str, Any]:
    recording = traces.recording
    time = recording.time - recording.time[0]
    thin = slice(None, None, -(-len(time) // MAX_POINTS))
    curves = {"target": recording.target, "measured": recording.position, **traces.simulated}
    # Judge by held-out data where there is some.
    held_out = bool(scored_rows(recording, True).sum() > 64)
    rows = scored_rows(recording, held_out)
    kept = recording.kept
    frequency, spectra = error_spectra(
        time,
        {name: (each - recording.position) * kept for name, each in traces.simulated.items()},
        rows,
        recording.period,
    )
    use = "held out" if recording.holdout.all() else "partly held out" if recording.holdout.any() else "fitted"
    return {
        "name": f"{Path(recording.source).name} ({use})",
        "heldOut": bool(recording.holdout.any()),
        "spectrumOf": "held-out" if held_out else "fitted",
        "time": packed(time[thin]),
        "heldOutSpans": [] if recording.holdout.all() else _spans(time, recording.holdout, 0),
        "base": None if traces.base is None else [packed(column[thin]) for column in traces.base.T],
        "frequency": frequency.tolist(),
        "joints": [
            {
                "name": joint,
                "unusedSpans": _spans(time, ~(recording.trusted & kept[:, column]), 0.05),
                "curves": {name: packed(curve[thin, column]) for name, curve in curves.items()},
                "spectra": {name: packed(spectrum[:, column]) for name, spectrum in spectra.items()},
            }
            for column, joint in enumerate(recording.joints)
        ],
    }


def error_spectra(
    time: Floats, errors: dict[str, Floats], rows: Mask, period: float
) -> tuple[Floats, dict[str, Floats]]:
    """Each error's RMS in bands of frequency, as `(bands, joints)`. The bands' squares add up to its variance."""
    time = time[rows]
    if len(time) < 8:
        return np.zeros(0), {name: error[:0] for name, error in errors.items()}
    # Gaps are closed up, so that the even clock is no longer than the data.
    clock = np.concatenate([[0], np.cumsum(np.minimum(np.diff(time), 4 * period))])
    even = np.arange(0, clock[-1], period)
    frequency = np.fft.rfftfreq(len(even), period)
    edges = np.unique(np.geomspace(1, len(frequency) - 1, BANDS).astype(int))
    spectra = {}
    for name, error in errors.items():
        power = 2 * np.abs(np.fft.rfft(interpolate(even, clock, error[rows]), axis=0) / len(even)) ** 2
        spectra[name] = np.sqrt(np.add.reduceat(power, edges[:-1]))
    return np.sqrt(frequency[edges[:-1]] * frequency[edges[1:]]), spectra
