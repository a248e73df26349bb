"""A robot's gains and effort limits, as arguments change them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pace.dynamics import Dynamics
from pace.errors import Notice, listing
from pace.record.gains import PerJoint, by_joint
from pace.robot import Robot
from pace.robot.effort_limits import new_effort_limits
from pace.robot.firmware_units import in_si


def with_drives(robot: Robot, joints: Sequence[str], kp: PerJoint, kd: PerJoint, effort_limit: PerJoint) -> Robot:
    """The robot with these values, in the order of `joints`, in place of its own."""
    changes: dict[str, dict[str, Any]] = {name: {} for name in robot.joint_names}
    has_size = robot.gain_units != "firmware"
    for argument, given, keys in (
        ("kp", kp, ("kp", "effective_kp")[: 1 + has_size]),
        ("kd", kd, ("kd", "effective_kd")[: 1 + has_size]),
        ("effort_limit", effort_limit, ("effort_limit",)),
    ):
        for name, value in by_joint(argument, given, joints).items():
            changes[name] |= dict.fromkeys(keys, value)
    return replace(robot, joints=tuple(replace(joint, **changes[joint.name]) for joint in robot.joints))


def guessed_gains(robot: Robot, joints: Sequence[str]) -> list[Notice]:
    if robot.gain_units == "firmware":
        return [Notice("guessed_gains", "a firmware's gains have no size without a fit; simulated with guessed ones")]
    guessed = [name for name in joints if None in (robot.joint(name).kp, robot.joint(name).kd)]
    message = f"no gains are stated for {listing(guessed, 4)}; simulated with guessed ones"
    return [Notice("guessed_gains", message)] if guessed else []


def as_fitted(robot: Robot, fit: Dynamics) -> Robot:
    """With the fit's shared motors; and with its gains and effort limits, unless the robot file states its own."""
    robot, changed = in_si(robot, fit), new_effort_limits(robot, fit)
    for name in (name for name in robot.driven if name in fit.joints):
        joint, (kp, kd) = robot.joint(name), next(iter(fit.gains_seen(name)), (None, None))
        stated = kp if joint.kp is None else None, kd if joint.kd is None else None
        limit = None if name in changed else fit.effort_limits().get(name)
        robot = with_drives(robot, [name], *stated, limit)
    return with_motors_of(robot, fit)


def overruled_by(fit: Dynamics | None, robot: Robot) -> list[Notice]:
    """Warnings where the robot file and the fit describe different robots, and the fit's word holds."""
    if fit is None:
        return []
    notices, rate, firmware = (
        fit.model_notices(robot.model_sha256),
        fit.simulation.servo_rate,
        fit.made_from.get("firmware"),
    )
    if robot.servo_rate and robot.servo_rate != rate:
        sides = f"fit {f'{rate:g} Hz' if rate else 'none'} | robot file {robot.servo_rate:g} Hz"
        notices.append(Notice("other_rate", f"servo_rate: {sides}; a fit holds for one rate, so fit again"))
    if robot.firmware and firmware and robot.firmware != firmware:
        sides = f"fit '{firmware}' | robot file '{robot.firmware}'"
        notices.append(Notice("other_firmware", f"firmware: {sides}; a fit holds for one firmware, so fit again"))
    return notices


def with_motors_of(robot: Robot, fit: Dynamics | None) -> Robot:
    """Joints that shared motors in the fit do so in every simulation of it, whatever the robot file says."""
    fitted = fit.shared_motors if fit else []
    taken = {name for group in fitted for name in group.joints}
    others = (group for group in robot.shared_motors if taken.isdisjoint(group.joints))
    return replace(robot, shared_motors=(*fitted, *others))
