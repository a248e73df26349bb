"""The terms of the joint model. A new term is one class, added to `TERMS`."""

from collections.abc import Iterable

import numpy as np

from pace.arrays import Floats
from pace.terms.body import BasePitch, BaseRoll, ComX, ComY, ComZ, MassScale
from pace.terms.drive import JointDelay, KdScale, TorqueFade, TorqueOffset, TorqueScale, VelocityFilter
from pace.terms.gear import Backlash, LoadFriction, Stiction, StribeckSpeed
from pace.terms.paper import Armature, Bias, Damping, Delay, Friction
from pace.terms.term import JointScale, LinkInertia, Term, Values

__all__ = ["MAX_DELAY", "PAPER_TERMS", "TERMS", "JointScale", "LinkInertia", "Term", "Values"]

# Terms act in this order.
TERMS: dict[str, Term] = {
    kind.name: kind()
    for kinds in (
        (Armature, Damping, Friction, Bias, Delay),
        (TorqueScale, TorqueOffset, VelocityFilter, KdScale, TorqueFade, JointDelay),
        (LoadFriction, Stiction, StribeckSpeed, Backlash),
        (MassScale, ComX, ComY, ComZ, BaseRoll, BasePitch),
    )
    for kind in kinds
}
PAPER_TERMS = ("armature", "damping", "friction", "bias", "delay")

MAX_DELAY = 1.0  # s; the longest that a file or `--fix` may state


def families(names: Iterable[str]) -> tuple[str, ...]:
    """The names under which these terms are chosen."""
    return tuple(dict.fromkeys(TERMS[name].family or name for name in names))


def members(names: Iterable[str]) -> tuple[str, ...]:
    """The terms of these families or names, in order."""
    wanted = set(names)
    return tuple(name for name, term in TERMS.items() if name in wanted or term.family in wanted)


def in_effect(values: Values) -> Values:
    """Without the terms that are neutral everywhere, which would only cost time."""
    return {name: value for name, value in values.items() if (value != TERMS[name].neutral).any()}


def acting(values: Values, method: str) -> list[tuple[Term, Floats]]:
    """Those of `values` whose term overrides this method."""
    return [
        (term, values[name])
        for name, term in TERMS.items()
        if name in values and getattr(type(term), method) is not getattr(Term, method)
    ]


def total_delay(values: Values) -> Floats:
    return np.asarray(values.get("delay", 0.0) + values.get("joint_delay", 0.0))
