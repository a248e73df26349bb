"""Deployment against training, and sensors against plain rotations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pace.robot import load_robot
from pace.runtime.deployment.sensors import Sensors
from pace.runtime.deployment.state_machine import StateMachine
from pace.runtime.law import CompiledLaw
from pace.runtime.messages import Imu, Odometry, Sample
from pace.runtime.monitor import Monitor
from pace.runtime.ros_control import controller_parameters
from pace.task.config import resolve_config
from pace.task.environment import Environment
from pace.task.presets import PRESETS
from support import urdfs
from support.bench import BASE, POLICY, ROBOT
from support.controlled import with_ros
from support.training import parts

JOINTS, LEVEL, ZERO, UP = list(ROBOT.driven), np.array([1.0, 0, 0, 0]), np.zeros(3), np.array([0, 0, 9.81])


def wxyz(rotation):
    return np.roll(rotation.as_quat(), 1)


def make_sensors(robot, joints=JOINTS, needs_odometry=False):
    return Sensors(robot, Monitor(robot, joints, 1, needs_odometry))


def give_joints(sensors, now, *reading):
    sensors.monitor.on_sample(now, Sample(0, *reading, may_run=True))


def test_training_and_deployment_give_the_same_observations_targets_and_torques(monkeypatch):
    fit = POLICY.metadata.dynamics
    setup = resolve_config(ROBOT, [fit], (None, None, None), "none", True, False)
    _, preset, scales, interface = parts(setup, replace(PRESETS["paper"], environments=1))
    task = Environment(
        setup, preset, replace(scales, action=tuple(POLICY.metadata.action_scale)), interface, False, 0, 1
    )
    batch, ticks, mounting = task.batch, [], Rotation.from_euler("xyz", (3.0, 0.4, -1.2))
    monkeypatch.setattr(task.sensor_noise, "read", lambda state: state)
    # The delays belong to the robot, and not to the law that is compared.
    monkeypatch.setattr(batch, "_latency", lambda target: target)
    monkeypatch.setattr(batch.simulator.servo, "_delayed", lambda name, signal: signal)
    servo = batch.simulator.servo.torque

    def spy(protected, position, velocity, *gains):
        ticks.append(
            [each[0].copy() for each in (protected, position, velocity, servo(protected, position, velocity, *gains))]
        )
        return ticks[-1][-1][None]

    monkeypatch.setattr(batch.simulator.servo, "torque", spy)
    sensors = make_sensors(with_ros(ROBOT, imu_rpy=(3.0, 0.4, -1.2), odometry_twist="world"), JOINTS, True)
    machine, order = StateMachine(POLICY, ROBOT, task.spec.posture), np.random.default_rng(0).permutation(12)
    machine.request("stand_up")
    while machine.share < 1:
        machine.request("walk")
        machine.step(
            replace(batch.state(), **{k: v[0] for k, v in vars(batch.state()).items() if v is not None}), ZERO, True
        )
    task.stepper.last_action[0], task.command[0], task.time[0] = machine.stepper.last_action, (0.6, 0.2, -0.5), 0
    # Drives with gains get the same torque, and need no proof of its sign.
    changed = {"heartbeat_timeout": 5.0, "command_timeout": 5.0, "drive": "gains"}
    law, now = CompiledLaw(controller_parameters(ROBOT) | changed), 1.0
    law.heartbeat(now)
    law.update(now, batch.position()[0] + 1e-3, batch.qvel[0, 6:])
    law.command(now, JOINTS[0], 0, 25, 0.5)
    for now in (1.01, 1.02, 1.6):  # through the proof of the link, and past the ramp
        law.update(now, batch.position()[0] + now * 1e-3, batch.qvel[0, 6:])

    for step in range(1, 101):
        qpos, qvel = batch.qpos[0], batch.qvel[0]
        base = Rotation.from_quat(np.roll(qpos[3:7], -1))
        give_joints(sensors, now, [JOINTS[at] for at in order], batch.position()[0, order], qvel[6:][order])
        sensors.on_imu(now, Imu(step, "any", wxyz(base * mounting), mounting.inv().apply(qvel[3:6].copy()), UP))
        sensors.on_odometry(now, Odometry(step, BASE, wxyz(base), qvel[:3].copy()))
        demand = machine.step(sensors.state(), task.command[0], True)
        np.testing.assert_allclose(demand.observation, task.observe()[0][0], atol=1e-6)
        del ticks[:]
        assert not task.step(demand.action[None]).terminated
        for values in zip(JOINTS, demand.target, demand.kp, demand.kd, strict=True):
            law.command(now, *values)
        for protected, position, velocity, torque in ticks:
            now += 0.0025
            out = law.update(now, position, velocity)
            np.testing.assert_allclose([out["target"], out["effort"]], [protected, torque], atol=1e-9)


def test_frames_come_from_the_model_and_odometry_is_moved_to_the_base(tmp_path):
    origin = '<origin xyz="0.2 0 0" rpy="0 0 1.5707963"/>'
    fixed = f'<joint name="f" type="fixed"><parent link="base"/><child link="unit"/>{origin}</joint>'
    links = urdfs.link("base") + urdfs.link("arm", 1, "0 0 -0.2") + '<link name="unit"/>'
    (tmp_path / "r.urdf").write_text(urdfs.urdf(links + urdfs.joint("a", "base", "arm") + fixed))
    sensors = make_sensors(load_robot(tmp_path / "r.urdf"), ["a"], True)
    give_joints(sensors, 0, ["a"], [0], [0])
    # The base turns on the spot, so the unit moves to the left, which is along its own x.
    sensors.on_imu(0, Imu(1, "go/unit", LEVEL, np.array([0.1, 0, 1]), UP))
    sensors.on_odometry(0, Odometry(1, "unit", LEVEL, np.array([0.2, 0, 0])))
    state = sensors.state()
    assert [*state.angular_velocity, *state.linear_velocity] == pytest.approx([0, 0.1, 1, 0, 0, 0.02], abs=1e-6)
    assert sensors.imu_problem(0) is None and sensors.odometry_problem(0) is None
    sensors.on_imu(0, Imu(2, "arm", LEVEL, ZERO, UP))
    assert "the frame of the IMU is 'arm'" in sensors.imu_problem(0).message


@pytest.mark.parametrize(
    ("orientation", "turning", "acceleration", "words"),
    [
        (LEVEL, ZERO, UP, None),
        (LEVEL, ZERO, UP / 9.81, "reads 1 m/s²"),
        (LEVEL, ZERO, ZERO, "with gravity left in"),
        (np.array([0, 1.0, 0, 0]), ZERO, -UP, "imu_rpy: [3.1416, 0, 0]"),
        (np.array([0, 1.0, 0, 0]), ZERO, UP, "disagrees with its accelerometer"),
        (LEVEL, np.array([0, 0, 1.1]), UP, "check the unit"),
        (None, ZERO, UP, "gives no orientation"),
    ],
)
def test_imu_at_rest_must_see_gravity_pointing_down(orientation, turning, acceleration, words):
    sensors = make_sensors(ROBOT, JOINTS, needs_odometry=False)
    give_joints(sensors, 0, JOINTS, np.zeros(12), np.zeros(12))
    sensors.on_imu(0, Imu(1, BASE, orientation, turning, acceleration))
    problem = sensors.imu_problem(0) or sensors.problem_at_rest()
    assert words in problem.message if words else problem is None


def test_repeated_stamp_is_stale():
    sensors = make_sensors(ROBOT, JOINTS, needs_odometry=False)
    for now in (0, 0.2):
        give_joints(sensors, now, JOINTS, np.zeros(12), np.zeros(12))
        sensors.on_imu(now, Imu(1, BASE, LEVEL, ZERO, UP))
    assert sensors.imu_problem(0.2).message == "nothing fresh comes from the IMU"
