"""The data behind a fit's plots. The page's script draws them, one joint and recording at a time."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask, runs
from pace.fit.residuals import power_spectrum
from pace.problem.score import Traces, rms, scored_rows

MIN_POINTS, MAX_POINTS = 1500, 12_000  # in one trace; longer recordings are thinned
BUDGET = 500_000  # numbers in the traces of one page, which then stays under 8 MB
MAX_RECORDINGS = 24
BANDS = 40


def packed(values: Floats) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _spans(time: Floats, mask: Mask, least: float) -> list[tuple[float, float]]:
    found = [(float(time[first]), float(time[last - 1])) for first, last in runs(mask)]
    return [span for span in found if span[1] - span[0] >= least]


def plots_within_budget(traces: Sequence[Traces]) -> list[dict[str, Any]]:
    """Of as many recordings as fit, in their order. Those with the largest error are kept, the held-out ones first."""
    ranked = sorted(traces, key=lambda trace: -(rms([trace], "fitted") or 0))
    ranked.insert(0, ranked.pop(next((at for at, trace in enumerate(ranked) if trace.recording.holdout.any()), 0)))
    curves = np.array([1 + len(trace.recording.joints) * (2 + len(trace.simulated)) for trace in ranked])
    least = curves * [min(len(trace.recording.time), MIN_POINTS) for trace in ranked]
    count = int(np.clip(np.searchsorted(least.cumsum(), BUDGET), 2, MAX_RECORDINGS))
    points, shown = min(BUDGET // curves[:count].sum(), MAX_POINTS), set(map(id, ranked[:count]))
    return [recording_plots(trace, points) for trace in traces if id(trace) in shown]


def recording_plots(traces: Traces, points: int = MAX_POINTS) -> dict[str, Any]:
    recording = traces.recording
    time = recording.time - recording.time[0]
    thin = slice(None, None, -(-len(time) // points))
    curves = {"target": recording.target, "measured": recording.position, **traces.simulated}
    # Judge by held-out data where there is some.
    held_out = bool(scored_rows(recording, True).sum() > 64)
    rows = scored_rows(recording, held_out)
    kept = recording.kept
    frequency, spectra = error_spectra(
        time,
        {name: (simulated - recording.position) * kept for name, simulated in traces.simulated.items()},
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
    if not errors:
        return np.zeros(0), {}
    found = {name: power_spectrum(time, error, rows, period) for name, error in errors.items()}
    if not len(frequency := next(iter(found.values()))[0]):
        return frequency, {name: power for name, (_, power) in found.items()}
    edges = np.unique(np.geomspace(1, len(frequency) - 1, BANDS).astype(int))
    spectra = {name: np.sqrt(np.add.reduceat(power, edges[:-1])) for name, (_, power) in found.items()}
    return np.sqrt(frequency[edges[:-1]] * frequency[edges[1:]]), spectra
