import json

import numpy as np
import pytest

from pace.export import cost
from support import models


@pytest.fixture
def export(pace, tmp_path, monkeypatch):
    """Runs `pace export` on these values, with kp 25 and kd 0.6; by default for a leg under a PD law at 400 Hz."""
    monkeypatch.setattr(cost, "SECONDS", 1.5)  # the same sweep of frequencies, in a quarter of the time

    def run(values, to, out, *more, xml=None, joints=("hip", "thigh", "knee"), position="command", **simulation):
        (tmp_path / "model.xml").write_text(xml or models.mjcf(models.leg()))
        parameters = {name: {"value": np.asarray(value).tolist()} for name, value in values.items()}
        content = {"joints": joints, "terms": list(values), "parameters": parameters, "delay_position": position}
        content["simulation"] = {"step": 0.0025, "servo_rate": 400} | simulation
        (tmp_path / "d.json").write_text(json.dumps(content))
        flags = ["--robot", "model.xml", "--kp", 25, "--kd", 0.6, "--to", to, "--out", out, "--json"]
        return pace("export", "d.json", *flags, *more)

    return run
