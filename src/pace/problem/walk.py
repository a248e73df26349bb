"""`Walk`: a problem's recordings on the ground. A limb in swing hangs from a base that an IMU moves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pace.actuator.servo import Limits
from pace.actuator.terms import Values
from pace.actuator.terms.imu import AccelBiasZ
from pace.core.arrays import Ints, Mask
from pace.errors import InputError, Notice, listing
from pace.problem.ground import fell
from pace.problem.moving_base import MovingBase, move_base
from pace.problem.resample import Resampled
from pace.problem.stance import Stance
from pace.problem.swings import cut_swings, find_contacts
from pace.record.recording import Recording
from pace.robot import Robot, links
from pace.sim.feet import feet_of
from pace.sim.model import MountedModel, build
from pace.sim.mounts.floating import Floating
from pace.sim.mounts.moved import MovedByImu

PERIOD, SMOOTHING = 0.005, 0.005  # s, of the forces that show the swings
MIN_SWINGS = 5  # of most legs; a robot with fewer did not walk


@dataclass(frozen=True)
class Walk:
    stance: Stance
    moved: MountedModel
    limb_models: tuple[MountedModel, ...]  # each limb alone, which replays several times faster
    on_ground: Mask  # (ticks,) those of the recordings on the ground
    carried: Mask  # (ticks,) where the robot is upright on its feet, and its readings are trusted
    swings: Ints  # (swings, 3) the limb's number, the first tick and the end
    guess: Values  # of the joints' values, by regression
    has_imu: bool

    @property
    def has_steps(self) -> bool:
        return _has_steps(self.stance, self.swings)

    @property
    def shows_joints(self) -> bool:
        return self.has_imu and self.has_steps

    def lack(self) -> Notice:
        """Why it does not show the joints."""
        if not self.has_imu:
            return Notice(
                "no_imu", "the robot is on the ground, and the recording has no IMU to say how its base moved"
            )
        return Notice("no_steps", "the robot is on the ground, but it only stands or falls: its legs hardly swing")

    @property
    def model_mass(self) -> float:
        return float(self.stance.floating.model.body_mass.sum())

    def during(self, swings: Ints) -> Mask:
        """As `(ticks, joints)`: where a joint is in one of these swings, or is not on the ground at all."""
        mask = np.repeat(~self.on_ground[:, None], len(self.moved.joints), axis=1)
        for limb, begin, end in swings:
            mask[begin:end, self.moved.limbs[limb]] = True
        return mask


def match_walk(
    robot: Robot,
    resampled: Resampled,
    moving: Mapping[int, tuple[Recording, MountedModel]],
    parked: Mapping[str, float],
) -> tuple[Walk, MovingBase]:
    """`moving` holds the recordings whose base moved, by their number. Only their swings stay trusted."""
    walks = [recording for recording, _ in moving.values() if recording.on_ground]
    moved = next(mounted for recording, mounted in moving.values() if recording.on_ground)
    _check_alike(walks, moved)
    robot, joints, simulation = links.loaded(robot, walks[0].payload), moved.joints, moved.simulation
    on_ground, is_sound = np.zeros((2, len(resampled.measured)), dtype=bool)
    for piece in resampled.pieces:
        if piece.recording in moving and (recording := moving[piece.recording][0]).on_ground:
            sound = np.interp(np.arange(piece.end - piece.begin), piece.sample_ticks, recording.scored[piece.rows])
            on_ground[piece.begin : piece.end], is_sound[piece.begin : piece.end] = True, sound > 0
    instants = np.flatnonzero(on_ground)[:: max(1, round(PERIOD / simulation.tick))]
    floating = build(robot, Floating(parked), joints, simulation, moved.limits)
    stance = Stance(floating, feet_of(robot, joints), len(robot.feet), resampled, instants, SMOOTHING)

    # The IMU is checked on the swings, so those are first found without it.
    contacts, base, has_imu = find_contacts(stance, {}), MovingBase(resampled), all(walk.imu for walk in walks)
    if has_imu and _has_steps(stance, cut_swings(stance, contacts.in_air)):
        base = move_base(robot, resampled, moving, contacts)
        stance = replace(stance, resampled=base.resampled)
        # If it were fitted, this bias would pass for weak drives.
        bias = replace(stance, ticks=instants[contacts.carried[instants]]).accel_error()
        guess, stated = base.guess | {AccelBiasZ.name: np.full(len(joints), bias)}, {AccelBiasZ.name: bias}
        base = replace(base, guess=guess, stated={**base.stated, **stated})
        contacts = find_contacts(stance, base.guess)
    swings = cut_swings(stance, contacts.in_air)
    limb_models = tuple(
        build(robot, MovedByImu(parked), [joints[at] for at in limb], simulation, _of_limb(moved.limits, limb))
        for limb in moved.limbs
    )
    walk = Walk(stance, moved, limb_models, on_ground, contacts.carried & is_sound, swings, contacts.guess, has_imu)
    counted = walk.during(swings)
    masked = replace(base.resampled, trusted=resampled.trusted & counted, fitted=resampled.fitted & counted)
    message = (
        f"{listing([walk.source for walk in walks], 3)}: the feet carry the robot's weight, so it is on the ground"
    )
    falls = [
        Notice("fell", f"{recording.source}: the robot falls over; only the time that it is on its feet is used")
        for recording in walks
        if fell(recording, recording.time[0])
    ]
    return walk, replace(base, resampled=masked, notices=(Notice("on_ground", message), *falls, *base.notices))


def _has_steps(stance: Stance, swings: Ints) -> bool:
    legs = [
        number for number, limb in enumerate(stance.floating.limbs) for foot in stance.feet if foot.columns[0] in limb
    ]
    return bool(np.mean([np.count_nonzero(swings[:, 0] == leg) >= MIN_SWINGS for leg in legs]) > 0.5)


def _of_limb(limits: Limits, limb: Ints) -> Limits:
    return Limits(**{name: limit[limb] for name, limit in vars(limits).items()})


def _check_alike(walks: list[Recording], moved: MountedModel) -> None:
    for walk in walks:
        if lacking := [joint for joint in moved.joints if joint not in walk.joints]:
            raise InputError(
                f"{walk.source} is on the ground, and lacks {listing(lacking, 4)}, which another recording has; "
                "fit the joints that all have, with `joints`"
            )
        if walk.payload != walks[0].payload or bool(walk.imu) != bool(walks[0].imu):
            raise InputError(
                f"{walks[0].source} and {walk.source} are on the ground, and only one has "
                f"{'an IMU' if walk.payload == walks[0].payload else 'its payload'}; fit each by itself"
            )
