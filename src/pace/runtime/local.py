"""A run through a driver, with no ROS. `DriverLink` steps a simulated robot in this process, and `process/` any."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pace.core.arrays import Floats
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace.record.io.bag.write import IMU_TOPIC, ODOMETRY_TOPIC
from pace.robot import Robot
from pace.runtime import wire
from pace.runtime.driver import Driver
from pace.runtime.guarded import Cycle, GuardedDriver
from pace.runtime.link import Link, Sources, Station
from pace.runtime.messages import Imu, Log, Odometry, PolicyStep, RunStatus, Sample, SimulatorInfo, Targets
from pace.runtime.process.recorder import RecorderProcess
from pace.runtime.recorder import Recorder
from pace.runtime.ros_control import controller_parameters


class CycleLink(Link):
    """It keeps the newest of what a `GuardedDriver`'s cycles bring."""

    def __init__(self, robot: Robot) -> None:
        self._parameters, self._base = controller_parameters(robot), robot.model.body(robot.base).name
        self._now, self._stamp = 0.0, 0  # of the newest cycle
        self._imu: Imu | None = None
        self._odometry: Odometry | None = None
        self._contact: Mapping[str, bool] | None = None
        self.twist: Floats | None = None

    def settings(self) -> dict[str, Any]:
        return self._parameters

    def sources(self) -> Sources:
        kinds = {SAMPLE_TOPIC: wire.SAMPLE, IMU_TOPIC: wire.IMU, ODOMETRY_TOPIC: wire.ODOMETRY}
        return {topic: (topic, kind) for topic, kind in kinds.items()}

    def now(self) -> float:
        return self._now

    def stamp(self) -> int:
        return self._stamp + round((self.now() - self._now) * 1e9)

    def imu(self) -> Imu | None:
        newest, self._imu = self._imu, None
        return newest

    def odometry(self) -> Odometry | None:
        newest, self._odometry = self._odometry, None
        return newest

    def contact(self) -> Mapping[str, bool] | None:
        newest, self._contact = self._contact, None
        return newest

    def _take(self, cycle: Cycle) -> Sample:
        self._now, self._stamp, self.twist = cycle.now, cycle.sample.stamp, cycle.twist
        self._imu, self._odometry = cycle.imu or self._imu, cycle.odometry or self._odometry
        self._contact = cycle.contact or self._contact
        return cycle.sample


class DriverLink(CycleLink):
    """Each `receive` is one cycle of a simulated driver. `on_cycle` sees them all."""

    def __init__(
        self,
        robot: Robot,
        driver: Driver,
        simulator: SimulatorInfo,
        on_cycle: Callable[[Cycle], None] = lambda _: None,
    ) -> None:
        super().__init__(robot)
        self.driver, self.simulator, self._on_cycle = driver, simulator, on_cycle
        self._guarded = GuardedDriver(driver, self._parameters, self._base, realtime=False)
        self.controller = self._guarded.controller
        self.may_run = True  # the heartbeat

    def connect(self, expect_simulator: bool) -> Sample | None:
        return self._cycle()

    def receive(self, timeout: float, urgent: bool) -> Sequence[Sample]:
        return [self._cycle()]

    def send(self, targets: Targets) -> None:
        self._guarded.obey(targets)

    def stop(self) -> None:
        self._guarded.stop()

    def reset(self) -> None:
        self._guarded.reset()

    def halt(self, hold: Targets | None) -> None:
        for cycle in self._guarded.wind_down():
            self._on_cycle(cycle)

    def _cycle(self) -> Sample:
        reading = self._guarded.read()
        self._guarded.heartbeat(self.may_run)
        self._on_cycle(cycle := self._guarded.act(reading))
        return self._take(cycle)


class LocalStation(Station):
    """It has a recorder, and no operator. `on_status` sees each status of the run."""

    interrupted = False

    def __init__(
        self,
        link: CycleLink,
        recorder: Recorder | RecorderProcess,
        log: Log,
        on_status: Callable[[RunStatus], None] = lambda _: None,
    ) -> None:
        self._link, self._recorder, self.log, self._on_status = link, recorder, log, on_status

    def open(self, info: Info, requests: Sequence[str], on_request: Callable[[str], str]) -> None:
        self._recorder.open(info, self._link.stamp())

    def note(self, note: SegmentNote) -> None:
        self._recorder.note(note, note.stamp)

    def record_step(self, step: PolicyStep) -> None:
        self._recorder.write_step(step)

    def report(self, status: RunStatus) -> None:
        self.recorder = self._recorder.flush()
        self._on_status(status)

    def close(self) -> None:
        if self._recorder.is_open:
            self.recorder = self._recorder.close(self._link.stamp(), "the program that commands the robot failed")
