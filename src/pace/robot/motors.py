"""Which joints share their motors."""

from collections.abc import Sequence

import mujoco
import numpy as np

from pace.dynamics import SharedMotors
from pace.errors import InputError, listing, suggestion
from pace.robot.model import tree
from pace.robot.robot import Joint

CLOSE = 0.4  # of the reach of what the upper joint moves


def shared_motors(
    model: mujoco.MjModel, joints: Sequence[Joint], stated: Sequence[SharedMotors]
) -> tuple[SharedMotors, ...]:
    """The stated groups, and then the pairs that could be a differential."""
    driven = {joint.name: joint for joint in joints if not joint.passive}
    taken = [name for group in stated for name in group.joints]
    for name in taken:
        if name not in driven:
            raise InputError(f"shared_motors names '{name}', which is no driven joint; {suggestion(name, driven)}")
        if taken.count(name) > 1:
            raise InputError(f"shared_motors names '{name}' in two groups; put all joints that share motors in one")
    for group in stated:
        chains = [tree.chain(model, model.joint(name).bodyid[0]) for name in group.joints]
        if not any(all(chain <= longest for chain in chains) for longest in chains):
            raise InputError(f"shared_motors groups {listing(group.joints)}, which do not follow each other in a limb")
    groups, data = list(stated), tree.posed(model, model.qpos0)
    for lower in reversed(driven.values()):
        above = sorted(tree.chain(model, model.joint(lower.name).bodyid[0]) & set(range(model.joint(lower.name).id)))
        upper = driven.get(model.joint(above[-1]).name) if above else None
        if upper and {upper.name, lower.name}.isdisjoint(taken) and _could_be_differential(model, data, upper, lower):
            groups.append(SharedMotors(joints=(upper.name, lower.name), guessed=True))
            taken += [upper.name, lower.name]
    return tuple(groups)


def _could_be_differential(model: mujoco.MjModel, data: mujoco.MjData, upper: Joint, lower: Joint) -> bool:
    """Two hinges of one strength, whose axes cross at a right angle."""
    one, other = data.joint(upper.name), data.joint(lower.name)
    if upper.sliding or lower.sliding or upper.effort_limit != lower.effort_limit or abs(one.xaxis @ other.xaxis) > 0.2:
        return False
    moved = [body for body in range(model.nbody) if one.id in tree.chain(model, body)]
    reach = 2 * np.linalg.norm(data.xipos[moved] - one.xanchor, axis=1).max()
    return bool(abs(np.cross(one.xaxis, other.xaxis) @ (other.xanchor - one.xanchor)) < CLOSE * reach)
