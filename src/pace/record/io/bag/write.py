"""Writes a recording as a rosbag2 MCAP bag of standard messages."""

from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from pace import __version__
from pace.core.arrays import Floats, latest
from pace.core.files import atomic_write
from pace.errors import InputError
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.io.bag.decode import standard_types
from pace.record.io.bag.notes import Info, SegmentNote
from pace.record.recording import Commands, Recording

STATE_TOPIC, TARGET_TOPIC, IMU_TOPIC, ODOMETRY_TOPIC = "/joint_states", "/pace/target", "/imu", "/odom"
_JOINT_STATE, _STRING = "sensor_msgs/msg/JointState", "std_msgs/msg/String"
_FIRST_STAMP = 10**9  # ns; a stamp of zero means "none" in ROS


def write_bag(recording: Recording, path: Path) -> None:
    """Write a bag folder or, if the name ends in .mcap, only its one file."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists already, and a bag is never overwritten; choose another name")
    with atomic_write(path) as draft:
        folder = draft.with_name("bag") if path.suffix == ".mcap" else draft
        _write(recording, folder)
        if folder != draft:
            next(folder.glob("*.mcap")).rename(draft)


def _write(recording: Recording, folder: Path) -> None:
    store, none = standard_types(), np.zeros(0)
    types: Any = store.types
    commands = recording.commands or Commands(recording.time, recording.target)
    origin = min(stream.time[0] for stream in (recording, commands, recording.imu) if stream)

    def stamps(time: Floats) -> list[int]:
        return [_FIRST_STAMP + round(seconds * 1e9) for seconds in (time - origin).tolist()]

    def header(stamp: int, frame: str = "") -> Any:
        return types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), frame)

    def joint_state(
        stamp: int, names: list[str], position: Floats, velocity: Floats = none, effort: Floats = none
    ) -> Any:
        return types[_JOINT_STATE](header(stamp), names, *map(np.ascontiguousarray, (position, velocity, effort)))

    info = Info(
        pace=__version__,
        simulated=recording.simulated,
        firmware=recording.firmware,
        servo_rate=recording.servo_rate,
        integrator=recording.integrator,
        payload=dict(recording.payload),
        robot=dict(recording.robot) if recording.robot else None,
        hidden=recording.ground_truth,
    )
    sampled, joints = stamps(recording.time), list(recording.joints)
    messages = [(_FIRST_STAMP, INFO_TOPIC, types[_STRING](info.model_dump_json()))]
    for row in recording.segment_starts():
        kp, kd = (
            None if gain is None else dict(zip(joints, gain[row], strict=True)) for gain in (recording.kp, recording.kd)
        )
        off = [] if recording.enabled is None else list(compress(joints, ~recording.enabled[row]))
        note = SegmentNote(stamp=sampled[row], holdout=bool(recording.holdout[row]), kp=kp, kd=kd, switched_off=off)
        messages.append((sampled[row], SEGMENT_TOPIC, types[_STRING](note.model_dump_json())))
    parked = np.tile(list(recording.parked.values()), (len(sampled), 1))
    for stamp, position in zip(sampled, np.hstack([recording.position, parked]), strict=True):
        messages.append((stamp, STATE_TOPIC, joint_state(stamp, [*joints, *recording.parked], position)))
    with_target, rows = (recording.target_velocity, recording.feed_forward), latest(commands.time, recording.time)
    for stamp, target, row in zip(stamps(commands.time), commands.target, rows, strict=True):
        sent = (none if signal is None else signal[row] for signal in with_target)
        messages.append((stamp, TARGET_TOPIC, joint_state(stamp, joints, target, *sent)))
    if imu := recording.imu:
        vector, unknown = types["geometry_msgs/msg/Vector3"], np.zeros(9)
        no_orientation = types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 0.0), np.append(-1.0, np.zeros(8))
        for stamp, gyro, accel in zip(stamps(imu.time), imu.gyro.tolist(), imu.accel.tolist(), strict=True):
            fields = header(stamp, imu.frame), *no_orientation, vector(*gyro), unknown, vector(*accel), unknown
            messages.append((stamp, IMU_TOPIC, types["sensor_msgs/msg/Imu"](*fields)))

    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        kinds = {topic: message.__msgtype__ for _, topic, message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()}
        for stamp, topic, message in sorted(messages, key=lambda entry: entry[0]):
            writer.write(connections[topic], stamp, store.serialize_cdr(message, kinds[topic]))
