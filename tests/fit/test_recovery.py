"""Known dynamics, simulated by plain MuJoCo, come back."""

import numpy as np
import pytest

from pace.actuator.terms import PAPER_TERMS
from pace.fit import fit, search
from pace.fit import seed as seeding
from pace.fit.solver.jacobian import linearise
from pace.record import read_recording
from pace.robot import load_robot
from support import models, truth
from support.cases import codes, make_case
from support.truth import assert_recovered


def run(pace, case, *more):
    return pace("fit", case.file, *case.flags, "--out", "out", "--json", *more).json


@pytest.mark.parametrize("position", ["command", "torque"])
@pytest.mark.parametrize("seed", [0, 2, 4])
def test_auto_finds_the_papers_model_and_the_delays_position(pace, tmp_path, seed, position):
    delay = {"delay": 0.0015 + 0.0012 * seed}
    case = make_case(tmp_path, models.biped(), seed=seed, delay_position=position, dynamics=delay, seconds=4)
    result = run(pace, case)
    assert (result["terms"], result["delay_position"]) == (list(PAPER_TERMS), position)
    assert_recovered(result["parameters"], case.truth)


@pytest.mark.parametrize(
    ("size", "limit", "kp", "kd", "scale"), [(0.6, 3, 3.0, 0.08, 0.1), (1.5, 120, 85.0, 0.6, 7)], ids=["4kg", "50kg"]
)
def test_small_and_large_robots_fit_with_no_settings(pace, tmp_path, size, limit, kp, kd, scale):
    case = make_case(tmp_path, models.biped(size, limit), kp=kp, kd=kd, scale=scale)
    result = run(pace, case)
    assert_recovered(result["parameters"], case.truth, friction=0.03 * scale)
    assert "on_bound" not in codes(result)


def test_one_joint_fits(pace, tmp_path):
    case = make_case(tmp_path, models.mjcf(models.link("pendulum", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3))))
    assert_recovered(run(pace, case)["parameters"], case.truth)


def test_saturated_drives_fit_and_are_named(pace, tmp_path):
    case = make_case(tmp_path, models.mjcf(models.leg(limit=4)))
    result = run(pace, case)
    assert_recovered(result["parameters"], case.truth)
    assert (None, "thigh") in codes(result, "saturated")


def test_gains_that_change_within_a_recording_are_followed(pace, tmp_path):
    case = make_case(tmp_path, kp=np.where(np.arange(1200) < 500, 15.0, 40.0)[:, None])
    assert_recovered(run(pace, case)["parameters"], case.truth)


def test_recordings_with_other_gains_column_orders_and_limbs_fit_together(pace, tmp_path):
    left = make_case(tmp_path, models.biped(), "left", kp=15.0)
    right = make_case(tmp_path, models.biped(), "right", kp=40.0)
    files = [
        case.variant(
            f"{case.file.stem}_only.npz", **{k: v[..., columns] for k, v in case.arrays.items() if k != "time"}
        )
        for case, columns in ((left, [0, 1, 2]), (right, [5, 3, 4]))
    ]
    result = pace("fit", *files, *left.flags, "--out", "out", "--json").json
    order = [0, 1, 2, 5, 3, 4]
    assert result["joints"] == left.arrays["joints"][order].tolist()
    assert_recovered(result["parameters"], {k: v if k == "delay" else v[order] for k, v in left.truth.items()})


def test_subset_of_named_joints_is_fitted_with_its_moving_neighbours(pace, tmp_path):
    case = make_case(tmp_path, models.biped())
    result = run(pace, case, "--joints", "right_knee")
    assert result["joints"] == ["right_hip", "right_thigh", "right_knee"] and "joints_added" in codes(result)
    assert_recovered(result["parameters"], {k: v if k == "delay" else v[3:] for k, v in case.truth.items()})


def test_log_slower_than_the_servo_fits(pace, tmp_path):
    case = make_case(tmp_path, target=np.repeat(truth.chirp(3, rate=50, top=4)[1], 8, axis=0), rate=400)
    slow = case.variant("slow.npz", **{key: case.arrays[key][::8] for key in ("time", "target", "position")})
    assert_recovered(pace("fit", slow, *case.flags, "--out", "out", "--json").json["parameters"], case.truth)


def test_plain_cma_recovers_them_too(pace, tmp_path):
    case = make_case(tmp_path, models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3))), seconds=2)
    result = run(pace, case, "--optimizer", "cma", "--terms", "paper")
    assert_recovered(result["parameters"], case.truth)
    assert result["replays"] > 500


def test_limb_left_in_a_bad_basin_is_rescued_by_cma(quick_leg, monkeypatch):
    """The first descent is made to go nowhere, from the far corner of the bounds."""
    descend = search.gauss_newton

    def stall_once(objective, trial, free, *_):
        monkeypatch.setattr(search, "gauss_newton", descend)
        return trial, linearise(objective, trial, free)

    monkeypatch.setattr(search, "gauss_newton", stall_once)
    monkeypatch.setattr(seeding, "_regress", lambda objective, _: {"command": 0.5 * objective.space.high})
    robot, recording = load_robot(quick_leg.model), read_recording(quick_leg.file)
    result = fit(robot, [recording], servo_rate=quick_leg.rate, terms="paper", delay_position="command")
    assert_recovered(result.summary()["parameters"], quick_leg.truth)


def test_intervals_cover_the_truth_and_are_not_vacuous(tmp_path):
    covered, widths = [], []
    for seed in range(8):
        case = make_case(tmp_path, seed=seed, noise=1e-3)
        found = fit(load_robot(case.model), [read_recording(case.file)], servo_rate=case.rate, terms="paper").dynamics
        for name, value in case.truth.items():
            parameter = found.parameters[name]
            covered += np.atleast_1d((np.array(parameter.low) <= value) & (value <= np.array(parameter.high))).tolist()
        widths.append(
            np.subtract(found.parameters["armature"].high, found.parameters["armature"].low) / case.truth["armature"]
        )
    assert np.mean(covered) > 0.85 and np.max(widths) < 0.02
