"""`Session`: a driver, its recorder and its operator, from before the robot is checked until after it is at rest."""

import gc
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from pace.core.interrupts import deferred_interrupt
from pace.errors import InputError, UnsafeError, listing
from pace.robot import Robot
from pace.runtime.attended import AttendedStation, Walk, confirm_take_over
from pace.runtime.driver import Driver
from pace.runtime.drivers.checked import CheckedDriver, Description, describe
from pace.runtime.drivers.simulated.driver import SimulatedRobot
from pace.runtime.law import require_law
from pace.runtime.local import DriverLink, LocalStation
from pace.runtime.loop import ControlLoop, Outcome, Program
from pace.runtime.messages import Log, SimulatorInfo
from pace.runtime.process import host
from pace.runtime.process.link import DriverProcess, ProcessLink
from pace.runtime.process.recorder import RecorderProcess
from pace.runtime.recorder import Recorder
from pace.runtime.terminal import open_terminal

NO_TERMINAL = "refused: there is no terminal, so nobody could stop the robot; run this in the foreground of one"
REAL_EFFORT = (
    "refused: a real effort drive needs ros2_control, because Python is too slow to close its loop; "
    'use the launch files, or let the drives run the PD law and set drive = "gains"'
)


def as_driven_by(robot: Robot, driver: Description) -> Robot:
    """The robot with the driver's rate and kind of drive."""
    if sorted(driver.joints) != sorted(robot.driven):
        odd = listing(sorted(set(driver.joints) ^ set(robot.driven)), 6) or "a name that stands twice"
        raise InputError(f"the driver's joints and the robot's driven joints differ in {odd}; name each once")
    if driver.drive == "effort" and not driver.simulated:
        raise UnsafeError(REAL_EFFORT)
    ros = robot.ros.model_copy(update={"drive": driver.drive, "controller": "pace"})
    return replace(robot, excitation=robot.excitation.model_copy(update={"rate": driver.rate}), ros=ros)


class LocalSession(ExitStack):
    """For a simulated driver that exists already. All of the run is in this process."""

    def __init__(self, driver: Driver, bag: Path, log: Log) -> None:
        super().__init__()
        with ExitStack() as stack:
            self._driver, self._log = stack.enter_context(closing(driver)), log
            self.driver, self._recorder = describe(driver), Recorder(bag)
            if not self.driver.simulated:
                raise UnsafeError("refused: a real robot's driver must be made in a process of its own; give its name")
            self.push(stack.pop_all())

    def run(self, program: Program, robot: Robot, walk: Walk) -> Outcome:
        driver, recorder = self._driver, self._recorder
        if isinstance(driver, SimulatedRobot):
            link = DriverLink(robot, driver, driver.info, recorder.write_cycle)
            return _loop(program, link, LocalStation(link, recorder, self._log, driver.on_status))
        checked, simulator = CheckedDriver(driver, robot.ros.sensor_timeout), SimulatorInfo(robot.servo_rate or 0.0)
        link = DriverLink(robot, checked, simulator, recorder.write_cycle)
        return _loop(program, link, LocalStation(link, recorder, self._log))


class ProcessSession(ExitStack):
    """`make` is called in the driver's process. With `realtime`, a simulated robot does not wait for the program."""

    def __init__(self, make: Callable[[], Driver], bag: Path, log: Log, realtime: bool = False) -> None:
        super().__init__()
        self._log, self._realtime = log, realtime
        require_law()
        sending, receiving = socket.socketpair()
        with ExitStack() as stack, sending, receiving:
            self._recorder = RecorderProcess(bag, receiving)
            stack.callback(self._recorder.end)
            self._process = stack.enter_context(closing(DriverProcess(make, host.run, [sending])))
            self.driver = self._process.description()
            self.push(stack.pop_all())

    def run(self, program: Program, robot: Robot, walk: Walk) -> Outcome:
        gc.freeze()  # a full collection of everything imported would outlast the law's timeouts
        self.callback(gc.unfreeze)
        if not self.driver.simulated:
            return self._run_attended(program, robot, walk)
        simulator = SimulatorInfo(robot.servo_rate or 0.0, realtime=self._realtime)
        link, self._recorder.lockstep = ProcessLink(robot, self._process, simulator, self._log), not self._realtime
        return _loop(program, link, LocalStation(link, self._recorder, self._log, link.on_status))

    def _run_attended(self, program: Program, robot: Robot, walk: Walk) -> Outcome:
        with open_terminal() as terminal:
            if terminal is None:
                raise UnsafeError(NO_TERMINAL)
            if self.driver.take_over_warning:
                confirm_take_over(terminal, self._log, self.driver.take_over_warning)
            link = ProcessLink(robot, self._process, None, self._log)
            station = AttendedStation(link, self._recorder, self._log, terminal, walk)
            for number, handler in station.keys.signal_handlers().items():
                self.callback(signal.signal, number, signal.signal(number, handler))
            return _loop(program, link, station)


def _loop(program: Program, link: DriverLink | ProcessLink, station: LocalStation) -> Outcome:
    with deferred_interrupt(lambda: setattr(station, "interrupted", True), signal.SIGTERM, signal.SIGHUP):
        return ControlLoop(program, link, station).run()
