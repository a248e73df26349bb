"""Ordinary logging loops and rigs: a fit is right, or its intervals or its verdict say that it may not be."""

from dataclasses import replace

import numpy as np
import pytest

from pace.fit import fit
from pace.record import make_recording
from pace.robot import load_robot
from support import labs
from support.cases import codes

TRUE = {"armature": [0.008, 0.010, 0.027], "damping": [0.10, 0.11, 0.23], "friction": [0.19, 0.16, 0.60]}


@pytest.fixture
def fit_lab(pace, data):
    def run(name, *more):
        folder = data / "labs" / name
        files = folder / "run.npz", "--holdout", folder / "held.npz", "--robot", folder / "robot.yaml"
        return pace("fit", *files, "--out", "fit", "--json", *more).json

    return run


def assert_near_the_truth(found):
    for term, true in TRUE.items():
        assert found["parameters"][term]["value"] == pytest.approx(true, rel=0.15)


def further_terms(found):
    return set(found["terms"]) - {*TRUE, "delay"}


@pytest.mark.parametrize(
    ("name", "period", "delay"), [("", 0.005, 0.003), ("_400hz", 0.0025, 0.001), ("_100hz", 0.01, 0.003)]
)
def test_readings_that_lead_their_commands_give_the_true_joints_and_a_delay_in_doubt(
    pace, data, fit_lab, name, period, delay
):
    found, folder = fit_lab(f"read_after_sleep{name}"), data / f"labs/read_after_sleep{name}"
    assert_near_the_truth(found)
    assert found["verdict"]["unseen"] == ["the delay"] and not found["verdict"]["causes"]
    assert "readings_lead" in codes(found) and found["corrections"] == {"command_lead": period}
    fitted = found["parameters"]["delay"]
    assert fitted["value"] == pytest.approx(delay, abs=5e-4) and (fitted["low"], fitted["high"] > period) == (0, True)

    replayed = pace("validate", folder / "held.npz", "--dynamics", "fit", "--robot", folder / "robot.yaml", "--json")
    assert np.isclose(replayed.json["rms"], found["rms"]["holdout"], rtol=0.01)


@pytest.mark.parametrize(
    ("name", "terms", "code"),
    [
        ("clock_offset", set(), "readings_lead"),
        ("nominal_timestamps", {"clock_scale"}, "slow_clock"),
        ("cable_spring", {"cable_stiffness", "cable_torque"}, "cable"),
        ("cable_spring_hip", {"cable_stiffness", "cable_torque"}, "cable"),
    ],
)
def test_what_the_rig_adds_is_named_and_the_joints_come_back(fit_lab, name, terms, code):
    found = fit_lab(name)
    assert_near_the_truth(found)
    assert (found["verdict"]["status"], further_terms(found)) == ("good", terms) and code in codes(found)


@pytest.mark.parametrize(
    ("name", "true_terms"),
    [
        ("commands_logged_at_50hz", set()),
        ("commands_interpolated", set()),
        ("velocity_filter", {"velocity_filter"}),
        ("torque_lag", {"torque_lag"}),
        ("foot_payload", {"mass_scale", "com_x", "com_y", "com_z"}),
        ("quantised_kp", {"torque_scale"}),
        ("quantised_kd", {"kd_scale"}),
        ("flexible_stand", set()),
    ],
)
def test_good_fit_has_the_truth_within_its_intervals_and_no_invented_term(fit_lab, name, true_terms):
    found = fit_lab(name)
    if found["verdict"]["status"] != "good":
        assert found["verdict"]["next_steps"]
        return
    assert further_terms(found) <= true_terms
    for term, true in TRUE.items():
        low, high = (np.array(found["parameters"][term][end]) for end in ("low", "high"))
        assert ((low <= true) & (true <= high)).all(), term


def test_stand_that_rings_is_not_taken_for_a_spring_in_the_gears(pace, data):
    folder = data / "labs/springy_stand"
    files = folder / "run.npz", "--holdout", folder / "held.npz", "--robot", data / "robots/go2.urdf"
    found = pace("fit", *files, "--out", "fit", "--json").json
    assert found["verdict"]["status"] != "good" or not any("compliance" in each for each in found["terms"])


def fit_drawn(tmp_path, lab, other_gains=None, **settings):
    run, held = (make_recording(**each) for each in labs.record(lab, 0, seconds=8, other_gains=other_gains))
    (tmp_path / "leg.xml").write_text(labs.LEG)
    return fit(load_robot(tmp_path / "leg.xml"), [run], holdout=[held], **settings).dynamics


def test_value_that_makes_up_for_one_on_its_bound_is_left_in_doubt(tmp_path):
    """The drives run so little of their kd that the damping would be negative, and the friction makes up for that."""
    lab = replace(labs.draw(0), kd=0.9, kinds={"true_kd": 0.8})
    found = fit_drawn(tmp_path, lab, terms="armature,damping,friction,delay", delay_position="command")
    value, high = (found.values(labs.JOINTS, end)["friction"] for end in ("value", "high"))
    assert (value < 0.75 * lab.true["friction"]).any() and (high >= lab.true["friction"]).all()
    assert ("bent_by_bound", "friction") in {(each.code, each.parameter) for each in found.warnings}


def test_draws_trade_damping_for_kd_at_one_set_of_gains_and_a_second_set_tells_them_apart(tmp_path):
    found = fit_drawn(tmp_path, lab := labs.draw(0))
    drawn = [each.values(labs.JOINTS) for each in found.drawn()]
    damping = np.array([each["damping"] for each in drawn])
    total = damping + lab.kd * np.array([each.get("kd_scale", np.ones(3)) for each in drawn])
    varied = np.array([(each.get("kd_scale", 1) != 1).all() if "kd_scale" in each else False for each in drawn])
    assert varied.sum() > 2 and (total[varied].std(axis=0) < damping[varied].std(axis=0) / 2).all()

    def width(fitted):
        return np.subtract(*(fitted.values(labs.JOINTS, end)["damping"] for end in ("high", "low")))

    assert (width(fit_drawn(tmp_path, lab, other_gains=1.5)) < width(found) / 3).all()
