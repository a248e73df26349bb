"""The IMUs of a bag: sensor_msgs/Imu, or a field of a vendor's message."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import InputError, listing
from pace.record.imu import MAX_READINGS, MIN_READINGS, ImuLog, shows_motion
from pace.record.io.bag.decode import FieldPath
from pace.record.io.bag.series import NO_STAMP

_GYRO = ("angular_velocity", "gyroscope", "gyro")
_ACCEL = ("linear_acceleration", "accelerometer", "acceleration", "accel", "acc")
_ORIENTATION = ("orientation", "quaternion")
MAX_OFFSET = 0.1  # s between two topics' stamps at one arrival; past this they are on different clocks


def imu_field(message: Any, depth: int = 2) -> tuple[str, ...] | None:
    """The path to the part of a message that has a gyro and an accelerometer, if one has."""
    fields = getattr(message, "__dataclass_fields__", {})
    if all(any(name in fields for name in names) for names in (_GYRO, _ACCEL)):
        return ()
    for name in fields if depth else ():
        if (inner := imu_field(getattr(message, name), depth - 1)) is not None:
            return (name, *inner)
    return None


class ImuStream:
    def __init__(self, label: str, path: FieldPath) -> None:
        self.label, self.frame, self._path = label, "", path
        self._times, self._values = array("q"), array("d")

    def add(self, arrival: int, stamp: int, message: Any) -> None:
        imu = self._path.follow(message)
        gyro, accel, orientation = (_vector(imu, names) for names in (_GYRO, _ACCEL, _ORIENTATION))
        if len(gyro) != 3 or len(accel) != 3:
            raise InputError(
                f"{self.label} has no gyro and accelerometer of three axes each; end `imu` at their parent"
            )
        if len(self) > MAX_READINGS:
            raise InputError(f"the IMU is past the limit of {MAX_READINGS:,} readings; split the bag")
        self.frame = getattr(getattr(imu, "header", None), "frame_id", "")
        values = array("d", [*gyro, *accel, *(orientation if len(orientation) == 4 else [0.0] * 4)])
        self._times += array("q", (arrival, stamp))
        self._values += values

    def __len__(self) -> int:
        return len(self._times) // 2

    @property
    def moved(self) -> bool:
        values = np.frombuffer(self._values).reshape(-1, 10)
        arrival = np.frombuffer(self._times, np.int64)[::2]
        return shows_motion((arrival - arrival[0]) / 1e9, values[:, :3], values[:, 3:6])

    def log(self, origin: int, arrival: Floats, stamp: Floats, time: Floats, one_clock: bool = False) -> ImuLog:
        """On the clock of the joints' states' `time`. Their `arrival` and `stamp` are in s after `origin`.

        With `one_clock` the stamps of both are known to agree, so arrivals, which depend on the load, play no part.
        """
        times = np.frombuffer(self._times, np.int64).reshape(-1, 2)
        came, stamped = (times - origin).T / 1e9
        sound = bool((times[:, 1] != NO_STAMP).all() and np.mean(np.diff(stamped) > 0) > 0.9)
        sound &= bool((np.abs(np.diff(stamped)) < np.diff(came) + 5 * MAX_OFFSET).all())
        by_arrival = _mapped(came, arrival, time)
        own = by_arrival
        if one_clock:
            own = _mapped(stamped, stamp, time)
        elif sound:
            # Outside the joints' states, nothing says how fast a simulation's clock ran against the arrivals'.
            inside = (came >= arrival[0]) & (came <= arrival[-1])
            inside |= inside.sum() < MIN_READINGS
            # Stamps keep a spacing that transport has not disturbed, whichever clock they are from.
            own = stamped + np.median(by_arrival - stamped)
            if (np.diff(stamp) >= 0).all() and _agree((by_stamp := _mapped(stamped, stamp, time)) - by_arrival, inside):
                own = by_stamp
            elif not _agree(own - by_arrival, inside):
                own = by_arrival
        gyro, accel, orientation = np.hsplit(np.frombuffer(self._values).reshape(-1, 10), [3, 6])
        return ImuLog(gyro, accel, own, orientation, self.frame)


def choose_imu(streams: Iterable[ImuStream]) -> ImuStream | None:
    """The fastest of one sensor's streams. Which sensor it is matters only if the base moved."""
    found = sorted((stream for stream in streams if len(stream) >= MIN_READINGS), key=len, reverse=True)
    if len({stream.frame or stream.label for stream in found}) > 1 and any(stream.moved for stream in found):
        raise InputError(
            f"the base moved, and several IMUs could say how: {listing(stream.label for stream in found)}; "
            "choose the one on the base with `imu`"
        )
    return found[0] if found else None


def _vector(imu: Any, names: Iterable[str]) -> list[float]:
    """A quaternion has w first, as vendors' arrays do."""
    value = next((getattr(imu, name) for name in names if hasattr(imu, name)), ())
    if hasattr(value, "x"):
        return [getattr(value, axis) for axis in "wxyz" if hasattr(value, axis)]
    return list(np.ravel(value))


def _mapped(at: Floats, clock: Floats, time: Floats) -> Floats:
    return np.asarray(np.interp(at, clock, time) + at - np.clip(at, clock[0], clock[-1]))


def _agree(difference: Floats, counted: Mask) -> bool:
    """Part by part: a clock may have been set during the recording."""
    return all(abs(np.median(part)) < MAX_OFFSET for part in np.array_split(difference[counted], 8))
