"""Every real recording that we have, played to the law's guards."""

import numpy as np
import pytest

from support.real_joints import real_runs, trip_on

# In these the servo is too weak for its pendulum, on purpose, and stays a radian behind its target.
OVERLOADED = {f"real/xl330/{name}.json" for name in ("kp100_sin_sin", "kp100_up_and_down", "kp200_up_and_down")}


@pytest.fixture(scope="module")
def runs(data):
    return {run.name: run for run in real_runs(data)}


def test_no_real_recording_is_taken_for_a_dead_or_a_wrong_sensor(runs):
    tripped = {name: why.split()[0] for name, run in runs.items() if (why := trip_on(run))}
    assert len(runs) == 46 and tripped == dict.fromkeys(OVERLOADED, "tracking")
    assert all(np.abs(runs[name].target - runs[name].position).max() > 1 for name in OVERLOADED)


@pytest.mark.parametrize("factor", [-1, 0, 57.3])
@pytest.mark.parametrize("name", ["go2/traj_7.pt", "real/pupper/m1_as_published.csv"])
def test_real_speeds_with_a_wrong_sign_or_unit_are_noticed(runs, name, factor, monkeypatch):
    monkeypatch.setattr(runs[name], "velocity", factor * runs[name].velocity)
    assert trip_on(runs[name]).startswith(("the speed", "frozen"))


def test_real_servo_whose_speed_has_an_undecoded_sign_bit_runs_on(runs, monkeypatch):
    run = runs["real/xl330/kp800_sin_sin.json"]
    monkeypatch.setattr(run, "velocity", np.where(run.velocity < 0, 50 - run.velocity, run.velocity))
    assert run.drive == "position" and trip_on(run) == ""
