"""The compiled law on the bundled robot as it hangs, with a drive wired wrong or a dead link."""

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.drivers.simulated.sensor_model import USUAL, SensorModel
from pace.runtime.faults import controller_fault
from pace.runtime.law import CompiledLaw
from pace.runtime.local import DriverLink
from pace.runtime.messages import Targets
from support.bench import RATE, ROBOT
from support.controlled import FINE, Watched, with_ros

HIDDEN = load_dynamics(DEMO_DYNAMICS)
COARSE = SensorModel(bits=11, speed_step=0.1)
QUIET = SensorModel(bits=12, speed_span=0.005)
HALF_A_COUNT = SensorModel(bits=14, noise=0.5, speed_span=0.01)
EITHER_DYNAMICS = pytest.mark.parametrize("dynamics", [HIDDEN, None], ids=["hidden", "lightest"])


class Hanging:
    """With no dynamics the joints have the least friction and inertia."""

    def __init__(self, drive="effort", dynamics=HIDDEN, sensors=FINE):
        robot = with_ros(ROBOT, drive=drive)
        self.driver = Watched(robot, dynamics, sensors)
        self.link = DriverLink(robot, self.driver, self.driver.info)
        self.live, self.law = self.driver.live, self.link.controller.law
        self.rest, self.kp = self.live.read()[0], np.full(12, 25.0)

    def run(self, seconds, offset=None, until=None):
        """Returns the furthest that a joint really travels, and its highest speed."""
        self.driver.mark()
        for cycle in range(round(seconds * RATE)):
            if offset is not None:
                target = self.rest + offset * min(cycle / (0.3 * RATE), 1)
                self.link.send(Targets(0, ROBOT.driven, target, self.kp, self.kp / 50))
            (self.sample,) = self.link.receive(0, False)
            if until and until(self):
                break
        return self.driver.travel, self.driver.top_speed

    def arm(self):
        self.run(1 / RATE)
        return self.run(30, 0, lambda it: it.sample.fault or it.sample.kp.min() == 25)


@EITHER_DYNAMICS
@pytest.mark.parametrize("joint", ["FL_hip", "FL_thigh", "FR_knee"])
def test_reversed_torque_sign_moves_nothing_before_arming_and_is_then_named(joint, dynamics):
    robot = Hanging(dynamics=dynamics)
    robot.live.inject(f"reverse:{joint}")
    robot.run(1)
    assert not robot.live.effort.any() and robot.law.status[0] == "holding"
    for _ in range(2):  # a reset forgets nothing
        travel, speed = robot.arm()
        assert robot.law.status == ("damping", "direction", joint) and travel < 0.15 and speed < 3
        assert robot.run(1)[0] < 0.15 and robot.sample.effort[ROBOT.driven.index(joint)] == 0
        robot.law.reset()


@pytest.mark.parametrize(("sensors", "dynamics"), [(USUAL, HIDDEN), (QUIET, None)], ids=["usual", "quiet_and_lightest"])
@pytest.mark.parametrize(
    ("mistake", "codes", "joints", "words"),
    [
        ("swap_commands:FL_hip,FR_hip", "direction", {"FL_hip", "FR_hip"}, "order of the motors"),
        ("swap_commands:FL_thigh,FL_knee", "direction", {"FL_thigh", "FL_knee"}, "order of the motors"),
        ("swap_commands:FL_knee,FR_hip", "direction frozen", {"FL_knee", "FR_hip"}, "order of the motors"),
        ("stick:FL_thigh", "frozen", {"FL_thigh"}, "position of FL_thigh is stuck"),
        ("speed:-1:FL_thigh", "velocity", {"FL_thigh"}, "multiply it by -1"),
        ("speed:0:FL_knee", "velocity", {"FL_knee"}, "reads zero"),
        ("speed:57.3:FL_thigh", "velocity", {"FL_thigh"}, "deg/s"),
    ],
)
def test_wrong_wiring_is_named_before_any_joint_has_gone_far(mistake, codes, joints, words, sensors, dynamics):
    robot = Hanging(dynamics=dynamics, sensors=sensors)
    robot.live.inject(mistake)
    robot.run(1 / RATE)
    stopped = robot.run(30, 0, lambda it: it.sample.fault and np.abs(it.live.qvel).max() < 0.05)
    sample = robot.sample
    assert sample.fault in codes.split() and {sample.fault_joint, sample.moved_joint} - {""} == joints
    assert stopped[0] < 0.25 and stopped[1] < 5 and words in controller_fault(sample).message


@EITHER_DYNAMICS
@pytest.mark.parametrize(("drive", "sensors"), [("effort", FINE), ("effort", COARSE), ("gains", COARSE)])
def test_right_wiring_is_proved_with_little_motion_even_through_coarse_encoders(drive, sensors, dynamics):
    robot = Hanging(drive, dynamics, sensors)
    robot.run(3)
    assert robot.arm()[0] < 0.15
    robot.run(2, 0)
    assert robot.law.status == ("following", "", "")


@pytest.mark.parametrize("fault", ["none", "reverse:FL_hip"])
@pytest.mark.parametrize("speed", [0.5, 2, 5])
def test_limbs_that_swing_by_themselves_never_give_the_wrong_sign(speed, fault):
    robot = Hanging(dynamics=HIDDEN.with_values({"armature": np.full(12, 0.003)}))
    robot.live.inject(fault)
    robot.live.qvel[:] = speed
    robot.arm()
    assert robot.law.status[1] in (("", "stuck") if fault == "none" else ("direction", "stuck"))


def test_joint_that_speeds_up_under_damping_gets_zero_torque():
    robot = Hanging()
    robot.arm()
    robot.run(1, 0.3)
    robot.law.stop()
    robot.live.inject("reverse:FL_thigh")
    robot.run(4)
    assert robot.sample.effort[1] == 0 and robot.run(1)[1] < 0.1


@EITHER_DYNAMICS
@pytest.mark.parametrize(("drive", "sensors"), [("effort", FINE), ("effort", COARSE), ("gains", COARSE)])
def test_link_dead_at_rest_before_arming_never_gets_stiffness(drive, sensors, dynamics):
    robot = Hanging(drive, dynamics, sensors)
    robot.live.inject("freeze")
    robot.run(1 / RATE)
    assert robot.run(3, 0.1)[0] < 0.15 and robot.law.status[1] == "frozen"


@pytest.mark.parametrize("fault", ["freeze", "freeze:RL_knee"])
@pytest.mark.parametrize("sensors", [FINE, HALF_A_COUNT], ids=["fine", "half_a_count"])
@EITHER_DYNAMICS
def test_link_dead_at_rest_as_a_small_move_begins_is_caught_and_outlasts_a_reset(fault, sensors, dynamics):
    robot = Hanging(dynamics=dynamics, sensors=sensors)
    robot.arm()
    robot.run(1, 0)
    robot.live.inject(fault)
    for _ in range(2):
        assert robot.run(1.5, 0.1)[0] < 0.15 and robot.law.status[1] == "frozen"
        robot.law.reset()
        robot.run(1 / RATE)


def test_position_that_sticks_on_a_stiff_joint_is_caught_by_its_speed():
    robot = Hanging(sensors=USUAL)
    robot.arm()
    robot.live.inject("stick:FL_thigh")
    travel, speed = robot.run(1, 0.1)
    assert robot.law.status[1:] == ("frozen", "FL_thigh") and travel < 0.25 and speed < 5


def test_position_drive_whose_plugin_starts_at_zero_stays_where_it_hangs():
    robot = Hanging("position", sensors=USUAL)
    assert np.abs(robot.rest).max() > 0.5 and robot.run(2)[0] < 0.02 and robot.run(2, 0)[0] < 0.02


def still_joints(count):
    names = [f"j{number}" for number in range(count)]
    settings = {f"settings.{name}.{key}": x for name in names for key, x in (("kp", 9), ("kd", 1), ("effort_limit", 9))}
    return CompiledLaw({"joints": names, "drive": "gains", **settings})


def test_encoder_of_any_count_and_noise_on_a_still_joint_is_never_taken_for_dead():
    """64 joints for 30 s, from noise far below a count to noise far above it, on links at 100 to 400 Hz.

    Each creeps over its counts, so that it flickers on an edge, and then falls silent in the middle.
    """
    random, law = np.random.default_rng(0), still_joints(64)
    noise, offset, hold = np.geomspace(0.05, 5, 64), random.random(64), random.integers(1, 5, 64)
    position = np.zeros(64)
    for cycle in range(30 * RATE):
        counts = np.round(offset + cycle // 1500 / 2 + noise * random.standard_normal(64))
        position = np.where(cycle % hold == 0, 4e-4 * counts, position)
        law.update(cycle / RATE, position, 0)
    assert law.status == ("holding", "", "")


def test_link_is_dead_when_all_its_encoders_stop_flickering_at_once():
    """Noise of at most half a count never reaches a third count, so no one encoder's silence would prove anything."""
    random, law = np.random.default_rng(0), still_joints(12)
    offset = random.random(12)
    for cycle in range(3 * RATE):
        position = 4e-4 * np.round(offset + random.uniform(-0.5, 0.5, 12))
        law.update(cycle / RATE, position, 0)
    assert law.status[1] == ""
    for cycle in range(3 * RATE, 4 * RATE):
        law.update(cycle / RATE, position, 0)
    assert law.status[1] == "frozen"
