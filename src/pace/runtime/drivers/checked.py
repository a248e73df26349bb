"""What another package's driver states and returns is checked here, where it enters."""

import math
import time
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, listing, suggestion
from pace.policy.readings import foot_contact
from pace.runtime.driver import DRIVES, Command, Driver, DriverError, Reading

MAX_DRIFT = 0.01  # of a robot's clock from this computer's
_OPTIONAL = {"gyro": 3, "accel": 3, "quat": 4, "linear_velocity": 3, "twist": 3}


@dataclass(frozen=True)
class Description:
    joints: list[str]
    rate: float
    drive: str
    simulated: bool
    take_over_warning: str  # empty for a robot with no controller of its own


def describe(driver: Driver) -> Description:
    if lacking := [name for name in ("joints", "rate", "drive") if not hasattr(driver, name)]:
        raise InputError(f"the driver has no attribute {listing(lacking)}; docs/drivers.md says what each is")
    joints: Any = driver.joints
    if isinstance(joints, str) or not np.iterable(joints) or not all(isinstance(name, str) for name in joints):
        raise InputError(f"the driver's joints are {joints!r}; give a list of the model's names")
    if driver.drive not in DRIVES:
        raise InputError(f"the driver's drive is '{driver.drive}'; {suggestion(str(driver.drive), DRIVES)}")
    rate: Any = driver.rate
    if not isinstance(rate, Real) or not 1 <= float(rate) < math.inf:
        raise InputError(f"the driver's rate is {rate}; give its cycles in a second")
    warning = getattr(driver, "take_over_warning", "") or "the robot's own controller will be turned off"
    simulated = getattr(driver, "simulated", False) is True
    return Description(
        list(map(str, joints)), float(rate), driver.drive, simulated, str(warning) * hasattr(driver, "take_over")
    )


class CheckedDriver:
    """An exception, a malformed reading, or readings that are over `timeout` seconds old raise a DriverError."""

    def __init__(self, driver: Driver, timeout: float) -> None:
        about = describe(driver)
        self.joints, self.rate, self.drive, self.simulated = about.joints, about.rate, about.drive, about.simulated
        self._driver, self._timeout, self._time = driver, timeout, -math.inf
        self._sizes = dict.fromkeys(("position", "velocity"), len(self.joints)) | _OPTIONAL
        self._arrived_at, self._least_lag = 0.0, math.inf

    def read(self) -> Reading:
        """A reading that is no newer than the last one is passed over."""
        deadline = None
        while (reading := self.read_any()).time <= self._time and not reading.stop:
            if time.monotonic() > (deadline := deadline or time.monotonic() + self._timeout):
                message = f"the driver returns old readings: its time went from {self._time:g} to {reading.time:g}"
                raise DriverError(f"{message}; check the cable, and that the time rises", "stale")
            time.sleep(0.25 / self.rate)
        self._time = reading.time
        if not self.simulated and (age := self._age(reading)) > self._timeout:
            raise DriverError(
                f"the driver's readings have fallen {age:.2f} s behind; return the newest one, and not the next of a "
                "queue, and give its time in seconds",
                "stale",
            )
        return reading

    def read_any(self) -> Reading:
        reading = self._call("read")
        if not isinstance(reading, Reading):
            raise DriverError(f"the driver's read returned {type(reading).__name__}, and not a Reading")
        arrays = {
            name: _numbers(name, given, (size,))
            for name, size in self._sizes.items()
            if (given := getattr(reading, name)) is not None or name == "position"
        }
        if not math.isfinite(seconds := float(_numbers("time", reading.time, ()))):
            raise DriverError("the driver's time is not a number", "nan")
        return Reading(seconds, **arrays, stop=str(reading.stop or ""), contact=_contact(reading.contact))

    def write(self, command: Command) -> None:
        """It gets copies, since the originals go into the bag."""
        self._call("write", Command(*map(np.array, vars(command).values())))

    def take_over(self) -> None:
        self._call("take_over")

    def close(self) -> None:
        self._call("close")

    def _age(self, reading: Reading) -> float:
        """How much later than usual it arrives. The two clocks may have any offset, and may drift apart slowly."""
        now = time.monotonic()
        lag, allowance, self._arrived_at = now - reading.time, MAX_DRIFT * (now - self._arrived_at), now
        self._least_lag = min(self._least_lag + allowance, lag)
        return lag - self._least_lag

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._driver, method)(*arguments)
        except DriverError:
            raise
        except (Exception, SystemExit, KeyboardInterrupt) as error:  # the user's own code can fail in any way
            raise DriverError(f"the driver's {method} raised {type(error).__name__}: {error}") from error


def _contact(given: Any) -> dict[str, bool] | None:
    if given is None:
        return None
    try:
        down = foot_contact(given)
    except InputError as error:
        raise DriverError(str(error)) from error
    return dict(zip(map(str, given), map(bool, down), strict=True))


def _numbers(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise DriverError(f"the driver's {name} is not made of numbers") from error
    if values.shape != shape:
        raise DriverError(f"the driver's {name} has the shape {values.shape}, not {shape}")
    return values
