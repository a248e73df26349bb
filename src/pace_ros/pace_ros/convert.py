"""Between ROS messages and the library's own, which have the same names and fields."""

from array import array
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from builtin_interfaces.msg import Time

from pace.core.arrays import Floats
from pace.runtime.messages import Imu, Odometry

Item = TypeVar("Item")


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def to_stamp(nanoseconds: int) -> Any:
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def to_message(kind: Any, item: Any) -> Any:
    message = kind()
    for name, value in vars(item).items():
        if name == "stamp":
            message.header.stamp = to_stamp(value)
        elif isinstance(field := getattr(message, name, None), array):
            field.extend(np.asarray(value).tolist())  # in place, which skips rclpy's check of each element
        elif field is not None:
            setattr(message, name, to_stamp(value) if isinstance(field, Time) else value)
    return message


def from_message(kind: type[Item], message: Any) -> Item:
    values = {}
    for name in (field.name for field in fields(kind)):  # type: ignore[arg-type]
        if (value := message.header.stamp if name == "stamp" else getattr(message, name, None)) is not None:
            values[name] = nanoseconds(value) if isinstance(value, Time) else value
    return kind(**values)


def from_imu(imu: Any) -> Imu:
    orientation = None if imu.orientation_covariance[0] == -1 else _array(imu.orientation, "wxyz")
    vectors = _array(imu.angular_velocity), _array(imu.linear_acceleration)
    return Imu(nanoseconds(imu.header.stamp), imu.header.frame_id, orientation, *vectors)


def from_odometry(odometry: Any) -> Odometry:
    orientation, velocity = _array(odometry.pose.pose.orientation, "wxyz"), _array(odometry.twist.twist.linear)
    return Odometry(nanoseconds(odometry.header.stamp), odometry.child_frame_id, orientation, velocity)


def fill(message: Any, values: Floats) -> None:
    """A vector, or a quaternion from w, x, y and z."""
    for name, value in zip("wxyz"[-len(values) :], values.tolist(), strict=True):
        setattr(message, name, value)


def _array(message: Any, axes: str = "xyz") -> Floats:
    return np.array([getattr(message, axis) for axis in axes])
