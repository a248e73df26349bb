"""`Driver`: the three methods by which PACE reaches a robot. Units are SI, and arrays follow the driver's `joints`."""

from dataclasses import dataclass
from typing import Protocol

from pace.core.arrays import Floats
from pace.errors import UnsafeError

DRIVES = ("gains", "position", "effort")


class DriverError(UnsafeError):
    """A driver has raised, or has given something that is no reading."""


@dataclass(frozen=True)
class Reading:
    """The IMU's vectors are in the base's axes, unless the robot file states `ros.imu_rpy`."""

    time: float
    position: Floats
    velocity: Floats
    gyro: Floats | None = None
    accel: Floats | None = None  # with gravity left in
    quat: Floats | None = None  # w, x, y and z
    linear_velocity: Floats | None = None  # of the base, in its own axes; only a policy that observes it needs it


@dataclass(frozen=True)
class Command:
    """Each joint is to get `kp * (position - q) + kd * (velocity - dq) + effort`."""

    position: Floats
    velocity: Floats
    effort: Floats
    kp: Floats
    kd: Floats


class Driver(Protocol):
    """A class with the attribute `simulated = True` needs no operator, and its time is that of its readings."""

    joints: list[str]  # by the model's names
    rate: float  # Hz
    drive: str  # one of DRIVES: what of a command the robot takes

    def read(self) -> Reading:
        """Wait for the next reading."""

    def write(self, command: Command) -> None: ...

    def close(self) -> None: ...
