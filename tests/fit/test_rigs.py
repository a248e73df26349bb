"""`auto` on robots as labs have them, from plain MuJoCo: on ropes, with real gears, and with real firmware."""

import numpy as np
import pytest

from pace.actuator.terms import TERMS, families
from support import models, rigs, truth
from support.cases import LEG, codes, make_case

PLAIN = {"armature", "damping", "friction", "delay"}
JOINT = models.mjcf(models.link("knee", (0, 0, 0), models.Y, 1.1, (0, 0, -0.25)))
ANKLE = models.mjcf(models.chain(["pitch", "roll"], [models.Y, models.X], (0, 0, 0), (0.02, 0, -0.08), [0.3, 0.9]))


@pytest.fixture
def fit(pace, saved):
    return lambda *made, flags=(): pace("fit", *saved(*made), "--out", "out", "--json", *flags).json


def added(result):
    return set(families(name for name in result["terms"] if not TERMS[name].of_the_imu)) - PLAIN


def value(result, name):
    return np.array(result["parameters"][name]["value"])


def test_two_ropes_are_as_good_as_a_clamp(fit):
    arrays, dynamics = rigs.on_ropes([[0.15, 0, 0.1], [-0.15, 0, 0.1]], seed=1)
    result = fit(arrays, rigs.HANGER)
    errors, covered = rigs.errors(result["parameters"], dynamics)
    assert np.median(errors) < 2 and errors.max() < 5 and covered.mean() > 0.85 and not added(result)
    assert value(result, "delay") == pytest.approx(dynamics["delay"], abs=5e-4)


def test_slow_late_imu_in_an_unstated_place_is_found_on_one_rope(fit, roped):
    result = fit(rigs.with_slow_imu(roped[0]), rigs.HANGER)
    errors, _ = rigs.errors(result["parameters"], roped[1])
    assert np.median(errors) < 4 and errors.max() < 10 and not added(result)
    assert value(result, "accel_lag") == pytest.approx(0.012, abs=1e-3)
    np.testing.assert_allclose([value(result, f"imu_{axis}") for axis in "xyz"], rigs.IMU_PLACE, atol=0.01)


@pytest.mark.parametrize(
    ("family", "name", "size", "gear"),
    [
        ("play", "play", 0.012, {"play": 0.012}),
        ("play_to_encoder", "play_to_encoder", 0.012, {"play": 0.012, "encoder_on_link": True}),
        ("spring", "compliance", 1 / 120, {"stiffness": 120}),
        ("spring_to_encoder", "compliance_to_encoder", 1 / 120, {"stiffness": 120, "encoder_on_link": True}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_gear_is_found_with_the_encoder_on_either_side(fit, family, name, size, gear):
    arrays, dynamics = rigs.geared(JOINT, seconds=4, **gear)
    result = fit(arrays, JOINT)
    assert added(result) == {family} and result["rms"]["train"] < 8e-4
    assert rigs.errors(result["parameters"], dynamics)[0].max() < 10
    assert value(result, name) == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize("robot", ["shared_motors: [{joints: [pitch, roll]}]", ""], ids=["stated", "unstated"])
def test_differential_has_its_values_on_its_motors_and_they_travel_with_the_fit(pace, fit, robot):
    arrays, dynamics = rigs.differential(ANKLE, seed=12, seconds=4)
    result = fit(arrays, ANKLE, robot)
    assert added(result) == (set() if robot else {"motor_sharing"})
    assert rigs.errors(result["parameters"], dynamics)[0].max() < 10
    assert pace("validate", "run.npz", "--robot", "model.xml", "--dynamics", "out", "--json").json["rms"] < 3e-4
    lost = pace("export", "out", "--robot", "model.xml", "--to", "mjcf", "--out", "x.xml", "--json").json["lost"]
    assert next(each["rms"] for each in lost if "share" in each["what"]) > 1e-3


@pytest.mark.parametrize(
    ("name", "size", "drive"),
    [("target_filter", 0.03, {"low_pass": 0.03}), ("target_slew", 1 / 5, {"slew": 5})],
    ids=["filter", "slew"],
)
def test_firmware_on_the_target_is_found_alone(fit, name, size, drive):
    arrays, dynamics = rigs.firmware(JOINT, 4000, **drive)
    result = fit(arrays, JOINT)
    assert added(result) == {name} and value(result, name) == pytest.approx(size, rel=0.1)
    assert rigs.errors(result["parameters"], dynamics)[0].max() < 10


@pytest.mark.parametrize(
    ("drive_rate", "position"), [(200, "command"), (400, "command"), (1000, "torque"), (4000, "torque")]
)
def test_auto_adds_nothing_whatever_the_drives_own_rate(fit, drive_rate, position):
    arrays, dynamics = rigs.firmware(LEG, drive_rate, seed=drive_rate, delay_position=position)
    result = fit(arrays, LEG)
    assert not added(result) and result["delay_position"] == position
    assert drive_rate < 800 or rigs.errors(result["parameters"], dynamics)[1].mean() > 0.85


def test_value_that_the_data_cannot_see_joins_its_twin_and_one_that_it_sees_stays(pace, tmp_path):
    """The right leg moves too slowly to show its armature, and its knee rubs 30 % more than the left one."""
    hidden = {name: np.tile(each, 2) for name, each in rigs.plain_dynamics(0, 3).items() if name != "delay"}
    hidden["friction"][5] *= 1.3
    target = np.hstack([truth.chirp(3, 4, 200, top=top)[1] for top in (6, 0.4)])
    xml = models.biped().replace("-30.0 30.0", "-{} {}").format(*np.repeat([30, 31, 32] * 2, 2))
    case = make_case(tmp_path, xml, dynamics=hidden | {"bias": 0}, target=target, noise=1e-3)
    result = pace(
        "fit", case.file, *case.flags, "--terms", "armature,damping,friction,delay", "--out", "out", "--json"
    ).json
    np.testing.assert_allclose(value(result, "armature"), hidden["armature"], rtol=0.15)
    assert value(result, "friction")[5] / value(result, "friction")[2] == pytest.approx(1.3, abs=0.07)
    assert not codes(result, "unobservable")
