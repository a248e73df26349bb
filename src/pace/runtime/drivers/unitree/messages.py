"""The state and the command of each robot, as the C structs that the firmware holds."""

from typing import Any

import numpy as np

Layout = np.dtype[np.void]
Message = np.ndarray[Any, Layout]  # one struct, with no dimensions


def _struct(package: str, name: str, /, **fields: Any) -> Layout:
    return np.dtype(list(fields.items()), align=True, metadata={"typename": f"{package}.msg.dds_.{name}_"})


_IMU = {"quaternion": "4f4", "gyroscope": "3f4", "accelerometer": "3f4", "rpy": "3f4"}
_MOTOR_STATE = {"mode": "u1", "q": "f4", "dq": "f4", "ddq": "f4", "tau_est": "f4"}
_MOTOR_COMMAND = {"mode": "u1", "q": "f4", "dq": "f4", "tau": "f4", "kp": "f4", "kd": "f4"}
_GO_HEADER = {
    "head": "2u1",
    "level_flag": "u1",
    "frame_reserve": "u1",
    "sn": "2u4",
    "version": "2u4",
    "bandwidth": "u2",
}

_GO_MOTOR = _struct(
    "unitree_go",
    "MotorState",
    **_MOTOR_STATE,
    q_raw="f4",
    dq_raw="f4",
    ddq_raw="f4",
    temperature="u1",
    lost="u4",
    reserve="2u4",
)
_GO_BATTERY = _struct(
    "unitree_go",
    "BmsState",
    version_high="u1",
    version_low="u1",
    status="u1",
    soc="u1",
    current="i4",
    cycle="u2",
    bq_ntc="2u1",
    mcu_ntc="2u1",
    cell_vol="15u2",
)
GO_STATE = _struct(
    "unitree_go",
    "LowState",
    **_GO_HEADER,
    imu_state=_struct("unitree_go", "IMUState", **_IMU, temperature="u1"),
    motor_state=(_GO_MOTOR, 20),
    bms_state=_GO_BATTERY,
    foot_force="4i2",
    foot_force_est="4i2",
    tick="u4",
    wireless_remote="40u1",
    bit_flag="u1",
    adc_reel="f4",
    temperature_ntc1="u1",
    temperature_ntc2="u1",
    power_v="f4",
    power_a="f4",
    fan_frequency="4u2",
    reserve="u4",
    crc="u4",
)
GO_COMMAND = _struct(
    "unitree_go",
    "LowCmd",
    **_GO_HEADER,
    motor_cmd=(_struct("unitree_go", "MotorCmd", **_MOTOR_COMMAND, reserve="3u4"), 20),
    bms_cmd=_struct("unitree_go", "BmsCmd", off="u1", reserve="3u1"),
    wireless_remote="40u1",
    led="12u1",
    fan="2u1",
    gpio="u1",
    reserve="u4",
    crc="u4",
)

_HG_MOTOR = _struct(
    "unitree_hg",
    "MotorState",
    **_MOTOR_STATE,
    temperature="2i2",
    vol="f4",
    sensor="2u4",
    motorstate="u4",
    reserve="4u4",
)
HG_STATE = _struct(
    "unitree_hg",
    "LowState",
    version="2u4",
    mode_pr="u1",
    mode_machine="u1",
    tick="u4",
    imu_state=_struct("unitree_hg", "IMUState", **_IMU, temperature="i2"),
    motor_state=(_HG_MOTOR, 35),
    wireless_remote="40u1",
    reserve="4u4",
    crc="u4",
)
HG_COMMAND = _struct(
    "unitree_hg",
    "LowCmd",
    mode_pr="u1",
    mode_machine="u1",
    motor_cmd=(_struct("unitree_hg", "MotorCmd", **_MOTOR_COMMAND, reserve="u4"), 35),
    reserve="4u4",
    crc="u4",
)
