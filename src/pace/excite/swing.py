"""The guard on a base that moves. It serves the preview and the robot alike. Times are steady seconds."""

import math

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.robot import Robot

CLAMPED_SPEED, FREE_SPEED = 0.3, 3.0  # rad/s RMS: a clamp that has come loose, and a base that is thrown about
MAX_TILT = 0.6  # rad from how it usually hangs
MIN_WEIGHT = 0.3  # of gravity; below it the ropes are slack, and will jerk
SPEED_MEMORY, TILT_MEMORY, WEIGHT_MEMORY = 0.3, 5.0, 0.08  # s


class SwingGuard:
    """`margin` tightens every limit. Nothing here depends on how the IMU is mounted."""

    def __init__(self, robot: Robot, margin: float = 1.0) -> None:
        self._clamped, self._margin = robot.mount == "clamped", margin
        self._limit = robot.ros.swing_limit or (CLAMPED_SPEED if self._clamped else FREE_SPEED)
        self.heard_at, self.speed, self.tilt, self._lightness = math.nan, 0.0, 0.0, 0.0
        self._turned, self._up = np.zeros(3), np.zeros(3)

    def on_imu(self, now: float, gyro: Floats, accel: Floats) -> None:
        if not np.isfinite(gyro + accel).all():
            return  # the guard is as blind as with no reading, so this must count as silence
        first, passed, self.heard_at = math.isnan(self.heard_at), now - self.heard_at, now
        if first:
            self._up = accel
            return
        slow, fast, faster = (min(passed / memory, 1) for memory in (TILT_MEMORY, SPEED_MEMORY, WEIGHT_MEMORY))
        self.speed = math.sqrt(self.speed**2 + fast * (min(math.hypot(*gyro), 100) ** 2 - self.speed**2))
        self._up = self._up + slow * (accel - self._up)
        up = self._up / (gravity := max(math.hypot(*self._up), 1e-9))
        # Twisting about a rope does no harm, and the memory's loss keeps a gyro's bias from adding up.
        self._turned = (1 - slow) * self._turned + min(passed, WEIGHT_MEMORY) * (gyro - (gyro @ up) * up)
        self.tilt = math.hypot(*self._turned)
        self._lightness += faster * (1 - math.hypot(*accel) / gravity - self._lightness)

    def problem(self) -> Notice | None:
        fix = "steady it, and lower the scale"
        if self._margin * self.speed > self._limit:
            if self._clamped:
                fix = "tighten the clamp or, if it hangs on ropes or is held, set `mount` in the robot file"
            return Notice("swinging", f"the base swings at {self.speed:.2g} rad/s; {fix}")
        if not self._clamped and self._margin * self.tilt > MAX_TILT:
            return Notice("swinging", f"the base tilts by {self.tilt:.2g} rad; {fix}")
        if not self._clamped and self._margin * self._lightness > 1 - MIN_WEIGHT:
            return Notice("swinging", "the base is falling, or its ropes go slack; check them, and lower the scale")
        return None
