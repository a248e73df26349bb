"""Robots other than quadrupeds, and other ways of hanging them, against plain MuJoCo."""

import numpy as np
import pytest

from support import models
from support.cases import LEG, codes, make_case
from support.truth import assert_recovered


def fit(pace, case, robot, *more):
    return pace("fit", case.file, "--robot", robot, "--servo-rate", case.rate, "--out", "out", "--json", *more).json


def without_bias(case):
    return {name: value for name, value in case.truth.items() if name != "bias"}


def test_humanoid_of_29_joints_recovers_its_dynamics(pace, tmp_path):
    case = make_case(tmp_path, models.humanoid(), kp=60.0, kd=2.0, scale=2.0, amplitude=0.15, centre=0.15, seconds=4)
    result = fit(pace, case, case.model, "--terms", "paper")
    assert len(result["joints"]) == 29
    assert_recovered(result["parameters"], without_bias(case), friction=0.05)


def test_arm_of_7_joints_recovers_its_dynamics_and_drops_the_bias_of_its_vertical_axis(pace, tmp_path):
    case = make_case(tmp_path, models.arm(), kp=150.0, kd=5.0, scale=4.0, amplitude=0.15)
    result = fit(pace, case, case.model)
    assert_recovered(result["parameters"], without_bias(case), friction=0.05)
    assert ("bias", "a1") in codes(result, "unobservable")
    assert result["parameters"]["bias"]["value"][1] == pytest.approx(case.truth["bias"][1], abs=0.01)


def test_parallel_ankle_recovers_its_dynamics(pace, tmp_path):
    case = make_case(
        tmp_path, models.linkage(), joints=["knee", "crank"], centre=0, dynamics={"bias": np.zeros(2)}, rate=400
    )
    assert_recovered(fit(pace, case, case.model)["parameters"], without_bias(case))


def test_base_that_hangs_at_an_angle_is_stated_in_the_robot_file(pace, tmp_path):
    tilted = LEG.replace('angle="radian"', 'angle="radian" eulerseq="XYZ"')
    tilted = tilted.replace("<worldbody>", '<worldbody><body euler="0.4 1.2 0.7">').replace("</world", "</body></world")
    case = make_case(tmp_path, tilted)
    (tmp_path / "upright.xml").write_text(LEG)
    (tmp_path / "robot.yaml").write_text("model: upright.xml\nbase_rpy: [0.4, 1.2, 0.7]")
    result = fit(pace, case, "robot.yaml")
    assert_recovered(result["parameters"], case.truth)
    assert fit(pace, case, "upright.xml", "--terms", "paper")["rms"]["train"] > 10 * result["rms"]["train"]


def test_joint_that_was_not_recorded_is_held_at_its_stated_posture(pace, tmp_path):
    knee = LEG[LEG.index('<joint name="knee"') :].partition(">")[0] + ">"
    case = make_case(tmp_path, LEG.replace(knee, "").replace('name="knee_link"', 'name="knee_link" euler="0 -1.5 0"'))
    (tmp_path / "whole.xml").write_text(LEG)
    (tmp_path / "robot.yaml").write_text("model: whole.xml\njoints: {knee: {posture: -1.5}}")
    result = fit(pace, case, "robot.yaml")
    assert_recovered(result["parameters"], case.truth)
    assert any("knee at -1.5" in each["message"] for each in result["warnings"])


def test_sliding_joint_is_fitted_in_its_own_units(pace, tmp_path):
    xml = models.mjcf(models.link("lift", (0, 0, 0), "0 0 1", 2, (0, 0, 0.1), limit=300, joint='type="slide"'))
    true = {"armature": np.array([1.5]), "damping": np.array([12.0]), "friction": np.array([3.0]), "bias": np.zeros(1)}
    case = make_case(tmp_path, xml, kp=2000.0, kd=40.0, noise=2e-5, dynamics=true, amplitude=0.02)
    result = fit(pace, case, case.model)
    assert_recovered(result["parameters"], without_bias(case), friction=0.1)
    assert result["parameters"]["armature"]["unit"] == "kg"
