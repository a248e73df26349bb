"""Runs a policy in simulation, with sensor noise and latency and no exploration noise."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.errors import InputError
from pace.policy import Policy
from pace.robot import Robot
from pace.robot.snapshot import restore
from pace.sim.drives import with_drives
from pace.sim.replay import worker_count
from pace.sim.scene import make_scene
from pace.sim.senses import Senses
from pace.sim.terrain import Terrain
from pace.sim.walkers import Walkers, World

FRICTION = 0.8


def make_walkers(
    policy: Policy,
    dynamics: Dynamics | None,
    robot: Robot | None,
    count: int,
    rough: bool | Terrain,
    latency: float,
    friction: Floats | float = FRICTION,
    payload: Floats | float = 0.0,
) -> Walkers:
    """`payload` is a share of the mass."""
    about = policy.metadata
    simulation = dynamics.simulation if dynamics else Simulation.choose(1 / about.policy_rate, None)
    scene = make_scene(_robot(policy, robot), simulation, rough)
    values = dynamics.values(about.joints) if dynamics else scene.rig.own_values()
    walkers = Walkers(
        scene,
        {name: np.tile(value, (count, 1)) for name, value in values.items()},
        dynamics.delay_position if dynamics else "command",
        World(*(np.zeros(count) + each for each in (friction, payload * scene.mass, latency))),
        worker_count(None) if count > 8 else 1,
    )
    if abs(walkers.period * about.policy_rate - 1) > 0.1:
        raise InputError(
            f"a servo rate of {simulation.servo_rate:g} Hz does not suit a policy of {about.policy_rate:g} Hz"
        )
    return walkers


def standing(walkers: Walkers) -> Floats:
    """Each base's position and quaternion, at the origin."""
    return np.tile([0, 0, 1.02 * walkers.scene.stance, 1, 0, 0, 0], (len(walkers.qpos), 1))


def walk(
    policy: Policy,
    walkers: Walkers,
    base: Floats,
    commands: Iterable[Floats],
    random: np.random.Generator,
    pushes: Iterator[Floats] | None = None,
) -> dict[str, Any]:
    """From the posture, one step for each `(robots, 3)` of `commands`. The arrays are `(robots, steps, ...)`."""
    scene, action = walkers.scene, np.zeros((len(base), len(policy.metadata.joints)))
    walkers.place(np.arange(len(base)), action + policy.metadata.default_posture, base)
    senses, rows = Senses(*action.shape, walkers.period, random), []
    for command in commands:
        action, target = policy.act(senses.read(walkers.state()), command, action)
        walkers.step(np.nan_to_num(target), next(pushes) if pushes else None)
        place, velocity = walkers.feet()
        rows.append(
            {
                "velocity": walkers.planar_velocity(),
                "fallen": walkers.fallen(),
                "away": np.abs(walkers.qpos[:, :2] - base[:, :2]).max(axis=1),
                "forward": walkers.qpos[:, 0].copy(),
                "power": walkers.copper_power + walkers.mechanical_power,
                "saturated": walkers.saturated.mean(axis=1),
                "down": walkers.contacts()[0],
                "height": place[..., 2] - scene.ground(place[..., :2]) - (scene.feet[:, 2] + scene.stance),
                "speed": np.linalg.norm(velocity, axis=2),
                # Of the first robot only.
                "qpos": walkers.qpos[:1].copy(),
                "position": walkers.position()[:1].copy(),
                "torque": walkers.torque[:1].copy(),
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
