"""Drives that are stronger or weaker than stated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.actuator.terms import Values
from pace.core.advice import argument
from pace.core.arrays import Floats, Mask
from pace.dynamics import Corrections
from pace.fit.diagnose.hypothesis import GROSS, PRICE, Context, Correction, Hypothesis, assignments, sizes
from pace.fit.inverse_dynamics import ARMATURE, DAMPING, FRICTION

KNOWN_MASS = (
    "To tell the two apart, record again with a known mass on each foot, and add `loaded='REC'` `payload='KG'`."
)


def beyond_belief(scale: Floats) -> Mask:
    """Up to here a scale is a term of the fit, which then judges it."""
    return np.asarray((scale < 0.75) | (scale > 1 / 0.75))


@dataclass(frozen=True, eq=False)
class Gains(Hypothesis):
    """kp shows against the links' weight and inertia. kd shows only where it exceeds all the damping that there is."""

    code, refining, corrected = "gains", ("torque_scale",), "With those gains"
    WEAK = 0.75  # of kd; with less damping in all, kd cannot have been run
    MAX_DAMPING = 0.9  # the share of all damping that is then put down to kd
    RANGE = (0.02, 50)  # of the multiples that are tried

    kp: Floats  # the multiples of the stated gains, on every joint
    kd: Floats

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        free, ones = replace(context.regression, positive=(ARMATURE, FRICTION)), np.ones(len(context.joints))
        plain = free.solve()
        candidates = [(ones, plain, 0.0)]
        if not context.problem.has_known_mass:
            (shared,), common = free.regress(free.links[..., None])
            apart = free.with_regressor(free.links).solve()
            own = (np.log(plain.misfit / apart.misfit) > 2 * PRICE) * apart.values[:, -1]
            candidates += [((1 + shared) * ones, common, PRICE)]
            candidates += [(1 + own, free.solve(free.links * (1 + own[:, None])), 1.5 * PRICE * np.count_nonzero(own))]
        found, stated_kd = [], np.median(free.signals.kd[..., 0], axis=1)
        for heavier, solution, price in candidates:
            kp = 1 / np.where(beyond_belief(1 / heavier.clip(1e-6)), heavier, 1).clip(1e-6)
            damping = np.where(stated_kd > 0, kp * (1 + solution.values[:, DAMPING] / stated_kd.clip(1e-9)), np.inf)
            kd = cls._likeliest_kd(kp, damping)
            columns = ((kp != 1) | (kd != 1)) & free.usable.any(axis=1)
            if columns.any() and cls.RANGE[0] < kp.min() and kp.max() < cls.RANGE[1]:
                found.append(cls(context, columns, solution.misfit, price + PRICE, kp, kd))
        yield from sorted(found, key=lambda candidate: np.log(candidate.misfit).sum() + candidate.price)[:1]

    @classmethod
    def _likeliest_kd(cls, kp: Floats, damping: Floats) -> Floats:
        """As stated or off as kp is, whichever leaves the joint less damping of its own. `damping` is in stated kds."""
        options, room = (np.maximum(kp, 1), np.minimum(kp, 1)), damping / np.where(kp == 1, cls.WEAK, 0.95)
        possible = [room >= option for option in options]
        if kp[0] != 1 and not np.ptp(kp):  # one mistake on all joints
            possible = [np.full(len(kp), mask.mean() > 0.5) for mask in possible]
        return np.select(possible, options, cls.MAX_DAMPING * damping.clip(0))

    @classmethod
    def from_faults(cls, context: Context, values: Values, odd: Mapping[str, Mask]) -> Iterator[Self]:
        none = np.zeros(len(context.joints), dtype=bool)
        strong, damped, heavy = (odd.get(name, none) for name in ("torque_scale", "kd_scale", "mass_scale"))
        kp = np.where(strong, values.get("torque_scale", 1), 1) / (values["mass_scale"] if heavy.all() else 1)
        if (columns := (kp != 1) | damped).any():
            yield cls(
                context, columns, context.stated.misfit, PRICE, kp, kp * np.where(damped, values.get("kd_scale", 1), 1)
            )

    def correction(self) -> Correction:
        kp, kd = (dict(zip(self.context.joints, scale.tolist(), strict=True)) for scale in (self.kp, self.kd))
        others = {f"torque_scale:{name}": 1.0 for name in self.context.names(self.kp == 1)}
        return Correction(Corrections(kp_scale=kp, kd_scale=kd), fix=others)

    def refined(self, values: Values) -> Self | None:
        scale = values["torque_scale"]
        kp = self.kp * (np.median(scale) if len(np.unique(self.kp)) == 1 else scale)
        kd = np.where(self.kd == self.kp, kp, self.kd)
        return replace(self, kp=kp, kd=kd) if (beyond_belief(kp) | (kd < self.WEAK)).any() else None

    def claim(self) -> str:
        kp, kd = self.kp[self.kp != 1], self.kd[(self.kd != 1) & (self.kd != self.kp)]
        both = " and kd" if ((self.kd == self.kp) & (self.kp != 1)).any() else ""
        ran = [f"{sizes(kp)} times the stated kp{both}"] if len(kp) else []
        ran += [f"at most {sizes(kd / self.MAX_DAMPING)} times the stated kd"] if len(kd) else []
        return f"The drive of {self.subject} ran {', and '.join(ran)}."

    def advice(self) -> str:
        common = " Links of another mass would move the same. " + KNOWN_MASS if (self.kp != 1).any() else ""
        return f"Read the gains back from the drives: these are estimates, and kd looks like damping.{common}"

    def arguments(self) -> list[str]:
        context, found = self.context, []
        for name, scale, gains in (
            ("kp", self.kp, context.regression.signals.kp),
            ("kd", self.kd, context.regression.signals.kd),
        ):
            stated = getattr(context.problem.corrections, f"{name}_scale")
            if (scale == 1).all():
                continue
            if context.statement.gains_from != "recording" and not stated and not context.problem.servos:
                found += context.by_joint(name, scale * gains[:, 0, 0])
                continue
            total = scale * [stated.get(joint, 1.0) for joint in context.joints]
            by_joint = assignments(context.names(scale != 1), total[scale != 1])
            is_common = len(np.unique(total)) == 1 and not stated
            found.append(argument(f"{name}_scale", assignments([""], total[:1]) if is_common else by_joint))
        return found


@dataclass(frozen=True, eq=False)
class Saturation(Hypothesis):
    code, corrected = "saturation", "With that limit"

    effort: Floats  # on every joint

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        stated, joints = context.regression.signals.effort[:, 0, 0], np.arange(len(context.joints))
        if not (context.stated.misfit > GROSS / 2).any():
            return
        peak = np.abs(context.regression.drive[..., context.stated.delay]).max(axis=1)
        levels, misfits = [stated], [context.regression.at_each_delay()[0]]
        for step in (None, 1.15, 1.07, 1.03, 1.015):
            best = np.array(levels)[np.argmin(misfits, axis=0)[:, _best_delay(misfits)], joints]
            tried = [share * peak for share in 0.75 ** np.arange(6)] if step is None else [best * step, best / step]
            levels, misfits = levels + tried, misfits + [cls._misfit(context, level) for level in tried]
            least = np.array(misfits)[..., _best_delay(misfits)]
            if not (least.min(axis=0) < 0.7 * context.stated.misfit).any():
                return
        best = np.array(levels)[least.argmin(axis=0), joints]
        columns = (np.log(least[0] / least.min(axis=0)) > PRICE) & (best < 0.95 * stated)
        if columns.any():
            misfit = np.where(columns, least.min(axis=0), least[0])
            yield cls(context, columns, misfit, 1.5 * PRICE * columns.sum(), np.where(columns, best, stated))

    @staticmethod
    def _misfit(context: Context, effort: Floats) -> Floats:
        """At each delay, and in proportion to the torque that is left: a light link balances better with less of it."""
        whole = context.regression
        limited = whole.driven_by(replace(whole.signals, effort=effort[:, None, None]))
        before, after = (solution.drive.std(axis=1).clip(1e-9) for solution in (whole, limited))
        return np.asarray(limited.at_each_delay()[0] * before / after)

    def correction(self) -> Correction:
        return Correction(effort_limit=self.effort.clip(max=1e6))

    def claim(self) -> str:
        stated = self.context.problem.mounted.limits.effort[self.columns]
        limit = f"its limit is stated as {sizes(stated)}" if np.isfinite(stated).all() else "no limit is stated"
        return f"The drive of {self.subject} gave at most {sizes(self.effort[self.columns], ' N m')}, though {limit}."

    def advice(self) -> str:
        return (
            "Check the supply, and the drives' current limits. If they stay so, a policy must be trained with that "
            "limit, so state it."
        )

    def arguments(self) -> list[str]:
        return self.context.by_joint("effort_limit", self.effort.clip(max=1e6))


def _best_delay(misfits: list[Floats]) -> int:
    """For joints that each take their best level. A level's misfit is `(joints, delays)`."""
    return int(np.log(np.min(misfits, axis=0)).sum(axis=0).argmin())
