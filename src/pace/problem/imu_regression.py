"""How much of the joints' torques an IMU explains, by linear regression and with no replay.

The links' torque is linear in fifteen figures of the base's motion: the accelerometer's reading, the gyro's, its rate
of change, and its six products. So any way to read the IMU is scored quickly, with its place, its bias and each
joint's own dynamics left free.
"""

from itertools import combinations_with_replacement

import numpy as np

from pace.actuator.terms import imu as terms
from pace.core.arrays import Floats, Ints, Mask, smoothed
from pace.problem.resample import Resampled
from pace.sim.model import MountedModel

SMOOTHING = 0.012  # s to either side, three times over
SAMPLES = 200
CLEAR = 0.97  # of what bears on a smoothed sample
SLIPPING = 0.03  # rad/s at which friction has mostly built up
INDEPENDENT = 30  # about how many independent errors a recording has; it weighs the priors
LAG_SPREAD = 0.01  # s by which each sensor's lag may differ from the one that is tried
_PAIRS = np.array(list(combinations_with_replacement(range(3), 2))).T


class ImuRegression:
    """`maps` are `(count, 2, 3, 3)`: from the gyro's and from the accelerometer's readings to the base's axes."""

    def __init__(
        self, mounted: MountedModel, resampled: Resampled, ticks: Ints, unit_scale: Floats, in_air: Mask | None = None
    ) -> None:
        """`mounted` has a base that an IMU moves, and `ticks` are those that may be used.

        On the ground, `in_air` is `(ticks, joints)`, and a joint counts only well inside its swings.
        """
        tick, commands, effort = mounted.simulation.tick, resampled.commands, mounted.limits.effort
        self._tick, self._reach = tick, max(1, round(SMOOTHING / tick))
        is_clear = np.ones_like(resampled.trusted) if in_air is None else self.smoothed(in_air.astype(float)) > CLEAR
        ticks = ticks[is_clear[ticks].any(axis=1)] if is_clear[ticks].any() else ticks
        self._ticks = ticks = ticks[:: -(-len(ticks) // SAMPLES)]
        measured, speed = resampled.measured, np.gradient(resampled.measured, tick, axis=0)
        asked = commands.asked_torque(measured, speed)
        position, torque, pull = map(
            self.smoothed, (measured, asked.clip(-effort, effort), commands.kp * commands.target)
        )
        sliding = np.tanh(np.gradient(smoothed(measured, self._reach // 3), tick, axis=0) / (SLIPPING * unit_scale))
        velocity, acceleration = self._slopes(position)
        friction = self.smoothed(sliding)
        # The slopes stand in for a delay, of the command and of friction.
        own = [
            acceleration,
            velocity,
            friction[ticks],
            np.ones_like(velocity),
            *self._slopes(pull),
            *self._slopes(friction),
        ]
        # While a joint sticks, its torque says nothing.
        weight = self.smoothed(sliding**2)[ticks] ** 8 / (commands.kp[ticks].max(axis=0) * unit_scale)
        weight *= is_clear[ticks]
        self._own = np.linalg.qr((np.stack(own, axis=-1) * weight[..., None]).swapaxes(0, 1))[0]

        def links(base: Floats, moving: bool = False) -> Floats:
            motion = np.tile(base, (len(ticks), 1))
            return np.asarray(
                weight * mounted.link_torque(position[ticks], moving * velocity, moving * acceleration, motion)
            )

        unit, clamped = np.eye(9), links(np.zeros(9), moving=True)
        alone = [links(direction) for direction in unit]
        coriolis = [links(unit[axis], moving=True) - clamped - alone[axis] for axis in range(3)]
        products = [alone[a] if a == b else links(unit[a] + unit[b]) - alone[a] - alone[b] for a, b in _PAIRS.T]
        self._response = np.stack([*coriolis, *alone[3:], *products], axis=-1)  # (samples, joints, 15)
        self._torque = weight * torque[ticks] - clamped

    def smoothed(self, signal: Floats) -> Floats:
        return smoothed(signal, self._reach)

    def mean_accel(self, imu: Floats) -> Floats:
        return np.asarray(imu[self._ticks, terms.ACCEL].mean(axis=0))

    def _slopes(self, signal: Floats) -> tuple[Floats, Floats]:
        before, at, after = (signal.take(self._ticks + shift, axis=0, mode="clip") for shift in (-1, 0, 1))
        return (after - before) / (2 * self._tick), (after - 2 * at + before) / self._tick**2

    def losses(self, imu: Floats, maps: Floats, lags: Floats) -> Floats:
        """The unexplained torque's sum of squares, as `(maps, lags)`. `imu` is at every tick, and `smoothed`."""
        pairs = np.array(list(np.ndindex(len(maps), len(lags))))
        parts = np.array_split(pairs, len(pairs) // 32 + 1)
        found = [self._solve(imu, maps[part[:, 0]], lags[part[:, 1]])[0] for part in parts]
        return np.concatenate(found).reshape(len(maps), len(lags))

    def guess(self, imu: Floats, maps: Floats, lag: float) -> dict[str, float]:
        """The IMU's terms, for one pair of `maps` and a lag near the true one."""
        found = self._solve(imu, maps[None], np.array([lag]))[1][0]
        found[-2:] = np.clip(found[-2:] + round(lag / self._tick) * self._tick, terms.EARLIEST, terms.LATEST)
        return {term.name: float(value) for term, value in zip(_GUESSED, found, strict=True)}

    def _solve(self, imu: Floats, maps: Floats, lags: Floats) -> tuple[Floats, Floats]:
        """For each pair of maps with its lag: the loss, and the values of `_GUESSED`."""
        ticks = self._ticks[:, None] + np.round(lags / self._tick).astype(int)
        before, read, after = (imu.take(ticks + shift, axis=0, mode="clip") for shift in (-1, 0, 1))
        motion, change = (
            (maps[:, [0, 0, 1]] @ signal.reshape(*ticks.shape, 3, 3, 1)).reshape(*ticks.shape, 9)
            for signal in (read, (after - before) / (2 * self._tick))
        )
        gyro, angular = motion[..., None, terms.GYRO], motion[..., None, terms.ANGULAR_ACCELERATION]
        # What each value adds to the fifteen figures, and last the figures themselves.
        figures = np.zeros((*ticks.shape, len(_GUESSED) + 1, 15))
        figures[..., :3, terms.ACCEL] = -np.cross(angular, np.eye(3)) - np.cross(gyro, np.cross(gyro, np.eye(3)))
        figures[..., 3:6, terms.ACCEL] = -np.eye(3)
        figures[..., 6, :6], figures[..., 7, terms.ACCEL] = change[..., :6], change[..., terms.ACCEL]
        figures[..., 8, :9], figures[..., 8, 9:] = motion, motion[..., _PAIRS[0]] * motion[..., _PAIRS[1]]
        columns = (self._response @ figures.reshape(len(ticks), -1, 15).swapaxes(1, 2)).swapaxes(0, 1)
        columns[..., len(_GUESSED) :: len(_GUESSED) + 1] -= self._torque.T[..., None]
        columns = columns - self._own @ (self._own.swapaxes(1, 2) @ columns)
        rest = columns.reshape(-1, len(maps), len(_GUESSED) + 1).swapaxes(0, 1)
        gram = rest.swapaxes(1, 2) @ rest
        loss = gram[:, -1, -1]
        for _ in range(2):  # the priors count against the error that is left
            prior = (loss / INDEPENDENT + 1e-30)[:, None, None] * np.diag(_SPREAD**-2)
            found = -np.linalg.solve(gram[:, :-1, :-1] + prior, gram[:, :-1, -1:])[..., 0]
            loss = gram[:, -1, -1] + (found * gram[:, :-1, -1]).sum(axis=-1)
        return loss, found


_GUESSED = (*terms.PLACE, *terms.BIAS, *terms.LAGS)
_SPREAD = np.repeat([terms.ImuX.usual_size / 2, terms.AccelBiasX.usual_size / 4, LAG_SPREAD], [3, 3, 2])
