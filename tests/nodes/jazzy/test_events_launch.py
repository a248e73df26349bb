"""Events at the operator's desk, under the real launch and controller manager. `make test-ros` runs these."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml
from nav_msgs.msg import Odometry
from pace_msgs.msg import DriveCommand, PolicyStep

from pace.record import read_recording
from support.ros import launch, launch_command
from support.runs import reason_in, write_demo, write_robot
from support.shell import Shell, is_running
from support.stepped_clock import SteppedClock

FILES = {"robot": "robot.yaml", "policy": "policy.onnx"}


def pid_of(run, name):
    return int(re.search(rf"\[{name}-\d+\]: process started with pid \[(\d+)\]", run.output)[1])


EVENTS = {
    "hang_up": lambda shell: shell.hang_up(),
    "ctrl_c": lambda shell: shell.type(b"\x03"),
    "quit_signal": lambda shell: os.killpg(shell.job, signal.SIGQUIT),
    "terminated_launch": lambda shell: os.kill(shell.job, signal.SIGTERM),
    "killed_launch": lambda shell: os.kill(shell.job, signal.SIGKILL),
}


@pytest.mark.parametrize("event", EVENTS)
def test_hang_up_or_other_end_of_the_terminal_damps_a_walking_robot_until_it_has_settled(stage, event):
    write_demo(stage.folder, drive="gains")
    shell = Shell(stage).run(launch_command("deploy", **FILES))
    stage.wait_for_phase("walk")
    job, supervisor = shell.job, pid_of(shell, "ros2_control_node")
    commands, poses = stage.tap(DriveCommand, "simulator/command"), stage.tap(Odometry, "odom")
    try:
        EVENTS[event](shell)
        stage.wait(lambda: not is_running(supervisor))
        started = re.findall(r"process started with pid \[(\d+)\]", shell.output)
        stage.wait(lambda: not any(map(is_running, started)))
    finally:
        stage.end_group(job)
    damped = [not any(each.kp) and all(each.kd) for each in commands()]
    assert all(damped[-200:]) and not any(commands()[-1].effort)
    pose = poses()[-1].pose.pose
    assert pose.position.z < 0.12 and np.hypot(pose.orientation.x, pose.orientation.y) < 0.3  # on its belly


def test_suspended_console_and_launch_leave_the_manager_damping(stage):
    write_robot(stage.folder, duration=20, drive="gains")
    shell = Shell(stage).run(launch_command("excite", robot="robot.yaml", hidden="hidden.json", joints="knee"))
    stage.wait_for_phase("signal")
    job, simulator = shell.job, pid_of(shell, "simulator")
    try:
        os.killpg(job, signal.SIGTSTP)
        stage.wait(lambda: "Stopped" in shell.output)
        os.kill(simulator, signal.SIGCONT)  # a real robot is not a part of the job
        stage.wait(lambda: stage.sample.state == "damping")
        damped_at = stage.sample.sequence
        stage.wait(lambda: stage.sample.sequence > damped_at + 400)
        assert not any(stage.sample.kp) and stage.sample.fault == "emergency_stop"
        shell.type(b"fg\n")
        stage.wait(lambda: not is_running(job))
    finally:
        stage.end_group(job)


@pytest.mark.parametrize("node", ["recorder", "robot_state_publisher"])
def test_recorder_crash_lies_down(stage, node):
    write_demo(stage.folder, drive="gains")
    run = launch(stage, "deploy", **FILES)
    stage.wait_for_phase("walk")
    steps = stage.tap(PolicyStep, "pace/step")
    os.kill(pid_of(run, node), signal.SIGKILL)
    assert stage.exit_status(run) == 1 and "another node of the launch has ended" in run.output
    stage.spin(0.5)
    modes = [step.mode for step in steps()]
    assert list(dict.fromkeys(modes)) == ["walk", "lie_down", "passive"] and modes.count("lie_down") > 100


def test_second_launch_is_refused_before_it_starts_anything_and_a_crash_of_the_manager_is_recorded(stage):
    write_demo(stage.folder, drive="gains")
    run = launch(stage, "deploy", **FILES, bag="bag")
    stage.wait_for_phase("walk")
    for second in (launch(stage, "deploy", **FILES), launch(stage, "excite")):
        assert stage.exit_status(second) == 1 and "another launch of PACE is running" in second.output
        assert "process started" not in second.output
    assert stage.status["phase"] == "walk" and stage.sample.state == "following"
    supervisor = pid_of(run, "ros2_control_node")
    os.kill(int(Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text()), signal.SIGKILL)
    assert stage.exit_status(run) == 1 and reason_in(stage.folder / "bag") == "node_ended"


@pytest.mark.parametrize(("more", "reach"), [({}, "LOCALHOST"), ({"network": "subnet"}, "SUBNET")])
def test_nodes_discover_only_this_computer_unless_told_otherwise(stage, more, reach):
    """The tests' network has only loopback, so even the subnet ends here."""
    write_robot(stage.folder)
    command = launch_command("excite", robot="robot.yaml", confirm="operator", **more)
    run = stage.start(*command, env={"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"})
    stage.wait(lambda: "[excite-" in run.output)
    for node in ("excite", "ros2_control_node", "robot_state_publisher"):
        stage.wait(lambda node=node: f"[{node}-" in run.output)
        environment = Path(f"/proc/{pid_of(run, node)}/environ")
        stage.wait(environment.read_text)
        assert f"ROS_AUTOMATIC_DISCOVERY_RANGE={reach}\0" in environment.read_text()


def test_position_drives_are_never_sent_the_zero_that_their_plugin_starts_with(stage):
    write_demo(stage.folder, drive="position")
    launch(stage, "sim", robot="robot.yaml")
    commands = stage.tap(DriveCommand, "simulator/command")
    launch(stage, "excite", robot="robot.yaml", controller_manager="/pace_sim/controller_manager", confirm="operator")
    stage.wait(lambda: stage.sample and stage.sample.sequence > 400)
    knees = np.array([each.position for each in commands()])[:, 2::3]
    written = knees[np.isfinite(knees).all(axis=1)]
    assert len(written) > 300 and written.max() < -0.5 and np.ptp(written, axis=0).max() < 0.01


def test_clock_step_changes_nothing_under_the_real_controller(stage):
    write_robot(stage.folder, duration=8)
    clock = SteppedClock(stage.folder)
    command = launch_command("excite", robot="robot.yaml", hidden="hidden.json", joints="knee", bag="bag")
    run = stage.start(*command, **clock.options)
    stage.wait_for_phase("signal")
    for seconds in (-3600, 0.2, 7200, -0.09):
        clock.step(seconds)
        stage.spin(1)
    assert stage.exit_status(run) == 0 and reason_in(stage.folder / "bag") is None, run.output
    assert read_recording(stage.folder / "bag").duration == pytest.approx(8 + 2 + 4, abs=0.1)
    about = yaml.safe_load((stage.folder / "bag/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert 0 < about["duration"]["nanoseconds"] < 1000e9


def test_running_manager_that_enforces_command_limits_is_refused(stage):
    write_robot(stage.folder)
    settings = {"/**/controller_manager": {"ros__parameters": {"enforce_command_limits": True}}}
    (stage.folder / "manager.yaml").write_text(yaml.dump(settings))
    launch(stage, "sim", robot="robot.yaml", controllers="manager.yaml")
    run = launch(stage, "excite", robot="robot.yaml", controller_manager="/pace_sim/controller_manager")
    assert stage.exit_status(run) == 1 and "has enforce_command_limits on" in run.output
