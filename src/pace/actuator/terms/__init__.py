"""The terms of the joint model. A new term is one class, added to `TERMS`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pace.actuator.terms import imu, load
from pace.actuator.terms.body import ComX, ComY, ComZ, MassScale
from pace.actuator.terms.drive import (
    EffortScale,
    JointDelay,
    KdScale,
    TargetFilter,
    TargetSlew,
    TorqueFade,
    TorqueLag,
    TorqueOffset,
    TorqueScale,
    VelocityFilter,
)
from pace.actuator.terms.gearbox import Backlash, Drag, LoadFriction, Stiction, StribeckSpeed
from pace.actuator.terms.paper import Armature, Bias, Damping, Delay, Friction
from pace.actuator.terms.rig import BasePitch, BaseRoll, CableStiffness, CableTorque, ClockScale
from pace.actuator.terms.servo import GearBinding, GearFriction, TargetLead, TargetProfile
from pace.actuator.terms.term import Gear, JointScale, LinkInertia, Term, Values
from pace.actuator.terms.transmission import (
    Compliance,
    ComplianceToEncoder,
    GearPlay,
    GearPlayToEncoder,
    MotorSharing,
    SpringDamping,
    SpringDampingToEncoder,
)
from pace.core.arrays import Floats
from pace.core.registry import Registry, instance_of

__all__ = ["MAX_DELAY", "PAPER_TERMS", "TERMS", "USUAL_TERMS", "Gear", "JointScale", "LinkInertia", "Term", "Values"]

# Terms act in this order.
_OWN: list[Term] = [
    kind()
    for kinds in (
        (Armature, Damping, Friction, Bias, Delay),
        (TorqueScale, TorqueOffset, VelocityFilter, TorqueLag, KdScale, TorqueFade, EffortScale),
        (JointDelay, TargetSlew, TargetFilter, TargetProfile, TargetLead),
        (LoadFriction, GearFriction, GearBinding, Drag, Stiction, StribeckSpeed, Backlash),
        (
            GearPlay,
            GearPlayToEncoder,
            Compliance,
            SpringDamping,
            ComplianceToEncoder,
            SpringDampingToEncoder,
            MotorSharing,
        ),
        (MassScale, ComX, ComY, ComZ),
        (load.BaseMass, *load.PLACE),
        (BaseRoll, BasePitch, CableStiffness, CableTorque, ClockScale),
        (*imu.LAGS, *imu.PLACE, *imu.BIAS, *imu.TILT, *imu.SMOOTHING),
    )
    for kind in kinds
]


def _term(given: Any) -> Term:
    term = instance_of(Term)(given() if isinstance(given, type) else given)
    if not (hasattr(term, "unit") and hasattr(term, "slide_unit") and term.overrides("bounds")):
        raise TypeError("it must have a unit, a slide_unit and the method bounds")
    return term


TERMS = Registry(
    "term",
    _term,
    ((term.name, term) for term in _OWN),
    ["auto", "paper", *(term.family for term in _OWN if term.family)],
)
PAPER_TERMS = ("armature", "damping", "friction", "bias", "delay")
USUAL_TERMS = (*PAPER_TERMS, *(name for name, term in TERMS.items() if term.usual and name not in PAPER_TERMS))

MAX_DELAY = 1.0  # s; the longest that a file or an argument may state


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


def stacked(variants: Sequence[Values], joints: int) -> Values:
    """Values of `(joints,)` as one of `(variants, joints)`. A term is neutral in a variant that lacks it."""
    return {
        name: np.array([variant.get(name, np.full(joints, term.neutral)) for variant in variants])
        for name, term in TERMS.items()
        if any(name in variant for variant in variants)
    }


def acting(values: Values, method: str) -> list[tuple[Term, Floats]]:
    """Those of `values` whose term overrides this method."""
    return [(term, values[name]) for name, term in TERMS.items() if name in values and term.overrides(method)]


def total_delay(values: Values) -> Floats:
    """Each joint's, in s."""
    return np.asarray(values.get(Delay.name, 0.0) + values.get(JointDelay.name, 0.0))


def with_delay(values: Values, delay: Floats) -> Values:
    """With `delay` as each joint's total."""
    return {name: value for name, value in values.items() if name != JointDelay.name} | {Delay.name: delay}


def strength(values: Values) -> Floats:
    """The torque that a drive gives for each N m that it means to give."""
    return np.asarray(math.prod(value for name, value in values.items() if TERMS[name].scales_torque), dtype=float)


def velocity_lag(values: Values) -> Floats:
    """The time by which the velocity that a drive goes by trails the true one, in s."""
    return np.asarray(sum(value for name, value in values.items() if TERMS[name].lags_velocity), dtype=float)


def clock_rate(values: Values) -> Floats:
    """The true seconds in one second of the recording's clock."""
    rate = np.ones(())
    for term, value in acting(values, "shape_clock"):
        rate = term.shape_clock(value, rate)
    return rate


def memory(values: Values) -> float:
    """For how long, in s, a drive's past inputs bear on its torque."""
    return float(np.max(sum(term.memory(value) for term, value in acting(values, "memory"))))


def gear(values: Values, shape: tuple[int, ...]) -> Gear:
    """The gear that these terms make of a rigid one."""
    zero = np.zeros(shape)
    made = Gear(zero, zero, zero + SpringDamping.neutral, zero > 0)
    for term, value in acting(values, "shape_gear"):
        made = term.shape_gear(value, made)
    return made
