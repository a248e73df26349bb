"""Finds when each limb is in the air: where its joints' torques leave no force on its foot."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pace.actuator.terms import Values
from pace.core.arrays import Floats, Ints, Mask, latest, moving_average, runs
from pace.problem.ground import AVERAGING, CARRIED, OVERTURNED
from pace.problem.stance import GRAVITY, Stance

DELAYS = np.arange(-6, 16) * 0.004  # s; those that are tried. A log's readings may lead its commands
USUAL_DELAY = 0.004
UNLOADED, JAMMED = 0.25, 0.75  # of a foot's mean load; a rough model errs by less, upward and in any direction
CLEAR = 4.0  # standard deviations of the force on a foot that is in the air
MARGIN = 0.01  # s at either end of a swing, in which the foot may touch lightly
LENGTH = (0.06, 0.4)  # s: at least, at most; a limb that stays in the air for longer has several swings
MIN_SAMPLES = 5  # of a swing; two go to its starting state
GAP = 2  # ticks between two swings of a limb, for the state before the second one


@dataclass(frozen=True)
class Contacts:
    """Arrays are `(ticks, ...)`."""

    carried: Mask  # where the robot is upright on its feet
    in_air: Mask  # (ticks, joints) where no force from the ground acts on the joint's limb
    guess: Values  # of the joints' armature, damping, friction and delay, with no bounds


def find_contacts(stance: Stance, imu_values: Values) -> Contacts:
    """The joints' rough values show the swings, and the swings give better values."""
    free = stance.free_motion({}, stance.base(imu_values))
    tick, count = stance.floating.simulation.tick, len(stance.floating.joints)
    period, weight = stance.period, free.mass * GRAVITY

    def loads(values: Values) -> tuple[Floats, Mask]:
        """Each foot's upward force, and whether it is clear of any other, as from the side of a step."""
        forces = free.foot_wrenches(stance.joint_torque(values))[..., :3]
        is_clear = np.linalg.norm(forces, axis=-1) < JAMMED * weight / stance.foot_count
        return np.sum(forces * stance.up[:, None], axis=-1), is_clear

    guess: Values = {"delay": np.full(count, USUAL_DELAY)}
    load, is_clear = loads(guess)
    total = moving_average(load, round(AVERAGING / period)).sum(axis=1)
    carried = (total > CARRIED[0] * weight * len(stance.feet) / stance.foot_count) & (stance.up[:, 2] > OVERTURNED)
    limit = np.full(len(stance.feet), UNLOADED * weight / stance.foot_count)
    by_delay = [free.joint_torque - stance.joint_torque({"delay": np.full(count, delay)}) for delay in DELAYS]
    for _ in range(2):
        guess = (
            _regress(stance, np.array(by_delay), _in_air(stance, is_clear & (load < limit), carried, period)) or guess
        )
        load, is_clear = loads(guess)
    for foot, own in enumerate(load.T):
        if len(light := own[carried & (own < limit[foot])]):
            centre = np.median(light)
            limit[foot] = min(limit[foot], centre + CLEAR * 1.48 * np.median(np.abs(light - centre)))
    every = np.arange(len(stance.resampled.measured), dtype=float)
    nearest = latest(every + period / tick / 2, stance.ticks.astype(float))
    is_near = np.abs(stance.ticks[nearest] - every) <= period / tick
    in_air = _in_air(stance, is_clear & (load < limit), carried, period)
    return Contacts(carried[nearest] & is_near, in_air[nearest] & is_near[:, None], guess)


def cut_swings(stance: Stance, in_air: Mask) -> Ints:
    """Rows of the limb's number, the first tick and the end. Each begins and ends with a sample."""
    resampled, tick, found = stance.resampled, stance.floating.simulation.tick, []
    for number, limb in enumerate(stance.floating.limbs):
        for piece in resampled.pieces:
            for first, last in runs(in_air[piece.begin + GAP : piece.end, limb[0]]):
                parts = int(np.ceil((last - first) * tick / LENGTH[1]))
                for begin, end in pairwise(piece.begin + GAP + np.linspace(first, last + GAP, parts + 1).astype(int)):
                    samples = begin + np.flatnonzero(resampled.trusted[begin : end - GAP, limb].all(axis=1))
                    if len(samples) >= MIN_SAMPLES and (samples[-1] - samples[0]) * tick >= LENGTH[0]:
                        found.append((number, samples[0], samples[-1] + 1))
    return np.array(found, dtype=int).reshape(-1, 3)


def _in_air(stance: Stance, unloaded: Mask, carried: Mask, period: float) -> Mask:
    """As `(instants, joints)`. A joint on its stop has a force on it too.

    An arm counts only while a leg swings, since an IMU is too slow for the jolt with which a foot lands.
    """
    limits, position = stance.floating.limits, stance.motion[0]
    is_free = (limits.lower < position) & (position < limits.upper) & carried[:, None]
    is_free &= unloaded.any(axis=1, keepdims=True)
    for foot, own in zip(stance.feet, unloaded.T, strict=True):
        is_free[:, foot.columns] &= own[:, None]
    for limb in stance.floating.limbs:
        is_free[:, limb] = is_free[:, limb].all(axis=1, keepdims=True)
    return moving_average((~is_free).astype(float), round(MARGIN / period)) < 1e-9


def _regress(stance: Stance, lacking: Floats, in_air: Mask) -> Values | None:
    """`lacking` is the links' torque less the drives', for each of `DELAYS`. None if no foot leaves the ground."""
    if not any(in_air[:, foot.columns].any() for foot in stance.feet):
        return None
    regressors = np.stack([stance.motion[2], stance.motion[1], stance.sliding], axis=-1)
    found, misfit = np.zeros((3, len(DELAYS), in_air.shape[1])), np.zeros(len(DELAYS))
    for joint in np.flatnonzero(in_air.any(axis=0)):
        own, lost = regressors[in_air[:, joint], joint], -lacking[:, in_air[:, joint], joint].T
        found[..., joint] = np.linalg.lstsq(own, lost, rcond=None)[0]
        misfit += np.log(np.mean(np.abs(own @ found[..., joint] - lost), axis=0) + 1e-9)
    values = dict(zip(("armature", "damping", "friction"), found[:, misfit.argmin()], strict=True))
    return values | {"delay": np.full(in_air.shape[1], DELAYS[misfit.argmin()])}
