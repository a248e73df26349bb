"""The small move that shows an operator which joint is which, and which way it turns."""

from collections.abc import Mapping

import numpy as np

from pace.robot import Robot
from pace.robot.model import tree

MOVE = 0.1  # rad
_WAYS = (("backward", "forward"), ("to the right", "to the left"), ("down", "up"))


def small_move(robot: Robot, name: str, position: float) -> float:
    """A signed distance that keeps away from the nearer limit, and asks for little torque."""
    joint = robot.joint(name)
    size = min(
        MOVE * joint.unit_scale, 0.4 * joint.effort_limit / joint.effective_kp, 0.2 * (joint.upper - joint.lower)
    )
    return size if joint.upper - position >= position - joint.lower else -size


def expected_motion(robot: Robot, name: str, move: float, posture: Mapping[str, float]) -> str:
    """What the model says that an onlooker sees, in the robot's own directions."""
    model, qpos = robot.model, robot.model.qpos0.copy()
    for joint in robot.joints:
        qpos[model.joint(joint.name).qposadr] = posture.get(joint.name, joint.posture)
    data, index = tree.posed(model, qpos), model.joint(name).id
    beyond = [body for body in range(model.nbody) if index in tree.chain(model, body)]
    tip = max(beyond, key=lambda body: float(np.linalg.norm(data.xipos[body] - data.xanchor[index])))
    arm, axis = data.xipos[tip] - data.xanchor[index], np.sign(move) * data.xaxis[index]
    motion = axis if robot.joint(name).sliding else np.cross(axis, arm)
    link = model.body(tip).name or "the limb's end"
    if np.linalg.norm(motion) < 0.2 * np.linalg.norm(arm) or not np.any(motion):
        along = int(np.abs(axis).argmax())
        return f"{link} turns clockwise, looking {_WAYS[along][int(axis[along] > 0)]}"
    main = [at for at in np.argsort(-np.abs(motion))[:2] if abs(motion[at]) > 0.5 * np.abs(motion).max()]
    return f"{link} moves " + " and ".join(_WAYS[at][int(motion[at] > 0)] for at in main)
