"""Bags as the rosbags and mcap packages write them, from lists of `Message`."""

import sqlite3
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_750_000_000 * 10**9  # ns
NONE = np.zeros(0)
POINT = "trajectory_msgs/JointTrajectoryPoint"
DOF_FIELDS = ("reference", "feedback", "feedback_dot", "error", "error_dot", "time_step", "output")
DEFINITIONS = {
    "control_msgs/msg/JointTrajectoryControllerState": (
        f"std_msgs/Header header\nstring[] joint_names\n{POINT} reference\n{POINT} feedback\n{POINT} error"
    ),
    "control_msgs/msg/SingleDOFState": "string name\n" + "\n".join(f"float64 {name}" for name in DOF_FIELDS),
    "control_msgs/msg/MultiDOFStateStamped": "std_msgs/Header header\nSingleDOFState[] dof_states",
    "control_msgs/msg/MultiDOFCommand": "string[] dof_names\nfloat64[] values\nfloat64[] values_dot",
    "pal_statistics_msgs/msg/StatisticsNames": "std_msgs/Header header\nstring[] names\nuint32 names_version",
    "pal_statistics_msgs/msg/StatisticsValues": "std_msgs/Header header\nfloat64[] values\nuint32 names_version",
    "pal_statistics_msgs/msg/Statistic": "string name\nfloat64 value",
    "pal_statistics_msgs/msg/Statistics": "std_msgs/Header header\nStatistic[] statistics",
    "vendor/msg/MotorState": "uint8 mode\nfloat32 q\nfloat32 dq",
    "vendor/msg/LowState": "uint32 tick\nMotorState[5] motor_state",
    "vendor/msg/ImuState": "float32[3] gyroscope\nfloat32[3] accelerometer",
    "vendor/msg/BodyState": "ImuState imu_state\nMotorState[5] motor_state",
    "vendor/msg/MotorCmd": "uint8 mode\nfloat32 q\nfloat32 dq\nfloat32 tau\nfloat32 kp\nfloat32 kd",
    "vendor/msg/LowCmd": "MotorCmd[5] motor_cmd\nuint32 crc",
}


class Message(NamedTuple):
    arrival: int  # ns
    topic: str
    content: Any


@cache
def store(ros1=False):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for name, definition in DEFINITIONS.items():
        types.register(get_types_from_msg(definition, name))
    return types


def make(kind, *fields):
    return store().types[kind.replace("/", "/msg/")](*fields)


def nanoseconds(seconds, epoch=EPOCH):
    return epoch + round(float(seconds) * 1e9)


def header(stamp):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "")


def floats(values):
    return np.array(values, dtype=float)


def joint_state(stamp, names, values, velocity=NONE, effort=NONE):
    return make("sensor_msgs/JointState", header(stamp), list(names), floats(values), floats(velocity), floats(effort))


def point(values, after=0.0):
    due = make("builtin_interfaces/Duration", *divmod(nanoseconds(after, 0), 10**9))
    return make(POINT, floats(values), NONE, NONE, NONE, due)


def trajectory(stamp, names, values, after=(0.0,)):
    points = [point(*each) for each in zip(np.atleast_2d(values), after, strict=True)]
    return make("trajectory_msgs/JointTrajectory", header(stamp), list(names), points)


def array(_stamp, _names, values):
    return make("std_msgs/Float64MultiArray", make("std_msgs/MultiArrayLayout", [], 0), floats(values))


def dof_command(_stamp, names, values):
    return make("control_msgs/MultiDOFCommand", list(names), floats(values), NONE)


def trajectory_state(stamp, names, both):
    target, position = both
    points = point(target), point(position), point(target - position)
    return make("control_msgs/JointTrajectoryControllerState", header(stamp), list(names), *points)


def dof_state(stamp, names, both):
    states = [make("control_msgs/SingleDOFState", *each, *[0.0] * 5) for each in zip(names, *both, strict=True)]
    return make("control_msgs/MultiDOFStateStamped", header(stamp), states)


def low_state(_stamp, _names, values):
    return make("vendor/LowState", 0, [make("vendor/MotorState", 1, q, 0.0) for q in (*values, 0.0, 0.0)])


def low_cmd(_stamp, _names, values, kp=25.0, kd=0.6, tau=0.0):
    return make("vendor/LowCmd", [make("vendor/MotorCmd", 1, q, 0.0, tau, kp, kd) for q in (*values, 0.0, 0.0)], 0)


def image(stamp, pixels):
    return make("sensor_msgs/Image", header(stamp), 1, len(pixels), "mono8", 0, len(pixels), pixels)


def stream(topic, build, time, names, values, late=0.0, stamps=None):
    """A message for each row, which arrives `late` seconds after `time`. `stamps` are in ns."""
    stamps = [nanoseconds(at) for at in time] if stamps is None else np.broadcast_to(stamps, len(time)).tolist()
    return [
        Message(nanoseconds(at), topic, build(stamp, list(map(str, names)), row))
        for at, stamp, row in zip(time + late, stamps, values, strict=True)
    ]


def states(run, topic="/joint_states", build=joint_state, rows=slice(None), columns=slice(None), **timing):
    return stream(topic, build, run["time"][rows], run["joints"][columns], run["position"][rows, columns], **timing)


def commands(run, topic="/joint_commands", build=joint_state, rows=slice(None), columns=slice(None), **timing):
    return stream(topic, build, run["time"][rows], run["joints"][columns], run["target"][rows, columns], **timing)


def controller_states(run, build, topic="/controller/controller_state"):
    return stream(topic, build, run["time"], run["joints"], np.stack([run["target"], run["position"]], axis=1))


def in_order(messages):
    return sorted(messages, key=lambda message: message.arrival)


def _write(writer, messages, types, serialize):
    kinds = {message.topic: message.content.__msgtype__ for message in messages}
    connections = {topic: writer.add_connection(topic, kind, typestore=types) for topic, kind in kinds.items()}
    for arrival, topic, content in messages:
        writer.write(connections[topic], arrival, serialize(content, kinds[topic]))


def write_ros2(folder, messages, storage="mcap", compress=None, order=in_order):
    """A rosbag2 folder. `compress` is "file" or "message"."""
    writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if compress:
        writer.set_compression(rosbag2.CompressionMode[compress.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        _write(writer, order(messages), store(), store().serialize_cdr)
    return folder


def data_file(folder):
    (file,) = (file for file in folder.iterdir() if file.name != "metadata.yaml")
    return file


def without_definitions(folder):
    """Make a sqlite3 bag like those from before ROS 2 Iron."""
    with closing(sqlite3.connect(data_file(folder))) as database:
        database.execute("DROP TABLE message_definitions")
    return folder


def write_mcap(file, messages, compression="zstd", foreign=(), **options):
    """One file from the mcap package. `foreign` holds the topic, type, definition, encoding and bytes of others."""
    with file.open("wb") as output:
        writer = McapWriter(output, **{"chunk_size": 8192} | options, compression=CompressionType[compression.upper()])
        writer.start("ros2")

        def channel(topic, kind, definition, encoding="cdr"):
            return writer.register_channel(
                topic, encoding, writer.register_schema(kind, "ros2msg", definition.encode())
            )

        kinds = {message.topic: message.content.__msgtype__ for message in messages}
        channels = {
            topic: channel(topic, kind, store().generate_msgdef(kind, ros_version=2)[0])
            for topic, kind in kinds.items()
        }
        for *about, data in foreign:
            writer.add_message(channel(*about), EPOCH, data, EPOCH)
        for arrival, topic, content in in_order(messages):
            writer.add_message(channels[topic], arrival, bytes(store().serialize_cdr(content, kinds[topic])), arrival)
        writer.finish()
    return file


def write_ros1(file, messages, compression=None):
    writer = rosbag1.Writer(file)
    writer.chunk_threshold = 8192
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    with writer:
        _write(
            writer,
            in_order(messages),
            store(ros1=True),
            lambda content, kind: store().cdr_to_ros1(store().serialize_cdr(content, kind), kind),
        )
    return file
