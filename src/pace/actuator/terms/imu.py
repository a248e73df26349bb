"""Errors of the IMU by which a base is moved, and the base's motion once they are taken out."""

from typing import ClassVar

import numpy as np

from pace.actuator.terms.term import JointScale, Term, Values
from pace.core.arrays import Floats, Ints

EARLIEST, LATEST = -0.05, 0.12  # s by which an IMU may lag behind the encoders
# The columns of a resampled IMU, and of a base's motion. All are in the base's axes.
GYRO, ANGULAR_ACCELERATION, ACCEL = slice(0, 3), slice(3, 6), slice(6, 9)


class _ImuTerm(Term):
    shared = of_the_stand = of_the_imu = True
    usual_size: ClassVar[float]  # how far from zero it can be expected to lie
    resolution_size: ClassVar[float]  # the widest ± that says something

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(-4 * self.usual_size), scale.full(4 * self.usual_size)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(self.usual_size)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(self.resolution_size)


class GyroLag(_ImuTerm):
    """How much later than the encoders the gyro reports."""

    name, unit, slide_unit = "gyro_lag", "s", "s"
    usual_size, resolution_size = LATEST, 0.005

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(EARLIEST), scale.full(LATEST)


class AccelLag(GyroLag):
    """The accelerometer has a filter of its own."""

    name = "accel_lag"


class ImuX(_ImuTerm):
    """Where the IMU sits, along an axis of the base."""

    name, family, unit, slide_unit = "imu_x", "imu_place", "m", "m"
    usual_size, resolution_size = 0.4, 0.05


class ImuY(ImuX):
    name = "imu_y"


class ImuZ(ImuX):
    name = "imu_z"


class AccelBiasX(_ImuTerm):
    """What the accelerometer reads too much, along an axis of the base."""

    name, family, unit, slide_unit = "accel_bias_x", "accel_bias", "m/s^2", "m/s^2"
    usual_size, resolution_size = 0.4, 0.2


class AccelBiasY(AccelBiasX):
    name = "accel_bias_y"


class AccelBiasZ(AccelBiasX):
    name = "accel_bias_z"


class ImuRoll(_ImuTerm):
    """How far the IMU is turned beyond its stated mounting."""

    name, family, unit, slide_unit = "imu_roll", "imu_tilt", "rad", "rad"
    usual_size, resolution_size, optional = 0.15, 0.05, True


class ImuPitch(ImuRoll):
    name = "imu_pitch"


class ImuYaw(ImuRoll):
    name = "imu_yaw"


class GyroSmoothing(_ImuTerm):
    """The variance of the impulse response of the gyro's low-pass filter. The lag is its mean."""

    name, family, unit, slide_unit = "gyro_smoothing", "imu_filter", "s^2", "s^2"
    usual_size, resolution_size, optional = 5e-4, 1e-4, True


class AccelSmoothing(GyroSmoothing):
    name = "accel_smoothing"


LAGS, PLACE = (GyroLag, AccelLag), (ImuX, ImuY, ImuZ)
BIAS, TILT, SMOOTHING = (
    (AccelBiasX, AccelBiasY, AccelBiasZ),
    (ImuRoll, ImuPitch, ImuYaw),
    (GyroSmoothing, AccelSmoothing),
)
CURVATURE_TIME = 0.01  # s to either side, over which a filter's smoothing is undone


def base_motion(imu: Floats, ticks: Ints, values: Values, tick: float) -> Floats:
    """What a perfect IMU at the base's origin would read, as `(ticks, robots, 9)`.

    `imu` is the real one at every tick, `ticks` is `(ticks, robots)`, and `values` are `(robots, joints)`.
    """

    def of(kinds: tuple[type[Term], ...]) -> Floats:
        return np.column_stack([values.get(kind.name, np.zeros((ticks.shape[1], 1)))[:, 0] for kind in kinds])

    sensors, reach = [], CURVATURE_TIME / tick
    for columns, lag, smoothing in zip((slice(0, ACCEL.start), ACCEL), of(LAGS).T, of(SMOOTHING).T, strict=True):
        sensed = _later(imu, ticks, lag / tick)[..., columns]
        if smoothing.any():
            around = (_later(imu, ticks, lag / tick - reach) + _later(imu, ticks, lag / tick + reach))[..., columns]
            sensed -= smoothing[:, None] / 2 * (around - 2 * sensed) / CURVATURE_TIME**2
        sensors.append(sensed)
    vectors = np.concatenate(sensors, axis=-1).reshape(*ticks.shape, 3, 3)
    if (tilt := of(TILT)[:, None]).any():  # to second order in the angle
        turned = np.cross(tilt, vectors)
        vectors = vectors + turned + np.cross(tilt, turned) / 2
    gyro, angular, accel = np.moveaxis(vectors, -2, 0)
    place = of(PLACE)
    accel -= of(BIAS) + np.cross(angular, place) + np.cross(gyro, np.cross(gyro, place))
    return np.asarray(vectors.reshape(*ticks.shape, 9))


def _later(signal: Floats, ticks: Ints, shift: Floats) -> Floats:
    """The signal `shift` ticks after `ticks`, on a cubic: a straight line would damp it by the shift's fraction."""
    whole, x = np.divmod(shift, 1)
    weights = (-x * (x - 1) ** 2, 3 * x**3 - 5 * x**2 + 2, -3 * x**3 + 4 * x**2 + x, x**2 * (x - 1))
    taps = (signal.take(ticks + whole.astype(int) + tap, axis=0, mode="clip") for tap in (-1, 0, 1, 2))
    return np.asarray(sum(weight[:, None] / 2 * tap for weight, tap in zip(weights, taps, strict=True)))
