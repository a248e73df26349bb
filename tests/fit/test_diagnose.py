"""Warnings and verdicts."""

import numpy as np
import pytest

from support import models, truth
from support.cases import codes, make_case


@pytest.fixture
def leg(quick_leg):
    return quick_leg


def run(pace, case, *more):
    return pace("fit", case.file, *case.flags, "--out", "out", "--json", *more).json


def test_sound_fit_with_held_out_data_is_good_and_has_no_warning(pace, leg, tmp_path):
    result = run(pace, leg, "--holdout", make_case(tmp_path, kp=40.0, top=3).file)
    assert (result["verdict"]["status"], result["warnings"]) == ("good", [])
    assert result["rms"]["holdout"] < 2.5e-4 < 0.01 < result["rms"]["holdout_unfitted"]


def test_fit_without_held_out_data_is_unvalidated(pace, leg):
    result = run(pace, leg)
    assert result["verdict"]["status"] == "unvalidated" and result["rms"]["holdout"] is None


def test_holding_out_the_fitted_file_validates_nothing(pace, leg):
    assert run(pace, leg, "--holdout", leg.file)["verdict"]["status"] == "unvalidated"


def test_bias_on_a_vertical_axis_is_named_and_left_at_zero(pace, tmp_path):
    case = make_case(tmp_path, models.mjcf(models.leg(hip_axis="0 0 1")), dynamics={"bias": np.full(3, 0.03)})
    for terms in ("auto", "paper"):
        result = run(pace, case, "--terms", terms)
        assert codes(result, "unobservable") == {("bias", "hip")}
        assert abs(result["parameters"]["bias"]["value"][0]) < 0.005


def test_slow_sweep_cannot_see_the_delay(pace, tmp_path):
    assert ("delay", None) in codes(run(pace, make_case(tmp_path, top=0.4)), "slow_sweep")


def test_joint_that_never_moved_is_named_and_spoils_no_other_limb(pace, tmp_path):
    target = truth.chirp(6, rate=200)[1]
    target[:, 3:] = 0
    case = make_case(tmp_path, models.biped(), target=target, dynamics={"friction": np.array([0.3] * 3 + [3.0] * 3)})
    result = run(pace, case)
    assert {joint for _, joint in codes(result, "never_moved")} == {"right_hip", "right_thigh", "right_knee"}
    assert result["verdict"]["status"] == "bad"
    np.testing.assert_allclose(result["parameters"]["armature"]["value"][:3], case.truth["armature"][:3], rtol=0.02)


def test_value_on_its_bound_is_named_and_the_verdict_is_bad(pace, tmp_path):
    result = run(pace, make_case(tmp_path, dynamics={"bias": np.array([0, 0.2, 0])}), "--terms", "paper")
    assert ("bias", "thigh") in codes(result, "on_bound") and result["verdict"]["status"] == "bad"


def test_held_out_error_far_above_the_fitted_is_named(pace, leg, tmp_path):
    worn = make_case(tmp_path, dynamics={"friction": leg.truth["friction"] + [0, 0, 0.5]})
    result = run(pace, leg, "--holdout", worn.file)
    assert (None, "knee") in codes(result, "holdout_gap") and result["verdict"]["status"] == "bad"


def test_swapped_columns_give_a_bad_verdict(pace, tmp_path):
    leg = make_case(tmp_path, seconds=2)
    unnamed = leg.variant("unnamed.npz", joints=None)
    result = pace("fit", unnamed, *leg.flags, "--joints", "knee,hip,thigh", "--out", "out", "--json").json
    assert result["verdict"]["status"] == "bad"
