"""The process that holds the driver and the law. However the others end, it damps the robot before it does."""

import gc
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pace.errors import InputError, UnsafeError
from pace.runtime.driver import Driver, DriverError
from pace.runtime.drivers.checked import describe
from pace.runtime.drivers.simulated.paced import Paced
from pace.runtime.guarded import BLIND_TIME, Cycle, GuardedDriver
from pace.runtime.messages import RunStatus
from pace.runtime.process.channel import Channel, encoded
from pace.runtime.process.watchdog import START_TIME, WatchedDriver

PROGRAM_TIMEOUT = 2.0  # s for which a simulation that is in motion waits for a silent program
RECORDER_BACKLOG = 2**26  # bytes that wait for a recorder that stalls: a minute of a humanoid
PARTING_TIME = 2.0  # s that the other processes get to take the last messages
PRIORITY = -10  # as `nice` counts, where this user may have it


@dataclass(frozen=True)
class Start:
    """The program's answer to the driver's `Description`."""

    parameters: dict[str, Any]  # the controller's
    base: str
    realtime: bool


def serve(make: Callable[[], Driver], job: Callable[..., None], program: Channel, *others: Channel) -> None:
    """Make the driver, and describe it to the program. If that answers, call `job` with the driver and the answer.

    Any error is sent to the program. Nothing is written to a driver that the program refuses.
    """
    try:
        driver = make()
    except (InputError, UnsafeError) as error:
        program.send(error)
        return program.close(PARTING_TIME)
    try:
        program.send(describe(driver))
        if answer := program.receive_one():
            job(driver, answer, program, *others)
    except (InputError, UnsafeError) as error:
        program.send(error)
    finally:
        for channel in others:
            channel.close(PARTING_TIME)
        _close(driver, program)


def _close(driver: Driver, program: Channel) -> None:
    _exit_after(START_TIME)
    try:
        driver.close()
    except Exception as error:  # the user's own code can fail in any way
        program.send(DriverError(f"the driver's close raised {error!r}"))
    program.close(PARTING_TIME)


def _exit_after(seconds: float) -> None:
    (timer := threading.Timer(seconds, os._exit, [1])).daemon = True
    timer.start()


class Host:
    """Each message from the program is a function, which is called with this object before the next command."""

    def __init__(self, driver: Driver, start: Start, program: Channel, recorder: Channel) -> None:
        self._driver, self._program, self._recorder, self._realtime = driver, program, recorder, start.realtime
        self._watched = watched = WatchedDriver(driver, start.parameters["frozen_timeout"], self._leave_stuck)
        paced: Driver = Paced(watched) if watched.simulated and start.realtime else watched
        self.guarded = GuardedDriver(paced, start.parameters, start.base, start.realtime)
        self._steps, self._ending = 1, False

    def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self.halt())
        if hasattr(self._driver, "take_over"):
            self._watched.take_over()
        with suppress(PermissionError):
            os.nice(PRIORITY if self._realtime else 0)
        gc.freeze()  # a full collection of everything imported would take several cycles
        try:
            while self._await_step():
                reading = self.guarded.read()
                self._obey(self._program.receive())
                if self._watched.simulated:
                    self.guarded.heartbeat(True)
                self._publish(self.guarded.act(reading))
        except DriverError as error:
            self._program.send(error)
        finally:
            for cycle in self.guarded.wind_down():
                self._recorder.offer(encoded(cycle), RECORDER_BACKLOG)

    def step(self) -> None:
        self._steps += 1

    def halt(self) -> None:
        self._ending = True

    def on_status(self, status: RunStatus) -> None:
        """PACE's own simulated robot works its gantry by it."""
        getattr(self._driver, "on_status", id)(status)

    def _await_step(self) -> bool:
        """False once the run is over. A simulation that keeps no real time waits for the program."""
        while not (self._realtime or self._steps or self._ending):
            calls = self._program.receive(PROGRAM_TIMEOUT)
            self._obey(calls)
            if not calls and not self._ending and self.guarded.controller.law.status[0] == "following":
                raise DriverError("the program that commands the robot fell silent", "timeout")
        self._steps -= 1
        return not self._ending

    def _obey(self, calls: list[Callable[["Host"], None]]) -> None:
        for call in calls:
            call(self)
        self._ending |= not self._program.is_open
        if self._ending:
            self.guarded.stop()

    def _publish(self, cycle: Cycle) -> None:
        data = encoded(cycle)
        self._program.offer(data, backlog=0)
        self._recorder.offer(data, RECORDER_BACKLOG)

    def _leave_stuck(self, error: DriverError) -> None:
        """The main thread is stuck in the driver. To call it from a second one is the only way left to damp."""
        _exit_after(BLIND_TIME + START_TIME)
        self._program.send(error)
        self._recorder.close(0)
        self.guarded.damp_blindly()
        _close(self._driver, self._program)
        os._exit(1)


def on_law(call: Callable[[GuardedDriver], None], host: Host) -> None:
    call(host.guarded)


def run(driver: Driver, start: Start, program: Channel, recorder: Channel) -> None:
    Host(driver, start, program, recorder).run()
