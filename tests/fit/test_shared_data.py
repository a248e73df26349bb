"""The accuracy targets, on other people's recordings."""

import json

import numpy as np
import pytest

from pace.actuator.terms import PAPER_TERMS, total_delay
from pace.dynamics import load_dynamics
from support.cases import GO2_JOINTS, codes


def fit_go2(pace, data, *more, run=7, out="out"):
    go2 = data / "go2"
    files = [go2 / f"traj_{run}.pt", "--holdout", go2 / "traj_9.pt", "--robot", go2 / "go2.xml"]
    return pace("fit", *files, "--joints", ",".join(GO2_JOINTS), "--out", out, "--json", *more).json


def test_go2_by_default_is_accurate_and_believable_and_its_two_runs_agree(pace, data):
    for run in (7, 8):
        assert_good_go2(fit_go2(pace, data, run=run, out=f"run{run}"))
    found = pace("compare", "run7", "run8", "--json").json
    assert len(found["drifted"]) <= found["compared"] / 10 and found["compared"] == 49


def test_aliengo_needs_more_than_the_papers_model(pace, data):
    files = [data / "aliengo/traj_0.pt", "--robot", data / "aliengo/aliengo.xml", "--joints", ",".join(GO2_JOINTS)]
    result = pace("fit", *files, "--out", "out", "--json").json
    assert result["rms"]["train"] <= 3.5e-3 and not codes(result) & {"on_bound", "implausible"}
    assert result["verdict"]["causes"] == []


def assert_good_go2(result):
    assert "ambiguous" in codes(result) and result["verdict"]["causes"] == []
    assert "cannot see the armature, the delay or how strong the drives are" in result["verdict"]["summary"]
    values = {name: np.array(parameter["value"]) for name, parameter in result["parameters"].items()}
    assert result["rms"]["holdout"] <= 2.3e-3 and result["verdict"]["status"] == "good"
    assert np.all(np.abs(values.get("bias", 0)) <= 0.03)
    assert np.all((values.get("torque_scale", 1) >= 0.8) & (values.get("torque_scale", 1) <= 1.25))
    same_motor = values["armature"][np.arange(12) % 3 < 2]
    assert same_motor.max() < 1.5 * same_motor.min()
    assert result["rms"]["holdout_unfitted"] == pytest.approx(0.021, rel=0.06)
    assert result["rms"]["holdout_model"] == pytest.approx(0.0077, rel=0.04)


def test_go2_with_the_papers_model_warns_about_its_biases(pace, data):
    result = fit_go2(pace, data, "--terms", "paper")
    assert result["rms"]["holdout"] <= 4.2e-3 and result["verdict"]["status"] == "bad"
    assert sum(parameter == "bias" for parameter, _ in codes(result, "on_bound")) >= 8


@pytest.mark.parametrize(
    ("terms", "name", "relative", "friction", "bias", "delay"),
    [("paper", "clean", 0.01, 0.01, 0.002, 2e-4), ("auto", "noisy", 0.02, 0.05, 0.01, 3e-4)],
)
def test_anymal_comes_back_within_20_replays(pace, data, terms, name, relative, friction, bias, delay):
    folder = data / "anymal"
    flags = ["--robot", folder / "anymal_c.xml", "--servo-rate", 400, "--terms", terms, "--out", "out", "--json"]
    result = pace("fit", folder / f"{name}.npz", *flags).json
    true = json.loads((folder / "truth.json").read_text())[f"{name}.npz"]
    assert (result["terms"], result["delay_position"]) == (list(PAPER_TERMS), true["delay_position"])
    assert result["replays"] <= 20
    tolerances = [{"rtol": relative}, {"rtol": relative}, {"atol": friction}, {"atol": bias}, {"atol": delay}]
    for term, tolerance in zip(PAPER_TERMS, tolerances, strict=True):
        np.testing.assert_allclose(result["parameters"][term]["value"], true[term], **tolerance)


FIRMWARE = {
    "target_filter": (
        30,
        1,
        {"armature": 0.03, "damping": 0.1, "friction": 0.2, "delay": 0.005, "target_filter": 0.025},
    ),
    "target_rate_limit": (
        17.8,
        0,
        {"armature": 0.028, "damping": 0.6, "friction": 0.05, "delay": 0.005, "target_slew": 1 / 3},
    ),
    "torque_delay_fast_drive": (40, 1, {"armature": 0.03, "damping": 0.1, "friction": 0.2, "delay": 0.012}),
}


@pytest.mark.parametrize("case", FIRMWARE)
def test_firmware_gives_the_true_values_and_the_true_term_alone(pace, data, case):
    folder, (kp, kd, true) = data / "faults" / case, FIRMWARE[case]
    files = [folder / "run.csv", "--holdout", folder / "held.csv", "--robot", folder / "model.xml"]
    result = pace("fit", *files, "--kp", kp, "--kd", kd, "--out", "out", "--json").json
    assert {name: np.sum(each["value"]) for name, each in result["parameters"].items()} == pytest.approx(true, rel=0.1)
    assert result["verdict"]["status"] == "good"


def test_clean_run_of_a_drive_at_an_unstated_rate_gets_no_term(pace, data):
    folder = data / "mistakes/none"
    files = [folder / "run.npz", "--holdout", folder / "holdout.npz", "--robot", folder / "model.xml"]
    assert pace("fit", *files, "--out", "out", "--json").json["terms"] == ["armature", "damping", "friction", "delay"]


def test_no_robot_drawn_from_the_real_go2s_fit_is_far_later_than_the_data_allow(imported_go2):
    """A delay of each joint's own trades against the shared one, but only until that reaches its bound."""
    found = load_dynamics(imported_go2)
    delays = [total_delay(each.values(found.joints)).mean() for each in found.drawn()]
    assert len(delays) == 32 and max(delays) < 1.5 * found.parameters["delay"].high
