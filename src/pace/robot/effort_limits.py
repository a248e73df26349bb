"""Which effort limits hold, where a robot file and a fit both have one."""

import math

from pace.dynamics import Dynamics
from pace.robot.robot import Robot
from pace.robot.settings import JointSettings


def new_effort_limits(robot: Robot, fit: Dynamics) -> list[str]:
    """The joints for which the robot file states another one than it did for the fit."""
    then = (fit.made_from.get("robot_snapshot") or {}).get("settings", {}).get("joints", {})
    return [
        name
        for name, fitted in fit.effort_limits().items()
        if (stated := (robot.made_from[1].joints.get(name) or JointSettings()).effort_limit)
        and not math.isclose(stated, fitted, rel_tol=1e-3)
        and not math.isclose(stated, then.get(name, {}).get("effort_limit") or fitted, rel_tol=1e-3)
    ]
