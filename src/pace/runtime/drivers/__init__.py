"""Finds a driver by its name, and checks it against the robot."""

import inspect
import math
import runpy
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from pace.core.arrays import Floats
from pace.core.registry import Registry
from pace.errors import InputError, UnsafeError, listing, suggestion
from pace.robot import Robot
from pace.runtime.driver import DRIVES, Command, Driver, DriverError, Reading

_SIZES = {"gyro": 3, "accel": 3, "quat": 4, "linear_velocity": 3}


def _driver_class(found: Any) -> Callable[..., Driver]:
    if not inspect.isclass(found) or not all(hasattr(found, name) for name in ("read", "write", "close")):
        raise TypeError("it must be a class with the methods read, write and close")
    return cast(Callable[..., Driver], found)


DRIVERS = Registry("driver", _driver_class)


def make_driver(name: str, options: Mapping[str, str]) -> Driver:
    """`name` is that of an entry point, or FILE.py:CLASS. Only the operator names one: never a robot file or a bag."""
    file, _, attribute = name.rpartition(":")
    try:
        if file.endswith(".py"):
            if not Path(file).is_file():
                raise InputError(f"{file} does not exist; check the path")
            defined = runpy.run_path(file)
            if attribute not in defined:
                classes = [key for key, value in defined.items() if inspect.isclass(value)]
                raise InputError(f"{file} has no class {attribute}; {suggestion(attribute, classes)}")
            DRIVERS.add(name, defined[attribute])
        kind = DRIVERS.find(name)
        require_simulated(kind)
        return kind(**options)
    except (InputError, UnsafeError):
        raise
    except Exception as error:  # the user's own code can fail in any way
        raise InputError(f"the driver {name} does not start ({error!r}); check it, and its options") from error


def require_simulated(driver: object) -> None:
    """In one process, a hung policy would leave a real robot with its last command."""
    if getattr(driver, "simulated", False) is not True:
        raise UnsafeError(
            "refused: only a driver whose class says simulated = True can run; "
            "a real robot moves through ros2_control, with the launch files"
        )


def as_driven_by(robot: Robot, driver: Driver) -> Robot:
    """The robot with the driver's rate and kind of drive."""
    if lacking := [name for name in ("joints", "rate", "drive") if not hasattr(driver, name)]:
        raise InputError(f"the driver has no attribute {listing(lacking)}; docs/extending.md says what each is")
    if sorted(driver.joints) != sorted(robot.driven):
        odd = listing(sorted(set(driver.joints) ^ set(robot.driven)), 6) or "a name that stands twice"
        raise InputError(f"the driver's joints and the robot's driven joints differ in {odd}; name each once")
    if driver.drive not in DRIVES:
        raise InputError(f"the driver's drive is '{driver.drive}'; {suggestion(str(driver.drive), DRIVES)}")
    if not isinstance(driver.rate, int | float) or not 1 <= driver.rate < math.inf:
        raise InputError(f"the driver's rate is {driver.rate}; give its cycles in a second")
    ros = robot.ros.model_copy(update={"drive": driver.drive, "controller": "pace"})
    return replace(robot, excitation=robot.excitation.model_copy(update={"rate": float(driver.rate)}), ros=ros)


class CheckedDriver:
    """Another package's driver. Its exceptions and its malformed readings end the run with their cause."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._time = driver, -math.inf
        self.joints, self.rate, self.drive = list(driver.joints), float(driver.rate), driver.drive

    def read(self) -> Reading:
        reading, arrays = self._call("read"), {}
        if not isinstance(reading, Reading):
            raise DriverError(f"the driver's read returned {type(reading).__name__}, and not a Reading")
        for name, size in ({"position": len(self.joints), "velocity": len(self.joints)} | _SIZES).items():
            if (given := getattr(reading, name)) is not None or name not in _SIZES:
                arrays[name] = _numbers(name, given)
                if arrays[name].shape != (size,):
                    raise DriverError(f"the driver's {name} has the shape {arrays[name].shape}, not ({size},)")
        if not self._time < (time := float(_numbers("time", reading.time).sum())) < math.inf:
            raise DriverError(f"the driver's time went from {self._time:g} to {time:g}; it must rise")
        self._time = time
        return Reading(time, **arrays)

    def write(self, command: Command) -> None:
        self._call("write", command)

    def close(self) -> None:
        self._call("close")

    def _call(self, method: str, *arguments: Command) -> Any:
        try:
            return getattr(self._driver, method)(*arguments)
        except Exception as error:  # the user's own code can fail in any way
            raise DriverError(f"the driver's {method} raised {error!r}") from error


def _numbers(name: str, given: Any) -> Floats:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise DriverError(f"the driver's {name} is not made of numbers") from error
