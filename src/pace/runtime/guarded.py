"""`GuardedDriver`: a driver under the controller's law. Each cycle reads the robot, runs the law and writes."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.runtime.controller import Controller
from pace.runtime.driver import Driver, DriverError, Reading
from pace.runtime.messages import Imu, Odometry, Sample, Targets
from pace.runtime.rest import LONGEST_SETTLING, Rest

BLIND_TIME = 3.0  # s of damping with no readings, in which a standing robot sinks to the ground
LEVEL = np.array([1.0, 0, 0, 0])


@dataclass(frozen=True)
class Cycle:
    now: float
    sample: Sample
    imu: Imu | None
    odometry: Odometry | None
    twist: Floats | None
    contact: Mapping[str, bool] | None


class GuardedDriver:
    """`parameters` are the controller's, and `base` names the base's link.

    In `realtime` the guards follow this computer's steady clock, and otherwise the time of the readings.
    """

    def __init__(self, driver: Driver, parameters: Mapping[str, Any], base: str, realtime: bool) -> None:
        self.driver, self._base, self._realtime = driver, base, realtime
        self.controller = Controller({**parameters, "joints": list(driver.joints)}, driver.rate)
        self._unknown = np.full(len(driver.joints), np.nan)
        self._read_at, self._origin = 0.0, 0  # the origin turns a time into a stamp
        self._is_blind = False

    @property
    def now(self) -> float:
        return time.monotonic() if self._realtime else self._read_at

    def obey(self, targets: Targets) -> None:
        self.controller.obey(self.now, targets)

    def heartbeat(self, may_run: bool) -> None:
        self.controller.law.heartbeat(self.now, may_run)

    def stop(self) -> None:
        self.controller.law.stop()

    def reset(self) -> None:
        self.controller.reset()

    def read(self) -> Reading:
        try:
            reading = self.driver.read()
        except DriverError:
            self._is_blind = True
            raise
        self._read_at = time.monotonic() if self._realtime else reading.time
        self._origin = self._origin or time.time_ns() - round(self._read_at * 1e9)
        return reading

    def act(self, reading: Reading) -> Cycle:
        """A reading that asks for a stop is answered with damping, and then raised."""
        if reading.stop:
            self.heartbeat(False)
        cycle = self._answer(reading)
        if reading.stop:
            raise DriverError(reading.stop, "emergency_stop")
        return cycle

    def wind_down(self) -> Iterator[Cycle]:
        """Damp the robot until it is at rest, whatever is left of the driver."""
        self.stop()
        rest, deadline = Rest(), self.now + LONGEST_SETTLING
        with suppress(DriverError):
            while not self._is_blind:
                yield (cycle := self._answer(self.read()))
                rest.update(cycle.now, cycle.sample.position)
                if not rest.is_settling(cycle.now) or cycle.now > deadline:
                    return
        self.damp_blindly()

    def damp_blindly(self) -> None:
        """With no reading the law damps where the drives can, and gives no torque. Some drives need it repeated."""
        self.stop()
        deadline = time.monotonic() + BLIND_TIME * self._realtime
        while True:
            with suppress(DriverError):
                self._answer(Reading(self.now, self._unknown, self._unknown))
            if time.monotonic() >= deadline:
                return
            time.sleep(1 / self.driver.rate)

    def _answer(self, reading: Reading) -> Cycle:
        stamp = self._origin + round(self._read_at * 1e9)
        velocity = self._unknown if reading.velocity is None else reading.velocity
        sample, command = self.controller.update(self.now, stamp, reading.position, velocity)
        if command:
            self.driver.write(command)
        imu = odometry = None
        if reading.gyro is not None and reading.accel is not None:
            imu = Imu(stamp, self._base, reading.quat, reading.gyro, reading.accel)
        if reading.linear_velocity is not None:
            odometry = Odometry(stamp, self._base, LEVEL, reading.linear_velocity)
        return Cycle(self._read_at, sample, imu, odometry, reading.twist, reading.contact)
