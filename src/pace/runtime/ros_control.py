"""What ros2_control is told about a robot."""

import math
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pace.actuator.guards import POSITION_MARGIN, TRACKING_LIMIT
from pace.core.arrays import Floats
from pace.errors import InputError, listing
from pace.robot.linear import Linearised
from pace.robot.model import tree
from pace.robot.robot import Joint, Robot

LOAD_MARGIN = 2.0  # times gravity's torque that a restrained joint keeps
LONG_TIMEOUT = 0.6  # s
IMU_BROADCASTER = "pace_imu"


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
        replace(joint, effort_limit=min(max(share * joint.effort_limit, LOAD_MARGIN * joint.load), joint.effort_limit))
        for joint in robot.joints
    )
    return replace(robot, joints=tuple(joints))


def imu_topic(robot: Robot) -> str:
    """A broadcaster turns state interfaces into a topic."""
    return f"{IMU_BROADCASTER}/imu" if robot.ros.imu_sensor else robot.ros.imu_topic


def min_inertia(robot: Robot) -> Floats:
    """For each driven joint: its torque over the acceleration that this gives to whichever joint it moves most.

    That is in the posture, with all joints free, and with no armature but the model's.
    """
    model = robot.model
    linear = Linearised.at(model, tree.posed(model, robot.posture))
    dofs, unit_scale = [model.joint(name).dofadr[0] for name in robot.driven], robot.column("unit_scale", robot.driven)
    mobility = np.abs(linear.mobility(np.array(dofs))) * unit_scale / unit_scale[:, None]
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
