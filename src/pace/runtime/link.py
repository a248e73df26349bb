"""The two sides of a `ControlLoop`: a `Link` to the robot, and a `Station` with the operator and the recorder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pace.record.io.bag.notes import Info, SegmentNote
from pace.runtime.messages import (
    ConsoleStatus,
    Imu,
    LinkStatus,
    Log,
    Odometry,
    PolicyStep,
    RecorderStatus,
    RunStatus,
    Sample,
    SimulatorInfo,
    Targets,
)

Sources = dict[str, tuple[str, str]]  # for each topic of the bag, where its messages come from and their type
Gamepad = tuple[Sequence[float], Sequence[int]]  # axes and buttons


class Link(ABC):
    """A robot behind its controller. Times are seconds, and stamps are ns."""

    guarded = True  # the controller is PACE's, with its damping state and its watchdog
    transit = 1  # cycles from a sample until targets that answer it at once can act
    simulator: SimulatorInfo | None = None  # None for a real robot
    status = LinkStatus()

    @abstractmethod
    def connect(self, expect_simulator: bool) -> Sample | None:
        """Wait for the first sample. None if the run is interrupted first."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The joints, gains and limits that the controller really runs with, under its parameters' names."""

    @abstractmethod
    def sources(self) -> Sources:
        """What to record of the robot. The joints' readings come first."""

    @abstractmethod
    def now(self) -> float:
        """The time that the guards go by. It stands still while a simulation does."""

    def steady(self) -> float:
        """A time that goes on while the robot is silent."""
        return self.now()

    @abstractmethod
    def stamp(self) -> int:
        """Now, on the clock by which the bag is aligned."""

    @abstractmethod
    def receive(self, timeout: float, urgent: bool) -> Sequence[Sample]:
        """Wait for new samples. If they are `urgent`, nothing else may be served meanwhile."""

    @abstractmethod
    def imu(self) -> Imu | None:
        """The newest reading, if there is a new one."""

    @abstractmethod
    def odometry(self) -> Odometry | None: ...

    def contact(self) -> Mapping[str, bool] | None:
        """Whether each foot is down, if there is a new reading of that. Only a driver gives one."""
        return None

    @abstractmethod
    def send(self, targets: Targets) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Tell the controller to damp."""

    @abstractmethod
    def reset(self) -> None:
        """Tell the controller to clear its fault."""

    @abstractmethod
    def halt(self, hold: Targets | None) -> None:
        """Leave the robot in the safest state that it has: in damping or, if it has none, at `hold`."""

    def second_publishers(self, odometry: bool) -> tuple[Sequence[str], Sequence[str]]:
        """The topics on which another node also publishes: of the targets, and of the heartbeat and the sensors."""
        return (), ()

    def inject(self, fault: str) -> None:  # noqa: B027
        """Give ROS's simulated robot this fault. No other robot takes one."""


class Station(ABC):
    """The operator's console and the recorder."""

    log: Log
    peer_ended = False  # another process of the run has ended, so this one is to end as soon as that is safe
    recorder: RecorderStatus | None = None
    console = ConsoleStatus()

    @property
    @abstractmethod
    def interrupted(self) -> bool:
        """By Ctrl-C."""

    @abstractmethod
    def open(self, info: Info, requests: Sequence[str], on_request: Callable[[str], str]) -> None:
        """Start the bag, and take the operator's requests. `on_request` returns why it refuses one, or nothing."""

    @abstractmethod
    def note(self, note: SegmentNote) -> None:
        """Write a change of phase into the bag."""

    @abstractmethod
    def record_step(self, step: PolicyStep) -> None: ...

    @abstractmethod
    def report(self, status: RunStatus) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Return once the bag is closed."""

    def serve(self) -> None:  # noqa: B027
        """Called once a cycle, for a station whose operator is in this process."""

    def twist(self) -> Sequence[float] | None:
        """The operator's newest vx, vy and wz, if there is a new one."""
        return None

    def gamepad(self) -> Sequence[Gamepad]:
        """Each of its states since the last call."""
        return ()
