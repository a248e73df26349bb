"""`Driver`: the three methods by which PACE reaches a robot. Units are SI, and arrays follow the driver's `joints`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from pace.core.arrays import Floats
from pace.errors import UnsafeError

DRIVES = ("gains", "position", "effort")


class DriverError(UnsafeError):
    """A driver has raised, hangs, has given something that is no reading, or has asked for a stop."""

    def __init__(self, message: str, code: str = "driver") -> None:
        super().__init__(message)
        self.code = code  # of the run's fault


@dataclass(frozen=True)
class Reading:
    """The IMU's vectors are in the base's axes, unless the robot file states `ros.imu_rpy`."""

    time: float  # when it was measured, on any clock that rises
    position: Floats
    velocity: Floats | None = None  # with none, PACE takes it from the positions
    gyro: Floats | None = None
    accel: Floats | None = None  # with gravity left in
    quat: Floats | None = None  # w, x, y and z
    linear_velocity: Floats | None = None  # of the base, in its own axes; only a policy that observes it needs it
    twist: Floats | None = None  # the vx, vy and wz that the operator asks for, if the robot has a remote control
    stop: str = ""  # why the robot must stop at once, such as a pressed button or a hot motor
    contact: Mapping[str, bool] | None = None  # whether each foot is down, by its link's name; few policies observe it


@dataclass(frozen=True)
class Command:
    """Each joint is to get `kp * (position - q) + kd * (velocity - dq) + effort`."""

    position: Floats
    velocity: Floats
    effort: Floats
    kp: Floats
    kd: Floats


class Driver(Protocol):
    """A class with the attribute `simulated = True` needs no operator, and its time is that of its readings.

    A robot with a controller of its own adds the method `take_over`, which turns that off, and the text
    `take_over_warning`. PACE shows the text, calls the method once the operator confirms, and writes nothing before.
    """

    joints: list[str]  # by the model's names
    rate: float  # Hz
    drive: str  # one of DRIVES: what of a command the robot takes

    def read(self) -> Reading:
        """Wait for the next reading."""

    def write(self, command: Command) -> None: ...

    def close(self) -> None: ...
