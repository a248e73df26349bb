"""What passes between the parts of a run. Under ROS, the message of the same name in pace_msgs has these fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pace.core.arrays import Floats

Numbers = Any  # one for each joint: an array of NumPy's, or of a ROS message


class Log(Protocol):
    def info(self, text: str, /) -> None: ...
    def warning(self, text: str, /) -> None: ...
    def error(self, text: str, /) -> None: ...


@dataclass(frozen=True)
class Sample:
    """One cycle of the controller. The defaults are those of a robot that has no controller of PACE's."""

    stamp: int  # ns; zero is no stamp
    name: Sequence[str]
    position: Numbers
    velocity: Numbers
    may_run: bool  # the emergency stop is heard, and released
    sequence: int = 0
    rate: float = 0.0
    drive: str = "position"
    state: str = "following"
    fault: str = ""
    fault_joint: str = ""
    moved_joint: str = ""
    target_stamp: int = 0
    requested: Numbers = ()
    target: Numbers = ()
    command: Numbers = ()
    effort: Numbers = ()
    kp: Numbers = ()
    kd: Numbers = ()
    speed_ratio: Numbers = ()

    @property
    def clock(self) -> float:
        """Seconds, counted in the controller's cycles."""
        return self.sequence / self.rate


@dataclass(frozen=True)
class Targets:
    stamp: int
    name: Sequence[str]
    position: Numbers
    kp: Numbers = ()  # empty for the controller's own
    kd: Numbers = ()


@dataclass(frozen=True)
class Imu:
    stamp: int
    frame: str
    orientation: Floats | None  # w, x, y and z; None if the IMU gives none
    angular_velocity: Floats
    acceleration: Floats


@dataclass(frozen=True)
class Odometry:
    stamp: int
    child_frame: str
    orientation: Floats  # of the child frame in the world, as w, x, y and z
    linear_velocity: Floats


@dataclass(frozen=True)
class PolicyStep:
    """Arrays of joints are in the policy's order."""

    stamp: int  # of the sample that it answers
    sequence: int
    mode: str
    policy_in_control: bool
    command: Floats
    base_velocity: Floats
    observation: Numbers
    action: Floats
    requested: Floats
    position: Floats
    effort: Floats
    latency: float
    compute_time: float = 0.0


@dataclass(frozen=True)
class RunStatus:
    phase: str = ""
    text: str = ""
    question: str = ""  # the request that the operator's Enter would make
    fault: str = ""
    standing: bool = False  # damping would drop it
    supported: bool = True  # it needs no balancing, or its harness carries it
    # A deployment's health, which only /diagnostics shows.
    troubled: bool = False
    figures: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RecorderStatus:
    bag: str
    samples: int = 0
    error: str = ""
    closed: bool = False


@dataclass(frozen=True)
class ConsoleStatus:
    keyboard: bool = True  # it has a terminal
    attended: bool = True  # a key of the operator's would be heard


@dataclass(frozen=True)
class SimulatorInfo:
    servo_rate: float = 0.0  # Hz of its PD law; zero for a drive with a fast loop of its own
    integrator: str = ""
    realtime: bool = False
    lockstep: bool = False  # it steps once for each sample, whatever the stamps say
    timeout: float = 0.0  # s for which it waits for a silent node; zero if it waits for none


@dataclass(frozen=True)
class LinkStatus:
    round_trip: Sequence[float] = ()  # s through the simulator's link: the median, and the 99th percentile
