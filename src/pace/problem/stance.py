"""`Stance`: the ground's forces along a walk, by inverse dynamics on its smoothed readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pace.actuator.servo import torque_range, true_kd
from pace.actuator.terms import Values, stacked, total_delay, with_delay
from pace.actuator.terms.imu import ACCEL, GYRO, base_motion
from pace.core.arrays import Floats, Ints, interpolate, smoothed
from pace.core.constants import GRAVITY
from pace.problem.resample import Resampled
from pace.sim.actuators import Actuators, true_angle
from pace.sim.feet import Foot, FreeMotion
from pace.sim.model import MountedModel

STRIDE = 0.2  # s to either side, three times over
SLIPPING = 0.1  # rad/s at which friction has mostly built up


@dataclass(frozen=True)
class Stance:
    floating: MountedModel
    feet: Sequence[Foot]  # those whose legs were recorded
    foot_count: int  # of the robot
    resampled: Resampled  # with no IMU, the base is taken to be upright and at rest
    ticks: Ints  # the instants
    smoothing: float  # s, as a standard deviation

    @property
    def period(self) -> float:
        """The usual time between two instants, in s."""
        return self.floating.simulation.tick * float(np.median(np.diff(self.ticks)))

    @cached_property
    def motion(self) -> Floats:
        """The joints' reading, velocity and acceleration, as `(3, instants, joints)`."""
        position, tick = self._smoothed(self.resampled.measured), self.floating.simulation.tick
        before, at, after = (position.take(self.ticks + shift, axis=0, mode="clip") for shift in (-1, 0, 1))
        return np.array([at, (after - before) / (2 * tick), (after - 2 * at + before) / tick**2])

    @cached_property
    def up(self) -> Floats:
        """In the base's axes: the accelerometer's mean over a stride, with the base's rocking as the gyro has it."""
        tick, accel = self.floating.simulation.tick, self._imu[:, ACCEL]
        rocking, reach = tick * np.cumsum(self._imu[:, GYRO], axis=0), round(STRIDE / tick)
        rocking -= smoothed(np.pad(rocking, ((3 * reach,), (0,)), "reflect", reflect_type="odd"), reach)[
            3 * reach : -3 * reach
        ]
        steady = smoothed(accel + np.cross(rocking, accel), reach)
        up = (steady - np.cross(rocking, steady))[self.ticks]
        return np.asarray(up / np.linalg.norm(up, axis=1, keepdims=True).clip(1e-9))

    @cached_property
    def sliding(self) -> Floats:
        """The sign of each joint's velocity, and less where it may be at rest."""
        return self._at_instants(np.tanh(self._velocity / SLIPPING))

    def base(self, values: Values) -> Floats:
        """The base's motion, as in `pace.actuator.terms.imu`."""
        batch, tick = stacked([values], len(self.floating.joints)), self.floating.simulation.tick
        return base_motion(self._imu, self.ticks[:, None], batch, tick)[:, 0]

    def accel_error(self) -> float:
        """What the accelerometer reads too much, upward. Over a whole walk its true mean is gravity."""
        return float(np.mean(np.sum(self._imu[self.ticks, ACCEL] * self.up, axis=1))) - GRAVITY

    def free_motion(self, values: Values, base: Floats) -> FreeMotion:
        reading, velocity, acceleration = self.motion
        motion = np.array([true_angle(values, reading, velocity), velocity, acceleration])
        return FreeMotion.of(self.floating, self.feet, values, motion, base, self.up)

    def joint_torque(self, values: Values) -> Floats:
        """What the drives leave for the links. Filters count as delays, and every delay as one on the command."""
        resampled, floating, velocity = self.resampled, self.floating, self._velocity
        undelayed = with_delay(values, np.zeros(len(floating.joints)))
        actuators = Actuators(undelayed, "command", floating.limits, floating.simulation, (len(floating.joints),))
        # A tick's target is its mean over the tick that follows the reading.
        ticks, late = np.arange(len(velocity), dtype=float), total_delay(values).mean() / floating.simulation.tick + 0.5
        commands = replace(resampled.commands, target=interpolate(ticks - late, ticks, resampled.commands.target))
        asked = commands.asked_torque(resampled.measured, velocity, true_kd(values, commands.kd))
        torque = actuators.servo.shape(asked.clip(*torque_range(velocity, actuators.servo.limits)))
        torque = torque - actuators.friction_loss(torque, velocity) * np.tanh(velocity / SLIPPING)
        return np.asarray(
            self._at_instants(torque) - actuators.damping * self.motion[1] - actuators.armature * self.motion[2]
        )

    @cached_property
    def _velocity(self) -> Floats:
        return np.asarray(np.gradient(self.resampled.measured, self.floating.simulation.tick, axis=0))

    @cached_property
    def _imu(self) -> Floats:
        if (imu := self.resampled.commands.imu) is None:
            imu = np.zeros((len(self.resampled.measured), 9))
            imu[:, ACCEL] = 0, 0, GRAVITY
        return self._smoothed(imu)

    def _smoothed(self, signal: Floats) -> Floats:
        # A reach gives about half a tick more than itself. Usual ticks must not lie where the rounding jumps.
        return smoothed(signal, max(1, round(self.smoothing / self.floating.simulation.tick - 0.3)))

    def _at_instants(self, signal: Floats) -> Floats:
        return np.asarray(self._smoothed(signal)[self.ticks])
