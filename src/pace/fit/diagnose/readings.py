"""Columns that do not mean what the model takes them to mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from pace.actuator.terms import Values
from pace.core.advice import argument
from pace.core.arrays import Floats, Mask
from pace.dynamics import Corrections
from pace.fit.diagnose.arrangement import Arrangement, links_of_each, rearrange, swapped
from pace.fit.diagnose.hypothesis import (
    EVERY_JOINT,
    GROSS,
    PAST_LIMIT_COST,
    PRICE,
    Context,
    Correction,
    Hypothesis,
    assignments,
    cost,
    sizes,
)
from pace.fit.inverse_dynamics import DAMPING, MIN_MISFIT, InverseDynamics, Solution
from pace.problem.match import past_limits
from pace.record import Recording
from pace.record.clean.faults import mark_faults
from pace.record.columns import spelled_as

CHECK = "Check it on the robot."
LOOK_AT_ZERO = "Put the robot in the model's zero pose, and look at the readings."


@dataclass(frozen=True, eq=False)
class _Rearranged(Hypothesis):
    arrangement: Arrangement

    @property
    def past(self) -> Mask:
        return self.arrangement.past(self.context)

    def beside(self, others: Sequence[Hypothesis]) -> Self | None:
        """With two mistakes of different kinds, each kind's search also makes the best of the other's limbs."""
        context, stated = self.context, Arrangement.as_stated(len(self.context.joints))
        candidates = [other for other in others if isinstance(other, _Rearranged) and other.exact and other is not self]
        wrong = np.zeros_like(self.columns)
        for part in self.arrangement.parts(context):
            own = cost(self.misfit[part], self.past[part])
            if any(cost(candidate.misfit[part], candidate.past[part]) < own - 3 * PRICE for candidate in candidates):
                wrong |= part
        if not (self.columns & ~wrong).any():
            return None
        misfit, arrangement = (
            np.where(wrong, context.stated.misfit, self.misfit),
            self.arrangement.taking(stated, wrong),
        )
        return replace(self, columns=self.columns & ~wrong, misfit=misfit, arrangement=arrangement)


@dataclass(frozen=True, eq=False)
class JointOrder(_Rearranged):
    code, exact, corrected = "joint_order", True, "In that order"

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if found := rearrange(context, partial(cls._moves, context), partial(cls._with_gains, context)):
            arrangement, solution, price = found
            yield cls(context, arrangement.joint != np.arange(len(context.joints)), solution.misfit, price, arrangement)

    @staticmethod
    def _moves(context: Context, now: Arrangement) -> Iterator[tuple[Arrangement, float]]:
        """Two joints, two limbs, and the orders that other programs list joints in."""
        limbs, count, robot = context.problem.mounted.limbs, len(context.joints), context.problem.robot
        for one, other in combinations(range(count), 2):
            neighbours = any(one in limb and other in limb for limb in limbs)
            yield swapped(now, [one], [other]), PRICE * (1 if neighbours else 1.5)
        place = np.array([robot.model.joint(name).id for name in context.joints])
        limbs = tuple(sorted((limb[place[limb].argsort()] for limb in limbs), key=lambda limb: place[limb[0]]))
        for ones, others in combinations(limbs, 2):
            if len(ones) == len(others) > 1:
                twins = robot.joint(context.joints[ones[0]]).mirror == context.joints[others[0]]
                yield swapped(now, ones, others), PRICE * (0.5 if twins else 1)
        by_depth = [limb[depth] for depth in range(max(map(len, limbs))) for limb in limbs if depth < len(limb)]
        for order in (np.concatenate(limbs), np.array(by_depth), np.argsort(context.joints)):
            if (now.joint == np.arange(count)).all():
                yield replace(now, joint=order), PRICE

    @staticmethod
    def _gains_go_by_name(context: Context) -> bool:
        return not context.statement.named and context.statement.gains_from == "robot file"

    @classmethod
    def _with_gains(cls, context: Context, arrangement: Arrangement) -> InverseDynamics:
        signals = context.regression.signals
        kp, kd = signals.kp[arrangement.joint], signals.kd[arrangement.joint]
        if not cls._gains_go_by_name(context) or ((kp == signals.kp) & (kd == signals.kd)).all():
            return context.regression
        return context.regression.driven_by(replace(signals, kp=kp, kd=kd))

    @property
    def _holds(self) -> dict[str, str]:
        return dict(zip(self.joints, self.context.names(self.arrangement.joint[self.columns]), strict=True))

    def _swaps(self) -> tuple[tuple[str, str], ...]:
        labels, pairs = {name: name for name in self.joints}, []
        for column, joint in self._holds.items():
            if (label := labels[column]) != joint:
                pairs.append((label, joint))
                labels = {key: {label: joint, joint: label}.get(old, old) for key, old in labels.items()}
        return tuple(pairs)

    def correction(self) -> Correction:
        if not self._gains_go_by_name(self.context):
            return Correction(Corrections(swap=self._swaps()))
        renamed, recordings = Corrections(swap=self._swaps()).renamed, self.context.problem.recordings
        return Correction(
            recordings=[
                replace(recording, kp=None, kd=None, joints=tuple(renamed(recording.joints)))
                for recording in recordings
            ]
        )

    def claim(self) -> str:
        swaps = self._swaps()
        if 2 * len(swaps) == len(self.joints):
            return f"Columns are swapped: {'; '.join(map(' with '.join, swaps))}."
        return "The columns are in another order: " + ", ".join(f"{a} holds {b}" for a, b in self._holds.items()) + "."

    def advice(self) -> str:
        return "Move one joint at a time by hand, and see which column changes."

    def arguments(self) -> list[str]:
        named, overrides = self.context.statement.named, self.context.statement.overrides
        if named or not overrides.joints or overrides.corrections.swap:
            return [argument("swap", [tuple(pair)]) for pair in self._swaps()]
        given = spelled_as(overrides.joints, self.context.joints)
        return [argument("joints", [self._holds.get(name, name) for name in given])]


@dataclass(frozen=True, eq=False)
class Direction(_Rearranged):
    code, exact, corrected = "direction", True, "Reversed"

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if found := rearrange(context, partial(cls._moves, context), lambda _: context.regression):
            arrangement, solution, price = found
            yield cls(context, arrangement.sign < 0, solution.misfit, price, arrangement)

    @staticmethod
    def _moves(context: Context, now: Arrangement) -> Iterator[tuple[Arrangement, float]]:
        """A joint, two of a short limb, or a whole limb; and a joint about the middle of its motion."""
        limbs, middle = context.problem.mounted.limbs, context.extremes.mean(axis=0)
        pairs = (pair for limb in limbs for pair in combinations(limb, 2) if len(limb) <= 4)
        for columns in (*now.joint[:, None], *pairs, *(limb for limb in limbs if len(limb) > 2)):
            turned = np.isin(now.joint, columns)
            yield (
                replace(now, sign=np.where(turned, -now.sign, now.sign), zero=now.zero * ~turned),
                PRICE * len(columns),
            )
        for turned in np.eye(len(middle), dtype=bool)[(np.abs(middle) > Zero.MIN_SHIFT) & (now.sign > 0)]:
            yield replace(now, sign=np.where(turned, -1.0, now.sign), zero=now.zero + 2 * middle * turned), 2 * PRICE

    @property
    def _zeros(self) -> dict[str, float]:
        shifted = self.arrangement.zero != 0
        return dict(zip(self.context.names(shifted), self.arrangement.zero[shifted].tolist(), strict=True))

    def correction(self) -> Correction:
        return Correction(Corrections(reverse=self.joints, zero=self._zeros))

    def claim(self) -> str:
        verb = "count" if len(self.joints) > 1 and self.subject != EVERY_JOINT else "counts"
        return f"{self.subject} {verb} the other way than the model{', and from another zero' if self._zeros else ''}."

    def advice(self) -> str:
        undone = [name for name in self.joints if name in self.context.problem.corrections.reverse]
        return f"{CHECK} Take {', '.join(undone)} out of `reverse`." if undone else CHECK

    def arguments(self) -> list[str]:
        fresh = [name for name in self.joints if name not in self.context.problem.corrections.reverse]
        zeros = [argument("zero", assignments(self._zeros, self._zeros.values()))] if self._zeros else []
        return [argument("reverse", fresh), *zeros] if fresh else zeros


@dataclass(frozen=True, eq=False)
class Zero(_Rearranged):
    code, refining, corrected = "zero", ("bias",), "With that zero"
    MIN_SHIFT = 0.1  # rad; less is an encoder's bias
    # The links' torque holds no higher harmonic of a hinge's angle than the second, so five angles give it at all.
    TURNS, SHIFTS = 2 * np.pi * np.arange(1, 5) / 5, np.arange(-314, 315) / 100

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if context.problem.mounted.has_passive_joints:  # a linkage does not close at every angle
            return
        regression, stated = context.regression, Arrangement.as_stated(len(context.joints))
        hinges = np.flatnonzero(context.doubtful & (context.problem.robot.column("sliding", context.joints) == 0))
        turned = [replace(stated, zero=turn * (stated.joint == column)) for column in hinges for turn in cls.TURNS]
        torques = np.reshape(
            links_of_each(context, stated, regression.links, turned), (len(hinges), 4, *regression.links.shape)
        )
        gains, shifts, chosen = (
            np.zeros(len(context.joints)),
            np.zeros(len(context.joints)),
            np.zeros_like(context.past),
        )
        for column, torque in zip(hinges.tolist(), torques, strict=True):
            gains[column], shifts[column] = cls._best_shift(context, column, torque)
        for limb in context.problem.mounted.limbs:
            best = limb[(gains + PAST_LIMIT_COST * context.past)[limb].argmax()]
            chosen[best] = gains[best] > 2 * PRICE and abs(shifts[best]) > 0.8 * cls.MIN_SHIFT
        if chosen.any():
            found = replace(stated, zero=shifts * chosen)
            yield cls(
                context, chosen, regression.solve(found.links(regression)).misfit, 2 * PRICE * chosen.sum(), found
            )

    @classmethod
    def _best_shift(cls, context: Context, column: int, torques: Floats) -> tuple[float, float]:
        """Its gain, and the shift. `torques` are the links' with this joint turned by each of `TURNS`."""
        apart, stated = cls.SHIFTS[:, None] - cls.TURNS, context.stated.misfit[:, None] ** 2
        amounts = (1 + 2 * np.cos(apart) + 2 * np.cos(2 * apart)) / 5  # trigonometric interpolation
        gram, moments = context.regression.quadratic(
            (torques - context.regression.links).transpose(1, 2, 0), context.stated
        )
        left = stated + ((amounts @ gram) * amounts).sum(axis=-1) - 2 * moments @ amounts.T
        gain = np.log(stated / left.clip(MIN_MISFIT**2)).sum(axis=0) / 2
        past = past_limits(
            context.problem.robot, [context.joints[column]], *(context.extremes[:, column, None] + cls.SHIFTS)
        )
        best = (gain - PAST_LIMIT_COST * past - 0.1 * PRICE * np.abs(cls.SHIFTS)).argmax()
        return gain[best], cls.SHIFTS[best]

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        if "bias" in odd:
            found = replace(Arrangement.as_stated(len(context.joints)), zero=values["bias"] * odd["bias"])
            yield cls(context, odd["bias"], context.stated.misfit, PRICE, found)

    @property
    def _zero(self) -> Floats:
        return np.asarray(self.arrangement.zero[self.columns])

    def correction(self) -> Correction:
        others = {f"bias:{name}": 0.0 for name in self.context.names(~self.columns)}
        return Correction(Corrections(zero=dict(zip(self.joints, self._zero.tolist(), strict=True))), fix=others)

    def refined(self, values: Values) -> Self | None:
        zero = self.arrangement.zero + values["bias"] * self.columns
        kept = np.abs(zero) > self.MIN_SHIFT
        return (
            replace(self, columns=kept, arrangement=replace(self.arrangement, zero=zero * kept)) if kept.any() else None
        )

    def claim(self) -> str:
        return f"The zero of {self.subject} is not the model's: a reading of 0 is {sizes(self._zero, ' rad')} there."

    def advice(self) -> str:
        return LOOK_AT_ZERO

    def arguments(self) -> list[str]:
        stated = [self.context.problem.corrections.zero.get(name, 0.0) for name in self.joints]
        return [argument("zero", assignments(self.joints, self._zero + stated))]


@dataclass(frozen=True, eq=False)
class UnseenZero(Hypothesis):
    """On a light link or an upright axis, only the limits show a zero."""

    code = Zero.code

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        if "past_limit" in odd:
            yield cls(context, odd["past_limit"], context.stated.misfit, PRICE)

    def claim(self) -> str:
        return (
            f"The readings of {self.subject} leave the model's limits. "
            "The zero is not the model's, though the motion does not show by how much, or else those limits are wrong."
        )

    def advice(self) -> str:
        return LOOK_AT_ZERO + " Give what differs as `zero={'JOINT': 'RAD'}`, or correct the robot file's limits."


@dataclass(frozen=True, eq=False)
class SwappedColumns(Hypothesis):
    code, exact, corrected = "swapped_columns", True, "Exchanged"

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        """A drive does work on its joint. Where the columns are exchanged, it seems to take work out."""
        regression, gross = context.regression, context.stated.misfit > GROSS
        error = regression.windows.mean(regression.signals.target - regression.signals.position)
        work = ((error - error.mean(axis=1, keepdims=True)) * regression.regressors[..., DAMPING]).sum(axis=1)
        columns = gross & (work < 0)
        for _ in range(2):  # on all that might be, and then on those that gained
            if not columns.any() or not (solution := cls._solved(context, columns)):
                return
            tried, columns = columns, columns & (context.gain(solution) > 2 * PRICE)
            if (tried == columns).all():
                yield cls(context, columns, solution.misfit, PRICE)
                return

    @staticmethod
    def _solved(context: Context, columns: Mask) -> Solution | None:
        resampled = context.problem.resampled
        target, measured = _exchanged(resampled.commands.target, resampled.measured, columns)
        edited = replace(resampled, commands=replace(resampled.commands, target=target), measured=measured)
        regression = InverseDynamics.of(replace(context.problem, resampled=edited))
        return regression.solve() if regression else None

    def correction(self) -> Correction:
        def exchanged(recording: Recording) -> Recording:
            target, position = _exchanged(recording.target, recording.position, np.isin(recording.joints, self.joints))
            return mark_faults(replace(recording, target=target, position=position, commands=None))

        return Correction(recordings=[exchanged(recording) for recording in self.context.problem.recordings])

    def claim(self) -> str:
        return f"Target and position are exchanged on {self.subject}: the reading moves before its command."

    def advice(self) -> str:
        return "Exchange those columns in the file, or `target` and `position` for a bag, and fit again."


def _exchanged(target: Floats, position: Floats, columns: Mask) -> tuple[Floats, Floats]:
    return np.where(columns, position, target), np.where(columns, target, position)
