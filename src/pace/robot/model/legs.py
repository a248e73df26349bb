"""Finds a model's legs, knees and feet by its shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree
from pace.robot.model.symmetry import mirror_pairs

# In lengths of the leg:
SAME_REACH = 0.2  # by which a leg may reach less far down than the longest
MAX_RISE = 0.3  # of a sprawled foot above its hip
MAX_BELLY = 0.35  # by which the trunk's parts may hang below the hips
MIN_SEGMENT = 0.15  # of a thigh and of a shank
MAX_FOOT = 0.3  # from an ankle to the tip
PARALLEL = 0.9  # the cosine between two axes


@dataclass(frozen=True, eq=False)
class Leg:
    """Joints and bodies are ids. The hip and the ankle are the joints that turn as the knee does."""

    joints: tuple[int, ...]  # with those of any linkage
    foot: int
    tip: Floats  # where the leg ends, in the foot's frame
    hip: int
    knee: int | None
    ankle: int | None
    length: float
    sprawls: bool  # at the model's zero it points outward, and not down
    wheel: bool  # its last joint turns without end, about the foot's middle


def find_legs(model: mujoco.MjModel) -> list[Leg]:
    """The limbs that reach lowest, if two or more carry one trunk. Where limbs have twins, only those can be legs."""
    data, twins = tree.posed(model, model.qpos0), mirror_pairs(model)
    chains = [tree.chain(model, body) for body in range(model.nbody)]
    central = [
        joint for joint in range(model.njnt) if twins and twins.keys().isdisjoint(chains[model.jnt_bodyid[joint]])
    ]
    reaching = []
    for limb in tree.limbs(model, central):
        links = sorted(set(model.jnt_bodyid[limb].tolist()))
        ends = [link for link in links if not any(chains[link] < chains[other] for other in links)]
        leg = _to_the_foot(model, [_leg(model, data, limb, sorted(chains[end].intersection(limb))) for end in ends])
        top = data.xanchor[limb[0], 2]
        rise = tip_of(data, leg)[2] - top
        if rise < -0.02 or (leg.knee is not None and rise < MAX_RISE * leg.length):
            reaching.append((top - leg.length, leg))
    if len(reaching) < 2:
        return []
    floor, longest = min(reaching, key=lambda entry: entry[0])
    legs = [leg for depth, leg in reaching if depth < floor + SAME_REACH * longest.length]
    drops = [(data.xanchor[leg.joints[0]] - tip_of(data, leg))[2] / leg.length for leg in legs]
    # Two limbs that point outward, and not down, are arms or fingers.
    least = 3 if any(leg.sprawls for leg in legs) or min(drops) < MIN_SEGMENT else 2
    return legs if len(legs) >= least and _carry_a_trunk(model, data, legs, chains) else []


def _to_the_foot(model: mujoco.MjModel, branches: Sequence[Leg]) -> Leg:
    """The longest branch of a limb. A linkage's rod may be as long, but has no shape to touch the ground with."""
    solid = model.body_weldid[model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) != 0]]
    long = [leg for leg in branches if leg.length >= (1 - SAME_REACH) * max(leg.length for leg in branches)]
    return max(long, key=lambda leg: (model.body_weldid[leg.foot] in solid, round(leg.length, 4)))


def tip_of(data: mujoco.MjData, leg: Leg) -> Floats:
    return np.asarray(data.xpos[leg.foot] + data.xmat[leg.foot].reshape(3, 3) @ leg.tip)


def across(vector: Floats, axis: Floats) -> Floats:
    """Its part that is square to the axis."""
    return np.asarray(vector - axis * (axis @ vector))


def _carry_a_trunk(model: mujoco.MjModel, data: mujoco.MjData, legs: Sequence[Leg], chains: Sequence[set[int]]) -> bool:
    """Arms have a body below their shoulders, and casters are far shorter than what they carry."""
    above = set().union(*(chains[leg.foot].difference(leg.joints) for leg in legs))
    root = model.body_rootid[legs[0].foot]
    heavy = (model.body_rootid == root) & (model.body_mass > 0.02 * model.body_subtreemass[root])
    heights = [data.xipos[body, 2] for body in np.flatnonzero(heavy).tolist() if chains[body] <= above]
    hips, length = min(data.xanchor[leg.joints[0], 2] for leg in legs), legs[0].length
    return bool(
        min(heights, default=hips) > hips - MAX_BELLY * length
        and np.abs(data.xipos[heavy] - data.subtree_com[root]).max(initial=0) < 6 * length
    )


def _leg(model: mujoco.MjModel, data: mujoco.MjData, limb: Sequence[int], path: Sequence[int]) -> Leg:
    """`path` has the joints from the trunk to one end of the limb."""
    anchors, axes = data.xanchor, data.xaxis
    foot, tip = _end(model, data, path[-1])
    top = anchors[path[0]]
    length = max(  # a leg that is folded at the model's zero may be longer from a later joint than from its first
        float(np.linalg.norm(anchors[bend] - anchors[start]) + np.linalg.norm(tip - anchors[bend]))
        for start, bend in combinations_with_replacement(path, 2)
    )

    def shorter_segment(joint: int, end: Floats) -> float:
        return min(float(np.linalg.norm(across(point - anchors[joint], axes[joint]))) for point in (top, end))

    def follows_a_hip(joint: int | None) -> bool:
        return joint is not None and any(abs(axes[hip] @ axes[joint]) > PARALLEL for hip in path if hip < joint)

    hinges, knee = [joint for joint in path if model.jnt_type[joint] == tree.HINGE], None
    for end in (tip, anchors[path[-1]]):  # an ankle, where there is one, says more than the tip
        segments = {joint: size for joint in hinges if (size := shorter_segment(joint, end)) > MIN_SEGMENT * length}
        best = max(segments, key=segments.__getitem__, default=knee)
        knee = knee if follows_a_hip(knee) and not follows_a_hip(best) else best
    parallel = [] if knee is None else [hinge for hinge in hinges if abs(axes[hinge] @ axes[knee]) > PARALLEL]
    hip = parallel[0] if parallel and parallel[0] != knee else path[0]
    is_wheel = (
        not model.jnt_limited[path[-1]]
        and np.linalg.norm(across(tip - anchors[path[-1]], axes[path[-1]])) < 0.02 * length
    )
    lower = [hinge for hinge in parallel if knee is not None and hinge > knee and not (is_wheel and hinge == path[-1])]
    # A bird's leg has another long segment between its knee and its foot.
    ankle = min(lower, key=lambda hinge: bool(np.linalg.norm(tip - anchors[hinge]) > MAX_FOOT * length), default=None)
    if ankle is not None and len(parallel) == parallel.index(ankle) + 1:  # a flat foot is named after its own link
        foot = foot if model.body_geomnum[foot] else int(model.jnt_bodyid[path[-1]])
    bend = anchors[path[-1] if knee is None else knee] - anchors[hip]
    sprawls = bool(np.linalg.norm(across(bend, np.array([1.0, 0, 0]))[1]) > abs(bend[2]))
    sprawls &= knee is None or bool(abs(axes[knee, 1]) < PARALLEL)  # or its segments merely lie side by side
    local = (tip - data.xpos[foot]) @ data.xmat[foot].reshape(3, 3)
    return Leg(tuple(limb), foot, local, hip, knee, ankle, length, sprawls, bool(is_wheel))


def _end(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> tuple[int, Floats]:
    """Of the bodies that are fixed to the joint's, the one that lies farthest out, and that point."""
    link, points = int(model.jnt_bodyid[joint]), []
    for body in np.flatnonzero(model.body_weldid == link).tolist():
        points.append((body, data.xpos[body]))
        for geom in np.flatnonzero(model.geom_bodyid == body):
            long = model.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_CAPSULE)
            half = data.geom_xmat[geom, 2::3] * model.geom_size[geom, 1] * long
            points += [(body, data.geom_xpos[geom] + side * half) for side in (1, -1)]
    distances = np.array([np.linalg.norm(point - data.xanchor[joint]) for _, point in points])
    beyond_centre = 2 * data.xipos[link] - data.xanchor[joint]
    if distances.max() < 1.1 * np.linalg.norm(data.xipos[link] - data.xanchor[joint]):  # nothing marks its end
        return link, beyond_centre
    outermost = [point for point, far in zip(points, distances, strict=True) if far >= 0.95 * distances.max()]
    return max(body for body, _ in outermost), points[distances.argmax()][1].copy()
