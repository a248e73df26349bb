"""The page of `pace validate` on a deployment's bag."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pace.core.arrays import Floats
from pace.evaluate.sim_to_real import SimToReal
from pace.report.page import write_page
from pace.report.plots import packed
from pace.report.robot_view import Figure, every, robot_view

MAX_STEPS = 30_000  # ten minutes; thinning would alias the gait


def write_sim_to_real(compared: SimToReal, path: str | Path) -> None:
    time = compared.time[:MAX_STEPS]
    gaps = np.flatnonzero(np.diff(time) > 0.5) + 1

    def columns(values: Floats) -> list[str]:
        return [packed(series) for series in np.insert(values[:MAX_STEPS], gaps, np.nan, axis=0).T]

    plots: dict[str, object] = {
        "time": packed(np.insert(time, gaps, time[gaps])),
        "joints": list(compared.joints),
        "command": columns(compared.command),
        "sides": [
            {name: columns(var) for name, var in vars(side).items()} for side in (compared.measured, compared.simulated)
        ],
    }
    shown = every(len(time), compared.period)
    sides = {"deployed": compared.measured, "simulated": compared.simulated}
    figures = [Figure(label, compared.joints, side.position[:MAX_STEPS][shown]) for label, side in sides.items()]
    plots["view"] = robot_view(replace(compared.robot, base_rpy=(0, 0, 0)), figures, time[shown])
    cut = len(compared.time) > MAX_STEPS
    write_page("sim_to_real.html", path, compared=compared, scores=compared.summary(), plots=plots, cut=cut)
