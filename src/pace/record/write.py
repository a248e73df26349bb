"""Writes a recording as .npz, as CSV or as a bag."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.files import atomic_write
from pace.errors import InputError
from pace.record.io.arrays import FORMAT_VERSION
from pace.record.io.csv_writer import write_csv
from pace.record.recording import Recording


def write_recording(recording: Recording, path: str | Path) -> None:
    """Write a recording.

    Args:
        recording: From `read_recording`, `make_recording` or `simulate`.
        path: A .npz or .csv file or, with no extension, the folder of a rosbag2 MCAP bag.

    Raises:
        InputError: The path cannot be written, or is a bag already.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(file, **_arrays(recording))
    elif suffix == ".csv":
        write_csv(recording, path)
    elif suffix in (".tsv", ".txt", ".pt", ".pth", ".pkl", ".npy", ".db3", ".bag", ".json", ".yaml", ".xlsx"):
        raise InputError(f"PACE does not write {suffix} files; name a .npz or .csv file, or a folder for a bag")
    else:
        from pace.record.io.bag.write import write_bag

        # A bag's gains are in SI.
        write_bag(recording if recording.gain_units == "si" else replace(recording, kp=None, kd=None), path)


def _arrays(recording: Recording) -> dict[str, Any]:
    arrays: dict[str, Any] = {
        "pace_version": FORMAT_VERSION,
        "joints": np.array(recording.joints),
        "time": recording.time,
        "target": recording.target,
        "position": recording.position,
    }
    for name, gain in (("kp", recording.kp), ("kd", recording.kd)):
        if gain is not None:
            arrays[name] = gain[0] if (gain == gain[0]).all() else gain
    if recording.target_velocity is not None:
        arrays["target_velocity"] = recording.target_velocity
    if recording.feed_forward is not None:
        arrays["feed_forward"] = recording.feed_forward
    arrays |= {name: array for name in ("velocity", "twist") if (array := getattr(recording, name)) is not None}
    if recording.holdout.any():
        arrays["holdout"] = recording.holdout
    if recording.enabled is not None:
        arrays["enabled"] = recording.enabled
    if recording.commands:
        arrays |= {"command_time": recording.commands.time, "command_target": recording.commands.target}
    if recording.parked:
        arrays |= {
            "parked_joints": list(recording.parked),
            "parked_position": list(recording.parked.values()),
        }
    if recording.payload:
        arrays |= {"payload_bodies": list(recording.payload), "payload_mass": list(recording.payload.values())}
    if imu := recording.imu:
        named = {"time": imu.time, "gyro": imu.gyro, "accel": imu.accel, "quat": imu.orientation, "pos": imu.position}
        arrays |= {f"imu_{name}": array for name, array in named.items() if array is not None}
    notes = {
        "imu_frame": recording.imu and recording.imu.frame,
        "integrator": recording.integrator,
        "servo_rate": recording.servo_rate,
        "firmware": recording.firmware,
        "gain_units": recording.gain_units != "si" and recording.gain_units,
        "simulated": recording.simulated,
        "hidden": recording.ground_truth and recording.ground_truth.model_dump_json(),
    }
    return arrays | {name: value for name, value in notes.items() if value}
