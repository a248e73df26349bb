"""What the base carries beyond the model's mass: one point mass, which only a walk can weigh."""

from typing import ClassVar

import numpy as np

from pace.actuator.terms.term import JointScale, Term, Values
from pace.core.arrays import Floats


class _LoadTerm(Term):
    shared = optional = of_the_base = True
    usual_size: ClassVar[float]  # how far from zero it can be expected to lie
    resolution_size: ClassVar[float]  # the widest ± that says something

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(-4 * self.usual_size), scale.full(4 * self.usual_size)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(self.usual_size)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(self.resolution_size)


class BaseMass(_LoadTerm):
    """The mass that the base has beyond the model's, as a point. It is negative if the base is lighter."""

    name, unit, slide_unit = "base_mass", "kg", "kg"
    usual_size, resolution_size = 10.0, 1.0


class BaseComX(_LoadTerm):
    """Where `base_mass` sits, from the base's origin along an axis of its frame."""

    name, family, unit, slide_unit = "base_com_x", "base_com", "m", "m"
    usual_size, resolution_size = 0.25, 0.05


class BaseComY(BaseComX):
    name = "base_com_y"


class BaseComZ(BaseComX):
    name = "base_com_z"


PLACE = (BaseComX, BaseComY, BaseComZ)
LOAD_TERMS = tuple(term.name for term in (BaseMass, *PLACE))


def base_load(values: Values) -> tuple[Floats, Floats]:
    """The load's mass as `(...)` and its place as `(..., 3)`, from values of `(..., joints)`."""
    mass, *place = np.broadcast_arrays(*(values[name][..., 0] if name in values else 0.0 for name in LOAD_TERMS))
    return mass, np.stack(place, axis=-1)
