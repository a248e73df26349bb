"""Reads files that hold named arrays: .npz, and the .pt of pace-sim2real and its relatives."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pace.dynamics import Dynamics
from pace.errors import InputError, listing
from pace.files import require_file
from pace.record.check import Log
from pace.record.formats.torch_file import read_pickled_array, read_torch
from pace.record.imu import ImuLog
from pace.record.recording import Commands

FORMAT_VERSION = 1
MAX_BYTES = 2 * 2**30  # packed or unpacked

_KEYS = {
    "time": ("time", "t", "times", "timestamp", "timestamps", "time_data"),
    "target": (
        "target",
        "targets",
        "des_dof_pos",
        "dof_pos_target",
        "dof_target_pos",
        "q_des",
        "target_position",
    ),
    "position": ("position", "positions", "dof_pos", "joint_pos", "q"),
    "joints": ("joints", "joint_names", "joint_order", "dof_names", "names"),
    "kp": ("kp", "stiffness", "p_gains"),
    "kd": ("kd", "d_gains"),
    "target_velocity": ("target_velocity", "des_dof_vel"),
    "holdout": ("holdout",),
    "enabled": (
        "enabled",
        "enable",
        "is_enabled",
        *(
            f"{device}_{state}"
            for device in ("torque", "motor", "motors", "drive", "drives", "servo")
            for state in ("enable", "enabled", "on")
        ),
    ),
    "servo_rate": ("servo_rate",),
}
_IMU_KEYS = {
    "gyro": ("imu_gyro", "gyro", "gyroscope", "imu_gyroscope", "imu_angular_velocity", "imu_ang_vel"),
    "accel": (
        "imu_accel",
        "imu_acc",
        "accel",
        "accelerometer",
        "imu_accelerometer",
        "imu_linear_acceleration",
        "imu_lin_acc",
    ),
    "time": ("imu_time", "imu_times", "imu_timestamp", "imu_timestamps", "imu_t"),
    "orientation": ("imu_quat",),
    "position": ("imu_pos",),
}


def read_arrays(path: Path) -> Log:
    require_file(path, MAX_BYTES)
    try:
        arrays = _load(path)
    except InputError:
        raise
    except Exception as error:  # zip, zlib, pickle and NumPy each fail in many ways of their own
        raise InputError(
            f"it is damaged or is not a recording ({type(error).__name__}: {str(error)[:120]}); save or copy it again"
        ) from error
    return _log({key.lower(): value for key, value in arrays.items()})


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return read_torch(path, None)
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GB; keep only the joint data")
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            return read_torch(path, archive)
        return {
            name.removesuffix(".npy"): _read_npy(archive, name) for name in archive.namelist() if name.endswith(".npy")
        }


def _read_npy(archive: zipfile.ZipFile, name: str) -> Any:
    """One array, with its size checked before it is allocated, and names saved as objects read inertly."""
    with archive.open(name) as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = header(member)
        data = member.read()
    if dtype.hasobject:
        return read_pickled_array(data)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")


def _log(arrays: Mapping[str, Any]) -> Log:
    found: dict[str, Any]
    found, imu = (
        {name: next((arrays[key] for key in keys if arrays.get(key) is not None), None) for name, keys in table.items()}
        for table in (_KEYS, _IMU_KEYS)
    )
    has_imu = imu["gyro"] is not None or imu["accel"] is not None
    for name in ("time", "target", "position"):
        if found[name] is None:
            raise InputError(
                f"it has no {name}: its keys are {listing(arrays) or 'none'}; name one {' or '.join(_KEYS[name][:3])}"
            )
    version = str(arrays.get("pace_version", FORMAT_VERSION))
    if version != str(FORMAT_VERSION):
        raise InputError(f"it has format version {version[:20]}, which this PACE does not read; upgrade PACE")
    command_time = arrays.get("command_time")
    return Log(
        **found,
        commands=None if command_time is None else Commands(command_time, arrays.get("command_target", ())),
        parked=_by_name(arrays, "parked_joints", "parked_position"),
        payload=_by_name(arrays, "payload_bodies", "payload_mass"),
        integrator=str(arrays.get("integrator")),
        imu=ImuLog(**imu, frame=str(arrays.get("imu_frame", ""))) if has_imu else None,
        firmware=str(arrays.get("firmware", "")),
        simulated=str(arrays.get("simulated")) == "True",
        hidden=Dynamics.model_validate_json(str(arrays["hidden"]))
        if "hidden" in arrays and "pace_version" in arrays
        else None,
        angle_unit="rad" if "pace_version" in arrays else None,
    )


def _by_name(arrays: Mapping[str, Any], *keys: str) -> dict[str, float]:
    try:
        names, numbers = (np.ravel([] if arrays.get(key) is None else arrays[key]) for key in keys)
        return {str(name): float(each) for name, each in zip(names, numbers, strict=True) if np.isfinite(each)}
    except (ValueError, TypeError) as error:
        raise InputError(f"{keys[0]} and {keys[1]} must be a name and a number for each") from error
