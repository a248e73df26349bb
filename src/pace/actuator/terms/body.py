"""Errors in the links' masses."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from pace.actuator.terms.term import JointScale, LinkInertia, Term
from pace.core.arrays import Floats


class MassScale(Term):
    """The link has this multiple of the model's mass and inertia."""

    name, family, unit, slide_unit = "mass_scale", "link_mass", "1", "1"
    neutral, least, optional, lookalike = 1.0, 0.01, True, "torque_scale"
    of_the_link = True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0.4), scale.full(2.5)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.25)

    def shape_link(self, value: Floats, link: LinkInertia) -> LinkInertia:
        return replace(link, mass=value * link.mass, inertia=value[..., None, None] * link.inertia)


class ComX(Term):
    """How far the link's centre of mass lies from the model's, along an axis of its frame."""

    name, family, unit, slide_unit = "com_x", "link_com", "m", "m"
    optional = of_the_link = True
    axis: ClassVar[int] = 0

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return -5 * self.prior_range(scale), 5 * self.prior_range(scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.005 + 0.1 * scale.reach

    def mirrored(self, axes: Floats) -> Floats:
        return axes[:, self.axis]

    def shape_link(self, value: Floats, link: LinkInertia) -> LinkInertia:
        return replace(link, centre=link.centre + value[..., None] * np.eye(3)[self.axis])


class ComY(ComX):
    name, axis = "com_y", 1


class ComZ(ComX):
    name, axis = "com_z", 2
