"""`WatchedDriver`: a driver whose calls cannot hang for ever."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from pace.runtime.driver import Driver, DriverError
from pace.runtime.drivers.checked import CheckedDriver

TICK = 0.02  # s between two looks
START_TIME = 10.0  # s for the first reading, and for `close`
SIMULATED_TIME = 5.0  # s for any other call of a simulated driver, whose robot is in no danger meanwhile
GRACE = 0.1  # s that a call gets to unwind


class _Interrupted(BaseException):
    """A driver's own `except Exception` must not catch it."""


class WatchedDriver(CheckedDriver):
    """Make it in the main thread. A call that takes over `timeout` seconds is interrupted, and raises DriverError.

    A signal cannot interrupt every call. `on_stuck` then gets that error in another thread, and must end the process.
    """

    def __init__(self, driver: Driver, timeout: float, on_stuck: Callable[[DriverError], None]) -> None:
        super().__init__(driver, timeout)
        self._limit, self._on_stuck = SIMULATED_TIME if self.simulated else timeout, on_stuck
        self._pending: tuple[str, float] | None = None  # the method that is being called, and the seconds that it gets
        self._overdue: object = None
        self._has_read = False
        signal.signal(signal.SIGUSR1, self._interrupt)
        threading.Thread(target=self._watch, daemon=True).start()

    def _call(self, method: str, *arguments: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return super()._call(method, *arguments)
        is_slow = method == "close" or (method == "read" and not self._has_read)
        pending = method, float("inf") if method == "take_over" else START_TIME if is_slow else self._limit
        self._has_read |= method == "read"
        try:
            try:
                self._pending = pending
                return super()._call(method, *arguments)
            finally:
                self._pending = None
        except _Interrupted:
            raise _hang(*pending) from None

    def _interrupt(self, *_: object) -> None:
        if self._pending and self._pending is self._overdue:
            self._pending = None
            raise _Interrupted

    def _watch(self) -> None:
        """It counts its own ticks, so that a stall of the whole computer is not blamed on the driver."""
        watched, waited = None, 0.0
        while True:
            time.sleep(TICK)
            pending = self._pending
            watched, waited = pending, waited + TICK if pending is watched else 0.0
            if pending and waited >= pending[1] + GRACE:
                self._on_stuck(_hang(*pending))
            elif pending and waited >= pending[1]:
                self._overdue = pending
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)


def _hang(method: str, seconds: float) -> DriverError:
    message = f"the driver's {method} did not return within {seconds:g} s; check the cable, and the robot's power"
    return DriverError(message, "stale")
