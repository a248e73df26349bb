"""The deployment's nodes under real rclpy, with the simulator standing in for ros2_control."""

import json
import signal
from xml.etree import ElementTree

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from pace_msgs.msg import PolicyStep
from sensor_msgs.msg import Imu, Joy
from std_msgs.msg import String

from pace.record import read_recording
from pace.robot import load_robot
from pace.robot.snapshot import restore
from support.ros import REAL_TIME, assert_damped, start_deployment
from support.runs import messages, reason_in


def record(stage, name):
    return json.loads((stage.folder / f"policy.ladder/{name}.json").read_text())


def test_shipped_policy_stands_walks_to_each_end_of_its_range_and_lies_down_with_shuffled_joints_and_a_turned_imu(
    stage, pace
):
    joints = ",".join(np.random.default_rng(0).permutation(load_robot("demo").driven))
    run = start_deployment(
        stage, {"joints": joints}, ros={"imu_rpy": [3.1416, 0, 1], "odometry_twist": "world"}, stage="sil", seconds=14
    )
    assert (stage.exit_status(run.deploy), stage.exit_status(run.recorder)) == (0, 0), run.deploy.output
    assert_damped(stage)
    stage.close_processes()
    steps = messages(stage.folder / "bag", "/pace/step")
    assert list(dict.fromkeys(step.mode for step in steps)) == ["passive", "stand_up", "hold", "walk", "lie_down"]
    assert sum(step.policy_in_control for step in steps) >= 1490 and steps[-1].mode == "passive"
    assert (len(steps[0].observation), len(steps[0].action), len(steps[0].requested)) == (48, 12, 12)
    scores = pace("validate", "bag", "--json", "--out", "page.html", "--traces", "t.npz").json
    assert scores["measured"]["velocity_error"] <= 1.1 * scores["simulated"]["velocity_error"] < 0.13
    assert scores["latency"] <= 0.005 and record(stage, "sil")["passed"]
    commands, ends = np.array([step.command for step in steps]), [[-1, -0.5, -1], [1, 0.5, 1]]
    assert [commands.min(axis=0).tolist(), commands.max(axis=0).tolist()] == ends
    assert record(stage, "sil")["figures"]["command_limits"]["ends"] == ends
    assert np.load("t.npz")["measured"].shape[1] == 12 and "through ROS" in (stage.folder / "page.html").read_text()
    assert restore(read_recording(stage.folder / "bag").robot).ros.imu_rpy == (3.1416, 0, 1)  # a fit of it needs that


def test_operator_steers_and_each_fault_damps_until_a_reset(stage):
    """One launch serves them all, since starting takes longest."""
    run, health, steps = start_deployment(stage, {"speed": 2}, ros={"drive": "gains"}), [], []
    stage.node.create_subscription(DiagnosticArray, "/diagnostics", lambda got: health.append(got.status[0]), 10)
    stage.node.create_subscription(PolicyStep, "pace/step", steps.append, 1)
    stage.wait_for_phase("walk")
    plain, stamped = Twist(), TwistStamped()
    plain.linear.x, stamped.twist.angular.z = 3.0, -0.5
    for message, command in ((plain, [1, 0, 0]), (stamped, [0, 0, -0.5])):
        publisher = stage.node.create_publisher(type(message), "cmd_vel", 1)
        timer = stage.node.create_timer(0.05, lambda publisher=publisher, message=message: publisher.publish(message))
        stage.wait(lambda command=command: steps and list(steps[-1].command) == command)
        stage.node.destroy_timer(timer)
        stage.node.destroy_publisher(publisher)
        stage.wait(lambda: not any(steps[-1].command))

    faults = stage.publish("simulator/fault", String(data="none"))
    second_imu = stage.node.create_publisher(Imu, "imu", 1)
    stage.wait(lambda: stage.status["phase"] != "walk")
    assert "another node also publishes /robot/imu" in stage.status["text"] and not stage.status["fault"]
    stage.node.destroy_publisher(second_imu)
    for fault, code in (("nan:FL_hip", "nan"), ("pad", "stop"), ("tip", "tilt")):
        if fault == "pad":
            stage.publish("joy", Joy(buttons=[0] * 10 + [1]))
            pad = stage.publish("joy", Joy(buttons=[0] * 9 + [1]))
            stage.node.create_timer(0.05, lambda pad=pad: pad.publish(Joy(buttons=[0] * 9 + [1])))
        else:
            faults.publish(String(data=fault))
        stage.wait(lambda: health[-1].level == DiagnosticStatus.ERROR)
        assert {each.key: each.value for each in health[-1].values}["fault"] == code
        faults.publish(String(data="none"))
        assert_damped(stage)
        assert "reset it first" in stage.call("pace/stand_up").message
        if fault != "tip":
            stage.wait(lambda: stage.call("pace/reset").success)
            stage.wait(lambda: stage.call("pace/stand_up").success)
            stage.wait(lambda: health[-1].level != DiagnosticStatus.ERROR)
    assert stage.call("pace/finish").success
    assert (stage.exit_status(run.deploy), stage.exit_status(run.recorder)) == (0, 0)
    assert reason_in(stage.folder / "bag") == "tilt"


ENDINGS = {
    "emergency_stop": ("walk", lambda stage, run: run.console.signal(signal.SIGKILL), 3),
    "cut_off": ("walk", lambda stage, run: run.deploy.signal(signal.SIGKILL), -9),
}


@pytest.mark.parametrize("reason", ENDINGS)
def test_fault_in_a_stage_damps_and_fails_it(stage, reason):
    phase, cause, status = ENDINGS[reason]
    run = start_deployment(stage, ros={"drive": "gains"}, stage="sil", seconds=600)
    stage.wait_for_phase(phase)
    cause(stage, run)
    assert (stage.exit_status(run.deploy), stage.exit_status(run.recorder)) == (status, 0)
    assert_damped(stage)
    assert reason_in(stage.folder / "bag") == reason and not record(stage, "sil")["passed"]


def test_hil_measures_an_injected_delay_and_fails_in_junit(stage):
    """Only the failure is tested: whether a computer is fast enough is for the stage itself to say."""
    run = start_deployment(
        stage,
        {"realtime": "true", "speed": 1},
        ros=REAL_TIME | {"drive": "gains"},
        stage="hil",
        skip="sil",
        seconds=5,
        inject="delay:0.02",
    )
    assert stage.exit_status(run.deploy) == 3, run.deploy.output
    assert record(stage, "hil")["figures"]["link_latency"] == pytest.approx(0.02, abs=0.003)
    case = ElementTree.parse(stage.folder / "policy.ladder/hil.xml").find(".//testcase[@name='end-to-end latency']")
    assert case.find("failure") is not None
