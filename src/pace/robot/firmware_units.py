"""Gains that are a servo's own numbers. They have a size in SI only once a fit has found their factors."""

from dataclasses import replace

from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.robot.effort_limits import new_effort_limits
from pace.robot.robot import Robot


def in_si(robot: Robot, fit: Dynamics | None) -> Robot:
    """With its stated gains converted by the fit's factors. They count in the units that the fit was given.

    Such servos also get the fit's effort limits, unless the robot file has stated others since.
    """
    if fit is None or robot.gain_units == "si":
        return robot
    if not fit.gain_factors:
        if robot.gain_units == "firmware" and not all(recording.get("simulated") for recording in fit.recordings):
            raise InputError("the robot file's gains are the firmware's, and the fit's are in SI; fit with this file")
        return robot
    if robot.ros.drive not in (None, "position"):
        raise InputError("the fit is of servos that run their own gains; set `drive: position` in the robot file")
    joints, limits, changed = [], fit.effort_limits(), new_effort_limits(robot, fit)
    for joint in robot.joints:
        if joint.name in limits and joint.name not in changed:
            joint = replace(joint, effort_limit=limits[joint.name])
        kp, kd = next(iter(fit.gains_seen(joint.name)), (None, None))
        if factors := fit.gain_factors.get(joint.name):
            kp = kp if joint.kp is None else factors.kp * joint.kp
            kd = kd if joint.kd is None else factors.kd_in_si(joint.kd, joint.name)
        effective_kd = joint.effective_kd if kd is None else kd
        joints.append(replace(joint, kp=kp, kd=kd, effective_kp=kp or joint.effective_kp, effective_kd=effective_kd))
    return replace(robot, joints=tuple(joints), gain_units="si")
