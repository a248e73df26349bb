"""Writes a recording as a table that PACE reads back."""

import csv
from pathlib import Path

import numpy as np

from pace.core.files import atomic_write
from pace.errors import InputError, Notice, in_words
from pace.record.io.headings import Column, read_heading
from pace.record.recording import Recording

_OF_JOINTS = ("target", "position", "kp", "kd", "target_velocity", "feed_forward", "enabled")


def write_csv(recording: Recording, path: Path) -> None:
    """Each heading starts with its quantity, so that no joint's name can be a spreadsheet's formula."""
    joints = recording.joints if recording.named else range(len(recording.joints))
    for name in (*joints, *recording.parked):
        if read_heading(f"position.{name}") != Column("position", str(name)):
            raise InputError(f"in a table's heading, the joint '{name}' would be read as another; write a .npz file")
    columns = {"time": recording.time}
    for quantity in (of_joint for of_joint in _OF_JOINTS if getattr(recording, of_joint) is not None):
        columns |= {f"{quantity}.{joint}": getattr(recording, quantity)[:, at] for at, joint in enumerate(joints)}
    columns |= {f"position.{joint}": np.full(len(recording.time), at) for joint, at in recording.parked.items()}
    columns |= {"holdout": recording.holdout.astype(float)} if recording.holdout.any() else {}
    if recording.imu and _imu_has_the_samples_times(recording):
        for sensor in ("gyro", "accel"):
            columns |= {f"imu_{sensor}_{axis}": getattr(recording.imu, sensor)[:, at] for at, axis in enumerate("xyz")}
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(columns), *np.column_stack(list(columns.values())).tolist()])


def lost_in_csv(recording: Recording) -> list[Notice]:
    lost = {
        "the commands' own times": recording.commands and not recording.commands.bridged,
        "the IMU": recording.imu and not _imu_has_the_samples_times(recording),
        "the IMU's place": recording.imu and recording.imu.position is not None,
        "the payload": recording.payload,
        "the servo rate": recording.servo_rate,
        "the mark that it is simulated": recording.simulated,
        "the mark that its gains are the firmware's": recording.gain_units == "firmware",
    }
    what = [name for name, is_lost in lost.items() if is_lost]
    message = f"a table has no place for {in_words(what)}, so its fit may differ; a .npz file keeps all" if what else ""
    return [Notice("lost_data", message)] if what else []


def _imu_has_the_samples_times(recording: Recording) -> bool:
    return recording.imu is not None and np.array_equal(recording.imu.time, recording.time)
