"""The page of `pace validate` on a deployment's bag."""

from pathlib import Path

import numpy as np

from pace.arrays import Floats
from pace.evaluate.retrace import Retrace
from pace.report.page import write_page
from pace.report.plots import packed

MAX_STEPS = 30_000  # ten minutes; thinning would alias the gait


def write_retrace(retraced: Retrace, path: str | Path) -> None:
    time = retraced.time[:MAX_STEPS]
    gaps = np.flatnonzero(np.diff(time) > 0.5) + 1

    def columns(values: Floats) -> list[str]:
        return [packed(each) for each in np.insert(values[:MAX_STEPS], gaps, np.nan, axis=0).T]

    plots = {
        "time": packed(np.insert(time, gaps, time[gaps])),
        "joints": list(retraced.joints),
        "command": columns(retraced.command),
        "sides": [
            {name: columns(each) for name, each in vars(side).items()}
            for side in (retraced.measured, retraced.simulated)
        ],
    }
    cut = len(retraced.time) > MAX_STEPS
    write_page("retrace.html", path, retraced=retraced, scores=retraced.summary(), plots=plots, cut=cut)
