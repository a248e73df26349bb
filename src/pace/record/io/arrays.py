"""Finds a recording among named arrays: by the usual keys, or else as the columns of a table."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.record.check import MIN_SAMPLES, Log, as_numbers
from pace.record.imu import ImuLog
from pace.record.io.headings import FOR_A_POLICY, LIST
from pace.record.io.lerobot import ACTION, STATE, time_across_episodes
from pace.record.io.mapping import Found, needed, to_log, with_lists_spread
from pace.record.io.naming import Naming, matching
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
    "twist": "twist cmd_vel velocity_command velocity_commands",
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
_ABOUT_THE_RUN = (
    "parked",
    "payload",
    "servo_rate",
    "integrator",
    "imu",
    "firmware",
    "simulated",
    "ground_truth",
    "holdout",
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def log_of_arrays(content: Mapping[str, Any], naming: Naming) -> Log:
    log, groups = _found_in(_unwrapped(content), naming), {key.partition("/")[0] for key in content}
    is_of_a_servo = groups & {"entries", "real_data"} and groups & {"motor", "actuator_id"}  # from bam or ktune
    if log.kp is not None and (is_of_a_servo or str(content.get("gain_units")) == "firmware"):
        return replace(log, gain_units="firmware")
    return log


def _found_in(arrays: dict[str, Any], naming: Naming) -> Log:
    notices = naming.unmatched(list(arrays))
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
            {
                str(name): float(number)
                for name, number in zip(*(np.ravel(keyed.get(key, [])) for key in keys), strict=True)
            }
            for keys in (("parked_joints", "parked_position"), ("payload_bodies", "payload_mass"))
        )
        ground_truth = (
            Dynamics.model_validate_json(str(keyed["hidden"])) if {"hidden", "pace_version"} <= {*keyed} else None
        )
    except (ValueError, TypeError) as error:
        raise InputError("its parked_joints, payload_bodies or hidden dynamics are damaged; save it again") from error
    has_imu = imu["gyro"] is not None or imu["accel"] is not None
    log = Log(
        **found,
        commands=Commands(keyed["command_time"], keyed.get("command_target", ())) if "command_time" in keyed else None,
        parked={name: angle for name, angle in parked.items() if np.isfinite(angle)},
        payload={name: mass for name, mass in payload.items() if np.isfinite(mass)},
        integrator=str(keyed.get("integrator")),
        imu=ImuLog(**imu, frame=str(keyed.get("imu_frame", ""))) if has_imu else None,
        firmware=str(keyed.get("firmware", "")),
        simulated=str(keyed.get("simulated")) == "True",
        ground_truth=ground_truth,
        angle_unit="rad" if "pace_version" in keyed else None,
        notices=notices,
    )
    if not matching(list(arrays), [*naming.target, *naming.position, *naming.time]):
        return log
    # The arguments choose the series. What the file says of the robot and the rig holds all the same.
    chosen = to_log(as_columns(arrays, naming), list(arrays))
    kept = {key: getattr(log, key) for key in _ABOUT_THE_RUN if getattr(log, key) is not None}
    return replace(chosen, **kept, notices=[*notices, *chosen.notices])


def _unwrapped(content: Mapping[str, Any]) -> dict[str, Any]:
    """Without the path to the group that has the time, and with the habits of bam, ktune and LeRobot undone."""
    has_real_data = any(key.startswith("real_data/") for key in content)
    arrays = {key: value for key, value in content.items() if not (has_real_data and key.startswith("sim_data/"))}
    series = [
        key
        for key, array in arrays.items()
        if isinstance(array, list | np.ndarray) and np.iterable(array) and len(array)
    ]
    leaves = Naming().read([key.rpartition("/")[2] for key in series])
    times = [key for key, leaf in zip(series, leaves, strict=True) if leaf.role == "time"]
    arrays |= {
        key: [moment.timestamp() for moment in arrays[key]] for key in times if {*map(type, arrays[key])} == {datetime}
    }
    group = times[0][: times[0].rfind("/") + 1] if len(times) == 1 else ""
    arrays |= {key.removeprefix(group): arrays.pop(key) for key in list(arrays) if key.startswith(group)}
    if {"timestamp", ACTION, STATE} <= {*series}:
        arrays |= {"time": time_across_episodes(arrays), "target": arrays[ACTION], "position": arrays[STATE]}
    return arrays


def as_columns(content: Mapping[str, Any], naming: Naming) -> Found:
    """Of the single numbers, only gains count. A series runs along its longer axis."""
    arrays, series = dict[str, Any](), dict[str, Any]()
    for key, value in content.items():
        with suppress(ValueError):  # its rows differ in length
            arrays[key] = np.asarray(value).squeeze()
    lengths = {
        len(array) for array in arrays.values() if array.ndim and array.dtype.kind == "f" and len(array) >= MIN_SAMPLES
    }
    for key, array in arrays.items():
        leaf = key.rpartition("/")[2].lower()
        if array.dtype.kind in "OSU" and array.ndim and leaf in ("joint", "name", *_KEYS["joints"].split()):
            by_row = leaf in ("joint", "name") and len(array) in lengths
            series["joint"] = array if by_row or array.ndim == 2 else array[None]
        elif array.dtype.kind in "biuf" and array.ndim < 3 and (array.size > 1 or leaf in ("kp", "kd")):
            series[key + LIST * (array.ndim == 2)] = as_numbers(key, array.T if array.shape < array.T.shape else array)
        elif array.dtype.kind == "U" and array.ndim == 1 and any(map(_NUMBER.fullmatch, array[:MIN_SAMPLES])):
            series[key] = array
    keys, found = list(series), Found()
    for (role, joint), (at, column) in needed(naming.read(keys)).items():
        values = series[keys[at]]
        try:
            found[role, joint] = column, values if role == "joint" else values.astype(float, copy=False)
        except ValueError as error:
            if role in FOR_A_POLICY:
                continue
            raise InputError(f"'{keys[at]}' holds text ({str(error)[-40:]}); put a number or null there") from error
    return with_lists_spread(found)
