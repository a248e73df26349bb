"""What differs between the Go2 and the G1: their joints, their messages, and how they report a fault."""

from typing import Any, ClassVar, Protocol

import numpy as np

from pace.errors import InputError
from pace.runtime.drivers.unitree import messages
from pace.runtime.drivers.unitree.messages import Layout, Message

MOTOR_ON = 1
MAX_CASING, MAX_WINDING = 85, 120  # °C, at which Unitree's SDK advises to stop a G1


class Model(Protocol):
    joints: ClassVar[list[str]]  # in the order of the messages' motors
    state: ClassVar[Layout]

    def blank_command(self, state: Message) -> Message:
        """A command with no torque, for the robot that sent this state."""

    def fault(self, state: Message) -> str: ...


class Go2:
    joints: ClassVar = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
    state: ClassVar = messages.GO_STATE
    MOTOR_TIMEOUT = 0x80  # in bit_flag
    NO_POSITION, NO_VELOCITY = 2.146e9, 16000.0  # PosStopF and VelStopF

    def blank_command(self, state: Message) -> Message:
        command = np.zeros((), messages.GO_COMMAND)
        command["head"], command["level_flag"] = (0xFE, 0xEF), 0xFF
        motors = command["motor_cmd"]
        motors["mode"], motors["q"], motors["dq"] = MOTOR_ON, self.NO_POSITION, self.NO_VELOCITY
        return command

    def fault(self, state: Message) -> str:
        if state["bit_flag"] & self.MOTOR_TIMEOUT:
            return "a motor does not answer the robot's main board; restart the robot"
        motors = state["motor_state"][: len(self.joints)]
        errors, temperatures = motors["reserve"][:, 0], motors["temperature"].view(np.int8)
        return _error(self.joints, errors) or _heat(self.joints, temperatures, MAX_CASING, "motor")


class G1:
    _LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
    _WAIST = ("yaw", "roll", "pitch")
    _ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
    joints: ClassVar = [
        f"{limb}_{part}_joint"
        for limb, parts in (("left", _LEG), ("right", _LEG), ("waist", _WAIST), ("left", _ARM), ("right", _ARM))
        for part in parts
    ]
    state: ClassVar = messages.HG_STATE
    FEWER_JOINTS = (
        1,
        3,
        4,
        6,
        9,
        10,
        12,
        14,
        16,
    )  # the mode_machine of those with 23 joints, a locked waist or no legs
    PITCH_AND_ROLL = 0  # the mode_pr in which ankles and waist count as the model's joints, and not as their motors

    def blank_command(self, state: Message) -> Message:
        if state["mode_machine"] in self.FEWER_JOINTS:
            raise InputError(
                f"this G1 is of machine type {state['mode_machine']}, which lacks some of the 29 joints; "
                "the driver runs only a G1 with all of them, and with its waist unlocked"
            )
        command = np.zeros((), messages.HG_COMMAND)
        command["mode_pr"], command["mode_machine"] = self.PITCH_AND_ROLL, state["mode_machine"]
        command["motor_cmd"]["mode"][: len(self.joints)] = MOTOR_ON
        return command

    def fault(self, state: Message) -> str:
        if state["mode_pr"] != self.PITCH_AND_ROLL:
            return "the ankles and the waist report their motors' angles, and not pitch and roll; restart the robot"
        motors = state["motor_state"][: len(self.joints)]
        casing, winding = motors["temperature"].T
        return (
            _error(self.joints, motors["motorstate"])
            or _heat(self.joints, casing, MAX_CASING, "casing")
            or _heat(self.joints, winding, MAX_WINDING, "winding")
        )


MODELS: dict[str, Model] = {"go2": Go2(), "g1": G1()}


def _error(joints: list[str], words: np.ndarray[Any, Any]) -> str:
    if word := words[worst := words.argmax()]:
        return f"the motor of {joints[worst]} reports the error {word:#x}; Unitree's app says what it means"
    return ""


def _heat(joints: list[str], temperatures: np.ndarray[Any, Any], limit: int, part: str) -> str:
    if (hottest := temperatures[worst := temperatures.argmax()]) > limit:
        return f"the {part} of {joints[worst]} is at {hottest} °C (limit {limit}); let it cool"
    return ""
