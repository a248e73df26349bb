"""The guards on a joint's position, speed and tracking error, for arrays. The controller's law has the same in C++."""

import numpy as np

from pace.core.arrays import Floats, Mask

POSITION_MARGIN = 0.1  # rad past a limit at which the guard trips
TRACKING_LIMIT = 1.0  # rad
SPEED_TIME, TRACKING_TIME = 0.01, 0.5  # s for which the controller allows too much speed, and too much error


class JointGuards:
    """Limits are `(joints,)`, and readings `(..., joints)`. A limit that is NaN or infinite is never passed."""

    def __init__(
        self, lower: Floats, upper: Floats, speed: Floats, tracking: Floats, tracking_time: float = TRACKING_TIME
    ) -> None:
        self._lower, self._upper, self._speed = lower, upper, speed
        self._tracking, self._tracking_time = tracking, tracking_time
        self._fast_for = self._far_for = np.zeros(())

    def check(self, elapsed: float, target: Floats, position: Floats, velocity: Floats) -> dict[str, Mask]:
        """For each fault's code, the joints that have it. `elapsed` is the time since the last call."""
        self._fast_for = (self._fast_for + elapsed) * (np.abs(velocity) > self._speed)
        self._far_for = (self._far_for + elapsed) * (np.abs(target - position) > self._tracking)
        # At exactly these times, the jitter of the controller's clock decides.
        return {
            "position": (position < self._lower) | (position > self._upper),
            "speed": self._fast_for > SPEED_TIME - 1e-9,
            "tracking": self._far_for > self._tracking_time - 1e-9,
        }
