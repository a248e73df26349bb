"""The controller's faults, in words."""

import math

from pace.core.arrays import Floats, Mask
from pace.errors import Notice
from pace.runtime.messages import Sample

SPEED_RATIOS = (0.4, 2.5)  # of a joint's reported speed to its position's rate, between which the controller trusts it
_SPEED_UNITS = {"deg/s": 180 / math.pi, "rpm": 60 / math.tau, "turns a second": 1 / math.tau}

_FAULTS = {
    "timeout": "targets stopped arriving in time",
    "nan": "a reading or a target is not a number",
    "frozen": "the state link or an encoder is dead, since a reading repeats bit for bit",
    "position": "a joint is past its limit",
    "speed": "a joint passed its speed limit",
    "tracking": "a joint stayed far from its target",
    "emergency_stop": "the emergency stop is pressed or silent",
    "stop": "it was told to stop",
    "bad_command": "it was sent a malformed command",
    "interface": "a command could not be written to the hardware",
    "direction": "a joint moves against its torque; correct the torque's sign in the driver",
    "stuck": "a joint did not follow a nudge; check that its drive is on, and that it is free and at rest",
}


NO_HEARTBEAT = Notice("emergency_stop", _FAULTS["emergency_stop"])


def controller_fault(sample: Sample) -> Notice | None:
    """Why pace_controller is damping, in words."""
    fault, joint = sample.fault, sample.fault_joint
    if not fault:
        return None
    if fault == "velocity":
        message = wrong_speed(joint, sample.speed_ratio[list(sample.name).index(joint)]).message
    elif joint and (moved := sample.moved_joint):
        message = _wrong_response(fault, joint, moved)
    else:
        message = _FAULTS.get(fault, fault) + (f" ({joint})" if joint else "")
    return Notice(fault, f"the controller is damping: {message}", joint=joint or None)


def _wrong_response(fault: str, joint: str, moved: str) -> str:
    if moved == joint:
        return (
            f"the position of {joint} is stuck, while its speed says that it moves; check its encoder and their units"
        )
    swapped = "correct the order of the motors in the driver"
    if fault == "frozen":
        return f"{joint} was tapped, and only {moved} moved; check the encoder of {joint}, or {swapped}"
    return f"a torque for {joint} moves {moved}, so their commands are swapped; {swapped}"


def untrusted_speeds(ratios: Floats) -> Mask:
    """`ratios` are the `speed_ratio` of a sample."""
    return (ratios < SPEED_RATIOS[0]) | (ratios > SPEED_RATIOS[1])


def wrong_speed(joint: str, ratio: float) -> Notice:
    """`ratio` is of the speed that the joint reports to the rate at which its position changes."""
    unit = next((name for name, size in _SPEED_UNITS.items() if 2 / 3 < abs(ratio) / size < 3 / 2), None)
    if abs(ratio) < 0.01:
        message = f"the speed of {joint} reads zero while its position moves; make the driver report it"
    elif SPEED_RATIOS[0] < -ratio < SPEED_RATIOS[1]:
        message = (
            f"the speed of {joint} has the opposite sign to its position's motion; "
            "multiply it by -1 in the driver, or check that it is this joint's"
        )
    else:
        fix = "convert it to rad/s at the joint in the driver"
        if unit:
            factor = math.copysign(1 / _SPEED_UNITS[unit], ratio)
            fix = f"if it is in {unit}, multiply it by {factor:.5g} in the driver"
        message = f"the speed of {joint} reads {ratio:.2g} times its position's rate of change; {fix}"
    return Notice("velocity", message, joint=joint)
