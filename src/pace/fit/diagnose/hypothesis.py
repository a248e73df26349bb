"""What a cause is: a hypothesis that can be screened on the regression, and then tried in a fit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from pace.actuator.terms import Values
from pace.core.advice import argument
from pace.core.arrays import Floats, Ints, Mask, rounded
from pace.dynamics import Cause, Corrections
from pace.errors import listing
from pace.fit.diagnose.outliers import Outliers, set_apart
from pace.fit.inverse_dynamics import InverseDynamics, Solution
from pace.problem.match import Problem, past_limits
from pace.record import Recording
from pace.record.columns import spelled_as
from pace.record.gains import Overrides

# Costs are sums over joints of the logarithm of the misfit: 0.2 asks for 18 % less on one joint.
PRICE = 0.2  # of each thing that a hypothesis changes
PAST_LIMIT_COST = 2.0  # of each joint that reads outside its limits
SOUND = 1.0e-3  # rad; a misfit that leaves nothing to explain
DENSE = 3000  # windows
EVERY_JOINT = "every joint"
GROSS = 4e-3  # rad; less is not worth the search for a mistake that always leaves more


@dataclass(frozen=True)
class Statement:
    """How the operator stated the problem, which is where a fix must go."""

    overrides: Overrides
    named: bool  # the files name their columns
    gains_from: Literal["recording", "arguments", "robot file"]

    @classmethod
    def of(cls, recordings: Sequence[Recording], overrides: Overrides) -> Self:
        named = all(recording.named for recording in recordings)
        if any(recording.kp is not None for recording in recordings):
            return cls(overrides, named, "recording")
        return cls(overrides, named, "robot file" if overrides.kp is None else "arguments")


@dataclass(frozen=True, eq=False)
class Context:
    """What each cause is screened on."""

    regression: InverseDynamics
    statement: Statement

    @classmethod
    def of(cls, problem: Problem, statement: Statement) -> Self | None:
        """None if the recordings are too short for a regression."""
        return cls(regression, statement) if (regression := InverseDynamics.of(problem)) else None

    @property
    def problem(self) -> Problem:
        return self.regression.problem

    @property
    def joints(self) -> tuple[str, ...]:
        return self.problem.mounted.joints

    @cached_property
    def stated(self) -> Solution:
        return self.regression.solve()

    @cached_property
    def extremes(self) -> Floats:
        """Each column's lowest and highest reading."""
        position = self.regression.motion[0]
        return np.array([position.min(axis=(0, 1)), position.max(axis=(0, 1))])

    @cached_property
    def past(self) -> Mask:
        return past_limits(self.problem.robot, self.joints, *self.extremes)

    @cached_property
    def doubtful(self) -> Mask:
        """The joints of each limb that has something to explain."""
        return self.in_limbs_of((self.stated.misfit > SOUND) | self.past | self.at_a_limit)

    @cached_property
    def at_a_limit(self) -> Mask:
        """The joints that lie on one for most of the time, where the regression says nothing."""
        position, limits = self.regression.motion[0], self.problem.mounted.limits
        return np.asarray(
            ((position < limits.lower + limits.band) | (position > limits.upper - limits.band)).mean(axis=(0, 1)) > 0.6
        )

    @cached_property
    def outliers(self) -> Outliers | None:
        return set_apart(self.regression, self.stated)

    @cached_property
    def all_outliers(self) -> Outliers | None:
        """Among windows that leave no gap between them, unless the recordings are very long."""
        dense = InverseDynamics.of(self.problem, DENSE)
        return set_apart(dense, dense.solve()) if dense else None

    @property
    def is_clamped(self) -> bool:
        return self.problem.resampled.commands.imu is None

    def in_limbs_of(self, joints: Mask) -> Mask:
        spread = np.zeros_like(joints)
        for limb in self.problem.mounted.limbs:
            spread[limb] = joints[limb].any()
        return spread

    def limb_count(self, joints: Mask) -> int:
        return sum(bool(joints[limb].any()) for limb in self.problem.mounted.limbs)

    def names(self, columns: Mask | Ints) -> tuple[str, ...]:
        return tuple(np.array(self.joints)[columns].tolist())

    def gain(self, solution: Solution) -> Floats:
        """How far each joint's cost falls."""
        return np.asarray(np.log(self.stated.misfit / solution.misfit))

    def by_joint(self, name: str, values: Floats) -> list[str]:
        """An argument that takes one number for each joint, or one for all."""
        given = spelled_as(self.statement.overrides.joints or (), self.joints)
        order = [self.joints.index(joint) for joint in self.problem.corrections.renamed(given) if joint in self.joints]
        numbers = [rounded(value, 3) for value in values[order if len(order) == len(values) else slice(None)]]
        return [argument(name, numbers if len(set(numbers)) > 1 else numbers[0])]


@dataclass(frozen=True)
class Correction:
    """How the fit's input changes under a hypothesis."""

    corrections: Corrections = Corrections()  # noqa: RUF009 (it is frozen)
    recordings: Sequence[Recording] | None = None
    effort_limit: Floats | None = None
    fix: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One mistake, with its joints and its size."""

    code: ClassVar[str]
    exact: ClassVar[bool] = False  # it has no size to adjust, and no term of the model can pass for it
    refining: ClassVar[tuple[str, ...]] = ()  # the terms by which a fit corrects its size
    corrected: ClassVar[str] = ""  # begins the sentence on its trial; empty if no replay can show it

    context: Context
    columns: Mask  # the joints that it is about
    misfit: Floats  # of each joint, were it true
    price: float

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        """The likeliest mistakes of this kind, by the regression alone."""
        yield from ()

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        """The mistakes that a finished fit points to. `odd` has the joints with a fault, by term or else code."""
        yield from ()

    def beside(self, others: Sequence["Hypothesis"]) -> Self | None:
        """Without the parts of it that another hypothesis explains better. None if that leaves nothing."""
        return self

    def correction(self) -> Correction | None:
        """None if no replay can show it."""
        return None

    def refined(self, values: Values) -> Self | None:
        """With the size that its trial found. None if that is no mistake."""
        return self

    def claim(self) -> str:
        raise NotImplementedError

    def advice(self) -> str:
        raise NotImplementedError

    def arguments(self) -> list[str]:
        """Those of `fit` that state it, each made by `argument`."""
        return []

    @property
    def past(self) -> Mask:
        """The joints that would read outside their limits."""
        return self.context.past

    @property
    def clears_limits(self) -> bool:
        return bool(self.past.sum() < self.context.past.sum())

    @property
    def is_specific(self) -> bool:
        """Whether it predicts the misfit, and is not adjusted to it. Then even a modest gain is no accident."""
        return self.exact

    @property
    def joints(self) -> tuple[str, ...]:
        return self.context.names(self.columns)

    @property
    def subject(self) -> str:
        if len(self.joints) > 2 and self.columns.all():
            return EVERY_JOINT
        return " and ".join(self.joints) if len(self.joints) == 2 else listing(self.joints, 6)

    @property
    def touched(self) -> Mask:
        return self.context.in_limbs_of(self.columns)

    def cause(self, evidence: str) -> Cause:
        command = f" Then: pace fit ... {' '.join(self.arguments())}" if self.arguments() else ""
        claim = self.claim()
        message = f"{claim.capitalize() if claim.startswith(EVERY_JOINT) else claim} {evidence}".strip()
        return Cause(code=self.code, joints=list(self.joints), message=message, fix=self.advice() + command)


def cost(misfit: Floats, past: Mask) -> float:
    return float(np.log(misfit).sum() + PAST_LIMIT_COST * past.sum())


def assignments(joints: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    return {joint: rounded(value, 3) for joint, value in zip(joints, values, strict=True)}


def sizes(values: Floats, unit: str = "", digits: int = 3) -> str:
    """One number, or the range of several."""
    return " to ".join(dict.fromkeys(f"{float(f'{end:.{digits}g}'):g}" for end in (values.min(), values.max()))) + unit
