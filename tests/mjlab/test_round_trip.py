"""Export, train in mjlab, import mjlab's own ONNX, and play it."""

import json

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.policy.policy import load_policy
from support.cases import GO2_JOINTS

# No two joints are alike, so that any mix-up shows.
KP, KD = 40.0 + np.arange(12), 1.0 + np.arange(12) / 20
POSTURE = np.tile([0.0, 0.9, -1.8], 4) + np.arange(12) / 500


def test_policy_trained_on_an_export_comes_back_with_the_gains_that_the_drives_are_given(
    pace, in_mjlab, go2_fits, data, tmp_path
):
    fit, model = load_dynamics(go2_fits[7]), data / "go2/go2.xml"
    scales = {"torque_scale": np.full(12, 0.9), "kd_scale": np.full(12, 0.8)}  # these must not reach the policy's gains
    fit.with_values(fit.values(fit.joints) | scales).save(tmp_path / "d.json")
    backward = {"--joints": GO2_JOINTS[::-1], "--kp": KP[::-1], "--kd": KD[::-1]}
    flags = [f"{flag}={','.join(map(str, each))}" for flag, each in backward.items()]
    assert pace("export", "d.json", "--robot", model, "--to", "mjlab", "--out", "go2.py", *flags).status == 0

    posture = json.dumps(dict(zip(GO2_JOINTS, POSTURE, strict=True)))
    trained = in_mjlab("train.py", tmp_path, "go2.py", model, posture, tmp_path / "run")
    assert trained.returncode == 0, trained.stderr

    imported = pace("import", "run/run.onnx", "--robot", model, "--dynamics", "d.json", "--out", "policy.onnx")
    assert imported.status == 0 and "does not store the rate" not in imported.err, imported.err
    about = load_policy(tmp_path / "policy.onnx").metadata
    assert (about.joints, about.policy_rate) == (list(GO2_JOINTS), 50)
    for found, expected in ((about.kp, KP), (about.kd, KD), (about.default_posture, POSTURE)):
        assert found == pytest.approx(expected, abs=1e-6)
    assert about.action_scale == [0.25] * 12 and about.commands[1, 0] >= 1
    assert pace("play", "policy.onnx", "--dynamics", "d.json", "--json").json["fell"] is False
