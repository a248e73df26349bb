"""Hobby servos, whose gains are their firmware's numbers. The plant is a plain MuJoCo loop."""

import json
from dataclasses import replace

import mujoco
import pytest

from pace.dynamics import GainFactors, load_dynamics
from pace.errors import InputError
from pace.fit import fit
from pace.policy import load_policy
from pace.policy.robot_settings import with_settings_of
from pace.record import make_recording
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS, DEMO_ROBOT, build_robot, locate
from pace.robot.settings import read_settings
from pace.task.config import resolve_config
from pace.validate import validate
from support import arms
from support.arms import DRIVEN, DRIVING, SERVO

STRENGTH = 1 + (DRIVEN - DRIVING) / 2  # a gear that loses more one way passes for a weaker motor


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("servos") / "arm.xml").write_text(arms.SERVO_ARM)
    return path


@pytest.fixture(scope="module")
def runs():
    return arms.servo_run(16, 0, kd=32), arms.servo_run(32, 1, kd=8), arms.servo_run(24, 2, seconds=5, kd=16)


@pytest.fixture(scope="module")
def fitted(model, runs):
    *training, held = (make_recording(**each) for each in runs)
    return fit(load_robot(model), training, holdout=[held], gain_units="firmware").dynamics


def test_factors_torque_at_full_voltage_back_emf_and_the_gears_losses_come_back(fitted):
    values, factors = fitted.values(fitted.joints), fitted.gain_factors["j1"]
    assert fitted.verdict.status == "good" and fitted.rms["holdout"] < arms.COUNT
    assert factors.kp * values["torque_scale"] == pytest.approx(STRENGTH * SERVO["factor"], rel=0.03)
    assert factors.kd * values["kd_scale"] / factors.kp == pytest.approx(0.02, rel=0.05)
    assert fitted.effort_limit * values["torque_scale"] == pytest.approx(STRENGTH * SERVO["stall"], rel=0.03)
    assert values["damping"] == pytest.approx(STRENGTH * SERVO["back_emf"], rel=0.03)
    assert values["gear_friction"] == pytest.approx((DRIVING + DRIVEN) / 2 / STRENGTH, rel=0.1)
    assert values["armature"] == pytest.approx(SERVO["armature"], rel=0.05)


def test_factor_that_the_search_corrects_by_a_third_is_no_fault(model, runs, monkeypatch):
    def too_weak(size, **changes):
        is_last = "hold_firmly" in changes and "limit" in changes
        weaker = {"kp": size.kp / 1.3, "kd": size.kd / 1.3, "limit": changes["limit"] / 1.3} if is_last else {}
        return replace(size, **changes | weaker)

    monkeypatch.setattr("pace.fit.servos.replace", too_weak)
    found = fit(load_robot(model), [make_recording(**run) for run in runs[:2]], gain_units="firmware").dynamics
    assert found.values(found.joints)["torque_scale"] == pytest.approx(1.3, abs=0.08)
    assert "implausible" not in {warning.code for warning in found.warnings}


def test_validate_takes_the_firmwares_numbers_as_the_fit_did(fitted, model, runs):
    bare = make_recording(**runs[2] | {"kp": None, "kd": None})
    assert validate(load_robot(model), bare, fitted, kp=24, kd=16).rms == pytest.approx(fitted.rms["holdout"], rel=1e-3)
    with pytest.raises(InputError, match="no size without a fit"):
        validate(load_robot(model), bare, kp=24, gain_units="firmware")


def test_export_writes_gains_and_limits_in_si(pace, fitted, model, tmp_path):
    fitted.save(tmp_path / "dynamics.json")
    motors = "".join(f'<position joint="j{at}" kp="1"/>' for at in range(3))
    (tmp_path / "arm.xml").write_text(model.read_text().replace("</mujoco>", f"<actuator>{motors}</actuator></mujoco>"))
    assert (
        pace("export", ".", "--robot", "arm.xml", "--to", "mjcf", "--kp", 20, "--kd", 16, "--out", "out.xml").status
        == 0
    )
    exported = mujoco.MjModel.from_xml_path(str(tmp_path / "out.xml"))
    gear = exported.actuator_gear[:, 0]
    assert exported.actuator_gainprm[:, 0] * gear**2 == pytest.approx(20 * STRENGTH * SERVO["factor"], rel=0.04)
    assert exported.actuator_forcerange[:, 1] * gear == pytest.approx(STRENGTH * SERVO["stall"], rel=0.04)
    assert exported.dof_solimp[:, 0] == pytest.approx(fitted.simulation.friction_solimp[0])


def test_firmware_that_ramps_its_target_is_found(model):
    run, held = (arms.servo_run(16, *each, acceleration=40, amplitude=0.25) for each in ((0,), (2, 4)))
    found = fit(load_robot(model), [make_recording(**run)], holdout=[make_recording(**held)], gain_units="firmware")
    assert found.dynamics.rms["holdout"] < arms.COUNT
    assert found.dynamics.values(["j0", "j1", "j2"])["target_profile"] == pytest.approx(1 / 40, rel=0.05)
    with pytest.raises(InputError, match="kd 0 alone"):
        validate(load_robot(model), make_recording(**held | {"kd": 8}), found.dynamics)


def test_firmwares_number_that_is_given_as_kp_is_named(model, runs):
    (cause,) = fit(load_robot(model), [make_recording(**runs[0] | {"kp": 400, "kd": 0})]).dynamics.verdict.causes
    assert cause.code == "gains" and cause.fix.endswith("--gain-units firmware")


def test_servo_with_no_load_is_not_given_a_strength(tmp_path):
    (tmp_path / "horn.xml").write_text(xml := arms.arm([0.02], ["0 0 1"]))
    run = make_recording(**arms.servo_run(16, 0, seconds=8, xml=xml, amplitude=0.2))
    found = fit(load_robot(tmp_path / "horn.xml"), [run], gain_units="firmware").dynamics
    assert found.verdict.status == "bad" and "unknown_strength" in [each.code for each in found.warnings]


def test_training_and_play_convert_a_robot_files_numbers_by_the_fit():
    settings = read_settings(DEMO_ROBOT)
    joints = {name: each.model_copy(update={"kp": 800, "kd": 0}) for name, each in settings.joints.items()}
    changes = {"gain_units": "firmware", "joints": joints, "ros": settings.ros.model_copy(update={"drive": "position"})}
    robot = build_robot(locate(settings.model, DEMO_ROBOT), settings.model_copy(update=changes))
    plain = load_dynamics(DEMO_DYNAMICS)
    factors = dict.fromkeys(plain.joints, GainFactors(kp=0.025, kd=0, only_kd=0))
    sized = plain.model_copy(update={"gain_factors": factors, "effort_limit": [9.0] * len(plain.joints)})
    assert robot.column("effective_kp", robot.driven).max() < 200  # a guess, and never the firmware's number
    for flag, expected in ((None, 20), (400, 10)):
        trained = resolve_config(robot, [sized], (flag, None, None), "none", False, True).robot
        assert trained.column("effective_kp", robot.driven) == pytest.approx(expected)
        assert trained.column("effort_limit", robot.driven) == pytest.approx(9)
    played = with_settings_of(load_policy().on(sized), robot)[0].metadata
    assert played.kp == pytest.approx([20] * len(plain.joints)) and set(played.limits["effort_limit"]) == {9}


def test_robot_file_with_firmware_units_must_take_positions(pace, model, tmp_path):
    (tmp_path / "robot.yaml").write_text(
        json.dumps({"model": str(model), "gain_units": "firmware", "ros": {"drive": "gains"}})
    )
    pace("excite", "--robot", "robot.yaml", "--dry-run").refused("drive: position")
