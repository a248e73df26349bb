"""Weighs a robot on its own legs. What the feet carry beyond the model's masses is taken for a point on the base."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.actuator.terms import Values
from pace.actuator.terms.imu import ACCEL, ANGULAR_ACCELERATION, BIAS
from pace.core.arrays import Floats, Ints, moving_average, smoothed
from pace.core.constants import GRAVITY
from pace.problem.stance import Stance
from pace.problem.walk import Walk

SMOOTHING = 0.012  # s, as a standard deviation
PUSH = 0.1  # s to either side, over which a force from outside shows
PUSHED = 3.0  # times the median imbalance
ON_STOP = 0.04  # s to either side of a joint's contact with its stop
MIN_TIME = 0.25  # s
STRIDES = 1.5  # s to either side, over which the footfalls that a slow IMU misses cancel
MAX_IMBALANCE = 0.06  # an accelerometer's bias and tilt give up to half of this


@dataclass(frozen=True)
class Balance:
    """The base's balance of forces at some instants. Arrays are `(instants, ...)`, in the base's axes."""

    surplus: Floats  # (instants, 6) the force and moment from the feet that the model's masses do not need
    base: Floats  # its motion, as in `pace.actuator.terms.imu`
    up: Floats
    model_mass: float  # with the links as the values have them, and no load
    period: float  # s between two instants

    def load(self) -> Floats:
        """The load's mass, and then its first moment about the base's origin."""
        accel, spin = self.base[:, ACCEL], self.base[:, ANGULAR_ACCELERATION]
        mass = np.sum(self.surplus[:, :3] * self.up) / np.sum(accel * self.up)
        # The load's own inertia is unknown too.
        regressors = np.dstack([np.cross(np.eye(3), accel[:, None]).swapaxes(1, 2), spin[..., None] * np.eye(3)])
        found = np.linalg.lstsq(regressors.reshape(-1, 6), self.surplus[:, 3:].ravel(), rcond=1e-6)[0]
        return np.append(mass, found[:3])

    def unexplained(self, seconds: float) -> Floats:
        """The force that no load explains, averaged over so long to either side."""
        force = self.surplus[:, :3] - self.load()[0] * self.base[:, ACCEL]
        reach = round(seconds / self.period)
        return moving_average(np.pad(force, ((reach,), (0,)), "symmetric"), reach)[reach:-reach]

    def imbalance(self) -> float:
        """The RMS of that force over some strides, as a share of the weight."""
        weight = (self.model_mass + self.load()[0]) * GRAVITY
        return float(np.sqrt(np.mean(np.sum(self.unexplained(STRIDES) ** 2, axis=1))) / weight)

    def at(self, instants: Ints) -> Self:
        return replace(self, surplus=self.surplus[instants], base=self.base[instants], up=self.up[instants])


@dataclass(frozen=True)
class Scale:
    """The instants of a walk at which the legs' torques are all that holds the base."""

    stance: Stance
    accel_error: float  # m/s² that the accelerometer reads too much, upward

    def sparse(self, count: int) -> "Scale":
        """A few of its instants, to see quickly how the balance changes with the joints' values."""
        ticks = self.stance.ticks[np.unique(np.linspace(0, len(self.stance.ticks) - 1, count).astype(int))]
        return replace(self, stance=replace(self.stance, ticks=ticks, smoothing=SMOOTHING))

    def balance(self, values: Values) -> Balance:
        stance, base = self.stance, self.stance.base(_without_bias(values))
        base[:, ACCEL] -= self.accel_error * stance.up
        free = stance.free_motion(values, base)
        return Balance(free.surplus(stance.joint_torque(values)), base, stance.up, free.mass, stance.period)


def weigh(walk: Walk, values: Values) -> tuple[Scale, Balance] | None:
    """None if a leg was not recorded, if its joints are too few to show its force, or if the robot hardly stood."""
    feet, period, limits = walk.stance.feet, walk.stance.period, walk.moved.limits
    stance = replace(walk.stance, ticks=walk.stance.ticks[walk.carried[walk.stance.ticks]])
    is_determined = all(len(foot.columns) >= (5 if foot.is_flat else 3) for foot in feet)
    if len(feet) < stance.foot_count or not is_determined or len(stance.ticks) * period < MIN_TIME:
        return None
    scale = Scale(stance, stance.accel_error())
    # The forces are smoothed only now: a smoothed torque at a smoothed angle gives about 1 % too little.
    balance, reach = scale.balance(values), round(SMOOTHING / period)
    balance = replace(balance, surplus=smoothed(balance.surplus, reach), base=smoothed(balance.base, reach))
    force = balance.unexplained(PUSH)
    pushes = np.linalg.norm(force - np.median(force, axis=0), axis=1)
    legs = np.concatenate([foot.columns for foot in feet])
    on_stop = ((stance.motion[0] <= limits.lower) | (stance.motion[0] >= limits.upper))[:, legs]
    is_clear = moving_average(on_stop.astype(float), round(ON_STOP / period)).max(axis=1) < 1e-9
    clear = np.flatnonzero(is_clear & (pushes <= PUSHED * np.median(pushes)))
    if len(clear) * period < MIN_TIME:
        return None
    return replace(scale, stance=replace(stance, ticks=stance.ticks[clear])), balance.at(clear)


def _without_bias(values: Values) -> Values:
    """A swing hardly tells the accelerometer's bias from a torque's offset."""
    return {name: value for name, value in values.items() if name not in [term.name for term in BIAS]}
