"""Whether a damped robot has come to rest."""

import math

import numpy as np

from pace.core.arrays import Floats

REST_TIME, REST_MOTION = 0.5, 0.03  # s in which no joint of a robot at rest moves by this many rad
LONGEST_SETTLING = 15.0  # s that a run waits for that before it ends


class Rest:
    """`unit_scale` is each joint's distance that stands in for one radian. Times are seconds."""

    def __init__(self, unit_scale: Floats | float = 1.0) -> None:
        self._min_move = REST_MOTION * unit_scale
        self._moved_at, self._moved_to = math.nan, np.zeros(())

    def update(self, now: float, position: Floats, damping: bool = True) -> None:
        if not damping or math.isnan(self._moved_at) or (np.abs(position - self._moved_to) > self._min_move).any():
            self._moved_at, self._moved_to = now, position

    def is_settling(self, now: float) -> bool:
        return 0 <= now - self._moved_at < REST_TIME
