"""The time that guards and stamps go by. Neither follows the wall clock, which NTP may step at any moment."""

import time
from functools import cache

LONGEST_LOOK = 0.1  # s between two looks at the clock; over a longer gap it is this process that stalled


@cache
def _origin() -> int:
    return time.time_ns() - time.monotonic_ns()


def steady_stamp() -> int:
    """In ns: the wall clock's time at this process's first call, and the steady time since."""
    return _origin() + time.monotonic_ns()


class Clock:
    """Call it for steady seconds or, once it follows a simulation that waits for the nodes, for that one's seconds."""

    def __init__(self) -> None:
        self._timeout: float | None = None
        self._simulated = self._overdue = self._silence = 0.0
        self._looked_at = time.monotonic()

    @property
    def is_simulated(self) -> bool:
        return self._timeout is not None

    def follow(self, timeout: float) -> None:
        """The simulation may stand still for its `timeout`. Well past that, time goes on without it."""
        self._timeout = 2 * timeout

    def on_simulated_time(self, simulated: float) -> None:
        if simulated > self._simulated:
            self._simulated, self._silence = simulated, 0.0

    def __call__(self) -> float:
        now = time.monotonic()
        if self._timeout is None:
            return now
        gap, self._looked_at = min(now - self._looked_at, LONGEST_LOOK), now
        self._silence += gap
        if self._silence > self._timeout:
            self._overdue += gap
        return self._simulated + self._overdue
