"""An IMU is checked against the joints, on a robot that hangs on one rope in plain MuJoCo."""

import json
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import models, rigs
from support.cases import codes

SENSORS = ("imu_gyro", "imu_accel")


@pytest.fixture
def validate(pace, saved, roped, tmp_path):
    """Replays the recording, with these arrays changed, on its true values."""
    arrays, dynamics = roped
    parameters = {name: {"value": np.asarray(each).tolist()} for name, each in dynamics.items()}
    about = {"joints": arrays["joints"].tolist(), "terms": list(parameters), "parameters": parameters}
    (tmp_path / "true.json").write_text(json.dumps(about | {"simulation": {"step": 0.0025, "servo_rate": 400}}))

    def run(*flags, robot="", xml=rigs.HANGER, **changes):
        return pace("validate", *saved(arrays | changes, xml, robot), "--dynamics", "true.json", "--json", *flags)

    return run


def mounted_at(arrays, rpy):
    to_imu = Rotation.from_euler("xyz", rpy).inv()
    return {name: to_imu.apply(arrays[name]) for name in SENSORS} | {"imu_quat": None}


def test_base_is_moved_by_the_imu_and_its_motion_is_shown(validate, roped, tmp_path):
    moved, clamped = validate("--traces", "t.npz").json, validate("--imu", "none").json
    assert moved["rms"] < 1.5e-3 < 10e-3 < clamped["rms"] and "base" not in clamped
    assert moved["base"]["angular_speed"] == pytest.approx(np.linalg.norm(roped[0]["imu_gyro"].std(axis=0)))
    assert np.abs(np.load(tmp_path / "t.npz")["base_gyro"] - roped[0]["imu_gyro"]).mean() < 0.02


MISTAKES = {
    "gyro in deg/s": (lambda g, a, turn: (np.degrees(g), a), "deg/s"),
    "gyro in mrad/s": (lambda g, a, turn: (1000 * g, a), "times the true speed"),
    "gyro reversed": (lambda g, a, turn: (-g, a), "gyro has the wrong sign"),
    "no gyro": (lambda g, a, turn: (None, a), "no gyro"),
    "accelerometer in g": (lambda g, a, turn: (g, a / 9.81), "looks like g"),
    "accelerometer reversed": (lambda g, a, turn: (g, -a), "accelerometer has the wrong sign"),
    "gravity removed": (lambda g, a, turn: (g, a - turn.inv().apply([0, 0, 9.81])), "gravity has been removed"),
    "world's frame": (lambda g, a, turn: (turn.apply(g), turn.apply(a)), "world's frame"),
    "gyro's axes exchanged": (lambda g, a, turn: (g[:, [1, 0, 2]], a), "are exchanged"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_named(validate, roped, mistake):
    (spoil, words), arrays = MISTAKES[mistake], roped[0]
    spoilt = spoil(*map(arrays.get, SENSORS), Rotation.from_quat(arrays["imu_quat"], scalar_first=True))
    validate(**dict(zip(SENSORS, spoilt, strict=True))).refused("IMU", words)


@pytest.mark.parametrize("rpy", [(np.pi, 0, 0), (0, 0, np.pi / 2), (0, 0.3, -0.6)], ids=str)
def test_turned_imu_is_refused_with_a_mounting_that_then_works(validate, roped, rpy):
    turned = mounted_at(roped[0], rpy)
    refused = validate(**turned)
    refused.refused("frame is turned")
    assert validate(robot=re.search("`(ros: .*)`", refused.err)[1], **turned).json["rms"] < 2.5e-3


@pytest.mark.parametrize("frame", [None, "imu_link"])
def test_mounting_comes_from_the_model(validate, roped, frame):
    xml = rigs.HANGER.replace("<inertial", '<site name="imu_link" euler="0 0 1.5708"/><inertial', 1)
    assert validate(xml=xml, imu_frame=frame, **mounted_at(roped[0], (0, 0, np.pi / 2))).json["rms"] < 1.5e-3


def test_imu_on_another_clock_is_refused(validate, roped):
    (late := validate(imu_time=roped[0]["time"] + 0.3)).refused("s late")
    assert float(re.search(r"(\S+) s late", late.err)[1]) == pytest.approx(0.3, abs=0.015)
    validate(imu_time=roped[0]["time"] + 1000).refused("one clock")
    validate(**{name: roped[0][name][::4] for name in (*SENSORS, "imu_quat")}).refused("imu_time")


def test_silence_of_the_imu_is_left_out(validate, roped):
    kept = np.abs(roped[0]["time"] - 2.2) > 0.2
    found = validate(
        imu_time=roped[0]["time"][kept], **{name: roped[0][name][kept] for name in (*SENSORS, "imu_quat")}
    ).json
    assert "gap" in codes(found) and found["rms"] < 2e-3


def test_robot_that_is_not_clamped_needs_an_imu(validate):
    validate("--imu", "none", robot="mount: held").refused("no IMU")


def test_limb_that_a_rope_is_tied_to_is_left_out(validate):
    found = validate(robot="mount: ropes\nropes: [{body: left_thigh_link, at: [0, 0, 0]}]").json
    assert set(found["rms_by_joint"]) == {"right_hip", "right_thigh", "right_knee"} and "roped_limb" in codes(found)


def test_imu_of_a_clamped_robot_changes_nothing(pace, quick_leg):
    noise = np.random.default_rng(0).standard_normal((2, len(quick_leg.arrays["time"]), 3))
    still = quick_leg.variant("still.npz", imu_gyro=0.01 * noise[0], imu_accel=0.1 * noise[1] + [0, 0, 9.81])
    assert (
        len({pace("validate", each, *quick_leg.flags, "--json").json["rms"] for each in (still, quick_leg.file)}) == 1
    )


def test_model_with_no_base_cannot_be_moved(validate):
    validate(xml=models.biped()).refused("no base")
