"""A servo's own number that was given as a kp in N m/rad."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError
from pace.fit.diagnose.hypothesis import GROSS, PRICE, Context, Hypothesis, sizes
from pace.fit.inverse_dynamics import InverseDynamics
from pace.fit.servos import regressed

SLIP = 6.0  # times the stated kp, or that share of it; no slip of the pen or weak drive is further off
BALANCED = 0.6  # of the misfit as a share of the drive's torque, which the factor must leave at most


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
            factor = regressed(regression, {}).kp
        except InputError:
            return
        if not (columns := np.abs(np.log(factor)) > np.log(SLIP)).all():
            return
        signals = replace(regression.signals, kd=0 * regression.signals.kd, effort=np.inf * regression.signals.effort)
        sized = regression.driven_by(replace(signals, kp=signals.kp * factor[:, None, None]))
        misfit = sized.solve().misfit / factor
        if np.mean(_share_left(sized, misfit * factor)) < BALANCED * np.mean(
            _share_left(regression, context.stated.misfit)
        ):
            yield cls(context, columns, np.minimum(misfit, context.stated.misfit / 4), PRICE, factor)

    def claim(self) -> str:
        return (
            f"The drive of {self.subject} is about {sizes(self.factor, digits=1)} times as stiff as the stated kp. "
            "That kp looks like a servo's own number, and not like one in N m/rad."
        )

    def advice(self) -> str:
        return "If the gains are those of a firmware, such as a Dynamixel's or a Feetech's P, say so."

    def flags(self) -> list[str]:
        return ["--gain-units", "firmware"]


def _share_left(regression: InverseDynamics, misfit: Floats) -> Floats:
    return np.asarray(misfit * regression.stiffness / np.sqrt((regression.drive[..., 0] ** 2).mean(axis=1)).clip(1e-12))
