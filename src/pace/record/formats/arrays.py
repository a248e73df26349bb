"""Finds a recording among named arrays: by the usual keys, or else as the columns of a table."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from pace.dynamics import Dynamics
from pace.errors import InputError, Notice
from pace.record.check import LEAST_SAMPLES, Log, as_numbers
from pace.record.formats.headings import LIST, read_heading
from pace.record.formats.mapping import Found, needed, to_log, with_lists_spread
from pace.record.formats.naming import Naming, matching
from pace.record.imu import ImuLog
from pace.record.recording import Commands

FORMAT_VERSION = 1
_DEVICES, _STATES = ("torque", "motor", "motors", "drive", "drives", "servo"), ("enable", "enabled", "on")
_KEYS = {
    "time": "time t times timestamp timestamps time_data",
    "target": "target targets des_dof_pos dof_pos_target dof_target_pos q_des target_position",
    "position": "position positions dof_pos joint_pos q",
    "joints": "joints joint_names joint_order dof_names names",
    "kp": "kp stiffness p_gains",
    "kd": "kd d_gains",
    "target_velocity": "target_velocity des_dof_vel",
    "feed_forward": "feed_forward feedforward tau_ff torque_ff effort_ff ff_torque feedforward_torque target_torque",
    "velocity": "velocity velocities dof_vel joint_vel dq",
    "holdout": "holdout",
    "enabled": " ".join(["enabled enable is_enabled", *(f"{one}_{other}" for one in _DEVICES for other in _STATES)]),
    "servo_rate": "servo_rate",
}
_IMU_KEYS = {
    "gyro": "imu_gyro gyro gyroscope imu_gyroscope imu_angular_velocity imu_ang_vel",
    "accel": "imu_accel imu_acc accel accelerometer imu_accelerometer imu_linear_acceleration imu_lin_acc",
    "time": "imu_time imu_times imu_timestamp imu_timestamps imu_t",
    "orientation": "imu_quat",
    "position": "imu_pos",
}
_ABOUT_THE_RUN = ("parked", "payload", "servo_rate", "integrator", "imu", "firmware", "simulated", "hidden", "holdout")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_FIRMWARE_GAINS = Notice("firmware_gains", "its kp is the firmware's number, and is not used; give --kp in N m/rad")


def log_of_arrays(content: Mapping[str, Any], naming: Naming) -> Log:
    arrays, notices = _unwrapped(content)
    notices += naming.unmatched(list(arrays))
    keyed = {key.lower(): value for key, value in arrays.items() if value is not None}
    found: dict[str, Any]
    found, imu = (
        {name: next((keyed[key] for key in keys.split() if key in keyed), None) for name, keys in table.items()}
        for table in (_KEYS, _IMU_KEYS)
    )
    if any(found[name] is None for name in ("time", "target", "position")):
        log = to_log(as_columns(arrays, naming), list(arrays))
        return replace(log, notices=[*notices, *log.notices])
    if (version := str(keyed.get("pace_version", FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise InputError(f"it has format version {version[:20]}, which this PACE does not read; upgrade PACE")
    try:
        parked, payload = (
            {str(name): float(each) for name, each in zip(*(np.ravel(keyed.get(key, [])) for key in keys), strict=True)}
            for keys in (("parked_joints", "parked_position"), ("payload_bodies", "payload_mass"))
        )
        hidden = Dynamics.model_validate_json(str(keyed["hidden"])) if {"hidden", "pace_version"} <= {*keyed} else None
    except (ValueError, TypeError) as error:
        raise InputError("its parked_joints, payload_bodies or hidden dynamics are damaged; save it again") from error
    has_imu = imu["gyro"] is not None or imu["accel"] is not None
    log = Log(
        **found,
        commands=Commands(keyed["command_time"], keyed.get("command_target", ())) if "command_time" in keyed else None,
        parked={name: each for name, each in parked.items() if np.isfinite(each)},
        payload={name: each for name, each in payload.items() if np.isfinite(each)},
        integrator=str(keyed.get("integrator")),
        imu=ImuLog(**imu, frame=str(keyed.get("imu_frame", ""))) if has_imu else None,
        firmware=str(keyed.get("firmware", "")),
        simulated=str(keyed.get("simulated")) == "True",
        hidden=hidden,
        angle_unit="rad" if "pace_version" in keyed else None,
        notices=notices,
    )
    if not matching(list(arrays), [*naming.target, *naming.position]):
        return log
    # The flags choose the series. What the file says of the robot and the rig holds all the same.
    chosen = to_log(as_columns(arrays, naming), list(arrays))
    kept = {key: getattr(log, key) for key in _ABOUT_THE_RUN if getattr(log, key) is not None}
    return replace(chosen, **kept, notices=[*notices, *chosen.notices])


def _unwrapped(content: Mapping[str, Any]) -> tuple[dict[str, Any], list[Notice]]:
    """Without the path to the group that has the time, and with the habits of bam, ktune and LeRobot undone."""
    groups, dropped = {key.partition("/")[0] for key in content}, []
    if firmware := bool(groups & {"entries", "real_data"} and groups & {"motor", "actuator_id"}):
        dropped = [key for key in content if re.search(r"(^|/)k[pd]$", key, re.I)]
    dropped += [key for key in content if key.startswith("sim_data/") and "real_data" in groups]
    arrays = {key: value for key, value in content.items() if key not in dropped}
    series = [
        key for key, each in arrays.items() if isinstance(each, list | np.ndarray) and np.iterable(each) and len(each)
    ]
    times = [key for key in series if read_heading(key.rpartition("/")[2]).role == "time"]
    arrays |= {
        key: [each.timestamp() for each in arrays[key]] for key in times if {*map(type, arrays[key])} == {datetime}
    }
    group = times[0][: times[0].rfind("/") + 1] if len(times) == 1 else ""
    arrays |= {key.removeprefix(group): arrays.pop(key) for key in list(arrays) if key.startswith(group)}
    if {"timestamp", "action", "observation.state"} <= {*series}:
        time = as_numbers("timestamp", arrays["timestamp"])
        if np.shape(episode := arrays.get("episode_index", [])) == time.shape:  # each follows the last, behind a gap
            time[1:] += np.cumsum((np.diff(episode) != 0) * (1 + time[:-1] - time[1:]))
        arrays |= {"time": time, "target": arrays["action"], "position": arrays["observation.state"]}
    return arrays, [_FIRMWARE_GAINS] if firmware else []


def as_columns(content: Mapping[str, Any], naming: Naming) -> Found:
    """Of the single numbers, only gains count. A series runs along its longer axis."""
    arrays, series = dict[str, Any](), dict[str, Any]()
    for key, value in content.items():
        with suppress(ValueError):  # its rows differ in length
            arrays[key] = np.asarray(value).squeeze()
    lengths = {
        len(each) for each in arrays.values() if each.ndim and each.dtype.kind == "f" and len(each) >= LEAST_SAMPLES
    }
    for key, array in arrays.items():
        leaf = key.rpartition("/")[2].lower()
        if array.dtype.kind in "OSU" and array.ndim and leaf in ("joint", "name", *_KEYS["joints"].split()):
            by_row = leaf in ("joint", "name") and len(array) in lengths
            series["joint"] = array if by_row or array.ndim == 2 else array[None]
        elif array.dtype.kind in "biuf" and array.ndim < 3 and (array.size > 1 or leaf in ("kp", "kd")):
            series[key + LIST * (array.ndim == 2)] = as_numbers(key, array.T if array.shape < array.T.shape else array)
        elif array.dtype.kind == "U" and array.ndim == 1 and any(map(_NUMBER.fullmatch, array[:LEAST_SAMPLES])):
            series[key] = array
    keys, found = list(series), Found()
    for (role, joint), (at, column) in needed(naming.read(keys)).items():
        values = series[keys[at]]
        try:
            found[role, joint] = column, values if role == "joint" else values.astype(float, copy=False)
        except ValueError as error:
            if role == "velocity":  # no result rests on it
                continue
            raise InputError(f"'{keys[at]}' holds text ({str(error)[-40:]}); put a number or null there") from error
    return with_lists_spread(found)
