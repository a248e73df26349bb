"""The bundled policy, and how a policy is scored."""

import json

import numpy as np
import onnx
import pytest

from pace.evaluate import play
from pace.policy import load_policy
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS
from pace.task.gait import describe_gait
from support.cases import codes


def test_bundled_policy_follows_any_command_without_falling(pace):
    scores = pace("play", "--episodes", 48, "--seconds", 6, "--json").json
    assert not scores["fell"] and scores["velocity_error"] <= 0.12 and scores["yaw_error"] <= 0.12


def test_bundled_policy_steps(pace):
    scores = pace("play", "--command", "0.8,0,0", "--json").json
    gait = scores["gait"]
    assert scores["velocity"] == pytest.approx([0.8, 0, 0], abs=0.1) and 0.2 < scores["cost_of_transport"] < 2
    assert min(gait["duty"]) >= 0.35 and max(gait["duty"]) <= 0.7 and min(gait["clearance"]) >= 0.02
    assert min(gait["frequency"]) >= 1.5 and max(gait["frequency"]) <= 3.5


def test_other_dynamics_are_played_and_a_slow_excitation_is_warned_of(pace, tmp_path):
    content = json.loads(DEMO_DYNAMICS.read_text()) | {"made_from": {"excited_up_to_hz": 1.0}}
    (tmp_path / "slow.json").write_text(json.dumps(content))
    assert "the fit's excitation reached only 1 Hz" in pace("play", "--dynamics", "slow.json", "--json").err
    content["terms"].append("torque_scale")
    content["parameters"]["torque_scale"] = {"value": [0.05] * 12}
    (tmp_path / "weak.json").write_text(json.dumps(content))
    assert pace("play", "--dynamics", "weak.json", "--json").json["fell"]


def test_gait_is_measured_from_contacts_and_a_bounce_is_no_step():
    time = 0.02 * np.arange(500)
    phase = (2 * time + 1e-6) % 1
    down = phase < 0.6
    down[5::25] = False
    height = np.where(phase < 0.6, 0, 0.05 * np.sin(np.pi * (phase - 0.6) / 0.4))
    gait = describe_gait(down[None, :, None], height[None, :, None], phase[None, :, None], 0.02)
    assert [*gait.duty, *gait.frequency, *gait.clearance, gait.touchdown_speed] == pytest.approx(
        [0.56, 1.9, 0.05, 0.96], abs=1e-3
    )


def test_bad_policy_or_flag_is_refused(pace, tmp_path):
    pace("play", "--command", "1,0").refused("three numbers")
    pace("play", "--ground", "stair").refused("did you mean 'stairs'")
    (tmp_path / "cut.onnx").write_bytes(DEMO_POLICY.read_bytes()[:5000])
    pace("play", "cut.onnx").refused("damaged")
    for key, value, words in (("version", "4", "upgrade PACE"), ("kp", "[1]", "one entry for each joint")):
        model = onnx.load(DEMO_POLICY)
        next(each for each in model.metadata_props if each.key == key).value = value
        onnx.save(model, tmp_path / "other.onnx")
        pace("play", "other.onnx").refused(words)


def with_term(tmp_path, name, value):
    content = json.loads(DEMO_DYNAMICS.read_text())
    content["parameters"][name] = {"value": [value] * 12}
    (tmp_path / "other.json").write_text(json.dumps(content | {"terms": list(content["parameters"])}))
    return "--dynamics", "other.json"


def test_robot_that_stands_still_under_a_command_is_judged_bad(pace, tmp_path):
    scores = pace("play", *with_term(tmp_path, "damping", 100), "--seconds", 3, "--json").json
    assert not scores["fell"] and abs(scores["velocity"][0]) < 0.1 and scores["verdict"]["status"] == "bad"
    assert scores["verdict"]["reasons"][0].startswith(
        f"Commanded 0.50 m/s forward, reached {scores['velocity'][0]:.2f}"
    )
    assert pace("play", "--seconds", 3, "--json").json["verdict"]["status"] == "good"


def test_fall_gets_its_time_and_nothing_after_it_is_scored(pace, tmp_path):
    flags = with_term(tmp_path, "torque_scale", 0.05)
    short, long = (pace("play", *flags, "--seconds", seconds, "--json").json for seconds in (3, 6))
    assert (
        short == long
        and 0.1 < short["fell_at"] < 2
        and f"after {short['fell_at']:.1f} s" in short["verdict"]["summary"]
    )
    assert (short["velocity"], short["cost_of_transport"], short["gait"]["duty"]) == ([None] * 3, None, [None] * 4)
    assert "It fell after" in pace("play", *flags, "--out", "page.html").out


def test_agile_policy_runs_at_its_command(pace):
    scores = pace("play", "agile", "--command", "2.5,0,0", "--episodes", 5, "--json").json
    assert scores["velocity"][0] >= 2.25 and not scores["fell"] and "untrained_command" not in codes(scores)


def test_bundled_policies_climb_a_flight_of_12_cm_steps_and_not_one_of_40(pace):
    flight = ("--ground", "stairs", "--step-height", 0.12, "--episodes", 10, "--json")
    assert pace("play", "agile", *flight).json["crossed"] >= 0.9
    assert pace("play", "demo", *flight).json["crossed"] >= 0.9
    assert play(load_policy(), step_height=0.4, episodes=2, seconds=4).scores["crossed"] == 0
    top = play(load_policy("agile"), step_height=0.12).qpos[:, 2].max()
    assert top == pytest.approx(6 * 0.12 + 0.327, abs=0.1)


def test_step_height_is_of_stairs_and_in_metres(pace):
    pace("play", "agile", "--step-height", 12).refused("--step-height", "metres")
    pace("play", "agile", "--step-height", "nan").refused("--step-height", "metres")
    pace("play", "agile", "--ground", "slope", "--step-height", 0.1).refused("--ground stairs")


def test_users_own_training_goes_before_the_bundled_policy_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundled = load_policy("agile")
    (tmp_path / "agile").mkdir()
    (tmp_path / "agile/policy.onnx").write_bytes(load_policy().content)
    assert bundled.sha256 != load_policy("agile").sha256 == load_policy("demo").sha256
