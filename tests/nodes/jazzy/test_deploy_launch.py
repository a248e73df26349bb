"""The deployment's launch files, on a real controller manager. `make test-ros` runs these."""

import json
import os
import re
import signal
from xml.etree import ElementTree

import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool

from pace.robot import load_robot
from support import urdfs
from support.ros import REAL_TIME, Stage, assert_damped, launch
from support.runs import write_demo

FILES = {"robot": "robot.yaml", "policy": "policy.onnx"}


def record(stage, name):
    return json.loads((stage.folder / f"policy.ladder/{name}.json").read_text())


def test_with_no_arguments_the_bundled_robot_walks_under_cmd_vel(stage, pace):
    run, seen, forward = launch(stage, "deploy"), [], Twist()
    stage.wait_for_phase("walk")
    stage.node.create_subscription(Odometry, "odom", seen.append, 1)
    forward.linear.x, publisher = 0.6, stage.node.create_publisher(Twist, "cmd_vel", 1)
    stage.node.create_timer(0.05, lambda: publisher.publish(forward))
    stage.wait(lambda: seen and seen[-1].pose.pose.position.x > 2)
    assert stage.call("pace/finish").success and stage.exit_status(run) == 0, run.output
    (bag,) = stage.folder.glob("bags/demo_walk_*")
    assert pace("validate", bag, "--json").json["measured"]["velocity_error"] < 0.15


@pytest.mark.parametrize("drive", ["effort", "gains"])
def test_ladder_is_climbed_in_order_and_a_skip_is_recorded(stage, drive):
    write_demo(stage.folder, drive=drive)
    early = launch(stage, "deploy", **FILES, stage="free")
    assert stage.exit_status(early) == 1 and "Run stage:=sil first" in early.output
    for name, more in (("sil", {"seconds": 10}), ("restrained", {"skip": "hil"})):
        run = launch(stage, "deploy", **FILES, stage=name, **more)
        assert stage.exit_status(run) == 0 and f"stage {name} PASSED in simulation" in run.output, run.output
    assert record(stage, "restrained_rehearsal")["waived"] == ["hil"]
    run = launch(stage, "deploy", **FILES, stage="free", skip="hil")
    stage.wait(lambda: "no terminal" in stage.status.get("text", ""))
    assert not stage.call("pace/stand_up").success
    run.signal(signal.SIGINT)
    stage.exit_status(run)
    assert not record(stage, "free_rehearsal")["passed"]


def test_hil_against_a_simulator_of_its_own_measures_an_injected_delay(stage):
    write_demo(stage.folder, drive="gains", **REAL_TIME)
    launch(stage, "sim", **FILES, realtime="true")
    run = launch(stage, "deploy", **FILES, stage="hil", skip="sil", simulator="remote", seconds=5, inject="delay:0.02")
    assert stage.exit_status(run) == 1, run.output
    assert 0.02 <= record(stage, "hil")["figures"]["link_latency"] < 0.04
    case = ElementTree.parse(stage.folder / "policy.ladder/hil.xml").find(".//testcase[@name='end-to-end latency']")
    assert case.find("failure") is not None


def test_chain_runs_every_step_and_an_untrained_policy_fails_its_stage(stage):
    run, out = launch(stage, "chain", minutes=0.05), stage.folder / "pace-chain"
    for made in ("excitation_fit/dynamics.json", "walk/policy.onnx"):
        stage.wait((out / made).exists)
    assert stage.exit_status(run) == 1, run.output
    checks = json.loads((out / "walk/policy.ladder/sil.json").read_text())["checks"]
    assert any(not each["passed"] for each in checks)


def test_controller_damps_when_the_node_is_killed(stage):
    write_demo(stage.folder, drive="gains")
    run = launch(stage, "deploy", **FILES)
    stage.wait_for_phase("walk")
    os.kill(int(re.search(r"\[deploy-\d+\]: process started with pid \[(\d+)\]", run.output)[1]), signal.SIGKILL)
    assert_damped(stage)
    assert stage.exit_status(run) == 1


def test_link_dead_at_rest_is_seen_through_an_imu_of_state_interfaces_and_forbids_standing(tmp_path):
    """ros2_control's mock hardware, whose states never change, stands in for a vendor's plugin with no robot."""

    def states(values):
        start = '<state_interface name="{}"><param name="initial_value">{}</param></state_interface>'
        return "".join(start.format(*each) for each in values.items())

    joints = load_robot("demo").driven
    imu = {f"{part}.{axis}": 0 for part in ("orientation", "angular_velocity", "linear_acceleration") for axis in "xyz"}
    control = "<hardware><plugin>mock_components/GenericSystem</plugin></hardware>"
    control += f'<sensor name="unit">{states(imu | {"orientation.w": 1, "linear_acceleration.z": 9.81})}</sensor>'
    body = urdfs.link("base")
    for name, posture in zip(joints, load_robot("demo").column("posture", joints), strict=True):
        body += urdfs.link(f"{name}_link") + urdfs.joint(name, "base", f"{name}_link")
        read = states({"position": posture, "velocity": 0})
        control += f'<joint name="{name}"><command_interface name="effort"/>{read}</joint>'
    control = f'<ros2_control name="vendor" type="system">{control}</ros2_control>'
    (tmp_path / "vendor.urdf").write_text(urdfs.urdf(body + control))
    write_demo(tmp_path, description="vendor.urdf", imu_sensor="unit", imu_rpy=[0, 0, 0], drive="effort", **REAL_TIME)
    stage = Stage(tmp_path, "/")
    try:
        odometry, still = stage.node.create_publisher(Odometry, "odom", 1), Odometry(child_frame_id="base")
        stage.node.create_timer(0.02, lambda: odometry.publish(still))
        arguments = FILES | {"hardware": "real", "stage": "free", "skip": "sil,hil,restrained", "console": "false"}
        refused = launch(stage, "deploy", **arguments)
        assert stage.exit_status(refused) == 1 and "robot real" in refused.output
        heartbeat = stage.node.create_publisher(Bool, "pace/heartbeat", 1)
        stage.node.create_timer(0.05, lambda: heartbeat.publish(Bool(data=True)))
        launch(stage, "deploy", **arguments, accept="fit")
        stage.wait(lambda: "the state link is dead" in stage.status.get("text", ""))
        assert "the IMU repeat one reading" in stage.call("pace/stand_up").message
    finally:
        stage.close()
