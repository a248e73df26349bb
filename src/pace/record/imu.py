"""Checks what a reader found of an IMU."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from pace.core.arrays import Floats, moving_average, noise_level
from pace.errors import InputError, listing
from pace.record.clean.clock import steady_clock, unbunched
from pace.record.recording import Imu

NO_IMU = "none"  # in place of an IMU's topic
MIN_READINGS = 10
MAX_READINGS = 10_000_000
SMOOTHING = 0.02  # s to either side; a gait is slower than this, and a gear's hum is faster
MIN_TURNING, MIN_SHAKING = 0.01, 0.1  # rad/s and m/s² RMS


@dataclass(frozen=True)
class ImuLog:
    """What a reader found of an IMU, unchecked. With no `time`, it has a row for each of the joints' samples."""

    gyro: Any
    accel: Any
    time: Any = None
    orientation: Any = None
    frame: str = ""
    position: Any = None

    def rows(self, which: Any) -> "ImuLog":
        """For a subset of the joints' samples."""
        if self.time is not None:
            return self
        kept = {name: None if (array := getattr(self, name)) is None else array[which] for name in _WIDTHS}
        return replace(self, gyro=kept["gyro"], accel=kept["accel"], orientation=kept["orientation"])


_WIDTHS = {"gyro": 3, "accel": 3, "orientation": 4}


def check_imu(log: ImuLog, time: Floats) -> Imu | None:
    """`time` is each row's on the recording's clock, or NaN. None for an IMU that never read anything."""
    arrays = {name: _vectors(name, getattr(log, name), len(time)) for name in _WIDTHS}
    both = np.hstack(
        [np.zeros((len(time), 3)) if vectors is None else vectors for vectors in (arrays["gyro"], arrays["accel"])]
    )
    empty = np.isfinite(both).sum(axis=0) < min(MIN_READINGS, len(both))
    both[:, empty] = 0
    rows = np.flatnonzero(np.isfinite(time) & (np.abs(both) < 1e9).all(axis=1) & both.any(axis=1))
    rows = rows[np.argsort(time[rows], kind="stable")]
    changed = np.diff(both[rows], axis=0, prepend=np.nan).any(axis=1)
    if len(rows) < MIN_READINGS or changed.sum() < MIN_READINGS:
        return None
    # A slow IMU's reading stands in a fast log until the next. A noiseless one at rest repeats itself for longer.
    usual = np.median(np.diff(np.flatnonzero(changed)))
    age = np.arange(len(rows)) - np.maximum.accumulate(np.arange(len(rows)) * changed)
    rows = rows[changed | ((age >= 2 * usual) & (both[rows, :3] == 0).all(axis=1))]
    time = unbunched(time[rows])
    apart = np.diff(time, prepend=-np.inf) > 0.2 * np.median(np.diff(time))
    rows, time = rows[apart], time[apart]
    if len(rows) < MIN_READINGS:
        raise InputError("the IMU's time does not advance; check imu_time, and its number of digits")
    gyro, accel = np.hsplit(both[rows], 2)
    if empty.any() and shows_motion(time, gyro, accel):
        names = [f"{sensor} {axis}" for sensor in ("gyro", "accel") for axis in "xyz"]
        raise InputError(
            f"the base moved, but the IMU has no values for {listing(compress(names, empty))}; record them too"
        )
    time = steady_clock(time, 0.02 * gyro / max(gyro.std(), 1e-9))[0]
    orientation = arrays["orientation"]
    if orientation is not None and not np.allclose(np.linalg.norm(orientation[rows], axis=1), 1, atol=0.05):
        orientation = None
    return Imu(time, gyro, accel, None if orientation is None else orientation[rows], log.frame, _place(log.position))


def shows_motion(time: Floats, gyro: Floats, accel: Floats) -> bool:
    """Whether the readings hold more than noise, and more than a clamp gives."""
    reach = round(SMOOTHING * len(time) / max(np.ptp(time), SMOOTHING))
    for readings, least in ((gyro, MIN_TURNING), (accel, MIN_SHAKING)):
        noise = np.linalg.norm(noise_level(readings)) / np.sqrt(2 * reach + 1)
        if np.linalg.norm(moving_average(readings, reach).std(axis=0)) > least + 2 * noise:
            return True
    return False


def _vectors(name: str, value: Any, count: int) -> Floats | None:
    if value is None:
        return None
    array, width = np.squeeze(value), _WIDTHS[name]
    if array.dtype.kind not in "iuf" or array.shape not in ((count, width), (width, count)):
        raise InputError(
            f"the IMU's {name} has the shape {array.shape}, for {count} times; it needs {width} numbers for each. "
            "An IMU at another rate than the joints needs its own imu_time"
        )
    if count > MAX_READINGS:
        raise InputError(f"the IMU has {count:,} readings, past the limit of {MAX_READINGS:,}; split the recording")
    return np.asarray(array if array.shape == (count, width) else array.T, dtype=float)


def _place(value: Any) -> Floats | None:
    if value is None:
        return None
    place = np.ravel(value)
    if place.dtype.kind not in "iuf" or place.shape != (3,) or not (np.abs(place) < 1.6).all():
        raise InputError("imu_pos must be the IMU's x, y and z on the base, in m; correct it, or leave it out")
    return place.astype(float)
