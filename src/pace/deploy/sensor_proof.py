"""Before the first walk, the legs sway the base a little, and every sensor must tell the same story of it."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

from pace.arrays import Floats, Ints
from pace.deploy.imu_check import ImuLog, angle_between, check_in_motion, mounting_fix
from pace.deploy.legs import Legs, Stance
from pace.errors import Notice

# The turn in rad, and the seconds for each axis. A hanging base turns by a fraction of what its legs do.
STANDING, HANGING = (0.1, 1.3), (0.15, 2.5)
MOST_JOINT_MOTION = 0.35  # rad
LEAST_TURN = 0.01  # rad of the base, below which nothing is proved
MOST_MISMATCH = 0.35  # between the gyro and the orientation, in a motion this smooth
MOST_SLIP = 0.35  # of the feet's motion; they roll, and links and mats give
LEAST_RESPONSE = 0.3  # of the turn that a standing base is asked for; legs that are swapped work against each other
SWAP_GAIN = 0.7  # of the slip, to which an exchange of legs must lower it to be named
MOST_ANGLE, MOST_HANGING_ANGLE = 0.3, 0.6  # rad between the legs' axis and the IMU's
MOST_ACCELEROMETER_ANGLE = 1.0  # rad; it also feels the sway's own acceleration
UP = np.array([0, 0, 1.0])


class SensorProof:
    """Play the `offsets` from the posture, `record` each step of them, and then ask for the `verdict`."""

    def __init__(self, legs: Legs, period: float) -> None:
        self._legs, stance = legs, legs.about(legs.posture)
        # A biped is in its harness. It turns the other way as its legs swing, and has nothing to yaw against.
        (turn, seconds), axes = (HANGING, 2) if legs.hangs else (STANDING, 3)
        phase = np.linspace(0, np.pi, round(seconds / period))
        self._wave = 1.3 * np.sin(2 * phase) * np.sin(phase)  # from rest to 1, to -1, and back to rest
        motions = stance.motions_for(turn * np.eye(3)[:axes])
        if not legs.hangs:  # legs of two joints cannot yaw the base without dragging their feet
            motions = motions[stance.slip(motions, stance.turns_of(motions)) < MOST_SLIP / 2]
        self._motions = motions / np.maximum(np.abs(motions / legs.travel).max(axis=1) / MOST_JOINT_MOTION, 1)[:, None]
        self._imu: list[Floats] = []
        self._positions: list[Floats] = []

    def offsets(self) -> Iterator[Floats]:
        """Roll, pitch and yaw in turn. Last come the joints that those moved too little to prove their speeds."""
        self._imu, self._positions = [], []
        idle = self._legs.hangs | (np.abs(self._motions / self._legs.travel).max(axis=0) < STANDING[0] / 2)
        for motion in self._motions:
            yield from np.outer(self._wave, motion)
        if idle.any():
            yield from np.outer(self._wave[:: 1 + self._legs.hangs], HANGING[0] * idle * self._legs.travel)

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
        if problem := check_in_motion(log, LEAST_TURN / 2, MOST_MISMATCH):
            return problem
        turns, motions = self._response(log.turn_by_gyro()) @ mounting.T, self._response(positions)
        if np.linalg.norm(turns, axis=1).max() < LEAST_TURN:
            fix = "slacken its harness until it can tilt" if self._legs.hangs else "stand it on its feet"
            return Notice("imu", f"the IMU saw no turn as the legs swayed the base; {fix}, and check the IMU")
        stance = self._legs.about(positions.mean(axis=0))
        if self._agrees(stance, motions, turns):
            return None if self._legs.hangs else self._check_accelerometer(log)
        cause = (
            self._wrong_mounting(stance, motions, turns, mounting @ log.up().mean(axis=0), mounting)
            or self._swapped_legs(stance, motions, turns)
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
            return angle_between(turns[freest] * [1, 1, 0], by_legs[freest]) < MOST_HANGING_ANGLE
        asked = np.linalg.norm(stance.turns_of(self._motions), axis=1)
        aligned = max(map(angle_between, turns, by_legs)) < MOST_ANGLE
        return aligned and stance.slip(motions, turns).max() < MOST_SLIP and all(sizes > LEAST_RESPONSE * asked)

    def _wrong_mounting(self, stance: Stance, motions: Floats, turns: Floats, up: Floats, mounting: Floats) -> str:
        """The one rotation that takes the IMU's turns to the legs', and its idea of up to the base's."""
        by_legs, by_imu = (rows / np.linalg.norm(rows, axis=1).max() for rows in (stance.turns_of(motions), turns))
        correction = Rotation.align_vectors(np.vstack([by_legs, UP]), np.vstack([by_imu, up]))[0].as_matrix()
        if self._agrees(stance, motions, turns @ correction.T):
            return f"it is not mounted as stated; set {mounting_fix(correction @ mounting)}"
        return ""

    def _swapped_legs(self, stance: Stance, motions: Floats, turns: Floats) -> str:
        """The exchange of legs under which the feet slip least, if that is clearly less than with none."""
        feet, columns, slips = self._legs.feet, self._legs.columns, {}
        for order in _exchanges(columns):
            exchanged = motions.copy()
            exchanged[:, np.concatenate(columns)] = motions[:, np.concatenate([columns[leg] for leg in order])]
            pairs = [f"{feet[leg]} and {feet[other]}" for leg, other in enumerate(order) if leg < other]
            slips[", and of ".join(pairs)] = float(np.linalg.norm(stance.slip(exchanged, turns)))
        best = min(slips, key=slips.__getitem__)
        if self._legs.hangs or slips[best] > SWAP_GAIN * slips[""]:
            return ""
        return f"the legs of {best} seem to be swapped; correct the order of the motors in the hardware plugin"

    def _check_accelerometer(self, log: ImuLog) -> Notice | None:
        felt, expected = (self._response(up) for up in (log.acceleration, log.up()))
        tilts = np.linalg.norm(expected, axis=1) > np.linalg.norm(expected, axis=1).max() / 2
        if max(map(angle_between, felt[tilts], expected[tilts])) < MOST_ACCELEROMETER_ANGLE:
            return None
        fix = "check the order and the signs of its axes in the driver"
        return Notice("imu", f"the IMU's accelerometer does not tilt as its gyro and its orientation do; {fix}")


def _exchanges(columns: list[Ints]) -> Iterator[tuple[int, ...]]:
    """Each way to swap pairs of legs that have equally many joints, and first the one that swaps none."""
    legs = range(len(columns))
    for order in permutations(legs):
        if all(order[order[leg]] == leg and len(columns[leg]) == len(columns[order[leg]]) for leg in legs):
            yield order
