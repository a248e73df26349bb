"""What ros2_control is told about a robot."""

import math
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import InputError, Notice, listing
from pace.robot.model import tree
from pace.robot.robot import Joint, Robot

POSITION_MARGIN = 0.1  # rad past a limit at which a guard trips
TRACKING_LIMIT = 1.0  # rad
SPEED_TIME, TRACKING_TIME = 0.01, 0.5  # s for which the controller bears too much speed, and too much error
LOAD_MARGIN = 2.0  # times gravity's torque that a restrained joint keeps
LONG_TIMEOUT = 0.6  # s
IMU_BROADCASTER = "pace_imu"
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
    "direction": "a joint moves against its torque; correct the torque's sign in the hardware plugin",
    "stuck": "a joint did not follow a nudge; check that its drive is on, and that it is free and at rest",
}


NO_HEARTBEAT = Notice("emergency_stop", _FAULTS["emergency_stop"])


def controller_fault(sample: Any) -> Notice | None:
    """Why pace_controller is damping, in words. `sample` has the fields of pace_msgs/Sample."""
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
    swapped = "correct the order of the motors in the hardware plugin"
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
        message = f"the speed of {joint} reads zero while its position moves; make the hardware plugin report it"
    elif SPEED_RATIOS[0] < -ratio < SPEED_RATIOS[1]:
        message = (
            f"the speed of {joint} has the opposite sign to its position's motion; "
            "multiply it by -1 in the hardware plugin, or check that it is this joint's"
        )
    else:
        fix = "convert it to rad/s at the joint in the hardware plugin"
        if unit:
            factor = math.copysign(1 / _SPEED_UNITS[unit], ratio)
            fix = f"if it is in {unit}, multiply it by {factor:.5g} in the hardware plugin"
        message = f"the speed of {joint} reads {ratio:.2g} times its position's rate of change; {fix}"
    return Notice("velocity", message, joint=joint)


def damping_gain(joint: Joint) -> float:
    """kd of a joint that is left limp."""
    return joint.effective_kd or 0.02 * joint.effective_kp


def require_stated_drives(robot: Robot, real: bool) -> None:
    """A real robot never moves on guessed gains, or on a guessed kind of drive."""
    lacking = {
        "effort_limit": [name for name in robot.driven if math.isinf(robot.joint(name).effort_limit)],
        **{
            key: [name for name in robot.driven if real and getattr(robot.joint(name), key) is None]
            for key in ["kp", "kd"]
        },
    }
    for key, joints in lacking.items():
        if joints:
            raise InputError(f"{key} is not stated for {listing(joints, 4)}; fill it in, in a file from `pace init`")
    if real and robot.ros.controller == "pace" and robot.ros.drive is None:
        raise InputError(
            "ros.drive is not stated; set it to what the hardware plugin takes (effort, gains or position), "
            "and delete any FILL IN comment on that line"
        )


def confined(robot: Robot) -> Robot:
    """With every ROS name made relative, so that a simulation in its namespace cannot reach the real robot."""
    keys = ["controller_name", *(key for key in type(robot.ros).model_fields if key.endswith("_topic"))]
    names = {key: name.lstrip("/") for key in keys if (name := getattr(robot.ros, key))}
    return replace(robot, ros=robot.ros.model_copy(update=names | {"imu_sensor": None}))


def with_long_timeouts(robot: Robot) -> Robot:
    """For a simulation behind a stock controller, whose stamps do not tell a busy computer from a silent robot."""
    keys = ("command_timeout", "heartbeat_timeout", "sensor_timeout")
    longer = {key: max(getattr(robot.ros, key), LONG_TIMEOUT) for key in keys}
    return replace(robot, ros=robot.ros.model_copy(update=longer))


def restrained(robot: Robot, share: float) -> Robot:
    """With this share of each effort limit, or with what the joint needs to carry its limb."""
    joints = (
        replace(each, effort_limit=min(max(share * each.effort_limit, LOAD_MARGIN * each.load), each.effort_limit))
        for each in robot.joints
    )
    return replace(robot, joints=tuple(joints))


def imu_topic(robot: Robot) -> str:
    """A broadcaster turns state interfaces into a topic."""
    return f"{IMU_BROADCASTER}/imu" if robot.ros.imu_sensor else robot.ros.imu_topic


def min_inertia(robot: Robot) -> Floats:
    """For each driven joint: its torque over the acceleration that this gives to whichever joint it moves most.

    That is in the posture, with all joints free, and with no armature but the model's.
    """
    model, qpos = robot.model, robot.model.qpos0.copy()
    for joint in robot.joints:
        qpos[model.joint(joint.name).qposadr] = joint.posture
    mass = tree.link_inertia(model, tree.posed(model, qpos)) + np.diag(model.dof_armature)
    dofs, unit_scale = [model.joint(name).dofadr[0] for name in robot.driven], robot.column("unit_scale", robot.driven)
    mobility = np.abs(np.linalg.inv(mass)[np.ix_(dofs, dofs)]) * unit_scale / unit_scale[:, None]
    return np.asarray(1 / mobility.max(axis=0))


def controller_parameters(robot: Robot) -> dict[str, Any]:
    """The parameters of pace_controller, under their dotted names."""
    ros = robot.ros
    interfaces = ros.interfaces.model_dump()
    usual = [ros.interfaces.velocity, ros.interfaces.effort] if ros.drive == "gains" else []
    # A parameter file cannot hold an empty list.
    interfaces["zeroed"] = (usual if ros.interfaces.zeroed is None else ros.interfaces.zeroed) or [""]
    parameters: dict[str, Any] = {
        "joints": list(robot.driven),
        "drive": ros.effective_drive,
        "command_timeout": ros.command_timeout,
        "heartbeat_timeout": ros.heartbeat_timeout,
        "frozen_timeout": ros.sensor_timeout,
        **{f"interfaces.{role}": name for role, name in interfaces.items()},
    }
    for joint, inertia in zip(map(robot.joint, robot.driven), min_inertia(robot), strict=True):
        values = {
            "inertia": inertia,
            "kp": joint.effective_kp,
            "kd": joint.effective_kd,
            "damping": damping_gain(joint),
            "band": robot.protection_band * joint.unit_scale,
            "position_margin": POSITION_MARGIN * joint.unit_scale,
            "tracking_limit": TRACKING_LIMIT * joint.unit_scale,
        }
        for key in ("lower", "upper", "effort_limit", "velocity_limit", "no_load_speed", "stall_torque"):
            values[key] = getattr(joint, key)
        parameters |= {f"settings.{joint.name}.{key}": float(x) for key, x in values.items() if math.isfinite(x)}
    return parameters


def simulated_description(robot: Robot, simulator: str, lockstep: bool = True) -> str:
    """A URDF that hands the driven joints to the simulator's plugin. It has no geometry: the simulator has that."""
    urdf = Element("robot", name="simulated")
    SubElement(urdf, "link", name="base")
    system = SubElement(urdf, "ros2_control", name="simulator", type="system")
    hardware = SubElement(system, "hardware")
    SubElement(hardware, "plugin").text = "pace_controller/TopicHardware"
    SubElement(hardware, "param", name="simulator").text = simulator
    SubElement(hardware, "param", name="lockstep").text = str(lockstep).lower()
    if robot.ros.controller == "pace" and robot.ros.drive == "position":
        SubElement(hardware, "param", name="position_starts_at_zero").text = "true"
    for number, name in enumerate(robot.driven):
        SubElement(urdf, "link", name=f"link_{number}")
        joint = SubElement(urdf, "joint", name=name, type="continuous")
        SubElement(joint, "parent", link="base")
        SubElement(joint, "child", link=f"link_{number}")
        interfaces = SubElement(system, "joint", name=name)
        for interface in ("position", "velocity", "effort", "kp", "kd"):
            SubElement(interfaces, "command_interface", name=interface)
        for interface in ("position", "velocity", "effort"):
            SubElement(interfaces, "state_interface", name=interface)
    return tostring(urdf, "unicode")
