"""The IMU's columns of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError
from pace.record.formats.table_header import Column
from pace.record.imu import ImuLog
from pace.record.units import TIME_UNITS

_TO_SI = {"deg/s": np.pi / 180, "g": 9.80665}


def imu_columns(data: Mapping[tuple[str, str], Any], columns: Mapping[tuple[str, str], Column]) -> ImuLog | None:
    """Both mappings go by role and axis."""

    def sensor(role: str) -> Floats | None:
        keys = [(role, axis) for axis in "xyz"]
        if not any(key in data for key in keys):
            return None
        if lacking := [axis for _, axis in keys if (role, axis) not in data]:
            raise InputError(f"it has columns of an IMU's {role}, but none for {lacking[0]}; add it, or use --imu none")
        return np.column_stack([data[key] * _TO_SI.get(columns[key].unit or "", 1) for key in keys])

    gyro, accel, time = sensor("gyro"), sensor("accel"), data.get(("imu_time", ""))
    if time is not None and (unit := columns["imu_time", ""].unit) in TIME_UNITS:
        time = time * TIME_UNITS[unit] / TIME_UNITS.get(columns["time", ""].unit or "s", 1)
    return None if gyro is None and accel is None else ImuLog(gyro, accel, time)
