"""A model whose links weigh something else, or hang another way."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Self

import numpy as np

from pace.actuator.terms import Values, acting
from pace.core.advice import argument
from pace.core.arrays import Floats, Mask
from pace.dynamics import Corrections
from pace.fit.diagnose.drive import KNOWN_MASS, beyond_belief
from pace.fit.diagnose.hypothesis import PRICE, Context, Correction, Hypothesis, assignments, sizes
from pace.fit.inverse_dynamics import InverseDynamics
from pace.robot.model import tree
from pace.sim.model import MountedModel


def with_gravity(regression: InverseDynamics, gravity: Floats) -> Floats:
    """The links' torque under this gravity, which is in the base's axes."""

    def edit(mounted: MountedModel) -> MountedModel:
        model = copy.copy(mounted.model)
        model.opt.gravity = gravity
        return replace(mounted, model=model)

    return regression.link_torque(regression.motion, edit)


def _doubled(columns: list[int], mounted: MountedModel) -> MountedModel:
    """With twice the mass on what these joints move."""
    model = copy.copy(mounted.model)
    bodies = np.isin(model.body_weldid, model.dof_bodyid[mounted.dof_index[columns]])
    model.body_mass[bodies] *= 2
    model.body_inertia[bodies] *= 2
    return replace(mounted, model=model)


def _torque_of_each_link(context: Context) -> Floats:
    """As `(joints, windows, links)`. One pass takes a link of every limb."""
    regression, joints = context.regression, np.arange(len(context.joints))
    torques = np.zeros((*regression.links.shape, len(joints)))
    for row in zip_longest(*(limb for limb in context.problem.mounted.limbs if context.doubtful[limb].any())):
        columns = [column for column in row if column is not None]
        added = regression.link_torque(regression.motion, partial(_doubled, columns)) - regression.links
        for column in columns:
            torques[..., column] = added * context.in_limbs_of(joints == column)[:, None]
    return torques


def _scale_by_limb(context: Context, of_link: Floats) -> Floats:
    """In each limb, of all its links or of the one that explains most."""
    each_link, scale = np.eye(len(context.joints)), np.ones(len(context.joints))
    gram, moments = context.regression.in_all(of_link, context.stated)
    for limb in context.problem.mounted.limbs:
        groups = np.vstack([each_link[limb], each_link[limb].sum(axis=0)])
        slope, curvature = groups @ moments, np.diag(groups @ gram @ groups.T)
        best = (slope**2 / curvature).argmax()
        if slope[best] ** 2 / curvature[best] > 3 * PRICE:
            scale += groups[best] * slope[best] / curvature[best]
    return scale


@dataclass(frozen=True, eq=False)
class LinkMass(Hypothesis):
    code, refining, corrected = "link_mass", ("mass_scale", "torque_scale"), "With those masses"

    scale: Floats  # on every joint

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if context.problem.has_known_mass:
            return
        regression, count = context.regression, len(context.joints)
        (shared,), common = regression.regress(regression.links[..., None])
        found = [cls(context, np.ones(count, dtype=bool), common.misfit, 2 * PRICE, np.full(count, 1 + shared))]
        of_link = _torque_of_each_link(context)
        scale = _scale_by_limb(context, of_link)
        if (columns := beyond_belief(scale)).any():
            scale, price = np.where(columns, scale, 1), PRICE * (1 + 1.5 * context.limb_count(columns))
            found.append(
                cls(context, columns, regression.solve(regression.links + of_link @ (scale - 1)).misfit, price, scale)
            )
        possible = [
            candidate for candidate in found if beyond_belief(candidate.scale).any() and candidate.scale.min() > 0.1
        ]
        yield from sorted(possible, key=lambda candidate: np.log(candidate.misfit).sum() + candidate.price)[:1]

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        if "mass_scale" in odd:
            yield cls(context, odd["mass_scale"], context.stated.misfit, PRICE, values["mass_scale"])
        elif "torque_scale" in odd:
            columns = context.in_limbs_of(odd["torque_scale"])
            scale = np.where(columns, 1 / np.median(values["torque_scale"][columns]), 1)
            yield cls(context, columns, context.stated.misfit, PRICE, scale)

    @property
    def _whole_limbs(self) -> Mask:
        return ~self.context.in_limbs_of(~self.columns)

    def correction(self) -> Correction:
        """Single links are refined by their scale, and whole limbs by their drives' strength, which acts alike."""
        joints, whole = self.context.joints, self._whole_limbs
        held = whole | ~self.columns | (self.scale < 0.45) | (self.scale > 2.3)  # or outside the term's bounds
        masses = {f"mass_scale:{joints[at]}": float(self.scale[at]) for at in np.flatnonzero(held)}
        return Correction(fix=masses | {f"torque_scale:{name}": 1.0 for name in self.context.names(~whole)})

    def refined(self, values: Values) -> Self | None:
        weaker = np.median(values["torque_scale"][self._whole_limbs]) if self._whole_limbs.any() else 1.0
        scale = values["mass_scale"] / np.where(self._whole_limbs, weaker, 1)
        return replace(self, scale=scale) if beyond_belief(scale).any() else None

    def claim(self) -> str:
        return f"What {self.subject} moves weighs {sizes(self.scale[self.columns])} times as much as in the model."

    def advice(self) -> str:
        common = " Other gains would move the same. " + KNOWN_MASS if self._whole_limbs.any() else ""
        return f"Weigh the links, look for anything fixed to them, and correct the model.{common}"

    def arguments(self) -> list[str]:
        if len(np.unique(self.scale)) == 1:
            return [argument("fix", assignments(["mass_scale"], self.scale[:1]))]
        pairs = zip(self.joints, self.scale[self.columns], strict=True)
        return [argument("fix", assignments([f"mass_scale:{name}"], [scale])) for name, scale in pairs]


@dataclass(frozen=True, eq=False)
class BaseOrientation(Hypothesis):
    code, refining, corrected = "base_orientation", ("base_tilt",), "Hung so"
    MIN_SHIFT = 0.12  # rad; less is a tilt, which a term fits
    SQUARE = 0.04  # rad from a right angle, within which it is taken to be one

    gravity: Floats  # in the base's axes

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        regression, stated = context.regression, context.problem.mounted.model.opt.gravity
        if not context.is_clamped or not stated.any():
            return
        size, weightless = np.linalg.norm(stated), with_gravity(regression, np.zeros(3))
        of_axis = np.dstack([with_gravity(regression, size * axis) - weightless for axis in np.eye(3)])
        directions, solution = _directions(), context.stated
        turns = directions - stated / size
        for _ in range(2):
            gram, moments = regression.in_all(of_axis, solution)
            change = ((turns @ gram) * turns).sum(axis=1) - 2 * turns @ moments + 0.1 * PRICE * (turns**2).sum(axis=1)
            down = directions[change.argmin()]
            solution = regression.solve(weightless + of_axis @ down)
        found = cls(context, np.ones(len(context.joints), dtype=bool), solution.misfit, 3 * PRICE, size * down)
        if found._angle > cls.MIN_SHIFT:
            yield found

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        if "base_roll" in odd or "base_pitch" in odd:
            columns, stated = np.ones(len(context.joints), dtype=bool), context.problem.mounted.model.opt.gravity
            yield cls(context, columns, context.stated.misfit, PRICE, _tilted(stated, values))

    @property
    def _angle(self) -> float:
        stated = self.context.problem.mounted.model.opt.gravity
        return float(np.arctan2(np.linalg.norm(np.cross(stated, self.gravity)), stated @ self.gravity))

    def _rpy(self, square: float = 0.0) -> tuple[float, float, float]:
        x, y, z = self.gravity / np.linalg.norm(self.gravity)
        angles = np.array([np.arctan2(-y, -z) if np.hypot(y, z) > square + 1e-9 else 0.0, np.arcsin(x)])
        nearest = np.round(angles / (np.pi / 2)) * np.pi / 2
        roll, pitch = (np.where(np.abs(angles - nearest) <= square, nearest, angles) + 0.0).tolist()
        return abs(roll) if roll == -np.pi else roll, pitch, 0.0

    def correction(self) -> Correction:
        return Correction(Corrections(base_rpy=self._rpy()))

    def refined(self, values: Values) -> Self | None:
        hung = tree.rotation(tree.quaternion(self._rpy())).T @ self.context.problem.robot.model.opt.gravity
        found = replace(self, gravity=_tilted(hung, values))
        return found if found._angle > self.MIN_SHIFT else None

    def claim(self) -> str:
        roll, pitch, _ = np.degrees(self._rpy(self.SQUARE)).round() + 0.0
        return f"The robot hung another way up than stated: rolled by {roll:.0f}° and pitched by {pitch:.0f}°."

    def advice(self) -> str:
        return "Check how it hung, and set base_rpy in the robot file, or state it in the fit."

    def arguments(self) -> list[str]:
        return [argument("base_rpy", [round(float(angle), 3) + 0.0 for angle in self._rpy(self.SQUARE)])]


def _tilted(gravity: Floats, values: Values) -> Floats:
    for term, value in acting(values, "shape_gravity"):
        gravity = term.shape_gravity(value, gravity)
    return gravity


def _directions() -> Floats:
    """Unit vectors, every 3° of latitude and longitude."""
    longitude, latitude = (radian.ravel() for radian in np.radians(np.mgrid[0:360:3, -90:91:3]))
    return np.column_stack(
        [np.sin(latitude), np.cos(latitude) * np.sin(longitude), np.cos(latitude) * np.cos(longitude)]
    )
