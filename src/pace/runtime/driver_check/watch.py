"""Reads a driver in a process of its own, as a run does, and notes when each reading came."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pace.errors import Notice
from pace.runtime.driver import Command, Driver, DriverError, Reading
from pace.runtime.drivers import make_driver
from pace.runtime.drivers.checked import Description, describe
from pace.runtime.process.channel import Channel
from pace.runtime.process.link import DriverProcess
from pace.runtime.process.watchdog import WatchedDriver

LONGEST_READ = 2.0  # s; far more than a run allows, so that a slow driver is measured and not just stopped
SHOWING_PERIOD = 0.1  # s
MAX_EXCESS = 4  # times the readings that the stated rate gives; a read that never waits would fill the memory


@dataclass(frozen=True)
class Arrival:
    reading: Reading
    time: float  # steady seconds, when `read` returned
    write_time: float  # s that `write` then took; NaN if it was not called


@dataclass
class Watch:
    driver: Description
    arrivals: list[Arrival] = field(default_factory=list)
    failure: Notice | None = None

    @property
    def times(self) -> list[float]:
        """A simulated driver's time is that of its readings."""
        return [arrival.reading.time if self.driver.simulated else arrival.time for arrival in self.arrivals]


def watch(name: str, options: Mapping[str, str], seconds: float, go_on: Callable[[Watch], bool]) -> Watch:
    """`go_on` sees what there is so far, a few times a second."""
    with closing(DriverProcess(partial(make_driver, name, dict(options)), _read)) as process:
        seen = Watch(process.description())
        process.channel.send(seconds)
        shown_at = 0.0
        while process.channel.is_open:
            if time.monotonic() - shown_at > SHOWING_PERIOD:
                if not go_on(seen):
                    break
                shown_at = time.monotonic()
            for message in process.channel.receive(SHOWING_PERIOD):
                if isinstance(message, DriverError):
                    seen.failure = seen.failure or Notice(message.code, str(message))
                else:
                    seen.arrivals.append(message)
        if not process.channel.is_open and process.process.wait() and not seen.failure:
            seen.failure = Notice("driver", "the driver's process crashed; run the class by itself, to see why")
    return seen


def _read(driver: Driver, seconds: float, program: Channel) -> None:
    """Only a drive that takes gains can be told to give no torque. A robot's own controller is left alone."""

    def leave_stuck(error: DriverError) -> None:
        program.send(error)
        os._exit(1)

    about, watched = describe(driver), WatchedDriver(driver, LONGEST_READ, leave_stuck)
    writes, zero = about.drive == "gains" and not about.take_over_warning, np.zeros(len(about.joints))
    cycles, deadline, max_cycles = 0, None, seconds * about.rate * (1 if about.simulated else MAX_EXCESS)
    while program.receive() == [] and program.is_open:
        reading, arrived = watched.read_any(), time.monotonic()
        if writes:
            watched.write(Command(np.nan_to_num(reading.position, posinf=0, neginf=0), zero, zero, zero, zero))
        program.send(Arrival(reading, arrived, time.monotonic() - arrived if writes else np.nan))
        cycles, deadline = cycles + 1, deadline or arrived + seconds
        if cycles > max_cycles or (arrived > deadline and not about.simulated):
            return
