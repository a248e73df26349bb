import json

import numpy as np
import yaml
from scipy.ndimage import uniform_filter1d

from pace.core import signals
from pace.dynamics import load_dynamics
from pace.record import read_recording
from support import models

JOINTS = ["hip", "thigh", "knee"]
VALUES = {"armature": [0.012, 0.02, 0.03], "damping": [0.2, 0.3, 0.4], "friction": [0.15, 0.2, 0.3], "delay": 0.0065}
HIDDEN = {
    "joints": JOINTS,
    "terms": list(VALUES),
    "parameters": {name: {"value": value} for name, value in VALUES.items()},
    "simulation": {"step": 0.0025, "servo_rate": 400},
}


def test_tones_start_and_end_at_rest_and_never_add_up_to_more_than_one():
    for seed in range(20):
        random = np.random.default_rng(seed)
        seconds, frequencies = random.uniform([[0.6], [0.5]], [[4], [10]], (2, 1 + seed % 5))
        waves = signals.tones(np.linspace(0, seconds.sum(), 20_000), seconds, frequencies)
        assert np.abs(waves[[0, 1, -2, -1]]).max() < 1e-6 and 0.5 < np.abs(waves).sum(axis=1).max() <= 1


def test_designed_signal_keeps_every_limit_and_narrows_the_intervals(pace, tmp_path):
    (tmp_path / "leg.xml").write_text(models.mjcf(models.leg(limit=12)))
    joint = {"kp": 25, "kd": 0.6, "amplitude": 0.15, "velocity_limit": 15, "lower": -0.9, "upper": 0.9}
    (tmp_path / "r.yaml").write_text(yaml.safe_dump({"model": "leg.xml", "joints": dict.fromkeys(JOINTS, joint)}))
    (tmp_path / "d.json").write_text(json.dumps(HIDDEN))
    widths = []
    for signal in ("chirp", "designed"):
        flags = ["--robot", "r.yaml", "--dynamics", "d.json", "--duration", 6, "--noise", 5e-4, "--signal", signal]
        assert pace("excite", "--sim", *flags, "--out", f"{signal}.npz").status == 0
        assert pace("fit", f"{signal}.npz", "--robot", "r.yaml", "--terms", "paper", "--out", signal).status == 0
        fit = load_dynamics(signal)
        widths.append([fit.values(JOINTS, "high")[name] - low for name, low in fit.values(JOINTS, "low").items()])
    assert np.exp(np.log(np.divide(*widths)).mean()) > 1.5
    run = read_recording("designed.npz")
    speed = np.diff(uniform_filter1d(run.position, 3, axis=0), axis=0, prepend=run.position[:1]) * 400
    torque = 25 * (run.target - run.position) - 0.6 * speed
    shares = np.abs([run.position / 0.9, run.target / 0.9, speed / 15, torque / 12]).max(axis=(1, 2))
    assert 0.8 < shares.max() < 1
