"""Solves for a stance: bent knees, level feet under the hips, and the weight over the feet."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.core.bounded import minimise_quadratic
from pace.core.constants import GRAVITY
from pace.robot.model import tree
from pace.robot.model.legs import Leg, across, tip_of
from pace.robot.model.soles import has_flat_feet, sole_of, with_level_soles
from pace.robot.model.symmetry import mirror_pairs

BIPED_BEND, BEND = 0.6, 1.4  # rad of a knee, from straight
ROOM = 0.1  # of a joint's range, kept to each limit if that is no more than 0.15 rad
MAX_LOAD = 0.35  # of a knee's effort limit; past this the legs straighten
TOWARD_KNEE = 0.2  # of the way from hip to knee, under which a foot stands: it moves the other way as the knee gives
PUSH = 0.5  # the force along the ground that a foot must bear, in shares of its weight
# Each aim's weight. Distances are in lengths of the leg.
LEVEL, BALANCED, UNDER_THE_HIP, BENT, UNCHANGED = 100.0, 10.0, 1.0, 3.0, 0.03


@dataclass(frozen=True)
class Ranges:
    """For each joint of the model. One whose posture is stated has that as both ends."""

    lower: Floats
    upper: Floats
    effort: Floats


def solve_stance(model: mujoco.MjModel, legs: Sequence[Leg], qpos: Floats, ranges: Ranges) -> Floats | None:
    """`qpos` with its legs in a stance, or None if they have none within their ranges."""
    if any(leg.knee is None for leg in legs) or len({model.body_rootid[leg.foot] for leg in legs}) != 1:
        return None
    knees = [leg.knee for leg in legs]
    for share in (1.0, 0.8, 0.6, 0.45):
        aims = _Aims(model, legs, ranges, qpos, share * (BIPED_BEND if len(legs) == 2 else BEND))
        stance = aims.solve(qpos)
        loads = standing_loads(model, tree.posed(model, stance), legs, 0)
        if all(loads[knee] < MAX_LOAD * ranges.effort[knee] for knee in knees if knee is not None):
            break
    return stance if aims.are_met(stance) else None


def standing_loads(
    model: mujoco.MjModel, data: mujoco.MjData, legs: Sequence[Leg], push: float = PUSH
) -> dict[int, float]:
    """The most torque on each joint of a leg, with its share of the weight anywhere on its sole, and that push."""
    weight = model.body_subtreemass[list({model.body_rootid[leg.foot] for leg in legs})].sum() * GRAVITY / len(legs)
    loads, jacobian = dict[int, float](), np.zeros((3, model.nv))
    for leg in legs:
        levers = []
        for point in sole_of(model, data, leg.foot) if has_flat_feet(legs) and push else [tip_of(data, leg)]:
            mujoco.mj_jac(model, data, jacobian, None, point, leg.foot)
            levers.append(np.abs(jacobian[2]) + push * np.linalg.norm(jacobian[:2], axis=0))
        loads |= {joint: float(weight * np.max(levers, axis=0)[model.jnt_dofadr[joint]]) for joint in leg.joints}
    return loads


class _Aims:
    """The base stays as the model has it, and a foot with an ankle stays turned as `with_level_soles` has it."""

    def __init__(self, model: mujoco.MjModel, legs: Sequence[Leg], ranges: Ranges, start: Floats, bend: float) -> None:
        self._model, self._legs, self._data = model, legs, tree.posed(model, with_level_soles(model, legs))
        data, self._joints = (
            self._data,
            [joint for leg in legs for joint in leg.joints if joint in tree.scalar_joints(model)],
        )
        room = np.minimum(ROOM * (ranges.upper - ranges.lower), 0.15)
        zero = model.qpos0[model.jnt_qposadr].clip(ranges.lower, ranges.upper)
        self._low, self._high = np.minimum(ranges.lower + room, zero), np.maximum(ranges.upper - room, zero)
        self._feet, self._size = [leg.foot for leg in legs], legs[0].length
        self._turned = data.xmat[self._feet].reshape(-1, 3, 3).copy()
        self._flat = np.array([leg.ankle is not None for leg in legs])
        points = np.array([self._middle_of_sole(leg) if has_flat_feet(legs) else tip_of(data, leg) for leg in legs])
        self._points = np.einsum("fi,fij->fj", points - data.xpos[self._feet], self._turned)
        self._sideways = np.array([data.xaxis[leg.knee] for leg in legs])
        self._above = [leg.knee if leg.sprawls else leg.hip for leg in legs]
        self._track = ((points - data.xanchor[self._above]) * self._sideways).sum(axis=1)
        self._forward = np.cross(self._sideways[0], [0, 0, 1]) if not legs[0].sprawls else np.array([1.0, 0, 0])
        self._knees = {leg.knee: self._knee_angle(leg, points.mean(axis=0), start, bend) for leg in legs}
        self._balance, self._toward_knee = (BALANCED, 0.0) if len(legs) == 2 else (0.3 * UNDER_THE_HIP, TOWARD_KNEE)

    def _middle_of_sole(self, leg: Leg) -> Floats:
        sole = sole_of(self._model, self._data, leg.foot)
        return np.append((sole.min(axis=0) + sole.max(axis=0))[:2] / 2, sole[:, 2].min())

    def _knee_angle(self, leg: Leg, middle: Floats, start: Floats, bend: float) -> float:
        """To the side that its range allows, and else to the one to which it has been posed at the `start`.

        Given neither, a biped's knees point to its toes, and others' inward.
        """
        data, zero = self._data, self._model.qpos0[self._model.jnt_qposadr[leg.knee]]
        knee, axis = data.xanchor[leg.knee], data.xaxis[leg.knee]
        end = tip_of(data, leg) if leg.ankle is None else data.xanchor[leg.ankle]
        thigh, shank = across(knee - data.xanchor[leg.hip], axis), across(end - knee, axis)
        straight = zero - np.arctan2(np.cross(thigh, shank) @ axis, thigh @ shank)
        if leg.sprawls:
            wanted = np.array([0, 0, -1.0])
        elif len(self._legs) == 2:
            wanted = np.array([-1.0, 0, 0]) if leg.ankle is None else end - self._middle_of_sole(leg) - [1e-3, 0, 0]
        else:
            wanted = (knee - middle + 1e-3) * [1, 1, 0]
        way = 1 if np.cross(axis, thigh) @ wanted > 0 else -1  # the one that moves the foot as wanted
        if (posed := start[self._model.jnt_qposadr[leg.knee]]) != zero and abs(posed - straight) > bend / 2:
            way = int(np.sign(np.sin(posed - straight)))
        angles = np.array(
            [straight + side * bend + turn for turn in (0, 2 * np.pi, -2 * np.pi) for side in (way, -way)]
        )
        possible = angles.clip(self._low[leg.knee], self._high[leg.knee])
        return float(possible[np.round(np.abs(possible - angles) / (0.5 * bend)).argmin()])

    def solve(self, start: Floats) -> Floats:
        model, joints = self._model, self._joints
        at, low, high, qpos = model.jnt_qposadr[joints], self._low[joints], self._high[joints], start.copy()
        qpos[at] = neutral = model.qpos0[at].clip(low, high)
        qpos[model.jnt_qposadr[list(self._knees)]] = list(self._knees.values())
        nudges = 1e-6 * np.eye(model.nq)[at]
        for _ in range(40):
            errors = self._errors(qpos)
            jacobian = np.array([self._errors(qpos + nudge) - errors for nudge in nudges]) / 1e-6
            hessian = jacobian @ jacobian.T + (UNCHANGED**2 + 1e-3) * np.eye(len(at))
            gradient = jacobian @ errors + UNCHANGED**2 * (qpos[at] - neutral)
            step = minimise_quadratic(hessian, gradient, (low - qpos[at]).clip(-0.3, 0), (high - qpos[at]).clip(0, 0.3))
            qpos[at] += step
            if np.abs(step).max() < 1e-4:
                break
        for joint, (twin, sign) in mirror_pairs(model).items():
            one, other = model.jnt_qposadr[[joint, twin]]
            if (
                joint in joints
                and low[joints.index(joint)] < high[joints.index(joint)]
                and abs(qpos[one] - sign * qpos[other]) < 0.02
            ):
                qpos[one] = sign * qpos[other]
        qpos[at] = (qpos[at].round(3) + 0.0).clip(low, high)
        return qpos

    def are_met(self, qpos: Floats) -> bool:
        points, tilts, off_balance = self._measure(qpos)
        hips = self._data.xanchor[[leg.hip for leg in self._legs], 2]
        level = np.ptp(points[:, 2]) < 0.01 * self._size and np.abs(tilts).max() < 0.02
        support = max(0.2 * self._size, 0.4 * float(np.ptp(points @ self._forward)))
        return bool(level and abs(off_balance) < support and (hips - points[:, 2]).min() > 0.25 * self._size)

    def _measure(self, qpos: Floats) -> tuple[Floats, Floats, float]:
        """Where the feet are, how far they have turned, and how far ahead of them the weight is."""
        model, data = self._model, self._data
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        axes = data.xmat[self._feet].reshape(-1, 3, 3)
        points = data.xpos[self._feet] + np.einsum("fij,fj->fi", axes, self._points)
        tilts = (axes @ self._turned.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] * self._flat[:, None]
        weight = data.subtree_com[model.body_rootid[self._feet[0]]]
        return points, tilts, float((weight - points.mean(axis=0)) @ self._forward)

    def _errors(self, qpos: Floats) -> Floats:
        points, tilts, off_balance = self._measure(qpos)
        hips, bends = (self._data.xanchor[joints] for joints in (self._above, list(self._knees)))
        offsets = points - hips - self._toward_knee * (bends - hips) - self._track[:, None] * self._sideways
        knees = [qpos[self._model.jnt_qposadr[joint]] - angle for joint, angle in self._knees.items()]
        distances = [
            LEVEL * (points[:, 2] - points[:, 2].mean()),
            UNDER_THE_HIP * offsets[:, :2].ravel(),
            [self._balance * off_balance],
            LEVEL * tree.loop_error(self._model, self._data)[0] if self._model.neq else [],
        ]
        return np.concatenate([np.concatenate(distances) / self._size, LEVEL * tilts.ravel(), BENT * np.array(knees)])
