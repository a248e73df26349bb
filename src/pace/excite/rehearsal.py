"""Plays targets on each variant of a robot in MuJoCo, and finds the limits that they pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pace.actuator.servo import limits_with, pd_torque, torque_range, true_kd
from pace.core.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.errors import Notice
from pace.excite.collisions import Collisions
from pace.excite.plan import Segment
from pace.excite.schedule import SETTLING, lay_out
from pace.excite.swing import SwingGuard
from pace.excite.variants import Variant, variants
from pace.robot import Robot
from pace.robot.firmware_units import in_si
from pace.sim.drives import with_motors_of
from pace.sim.model import MountedModel, build
from pace.sim.mounts.ropes import BASE_STATE, hanging_mount, imu_readings
from pace.sim.replay import CommandSequence, play

COLLISION_PERIOD = 0.01  # s between checks
# Hz. A drive's faster law moves the joints as a continuous one does, if it is stable, which `Stability` checks.
FASTEST_PLAYED = 1000.0
SWING_MARGIN = 1.25  # real ropes differ from these


@dataclass(frozen=True)
class Motion:
    """Arrays are `(ticks, joints)`. Torque is what the PD law asks for, before saturation."""

    variant: Variant
    tick: float  # s
    target: Floats
    position: Floats
    velocity: Floats
    torque: Floats
    available: Floats  # the most torque that the drive has in that direction
    imu: Floats | None = None  # (ticks, 6) the gyro and the accelerometer of a base on ropes

    @property
    def collision_stride(self) -> int:
        """The ticks between two postures that are checked."""
        return max(1, round(COLLISION_PERIOD / self.tick))


def motion_of(
    mounted: MountedModel,
    variant: Variant,
    commands: CommandSequence,
    position: Floats,
    skipped: float,
    imu: Floats | None = None,
) -> Motion:
    """Without the first `skipped` seconds."""
    tick = mounted.simulation.tick
    velocity = np.diff(position, axis=0, prepend=position[:1]) / tick
    torque = pd_torque(commands.kp, true_kd(variant.values, commands.kd), commands.target, position, velocity)
    least, most = torque_range(velocity, limits_with(mounted.limits, variant.values))
    arrays = [commands.target, position, velocity, torque, np.where(torque < 0, -least, most)]
    arrays += [] if imu is None else [imu]
    return Motion(variant, tick, *(array[round(skipped / tick) :] for array in arrays))


def limits_passed(robot: Robot, joints: Sequence[str], motion: Motion) -> list[Notice]:
    """Of position, speed and torque."""
    limits, found = robot.limits(joints), []
    lowest, highest = np.minimum(motion.target, motion.position), np.maximum(motion.target, motion.position)
    fastest = robot.column("velocity_limit", joints)
    for code, verb, unit, value, limit, sign in (
        ("position", "goes to", "rad", lowest, limits.lower, -1),
        ("position", "goes to", "rad", highest, limits.upper, 1),
        ("speed", "reaches", "rad/s", np.abs(motion.velocity), fastest, 1),
        ("torque", "needs", "N m", np.abs(motion.torque), motion.available, 1),
    ):
        limit = np.broadcast_to(limit, value.shape)
        excess = sign * (value - limit)
        for column in np.flatnonzero(excess.max(axis=0) > 0).tolist():
            row, joint = excess[:, column].argmax(), joints[column]
            message = f"{joint} {verb} {value[row, column]:.3g} {unit} at {row * motion.tick:.1f} s"
            found.append(Notice(code, f"{message}, past its limit of {limit[row, column]:.3g}", joint=joint))
    return found


class Rehearsal:
    def __init__(
        self, robot: Robot, joints: Sequence[str], dynamics: Dynamics | None, parked: Mapping[str, float], seed: int
    ) -> None:
        if dynamics:
            dynamics.values(joints)  # refuses a joint that was not fitted
        robot = with_motors_of(in_si(robot, dynamics), dynamics)
        self.robot, self.joints, self.dynamics, self.parked, self.seed = robot, joints, dynamics, parked, seed
        self.collisions, self._mounted_models = Collisions(robot, joints, parked), dict[Simulation, MountedModel]()
        self.variants = variants(robot, self._hung(Simulation.choose(1 / robot.excitation.rate, None)), dynamics)

    def _hung(self, simulation: Simulation) -> MountedModel:
        if simulation not in self._mounted_models:
            self._mounted_models[simulation] = build(
                self.robot, hanging_mount(self.robot, self.parked), self.joints, simulation
            )
        return self._mounted_models[simulation]

    def mounted(self, variant: Variant) -> MountedModel:
        simulation, rate = variant.simulation, self.robot.excitation.rate
        if simulation.servo_rate and simulation.servo_rate > max(rate, FASTEST_PLAYED):
            simulation = Simulation.choose(1 / FASTEST_PLAYED, None)
        return self._hung(simulation.with_friction_of(self.dynamics))

    def loops(self) -> list[list[Variant]]:
        """The variants, in groups that share a control loop and so can share a batch."""
        groups: dict[object, list[Variant]] = {}
        for variant in self.variants:
            groups.setdefault((variant.simulation, variant.delay_position, frozenset(variant.values)), []).append(
                variant
            )
        return list(groups.values())

    def play(self, plans: Sequence[tuple[Robot, Sequence[Segment]]], only: Variant | None = None) -> list[list[Motion]]:
        """For each of these plans of one length, the motion of each variant."""
        kp, kd = (self.robot.column(gain, self.joints) for gain in ("effective_kp", "effective_kd"))
        motions: list[list[Motion]] = [[] for _ in plans]
        for group in [[only]] if only else self.loops():
            mounted = self.mounted(group[0])
            sequences = [lay_out(robot, mounted, segments, kp, kd, self.seed)[0] for robot, segments in plans]
            for found, more in zip(motions, self.move(sequences, group, SETTLING), strict=True):
                found += more
        return motions

    def move(
        self, sequences: Sequence[CommandSequence], group: Sequence[Variant], skipped: float = 0
    ) -> list[list[Motion]]:
        """For each sequence, the motion of each variant in one of the `loops`, without the first `skipped` seconds."""
        mounted = self.mounted(group[0])
        shape = len(sequences), len(group), len(sequences[0].target), BASE_STATE
        base = np.zeros(shape) if mounted.base_dofs else None
        readings = play(mounted, sequences, [variant.values for variant in group], group[0].delay_position, base=base)
        imus = None if base is None else imu_readings(mounted, base)

        def motion(sequence: int, number: int) -> Motion:
            imu = None if imus is None else imus[sequence, number]
            return motion_of(mounted, group[number], sequences[sequence], readings[sequence, number], skipped, imu)

        return [[motion(sequence, number) for number in range(len(group))] for sequence in range(len(sequences))]

    def first_unsafe(self, motions: Sequence[Motion]) -> tuple[Motion, list[Notice]] | None:
        return next(((motion, found) for motion in motions if (found := self.problems(motion))), None)

    def problems(self, motion: Motion) -> list[Notice]:
        if not np.isfinite(motion.position).all():
            return [Notice("unstable", "the robot runs away under these gains")]
        found = limits_passed(self.robot, self.joints, motion)
        return found + list(filter(None, [self.collision(motion), self.swing(motion)[2]]))

    def collision(self, motion: Motion) -> Notice | None:
        stride = motion.collision_stride
        touch = self.collisions.first(motion.position[::stride])
        return touch and Notice("collision", f"{touch[1]} collide at {touch[0] * stride * motion.tick:.1f} s")

    def swing(self, motion: Motion) -> tuple[float, float, Notice | None]:
        """The base's largest tilt and angular speed, and what would stop the run."""
        guard, tilt, speed, problem = SwingGuard(self.robot, SWING_MARGIN), 0.0, 0.0, None
        stride = motion.collision_stride
        for row, reading in enumerate(() if motion.imu is None else motion.imu[::stride]):
            guard.on_imu(time := row * stride * motion.tick, reading[:3], reading[3:])
            tilt, speed = max(tilt, guard.tilt), max(speed, guard.speed)
            if not problem and (found := guard.problem()):
                problem = Notice(found.code, f"{found.message.partition(';')[0]} at {time:.1f} s, too near its limit")
        return tilt, speed, problem
