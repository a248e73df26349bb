"""How late the targets come: from a reading to the first cycle that uses its answer."""

import math
from collections import deque

import numpy as np

WINDOW = 50  # steps over which deadlines are counted, and the latency is measured
MAX_MISSED = 10  # of those


class Timing:
    """Times are seconds on the controller's clock. A step's deadline is its trained latency and one period more."""

    def __init__(self, period: float, trained_latency: float) -> None:
        self._period, self._deadline = period, trained_latency + period
        self._pending: dict[int, float] = {}
        self._latencies: deque[float] = deque(maxlen=WINDOW)
        self._missed: deque[bool] = deque(maxlen=WINDOW)
        self._stepped_at = math.nan
        self.newest, self.steps, self.missed = math.nan, 0, 0

    def answered(self, stamp: int, time: float) -> None:
        """A step was taken, from the reading with this stamp."""
        skipped = round((time - self._stepped_at) / self._period) - 1 if self.steps else 0
        for _ in range(min(skipped, WINDOW)):
            self._count(True)
        self._pending[stamp], self._stepped_at = time, time
        self.steps += 1

    def on_cycle(self, target_stamp: int, time: float) -> None:
        if target_stamp in self._pending:
            self.newest = round(time - self._pending.pop(target_stamp), 9)  # the clock counts whole ns
            self._latencies.append(self.newest)
            self._count(self.newest > self._deadline)
        if self._pending and time - self._pending[oldest := next(iter(self._pending))] > 2 * self._deadline:
            del self._pending[oldest]
            self._count(True)

    def pause(self) -> None:
        """No steps are due for a while."""
        self._pending.clear()
        self._latencies.clear()
        self._missed.clear()
        self.steps = 0

    @property
    def latency(self) -> float | None:
        """The recent median, once there are enough."""
        return float(np.median(self._latencies)) if len(self._latencies) >= WINDOW // 2 else None

    @property
    def recently_missed(self) -> int:
        return sum(self._missed)

    @property
    def overrun(self) -> bool:
        return self.recently_missed > MAX_MISSED

    def _count(self, missed: bool) -> None:
        self._missed.append(missed)
        self.missed += missed
