"""The four rewards, and the schedules of the penalties and of the entropy. Arrays are `(robots, ...)`."""

import math

import numpy as np

from pace.core.arrays import Floats, Mask

TRACKING_WEIGHT = 0.2
CREEP = 1.0  # m/s of all feet together, below which their travel counts for little
SPEED_MARGIN = 0.2  # of a velocity limit; this far below it, the penalty starts
REFERENCE_MASS = 15.0  # kg


def tracking(velocity: Floats, command: Floats, width: Floats | float) -> Floats:
    """Both are vx, vy and wz."""
    squared = (velocity - command) ** 2 / width
    return np.asarray(np.exp(-squared[:, 0] - squared[:, 1]) + np.exp(-squared[:, 2]))


def energy(copper: Floats, mechanical: Floats, lifting: Floats, command: Floats) -> Floats:
    """The power that is lost, eased at speed.

    `lifting` is the rate at which potential energy grows. That work is stored and not lost, so it is taken
    off: climbing is not punished, and what a bounce earns on the way up it pays back on the way down.
    """
    return np.asarray((copper + mechanical - lifting) / ((command[:, :2] ** 2).sum(axis=1) + 1))


def touchdown(was_down: Mask, down: Mask, speeds: Floats) -> Floats:
    """`speeds` are `(robots, steps, feet)`, over the last three steps."""
    return np.asarray(((down & ~was_down) * speeds.max(axis=1)).sum(axis=1))


def collision(at_limit: Mask, body_contact: Mask) -> Floats:
    return np.asarray(at_limit | body_contact, dtype=float)


def overspeed(speed: Floats, limit: Floats) -> Floats:
    """1 for each joint at its velocity limit, where a deployment damps the robot, and more beyond it."""
    return np.asarray(((speed / limit - 1) / SPEED_MARGIN + 1).clip(0).sum(axis=1))


def stepping(down: Mask, height: Floats, lift: Floats, clearance: float) -> Floats:
    """A hint, from 0 to 1. A foot whose `lift` is above zero is to be in the air, at that share of the `clearance`."""
    misplaced = ((height / clearance - lift.clip(0)) ** 2).sum(axis=1)
    return np.asarray((np.exp(-2 * misplaced) + (down == (lift <= 0)).all(axis=1)) / 2)


def striding(down: Mask, height: Floats, speed: Floats, clearance: float, sets: Floats) -> Floats:
    """A hint, from 0 to 1: the share of the feet's travel that is clear of the ground, while only one set stands."""
    clear = (speed * (height / clearance).clip(0, 1)).sum(axis=1) / (speed.sum(axis=1) + CREEP)
    return np.asarray((1 + clear) / 2 * np.abs(down @ sets))


def alternating_sets(feet: Floats) -> Floats:
    """Neighbours are in opposite sets, as in a trot or a tripod gait. One set's weights sum to 1, the other's to -1."""
    left = feet[:, 1] > feet[:, 1].mean()
    ahead = ((feet[:, 0] > feet[:, :1]) & (left == left[:, None])).sum(axis=1)
    first = (ahead + left) % 2 == 0
    return np.where(first, 1 / max(first.sum(), 1), -1 / max((~first).sum(), 1))


def tilt(orientation: Floats) -> Floats:
    """A hint: the squared sine of the base's tilt. With none, a robot learns to lean into its commands, and topples."""
    return np.asarray(1 - (1 - 2 * (orientation[:, 1:3] ** 2).sum(axis=1)) ** 2)


def total(parts: dict[str, Floats], weights: dict[str, float], upright: float) -> Floats:
    """With a reward for staying `upright`, no step is worth less than a fall."""
    summed = np.sum([weight * parts[name] for name, weight in weights.items()], axis=0)
    return np.asarray(np.maximum(summed + upright, 0) if upright else summed)


def energy_weight_for(mass: float, reference_weight: float) -> float:
    """The exponent joins the paper's weights for its robots of 4 and 52 kg."""
    return float(reference_weight * (REFERENCE_MASS / mass) ** 0.83)


def penalty_share(iterations: float, half_life: float) -> float:
    return float(1 - 2 ** (-iterations / half_life))


def entropy_coefficient(iteration: int, centre: int, first: float, last: float) -> float:
    return last + (first - last) * (1 - math.tanh(4 * (iteration - centre) / centre)) / 2
