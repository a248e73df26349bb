"""A run in one process, on a simulated driver: the controller's law and the recorder step with the loop."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pace.record.io.bag.deployment import STEP_TOPIC
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace.record.io.bag.write import IMU_TOPIC, ODOMETRY_TOPIC
from pace.robot import Robot
from pace.runtime import wire
from pace.runtime.controller import Controller
from pace.runtime.driver import Driver, DriverError, Reading
from pace.runtime.link import Link, Sources, Station
from pace.runtime.messages import Imu, Log, Odometry, PolicyStep, RunStatus, Sample, SimulatorInfo, Targets
from pace.runtime.recorder import Recorder
from pace.runtime.ros_control import controller_parameters

TAIL = 0.3  # s of damping at the end, which show how the robot came to rest
LEVEL = np.array([1.0, 0, 0, 0])


class DriverLink(Link):
    """Each `receive` is one cycle: it reads the driver, runs the law, and writes the command."""

    def __init__(self, robot: Robot, driver: Driver, simulator: SimulatorInfo) -> None:
        self.driver, self.simulator, self._base = driver, simulator, robot.model.body(robot.base).name
        self.controller = Controller(controller_parameters(robot) | {"joints": list(driver.joints)}, driver.rate)
        self.on_message: Callable[[str, Sample | Imu | Odometry], None] = lambda *_: None
        self.may_run = True  # the heartbeat
        self._now, self._origin = 0.0, 0
        self._imu: Imu | None = None
        self._odometry: Odometry | None = None

    def connect(self, expect_simulator: bool) -> Sample | None:
        reading = self.driver.read()
        self._origin = time.time_ns() - round(reading.time * 1e9)
        return self._cycle(reading)

    def settings(self) -> dict[str, Any]:
        return self.controller.parameters

    def sources(self) -> Sources:
        kinds = {SAMPLE_TOPIC: wire.SAMPLE, IMU_TOPIC: wire.IMU, ODOMETRY_TOPIC: wire.ODOMETRY}
        return {topic: (topic, kind) for topic, kind in kinds.items()}

    def now(self) -> float:
        return self._now

    def stamp(self) -> int:
        return self._origin + round(self._now * 1e9)

    def receive(self, timeout: float, urgent: bool) -> Sequence[Sample]:
        return [self._cycle(self.driver.read())]

    def imu(self) -> Imu | None:
        newest, self._imu = self._imu, None
        return newest

    def odometry(self) -> Odometry | None:
        newest, self._odometry = self._odometry, None
        return newest

    def send(self, targets: Targets) -> None:
        self.controller.obey(self._now, targets)

    def stop(self) -> None:
        self.controller.law.stop()

    def reset(self) -> None:
        self.controller.reset()

    def halt(self, hold: Targets | None) -> None:
        self.stop()
        try:
            for _ in range(round(TAIL * self.driver.rate)):
                self._cycle(self.driver.read())
        except DriverError:  # with no reading, the law damps where the drives can, and gives no torque
            unknown = np.full(len(self.driver.joints), np.nan)
            with suppress(DriverError):
                self._cycle(Reading(self._now + 1 / self.driver.rate, unknown, unknown))

    def _cycle(self, reading: Reading) -> Sample:
        self._now = reading.time
        self.controller.law.heartbeat(self._now, self.may_run)
        sample, command = self.controller.update(self._now, self.stamp(), reading.position, reading.velocity)
        if command:
            self.driver.write(command)
        self.on_message(SAMPLE_TOPIC, sample)
        if reading.gyro is not None and reading.accel is not None:
            self._imu = Imu(sample.stamp, self._base, reading.quat, reading.gyro, reading.accel)
            self.on_message(IMU_TOPIC, self._imu)
        if reading.linear_velocity is not None:
            self._odometry = Odometry(sample.stamp, self._base, LEVEL, reading.linear_velocity)
            self.on_message(ODOMETRY_TOPIC, self._odometry)
        return sample


class LocalStation(Station):
    """It has a recorder, and no operator. `on_status` sees each status of the run."""

    interrupted = False

    def __init__(
        self, link: DriverLink, bag: Path, log: Log, on_status: Callable[[RunStatus], None] = lambda _: None
    ) -> None:
        self._link, self._recorder, self.log, self._on_status = link, Recorder(bag), log, on_status

    def open(self, info: Info, requests: Sequence[str], on_request: Callable[[str], str]) -> None:
        self._recorder.open(info, self._link.stamp())
        self._link.on_message = self._record

    def note(self, note: SegmentNote) -> None:
        self._recorder.note(note, self._link.stamp())

    def record_step(self, step: PolicyStep) -> None:
        self._record(STEP_TOPIC, step)

    def report(self, status: RunStatus) -> None:
        self.recorder = self._recorder.flush()
        self._on_status(status)

    def close(self) -> None:
        if self._recorder.is_open:
            self.recorder = self._recorder.close(self._link.stamp(), "the program that commands the robot failed")

    def _record(self, topic: str, message: Sample | PolicyStep | Imu | Odometry) -> None:
        self._recorder.write(topic, wire.encode(message), self._link.stamp())
