"""A base that moved, with no IMU to say how."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from pace.arrays import Floats
from pace.errors import InputError
from pace.fit.balance import POINT_WEIGHTS, Balance, Solution
from pace.fit.causes.suspect import PRICE, Case, Suspect
from pace.robot import Robot, tree
from pace.sim.clamped import Clamped, only_base
from pace.sim.model import BASE_JOINT, build

MOTIONS = ("swung back and forth", "swung sideways", "bounced", "rolled", "pitched", "turned")
LEAST_JOINTS = 4  # with fewer, a base that may do anything explains anything


@dataclass(frozen=True)
class _Floating(Clamped):
    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec = super().attach(robot, joints)
        only_base(spec, robot).add_freejoint(name=BASE_JOINT, align=False)
        return spec


@dataclass(frozen=True, eq=False)
class BaseMoved(Suspect):
    """Either the base recoiled from the limbs as a free body would, or it moved anyhow along or about one axis."""

    code = "base_moved"

    motion: str

    @classmethod
    def screen(cls, case: Case) -> Iterator[Self]:
        balance, limbs, count = case.balance, case.problem.mounted.limbs, len(case.joints)
        if not case.is_clamped or count < LEAST_JOINTS or (inertia := _base_rows(case)) is None:
            return
        coupling, (position, _, acceleration) = inertia[..., 6:].transpose(2, 0, 1), POINT_WEIGHTS @ balance.motion
        response = -np.linalg.solve(inertia[..., :6], inertia[..., 6:])
        recoil, turn = (np.einsum("sbj,sj->sb", response, each) for each in (acceleration, position - position.mean(axis=0)))
        # A base that hangs askew, or leans as its limbs move, feels gravity as an acceleration along x and y.
        gravity = np.linalg.norm(case.problem.mounted.model.opt.gravity)
        leaning = [gravity * coupling[..., :2] * each for each in (1, turn[:, [4, 3]], turn[:, :2])]
        columns = np.dstack([coupling * recoil, *leaning])
        amounts, recoiled = balance.regress(columns)
        most = int((np.abs(amounts[:6]) * columns[..., :6].std(axis=1).sum(axis=0)).argmax())
        found = [(recoiled.misfit, MOTIONS[most])] if 0.2 < amounts[most] < 5 else []
        for axis, motion in enumerate(MOTIONS) if len(limbs) > 1 else ():
            by_chance = np.sqrt(count / (count - 1))
            found.append((by_chance * _moved_anyhow(balance, case.stated, coupling[..., axis]).misfit, motion))
        for misfit, motion in sorted(found, key=lambda each: (each[0] ** 2).sum())[:1]:
            if sum((misfit[limb] < 0.7 * case.stated.misfit[limb]).any() for limb in limbs) >= min(len(limbs), 2):
                yield cls(case, np.ones(count, dtype=bool), misfit, 4 * PRICE, motion)

    def claim(self) -> str:
        explained = 1 - (self.misfit**2).sum() / (self.case.stated.misfit**2).sum()
        return (
            f"The base {self.motion}, and the recording has no IMU to say how. "
            f"That explains {explained:.0%} of the torque that a clamped robot leaves unexplained."
        )

    def advice(self) -> str:
        return "Record again with the base's IMU and `mount: ropes` in the robot file, or clamp the base."


def _base_rows(case: Case) -> Floats | None:
    """Of the mass matrix at each instant, for the base's six motions and then the joints. None if there is no base."""
    mounted, position = case.problem.mounted, POINT_WEIGHTS @ case.balance.motion[0]
    try:
        free = build(case.problem.robot, _Floating(), mounted.joints, mounted.simulation, mounted.limits)
    except InputError:
        return None
    data, dofs = mujoco.MjData(free.model), [*range(6), *free.dof_index]
    rows = []
    for data.qpos in free.place(position, 0 * position)[0]:
        mujoco.mj_kinematics(free.model, data)
        mujoco.mj_comPos(free.model, data)
        mujoco.mj_makeM(free.model, data)
        rows.append(tree.link_inertia(free.model, data)[:6, dofs])
    return np.array(rows)


def _moved_anyhow(balance: Balance, solution: Solution, coupling: Floats) -> Solution:
    """With the acceleration that suits each instant best. `coupling` is the torque of one unit of it."""
    weighted = coupling * balance.shares / balance.stiffness[:, None] ** 2
    acceleration = np.zeros(len(balance.ticks))
    for _ in range(3):
        acceleration += (weighted * solution.residual).sum(axis=0) / (weighted * coupling).sum(axis=0).clip(1e-30)
        solution = balance.solve(balance.links + coupling * acceleration)
    return solution
