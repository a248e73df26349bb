"""How a replay's readings change with each value, from that replay alone.

Linearised about the replayed motion, one step of the simulation is

    (M + h·D + S)·δa + (B + b·S)·δv + K·δq = δτ_servo(δq, δv) + δτ

with the inertia M, the implicit damping D, and the slopes B and K of all other torques. S and b are MuJoCo's soft
constraint, where a joint sticks or lies on a stop. A value enters only through δτ: the change that it makes to the
torques along the unchanged motion. So one pass over time gives the effects of all values at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pace.actuator.servo import DelayPosition, TargetShaper, torque_range
from pace.actuator.terms import TERMS, Values, clock_rate, in_effect, stacked
from pace.actuator.terms.rig import ClockScale
from pace.core.arrays import Floats, Ints, Mask
from pace.sim.actuators import Actuators, true_angle
from pace.sim.link_slopes import STEP, LimbSlopes, LinkSlopes, acts_on_links
from pace.sim.model import MountedModel
from pace.sim.replay import CommandSequence, history_ticks
from pace.sim.simulator import Simulator

MIN_SEGMENT = 32  # ticks; the servo runs on segments of a window side by side, each after its own history
PRECISION = np.float32  # the slopes need only be near, and their arrays are the largest of a fit
_SERVO_METHODS = (
    "memory",
    "lead_target",
    "shape_kd",
    "shape_effort",
    "shape_no_load_speed",
    "shape_torque",
    "shape_clock",
)
_SHAPING = ("shape_target", "target_speed", "lead_target")  # the methods by which a term changes the target


def can_linearise(mounted: MountedModel, values: Values) -> bool:
    """Whether the readings at each tick give the whole state, and joints act on each other only through the links."""
    model, stated = mounted.model, [group for group in mounted.shared_motors if not group.guessed]
    coupled = mounted.has_passive_joints or stated or model.ntendon or model.neq or model.body_gravcomp.any()
    hidden = any(TERMS[name].hides_state and not TERMS[name].shared for name in in_effect(values))
    return not (coupled or hidden) and mounted.simulation.substeps == 1


@dataclass(frozen=True)
class ReplayedWindows:
    """Windows of one replay, on one model. Arrays over them are `(ticks, windows, joints)`."""

    commands: CommandSequence
    readings: Floats  # (all ticks, joints)
    values: Values  # (joints,)
    delay_position: DelayPosition
    links: Sequence[LinkSlopes | LimbSlopes]  # for each window, those of its stretch
    earliest: Ints  # (windows,) the first tick of that stretch
    start: Ints  # (windows,)
    length: int

    def sensitivities(self, steps: Values, by_start: bool = False) -> Iterator[tuple[int, Floats]]:
        """Each limb's number, and the slopes of its readings as `(ticks, windows, its joints, columns)`.

        Each term of `steps` has a column for each of the limb's joints, or one if it is shared. The slopes of its
        torque are taken over that step. `by_start` adds columns for each joint's first position, and then its velocity.
        """
        limbs, direct = self._mounted.limbs, {name: self._direct_forcing(name, step) for name, step in steps.items()}
        for size in sorted({len(limb) for limb in limbs}):
            numbers = [number for number, limb in enumerate(limbs) if len(limb) == size]
            joints, own = np.array([limbs[number] for number in numbers]), np.arange(size)
            edges = np.cumsum([0, *(1 if TERMS[name].shared else size for name in steps)])
            width = edges[-1] + 2 * size * by_start
            forcing: Any = np.zeros((self.length, len(self.start), *joints.shape, width), PRECISION)
            for name, first, end in zip(steps, edges, edges[1:], strict=False):
                if acts_on_links(name):
                    forcing[..., first:end] = -self._link_slopes(name, joints)
                if (torque := direct[name]) is not None:
                    forcing[..., own, first + own % (end - first)] += torque[:, :, joints]
            self._integrate(joints, forcing, by_start)
            yield from zip(numbers, np.moveaxis(forcing, 2, 0), strict=True)

    def _integrate(self, joints: Ints, forcing: Floats, by_start: bool) -> None:
        """Replace δτ by δq. `joints` is `(limbs, size)`, and `forcing` is `(ticks, windows, limbs, size, columns)`."""
        size, step = joints.shape[1], float(self._actuators.step.flat[0])
        inertia, stiffness, damping, kp, kd, efficiency = (
            joint_slope[:, :, joints] for joint_slope in self._joint_slopes
        )
        values = {name: value[joints, None] for name, value in self.values.items()}
        servo = self._actuators_with(values, forcing.shape[1:]).servo
        if not servo.has_memory_in_loop:
            stiffness, damping = stiffness + efficiency * kp, damping + efficiency * kd

        def matrix(by: str, diagonal: Floats) -> Floats:
            links = self._link_slopes(by, joints)
            links[..., np.arange(size), np.arange(size)] += diagonal
            return links

        mobility = (step * np.linalg.inv(matrix("acceleration", inertia))).astype(PRECISION)
        restoring = np.concatenate([matrix("position", stiffness), matrix("velocity", damping)], -1, dtype=PRECISION)
        state = np.zeros((*forcing.shape[1:3], 2 * size, forcing.shape[-1]), PRECISION)
        if by_start:
            state[..., -2 * size :] = np.eye(2 * size)
        position, velocity = np.split(state, 2, axis=2)
        for k, torque in enumerate(forcing):
            net = torque - restoring[k] @ state
            if servo.has_memory_in_loop:
                sensed_position, sensed_velocity = servo.feedback(position, velocity.copy())
                asked = kp[k, ..., None] * sensed_position + kd[k, ..., None] * sensed_velocity
                net -= efficiency[k, ..., None] * servo.deliver(asked)
            torque[:] = position
            velocity += mobility[k] @ net
            position += step * velocity

    @cached_property
    def _joint_slopes(self) -> tuple[Floats, ...]:
        """What each joint adds to M, K and B; the gains as they act; and the share of the torque that arrives."""
        mounted, actuators, (torque, saturated) = self._mounted, self._actuators, self._nominal_torque
        reading, velocity, acceleration = self._motion
        angle = true_angle(self.values, reading, velocity)
        kp, kd = self._gains
        # A saturated drive goes by its torque-speed line, and not by its gains.
        ends, faster = (np.array(torque_range(velocity + step, actuators.servo.limits)) for step in (0, STEP))
        fading = (
            np.where(torque > 0, *((ends - faster) / STEP)[::-1])
            if saturated.any() and np.isfinite(ends).all()
            else 0.0
        )
        kd = np.where(saturated, fading, actuators.servo.true_kd(kd))

        limit = actuators.friction_loss(torque, velocity)
        demand = self._friction_demand(actuators, velocity, acceleration)
        stuck = np.abs(demand) < limit
        sliding = np.sign(demand) * ~stuck
        by_torque, by_velocity = (
            sliding * (actuators.friction_loss(*moved) - limit) / STEP
            for moved in ((torque + STEP, velocity), (torque, velocity + STEP))
        )
        on_stop = (angle < mounted.limits.lower) | (angle > mounted.limits.upper)
        stops = mounted.model.dof_jntid[mounted.dof_index]
        stop = self._soft_constraint(mounted.model.jnt_solref[stops], mounted.model.jnt_solimp[stops], 1)
        mass, drag, _ = self._friction_constraint
        implicit = self._implicit_inertia(actuators)
        held = stuck * mass + on_stop * stop[0]
        return (
            actuators.armature + implicit + held * (1 + implicit / self._rest_inertia) + 1e-12,
            on_stop * stop[2] - (actuators.pull(angle + STEP) - actuators.pull(angle)) / STEP,
            actuators.damping + stuck * drag + on_stop * stop[1] - by_velocity,
            kp * ~saturated,
            kd,
            actuators.strength * (1 + by_torque),
        )

    def _direct_forcing(self, name: str, step: Floats) -> Floats | None:
        """The slope of each joint's own torques by its value. They are independent, so one probe serves all."""
        term = TERMS[name]
        if acts_on_links(name) and not term.overrides("shape_clock", "unread"):
            return None
        changed = self.values | {name: self.values.get(name, term.neutral) + step}
        torque, origin = self._nominal_torque[0], self._nominal_net_torque
        if term.overrides(*_SERVO_METHODS):
            torque = self._servo_torque(changed)[0]
        net = self._net_torque(changed, torque)
        return np.asarray((net - origin) / np.where(step == 0, 1, step))

    def _net_torque(self, values: Values, torque: Floats) -> Floats:
        """What is left for the links, of the servo's `torque`, if the joints give the same readings."""
        (reading, velocity, acceleration), actuators = self._motion, self._actuators_with(values)
        angle = true_angle(values, reading, velocity)
        if (slower := actuators.clock / self._actuators.clock).ndim:
            velocity, acceleration = velocity / slower, acceleration / slower**2
        limit, demand = (
            actuators.friction_loss(torque, velocity),
            self._friction_demand(actuators, velocity, acceleration),
        )
        inertial = (actuators.armature + self._implicit_inertia(actuators)) * acceleration
        friction = np.minimum(np.maximum(demand, -limit), limit)
        return np.asarray(torque + actuators.pull(angle) + friction - actuators.damping * velocity - inertial)

    def _servo_torque(self, values: Values) -> tuple[Floats, Mask]:
        """The servo's torque with these values along the replayed motion, and where it is saturated."""
        # A small step must not change where a filter's memory is cut off, so there is a tick to spare.
        commands, simulation = self.commands, self._mounted.simulation
        shaping = [name for name in {*self.values, *values} if TERMS[name].overrides(*_SHAPING)]
        nominal, rest = (
            {name: given[name] for name in given if name not in shaping} for given in (self.values, values)
        )
        history = max(history_ticks(nominal, simulation) + 1, history_ticks(rest, simulation))
        segment = min(self.length, max(MIN_SEGMENT, 2 * history))
        offsets = np.arange(0, self.length, segment) + np.arange(-history, segment)[:, None]
        ticks = self._within(self.start + offsets[..., None])
        actuators = self._actuators_with(rest, (*ticks.shape[1:], self.readings.shape[1]))
        velocity = self._velocity(ticks) / actuators.clock
        position, target, kp, kd = (
            signal[ticks] for signal in (self.readings, commands.target, commands.kp, commands.kd)
        )
        if len(rest) < len(values):
            is_nominal = all(values.get(name) is self.values.get(name) for name in (*shaping, ClockScale.name))
            shaped = self._nominal_target if is_nominal else self._shaped_target(values)
            target = shaped.take(offsets + len(shaped) - self.length, axis=0, mode="clip")
        torque, saturated = np.empty_like(position), np.empty(position.shape, dtype=bool)
        actuators.servo.sensed = velocity[0]
        for k, tick in enumerate(ticks):
            state = position[k], velocity[k]
            torque[k] = actuators.servo.torque(target[k], *state, kp[k], kd[k], *commands.feed_forward(tick))
            saturated[k] = actuators.servo.saturated
        shape = -1, *self._motion[0].shape[1:]
        return (
            torque[history:].swapaxes(0, 1).reshape(shape)[: self.length],
            saturated[history:].swapaxes(0, 1).reshape(shape)[: self.length],
        )

    def _shaped_target(self, values: Values) -> Floats:
        """Over the windows and the ticks before them. It has a long memory, and does not depend on the motion."""
        simulation = self._mounted.simulation
        history = max(history_ticks(self.values, simulation) + 1, history_ticks(values, simulation))
        shaper = TargetShaper(values, simulation.tick * clock_rate(values), simulation.is_midpoint)
        targets = self.commands.target[self._within(self.start + np.arange(-history, self.length)[:, None])]
        return np.array([shaper(target) for target in targets])

    @cached_property
    def _nominal_target(self) -> Floats:
        return self._shaped_target(self.values)

    def _friction_demand(self, actuators: Actuators, velocity: Floats, acceleration: Floats) -> Floats:
        """The friction that would hold each joint. MuJoCo scales its softness by the inertia, armature included."""
        mass, drag, _ = self._friction_constraint
        inertia = self._rest_inertia + actuators.armature - self._actuators.armature
        explicit = acceleration * (1 + self._implicit_inertia(actuators) / inertia)  # what MuJoCo's solver sees
        return np.asarray((mass * explicit + drag * velocity) * (-inertia / self._rest_inertia))

    def _implicit_inertia(self, actuators: Actuators) -> Floats:
        return np.asarray(
            actuators.step * (actuators.implicit_damping(*self._gains) + actuators.lead * actuators.damping)
        )

    def _soft_constraint(self, solref: Floats, solimp: Floats, end: int) -> tuple[Floats, Floats, Floats]:
        """The inertia, damping and stiffness with which it resists, at the first or the last `end` of its impedance."""
        impedance, most = solimp[:, end], solimp[:, 1]
        time = np.maximum(solref[:, 0], 2 * self._mounted.simulation.step)
        mass = impedance / (1 - impedance) * self._rest_inertia
        return mass, mass * 2 / (most * time), mass * impedance / (most * time * solref[:, 1]) ** 2

    @cached_property
    def _friction_constraint(self) -> tuple[Floats, Floats, Floats]:
        model, dofs = self._mounted.model, self._mounted.dof_index
        return self._soft_constraint(model.dof_solref[dofs], model.dof_solimp[dofs], 0)

    @cached_property
    def _rest_inertia(self) -> Floats:
        """Of each joint, as MuJoCo reckons it to scale a constraint."""
        values = stacked([self.values], len(self._mounted.joints))
        model = Simulator(self._mounted, values, self.delay_position, 1).model(0)
        return np.asarray(1 / model.dof_invweight0[self._mounted.dof_index])

    @cached_property
    def _motion(self) -> tuple[Floats, Floats, Floats]:
        """The reading and the true velocity at each tick, and the acceleration that follows it."""
        ticks, clock = self._within(self.start + np.arange(self.length + 1)[:, None]), self._actuators.clock
        velocity = self._velocity(ticks) / clock
        return self.readings[ticks[:-1]], velocity[:-1], np.diff(velocity, axis=0) / self._actuators.step

    @cached_property
    def _gains(self) -> tuple[Floats, Floats]:
        """With no axes of time or windows, if they are the same throughout."""
        ticks = self._within(self.start + np.arange(self.length)[:, None])
        kp, kd = (
            gain[0, 0] if (gain == gain[0, 0]).all() else gain
            for gain in (self.commands.kp[ticks], self.commands.kd[ticks])
        )
        return kp, kd

    @cached_property
    def _nominal_torque(self) -> tuple[Floats, Mask]:
        return self._servo_torque(self.values)

    @cached_property
    def _nominal_net_torque(self) -> Floats:
        return self._net_torque(self.values, self._nominal_torque[0])

    @cached_property
    def _actuators(self) -> Actuators:
        return self._actuators_with(self.values)

    @property
    def _mounted(self) -> MountedModel:
        return self.links[0].mounted

    def _actuators_with(self, values: Values, shape: tuple[int, ...] | None = None) -> Actuators:
        mounted = self._mounted
        return Actuators(
            values, self.delay_position, mounted.limits, mounted.simulation, shape or (len(mounted.joints),)
        )

    def _link_slopes(self, by: str, joints: Ints) -> Floats:
        windows = zip(self.links, self.start.tolist(), strict=True)
        slopes = [links.over(by, joints, start, self.length, self.values) for links, start in windows]
        return np.stack(slopes, axis=1)

    def _velocity(self, ticks: Ints) -> Floats:
        """Per second of the recording's clock. MuJoCo's step moves a joint by its new velocity, so this is exact."""
        return np.asarray(self.readings[ticks] - self.readings[self._within(ticks - 1)]) / self._mounted.simulation.tick

    def _within(self, ticks: Ints) -> Ints:
        return np.clip(ticks, self.earliest, len(self.readings) - 1)
