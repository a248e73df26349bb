"""`Paced`: a simulated driver that keeps real time, for the stage hil."""

import math
import time

from pace.runtime.driver import Command, Driver, Reading

MAX_CATCHING_UP = 0.05  # s; after a longer stall the simulated time falls behind instead


class Paced:
    """The robot is stepped while the loop would be idle, and its reading is handed over when it is due."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._due = driver, -math.inf
        self.joints, self.rate, self.drive = driver.joints, driver.rate, driver.drive

    def read(self) -> Reading:
        reading, now = self._driver.read(), time.monotonic()
        self._due = max(self._due + 1 / self.rate, now - MAX_CATCHING_UP)
        time.sleep(max(self._due - now, 0))
        return reading

    def write(self, command: Command) -> None:
        self._driver.write(command)

    def close(self) -> None:
        self._driver.close()
