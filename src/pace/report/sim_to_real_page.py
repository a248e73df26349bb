"""The page of `pace validate` on a deployment's bag."""

from pathlib import Path

import numpy as np

from pace.arrays import Floats
from pace.evaluate.sim_to_real import SimToReal
from pace.report.page import write_page
from pace.report.plots import packed

MAX_STEPS = 30_000  # ten minutes; thinning would alias the gait


def write_sim_to_real(compared: SimToReal, path: str | Path) -> None:
    time = compared.time[:MAX_STEPS]
    gaps = np.flatnonzero(np.diff(time) > 0.5) + 1

    def columns(values: Floats) -> list[str]:
        return [packed(each) for each in np.insert(values[:MAX_STEPS], gaps, np.nan, axis=0).T]

    plots = {
        "time": packed(np.insert(time, gaps, time[gaps])),
        "joints": list(compared.joints),
        "command": columns(compared.command),
        "sides": [
            {name: columns(each) for name, each in vars(side).items()}
            for side in (compared.measured, compared.simulated)
        ],
    }
    cut = len(compared.time) > MAX_STEPS
    write_page("sim_to_real.html", path, compared=compared, scores=compared.summary(), plots=plots, cut=cut)
