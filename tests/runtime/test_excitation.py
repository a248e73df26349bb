"""Whole excitations in the control loop: what forbids one, what stops one, and what its bag holds."""

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.errors import UnsafeError
from pace.record import read_recording
from pace.robot import load_robot
from pace.runtime import run_excitation
from pace.runtime.drivers.simulated.driver import SimulatedRobot
from pace.runtime.messages import RecorderStatus
from support import models, rigs
from support.excited import Excited
from support.runs import assert_hidden_dynamics, messages, reason_in, write_robot


def load(folder):
    return load_robot(folder / "robot.yaml"), load_dynamics(folder / "hidden.json")


def excite(folder, **settings):
    robot, hidden = load(folder)
    return run_excitation(robot, SimulatedRobot(robot, hidden), folder / "bag", **settings)


def test_run_on_a_rope_is_fitted_by_the_imu_in_its_bag(tmp_path, pace):
    write_robot(tmp_path, duration=5, rate=200, joint={"amplitude": 0.12}, drive="gains")
    (tmp_path / "leg.xml").write_text(rigs.with_trunk(models.leg()))
    with (tmp_path / "robot.yaml").open("a") as settings:
        settings.write("mount: ropes\n")
    assert excite(tmp_path).passed and reason_in(tmp_path / "bag") is None
    assert set(np.diff([sample.sequence for sample in messages(tmp_path / "bag", "/pace/sample")])) == {1}
    found = pace("fit", "bag", "--json").json
    assert_hidden_dynamics(found)
    assert found["verdict"]["status"] == "good" and "gyro_lag" in found["terms"]
    assert found["made_from"]["recordings"][0]["simulated"]


def test_drive_that_takes_only_a_position_is_excited_at_one_setting_of_its_gains(tmp_path):
    write_robot(tmp_path, duration=3, rate=100, drive="position")
    assert excite(tmp_path, joints=["knee"]).passed
    recording = read_recording(tmp_path / "bag")
    knee = recording.joints.index("knee")
    assert set(recording.kp[:, knee]) == {25} and np.ptp(recording.position[:, knee]) > 0.3


def test_unsafe_signal_is_refused_before_any_target_or_bag(tmp_path):
    write_robot(tmp_path, joint={"velocity_limit": 3})
    (robot, hidden), commands = load(tmp_path), []
    driver = SimulatedRobot(robot, hidden)
    driver.write = commands.append
    with pytest.raises(UnsafeError, match="A scale of"):
        run_excitation(robot, driver, tmp_path / "bag")
    assert len(commands) == 1 and not commands[0].effort.any() and not (tmp_path / "bag").exists()


def inject(fault):
    return lambda run: run.live.inject(fault)


FAULTS = {
    "stale": inject("silence"),
    "frozen": inject("freeze:knee"),
    "nan": inject("nan:hip"),
    "swinging": inject("swing"),
    "second_publisher": lambda run: setattr(run.link, "published_twice", (["/targets"], [])),
    "stop": lambda run: run.loop.request("stop"),
    "interrupted": lambda run: setattr(run.desk, "interrupted", True),
    "node_ended": lambda run: setattr(run.desk, "peer_ended", True),
    "emergency_stop": lambda run: setattr(run.link, "may_run", False),
    "recorder": lambda run: setattr(run.desk, "recorder", RecorderStatus("bag", error="the disk is full")),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_fault_in_the_signal_ends_in_damping_within_a_second_and_is_noted(tmp_path, monkeypatch, reason):
    write_robot(tmp_path, rate=100)
    run = Excited(*load(tmp_path), "gains", fitted=True, joints=["knee"])
    run.play("signal")
    run.run(2)
    FAULTS[reason](run)
    began = run.link.now()
    monkeypatch.setattr(run.loop, "start", lambda: True)
    outcome = run.loop.run()
    assert (outcome.fault.code, run.desk.notes[-1].reason, run.law.status[0]) == (reason, reason, "damping")
    assert run.link.now() - began < 1.3 and outcome.exit_status == (130 if reason == "interrupted" else 3)


def test_link_dead_at_rest_forbids_arming_until_it_lives(tmp_path):
    write_robot(tmp_path)
    run = Excited(*load(tmp_path), "effort", operator=True)
    assert run.run(1).question == "arm"
    run.live.inject("unplug")
    assert "the state link is dead" in run.run(1).text and run.loop.request("arm") and not run.live.effort.any()
    run.live.inject("none")
    assert run.run(1).question == "arm" and not run.loop.request("arm") and run.run(20).question == "confirm"


def test_reversed_torque_sign_ends_the_run_with_the_joints_name(tmp_path):
    write_robot(tmp_path)
    run = Excited(*load(tmp_path), "effort")
    run.live.inject("reverse:thigh")
    reason = run.play().reason
    assert (reason.code, reason.joint) == ("direction", "thigh") and run.driver.travel < 0.15


def test_imu_that_turns_to_nan_stops_the_run_as_a_silent_one_does(tmp_path):
    write_robot(tmp_path, rate=100)
    run = Excited(*load(tmp_path), "gains", joints=["knee"])
    run.play(until="signal")
    run.live.inject("nan:imu")
    assert run.run(2).reason.code == "stale"
