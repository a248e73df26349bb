"""Runs a policy in simulation, with sensor noise and latency and no exploration noise."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import Values
from pace.core.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.errors import InputError
from pace.policy import Policy
from pace.policy.robot_settings import require_same_joints
from pace.policy.stepper import Stepper
from pace.robot import Robot
from pace.robot.snapshot import restore
from pace.sim.convert import convert
from pace.sim.drives import with_drives, with_motors_of
from pace.sim.further_sensors import FurtherSensors
from pace.sim.loop import plausible_armature
from pace.sim.replay import worker_count
from pace.sim.scene import Scene, make_scene
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import EDGE, Terrain
from pace.sim.walking import WalkingBatch, World, fine_enough
from pace.task.guards import Guards
from pace.task.sensor_noise import SensorNoise
from pace.trust import require_plain_law

FRICTION = 0.8
PUSH_TIME = 0.1  # s


def make_batch(
    policy: Policy,
    dynamics: Dynamics | None,
    robot: Robot | None,
    count: int,
    rough: bool | Terrain | Stairs,
    latency: float,
    friction: Floats | float = FRICTION,
    payload: Floats | float = 0.0,
) -> WalkingBatch:
    """`payload` is a share of the mass."""
    simulation = walking_simulation(policy, dynamics)
    scene = make_scene(with_motors_of(robot_of(policy, robot), dynamics), simulation, rough)
    values, delay_position = values_for(policy, scene, dynamics)
    world = World(*(np.zeros(count) + value for value in (friction, payload * scene.mass, latency)))
    return batch_of(
        policy, scene, {name: np.tile(value, (count, 1)) for name, value in values.items()}, delay_position, world
    )


def batch_of(policy: Policy, scene: Scene, values: Values, delay_position: DelayPosition, world: World) -> WalkingBatch:
    threads = worker_count(None) if len(world.latency) > 8 else 1
    return WalkingBatch(scene, values, delay_position, world, 1 / policy.metadata.policy_rate, threads)


def walking_simulation(policy: Policy, dynamics: Dynamics | None) -> Simulation:
    """The fit's own, with a step that is short enough for the policy."""
    period = 1 / policy.metadata.policy_rate
    if dynamics is None:
        return Simulation.choose(period, None, "euler")
    require_plain_law(dynamics)
    own = fine_enough(dynamics.simulation)
    if own.tick < 1.01 * period:
        return own
    if own.servo_rate:
        raise InputError(f"a servo rate of {own.servo_rate:g} Hz is too slow for a policy of {1 / period:g} Hz")
    return own.model_copy(update={"step": period})


def values_for(
    policy: Policy, scene: Scene, dynamics: Dynamics | None, end: str = "value"
) -> tuple[Values, DelayPosition]:
    """The fit's values, or an `end` of their intervals, as they hold in this scene's simulation."""
    if dynamics is None:
        values = scene.mounted.own_values()
        if policy.metadata.imported:  # a URDF has no rotors, and without one a wrist rings at any step
            values["armature"] = np.maximum(
                values["armature"], plausible_armature(scene.robot, scene.mounted.joints)[0]
            )
        return values, "command"
    joints, position = scene.mounted.joints, dynamics.delay_position
    kp, kd = (scene.robot.column(gain, joints) for gain in ("effective_kp", "effective_kd"))
    return convert(
        dynamics.values(joints, end), position, kp, kd, dynamics.simulation, scene.mounted.simulation
    ), position


def standing(batch: WalkingBatch) -> Floats:
    """Each base's position and quaternion, at the origin."""
    return np.tile([0, 0, 1.02 * batch.scene.stance, 1, 0, 0, 0], (len(batch.qpos), 1))


def before_stairs(batch: WalkingBatch) -> Floats:
    """As `standing`, a little short of x = 0. Each robot meets the first step at another point of its stride."""
    base = standing(batch)
    base[:, 0] = -EDGE * batch.scene.stance * (1 + np.arange(len(base)) / len(base))
    return base


def pushes(batch: WalkingBatch, change: Floats, moments: Floats, steps: int) -> Iterator[Floats]:
    """For each step, the wrench on each base that adds `(robots, 2)` m/s to its velocity, from its moment in s on."""
    length = max(round(PUSH_TIME / batch.period), 1)
    for step in range(steps):
        since = step - np.round(moments / batch.period)
        force = batch.mass * ((since >= 0) & (since < length)) / (length * batch.period)
        yield np.pad(force[:, None] * change, ((0, 0), (0, 4)))


def walk(
    policy: Policy,
    batch: WalkingBatch,
    base: Floats,
    commands: Iterable[Floats],
    random: np.random.Generator,
    wrenches: Iterator[Floats] | None = None,
    until: Callable[[dict[str, Any]], object] = lambda _: False,
) -> dict[str, Any]:
    """From the posture, one step for each `(robots, 3)` of `commands`. The arrays are `(robots, steps, ...)`.

    A deployment's guards watch it, and stop nothing: `fault` and `joint` say which has tripped on each robot so far.
    It ends early once `until` is true of a step's arrays.
    """
    guards = Guards(policy, batch)
    scene, stepper, count = batch.scene, Stepper(policy.spec, (len(base),)), len(base)
    further = FurtherSensors(batch, stepper.spec.interface, random)
    batch.place(np.arange(count), np.tile(stepper.spec.posture, (count, 1)), base)
    sensor_noise, rows = SensorNoise(count, len(stepper.spec.posture), batch.period, random), []
    for command in commands:
        state = further.added_to(sensor_noise.read(batch.state()))
        target = stepper.act(policy.decide(stepper.observe(state, command), stepper.memory))
        batch.step(np.nan_to_num(target), next(wrenches) if wrenches else None, guards.watch)
        (place, velocity), (down, lying) = batch.feet(), batch.contacts()
        rows.append(
            {
                "velocity": batch.planar_velocity(),
                "fallen": batch.fallen(),
                "fault": guards.fault.copy(),
                "joint": guards.joint.copy(),
                "place": batch.qpos[:, :2].copy(),
                "power": batch.copper_power + batch.mechanical_power,
                "saturated": batch.saturated.mean(axis=1),
                "down": down,
                "lying": lying,
                "at_limit": batch.at_limit(),
                "joint_speed": np.sqrt((batch.simulator.velocity**2).mean(axis=1)),
                "height": scene.clearance(place),
                "speed": np.linalg.norm(velocity, axis=2),
                # Of the first robot only.
                "qpos": batch.qpos[:1].copy(),
                "position": batch.position()[:1].copy(),
                "torque": batch.torque[:1].copy(),
            }
        )
        if until(rows[-1]):
            break
    return {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}


def robot_of(policy: Policy, robot: Robot | None) -> Robot:
    """With the policy's joints, in its order and at its gains and posture. By default the one that it carries."""
    about = policy.metadata
    if robot is None and about.robot is None:
        raise InputError("the policy does not carry its robot; give a robot file or a model with `robot`")
    robot = robot or restore(about.robot)
    require_same_joints(policy, robot)
    ordered = [
        replace(robot.joint(name), posture=posture)
        for name, posture in zip(about.joints, about.default_posture, strict=True)
    ]
    robot = replace(robot, joints=(*ordered, *(joint for joint in robot.joints if joint.passive)))
    robot = replace(robot, gain_units="si")
    return with_drives(
        robot, about.joints, about.kp, about.kd, [limit or 1e6 for limit in about.limits["effort_limit"]]
    )
