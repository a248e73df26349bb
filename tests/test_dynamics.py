import json

import pytest

from pace.dynamics import Simulation, load_dynamics
from pace.errors import InputError

FILE = {
    "version": 1,
    "joints": ["a", "b"],
    "terms": ["armature", "delay"],
    "parameters": {"armature": {"value": [0.1, 0.2]}, "delay": {"value": 0.004}},
    "simulation": {"step": 0.0025},
}


def test_values_are_matched_by_joint_name(tmp_path):
    (tmp_path / "dynamics.json").write_text(json.dumps(FILE), encoding="utf-8-sig")
    values = load_dynamics(tmp_path).values(["b", "a"])
    assert values["armature"].tolist() == [0.2, 0.1] and values["delay"].tolist() == [0.004, 0.004]
    with pytest.raises(InputError, match="'c' is not in the dynamics"):
        load_dynamics(tmp_path).values(["c"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade PACE"),
        ({"joints": ["a"]}, "armature needs 1 numbers"),
        ({"joints": ["a", "a"]}, "twice"),
        ({"terms": ["delay"], "parameters": {"delay": {"value": 4}}}, "in seconds"),
        ({"terms": ["armature"], "parameters": {"armature": {"value": [-1, 0]}}}, "below 0"),
        ({"terms": ["armature"], "parameters": {"armature": {"value": [float("nan"), 0]}}}, "finite"),
        ({"terms": ["armatur"], "parameters": {"armatur": {"value": [0, 0]}}}, "did you mean 'armature'"),
    ],
)
def test_bad_file_is_refused_with_its_cause(tmp_path, change, cause):
    (tmp_path / "d.json").write_text(json.dumps(FILE | change))
    with pytest.raises(InputError, match=cause):
        load_dynamics(tmp_path / "d.json")


@pytest.mark.parametrize(
    ("period", "rate", "step", "tick"),
    [(0.005, None, 0.005, 0.005), (0.02, None, 0.005, 0.005), (0.005, 1000, 0.001, 0.001), (0.01, 100, 0.005, 0.01)],
)
def test_sample_rate_servo_rate_and_step_are_three_things(period, rate, step, tick):
    simulation = Simulation.choose(period, rate)
    assert (simulation.step, simulation.tick) == pytest.approx((step, tick))


def test_value_in_another_unit_is_refused(tmp_path):
    content = {"joints": ["a"], "terms": ["bias"], "simulation": {"step": 0.002}}
    (tmp_path / "d.json").write_text(json.dumps(content | {"parameters": {"bias": {"unit": "deg", "value": [0.5]}}}))
    with pytest.raises(InputError, match="bias must be in rad"):
        load_dynamics(tmp_path / "d.json")
