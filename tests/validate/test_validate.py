import json

import numpy as np
import pytest

from pace.dynamics import Dynamics
from pace.record import make_recording
from pace.robot import load_robot
from pace.validate import validate
from support import models, truth
from support.cases import LEG, make_case


def test_unfitted_has_no_dynamics_and_the_models_own_are_scored_too(pace, tmp_path):
    own = {"armature": 0.02, "damping": 0.3, "friction": 0.2, "bias": 0, "delay": 0}
    xml = LEG.replace("<joint ", '<joint armature="0.02" damping="0.3" frictionloss="0.2" ')
    case = make_case(tmp_path, xml, dynamics=own, noise=0, top=2, rate=400)
    result = pace("validate", case.file, *case.flags, "--traces", "traces.npz", "--json").json
    error = truth.simulate(xml, case.arrays["joints"], case.arrays["target"], 25, 0.6, {}) - case.arrays["position"]
    traces = np.load(tmp_path / "traces.npz")
    np.testing.assert_allclose(traces["simulated"] - traces["measured"], error, atol=1e-7)
    assert result["rms"] == pytest.approx(np.sqrt(np.mean(error**2))) and result["rms_model"] < 1e-7
    assert list(result["rms_by_joint"].values()) == pytest.approx(np.sqrt(np.mean(error**2, axis=0)))


def test_traces_follow_the_recordings_column_order(pace, leg, tmp_path):
    parameters = {name: {"value": np.asarray(value).tolist()} for name, value in leg.truth.items()}
    dynamics = {"joints": ["hip", "thigh", "knee"], "terms": list(parameters), "parameters": parameters}
    (tmp_path / "true.json").write_text(json.dumps(dynamics | {"simulation": {"step": 0.0025, "servo_rate": 400}}))
    shuffled = leg.variant("shuffled.npz", **{k: v[..., [2, 0, 1]] for k, v in leg.arrays.items() if k != "time"})
    result = pace(
        "validate", shuffled, "--robot", leg.model, "--dynamics", "true.json", "--traces", "t.npz", "--json"
    ).json
    traces = np.load(tmp_path / "t.npz")
    assert np.array_equal(traces["measured"], leg.arrays["position"][:, [2, 0, 1]])
    assert np.array_equal(traces["time"], leg.arrays["time"]) and result["rms"] == pytest.approx(2e-4, rel=0.05)


def test_unfitted_baseline_does_not_chatter_under_a_slow_servo(pace, tmp_path):
    case = make_case(tmp_path, models.mjcf(models.leg(size=0.5)), kd=2.0, top=1, rate=400)
    assert pace("validate", case.file, *case.flags, "--traces", "t.npz").status == 0
    assert np.abs(np.diff(np.load(tmp_path / "t.npz")["simulated"], n=2, axis=0)[100:]).max() < 1e-3


@pytest.mark.parametrize("kd", [0.6, 0.0], ids=["its parts join", "it never forgets its state"])
def test_long_recording_is_replayed_as_plain_mujoco_does_it_in_one_piece(tmp_path, kd):
    xml, true = models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3))), {"armature": 0.02, "damping": 0.01}
    time, target = truth.chirp(1, seconds=50, rate=200, top=1)
    position = truth.simulate(xml, ["a"], target, 25, kd, true, step=0.005)
    (tmp_path / "model.xml").write_text(xml)
    parameters = {name: {"value": [value]} for name, value in true.items()}
    simulation = {"step": 0.005, "servo_rate": 200}
    dynamics = Dynamics(joints=["a"], terms=list(true), parameters=parameters, simulation=simulation)
    recording = make_recording(time, target, position, ["a"], kp=25, kd=kd)
    assert validate(load_robot(tmp_path / "model.xml"), recording, dynamics).rms < 1e-6
