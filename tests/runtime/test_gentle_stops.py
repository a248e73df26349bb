"""A fault with which the robot can still be held up stops its walk or lays it down, and never drops it."""

import numpy as np
import pytest

from support.bench import POLICY

STANDING = 0.25  # m that the base is above
FALLING = 0.7  # m/s; a robot that is damped where it stands sinks at twice that


def fault(text):
    return lambda bench, on: bench.live.inject(text if on else "none")


def absent_operator(bench, on):
    bench.attend(not on)


def second_imu(bench, on):
    bench.publish_twice(sensors=["/imu"] * on)


@pytest.fixture
def bench(standing):
    standing.mark()
    return standing


def walk(bench, twist):
    bench.ask("walk", "walk")
    bench.steer(twist)
    bench.run(1.5)


TROUBLES = {
    "silent_imu": (fault("silence:imu"), "stale"),
    "frozen_imu": (fault("freeze:imu"), "stale"),
    "nan_imu": (fault("nan:imu"), "nan"),
    "silent_odometry": (fault("silence:odometry"), "stale"),
    "nan_odometry": (fault("nan:odometry"), "nan"),
    "absent_operator": (absent_operator, "unattended"),
    "second_imu": (second_imu, "second_publisher"),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_gap_changes_nothing_in_hold_and_only_stops_a_walk(bench, name):
    (cause, code), deployment = TROUBLES[name], bench.deployment
    cause(bench, True)
    bench.run(1.6)
    assert deployment.mode == "hold" and bench.height > STANDING and deployment.request(bench.now, "walk")
    cause(bench, False)
    bench.run(0.1)
    walk(bench, (1, 0, 0.5))
    cause(bench, True)
    bench.run(0.15)
    cause(bench, False)
    bench.run(2.5)
    assert (deployment.mode, deployment.fault, deployment.stopped_by.code) == ("hold", None, code)
    assert bench.height > STANDING and bench.max_tilt < 0.35 and np.abs(bench.live.qvel[:2]).max() < 0.05


@pytest.mark.parametrize("twist", [(1, 0, 0.5), (0, 0.5, 0)], ids=str)
@pytest.mark.parametrize(("name", "mode"), [("silent_imu", "passive"), ("silent_odometry", "hold")])
def test_sensor_that_is_lost_at_full_speed_is_replaced_by_the_legs_until_it_has_stopped(bench, name, mode, twist):
    walk(bench, twist)
    TROUBLES[name][0](bench, True)
    bench.run(7 if mode == "passive" else 4)
    TROUBLES[name][0](bench, False)
    assert (bench.deployment.mode, bench.deployment.fault) == (mode, None)
    assert bench.max_tilt < 0.35 and bench.fastest_descent < FALLING


def test_operator_who_stays_away_finds_the_robot_lying(bench):
    walk(bench, (0.5, 0, 0))
    absent_operator(bench, True)
    assert 2.9 < bench.run(9, lambda: bench.deployment.mode == "lie_down") < 3.1 and bench.height > STANDING
    bench.run(9, lambda: bench.deployment.mode == "passive")
    absent_operator(bench, False)
    assert bench.height < 0.15 and bench.fastest_descent < FALLING


@pytest.mark.parametrize("into_the_stride", [0.02, 0.15, 0.3, 0.45])
def test_policy_that_gives_no_number_lays_the_robot_down(walking, monkeypatch, into_the_stride):
    bench = walking
    bench.run(into_the_stride)
    monkeypatch.setattr(type(POLICY), "decide", lambda *_: np.full((1, 12), np.nan))
    bench.run(9, lambda: bench.deployment.mode == "passive")
    assert bench.deployment.stopped_by.code == "nan" and bench.max_tilt < 0.5 and bench.law.status[1] == ""
