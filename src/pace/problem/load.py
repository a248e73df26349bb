"""Weighs a robot on its own legs. What the feet carry beyond the model's masses is taken for a point on the base."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.actuator.terms import Values
from pace.actuator.terms.imu import ACCEL, ANGULAR_ACCELERATION, BIAS
from pace.core.arrays import Floats, Ints, moving_average
from pace.problem.stance import GRAVITY, Stance
from pace.problem.walk import Walk

PERIOD, SMOOTHING = 0.02, 0.012  # s
PUSH = 0.1  # s to either side, over which a force from outside shows
PUSHED = 3.0  # times the median imbalance
ON_STOP = 0.03  # s to either side of a joint's contact with its stop
MIN_INSTANTS = 10
MAX_IMBALANCE = 0.15


@dataclass(frozen=True)
class Balance:
    """The base's balance of forces at some instants. Arrays are `(instants, ...)`, in the base's axes."""

    surplus: Floats  # (instants, 6) the force and moment from the feet that the model's masses do not need
    base: Floats  # its motion, as in `pace.actuator.terms.imu`
    up: Floats
    model_mass: float  # with the links as the values have them, and no load

    def load(self) -> Floats:
        """The load's mass, and then its first moment about the base's origin."""
        accel, spin = self.base[:, ACCEL], self.base[:, ANGULAR_ACCELERATION]
        mass = np.sum(self.surplus[:, :3] * self.up) / np.sum(accel * self.up)
        # The load's own inertia is unknown too.
        regressors = np.dstack([np.cross(np.eye(3), accel[:, None]).swapaxes(1, 2), spin[..., None] * np.eye(3)])
        found = np.linalg.lstsq(regressors.reshape(-1, 6), self.surplus[:, 3:].ravel(), rcond=1e-6)[0]
        return np.append(mass, found[:3])

    def imbalance(self) -> float:
        """The RMS of the force that no load explains, as a share of the weight. Footfalls are averaged out of it."""
        mass = self.load()[0]
        force = moving_average(self.surplus[:, :3] - mass * self.base[:, ACCEL], round(PUSH / PERIOD / 2))
        return float(np.sqrt(np.mean(np.sum(force**2, axis=1))) / ((self.model_mass + mass) * GRAVITY))

    def at(self, instants: Ints) -> Self:
        return replace(self, surplus=self.surplus[instants], base=self.base[instants], up=self.up[instants])


@dataclass(frozen=True)
class Scale:
    """The instants of a walk at which the legs' torques are all that holds the base."""

    stance: Stance
    accel_error: float  # m/s² that the accelerometer reads too much, upward

    @classmethod
    def of(cls, walk: Walk, values: Values) -> "Scale | None":
        """None if a leg was not recorded, if its joints are too few to show its force, or if it never stood."""
        feet, tick = walk.stance.feet, walk.moved.simulation.tick
        ticks = np.flatnonzero(walk.carried)[:: max(1, round(PERIOD / tick))]
        is_determined = all(len(foot.columns) >= (5 if foot.is_flat else 3) for foot in feet)
        if len(feet) < walk.stance.foot_count or not is_determined or len(ticks) < MIN_INSTANTS:
            return None
        stance = replace(walk.stance, ticks=ticks, smoothing=SMOOTHING)
        # A walk ends at about the speed with which it began, so its mean acceleration is gravity.
        accel = stance.base(_without_bias(values))[:, ACCEL]
        scale = cls(stance, float(np.mean(np.sum(accel * stance.up, axis=1))) - GRAVITY)
        balance = scale.balance(values)
        force = balance.surplus[:, :3] - balance.load()[0] * balance.base[:, ACCEL]
        imbalance = np.linalg.norm(moving_average(force - np.median(force, axis=0), round(PUSH / PERIOD)), axis=1)
        limits, legs = walk.moved.limits, np.concatenate([foot.columns for foot in feet])
        on_stop = ((stance.resampled.measured <= limits.lower) | (stance.resampled.measured >= limits.upper))[:, legs]
        is_clear = moving_average(on_stop.astype(float), round(ON_STOP / tick))[ticks].max(axis=1) < 1e-9
        is_clear &= imbalance <= PUSHED * np.median(imbalance)
        return scale.at(np.flatnonzero(is_clear)) if is_clear.sum() >= MIN_INSTANTS else None

    def at(self, instants: Ints) -> "Scale":
        return replace(self, stance=replace(self.stance, ticks=self.stance.ticks[instants]))

    def balance(self, values: Values) -> Balance:
        stance, base = self.stance, self.stance.base(_without_bias(values))
        base[:, ACCEL] -= self.accel_error * stance.up
        free = stance.free_motion(values, base)
        return Balance(free.surplus(stance.joint_torque(values)), base, stance.up, free.mass)


def _without_bias(values: Values) -> Values:
    """A swing hardly tells the accelerometer's bias from a torque's offset."""
    return {name: value for name, value in values.items() if name not in [term.name for term in BIAS]}
