"""Mirror pairs, and the directions in which joints can swing without shaking the base."""

from collections.abc import Mapping

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree

_POSITION_TOLERANCE = 0.04  # of the robot's size


def mirror_pairs(model: mujoco.MjModel) -> dict[int, tuple[int, float]]:
    """For each joint with a twin on the other side: the twin, and the sign that mirrors its motion."""
    data = tree.posed(model, model.qpos0)
    sideways = _pairs_across(model, data, axis=1)
    return sideways or _pairs_across(model, data, axis=0)


def _pairs_across(model: mujoco.MjModel, data: mujoco.MjData, axis: int) -> dict[int, tuple[int, float]]:
    joints = tree.scalar_joints(model)
    flip = np.where(np.arange(3) == axis, -1.0, 1.0)
    anchors = data.xanchor - _centre_of_mass(model, data)
    tolerance = _POSITION_TOLERANCE * np.ptp(anchors[joints], axis=0).max() + 1e-9
    chains = {joint: tree.chain(model, model.jnt_bodyid[joint]) for joint in joints}
    matches = []
    for one in joints:
        for other in joints:
            if other <= one or one in chains[other] or len(chains[one]) != len(chains[other]):
                continue
            alignment = float(data.xaxis[one] * flip @ data.xaxis[other])
            if abs(alignment) > 0.95 and model.jnt_type[one] == model.jnt_type[other]:
                # A reflection reverses a rotation, and not a translation.
                sign = np.sign(alignment) * (1 if model.jnt_type[one] == tree.SLIDE else -1)
                matches.append((one, other, float(sign)))
    gaps = np.array([anchors[other] - anchors[one] * flip for one, other, _ in matches]).reshape(-1, 3)

    def pairs_about(plane: float) -> dict[int, tuple[int, float]]:
        distances = np.linalg.norm(gaps - plane * (1 - flip), axis=1)
        pairs: dict[int, tuple[int, float]] = {}
        for at in np.argsort(distances, kind="stable")[: np.sum(distances < tolerance)]:
            one, other, sign = matches[at]
            if one not in pairs and other not in pairs:
                pairs[one], pairs[other] = (other, sign), (one, sign)
        return pairs

    # Of the planes halfway between two joints: the one with the most pairs, and then the nearest to the centre of mass.
    planes = gaps[np.linalg.norm(np.delete(gaps, axis, axis=1), axis=1) < tolerance, axis] / 2
    plane = max(sorted(set(planes.round(6).tolist()), key=abs), key=lambda at: len(pairs_about(at)), default=0.0)
    pairs = pairs_about(plane)
    # A model may put a joint anywhere on its axis, so beyond two twins it is enough that the axes mirror each other.
    for (one, other, sign), gap in zip(matches, gaps - plane * (1 - flip), strict=True):
        before, others_before = (max((at for at in chains[joint] if at < joint), default=-1) for joint in (one, other))
        follows_twins = before in pairs and pairs[before][0] == others_before
        is_free = one not in pairs and other not in pairs
        if follows_twins and is_free and np.linalg.norm(np.cross(gap, data.xaxis[other])) < tolerance:
            pairs[one], pairs[other] = (other, sign), (one, sign)
    return pairs


def _centre_of_mass(model: mujoco.MjModel, data: mujoco.MjData) -> Floats:
    """Without any scenery."""
    roots = np.unique(model.body_rootid[model.jnt_bodyid])
    return np.asarray(np.average(data.subtree_com[roots], axis=0, weights=model.body_subtreemass[roots]))


def balanced_directions(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    amplitudes: Mapping[int, float],
    pairs: Mapping[int, tuple[int, float]],
) -> dict[int, float]:
    """A sign for each joint's swing: twins mirror each other, and the pairs oppose each other.

    Mirroring cancels only the sideways force. The rest cancels when, for instance, the rear legs
    swing against the front ones.
    """

    def momentum(joint: int) -> Floats:
        body = model.jnt_bodyid[joint]
        arm = data.subtree_com[body] - data.xanchor[joint]
        motion = data.xaxis[joint] if model.jnt_type[joint] == tree.SLIDE else np.cross(data.xaxis[joint], arm)
        return np.asarray(amplitudes[joint] * model.body_subtreemass[body] * motion)

    groups = []
    for joint in amplitudes:
        twin, sign = pairs.get(joint, (joint, 1.0))
        if twin >= joint or twin not in amplitudes:
            signs = {joint: 1.0} | ({twin: sign} if twin in amplitudes else {})
            groups.append((signs, np.sum([s * momentum(j) for j, s in signs.items()], axis=0)))
    directions: dict[int, float] = {}
    total = np.zeros(3)
    for signs, push in sorted(groups, key=lambda group: -round(float(np.linalg.norm(group[1])), 6)):
        turn = -1.0 if total @ push > 1e-12 else 1.0
        total += turn * push
        directions |= {joint: turn * sign for joint, sign in signs.items()}
    return directions
