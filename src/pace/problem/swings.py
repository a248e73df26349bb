"""Finds when each limb is in the air: where the model explains every one of its joints' torques."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pace.actuator.terms import Values
from pace.core.arrays import Floats, Ints, Mask, latest, moving_average, runs
from pace.core.constants import GRAVITY
from pace.problem.ground import AVERAGING, CARRIED, OVERTURNED
from pace.problem.stance import Stance

DELAYS = np.arange(-6, 16) * 0.004  # s; those that are tried. A log's readings may lead its commands
USUAL_DELAY = 0.004
UNLOADED, JAMMED = 0.25, 0.75  # of a foot's mean load; a rough model errs by less, upward and in any direction
LIGHT = 0.5  # of that load, averaged over the shortest swing; the first values come from there
TYPICAL, CLEAR = 1.5, 3.5  # of `_distances`: the instants that give the values, and all that are in the air
ROUNDS = 4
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
    """The joints' rough values show the swings, and the middle of the swings gives better values.

    A foot's force alone would miss a toe that still touches: a straight leg hardly feels it, and the ankle does.
    """
    free = stance.free_motion({}, stance.base(imu_values))
    tick, count = stance.floating.simulation.tick, len(stance.floating.joints)
    period, mean_load = stance.period, free.mass * GRAVITY / stance.foot_count

    def loads(torque: Floats) -> tuple[Floats, Mask]:
        """Each foot's upward force, and whether it is unloaded and clear of any other, as from the side of a step."""
        forces = free.foot_wrenches(torque)[..., :3]
        load = np.sum(forces * stance.up[:, None], axis=-1)
        return load, (load < UNLOADED * mean_load) & (np.linalg.norm(forces, axis=-1) < JAMMED * mean_load)

    guess: Values = {"delay": np.full(count, USUAL_DELAY)}
    load = loads(stance.joint_torque(guess))[0]
    total = moving_average(load, round(AVERAGING / period)).sum(axis=1)
    carried = (total > CARRIED[0] * mean_load * len(stance.feet)) & (stance.up[:, 2] > OVERTURNED)
    by_delay = np.array([free.joint_torque - stance.joint_torque({"delay": np.full(count, lag)}) for lag in DELAYS])
    # The rotors' inertia is not known yet, and its torque cancels over a swing.
    typical = _in_air(stance, moving_average(load, round(LENGTH[0] / 2 / period)) < LIGHT * mean_load, carried)
    in_air = np.zeros_like(typical)
    for _ in range(ROUNDS):
        if not any(typical[:, foot.columns].any() for foot in stance.feet):
            break
        guess, lacking = _regress(stance, by_delay, typical)
        unloaded = loads(free.joint_torque - lacking)[1] & carried[:, None]
        distance = _distances(stance, lacking, typical, unloaded)
        in_air = _in_air(stance, unloaded & (distance < CLEAR), carried)
        typical = in_air.copy()
        for foot, own in zip(stance.feet, distance.T, strict=True):
            typical[:, foot.columns] &= own[:, None] < TYPICAL
    every = np.arange(len(stance.resampled.measured), dtype=float)
    nearest = latest(every + period / tick / 2, stance.ticks.astype(float))
    is_near = np.abs(stance.ticks[nearest] - every) <= period / tick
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


def _in_air(stance: Stance, unloaded: Mask, carried: Mask) -> Mask:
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
    return moving_average((~is_free).astype(float), round(MARGIN / stance.period)) < 1e-9


def _distances(stance: Stance, lacking: Floats, typical: Mask, unloaded: Mask) -> Floats:
    """As `(instants, feet)`: the Mahalanobis distance of a leg's unexplained torques from their `typical` values.

    One is its median while the foot is `unloaded`.
    """
    distances = np.full(unloaded.shape, np.inf)
    for number, foot in enumerate(stance.feet):
        torques = lacking[:, foot.columns]
        usual = torques[typical[:, foot.columns[0]]]
        if len(usual) * stance.period > LENGTH[0] and unloaded[:, number].any():
            apart, covariance = torques - usual.mean(axis=0), np.atleast_2d(np.cov(usual.T))
            squares = np.sum(apart @ np.linalg.pinv(covariance, hermitian=True) * apart, axis=1).clip(1e-12)
            distances[:, number] = np.sqrt(squares / np.median(squares[unloaded[:, number]]))
    return distances


def _regress(stance: Stance, lacking: Floats, in_air: Mask) -> tuple[Values, Floats]:
    """`lacking` is the links' torque less the drives', for each of `DELAYS`. Also what the values leave of it."""
    of_legs = np.concatenate([foot.columns for foot in stance.feet])
    regressors = np.stack([stance.motion[2], stance.motion[1], stance.sliding], axis=-1)
    found, misfit = np.zeros((3, len(DELAYS), in_air.shape[1])), np.zeros(len(DELAYS))
    for joint in np.flatnonzero(in_air.any(axis=0)):
        own, lost = regressors[in_air[:, joint], joint], -lacking[:, in_air[:, joint], joint].T
        found[..., joint] = np.linalg.lstsq(own, lost, rcond=None)[0]
        # The heavy joints decide: on a light one, damping and armature can stand in for any delay.
        misfit += np.sum((own @ found[..., joint] - lost) ** 2, axis=0) * (joint in of_legs)
    best = misfit.argmin()
    values = dict(zip(("armature", "damping", "friction"), found[:, best], strict=True))
    left = lacking[best] + np.sum(regressors * found[:, best].T, axis=-1)
    return values | {"delay": np.full(in_air.shape[1], DELAYS[best])}, left
