"""The URDF with the <ros2_control> tag, which names a real robot's hardware plugin and wires its joints."""

import hashlib
from xml.etree.ElementTree import canonicalize, fromstring, tostring

from pace.errors import InputError
from pace.robot.load import locate
from pace.robot.model import xacro_process
from pace.robot.model.markup import parse_xml
from pace.robot.robot import Robot
from pace.robot.settings import read_settings


def real_description(robot: Robot) -> str:
    """The URDF that names the robot's hardware plugin."""
    settings = read_settings(robot.files[-1])
    path = locate(settings.ros.description or settings.model, robot.files[-1])
    expanded = xacro_process.expand(path, settings.xacro_arguments)
    if "error" in expanded:
        raise InputError(f"xacro cannot expand {path}: {expanded['error']}")
    if parse_xml(path, expanded["xml"]).find("ros2_control") is None:
        raise InputError(
            f"{path} has no <ros2_control> tag; name the URDF that has one as ros.description in the robot file, "
            "or attach to a running controller manager with `controller_manager='NAME'`"
        )
    return str(expanded["xml"])


def description_sha256(robot: Robot) -> str | None:
    """Of the <ros2_control> tags in `ros.description`. None without one, or on a computer that lacks its package."""
    try:
        urdf = fromstring(real_description(robot)) if robot.ros.description and robot.files else None
    except InputError:
        return None
    tags = [] if urdf is None else [canonicalize(tostring(tag), strip_text=True) for tag in urdf.iter("ros2_control")]
    return hashlib.sha256("".join(tags).encode()).hexdigest() if tags else None
