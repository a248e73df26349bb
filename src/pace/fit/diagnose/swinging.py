"""A base that moved, with no IMU to say how."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.errors import InputError
from pace.fit.diagnose.hypothesis import PRICE, Context, Hypothesis
from pace.fit.inverse_dynamics import InverseDynamics, Solution
from pace.fit.sample_windows import POINT_WEIGHTS
from pace.robot import Robot
from pace.sim.model import BASE_JOINT, build
from pace.sim.mounts.clamped import Clamped, only_base

MOTIONS = ("swung back and forth", "swung sideways", "bounced", "rolled", "pitched", "turned")
# Of those, the ones that are left to a base on elastic ropes; on one rope; on a row along x, or along y; and on more.
FREEDOMS = ([0, 1, 2, 3, 4, 5], [0, 1, 3, 4, 5], [0, 1, 3, 5], [0, 1, 4, 5], [0, 1, 5])
AS_PREDICTED = (0.7, 1.4)  # the share of a free body's recoil that the joints must have felt
MIN_GAIN = 1.3  # times, by the recoil alone
MIN_JOINTS = 4  # with fewer, a base that may do anything explains anything


@dataclass(frozen=True)
class _Floating(Clamped):
    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec = super().attach(robot, joints)
        only_base(spec, robot).add_freejoint(name=BASE_JOINT, align=False)
        return spec


@dataclass(frozen=True)
class _Base:
    """The base's rows of the equation of motion, at each point of each window."""

    inertia: Floats  # (windows, points, 6, 6)
    coupling: Floats  # (windows, points, 6, joints) the joints' torque for a unit of the base's acceleration
    reaction: Floats  # (windows, points, 6) the force that would hold it still against its limbs

    @classmethod
    def of(cls, context: Context) -> Self | None:
        """None if the model has no base."""
        mounted, motion = context.problem.mounted, context.regression.motion
        try:
            free = build(context.problem.robot, _Floating(), mounted.joints, mounted.simulation, mounted.limits)
        except InputError:
            return None
        model, data = free.model, mujoco.MjData(free.model)
        position, velocity, acceleration = motion.reshape(3, -1, len(context.joints))
        (qpos, qvel), model.opt.gravity = free.place(position, velocity), 0
        forces, matrices = np.zeros_like(qvel), np.zeros((len(qpos), model.nv, model.nv))
        for row in range(len(qpos)):
            data.qpos, data.qvel, data.qacc[free.dof_index] = qpos[row], qvel[row], acceleration[row]
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_makeM):
                stage(model, data)
            mujoco.mj_rne(model, data, 1, forces[row])
            mujoco.mj_fullM(model, data, matrices[row])
        rows = matrices[:, :6].reshape(*motion.shape[1:3], 6, -1)
        return cls(rows[..., :6], rows[..., free.dof_index], forces[:, :6].reshape(*motion.shape[1:3], 6))

    @cached_property
    def unit_torques(self) -> Floats:
        """As `(joints, windows, 6)`."""
        return np.asarray(np.einsum("p,spbj->jsb", POINT_WEIGHTS, self.coupling))

    def recoil(self, freedoms: list[int]) -> Floats:
        """The joints' torque from each motion of a base that is free in these, as `(joints, windows, freedoms)`."""
        inertia = self.inertia[..., freedoms, :][..., freedoms]
        acceleration = -np.linalg.solve(inertia, self.reaction[..., freedoms, None])
        return np.asarray(np.einsum("p,spbj->jsb", POINT_WEIGHTS, self.coupling[..., freedoms, :] * acceleration))


@dataclass(frozen=True, eq=False)
class BaseMoved(Hypothesis):
    """Either the base recoiled from the limbs as a free body would, or it moved anyhow along or about one axis."""

    code = "base_moved"

    motion: str
    as_predicted: bool

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if context.is_clamped and len(context.joints) > 1 and (base := _Base.of(context)):
            found = list(cls._recoils(context, base)) or list(cls._free_motions(context, base))
            yield from sorted(found, key=lambda solution: (solution.misfit**2).sum())[:1]

    @classmethod
    def _recoils(cls, context: Context, base: _Base) -> Iterator[Self]:
        """Much of a recoil passes for less armature, so a little misfit hides a large error."""
        askew = GRAVITY * base.unit_torques[..., :3]  # a hanging base finds its own tilt, and feels gravity turned
        tilted = context.regression.regress(askew)[1]
        for freedoms in FREEDOMS:
            torques = base.recoil(freedoms)
            amounts, solution = context.regression.regress(np.dstack([torques.sum(axis=-1), askew]))
            gain = np.linalg.norm(tilted.misfit) / np.linalg.norm(solution.misfit)
            if AS_PREDICTED[0] < amounts[0] < AS_PREDICTED[1] and gain > MIN_GAIN:
                motion = MOTIONS[freedoms[torques.std(axis=1).sum(axis=0).argmax()]]
                yield cls(context, np.ones(len(context.joints), dtype=bool), solution.misfit, PRICE, motion, True)

    @classmethod
    def _free_motions(cls, context: Context, base: _Base) -> Iterator[Self]:
        limbs, count = context.problem.mounted.limbs, len(context.joints)
        for axis, motion in enumerate(MOTIONS) if count >= MIN_JOINTS else ():
            solution = _moved_anyhow(context.regression, context.stated, base.unit_torques[..., axis])
            misfit = solution.misfit * np.sqrt(count / (count - 1))  # it would explain one joint's worth by chance
            if sum((misfit[limb] < 0.7 * context.stated.misfit[limb]).any() for limb in limbs) > 1:
                yield cls(context, np.ones(count, dtype=bool), misfit, 4 * PRICE, motion, False)

    @property
    def is_specific(self) -> bool:
        return self.as_predicted

    def claim(self) -> str:
        explained = 1 - (self.misfit**2).sum() / (self.context.stated.misfit**2).sum()
        return (
            f"The base {self.motion}, and the recording has no IMU to say how. "
            f"That accounts for {explained:.0%} of the torque that a clamped base leaves unexplained."
        )

    def advice(self) -> str:
        return "Record again with the base's IMU and `mount: ropes` in the robot file, or clamp the base."


def _moved_anyhow(regression: InverseDynamics, solution: Solution, coupling: Floats) -> Solution:
    """With the acceleration that suits each window best. `coupling` is the torque of one unit of it."""
    weighted = coupling * regression.shares / regression.stiffness[:, None] ** 2
    acceleration = np.zeros(len(regression.windows.ticks))
    for _ in range(3):
        acceleration += (weighted * solution.residual).sum(axis=0) / (weighted * coupling).sum(axis=0).clip(1e-30)
        solution = regression.solve(regression.links + coupling * acceleration)
    return solution
