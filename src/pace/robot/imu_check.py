"""Whether an IMU's gyro, orientation and accelerometer agree, and if not, which mistake explains it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.robot.model import tree

SPAN = 0.2  # s over which the gyro's turn is compared with the orientation's
MAX_MISMATCH = 0.6  # of the larger of the two
MAX_DOWN_ERROR = 0.25  # rad between the accelerometer's and the orientation's idea of down, at rest
MIN_WATCHED_TURN = 0.04  # rad; sampled once a step, a gyro adds footfalls up to nearly this much
CLEARLY_BETTER = 3.0  # times smaller a mismatch, with which a mistake is believed


@dataclass(frozen=True)
class ImuLog:
    """Arrays are `(readings, ...)`, in the IMU's own axes."""

    time: Floats
    orientation: Floats  # w, x, y and z
    gyro: Floats
    acceleration: Floats

    @classmethod
    def of(cls, rows: Iterable[Floats]) -> Self:
        """Each row holds the four fields in turn."""
        time, *fields = np.split(np.array(list(rows)), [1, 5, 8], axis=1)
        return cls(time[:, 0], *fields)

    def up(self) -> Floats:
        """By the orientation."""
        return tree.unrotated(self.orientation, np.array([0, 0, 1.0]))

    def turn_by_gyro(self) -> Floats:
        """The sum of the small turns since the first reading."""
        return np.asarray(cumulative_trapezoid(self.gyro, self.time, axis=0, initial=0))

    def turn_by_orientation(self) -> Floats:
        """The same sum, from the steps between quaternions."""
        (w, axis), (next_w, next_axis) = (np.split(q, [1], 1) for q in (self.orientation[:-1], self.orientation[1:]))
        sign = np.sign(np.sum(self.orientation[:-1] * self.orientation[1:], axis=1, keepdims=True))
        steps = 2 * sign * (w * next_axis - next_w * axis - np.cross(axis, next_axis))
        return np.vstack([np.zeros(3), np.cumsum(steps, axis=0)])


def _conjugate(log: ImuLog) -> Floats:
    return np.asarray(log.orientation * [1, -1, -1, -1])


# What to tell the operator of each mistake, and the log as it would be without it.
_Mistakes = dict[str, Callable[[ImuLog], ImuLog]]
_ORIENTATION_MISTAKES: _Mistakes = {
    "its quaternion's x, y, z and w are in the places of w, x, y and z; in the driver, use (w, x, y, z) = "
    "(q[3], q[0], q[1], q[2])": lambda log: replace(log, orientation=np.roll(log.orientation, 1, axis=1)),
    "its quaternion's w, x, y and z are in the places of x, y, z and w; in the driver, use (w, x, y, z) = "
    "(q[0], q[1], q[2], q[3])": lambda log: replace(log, orientation=np.roll(log.orientation, -1, axis=1)),
    "its quaternion is inverted; in the driver, negate its x, y and z": (
        lambda log: replace(log, orientation=_conjugate(log))
    ),
}
_MISTAKES: _Mistakes = _ORIENTATION_MISTAKES | {
    "its gyro is in the world's frame; in the driver, rotate it by the inverse of the orientation": (
        lambda log: replace(log, gyro=tree.unrotated(log.orientation, log.gyro))
    ),
    "its gyro is in deg/s; in the driver, multiply it by 0.0174533": (
        lambda log: replace(log, gyro=np.radians(log.gyro))
    ),
    "its gyro has the opposite sign; in the driver, multiply it by -1": lambda log: replace(log, gyro=-log.gyro),
}


def check_at_rest(orientation: Floats, acceleration: Floats) -> Notice | None:
    """The orientation and the accelerometer must agree on where down is."""

    def agrees(log: ImuLog) -> bool:
        return angle_between(log.up()[0], acceleration) < MAX_DOWN_ERROR

    log = ImuLog(np.zeros(1), orientation[None], np.zeros((1, 3)), acceleration[None])
    if agrees(log):
        return None
    causes = [cause for cause, mended in _ORIENTATION_MISTAKES.items() if agrees(mended(log))]
    fallback = "it must turn the IMU's axes into those of a world whose z is up"
    return Notice("imu", f"the IMU's orientation disagrees with its accelerometer: {either(causes) or fallback}")


def check_in_motion(log: ImuLog, min_turn: float, max_mismatch: float = MAX_MISMATCH) -> Notice | None:
    """The gyro must add up to the orientation's changes. Turns under `min_turn` rad in a `SPAN` prove nothing.

    Only tilting must agree outright, since many filters leave the heading alone, or let a compass move it.
    """
    by_gyro, by_orientation = _turns(log)
    up = log.up().mean(axis=0)
    tilting = _mismatch(np.cross(by_gyro, up), np.cross(by_orientation, up), min_turn)
    as_it_is = _mismatch(by_gyro, by_orientation, min_turn)
    if max(tilting, as_it_is) < max_mismatch / 2:
        return None
    mended = {cause: _mismatch(*_turns(mend(log)), 0) for cause, mend in _MISTAKES.items()}
    good_enough = min(as_it_is / CLEARLY_BETTER, 2 * min(mended.values()))
    causes = [cause for cause, mismatch in mended.items() if mismatch <= good_enough]
    if not causes and tilting < max_mismatch:
        return None
    cause = either(causes) or _wrong_scale(by_gyro, by_orientation)
    return Notice("imu", f"the IMU's gyro disagrees with its orientation: {cause}")


def _turns(log: ImuLog) -> tuple[Floats, Floats]:
    """Over each `SPAN`, by the gyro and by the orientation. The means are left out, with the gyro's bias."""
    steps = max(round(SPAN * (len(log.time) - 1) / np.ptp(log.time)), 1)
    by_gyro, by_orientation = (sums[steps:] - sums[:-steps] for sums in (log.turn_by_gyro(), log.turn_by_orientation()))
    return by_gyro - by_gyro.mean(axis=0), by_orientation - by_orientation.mean(axis=0)


def _rms(turns: Floats) -> float:
    return math.sqrt(np.square(turns).sum() / len(turns))


def _mismatch(one: Floats, other: Floats, min_turn: float) -> float:
    return _rms(one - other) / max(_rms(one), _rms(other), min_turn, 1e-12)


def _wrong_scale(by_gyro: Floats, by_orientation: Floats) -> str:
    if _rms(by_orientation) < 1e-3 * _rms(by_gyro):
        return "its orientation never changes; put a filter such as imu_filter_madgwick behind it"
    if _rms(by_gyro) < 1e-3 * _rms(by_orientation):
        return "its gyro reads zero; make the driver report it"
    factor = _rms(by_orientation) / _rms(by_gyro)
    if _mismatch(factor * by_gyro, by_orientation, 0) < MAX_MISMATCH / 2:
        return f"its gyro has the wrong scale; check its range in the driver, or multiply it by {factor:.2g}"
    return "they do not turn about the same axes; check their order and their signs in the driver"


def either(causes: Sequence[str]) -> str:
    return ". Or else ".join(causes)


def angle_between(one: Floats, other: Floats) -> float:
    return math.atan2(np.linalg.norm(np.cross(one, other)), one @ other)


def upright_mounting(up: Floats) -> Floats:
    """The roll and the pitch of an IMU that feels `up` on a level base, as a rotation. Gravity cannot tell its yaw."""
    x, y, z = up / np.linalg.norm(up)
    roll = math.atan2(y, z) if math.hypot(y, z) > math.sin(MAX_DOWN_ERROR) else 0
    return tree.rotation(tree.quaternion((roll, -math.asin(x), 0)))


def mounting_fix(rotation: Floats) -> str:
    """The robot file's line for this rotation from the IMU's axes to the base's. Most mounts are at right angles."""
    found = Rotation.from_matrix(rotation)
    square = min(Rotation.create_group("O"), key=lambda option: (option.inv() * found).magnitude())
    best = square if (square.inv() * found).magnitude() < MAX_DOWN_ERROR else found
    angles = tree.roll_pitch_yaw(best.as_matrix().round(12) + 0.0).round(4 if best is square else 2) + 0.0
    return f"`imu_rpy: [{', '.join(f'{angle:g}' for angle in angles)}]` under `ros` in the robot file"
