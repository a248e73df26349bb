"""Whether the robot's state link is alive. Many hardware plugins report their last state as fresh for ever.

The controller judges each joint by its own noise. This adds what it cannot see: the IMU, and the time since a fault.
"""

import math
from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice


class Liveness:
    """Times are steady seconds. A coarse encoder on a still robot repeats itself, and a live IMU never does."""

    def __init__(self, joints: Sequence[str], timeout: float) -> None:
        self._joints, self._timeout = list(joints), timeout
        self._position = self._velocity = np.full(len(joints), np.nan)
        self._joints_read = self._imu_read = b""
        self._joints_changed_at = self._imu_changed_at = self._imu_heard_at = -math.inf
        self._frozen: tuple[int, bytes] | None = None  # a joint's column, and its reading when it was found frozen

    def on_joints(self, now: float, position: Floats, velocity: Floats) -> None:
        self._position, self._velocity = position, velocity
        if (read := position.tobytes() + velocity.tobytes()) != self._joints_read:
            self._joints_read, self._joints_changed_at = read, now
            if self._frozen and self._reading(self._frozen[0]) != self._frozen[1]:
                self._frozen = None

    def on_imu(self, now: float, values: Floats) -> None:
        if (read := values.tobytes()) != self._imu_read:
            self._imu_read, self._imu_changed_at = read, now
        self._imu_heard_at = now

    def on_frozen(self, joint: str) -> None:
        """The controller has found this joint's reading frozen. It stays suspect until that changes."""
        if joint in self._joints:
            column = self._joints.index(joint)
            self._frozen = column, self._reading(column)

    @property
    def imu_repeats(self) -> bool:
        return self._imu_heard_at - self._imu_changed_at > self._timeout

    def problem(self, now: float) -> Notice | None:
        if self.imu_repeats and now - self._joints_changed_at > self._timeout:
            message = (
                "the state link is dead: the joints and the IMU repeat one reading; check the cable and the plugin"
            )
            return Notice("frozen", message)
        if self._frozen:
            joint = self._joints[self._frozen[0]]
            message = f"the reading of {joint} is still frozen; check the state link, then move the joint by hand"
            return Notice("frozen", message, joint=joint)
        return None

    def _reading(self, column: int) -> bytes:
        return np.array([self._position[column], self._velocity[column]]).tobytes()
