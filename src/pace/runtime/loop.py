"""`ControlLoop`: the one loop that runs a robot, whatever it plays and however the robot is reached."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pace.errors import INTERRUPTED, UNSAFE, Notice
from pace.record.io.bag.notes import Info, SegmentNote
from pace.runtime.driver import DriverError
from pace.runtime.ladder import Record
from pace.runtime.link import Link, Station
from pace.runtime.messages import Log, RunStatus, Sample, Targets
from pace.runtime.monitor import Monitor

STATUS_PERIOD = 0.1  # s
INTERRUPTION = Notice("interrupted", "it was interrupted")
PEER_ENDED = Notice("node_ended", "another node of the launch has ended")


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    passed: bool
    fault: Notice | None = None  # why it ended early
    bag: Path | None = None
    record: Record | None = None  # of a stage of the ladder

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else INTERRUPTED if self.fault == INTERRUPTION else UNSAFE

    def summary(self) -> dict[str, Any]:
        """What the commands print as JSON."""
        fault = self.fault and {"code": self.fault.code, "message": self.fault.message}
        checks = [check.model_dump() for check in self.record.checks] if self.record else []
        return {"passed": self.passed, "fault": fault, "bag": self.bag and str(self.bag), "checks": checks}


class Program(ABC):
    """What a `ControlLoop` plays: an excitation, or a policy. `now` is the link's time."""

    requests: tuple[str, ...]  # that the operator may make
    expects_simulator: bool
    monitor: Monitor  # from `start` on
    timeout = 0.02  # s after which `step` is called with no new sample
    urgent = False  # a step is about to be due, and nothing may delay it

    @abstractmethod
    def prepare(self, log: Log) -> None:
        """Do the slow work that needs no robot."""

    @abstractmethod
    def start(self, loop: "ControlLoop", sample: Sample) -> Info | None:
        """Check the live robot, and describe the run for its bag. None if it is interrupted first."""

    def on_sample(self, now: float, sample: Sample) -> None:
        self.monitor.on_sample(now, sample)

    @abstractmethod
    def step(self, now: float, has_sample: bool) -> None:
        """Send the targets that are due."""

    @abstractmethod
    def request(self, now: float, name: str) -> str:
        """Returns why it is refused, or nothing."""

    @abstractmethod
    def status(self, now: float) -> RunStatus: ...

    @property
    @abstractmethod
    def ended(self) -> bool: ...

    @property
    def hold(self) -> Targets | None:
        """Where to leave a robot that cannot damp."""
        return None

    @abstractmethod
    def end(self) -> Notice | None:
        """Announce the end. Returns why it came early, if it did."""

    def judge(self, fault: Notice | None, bag: Path | None) -> Outcome:
        return Outcome(fault is None, fault, bag)


class ControlLoop:
    def __init__(self, program: Program, link: Link, station: Station) -> None:
        self.program, self.link, self.station = program, link, station
        self._reported_at = -float("inf")

    def run(self) -> Outcome:
        """However the program ends, the robot is left in its safest state, and the bag is closed."""
        try:
            if not self.start():
                return Outcome(False, INTERRUPTION)
            fault = self._play()
        except DriverError as error:  # before the start, so nothing has moved
            self.station.log.error(f"stopped: {error}")
            return Outcome(False, Notice(error.code, str(error)))
        finally:
            self.station.close()
        recorder = self.station.recorder
        return self.program.judge(fault, Path(recorder.bag) if recorder else None)

    def _play(self) -> Notice | None:
        """Returns why it ended early, if it did."""
        try:
            while not self.program.ended:
                self.cycle()
        except DriverError as error:
            self.announce("end", f"stopped: {error}", fault := Notice(error.code, str(error)))
            return fault
        finally:
            self.link.halt(self.program.hold)
        return self.program.end()

    def start(self) -> bool:
        """False if it is interrupted first."""
        program, link, station = self.program, self.link, self.station
        program.prepare(station.log)
        sample = link.connect(program.expects_simulator)
        if sample is None or station.interrupted:
            return False
        station.log.info("this robot is SIMULATED: no hardware moves" if link.simulator else "this is a REAL robot")
        if info := program.start(self, sample):
            station.open(info, program.requests, self.request)
        return info is not None

    def cycle(self) -> None:
        program, link = self.program, self.link
        samples = link.receive(program.timeout, program.urgent)
        now = link.now()
        for sample in samples:
            program.on_sample(now, sample)
        program.step(now, bool(samples))
        self.station.serve()
        if link.steady() - self._reported_at >= STATUS_PERIOD and not (samples and program.urgent):
            self.report()

    def request(self, name: str) -> str:
        """Take a request of the operator's. Returns why it is refused, or nothing."""
        refusal = self.program.request(self.link.now(), name)
        self.report()
        return refusal

    def report(self) -> None:
        """Tell the monitor about the other parts of the run, and tell them the program's status."""
        link, station, monitor, now = self.link, self.station, self.program.monitor, self.link.now()
        self._reported_at = link.steady()
        monitor.on_peers(now, station.recorder, station.console, *link.second_publishers(monitor.needs_odometry))
        station.report(self.program.status(now))

    def announce(self, phase: str, text: str, reason: Notice | None, quiet: bool = False, **settings: Any) -> None:
        """Write a change into the bag, with the `settings` that hold from now on, and show it unless it is `quiet`."""
        code = reason.code if reason else None
        self.station.note(SegmentNote(stamp=self.link.stamp(), phase=phase, text=text, reason=code, **settings))
        if reason:
            self.station.log.error(text)
        elif not quiet:
            self.station.log.info(text)
