"""The ropes that a robot hangs on."""

import numpy as np

from pace.robot.model import tree
from pace.robot.robot import Robot
from pace.robot.settings import Rope

ABOVE, APART = 0.15, 0.25  # of the robot's size: guessed knots above its centre of mass, and to either side of it


def ropes(robot: Robot) -> tuple[Rope, ...]:
    """The stated ones, or else two on the base: in line on a long robot, and side by side on a tall one."""
    if robot.ropes:
        return robot.ropes
    data = tree.posed(robot.model, robot.posture)
    base, extent = data.body(robot.base), np.ptp(data.xipos[robot.model.body_rootid == robot.base], axis=0)
    to_base = base.xmat.reshape(3, 3).T
    level = tree.rotation(tree.quaternion(robot.base_rpy))
    along = np.eye(3)[int(extent[1] > extent[0] or extent[2] > extent[0])]
    knots = (level.T @ (extent.max() * (ABOVE * np.eye(3)[2] + side * APART * along)) for side in (1, -1))
    return tuple(Rope(at=tuple((to_base @ (base.subtree_com - base.xpos) + knot).round(3))) for knot in knots)


def carrying_joints(robot: Robot) -> set[str]:
    """Those of the limbs that a rope is tied to."""
    model = robot.model
    pulled = set().union(*(tree.chain(model, model.body(rope.body).id) for rope in robot.ropes if rope.body))
    return {model.joint(joint).name for limb in tree.limbs(model) if pulled.intersection(limb) for joint in limb}
