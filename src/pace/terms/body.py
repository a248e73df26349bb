"""Errors in the links' masses, and in how the base hung."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from pace.arrays import Floats
from pace.terms.term import JointScale, LinkInertia, Term


class MassScale(Term):
    """The link has this multiple of the model's mass and inertia."""

    name, family, unit, slide_unit = "mass_scale", "link_mass", "1", "1"
    neutral, least, optional, lookalike = 1.0, 0.01, True, "torque_scale"
    of_the_link = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.4), scale.full(2.5)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.25)

    def shape_link(self, value: Floats, link: LinkInertia) -> LinkInertia:
        return replace(link, mass=value * link.mass, inertia=value[..., None, None] * link.inertia)


class ComX(Term):
    """How far the link's centre of mass lies from the model's, along an axis of its frame."""

    name, family, unit, slide_unit = "com_x", "link_com", "m", "m"
    optional = of_the_link = True
    axis: ClassVar[int] = 0

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -5 * self.believable(scale), 5 * self.believable(scale)

    def believable(self, scale: JointScale) -> Floats:
        return 0.005 + 0.1 * scale.reach

    def mirrored(self, axes: Floats) -> Floats:
        return axes[:, self.axis]

    def shape_link(self, value: Floats, link: LinkInertia) -> LinkInertia:
        return replace(link, centre=link.centre + value[..., None] * np.eye(3)[self.axis])


class ComY(ComX):
    name, axis = "com_y", 1


class ComZ(ComX):
    name, axis = "com_z", 2


class BaseRoll(Term):
    """How far the base was turned about its own x, beyond the robot file's `base_rpy`. On the ground it is nothing."""

    name, family, unit, slide_unit = "base_roll", "base_tilt", "rad", "rad"
    shared = optional = of_the_stand = True
    plane: ClassVar[tuple[int, int]] = (1, 2)

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(-0.35), scale.full(0.35)

    def believable(self, scale: JointScale) -> Floats:
        return scale.full(0.12)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.04)

    def shape_gravity(self, value: Floats, gravity: Floats) -> Floats:
        (first, second), turned = self.plane, gravity.copy()
        cos, sin = np.cos(value[..., 0]), np.sin(value[..., 0])
        turned[..., first] = cos * gravity[..., first] + sin * gravity[..., second]
        turned[..., second] = cos * gravity[..., second] - sin * gravity[..., first]
        return turned


class BasePitch(BaseRoll):
    name, plane = "base_pitch", (2, 0)
