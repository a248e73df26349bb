"""The walking task. The world is randomised; the identified dynamics are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints, Mask
from pace.errors import InputError
from pace.policy.interface import Interface, plain_interface
from pace.policy.policy import LATENCY_RANGE
from pace.policy.spec import Spec
from pace.policy.stepper import Stepper
from pace.sim.scene import make_scene
from pace.sim.terrain.tiles import terrain_from
from pace.sim.walking import WalkingBatch, World
from pace.task import rewards
from pace.task.config import Setup
from pace.task.curriculum import RoughGround
from pace.task.footing import Footing
from pace.task.presets import Preset
from pace.task.scales import Scales, with_clock
from pace.task.sensor_noise import SensorNoise
from pace.task.stairs_curriculum import PushesAndStairs, SpeedAndStairs

POLICY_RATE = 50.0  # Hz, or the nearest that is a whole number of the PD law's ticks
COMMAND_TIME, PUSH_TIME = 4.0, 0.1  # s; the first on average
FRICTION, PAYLOAD = (0.4, 1.2), (-0.05, 0.15)  # the second, of the mass
CURRICULA = {"pushes and stairs": PushesAndStairs, "speed and stairs": SpeedAndStairs, "tiles": RoughGround}


@dataclass(frozen=True)
class Transition:
    """Arrays are `(robots,)`."""

    rewards: dict[str, Floats]
    terminated: Mask
    truncated: Mask  # what follows is no doing of the policy's, so the return is bootstrapped here
    velocity_error: Floats
    yaw_error: Floats


class Environment:
    def __init__(
        self,
        setup: Setup,
        preset: Preset,
        scales: Scales,
        interface: Interface,
        rough: bool,
        seed: int,
        threads: int,
        group: int = 0,
    ) -> None:
        robot, count, self.scales = setup.robot, preset.environments, scales
        self.width, self.narrowest = preset.tracking_width, 1.0  # see `Preset`
        self.random = random = np.random.default_rng([seed, rough, group])
        own_ground = terrain_from(setup.task.terrain, scales.stance) if setup.task.terrain else None
        curriculum = RoughGround if own_ground else CURRICULA[preset.curriculum]
        self.scene = scene = make_scene(robot, setup.simulation, rough and (own_ground or curriculum.ground(scales)))
        world = World(
            friction=random.uniform(*FRICTION, count),
            payload=random.uniform(*PAYLOAD, count) * min(scene.mass, 10 * scene.mounted.model.body_mass[1]),
            latency=random.uniform(*LATENCY_RANGE, count) * robot.policy_latency,
        )
        period = max(1, round(1 / (POLICY_RATE * setup.simulation.tick))) * setup.simulation.tick
        self.batch = WalkingBatch(scene, setup.values(count, random), setup.delay_position, world, period, threads)
        joints, feet = len(robot.driven), len(scene.feet)
        self.interface, critic_interface = (
            with_clock(inputs, scales.clock, scales.clock_stops_below)
            for inputs in (interface, plain_interface(interface.joints))
        )
        self.spec, self._critic_spec = (
            Spec(
                inputs,
                robot.driven,
                robot.column("posture", robot.driven),
                np.array(scales.action),
                period,
            )
            for inputs in (self.interface, critic_interface)
        )
        self.stepper = Stepper(self.spec, (count,))
        self.sensor_noise = SensorNoise(count, joints, self.batch.period, random)
        speed_limits = robot.column("velocity_limit", robot.driven)
        own = rewards.own_rewards(preset, scales.energy_weight, scales.touchdown_weight, speed_limits)
        self.rewards = [*map(setup.task.reweighted, own), *setup.rewards]
        self._widths = scales.error_scale[[0, 0, 1]] ** 2
        self.footing, self.curriculum = Footing(scene, preset), curriculum(scene, scales, preset, random)
        self.command, self.push = np.zeros((count, 3)), np.zeros((count, 6))
        self.time, self.push_left, self.tracked = np.zeros(count), np.zeros(count), np.zeros(count)
        self.down, self.foot_speeds = np.zeros((count, feet), dtype=bool), np.zeros((count, 3, feet))
        self._restart(np.arange(count))
        self.time += random.uniform(0, self.curriculum.episode, count)

    def observe(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """What the actor senses, and what the critic knows."""
        batch, state = self.batch, self.batch.state()
        actor = self.stepper.observe(self.sensor_noise.read(state), self.command)
        heading = batch.heading()
        scans = self.footing.scan(batch.qpos, heading), self.footing.foot_scan(batch.feet()[0], self._way(heading))
        wrench = np.hstack([batch.to_base(self.push[:, :3]), self.push[:, 3:]]) / self.scene.mass
        known = self._critic_spec.frame(
            state, self.command, self.stepper.last_action, self.stepper.steps * batch.period
        )
        return actor, np.hstack(
            [known, wrench, batch.world.friction[:, None], self.down, *scans, self.curriculum.privileged()],
            dtype=np.float32,
        )

    def step(self, action: Floats) -> Transition:
        batch = self.batch
        potential, was_down, last_action = batch.potential_energy(), self.down, self.stepper.last_action
        batch.step(self.stepper.act(action), self.push)
        (self.down, body_contact), (places, velocities) = batch.contacts(), batch.feet()
        self.foot_speeds = np.concatenate([self.foot_speeds[:, 1:], np.linalg.norm(velocities, axis=2)[:, None]], 1)
        velocity = batch.planar_velocity()
        terminated = batch.fallen(self.scene.robot.ros.tilt_limit)  # where a deployment would damp it
        terminated |= self.curriculum.failed(batch.qpos[:, 2], velocity, self.command, batch.period)
        lifting = (batch.potential_energy() - potential) / batch.period
        moving, travelling = np.asarray(self.command.any(axis=1)), self.command[:, :2].any(axis=1, keepdims=True)
        step = rewards.Step(
            state=batch.state(),
            command=self.command,
            planar_velocity=velocity,
            action=self.stepper.last_action,
            last_action=last_action,
            torque=batch.torque,
            top_speed=batch.top_speed,
            copper_power=batch.copper_power,
            mechanical_power=batch.mechanical_power,
            lifting_power=lifting,
            orientation=batch.qpos[:, 3:7],
            feet_down=self.down,
            feet_were_down=was_down,
            foot_speeds=self.foot_speeds,
            foot_velocities=velocities,
            feet_blocked=self.footing.blocked(places, self._way(batch.heading())) & travelling,
            at_limit=batch.at_limit(),
            body_contact=body_contact,
            leniency=self.curriculum.leniency,
            tracking_width=self._tracking_width(),
            gait_shaping=self.footing.gait_shaping(
                places, np.hypot(velocities[..., 0], velocities[..., 1]), self.down, moving, self._phase()
            ),
        )
        parts = {reward.name: reward(step) for reward in self.rewards}
        error = np.where(terminated[:, None], self.command, velocity - self.command)
        # A robot that diverged has fallen, and its numbers mean nothing.
        parts = {name: np.where(terminated, 0, part) for name, part in parts.items()}
        if wrong := [name for name, part in parts.items() if not np.isfinite(part).all()]:
            raise InputError(f"the reward '{wrong[0]}' is not finite for some robots; keep its function finite")
        self.time += batch.period
        velocity_error = np.hypot(error[:, 0], error[:, 1])
        self.tracked += batch.period * velocity_error
        crossed = self.curriculum.crossed(batch.qpos[:, :2])
        ended = terminated | (self.time >= self.curriculum.episode) | crossed
        disturbed = self._disturb()
        if ended.any():
            envs = np.flatnonzero(ended)
            self.curriculum.grade(envs, terminated[envs], crossed[envs], self.tracked[envs] / self.time[envs])
            self._restart(envs)
        self.command[:] = self.curriculum.steered(self.command, batch.heading())
        return Transition(parts, terminated, (ended | disturbed) & ~terminated, velocity_error, np.abs(error[:, 2]))

    def get_state(self) -> dict[str, NDArray[Any]]:
        """All that changes as it runs, but for `random`. The keys are part of the checkpoint's format."""
        return self._own_state() | self.batch.get_state()

    def set_state(self, state: dict[str, NDArray[Any]]) -> None:
        for name, array in self._own_state().items():
            array[...] = state[name]
        self.batch.set_state(state)

    def _own_state(self) -> dict[str, NDArray[Any]]:
        return self.curriculum.get_state() | {
            "command": self.command,
            "action": self.stepper.last_action,
            "push": self.push,
            "push_left": self.push_left,
            "time": self.time,
            "tracked": self.tracked,
            "down": self.down,
            "foot_speeds": self.foot_speeds,
            "steps": self.stepper.steps,
            "frames": self.stepper.frames,
            "sensor_bias": self.sensor_noise.bias,
        }

    def _tracking_width(self) -> Floats:
        """σ of each axis. It follows the commanded speed: a runner may miss by more, and a slow walker by less."""
        speed = np.hypot(self.command[:, :1], self.command[:, 1:2]) / self.scales.commands[0]
        return np.asarray(self.width * self._widths * speed.clip([self.narrowest, self.narrowest, 1]))

    def _way(self, heading: Floats) -> Floats:
        """The direction in which each robot is commanded, in the world."""
        return np.asarray(np.exp(1j * (heading + np.arctan2(self.command[:, 1], self.command[:, 0]))))

    def _phase(self) -> Floats | None:
        clock = self.scales.clock
        return None if clock is None else 2 * np.pi * self.stepper.steps * self.batch.period / clock

    def _disturb(self) -> Mask:
        """New commands and pushes come at random, so that no clock could foretell them."""
        period, random = self.batch.period, self.random
        commanded, pushed = random.random((2, len(self.time))) < period / np.array(
            [[COMMAND_TIME], [self.curriculum.push_interval]]
        )
        self.command[commanded] = self.curriculum.commands(np.flatnonzero(commanded))
        self.push_left = np.where(pushed, PUSH_TIME, self.push_left - period)
        self.push[self.push_left < period / 2] = 0
        strength = self.scene.mass / PUSH_TIME * np.array([1, 1, 0, 0, 0, 0.15 * self.scene.stance])
        self.push[pushed] = self.curriculum.push[pushed, None] * strength * random.uniform(-1, 1, (pushed.sum(), 6))
        return np.asarray(commanded | pushed)

    def _restart(self, envs: Ints) -> None:
        random, count, limits, spec = self.random, len(envs), self.scene.mounted.limits, self.spec
        base, (place, heading) = np.zeros((count, 7)), self.curriculum.starts(envs)
        feet = np.outer(np.exp(1j * heading), self.scene.feet[:, :2] @ [1, 1j])[..., None].view(float)
        base[:, :2], base[:, 2] = place, self.scene.ground(place[:, None] + feet).max(axis=1) + 1.06 * self.scene.stance
        base[:, 3], base[:, 6] = np.cos(heading / 2), np.sin(heading / 2)
        position = spec.posture + 0.3 * spec.action_scale * random.uniform(-1, 1, (count, len(spec.posture)))
        moving = self.scales.error_scale[0] * random.uniform(-1, 1, (count, 6)) * [0.4, 0.4, 0, 0.3, 0.3, 0.5]
        self.batch.place(envs, position.clip(limits.lower, limits.upper), base, moving)
        self.stepper.reset(envs)
        for array in (self.push, self.time, self.tracked, self.foot_speeds, self.down):
            array[envs] = 0
        self.command[envs] = self.curriculum.commands(envs)
