"""The run's messages as ROS serialises them, with no ROS installed."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pace.core.arrays import Floats
from pace.runtime.messages import Imu, Odometry, PolicyStep, Sample
from pace.runtime.sources import source_file

STRING, IMU, ODOMETRY = "std_msgs/msg/String", "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry"
SAMPLE, POLICY_STEP = "pace_msgs/msg/Sample", "pace_msgs/msg/PolicyStep"


def definition(kind: str) -> str:
    """The type as .msg text, followed by the types that it is made of."""
    return _store().generate_msgdef(kind, ros_version=2)[0]


def encode(item: str | Sample | PolicyStep | Imu | Odometry) -> bytes:
    if isinstance(item, str):
        message = _make(STRING, item)
    elif isinstance(item, Imu):
        message = _imu(item)
    elif isinstance(item, Odometry):
        message = _odometry(item)
    else:
        message = _by_field_names(SAMPLE if isinstance(item, Sample) else POLICY_STEP, item)
    return bytes(_store().serialize_cdr(message, message.__msgtype__))


@cache
def _store() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for kind in (SAMPLE, POLICY_STEP):
        package, name = kind.split("/", 1)
        store.register(get_types_from_msg(source_file(package, f"{name}.msg").read_text("utf-8"), kind))
    return store


def _make(kind: str, *fields: Any) -> Any:
    return _store().types[kind](*fields)


def _time(stamp: int) -> Any:
    return _make("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))


def _header(stamp: int, frame: str = "") -> Any:
    return _make("std_msgs/msg/Header", _time(stamp), frame)


def _by_field_names(kind: str, item: Sample | PolicyStep) -> Any:
    fields = [_header(item.stamp)]
    described: Any = _store().fielddefs[kind][1][1:]
    for name, (form, detail) in described:
        value = getattr(item, name)
        if form == Nodetype.SEQUENCE and (element := detail[0][1][0]) != "string":
            value = np.ascontiguousarray(value, element)
        fields.append(_time(value) if form == Nodetype.NAME else value)
    return _make(kind, *fields)


def _vector(values: Floats) -> Any:
    return _make("geometry_msgs/msg/Vector3", *values)


def _quaternion(wxyz: Floats) -> Any:
    return _make("geometry_msgs/msg/Quaternion", *wxyz[1:], wxyz[0])


def _imu(imu: Imu) -> Any:
    unknown, has_orientation = np.zeros(9), imu.orientation is not None
    orientation = _quaternion(np.zeros(4) if imu.orientation is None else imu.orientation)
    covariance = unknown if has_orientation else np.append(-1.0, unknown[1:])
    vectors = _vector(imu.angular_velocity), unknown, _vector(imu.acceleration), unknown
    return _make(IMU, _header(imu.stamp, imu.frame), orientation, covariance, *vectors)


def _odometry(odometry: Odometry) -> Any:
    place = _make("geometry_msgs/msg/Point", np.nan, np.nan, np.nan)  # a driver reports only the velocity
    pose = _make("geometry_msgs/msg/Pose", place, _quaternion(odometry.orientation))
    twist = _make("geometry_msgs/msg/Twist", _vector(odometry.linear_velocity), _vector(np.zeros(3)))
    return _make(
        ODOMETRY,
        _header(odometry.stamp),
        odometry.child_frame,
        _make("geometry_msgs/msg/PoseWithCovariance", pose, np.zeros(36)),
        _make("geometry_msgs/msg/TwistWithCovariance", twist, np.zeros(36)),
    )
