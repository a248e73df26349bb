"""`Runner`, against plain MuJoCo, a deployment, and a few lines that follow a description literally."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pytest
from onnx import helper
from scipy.spatial.transform import Rotation

from pace.errors import InputError, UnsafeError
from pace.policy import Runner, load_policy
from pace.policy.importers.source import Source
from pace.policy.observations import State
from pace.policy.policy import DEMO_POLICY
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from pace.robot.load import BUNDLED
from pace.runtime import Reading
from pace.runtime.deployment.state_machine import StateMachine
from support.bench import ROBOT, Bench
from support.foreign import JOINTS, linear, save_graph, write_yaml

RELEASED = Path(__file__).parents[1] / "released/files"
ORDER = np.random.default_rng(0).permutation(12)
SHUFFLED, POSTURE, ZERO = [JOINTS[at] for at in ORDER], np.array([0, 0.9, -1.5] * 4), np.zeros(3)
AT_REST = Reading(0, POSTURE, np.zeros(12), ZERO, quat=np.array([1.0, 0, 0, 0]), linear_velocity=ZERO)
MOUNTING = (3.0, 0.4, -1.2)


def wxyz(rotation):
    return np.roll(rotation.as_quat(), 1)


def imported(folder, network, robot=ROBOT, **keys):
    stance = {"rate": 50, "joints": JOINTS, "posture": POSTURE.tolist(), "kp": 25, "kd": 0.5, "action_scale": 0.1}
    source = Source(network, write_yaml(folder / "own.yaml", stance | keys))
    description = source.describe(robot, None, None)
    (folder / "policy.onnx").write_bytes(source.policy(description, description.applied_to(robot)).content)
    return folder


def edited(path, **entries):
    model = onnx.load(DEMO_POLICY)
    stored = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, stored | {name: json.dumps(value) for name, value in entries.items()})
    onnx.save(model, path)
    return path


def test_only_numpy_and_onnxruntime_are_imported():
    program = """
import sys, numpy, onnxruntime
before = set(sys.modules)
from pace.policy import Runner
from pace.runtime import Reading
for path in sys.argv[1:]:
    runner = Runner(path)
    runner.step(Reading(0, runner.posture, [0] * 12, [0] * 3, quat=[1, 0, 0, 0], linear_velocity=[0] * 3), [0] * 3)
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    policies = ["demo", RELEASED / "second/imported.onnx"]
    ran = subprocess.run([sys.executable, "-c", program, *policies], capture_output=True, text=True, check=True)
    assert set(ran.stdout.split()) - {"numpy", "onnxruntime"} == {"pace"}


def test_demo_policy_walks_in_a_plain_mujoco_loop_with_its_own_order_and_a_turned_imu():
    spec = mujoco.MjSpec.from_file(str(BUNDLED / "demo.xml"))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1, conaffinity=1)
    model, runner = spec.compile(), Runner("demo", SHUFFLED, imu_rpy=MOUNTING)
    model.opt.timestep, model.dof_armature[6:], model.dof_damping[6:] = 0.0025, 0.02, 0.2
    data, mounting = mujoco.MjData(model), Rotation.from_euler("xyz", MOUNTING)
    dofs, speeds = np.array([model.joint(name).dofadr[0] for name in SHUFFLED]), []
    data.qpos[dofs + 1] = runner.posture
    for _ in range(round(5 * runner.rate)):
        base = Rotation.from_quat(np.roll(data.qpos[3:7], -1))
        gyro, speed = mounting.inv().apply(data.qvel[3:6].copy()), base.inv().apply(data.qvel[:3].copy())
        reading = Reading(data.time, data.qpos[dofs + 1], data.qvel[dofs], gyro, None, wxyz(base * mounting), speed)
        target = runner.step(reading, [0.6, 0, 0.4])
        speeds.append([*speed[:2], data.qvel[5]])
        for _ in range(8):
            data.qfrc_applied[dofs] = runner.kp * (target - data.qpos[dofs + 1]) - runner.kd * data.qvel[dofs]
            mujoco.mj_step(model, data)
            target = runner.protect(data.qpos[dofs + 1])
    assert np.mean(speeds[50:], axis=0) == pytest.approx([0.6, 0, 0.4], abs=0.1) and data.qpos[2] > 0.25


def test_targets_are_those_that_a_deployment_sends(monkeypatch):
    """A deployment blends the policy in. With no time for that, it starts as a runner does."""
    monkeypatch.setattr("pace.runtime.deployment.state_machine.BLEND_TIME", 0)
    bench, step, runner, pairs = Bench().stand(), StateMachine.step, Runner("demo"), []

    def beside(machine, state, command, is_stiff):
        demand = step(machine, state, command, is_stiff)
        if machine.share == 1:
            quat, position = bench.deployment.sensors.imu_rows[-1][1:5], state.position
            reading = Reading(0, position, state.velocity, state.angular_velocity, None, quat, state.linear_velocity)
            pairs.append((runner.step(reading, command), demand.target))
        return demand

    monkeypatch.setattr(StateMachine, "step", beside)
    bench.walk()
    own, sent = np.swapaxes(pairs, 0, 1)
    assert len(own) > 60 and np.ptp(sent, axis=0).max() > 0.3 and own == pytest.approx(sent, abs=1e-5)


@pytest.mark.parametrize("path", ["agile", *sorted(RELEASED.rglob("*.onnx"))], ids=lambda path: str(path)[-24:])
def test_stored_policy_runs_as_it_does_when_it_is_loaded_whole(path):
    runner, policy, random = Runner(path), load_policy(path), np.random.default_rng(1)
    about, stepper = policy.metadata, Stepper(policy.spec)
    stated = about.joints, about.default_posture, about.kp, about.kd, about.policy_rate, about.policy_latency
    np.testing.assert_equal((runner.joints, runner.posture, runner.kp, runner.kd, runner.rate, runner.latency), stated)
    for _ in range(4):
        (speed, gyro, command), (offset, velocity) = (
            random.uniform(-0.2, 0.2, (3, 3)),
            random.uniform(-0.2, 0.2, (2, 12)),
        )
        base, position = Rotation.from_rotvec(gyro), runner.posture + offset
        state = State(speed, gyro, base.inv().apply([0, 0, -1]), position, velocity)
        expected = stepper.act(policy.decide(stepper.observe(state, command)[None])[0])
        reading = Reading(0, position, velocity, gyro, None, wxyz(base), speed)
        assert runner.step(reading, command) == pytest.approx(expected, abs=1e-5)


def test_recurrent_policy_with_a_history_a_clock_held_joints_and_a_stated_imu_starts_again_at_a_reset(tmp_path):
    random, mounting = np.random.default_rng(2), Rotation.from_euler("xyz", MOUNTING)
    weight = (random.normal(size=(2 * 11, 9)) / 20).astype(np.float32)
    nodes = [
        helper.make_node("MatMul", ["obs", "w"], ["new"]),
        helper.make_node("Add", ["new", "sum"], ["actions"]),
        helper.make_node("Identity", ["actions"], ["next_sum"]),
    ]
    ends = {"obs": [1, 22], "sum": [1, 9]}, {"actions": [1, 9], "next_sum": [1, 9]}
    terms = [{"term": "angular_velocity"}, {"term": "gravity"}, {"term": "command"}, {"term": "phase", "period": 0.3}]
    folder = imported(
        tmp_path,
        save_graph(tmp_path / "network.onnx", nodes, *ends, {"w": weight}),
        load_robot(
            write_yaml(tmp_path / "robot.yaml", {"model": str(BUNDLED / "demo.xml"), "ros": {"imu_rpy": MOUNTING}})
        ),
        observation=terms,
        history={"steps": [1, 0], "by": "frame", "start": "zeros"},
        action={"joints": JOINTS[3:]},
        commands={"vx": [-0.2, 0.9], "vy": [-0.1, 0.1], "wz": [-0.5, 0.5]},
    )
    runner = Runner(folder, SHUFFLED)
    assert runner.sensors == ("position", "gyro", "quat")
    for _ in range(2):
        frame, action = np.zeros(11), np.zeros(9)
        for step, base in enumerate(Rotation.random(5, random_state=3)):
            (gyro, command), angle = random.normal(size=(2, 3)), 2 * np.pi * step / 50 / 0.3
            clamped = command.clip([-0.2, -0.1, -0.5], [0.9, 0.1, 0.5])
            before, frame = frame, [*gyro, *base.inv().apply([0, 0, -1]), *clamped, np.sin(angle), np.cos(angle)]
            action = action + np.append(before, frame) @ weight
            reading = Reading(0, POSTURE[ORDER], gyro=mounting.inv().apply(gyro), quat=-1.02 * wxyz(base * mounting))
            expected = POSTURE + 0.1 * np.append(ZERO, action)
            assert runner.step(reading, command) == pytest.approx(expected[ORDER], abs=1e-5)
        runner.reset()


def test_target_past_a_limit_is_pulled_back_across_the_robot_files_band_which_is_a_tenth_on_a_slide(tmp_path):
    (tmp_path / "model.xml").write_text(
        """<mujoco><compiler angle="radian"/>
        <default><geom size="0.02"/><joint range="-1 1" actuatorfrcrange="-9 9"/>
          <default class="rail"><joint type="slide"/><default class="short"/></default></default>
        <worldbody><body><geom/><body pos="0 0 -0.2"><joint name="hinge"/><geom/>
          <body pos="0 0 -0.2" childclass="short"><joint name="slide"/><geom/>
            <body pos="0 0 -0.2"><joint name="wrist" type="hinge" limited="false"/><geom/>
        </body></body></body></body></worldbody></mujoco>"""
    )
    robot = load_robot(write_yaml(tmp_path / "robot.yaml", {"model": "model.xml", "protection_band": 0.2}))
    keys = {"joints": ["hinge", "slide", "wrist"], "posture": 0, "observation": [{"term": "command"}]}
    runner = Runner(imported(tmp_path, linear(tmp_path / "network.onnx", 60 * np.eye(3)), robot, **keys))
    assert runner.step(Reading(0, np.array([0.9, -0.99, 5])), [0.5, -0.3, 0.5]) == pytest.approx([2, -1.4, 3])
    assert runner.protect([0.8, -0.98, 0]) == pytest.approx([3, -1.8, 3])
    assert runner.protect([1.1, -1, 0]) == pytest.approx([1, -1, 3])


@pytest.mark.parametrize(
    ("changes", "command", "words"),
    [
        ({"position": np.where(np.arange(12) == 4, np.nan, POSTURE)}, ZERO, "position has nan at index 4"),
        ({"velocity": np.zeros((1, 12))}, ZERO, r"velocity has the shape \(1, 12\)"),
        ({"velocity": None}, ZERO, "no velocity"),
        ({"linear_velocity": None}, ZERO, "no linear_velocity"),
        ({"gyro": "abc"}, ZERO, "gyro"),
        ({"quat": np.zeros(4)}, ZERO, "unit quaternion"),
        ({}, [np.inf, 0, 0], "command has inf"),
        ({}, 0.5, "command has the shape"),
    ],
)
def test_bad_reading_or_command_is_refused_and_changes_nothing(changes, command, words):
    runner = Runner("demo")
    with pytest.raises(InputError, match=words):
        runner.step(replace(AT_REST, **changes), command)
    assert np.array_equal(runner.step(AT_REST, ZERO), Runner("demo").step(AT_REST, ZERO))


def test_action_that_is_not_a_number_never_becomes_a_target(tmp_path):
    network = linear(tmp_path / "network.onnx", np.full((3, 12), 1e30))
    runner = Runner(imported(tmp_path, network, observation=[{"term": "angular_velocity"}]))
    with pytest.raises(UnsafeError):
        runner.step(replace(AT_REST, gyro=np.full(3, 1e30)), ZERO)


@pytest.mark.parametrize(
    ("joints", "words"),
    [(["FL_hipp", *JOINTS[1:]], "'FL_hip'"), (JOINTS[:-1], "lacks RR_knee"), ([*JOINTS, "FL_hip"], "twice")],
)
def test_joints_that_are_not_the_policys_are_refused(joints, words):
    with pytest.raises(InputError, match=words):
        Runner("demo", joints)


@pytest.mark.parametrize(
    "entries",
    [{"version": 4}, {"kp": [25]}, {"kd": [float("nan")] * 12}, {"limits": {}}, {"policy_rate": 0}, {"joints": 12}],
)
def test_damaged_or_newer_file_is_refused(tmp_path, entries):
    with pytest.raises(InputError, match="upgrade" if "version" in entries else "metadata"):
        Runner(edited(tmp_path / "policy.onnx", **entries))


def test_network_of_another_trainer_is_refused_and_a_policy_without_its_robot_runs(tmp_path):
    with pytest.raises(InputError, match="pace import"):
        Runner(linear(tmp_path / "network.onnx", np.eye(3)))
    bare = Runner(edited(tmp_path / "policy.onnx", robot=None))
    assert np.array_equal(bare.step(AT_REST, ZERO), Runner("demo").step(AT_REST, ZERO))
