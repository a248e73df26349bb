"""`WalkingBatch`: many free robots, stepped one policy period at a time through the fit's `Servo`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.actuator.servo import DelayLine, DelayPosition, protect
from pace.actuator.terms import Values
from pace.core.arrays import Floats, Ints, Mask
from pace.dynamics import Simulation
from pace.policy.observations import State
from pace.robot.energy import copper_coefficients, copper_power, mechanical_power
from pace.sim.scene import Scene
from pace.sim.simulator import Simulator
from pace.sim.transmission import Field

FALLEN_TILT = 1.0  # rad
FALLEN_HEIGHT = 0.4  # of the stance
FINE_STEP = 0.0025  # s; the velocities that a policy observes are half a step old, which at 5 ms acts as latency
MAX_SPEED = 200.0  # rad/s; a robot past this has diverged

Watcher = Callable[[Floats, Floats, Floats], None]  # is given each tick's target, position and velocity


def fine_enough(own: Simulation) -> Simulation:
    """To judge a policy by: a fit's own simulation, in shorter steps for a fast drive that was logged slowly."""
    if not own.is_midpoint:
        return own
    return own.model_copy(update={"step": own.step / np.ceil(own.step / (1.1 * FINE_STEP))})


@dataclass(frozen=True)
class World:
    """What differs between the robots of a batch, as `(robots,)`."""

    friction: Floats
    payload: Floats  # kg on the base
    latency: Floats  # s from sensor through policy to controller


class WalkingBatch:
    """`values` are `(robots, joints)`. After `step`, the attributes describe the period just past.

    Where `period` is no whole number of ticks, each step ends at the nearest one, as it does on a robot.
    """

    def __init__(
        self, scene: Scene, values: Values, delay_position: DelayPosition, world: World, period: float, threads: int
    ) -> None:
        self.scene, self.world, self.period, self._ticks_due = scene, world, period, 0.0
        mounted, robot, count = scene.mounted, scene.robot, len(world.friction)
        zero = np.zeros((count, len(mounted.joints)))
        self._copper = copper_coefficients(robot)
        self._latency = DelayLine(zero + world.latency[:, None] / mounted.simulation.tick)

        def edit(field: Field) -> None:
            field("geom_friction")[:, mounted.model.geom_bodyid == 0, 0] = world.friction[:, None]
            if mounted.base_dofs:
                field("body_mass")[:, 1] += world.payload

        self.simulator = simulator = Simulator(mounted, values, delay_position, count, threads, edit)
        simulator.set_gains(
            zero + robot.column("effective_kp", mounted.joints), zero + robot.column("effective_kd", mounted.joints)
        )
        self.mass, self.qpos, self.qvel = simulator.mass, simulator.qpos, simulator.qvel
        self._sensors, self._centres = simulator.data("sensordata"), simulator.data("subtree_com")
        self.copper_power, self.mechanical_power, self.saturated = np.zeros(count), np.zeros(count), zero.copy()
        self.torque, self.top_speed = zero.copy(), zero.copy()  # of the last tick; and each joint's, in any tick
        self._height = np.zeros(count)  # of the centre of mass

    def place(
        self, robots: Ints, position: Floats, base: Floats | None = None, base_velocity: Floats | None = None
    ) -> None:
        """Start these robots afresh. `base` is a position and a quaternion; `position` is in encoder readings."""
        self.simulator.place(robots, position, 0 * position)
        if base is not None:
            self.qpos[robots, :7], self.qvel[robots, :6] = base, 0 if base_velocity is None else base_velocity
        self.simulator.forward(robots)
        self._height[robots] = self._centres[robots, 1, 2]

    def step(self, target: Floats, push: Floats | None = None, watch: Watcher | None = None) -> None:
        """`push` is a force on the base in the world's frame, and then a torque in the base's."""
        simulator = self.simulator
        copper = mechanical = saturated = np.zeros(())
        self.top_speed[:] = 0
        if push is not None:
            simulator.force[:, :6] = push
        position, velocity = simulator.read()
        self._ticks_due += self.period / self.scene.mounted.simulation.tick
        ticks = max(round(self._ticks_due), 1)
        self._ticks_due -= ticks
        for _ in range(ticks):
            protected = protect(self._latency(target), position, simulator.limits)
            if watch:
                watch(protected, position, velocity)
            torque = simulator.step(protected)
            before, (position, velocity) = velocity, simulator.read()
            saturated = saturated + simulator.servo.saturated
            np.maximum(self.top_speed, np.abs(velocity), out=self.top_speed)
            torque = torque + simulator.implicit * (before - velocity)
            copper = copper + copper_power(torque, self._copper)
            mechanical = mechanical + mechanical_power(torque, (before + velocity) / 2, self.scene.robot.regeneration)
        self.copper_power, self.mechanical_power = copper / ticks, mechanical / ticks
        self.saturated, self.torque, self._height = saturated / ticks, torque, self._centres[:, 1, 2].copy()

    def get_state(self) -> dict[str, Floats]:
        """The keys are part of the checkpoint's format."""
        actions = self._latency.history
        own = {"height": self._height} | ({} if actions is None else {"delayed_actions": actions})
        return own | self.simulator.get_state()

    def set_state(self, state: dict[str, Floats]) -> None:
        self._height, self._latency.history = state["height"].copy(), state.get("delayed_actions")
        self.simulator.set_state(state)

    def position(self) -> Floats:
        return self.simulator.read()[0].copy()

    def state(self) -> State:
        (w, x, y, z), (position, velocity) = self.qpos[:, 3:7].T.copy(), self.simulator.read()
        return State(
            linear_velocity=self.to_base(self.qvel[:, :3]),
            angular_velocity=self.qvel[:, 3:6].copy(),
            gravity=np.column_stack([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1]),
            position=position.copy(),
            velocity=self.simulator.servo.sense(velocity.copy()),
        )

    def planar_velocity(self) -> Floats:
        """vx, vy and wz in the base frame, as a command gives them."""
        return np.column_stack([self.to_base(self.qvel[:, :3])[:, :2], self.qvel[:, 5]])

    def to_base(self, vector_w: Floats) -> Floats:
        (w, x, y, z), (a, b, c) = self.qpos[:, 3:7].T.copy(), vector_w.T
        d, e, f = 2 * (b * z - c * y), 2 * (c * x - a * z), 2 * (a * y - b * x)  # np.cross is far slower
        return np.column_stack([a + w * d + e * z - f * y, b + w * e + f * x - d * z, c + w * f + d * y - e * x])

    def heading(self) -> Floats:
        w, x, y, z = self.qpos[:, 3:7].T
        return np.asarray(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))

    def potential_energy(self) -> Floats:
        return np.asarray(self.mass * -self.scene.mounted.model.opt.gravity[2] * self._height)

    def contacts(self) -> tuple[Mask, Mask]:
        """Which feet are down, and whether anything else touches the ground."""
        soles = self._sensors[:, 1 : 1 + self.scene.soles.shape[1]]
        return self.scene.feet_down(self._sensors), self._sensors[:, 0] > soles.sum(axis=1)

    def feet(self) -> tuple[Floats, Floats]:
        """Their positions and velocities in the world, as `(robots, feet, 3)`."""
        both = self._sensors[:, 1 + self.scene.soles.shape[1] :].reshape(len(self.qpos), 2, -1, 3)
        return both[:, 0].copy(), both[:, 1].copy()

    def at_limit(self) -> Mask:
        angle, limits = self.qpos[:, self.scene.mounted.qpos_index], self.simulator.limits
        return np.asarray(((angle <= limits.lower) | (angle >= limits.upper)).any(axis=1))

    def tilted(self, beyond: float) -> Mask:
        """`beyond` is in rad from upright."""
        return np.asarray(1 - 2 * (self.qpos[:, 4] ** 2 + self.qpos[:, 5] ** 2) < np.cos(beyond))

    def fallen(self, tilt_limit: float = FALLEN_TILT) -> Mask:
        height = self.qpos[:, 2] - self.scene.ground(np.nan_to_num(self.qpos[:, :2]))
        sound = (np.abs(self.qvel).max(axis=1) < MAX_SPEED) & (height > FALLEN_HEIGHT * self.scene.stance)
        return np.asarray(~sound | self.tilted(min(tilt_limit, FALLEN_TILT)) | self.simulator.diverged)
