"""The compiled law on the bundled robot as it hangs, with a drive wired backward or a dead link."""

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.robot.load import DEMO_DYNAMICS
from pace.robot.ros_control import controller_parameters
from pace.sim.faults import FaultyRobot
from pace_ros.compiled_law import CompiledLaw
from support.bench import RATE, ROBOT, drive_command

HIDDEN = load_dynamics(DEMO_DYNAMICS)


class Hanging:
    """With no dynamics the joints have the least friction and inertia. `count` is a noiseless encoder's, in rad."""

    def __init__(self, drive="effort", dynamics=HIDDEN, count=None):
        self.live, self.count = FaultyRobot(ROBOT, dynamics, 0 if count else 2e-4), count
        self.law, self.drive = CompiledLaw(controller_parameters(ROBOT) | {"drive": drive}), drive
        self.now, self.rest = 0.0, self.live.read()[0]

    def run(self, seconds, offset=None, until=None):
        """Returns the furthest that a joint really travels, and its highest speed."""
        live, travel, speed = self.live, 0, 0
        start = live.qpos.copy()
        for cycle in range(round(seconds * RATE)):
            self.now += 1 / RATE
            self.law.heartbeat(self.now)
            for name, at in zip(ROBOT.driven, self.rest, strict=True) if offset is not None else ():
                self.law.command(self.now, name, at + offset * min(cycle / (0.3 * RATE), 1), 25, 0.5)
            position, velocity = self.live.read()
            if self.count:
                position, velocity = np.round(position / self.count) * self.count, np.round(velocity, 1)
            self.out = self.law.update(self.now, position, velocity)
            self.live.step(*drive_command(self.out, self.drive))
            travel, speed = max(travel, np.abs(live.qpos - start).max()), max(speed, np.abs(live.qvel).max())
            if until and until(self):
                break
        return travel, speed

    def arm(self):
        return self.run(30, 0, lambda it: it.law.status[0] == "damping" or it.out["kp"].min() == 25)


@pytest.mark.parametrize("dynamics", [HIDDEN, None], ids=["hidden", "lightest"])
@pytest.mark.parametrize("joint", ["FL_hip", "FL_thigh", "FR_knee"])
def test_reversed_torque_sign_moves_nothing_before_arming_and_is_then_named(joint, dynamics):
    robot = Hanging(dynamics=dynamics)
    robot.live.inject(f"reverse:{joint}")
    robot.run(1)
    assert not robot.live.effort.any() and robot.law.status[0] == "holding"
    for _ in range(2):  # a reset forgets nothing
        travel, speed = robot.arm()
        assert robot.law.status == ("damping", "direction", joint) and travel < 0.15 and speed < 3
        assert robot.run(1)[0] < 0.15 and robot.out["effort"][ROBOT.driven.index(joint)] == 0
        robot.law.reset()


@pytest.mark.parametrize("dynamics", [HIDDEN, None], ids=["hidden", "lightest"])
@pytest.mark.parametrize(("drive", "count"), [("effort", None), ("effort", 0.003), ("gains", 0.003)])
def test_right_wiring_is_proved_with_little_motion_even_through_coarse_encoders(drive, count, dynamics):
    robot = Hanging(drive, dynamics, count)
    robot.run(3)
    assert robot.arm()[0] < 0.15
    robot.run(3, 0)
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
    assert robot.out["effort"][1] == 0 and robot.run(1)[1] < 0.1


@pytest.mark.parametrize("dynamics", [HIDDEN, None], ids=["hidden", "lightest"])
@pytest.mark.parametrize(("drive", "count"), [("effort", None), ("effort", 0.003), ("gains", 0.003)])
def test_link_dead_at_rest_before_arming_never_gets_stiffness(drive, count, dynamics):
    robot = Hanging(drive, dynamics, count)
    robot.live.inject("freeze")
    assert robot.run(3, 0.1)[0] < 0.15 and robot.law.status[1] == "frozen"


@pytest.mark.parametrize("fault", ["freeze", "freeze:RL_knee"])
@pytest.mark.parametrize("dynamics", [HIDDEN, None], ids=["hidden", "lightest"])
def test_link_dead_at_rest_as_a_small_move_begins_is_caught_and_outlasts_a_reset(fault, dynamics):
    robot = Hanging(dynamics=dynamics)
    robot.arm()
    robot.run(1, 0)
    robot.live.inject(fault)
    for _ in range(2):
        assert robot.run(1, 0.1)[0] < 0.15 and robot.law.status[1] == "frozen"
        robot.law.reset()


def test_encoder_of_any_count_and_noise_on_a_still_joint_is_never_taken_for_dead():
    """64 joints for 30 s, from noise far below a count to noise far above it, on links at 100 to 400 Hz."""
    random, names = np.random.default_rng(0), [f"j{number}" for number in range(64)]
    settings = {f"settings.{name}.{key}": x for name in names for key, x in (("kp", 9), ("kd", 1), ("effort_limit", 9))}
    law = CompiledLaw({"joints": names, "drive": "gains", **settings})
    noise, offset, hold = np.geomspace(0.05, 5, 64), random.random(64), random.integers(1, 5, 64)
    position = np.zeros(64)
    for cycle in range(30 * RATE):
        counts = np.round(offset + noise * random.standard_normal(64))
        position = np.where(cycle % hold == 0, 4e-4 * counts, position)
        law.update(cycle / RATE, position, 0)
    assert law.status == ("holding", "", "")
