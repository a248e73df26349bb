"""A policy under the gains, limits and latency of a robot file, where those differ from its own."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pace.errors import InputError, Notice, listing
from pace.policy.policy import LIMITS, Policy
from pace.robot import Robot
from pace.robot.firmware_units import in_si

TOLERANCE = 1e-3


def require_same_joints(policy: Policy, robot: Robot) -> None:
    for name in policy.metadata.joints:
        robot.joint(name)
    if set(robot.driven) != set(policy.metadata.joints):
        raise InputError("the robot's driven joints are not the policy's; give the robot that it was trained for")


def require_feet(robot: Robot, feet: Sequence[str]) -> None:
    """`feet` are those whose contact a policy observes."""
    if unknown := [foot for foot in feet if foot not in robot.feet]:
        raise InputError(
            f"the policy observes the contact of '{unknown[0]}', and the robot's feet are {listing(robot.feet)}; "
            "use those names in the policy's description, or state `feet` in the robot file"
        )


def with_settings_of(policy: Policy, robot: Robot | None) -> tuple[Policy, list[Notice]]:
    """Also returns each difference, with both sides. Where the robot has no value, the policy's stays."""
    if robot is None:
        return policy, []
    require_same_joints(policy, robot)
    about, differences = policy.metadata, []
    robot = in_si(robot, about.dynamics)
    columns: dict[str, list[float | None]] = {"kp": [*about.kp], "kd": [*about.kd], **about.limits}
    for key, own in columns.items():
        if key in ("kp", "kd") and robot.gain_units == "firmware":
            continue
        stated = zip(own, robot.column(key, about.joints).tolist(), strict=True)
        columns[key] = [theirs if math.isfinite(theirs) else ours for ours, theirs in stated]
        if sides := both_sides(key, about.joints, own, columns[key], "robot file"):
            differences.append(Notice("gains" if key in ("kp", "kd") else "limits", sides))
    # A deployment holds its targets back until they are as late as in training.
    latency = max(robot.policy_latency, about.policy_latency)
    if not _same(latency, about.policy_latency):
        sides = f"policy {about.policy_latency * 1e3:g} ms | robot file {latency * 1e3:g} ms"
        differences.append(Notice("latency", f"policy_latency: {sides}"))
    changes = {"kp": columns["kp"], "kd": columns["kd"], "limits": {key: columns[key] for key in LIMITS}}
    return replace(policy, metadata=about.model_copy(update=changes | {"policy_latency": latency})), differences


def both_sides(
    key: str, joints: list[str], ours: Sequence[float | None], theirs: Sequence[float | None], side: str
) -> str:
    """The first joint on which the policy's values and the other `side`'s differ; empty if there is none."""
    if not (wrong := [sides for sides in zip(joints, ours, theirs, strict=True) if not _same(*sides[1:])]):
        return ""
    joint, *values = wrong[0]
    here, there = ("none" if value is None else f"{value:g}" for value in values)
    more = f" and {len(wrong) - 1} more" if len(wrong) > 1 else ""
    return f"{key} of {joint}{more}: policy {here} | {side} {there}"


def _same(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-6)
