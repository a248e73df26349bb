"""A servo's own number that was given as a kp in N m/rad."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.core.advice import argument
from pace.core.arrays import Floats
from pace.errors import InputError
from pace.fit.diagnose.hypothesis import GROSS, PRICE, Context, Hypothesis, sizes
from pace.fit.inverse_dynamics import MIN_MISFIT, OFFSET
from pace.fit.servos import regressed

SLIP = 12.0  # times too high a kp; no slip of the pen or weak drive is further off
BALANCED = 0.7  # of the links' torque that is left with no drive at all, which so weak a drive may leave


@dataclass(frozen=True, eq=False)
class FirmwareUnits(Hypothesis):
    code, exact = "gains", True

    factor: Floats  # on each of its joints

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        regression = context.regression
        if context.problem.servos or not (context.stated.misfit > GROSS).any():
            return
        try:
            size = regressed(regression, {})
        except InputError:
            return
        if ((factor := size.kp) > 1 / SLIP).any():
            return
        signals = replace(regression.signals, kd=0 * regression.signals.kd, effort=size.limit[:, None, None])
        sized, limp = (
            regression.driven_by(replace(signals, kp=signals.kp * scale[:, None, None])).solve()
            for scale in (factor, 0 * factor)
        )
        with_drive, without = (
            np.sum((solution.residual + solution.values[:, OFFSET, None]) ** 2 * regression.shares)
            for solution in (sized, limp)
        )
        if with_drive < BALANCED**2 * without:
            yield cls(context, factor > 0, np.full_like(factor, MIN_MISFIT), PRICE, factor)

    def claim(self) -> str:
        return (
            f"The drive of {self.subject} is about {sizes(self.factor, digits=1)} times as stiff as the stated kp. "
            "That kp looks like a servo's own number, and not like one in N m/rad."
        )

    def advice(self) -> str:
        return "If the gains are those of a firmware, such as a Dynamixel's or a Feetech's P, say so."

    def arguments(self) -> list[str]:
        return [argument("gain_units", "firmware")]
