"""A driver for real Feetech and Dynamixel servos, on LeRobot 0.7's motor bus. docs/servos.md has the servo file.

pace check-driver --robot arm.yaml --driver examples/lerobot_driver.py:ServoBus \
    --driver-option port=/dev/ttyACM0 --driver-option servos=servos.yaml
"""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from pace.errors import InputError, UnsafeError
from pace.runtime import Reading

MAX_JUMP = 0.03  # rad between a joint and its goal when the torque comes on
# The values of Operating_Mode that follow a position, and the registers of the P and D gains.
FEETECH = (0,), "P_Coefficient", "D_Coefficient"
DYNAMIXEL = (3, 4, 5), "Position_P_Gain", "Position_D_Gain"


class Servo(NamedTuple):
    id: int
    model: str
    zero: int  # Present_Position with the joint at the model's zero
    direction: int  # 1 if Present_Position rises with the model's angle, and -1 if it falls
    p: int  # the firmware's gains
    d: int


class ServoBus:
    drive = "position"

    def __init__(self, port, servos, rate="50", limp="false"):
        from lerobot.motors import Motor, MotorNormMode, SerialMotorsBus

        stated = {joint: Servo(**entry) for joint, entry in yaml.safe_load(Path(servos).read_text()).items()}
        if wrong := [joint for joint, servo in stated.items() if servo.direction not in (1, -1)]:
            raise InputError(f"the direction of {wrong[0]} must be 1 or -1")
        if limp not in ("true", "false"):
            raise InputError(f"limp is '{limp}'; give true or false")
        self.joints, self.rate = list(stated), float(rate)
        motors = {joint: Motor(servo.id, servo.model, MotorNormMode.DEGREES) for joint, servo in stated.items()}
        self._bus = bus = SerialMotorsBus(port, motors)
        bus.connect()
        for joint, servo in stated.items():
            position_modes, p_register, d_register = DYNAMIXEL if servo.model.lower().startswith("x") else FEETECH
            if bus.read("Operating_Mode", joint) not in position_modes:
                raise UnsafeError(f"the servo of {joint} is not in position mode; set its Operating_Mode")
            if limp == "true":
                bus.write("Torque_Enable", joint, 0)
            bus.write(p_register, joint, servo.p)
            bus.write(d_register, joint, servo.d)

        resolutions = np.array([bus.resolution(servo.model) for servo in stated.values()])
        self._rad_per_count = np.array([servo.direction for servo in stated.values()]) * 2 * np.pi / resolutions
        self._zero = np.array([servo.zero for servo in stated.values()], dtype=float)
        self._range = self._get("Min_Position_Limit"), self._get("Max_Position_Limit")
        self._due, self._has_torque = time.monotonic(), False

    def read(self):
        self._due = max(self._due + 1 / self.rate, time.monotonic())
        time.sleep(max(self._due - time.monotonic(), 0))
        counts = self._get("Present_Position")
        return Reading(time.monotonic(), (counts - self._zero) * self._rad_per_count)

    def write(self, command):
        if not self._has_torque:
            self._enable_torque()
        self._set("Goal_Position", np.clip(self._zero + command.position / self._rad_per_count, *self._range))

    def close(self):
        """The servos go on holding their last goal, because without torque the robot would fall."""
        self._bus.disconnect(disable_torque=False)

    def _enable_torque(self):
        """Nothing acknowledges a sync write, so each is read back."""
        present = self._get("Present_Position")
        goal = np.clip(present, *self._range)
        self._refuse_jump(present, goal, "it is outside its servo's position limits")
        self._set("Goal_Position", goal)
        self._refuse_jump(present, self._get("Goal_Position"), "its servo kept an old goal")
        self._set("Torque_Enable", np.ones(len(self.joints)))
        if not (enabled := self._get("Torque_Enable")).all():
            raise UnsafeError(f"the servo of {self.joints[enabled.argmin()]} did not turn its torque on")
        self._has_torque = True

    def _refuse_jump(self, present, goal, reason):
        jump = np.abs((goal - present) * self._rad_per_count)
        if jump.max() > MAX_JUMP:
            raise UnsafeError(f"{self.joints[jump.argmax()]} would jump by {jump.max():.2f} rad: {reason}")

    def _get(self, register):
        """In raw counts: LeRobot's own units have their zero in the middle of the calibrated range."""
        values = self._bus.sync_read(register, normalize=False, num_retry=1)  # a lost reply costs 50 ms
        return np.array([values[joint] for joint in self.joints])

    def _set(self, register, values):
        counts = {joint: round(value) for joint, value in zip(self.joints, values.tolist(), strict=True)}
        self._bus.sync_write(register, counts, normalize=False)
