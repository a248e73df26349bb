"""Other people's real robots, and the faults that they showed."""

import re

import numpy as np
import pytest

from pace.fit import fit
from pace.fit.diagnose.hypothesis import Context, Statement
from pace.fit.diagnose.oscillation import Oscillation
from pace.fit.residuals import breakdown
from pace.problem.match import match
from pace.problem.score import Traces, rms_by_joint
from pace.record import make_recording, read_recording
from pace.record.gains import Overrides
from pace.robot import load_robot
from support import arms
from support.cases import codes


def test_go2_at_other_gains_has_one_legs_kd_found_and_a_page_that_can_be_read(pace, data, tmp_path):
    runs = [
        data / f"real/go2_gains/{name}.npz" for name in ("p25_d0.5_3_2hz", "p25_d5_9hz", "p25_d2_9hz", "p60_d5_7hz")
    ]
    files = [*runs[:2], "--holdout", runs[2], "--holdout", runs[3], "--robot", data / "robots/go2.urdf"]
    result = (ran := pace("fit", *files, "--out", "out", "--json")).json
    assert result["rms"]["holdout"] <= 4.7e-3 and result["verdict"]["status"] == "good"
    assert result["parameters"]["kd_scale"]["value"][0] == pytest.approx(1.14, abs=0.03)
    assert ran.err.count("of its samples are used") == 4 and "frozen" not in ran.err
    page = (tmp_path / "out/report.html").read_text()
    assert len(page) < 8e6 and 'id="breakdown"' in page and "are stale" not in page.partition("<h2>Error</h2>")[0]


def test_pupper_that_passes_its_models_effort_limit_is_fitted_and_trained_within_it(data):
    runs = [read_recording(data / f"real/pupper/m0_{each}.npz") for each in ("p2.5_d0.25", "p7.5_d0.25", "p5_d0.5")]
    held = read_recording(data / "real/pupper/m0_p5_d0.25.npz")
    found = fit(load_robot(data / "real/pupper/pupper.xml"), runs, holdout=[held]).dynamics
    assert found.rms["holdout"] <= 10e-3 and found.verdict.status == "good"
    assert "low_limit" in [each.code for each in found.warnings] and found.effort_limit == [3]
    assert "effort_scale" in found.terms and "effort_scale" not in found.values(found.joints)


def test_page_sets_the_models_own_values_beside_the_fitted_ones(pace, data, tmp_path):
    files = [data / "real/pupper/m1_p5_d0.25.npz", "--robot", data / "real/pupper/pupper.xml", "--end", 6]
    assert pace("fit", *files, "--terms", "armature,damping,friction,delay", "--out", "out").status == 0
    cells = re.findall(r'modelled">([^<]*)<', (tmp_path / "out/report.html").read_text())
    assert list(map(float, cells)) == [0.0016, 0.01, 0.01]


def test_xl330_is_fitted_from_its_logs_as_they_are_published(pace, data):
    folder = data / "real/xl330"
    fitted, held = (
        [path for kp in each for path in sorted(folder.glob(f"kp{kp}_*"))] for each in ((100, 400), (200, 800))
    )
    flags = ["--robot", folder / "pendulum.xml", "--joints", "servo", "--gain-units", "firmware", "--json"]
    result = pace("fit", *fitted, *(word for path in held for word in ("--holdout", path)), *flags, "--out", "out").json
    assert result["rms"]["holdout"] <= 45e-3 and result["verdict"]["status"] == "good" and codes(result, "servo_size")
    # Rhoban/bam measured 0.00288 of the duty cycle for each unit of P and radian, and 0.96 N m at 7.4 V.
    factor = result["gain_factors"]["servo"]["kp"] * result["parameters"]["torque_scale"]["value"][0]
    assert factor == pytest.approx(0.00288 * 0.96, rel=0.15) and result["effort_limit"][0] == pytest.approx(
        0.96, rel=0.15
    )
    mistaken = pace("fit", *fitted[4:], *flags[:4], "--kp", 400, "--kd", 0, "--out", "mistaken", "--json").json
    assert mistaken["verdict"]["causes"][0]["fix"].endswith("--gain-units firmware")


def test_gripper_that_no_model_follows_is_left_out_so_that_the_arm_is_fitted(tmp_path):
    run, held = (make_recording(**arms.gripper_run(-1, *each, erratic=True)) for each in ((0, 8), (1, 3)))
    (tmp_path / "arm.xml").write_text(arms.gripper_arm((-2, 2)))
    found = fit(load_robot(tmp_path / "arm.xml"), [run], holdout=[held], terms="paper")
    errors, warnings = rms_by_joint(found.traces, "fitted", held_out=True), found.dynamics.warnings
    assert set(errors) == {f"j{at}" for at in range(6)} and max(errors.values()) < 1e-3
    assert [each.joint for each in warnings if each.code in ("nothing_left", "never_moved")] == ["j6"]
    assert found.dynamics.verdict.status == "bad" and "never moved" not in str(found.dynamics.verdict)


@pytest.mark.parametrize(("rings", "sensor_rate"), [(False, 56), (False, 44), (True, 50)])
def test_beat_between_the_sensors_and_the_logs_rate_is_no_ringing(tmp_path, rings, sensor_rate):
    time = np.arange(1000) / 50
    read_at = np.floor(time * sensor_rate + 1e-9) / sensor_rate
    position = 0.8 * np.sin(2 * np.pi * (read_at - 0.03)) + rings * 0.08 * np.sin(2 * np.pi * 9 * time)
    run = make_recording(time, 0.8 * np.sin(2 * np.pi * time), position, ["j0"], kp=20, kd=0.5)
    (tmp_path / "arm.xml").write_text(arms.arm([0.5], ["0 0 1"]))
    problem = match(load_robot(tmp_path / "arm.xml"), [run], Overrides())
    assert bool(list(Oscillation.screen(Context.of(problem, Statement.of([run], Overrides()))))) == rings


def test_log_with_uneven_stamps_states_the_error_of_its_times():
    time = np.arange(4000) / 200 + np.random.default_rng(0).normal(0, 5e-4, 4000)
    assert make_recording(time, np.sin(time), np.sin(time)).timing_error == pytest.approx(5e-4, rel=0.1)


def test_breakdown_finds_an_errors_joint_frequency_and_speed():
    time = np.arange(4000) / 200
    position = np.sin(time)[:, None] * [1, 1]
    error = np.column_stack([0 * time, 0.02 * np.sin(2 * np.pi * 5 * time) * np.cos(time)])
    run = make_recording(time, position, position, ["hip", "knee"], kp=20, kd=1)
    found = breakdown([Traces(run, {"fitted": position + error})])
    assert found.joint == pytest.approx({"hip": 0, "knee": 0.01}, abs=3e-4)
    assert found.frequency["3 to 10 Hz"] == pytest.approx(0.01 / np.sqrt(2), rel=0.03)
    assert (speeds := list(found.speed.values()))[-1] > 3 * speeds[0]
