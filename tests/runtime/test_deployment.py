"""The bundled policy behind the controller's law, on a clock that the test owns."""

import numpy as np
import pytest

from pace.errors import Notice
from pace.runtime.deployment.legs import Legs
from pace.runtime.drivers.simulated.sensor_model import SensorModel
from support.bench import POLICY, ROBOT, Bench
from support.controlled import FINE

TIMEOUT = ROBOT.ros.command_timeout


def scripted(bench, seconds):
    """The targets of each step, and the base's heights."""
    script, heights = bench.play(seconds)
    assert bench.deployment.fault is None and script.refusal is None
    return np.array([step.requested for step in bench.steps]), heights


def test_joint_order_changes_nothing():
    """On drives with gains: effort drives are nudged in the controller's order before they stiffen."""
    orders = range(12), np.random.default_rng(0).permutation(12)
    np.testing.assert_array_equal(*(scripted(Bench(order=order), 2)[0] for order in orders))


def test_it_stands_up_walks_and_lies_down_smoothly():
    bench = Bench("effort", order=np.random.default_rng(0).permutation(12))
    sent, send = [], bench.link.send
    bench.link.send = lambda targets: (sent.append(targets), send(targets))
    targets, heights = scripted(bench, 10)
    modes = [step.mode for step in bench.steps]
    changes = [at for at in range(1, len(modes)) if modes[at] != modes[at - 1]]
    assert [modes[at] for at in changes] == ["stand_up", "hold", "walk", "lie_down", "passive"]
    assert heights[0] < 0.2 < 0.25 < np.median(heights[-800:]) and heights[-1] < 0.2
    kp = np.array([targets.kp[0] for targets in sent])
    jumps = np.abs(np.diff(targets, axis=0)).max(axis=1) * (kp[1:] > 0)  # limp, the target follows the joint
    assert max(jumps[at - 1] for at in changes) < 0.02
    assert max(jump for jump, mode in zip(jumps, modes[1:], strict=True) if mode != "walk") < 0.03
    assert np.abs(np.diff(kp)).max() < 1 and kp[0] == kp[-1] == 0
    errors = [step.base_velocity - step.command for step in bench.steps if step.policy_in_control]
    assert np.linalg.norm(np.array(errors)[:, :2], axis=1).mean() < 0.15


def test_crouch_keeps_the_feet_in_place_under_a_lower_base():
    """By the two-link formula of a leg whose thigh and shank are equally long."""
    posture = np.array(POLICY.metadata.default_posture)
    hip, thigh, knee = Legs(ROBOT, ROBOT.driven[::-1], posture[::-1]).crouch()[::-1].reshape(4, 3).T
    stood, low = (np.cos(b / 2) * np.exp(1j * (a + b / 2)) for a, b in (posture[1:3], (thigh, knee)))
    assert [*hip, *low.imag, *(low.real / stood.real)] == pytest.approx(
        [0] * 4 + [stood.imag] * 4 + [0.38] * 4, abs=0.03
    )


def inject(fault):
    return lambda bench: bench.live.inject(fault)


@pytest.mark.parametrize(
    ("cause", "code", "within"),
    [
        (inject("silence"), "stale|timeout", TIMEOUT),
        (inject("freeze:FL_knee"), "frozen", 2 * TIMEOUT),
        (inject("tip"), "tilt", 0),
        (inject("nan:RR_hip"), "nan", 0),
        (lambda bench: bench.publish_twice(commands=["/targets"]), "second_publisher", 0),
        (lambda bench: setattr(bench.link, "may_run", False), "emergency_stop", 0),
        (lambda bench: setattr(bench, "alive", False), "timeout", TIMEOUT),
    ],
)
def test_fault_ends_in_damping_in_time_and_stays_there(walking, cause, code, within):
    bench = walking
    cause(bench)
    assert bench.run(1, lambda: bench.law.status[0] == "damping") <= within + 0.0425  # and two of the policy's steps
    assert (bench.deployment.fault.code if bench.deployment.fault else bench.law.status[1]) in code.split("|")
    bench.live.inject("none")
    bench.link.may_run = bench.alive = True
    bench.run(0.3)
    assert bench.law.status[0] == bench.deployment.mode == "damping"
    assert "reset it first" in bench.deployment.request(bench.now, "stand_up")


def test_late_targets_lay_it_down_and_forbid_standing_until_they_are_on_time(walking):
    bench = walking
    bench.link.delay = 11
    assert bench.run(1, lambda: bench.deployment.stopped_by) < 0.3 and bench.deployment.stopped_by.code == "deadline"
    assert bench.run(9, lambda: bench.deployment.mode == "passive") < 9 and bench.deployment.fault is None
    bench.link.delay = 6
    bench.run(1.2)
    assert "latency: policy 5 ms | measured 15.0 ms" in bench.deployment.request(bench.now, "stand_up")
    bench.link.delay = 2
    bench.run(1)
    bench.ask("stand_up", "hold")


def test_reset_is_refused_until_the_robot_has_sunk_to_the_ground(standing):
    bench = standing.walk((0, 0, 0))  # from mid-stride it may come to rest on its side, and so higher
    bench.deployment.damp(Notice("stop", "stopped"))
    bench.run(0.2)
    assert "still moving" in bench.deployment.reset(bench.now, bench.law.reset) and bench.law.status[0] == "damping"
    bench.run(15, lambda: not bench.deployment.reset(bench.now, bench.law.reset))
    assert bench.deployment.mode == "passive" and bench.live.body().position[2] < 0.1


def test_command_is_clamped_and_falls_to_zero_when_its_source_goes_quiet(standing):
    bench = standing.walk((5, 0, -3))
    assert list(bench.steps[-1].command) == [1, 0, -1]
    bench.steer(None)
    assert 0.5 < bench.run(2, lambda: not bench.steps[-1].command.any()) < 0.8 and bench.deployment.mode == "walk"


def test_lost_recorder_lays_the_robot_down_and_does_not_drop_it(walking):
    bench = walking
    bench.fail_recorder("the disk is full")
    bench.run(8, lambda: bench.deployment.mode == "passive")
    assert bench.deployment.mode == "passive" and "the disk is full" in bench.loop.request("stand_up")


def test_gamepad_needs_its_dead_man_and_letting_go_stops_the_walk(walking):
    bench, pad = walking, ROBOT.ros.gamepad

    def press(*buttons, forward=0.0):
        down = [int(at in buttons) for at in range(12)]
        return bench.deployment.steering.on_gamepad(bench.now, [0, forward, 0], down)

    assert press(pad.dead_man, pad.hold) == []  # it was down before the pad was heard
    assert (press(), press(pad.walk), press(pad.stop), press(pad.dead_man, pad.walk)) == ([], [], ["stop"], ["walk"])
    press(pad.dead_man, forward=-0.55)
    bench.run(0.4)
    assert bench.steps[-1].command == pytest.approx([-0.5, 0, 0])
    bench.run(3, lambda: bench.deployment.mode == "hold")  # a pad that falls silent has been let go
    assert bench.deployment.mode == "hold" and "dead-man" in bench.deployment.request(bench.now, "walk")


def coarse(bits):
    return SensorModel(bits=bits, speed_span=0.01, gyro_noise=0.005)


def at_rest(**options):
    bench = Bench(**options).stand()
    bench.run(2)
    return bench


@pytest.mark.parametrize(("fault", "sensors"), [("freeze", FINE), ("unplug", FINE), ("unplug", coarse(11))])
def test_link_dead_at_rest_ends_the_stand_and_no_reset_is_taken_until_it_lives(fault, sensors):
    bench = at_rest(drive="effort", sensors=sensors)
    before = bench.driver.angles
    bench.live.inject(fault)
    assert (
        bench.run(1, lambda: bench.law.status[0] == "damping") < 0.2
        and np.abs(bench.driver.angles - before).max() < 0.15
    )
    bench.run(3)
    assert bench.deployment.fault.code == "frozen" and "link" in bench.deployment.reset(bench.now, bench.law.reset)
    assert bench.law.status[0] == "damping" and "reset it first" in bench.deployment.request(bench.now, "stand_up")
    bench.live.inject("none")
    assert bench.run(3, lambda: not bench.deployment.reset(bench.now, bench.law.reset)) < 3
    bench.run(1.2)
    bench.ask("stand_up", "hold")


def test_link_dead_at_rest_from_the_start_forbids_standing_up():
    bench = Bench("effort")
    bench.live.inject("unplug")
    bench.run(3)
    assert "the state link is dead" in bench.deployment.request(bench.now, "stand_up") and not bench.live.effort.any()


@pytest.mark.parametrize(("bits", "drive"), [(14, "effort"), (11, "gains"), (10, "effort")])
def test_coarse_encoders_on_a_still_robot_trip_nothing(bits, drive):
    bench = at_rest(sensors=coarse(bits), drive=drive)
    bench.run(5)
    assert bench.deployment.mode == "hold" and bench.live.body().position[2] > 0.25


def test_reversed_torque_sign_is_named_before_the_robot_rises():
    bench = Bench("effort")
    bench.live.inject("reverse:FL_knee")
    bench.run(2.1)
    before = bench.driver.angles
    assert bench.deployment.request(bench.now, "stand_up") == ""
    bench.run(10, lambda: bench.deployment.fault)
    bench.run(1)
    assert (bench.deployment.fault.code, bench.deployment.fault.joint) == ("direction", "FL_knee")
    assert np.abs(bench.driver.angles - before).max() < 0.1


@pytest.mark.parametrize("twist", [(1, 0, 0), (0, 1, 0), (0, 0, -1)])
def test_robot_that_sinks_after_a_stop_keeps_its_damping_on_every_joint(standing_on_effort_drives, twist):
    bench = standing_on_effort_drives.walk(twist)
    bench.deployment.damp(Notice("stop", "stopped"))
    bench.run(2)
    assert bench.law.update(bench.now, bench.live.read()[0], np.ones(12))["effort"] == pytest.approx([-0.5] * 12)


def test_command_left_behind_does_not_walk_the_robot_off(standing):
    bench = standing
    steering = bench.deployment.steering
    steering.on_twist(bench.now, (0.5, 0, 0))
    bench.run(0.9)  # a publisher at 1 Hz is between two messages
    assert "not zero" in bench.deployment.request(bench.now, "walk")
    steering.on_twist(bench.now, (0, 0, 0))
    steering.on_gamepad(bench.now, [0, 0.8, 0], [at == ROBOT.ros.gamepad.dead_man for at in range(12)])
    assert "not zero" in bench.deployment.request(bench.now, "walk") and bench.deployment.mode == "hold"
    steering.on_gamepad(bench.now, [0, 0, 0], [at == ROBOT.ros.gamepad.dead_man for at in range(12)])
    bench.ask("walk", "walk")
