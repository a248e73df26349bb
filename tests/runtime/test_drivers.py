"""A driver of the user's own that is wrong, or goes wrong."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace.errors import InputError, UnsafeError
from pace.policy import load_policy
from pace.robot import load_robot
from pace.runtime import run_excitation, run_policy
from pace.runtime.drivers.simulated.driver import SimulatedRobot
from support.controlled import with_ros
from support.runs import reason_in

FILE = Path(__file__).parents[2] / "examples/pendulum_driver.py"
EXAMPLE = runpy.run_path(str(FILE))


@pytest.fixture
def robot():
    return load_robot(FILE.with_name("pendulum.yaml"))


class Spoilt(EXAMPLE["Pendulum"]):
    """From its fifth second on, its readings pass through `spoil`."""

    def __init__(self, spoil=None):
        super().__init__()
        self._spoil, self.commands, self.closed = spoil, [], 0

    def read(self):
        reading = super().read()
        return self._spoil(reading) if reading.time > 5 else reading

    def write(self, command):
        super().write(command)
        self.commands.append(command)

    def close(self):
        self.closed += 1


@pytest.mark.parametrize(
    ("spoil", "code", "words"),
    [
        (lambda reading: 1 / 0, "driver", "ZeroDivisionError"),
        (lambda reading: sys.exit(1), "driver", "SystemExit"),
        (lambda reading: None, "driver", "not a Reading"),
        (lambda reading: replace(reading, position=np.zeros(2)), "driver", "position has the shape (2,)"),
        (lambda reading: replace(reading, velocity="fast"), "driver", "velocity"),
        (lambda reading: replace(reading, time=5.0), "stale", "old readings"),
        (lambda reading: replace(reading, time=np.nan), "nan", "time is not a number"),
        (lambda reading: replace(reading, stop="a motor is at 90 C"), "emergency_stop", "90 C"),
        (lambda reading: replace(reading, position=[np.nan]), "nan", "not a number"),
    ],
)
def test_failed_driver_is_left_damping_and_closed_with_the_reason_in_the_bag(robot, tmp_path, spoil, code, words):
    outcome = run_excitation(robot, driver := Spoilt(spoil), tmp_path / "bag")
    assert outcome.fault.code == reason_in(tmp_path / "bag") == code and words in outcome.fault.message
    assert max(command.kp[0] for command in driver.commands) == pytest.approx(20)
    assert (driver.commands[-1].kp[0], driver.commands[-1].kd[0], driver.closed, outcome.exit_status) == (0, 0.5, 1, 3)


@pytest.mark.parametrize(
    ("attributes", "error", "words"),
    [
        ({"joints": ["elbow"]}, InputError, "differ in elbow, shoulder"),
        ({"drive": "gain"}, InputError, "did you mean 'gains'"),
        ({"rate": 0}, InputError, "rate is 0"),
        ({"simulated": False}, UnsafeError, "give its name"),
    ],
)
def test_driver_that_does_not_match_is_refused_before_any_command(robot, tmp_path, attributes, error, words):
    vars(driver := Spoilt()).update(attributes)
    with pytest.raises(error, match=words):
        run_excitation(robot, driver, tmp_path / "bag")
    assert (driver.commands, driver.closed) == ([], 1) and not (tmp_path / "bag").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--driver", "absent.py:Robot"], "absent.py does not exist"),
        (["--driver", f"{FILE}:Pendulun"], "did you mean 'Pendulum'"),
        (["--driver", FILE], "pendulum_driver.py:CLASS"),
        (["--driver", f"{FILE}:Path"], "read, write and close"),
        (["--driver", "unitre"], "did you mean 'unitree'"),
        (["--driver", f"{FILE}:Pendulum", "--driver-option", "port=1"], "port"),
        (["--driver", f"{FILE}:Pendulum", "--driver-option", "port"], "KEY=VALUE"),
        (["--driver", f"{FILE}:Pendulum", "--duration", 3], "leave out --duration"),
    ],
    ids=str,
)
def test_bad_name_or_option_is_refused_with_its_cause(pace, arguments, words):
    pace("excite", "--robot", FILE.with_name("pendulum.yaml"), "--out", "bag", *arguments).refused(words)


class Servos(SimulatedRobot):
    """As behind a driver that reads the sign bit of a Feetech's speed as part of the number."""

    def read(self):
        reading = super().read()
        return replace(reading, velocity=np.where(reading.velocity < 0, 50 - reading.velocity, reading.velocity))


def test_servo_robot_whose_speeds_are_wrong_passes_the_last_stage(tmp_path):
    robot = with_ros(load_robot("demo"), drive="position")
    driver = Servos(robot, load_policy().metadata.dynamics, grounded=True)
    earlier = ["sil", "hil", "restrained"]
    outcome = run_policy(
        "demo", "free", robot=robot, driver=driver, seconds=10, skip=earlier, ladder=tmp_path, out=tmp_path / "bag"
    )
    assert outcome.passed, outcome.summary()
    assert outcome.record.figures["measured"]["velocity_error"] < 0.15
