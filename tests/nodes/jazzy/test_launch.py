"""Each launch file, with the real launch, ros2_control and rosbag2. `make test-ros` runs these."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rosbag2_py
import yaml
from pace_msgs.msg import DriveCommand, Sample, Targets
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Bool

from pace.record.io.bag.live import McapStorage
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.wire import definition
from support import urdfs
from support.ros import REAL_TIME, Stage, launch, launch_command
from support.runs import JOINTS, assert_hidden_dynamics, write_robot
from support.shell import Shell

LAUNCH_FILES = sorted(file.name for file in Path(__file__).parents[3].glob("launch/*.launch.py"))
MANAGER = "/pace_sim/controller_manager"
LEG = {"robot": "robot.yaml", "hidden": "hidden.json"}


def read_bag(bag, topic):
    reader = rosbag2_py.SequentialReader()
    reader.open(rosbag2_py.StorageOptions(str(bag), "mcap"), rosbag2_py.ConverterOptions("cdr", "cdr"))
    found = []
    while reader.has_next():
        name, data, _ = reader.read_next()
        found += [data] if name == topic else []
    return found


@pytest.mark.parametrize("name", LAUNCH_FILES)
def test_every_argument_is_described(name):
    shown = subprocess.check_output(["ros2", "launch", "pace", name, "--show-args"], text=True)
    assert "'robot'" in shown and "no description given" not in shown


def test_bundled_robot_is_excited_recorded_and_fitted_in_one_launch(stage):
    run = launch(stage, "excite", fit="true")
    assert stage.exit_status(run) == 0 and "SIMULATED" in run.output and "Good enough to train on" in run.output
    (found,) = stage.folder.glob("bags/demo_*_fit/dynamics.json")
    hidden = {name: each["value"] for name, each in json.loads(DEMO_DYNAMICS.read_text())["parameters"].items()}
    assert_hidden_dynamics(json.loads(found.read_text()), hidden)
    (file,) = stage.folder.glob("bags/*/*.mcap")
    samples = [deserialize_message(data, Sample) for data in read_bag(file.parent, "/pace/sample")]
    assert set(np.diff([each.sequence for each in samples])) == {1}


def test_attached_run_on_drives_with_gains_fits_and_leaves_them_damped_and_can_be_repeated(stage):
    write_robot(stage.folder, drive="gains")
    launch(stage, "sim", **LEG)
    commands = stage.tap(DriveCommand, "simulator/command")
    for bag, more in (("first", {"scale": 0.3, "joints": "knee"}), ("my bag: 2", {})):
        run = launch(stage, "excite", robot="robot.yaml", controller_manager=MANAGER, bag=bag, **more)
        assert stage.exit_status(run) == 0, run.output
        commands().clear()
        stage.wait(lambda: len(commands()) > 100)
        assert (list(commands()[-1].kp), list(commands()[-1].kd), list(commands()[-1].effort)) == (
            [0] * 3,
            [0.6] * 3,
            [0] * 3,
        )
    assert stage.exit_status(launch(stage, "fit", bag="my bag: 2")) == 0
    assert_hidden_dynamics(json.loads((stage.folder / "my bag: 2_fit/dynamics.json").read_text()))


@pytest.mark.parametrize("drive", ["effort", "gains"])
@pytest.mark.parametrize("whom", ["everything", "manager"])
def test_ctrl_c_leaves_the_drives_with_no_torque_but_damping(stage, drive, whom):
    write_robot(stage.folder, duration=20, drive=drive)
    manager = launch(stage, "sim", **LEG) if whom == "manager" else None
    attach = {"robot": "robot.yaml", "controller_manager": MANAGER} if manager else LEG
    run = launch(stage, "excite", **attach, joints="knee", bag="bag")
    stage.wait_for_phase("signal")
    commands = stage.tap(DriveCommand, "simulator/command")
    (manager or run).signal(signal.SIGINT)
    stage.exit_status(run)
    stage.spin(0.5)
    last = commands()[-1]
    assert not any(last.effort) and (drive == "effort" or (not any(last.kp) and all(last.kd)))
    assert json.loads(read_bag(stage.folder / "bag", "/pace/segment")[-1][8:].rstrip(b"\0"))["reason"]


def test_controller_follows_by_name_and_damps_on_silence_or_a_bad_command_until_reset(stage):
    write_robot(stage.folder)
    launch(stage, "excite", **LEG, confirm="operator", console="false", bag="bag")
    stage.wait(lambda: "emergency stop" in stage.status.get("text", ""))
    heartbeat = stage.node.create_publisher(Bool, "pace/heartbeat", 1)
    targets = stage.node.create_publisher(Targets, "pace_controller/targets", 1)
    stage.node.create_timer(0.05, lambda: heartbeat.publish(Bool(data=True)))
    stage.wait(lambda: stage.sample.may_run and targets.get_subscription_count())
    sending = stage.node.create_timer(
        0.01, lambda: targets.publish(Targets(name=["knee", "hip"], position=[0.3, -0.1]))
    )
    stage.wait(lambda: stage.sample.target[2] == 0.3)
    assert (stage.sample.target[0], stage.sample.state, list(stage.sample.kp)) == (-0.1, "following", [25] * 3)
    sending.cancel()
    stage.wait(lambda: stage.sample.fault == "timeout")
    for bad, fault in (
        ({"name": ["toe"]}, "bad_command"),
        ({"position": [np.nan]}, "nan"),
        ({"kp": [1.0, 2.0]}, "bad_command"),
    ):
        assert stage.call("pace_controller/reset").success
        stage.wait(lambda: stage.sample.state == "holding")
        targets.publish(Targets(**{"name": ["hip"], "position": [0.0]} | bad))
        stage.wait(lambda: stage.sample.state == "damping")
        assert stage.sample.fault == fault


STOCK = {
    "forward_position": {
        "type": "forward_command_controller/ForwardCommandController",
        "joints": JOINTS[::-1],
        "interface_name": "position",
    },
    "pid": {
        "type": "pid_controller/PidController",
        "dof_names": JOINTS[::-1],
        "command_interface": "effort",
        "reference_and_state_interfaces": ["position", "velocity"],
        "gains": {name: {"p": 25.0, "d": 0.6} for name in JOINTS},
    },
}


@pytest.mark.parametrize("kind", STOCK)
def test_stock_controller_with_its_own_joint_order_is_driven(stage, pace, kind):
    # Slow enough for the simulation to keep up with the clock, which is too slow for the lightest plausible rotors.
    write_robot(stage.folder, rate=125, controller=kind, **REAL_TIME)
    controllers = {
        f"{kind}_controller": STOCK[kind],
        "joint_state_broadcaster": {"type": "joint_state_broadcaster/JointStateBroadcaster"},
    }
    file = stage.folder / "controllers.yaml"
    file.write_text(yaml.dump({f"/**/{name}": {"ros__parameters": each} for name, each in controllers.items()}))
    launch(stage, "sim", **LEG)
    spawner = stage.start("ros2", "run", "controller_manager", "spawner", *controllers, "-c", MANAGER, "-p", file)
    assert stage.exit_status(spawner) == 0, spawner.output
    run = launch(stage, "excite", robot="robot.yaml", controller_manager=MANAGER, bag="bag", dynamics="hidden.json")
    assert stage.exit_status(run) == 0 and "no damping state" in run.output, run.output
    if kind == "pid":
        write_robot(stage.folder, rate=125, joint={"kp": 30}, controller=kind)
        other = launch(stage, "excite", robot="robot.yaml", controller_manager=MANAGER)
        assert stage.exit_status(other) == 1 and "has p 25, i 0, d 0.6 | robot file kp 30" in other.output
    stage.close_processes()
    found = pace("fit", "bag", "--json").json
    assert sorted(found["joints"]) == sorted(JOINTS) and found["rms"]["holdout"] < found["rms"]["holdout_unfitted"]


def test_robot_with_a_stock_controller_is_rehearsed_over_plain_topics(stage):
    write_robot(stage.folder, duration=2, controller="pid", state_topic="/joint_states")
    run = launch(stage, "excite", **LEG, joints="knee")
    assert stage.exit_status(run) == 0 and "/pace_sim/joint_targets" in run.output


def test_real_launch_loads_the_robots_own_plugin_and_waits_for_the_operator(tmp_path):
    """ros2_control's mock hardware, which copies each command to its state, stands in for a vendor's plugin."""
    interfaces = "".join(f'<command_interface name="{name}"/>' for name in ("position", "stiffness", "damping"))
    interfaces += "".join(
        f'<state_interface name="{name}"><param name="initial_value">{value}</param></state_interface>'
        for name, value in (("position", 0.01), ("velocity", 0))
    )
    control = "<hardware><plugin>mock_components/GenericSystem</plugin></hardware>"
    control = f'<ros2_control name="vendor" type="system">{control}<joint name="a">{interfaces}</joint></ros2_control>'
    body = urdfs.link("base") + urdfs.link("arm", 1, "0 0 -0.2") + urdfs.joint("a", "base", "arm")
    (tmp_path / "robot.urdf").write_text(urdfs.urdf(body + control))
    ros = "{drive: gains, interfaces: {kp: stiffness, kd: damping, zeroed: []}, command_timeout: 5, sensor_timeout: 5}"
    settings = f"model: robot.urdf\nexcitation: {{duration: 2, end_frequency: 2}}\nros: {ros}\n"
    stage = Stage(tmp_path, "/")
    try:
        (tmp_path / "robot.yaml").write_text(settings)
        guessed = launch(stage, "excite", robot="robot.yaml", hardware="real")
        assert stage.exit_status(guessed) == 1 and "kp is not stated for a" in guessed.output
        (tmp_path / "robot.yaml").write_text(settings + "joints: {a: {kp: 20, kd: 0.5}}")
        unattended = launch(stage, "excite", robot="robot.yaml", hardware="real")
        assert stage.exit_status(unattended) == 1 and "nobody could stop the robot" in unattended.output
        run = Shell(stage).run(launch_command("excite", robot="robot.yaml", hardware="real", bag="bag"))
        for question in ("arm", "confirm"):
            stage.wait(lambda question=question: stage.status.get("question") == question)
            assert (stage.sample.state == "following") == (question == "confirm")
            stage.wait(lambda question=question: f"to {question}: press Enter" in run.output)
            stage.spin(1)
            run.type(b"\n")
        job = run.job
        stage.wait(lambda: run.job != job)
        assert "next: ros2 launch" in run.output and "REAL robot" in run.output and "no IMU" in run.output
        assert b'"simulated":false' in read_bag(tmp_path / "bag", "/pace/info")[0]
    finally:
        stage.close()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"hardware": "real"}, "only in simulation"),
        ({"controller_manager": "/controller_manager"}, "add hardware:=real"),
        ({"robot": "absent.yaml"}, "absent.yaml does not exist"),
        ({"bag": "."}, "never overwritten"),
        ({"scale": 4}, "A scale of"),
        ({"scal": 0.3}, "did you mean 'scale'"),
        ({"controller_manager": "/pace_sim/controller_manager", "payload": 0.5}, "it starts none"),
        ({"joints": "FL_hop"}, "did you mean 'FL_hip'"),
    ],
    ids=str,
)
def test_bad_argument_ends_the_launch_with_its_cause(stage, arguments, words):
    run = launch(stage, "excite", **arguments)
    assert stage.exit_status(run) == 1 and words in run.output and not (stage.folder / "bags").exists()


def test_bag_opens_in_rosbag2(tmp_path):
    storage = McapStorage(tmp_path / "bag")
    storage.add_topic("/pace/sample", "pace_msgs/msg/Sample", definition("pace_msgs/msg/Sample"))
    storage.write("/pace/sample", serialize_message(Sample(sequence=7)), 10**9)
    storage.close()
    assert [deserialize_message(data, Sample).sequence for data in read_bag(tmp_path / "bag", "/pace/sample")] == [7]
    assert "Count: 1" in subprocess.check_output(["ros2", "bag", "info", tmp_path / "bag"], text=True)
