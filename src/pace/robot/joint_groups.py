"""Joints that have the same drive, and links that are the same part."""

from collections.abc import Callable, Sequence

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.robot import links
from pace.robot.model import tree
from pace.robot.robot import Robot

SAME = 0.01  # the share by which two drawings of one part may differ


def same_drives(robot: Robot, joints: Sequence[str]) -> list[Ints]:
    """Groups of columns: twins, and joints with the same limits of effort and speed."""

    def same_group(one: int, other: int) -> bool:
        first, second = robot.joint(joints[one]), robot.joint(joints[other])
        ratings = {(joint.sliding, joint.effort_limit, joint.velocity_limit) for joint in (first, second)}
        return first.mirror == second.name or (len(ratings) == 1 and bool(np.isfinite(first.effort_limit)))

    return _grouped(len(joints), same_group)


def servo_kinds(robot: Robot, joints: Sequence[str]) -> list[Ints]:
    """Every column, in groups with the same limits of effort and speed, or the same lack of them."""
    ratings = [(joint.sliding, joint.effort_limit, joint.velocity_limit) for joint in map(robot.joint, joints)]
    return [np.flatnonzero([rating == kind for rating in ratings]) for kind in dict.fromkeys(ratings)]


def same_links(robot: Robot, joints: Sequence[str]) -> list[tuple[Ints, Floats]]:
    """Groups of columns, each with `(joints, 3)` signs: −1 along an axis of a link that mirrors the first."""
    model, parts = robot.model, links.of_joints(robot.model, joints)
    depths = [len(tree.chain(model, model.joint(name).bodyid[0])) for name in joints]
    shapes = np.column_stack([parts.mass, np.linalg.eigvalsh(parts.inertia)])
    reach = SAME * np.linalg.norm(parts.centre, axis=1)

    def same_group(one: int, other: int) -> bool:
        apart = np.abs(np.abs(parts.centre[one]) - np.abs(parts.centre[other])).max()
        return depths[one] == depths[other] and apart <= reach[one] and np.allclose(shapes[one], shapes[other], SAME, 0)

    def signs(group: Ints) -> Floats:
        """Where the centre lies in a plane of the link, a link across the robot is taken for a mirror image."""
        data, centres = tree.posed(model, model.qpos0), parts.centre[group]
        leftward = np.array([data.xmat[model.joint(joints[at]).bodyid[0]][3:6] for at in group])
        across = np.array([robot.leftward(joints[at]) * robot.leftward(joints[group[0]]) < 0 for at in group])
        by_side = np.where(across[:, None] & (np.abs(leftward) > 0.9), -1.0, 1.0)
        return np.where(np.abs(centres[0]) > reach[group[0]], np.sign(centres * centres[0]), by_side)

    return [(group, signs(group)) for group in _grouped(len(joints), same_group)]


def _grouped(count: int, same_group: Callable[[int, int], bool]) -> list[Ints]:
    groups: list[list[int]] = []
    for column in range(count):
        if group := next((group for group in groups if any(same_group(member, column) for member in group)), None):
            group.append(column)
        else:
            groups.append([column])
    return [np.array(group) for group in groups if len(group) > 1]
