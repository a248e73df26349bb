"""A robot's gains and effort limits, as flags change them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pace.dynamics import Dynamics
from pace.errors import Notice, listing
from pace.record.gains import PerJoint, by_joint
from pace.robot import Robot


def with_drives(robot: Robot, joints: Sequence[str], kp: PerJoint, kd: PerJoint, effort_limit: PerJoint) -> Robot:
    """The robot with these values, in the order of `joints`, in place of its own."""
    changes: dict[str, dict[str, Any]] = {name: {} for name in robot.joint_names}
    for flag, given, keys in (
        ("--kp", kp, ("kp", "effective_kp")),
        ("--kd", kd, ("kd", "effective_kd")),
        ("--effort-limit", effort_limit, ("effort_limit",)),
    ):
        for name, value in by_joint(flag, given, joints).items():
            changes[name] |= dict.fromkeys(keys, value)
    return replace(robot, joints=tuple(replace(joint, **changes[joint.name]) for joint in robot.joints))


def guessed_gains(robot: Robot, joints: Sequence[str]) -> list[Notice]:
    guessed = [name for name in joints if None in (robot.joint(name).kp, robot.joint(name).kd)]
    message = f"no gains are stated for {listing(guessed, 4)}; simulated with guessed ones"
    return [Notice("guessed_gains", message)] if guessed else []


def as_fitted(robot: Robot, fit: Dynamics) -> Robot:
    """The fit's effort limits and shared motors, and its recording's gains where the robot file states none."""
    for name in (each for each in robot.driven if each in fit.joints):
        joint, (kp, kd) = robot.joint(name), next(iter(fit.gains_seen(name)), (None, None))
        stated = kp if joint.kp is None else None, kd if joint.kd is None else None
        robot = with_drives(robot, [name], *stated, fit.effort_limits().get(name))
    return with_motors_of(robot, fit)


def with_motors_of(robot: Robot, fit: Dynamics | None) -> Robot:
    """Joints that shared motors in the fit do so in every simulation of it, whatever the robot file says."""
    fitted = fit.shared_motors if fit else []
    taken = {name for group in fitted for name in group.joints}
    others = (group for group in robot.shared_motors if taken.isdisjoint(group.joints))
    return replace(robot, shared_motors=(*fitted, *others))
