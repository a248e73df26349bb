"""Before the first walk, the legs sway the base a little, and every sensor must tell the same story of it."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.robot.imu_check import ImuLog, angle_between, check_in_motion, mounting_fix
from pace.runtime.deployment.legs import Legs, Stance

# The turn in rad, and the seconds for each axis. A hanging base turns by a fraction of what its legs do.
STANDING, HANGING = (0.1, 1.3), (0.15, 2.5)
MAX_JOINT_MOTION = 0.35  # rad
MIN_TURN = 0.01  # rad of the base, below which nothing is proved
MAX_MISMATCH = 0.35  # between the gyro and the orientation, in a motion this smooth
MAX_SLIP = 0.35  # of the feet's motion; they roll, and links and mats give
MIN_RESPONSE = 0.3  # of the turn that is asked for; a robot that has sagged onto its hocks hardly yaws
MAX_BLOCKED_SLIP = 0.55  # in a sway with less than that, which is mostly give
SWAP_GAIN = 0.7  # of the slip, to which an exchange of legs must lower it to be named
MAX_ANGLE, MAX_HANGING_ANGLE = 0.3, 0.6  # rad between the legs' axis and the IMU's
MAX_ACCELEROMETER_ANGLE = 1.0  # rad; it also feels the sway's own acceleration
UP = np.array([0, 0, 1.0])


class SensorProof:
    """Play the `offsets` from the posture, `record` each step of them, and then ask for the `verdict`."""

    def __init__(self, legs: Legs, period: float) -> None:
        self._legs = legs
        # A biped is in its harness. It turns the other way as its legs swing, and has nothing to yaw against.
        (turn, seconds), axes = (HANGING, 2) if legs.hangs else (STANDING, 3)
        phase = np.linspace(0, np.pi, round(seconds / period))
        self._wave = 1.3 * np.sin(2 * phase) * np.sin(phase)  # from rest to 1, to -1, and back to rest
        self._turns = turn * np.eye(3)[:axes]
        if not legs.hangs:  # legs of two joints cannot yaw the base without dragging their feet
            motions = (stance := legs.about(legs.posture)).motions_for(self._turns)
            dragging = stance.slip(motions, stance.turns_of(motions))
            self._turns = self._turns[dragging <= max(MAX_SLIP / 2, dragging.min())]
        self._motions = self._motions_from(legs.posture)
        self._imu: list[Floats] = []
        self._positions: list[Floats] = []

    def _motions_from(self, position: Floats) -> Floats:
        motions = self._legs.about(position).motions_for(self._turns)
        sizes = np.abs(motions / self._legs.unit_scale).max(axis=1)
        return np.asarray(motions / np.maximum(sizes / MAX_JOINT_MOTION, 1)[:, None])

    def offsets(self, position: Floats) -> Iterator[Floats]:
        """Roll, pitch and yaw in turn. Last come the joints that those moved too little to prove their speeds.

        A loaded robot sags to a `position` far from its posture, and the posture's motions would push its feet apart.
        """
        self._imu, self._positions, unit_scale = [], [], self._legs.unit_scale
        if not self._legs.hangs:
            self._motions = self._motions_from(position)
        for motion in self._motions:
            yield from np.outer(self._wave, motion)
        idle = self._legs.hangs | (np.abs(self._motions / unit_scale).max(axis=0) < STANDING[0] / 2)
        if idle.any():
            yield from np.outer(self._wave[:: 1 + self._legs.hangs], HANGING[0] * idle * unit_scale)

    @property
    def is_recorded(self) -> bool:
        return len(self._imu) == len(self._motions) * len(self._wave)

    def record(self, imu: Floats, position: Floats) -> None:
        """`imu` is a row of an `ImuLog`."""
        if not self.is_recorded:
            self._imu.append(imu)
            self._positions.append(position)

    def verdict(self, mounting: Floats) -> Notice | None:
        """`mounting` is the stated rotation from the IMU's axes to the base's."""
        log, positions = ImuLog.of(self._imu), np.array(self._positions)
        if problem := check_in_motion(log, MIN_TURN / 2, MAX_MISMATCH):
            return problem
        turns, motions = self._response(log.turn_by_gyro()) @ mounting.T, self._response(positions)
        if np.linalg.norm(turns, axis=1).max() < MIN_TURN:
            fix = "slacken its harness until it can tilt" if self._legs.hangs else "stand it on its feet"
            return Notice("imu", f"the IMU saw no turn as the legs swayed the base; {fix}, and check the IMU")
        stance = self._legs.about(middle := positions.mean(axis=0))
        # Swapped legs work against each other. They may hold the base so still that nothing else shows them.
        agrees, swapped = self._agrees(stance, motions, turns), self._swapped_legs(middle, motions, turns)
        if agrees and not swapped:
            return None if self._legs.hangs else self._check_accelerometer(log)
        cause = (
            (not agrees and self._wrong_mounting(stance, motions, turns, mounting @ log.up().mean(axis=0), mounting))
            or swapped
            or "see that nothing holds it and no foot slips; check the joints' order and signs, and ros.imu_rpy"
        )
        return Notice("imu", f"the IMU disagrees with the legs about how the base turned: {cause}")

    def _response(self, signal: Floats) -> Floats:
        """A row for each sway: the part of a signal that follows its wave, whatever its offset and its drift."""
        sways, count = len(self._motions), len(signal)
        basis = np.column_stack([np.kron(np.eye(sways), self._wave[:, None]), np.ones(count), np.arange(count)])
        return np.asarray(np.linalg.lstsq(basis, signal, rcond=None)[0][:sways])

    def _agrees(self, stance: Stance, motions: Floats, turns: Floats) -> bool:
        sizes, by_legs = np.linalg.norm(turns, axis=1), stance.turns_of(motions)
        if self._legs.hangs:  # two ropes may hold it against one tilt, and nothing holds it against twisting
            freest = sizes.argmax()
            return angle_between(turns[freest] * [1, 1, 0], by_legs[freest]) < MAX_HANGING_ANGLE
        made = np.linalg.norm(by_legs, axis=1) > MIN_RESPONSE * np.linalg.norm(stance.turns_of(self._motions), axis=1)
        if made.sum() < min(2, len(made)) or max(map(angle_between, turns[made], by_legs[made])) > MAX_ANGLE:
            return False
        return bool(all(stance.slip(motions, turns) < np.where(made, MAX_SLIP, MAX_BLOCKED_SLIP)))

    def _wrong_mounting(self, stance: Stance, motions: Floats, turns: Floats, up: Floats, mounting: Floats) -> str:
        """The one rotation that takes the IMU's turns to the legs', and its idea of up to the base's."""
        by_legs, by_imu = (rows / np.linalg.norm(rows, axis=1).max() for rows in (stance.turns_of(motions), turns))
        turn = Rotation.align_vectors(np.vstack([by_legs, UP]), np.vstack([by_imu, up]))[0]
        correction = turn.as_matrix()
        if turn.magnitude() > MAX_ANGLE and self._agrees(stance, motions, turns @ correction.T):
            return f"it is not mounted as stated; set {mounting_fix(correction @ mounting)}"
        return ""

    def _swapped_legs(self, position: Floats, motions: Floats, turns: Floats) -> str:
        """The exchange of legs under which the feet slip least, if that is clearly less than with none."""
        legs, slips = self._legs, {}
        for pairs in () if legs.hangs else ([], *_exchanges(legs)):
            order = np.arange(len(position))
            for one, other in pairs:
                order[legs.columns[one]], order[legs.columns[other]] = legs.columns[other], legs.columns[one]
            names = ", and of ".join(f"{legs.feet[one]} and {legs.feet[other]}" for one, other in pairs)
            slips[names] = np.linalg.norm(legs.about(position[order]).slip(motions[:, order], turns))
        if not slips or slips[best := min(slips, key=slips.__getitem__)] > SWAP_GAIN * slips[""]:
            return ""
        return f"the legs of {best} seem to be swapped; correct the order of the motors in the hardware plugin"

    def _check_accelerometer(self, log: ImuLog) -> Notice | None:
        felt, expected = (self._response(up) for up in (log.acceleration, log.up()))
        tilts = np.linalg.norm(expected, axis=1) > np.linalg.norm(expected, axis=1).max() / 2
        if max(map(angle_between, felt[tilts], expected[tilts])) < MAX_ACCELEROMETER_ANGLE:
            return None
        fix = "check the order and the signs of its axes in the driver"
        return Notice("imu", f"the IMU's accelerometer does not tilt as its gyro and its orientation do; {fix}")


def _exchanges(legs: Legs) -> list[list[tuple[int, int]]]:
    """Each pair of legs, and then left with right throughout, as two vendors' orders differ."""
    places, columns = legs.foot_places(legs.posture), legs.columns
    pairs = [
        (one, other) for one, other in combinations(range(len(places)), 2) if len(columns[one]) == len(columns[other])
    ]
    twins = np.linalg.norm(places[:, None] - places * [1, -1, 1], axis=2).argmin(axis=1)
    return [*([pair] for pair in pairs), [(one, other) for one, other in pairs if twins[one] == other]]
