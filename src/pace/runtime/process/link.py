"""`ProcessLink`: a robot whose driver and law are in a process of their own."""

import socket
import time
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

from pace.errors import UnsafeError
from pace.robot import Robot
from pace.runtime.driver import Driver, DriverError
from pace.runtime.drivers.checked import Description
from pace.runtime.guarded import BLIND_TIME, Cycle
from pace.runtime.local import CycleLink
from pace.runtime.messages import LinkStatus, Log, RunStatus, Sample, SimulatorInfo, Targets
from pace.runtime.process import host
from pace.runtime.process.channel import reap, spawn
from pace.runtime.process.watchdog import START_TIME
from pace.runtime.rest import LONGEST_SETTLING

OPENING_TIME = 60.0  # s for making a driver, and for its `take_over`
ENDING_TIME = LONGEST_SETTLING + BLIND_TIME + START_TIME
RATE_TIME, RATE_TRIES = 0.5, 4  # s over which a real driver's rate is measured, and how often, on a busy computer
RATE_TOLERANCE = 1.5  # a factor; a deployment has a far tighter check of its own
LOST = "the driver's process has {}, so the drives may keep their last command; use the hardware stop"


class DriverProcess:
    """It makes the driver, and waits. The first message that it is sent starts `job`, as in `host.serve`."""

    def __init__(
        self, make: Callable[[], Driver], job: Callable[..., None], others: Sequence[socket.socket] = ()
    ) -> None:
        self.process, self.channel = spawn(partial(host.serve, make, job), others)

    def description(self) -> Description:
        answer: Description | Exception | None = self.channel.receive_one(OPENING_TIME)
        if isinstance(answer, Description):
            return answer
        if answer is None:
            self.process.kill()
        raise answer or DriverError("the driver crashed or hung as it started; check it, and its options")

    def close(self) -> None:
        self.channel.close()
        reap(self.process, ENDING_TIME)


class ProcessLink(CycleLink):
    """With no `simulator` the robot is real. Nothing is written to it before `connect`."""

    status = LinkStatus((0.0, 0.0))  # a command answers the reading of its own cycle

    def __init__(self, robot: Robot, driver: DriverProcess, simulator: SimulatorInfo | None, log: Log) -> None:
        super().__init__(robot)
        self._driver, self._channel, self.simulator, self._log = driver, driver.channel, simulator, log
        self._rate, self._realtime = robot.excitation.rate, simulator is None or simulator.realtime

    def connect(self, expect_simulator: bool) -> Sample | None:
        self._channel.send(host.Start(self._parameters, self._base, self._realtime))
        samples = self._await(OPENING_TIME)
        if self.simulator is None:
            self._require_rate(samples[-1])
        return samples[-1]

    def now(self) -> float:
        return time.monotonic() if self._realtime else self._now

    def receive(self, timeout: float, urgent: bool) -> Sequence[Sample]:
        if self._realtime:
            return self._collect(timeout)
        self._channel.send(methodcaller("step"))
        return self._await(START_TIME)

    def send(self, targets: Targets) -> None:
        self._tell("obey", targets)

    def heartbeat(self, may_run: bool) -> None:
        self._tell("heartbeat", may_run)

    def stop(self) -> None:
        self._tell("stop")

    def reset(self) -> None:
        self._tell("reset")

    def on_status(self, status: RunStatus) -> None:
        self._channel.send(methodcaller("on_status", status))

    def halt(self, hold: Targets | None) -> None:
        """It returns once the robot is at rest, and its driver is closed."""
        self._channel.send(methodcaller("halt"))
        deadline = time.monotonic() + ENDING_TIME
        while self._channel.is_open and (left := deadline - time.monotonic()) > 0:
            for message in self._channel.receive(left):
                if isinstance(message, DriverError):
                    self._log.error(str(message))
        if self._channel.is_open:
            self._log.error(LOST.format("hung"))
            self._driver.process.kill()

    def _tell(self, method: str, *arguments: Any) -> None:
        self._channel.send(partial(host.on_law, methodcaller(method, *arguments)))

    def _await(self, timeout: float) -> list[Sample]:
        if samples := self._collect(timeout):
            return samples
        self._driver.process.kill()
        raise DriverError(LOST.format("hung"))

    def _collect(self, timeout: float) -> list[Sample]:
        messages = self._channel.receive(timeout)
        if errors := [message for message in messages if isinstance(message, Exception)]:
            raise errors[0]
        if not self._channel.is_open:
            raise DriverError(LOST.format("died"))
        return [self._take(message) for message in messages if isinstance(message, Cycle)]

    def _require_rate(self, last: Sample) -> None:
        for _ in range(RATE_TRIES):
            first = last
            while (seconds := (last.stamp - first.stamp) / 1e9) < RATE_TIME:
                last = self._await(START_TIME)[-1]
            if 1 / RATE_TOLERANCE < (rate := (last.sequence - first.sequence) / seconds) / self._rate < RATE_TOLERANCE:
                return
        raise UnsafeError(
            f"refused: the driver's rate: stated {self._rate:g} Hz | measured {rate:.0f} Hz; "
            "its read must wait for the next reading. `pace check-driver` says more"
        )
