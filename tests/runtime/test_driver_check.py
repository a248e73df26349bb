"""`pace check-driver`, on a robot whose joints and base are moved by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace.robot import load_robot
from pace.runtime import Reading
from pace.runtime.driver_check.findings import findings
from pace.runtime.driver_check.watch import Arrival, Watch
from pace.runtime.drivers.checked import Description
from support.runs import JOINTS, write_robot

DRIVER = Path(__file__).parents[1] / "support/bench_robot.py"
RATE, AGE, WRITE_TIME = 200, 0.003, 0.001


def moved_by_hand(spoil=lambda reading: reading, **stated):
    """The base rolls to and fro. One reading in 120 comes 4 ms late."""
    random, seen = np.random.default_rng(0), Watch(replace(Description(JOINTS, RATE, "gains", False, ""), **stated))
    for cycle in range(6 * RATE):
        time, pace = cycle / RATE, np.array([2.0, 3, 4])
        roll, position = 0.4 * np.sin(3 * time), 0.3 * np.sin(pace * time) + random.normal(0, 3e-4, 3)
        gyro = random.normal([1.2 * np.cos(3 * time), 0, 0], 0.01)
        accel = 9.81 * np.array([0, np.sin(roll), np.cos(roll)]) + random.normal(0, 0.1, 3)
        quat = np.array([np.cos(roll / 2), np.sin(roll / 2), 0, 0])
        reading = Reading(time, position, 0.3 * pace * np.cos(pace * time), gyro, accel, quat)
        seen.arrivals.append(Arrival(spoil(reading), time + AGE + 0.004 * (cycle % 120 == 50), WRITE_TIME))
    return seen


@pytest.fixture
def robot(tmp_path):
    write_robot(tmp_path, rate=100, drive="gains")
    return load_robot(tmp_path / "robot.yaml")


def test_healthy_driver_passes_with_its_true_timing(robot):
    found = findings(moved_by_hand(), robot).summary()
    assert (found["passed"], found["warnings"]) == (True, [])
    figures = [found[key] for key in ("rate", "jitter", "longest_gap", "late", "latency")]
    assert figures == pytest.approx([RATE, 0.004, 0.009, 1 / 120, AGE + WRITE_TIME], rel=0.01)


def scaled(field, factor):
    return {"spoil": lambda reading: replace(reading, **{field: getattr(reading, field) * factor})}


@pytest.mark.parametrize(
    ("mistake", "code", "words"),
    [
        ({"rate": 500}, "rate", "stated 500 Hz | measured 200 Hz"),
        ({"drive": "effort"}, "drive", "ros2_control"),
        ({"joints": ["hip", "thigh", "calf"]}, "joints", "calf, knee"),
        (scaled("time", 1000), "stale", "1e+03 times"),
        (scaled("position", 57.3), "posture", "check its zero and its unit"),
        (scaled("position", 0), "frozen", "no position ever changed"),
        (scaled("position", np.array([1, np.nan, 1])), "nan", "thigh"),
        ({"spoil": lambda reading: replace(reading, position=reading.position[[0, 1, 1]])}, "joints", "thigh and knee"),
        (scaled("velocity", np.array([1, 1, -1])), "velocity", "knee has the opposite sign"),
        (scaled("velocity", 60 / (2 * np.pi)), "velocity", "rpm"),
        (scaled("accel", 1 / 9.81), "imu", "give m/s²"),
        (scaled("gyro", 57.3), "imu", "deg/s"),
        (
            {"spoil": lambda reading: replace(reading, quat=np.roll(reading.quat, -1))},
            "imu",
            "(q[3], q[0], q[1], q[2])",
        ),
    ],
)
def test_mistake_is_named_first(robot, mistake, code, words):
    first = findings(moved_by_hand(**mistake), robot).problems[0]
    assert first.code == code and words in first.message


def test_servos_own_speed_is_not_judged(robot):
    assert findings(moved_by_hand(**scaled("velocity", -50), drive="position"), robot).problems == []


@pytest.mark.parametrize(
    ("drive", "name", "written"),
    [("gains", "Robot", {"0.0,0.0,0.0"}), ("position", "Robot", set()), ("gains", "WithOwnController", set())],
)
def test_no_torque_is_commanded_and_no_controller_released(pace, tmp_path, drive, name, written):
    write_robot(tmp_path, rate=100, drive=drive)
    ran = pace("check-driver", "--driver", f"{DRIVER}:{name}", "--driver-option=simulated=1", "--seconds", 1, "--json")
    assert ran.json["rate"] == pytest.approx(100, rel=0.01) and ran.json["simulated"] and "knee" in ran.err
    assert set((tmp_path / "commands.csv").read_text().split()) == {*written, "closed"}


def test_driver_that_raises_fails_with_the_cause(pace, tmp_path):
    write_robot(tmp_path, rate=100, drive="gains")
    (tmp_path / "fault").write_text("raise")
    ran = pace("check-driver", "--driver", f"{DRIVER}:Robot")
    assert ran.status == 3 and "ZeroDivisionError" in ran.out
