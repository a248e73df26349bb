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
        self._patience: float | None = None
        self._simulated = self._overdue = self._silence = 0.0
        self._looked_at = time.monotonic()

    @property
    def is_simulated(self) -> bool:
        return self._patience is not None

    def follow(self, patience: float) -> None:
        """The simulation may stand still for its `patience`. Well past that, time goes on without it."""
        self._patience = 2 * patience

    def hear(self, simulated: float) -> None:
        if simulated > self._simulated:
            self._simulated, self._silence = simulated, 0.0

    def __call__(self) -> float:
        now = time.monotonic()
        if self._patience is None:
            return now
        gap, self._looked_at = min(now - self._looked_at, LONGEST_LOOK), now
        self._silence += gap
        if self._silence > self._patience:
            self._overdue += gap
        return self._simulated + self._overdue
