"""Runs a policy in simulation, with sensor noise and latency and no exploration noise."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.errors import InputError
from pace.policy import Policy
from pace.policy.runner import Runner
from pace.robot import Robot
from pace.robot.snapshot import restore
from pace.sim.drives import with_drives, with_motors_of
from pace.sim.replay import worker_count
from pace.sim.scene import make_scene
from pace.sim.sensor_noise import SensorNoise
from pace.sim.terrain import Terrain
from pace.sim.walking import WalkingBatch, World
from pace.trust import require_plain_law

FRICTION = 0.8


def make_batch(
    policy: Policy,
    dynamics: Dynamics | None,
    robot: Robot | None,
    count: int,
    rough: bool | Terrain,
    latency: float,
    friction: Floats | float = FRICTION,
    payload: Floats | float = 0.0,
) -> WalkingBatch:
    """`payload` is a share of the mass."""
    about = policy.metadata
    if dynamics:
        require_plain_law(dynamics)
    simulation = dynamics.simulation if dynamics else Simulation.choose(1 / about.policy_rate, None, "euler")
    scene = make_scene(with_motors_of(_robot(policy, robot), dynamics), simulation, rough)
    values, delay_position = scene.mounted.values_of(dynamics)
    batch = WalkingBatch(
        scene,
        {name: np.tile(value, (count, 1)) for name, value in values.items()},
        delay_position,
        World(*(np.zeros(count) + each for each in (friction, payload * scene.mass, latency))),
        worker_count(None) if count > 8 else 1,
    )
    if abs(batch.period * about.policy_rate - 1) > 0.1:
        raise InputError(
            f"a servo rate of {simulation.servo_rate:g} Hz does not suit a policy of {about.policy_rate:g} Hz"
        )
    return batch


def standing(batch: WalkingBatch) -> Floats:
    """Each base's position and quaternion, at the origin."""
    return np.tile([0, 0, 1.02 * batch.scene.stance, 1, 0, 0, 0], (len(batch.qpos), 1))


def walk(
    policy: Policy,
    batch: WalkingBatch,
    base: Floats,
    commands: Iterable[Floats],
    random: np.random.Generator,
    pushes: Iterator[Floats] | None = None,
) -> dict[str, Any]:
    """From the posture, one step for each `(robots, 3)` of `commands`. The arrays are `(robots, steps, ...)`."""
    scene, runner, count = batch.scene, Runner(policy.spec, (len(base),)), len(base)
    batch.place(np.arange(count), np.tile(runner.spec.posture, (count, 1)), base)
    sensor_noise, rows = SensorNoise(count, len(runner.spec.posture), batch.period, random), []
    for command in commands:
        target = runner.act(policy.decide(runner.observe(sensor_noise.read(batch.state()), command)))
        batch.step(np.nan_to_num(target), next(pushes) if pushes else None)
        place, velocity = batch.feet()
        rows.append(
            {
                "velocity": batch.planar_velocity(),
                "fallen": batch.fallen(),
                "away": np.abs(batch.qpos[:, :2] - base[:, :2]).max(axis=1),
                "forward": batch.qpos[:, 0].copy(),
                "power": batch.copper_power + batch.mechanical_power,
                "saturated": batch.saturated.mean(axis=1),
                "down": batch.contacts()[0],
                "height": place[..., 2] - scene.ground(place[..., :2]) - (scene.feet[:, 2] + scene.stance),
                "speed": np.linalg.norm(velocity, axis=2),
                # Of the first robot only.
                "qpos": batch.qpos[:1].copy(),
                "position": batch.position()[:1].copy(),
                "torque": batch.torque[:1].copy(),
            }
        )
    return {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}


def _robot(policy: Policy, robot: Robot | None) -> Robot:
    """With the policy's joints, in its order and at its gains."""
    about = policy.metadata
    if robot is None and about.robot is None:
        raise InputError("the policy does not carry its robot; give a robot file or a model with --robot")
    robot = robot or restore(about.robot)
    ordered = [robot.joint(name) for name in about.joints]
    if set(robot.driven) != set(about.joints):
        raise InputError("the robot's driven joints are not the policy's; give the robot that it was trained for")
    robot = replace(robot, joints=(*ordered, *(joint for joint in robot.joints if joint.passive)))
    return with_drives(robot, about.joints, about.kp, about.kd, [each or 1e6 for each in about.limits["effort_limit"]])
