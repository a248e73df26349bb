"""Checks an IMU against the joints, whose torques carry the base's motion. It names a wrong unit, frame or sign."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from pace.actuator.terms import imu as terms
from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.errors import InputError
from pace.problem.imu_regression import ImuRegression
from pace.record.recording import Imu
from pace.robot.frames import SensorFrame
from pace.robot.model import tree

DEGREE = np.pi / 180
FAR_BETTER = 0.4  # of the unexplained torque's variance
AS_GOOD = 1.2  # times that variance, within which the simpler reading wins
SLIGHT_TURN = 0.15  # rad; a fit corrects this much
UPSIDE = 1.0  # rad between the IMU's mean and the robot file's up
LAGS = np.arange(-50, 51) / 100  # s
USUAL_LAG = 0.01
_SENSORS = ("gyro", "accelerometer")
_UNITS = {"g": 1.0, "mg": 1000.0, "ft/s²": 32.2, "cm/s²": 981.0}
_TURNS = sorted(
    (
        matrix
        for order, signs in product(permutations(range(3)), product((1.0, -1.0), repeat=3))
        if np.linalg.det(matrix := np.eye(3)[list(order)] * signs) > 0
    ),
    key=lambda matrix: -np.trace(matrix),
)


@dataclass(frozen=True)
class _Reading:
    """One way to read the IMU."""

    rotation: Floats  # from its axes to the base's
    gyro: float = 1.0  # what each sensor must be multiplied by
    accel: float = 1.0
    alone: str = ""  # the sensor that has this rotation, if the other has the stated one

    def maps(self, stated: Floats) -> Floats:
        gyro, accel = (self.rotation if self.alone in ("", name) else stated for name in _SENSORS)
        return np.stack([self.gyro * gyro, self.accel * accel])


def check_sizes(imu: Imu) -> None:
    """A robot that hangs goes nowhere, so its accelerometer's mean is gravity."""
    for name, readings in zip(_SENSORS, (imu.gyro, imu.accel), strict=True):
        if not readings.any():
            raise InputError(f"the base moved, but the IMU has no {name}, or one that reads zero; record both sensors")
    size = float(np.linalg.norm(imu.accel.mean(axis=0)))
    if 0.8 < size / GRAVITY < 1.1:
        return
    reads = f"the IMU's accelerometer reads {size:.3g} on average, where gravity is {GRAVITY} m/s²"
    if unit := next((unit for unit, one in _UNITS.items() if 0.9 < size / one < 1.1), None):
        raise InputError(f"{reads}: its unit looks like {unit}; multiply it by {GRAVITY / _UNITS[unit]:.4g}")
    if size < 0.5 * GRAVITY:
        raise InputError(f"{reads}: gravity has been removed from it; record the raw reading, with gravity left in")
    raise InputError(f"{reads}; convert it from its unit to m/s²")


def settle_mounting(
    regression: ImuRegression,
    readings: Floats,
    unturned: Floats | None,
    mountings: Mapping[str, SensorFrame],
    up: Floats,
) -> tuple[str, dict[str, float]]:
    """Which of the `mountings` the IMU has, and a guess at its terms. `up` is as the robot file has it.

    `readings` are resampled. `unturned` are the same turned back by the IMU's orientation, in case they were in the
    world's axes.
    """
    imu, stated = regression.smoothed(readings), np.array([[mounting.rotation] * 2 for mounting in mountings.values()])
    by_lag, plausible = regression.losses(imu, stated, LAGS), (terms.EARLIEST <= LAGS) & (LAGS <= terms.LATEST)
    chosen = _simplest(by_lag[:, plausible].min(axis=1))
    source, rotation, by_lag = list(mountings)[chosen], stated[chosen, 0], by_lag[chosen]
    loss = by_lag[plausible].min()
    lag = float(min(LAGS[plausible & (by_lag <= AS_GOOD * loss)], key=abs))

    def losses(ways: Sequence[_Reading]) -> Floats:
        lags = np.unique([lag, USUAL_LAG] if abs(lag - USUAL_LAG) > 0.012 else [lag])
        return np.asarray(regression.losses(imu, np.array([way.maps(rotation) for way in ways]), lags).min(axis=1))

    off, candidates = LAGS[by_lag.argmin()], _candidates(rotation)
    candidate = _refined(candidates[_simplest(losses(candidates))], losses)
    mistakes = [
        (
            by_lag.min(),
            f"the IMU is {abs(off):.2g} s {'late' if off > 0 else 'early'}; stamp it by their clock",
        ),
        (losses([candidate])[0], "; and ".join(_mistakes(candidate, rotation, source))),
    ]
    if unturned is not None:
        from_world = regression.losses(regression.smoothed(unturned), stated, LAGS[plausible][::2]).min()
        mistakes.append((from_world, "the IMU's readings are in the world's frame; record them in its own axes"))
    least, mistake = min(mistakes)
    if least < FAR_BETTER * loss and mistake:
        raise InputError(f"by the joints' torques, {mistake}")
    if losses([_Reading(rotation, 0, 0)])[0] < FAR_BETTER * loss:
        raise InputError(
            "the joints' torques contradict the IMU; check its units, axes and clock, and that it is on the base"
        )
    felt = rotation @ regression.mean_accel(imu)
    if felt @ up < np.cos(UPSIDE) * np.linalg.norm(felt):
        raise InputError(
            f"by the IMU, up is {_listed(felt / np.linalg.norm(felt))} in the base's frame, and by the robot file "
            f"{_listed(up)}; correct base_rpy, the IMU's mounting (ros.imu_rpy), or the accelerometer's sign: "
            "at rest it reads +9.81 upward"
        )
    return source, regression.guess(imu, stated[chosen], lag)


def _simplest(losses: Floats) -> int:
    return int(np.argmax(losses <= AS_GOOD * losses.min()))


def _candidates(rotation: Floats) -> list[_Reading]:
    """Those with the fewest mistakes come first."""
    units = [_Reading(rotation, sign * unit) for unit in (DEGREE, 1 / DEGREE) for sign in (1, -1)]
    signs = [
        (bool(at) + (gyro < 0) + (accel < 0), _Reading(turn @ rotation, gyro, accel))
        for (at, turn), gyro, accel in product(enumerate(_TURNS), (1, -1), (1, -1))
    ]
    return [
        *(mistake for _, mistake in sorted(signs, key=lambda pair: pair[0])),
        *units,
        *(_Reading(turn @ rotation, DEGREE) for turn in _TURNS[1:]),
        *(_Reading(rotation, float(size)) for size in np.geomspace(1e-5, 1e3, 41)),
        *(_Reading(sign * turn @ rotation, alone=name) for name, turn, sign in product(_SENSORS, _TURNS[1:], (1, -1))),
    ]


def _refined(reading: _Reading, losses: Callable[[Sequence[_Reading]], Floats]) -> _Reading:
    """With the rotation that fits best, where that is clearly better than the one it has."""
    best = reading
    for step in (0.4, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.035, 0.025, 0.012) if not reading.alone else ():
        turns = [np.zeros(3), *(sign * step * axis for axis in np.eye(3) for sign in (1, -1))]
        near = [replace(best, rotation=tree.rotation(tree.quaternion(turn)) @ best.rotation) for turn in turns]
        scores = losses(near)
        best = near[int(np.argmin(scores * np.where(np.arange(len(near)), 1.02, 1)))]
    before, after = losses([reading, best])
    return best if after < FAR_BETTER * before else reading


def _mistakes(found: _Reading, rotation: Floats, source: str) -> list[str]:
    if found.alone or (found.gyro < 0 and found.accel < 0):
        return [
            f"the axes of the IMU's {found.alone or 'sensors'} are exchanged or have the wrong sign; "
            "give the gyro and the accelerometer in one right-handed frame, in the order x, y, z"
        ]
    mistakes, size = [], 1 / abs(found.gyro)
    if np.trace(found.rotation @ rotation.T) < 1 + 2 * np.cos(SLIGHT_TURN):
        mistakes.append(
            f"the IMU's frame is turned from {source}; check its mounting, and state it in the robot file as "
            f"`ros: {{imu_rpy: {_listed(tree.roll_pitch_yaw(found.rotation), 4)}}}`"
        )
    if abs(size * DEGREE - 1) < 0.2:
        mistakes.append("the IMU's gyro has the unit deg/s; multiply it by 0.01745, to give rad/s")
    elif size != 1:
        mistakes.append(f"the IMU's gyro reads about {size:.2g} times the true speed; convert its unit to rad/s")
    if found.gyro < 0:
        mistakes.append("the IMU's gyro has the wrong sign; it must turn by the right-hand rule")
    if found.accel < 0:
        mistakes.append("the IMU's accelerometer has the wrong sign; at rest it must read +9.81 upward")
    return mistakes


def _listed(vector: Floats, digits: int = 2) -> str:
    return str([round(number, digits) + 0.0 for number in vector.tolist()])
