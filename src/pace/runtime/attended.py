"""`AttendedStation`: the operator of a real robot, at the terminal of a run with no ROS."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pace.errors import UnsafeError
from pace.record.io.bag.notes import Info
from pace.runtime.console import PERIOD, Console
from pace.runtime.local import LocalStation
from pace.runtime.messages import Log, RunStatus
from pace.runtime.process.link import ProcessLink
from pace.runtime.process.recorder import RecorderProcess
from pace.runtime.terminal import Terminal


@dataclass(frozen=True)
class Walk:
    """What the robot does while it walks, and its remote control asks for nothing."""

    command: Sequence[float] = (0.0, 0.0, 0.0)
    seconds: float = math.inf  # after which it lies down, and the run ends


def confirm_take_over(terminal: Terminal, log: Log, warning: str) -> None:
    log.warning(warning)
    log.info("to take over: press Enter. Any other key leaves the robot as it is")
    while not (keys := terminal.read(time.monotonic(), tab_is_sign=False)).enter:
        if keys.stop:
            raise UnsafeError("the take-over was not confirmed, so the robot is left as it was")
        time.sleep(PERIOD)


class AttendedStation(LocalStation):
    def __init__(self, link: ProcessLink, recorder: RecorderProcess, log: Log, terminal: Terminal, walk: Walk) -> None:
        super().__init__(link, recorder, log)
        self._heartbeat, self._walk = link.heartbeat, walk
        self.keys = Console(terminal, log, self._request, elsewhere=str)
        self._beat_at, self._walk_began = -math.inf, math.inf

    def open(self, info: Info, requests: Sequence[str], on_request: Callable[[str], str]) -> None:
        super().open(info, requests, on_request)
        self._on_request = on_request

    def serve(self) -> None:
        if (now := time.monotonic()) - self._beat_at >= PERIOD:
            self._beat_at = now
            self.keys.beat(now, self._heartbeat)
            self.console = self.keys.status
            if now - self._walk_began > self._walk.seconds:
                self._walk = Walk()
                self._request("finish")

    def report(self, status: RunStatus) -> None:
        super().report(status)
        now = time.monotonic()
        self._walk_began = min(self._walk_began, now) if status.phase == "walk" else math.inf
        self.keys.on_status(now, status)

    def twist(self) -> Sequence[float] | None:
        remote = self._link.twist
        if remote is not None and remote.any():
            return list(remote)
        return self._walk.command if math.isfinite(self._walk_began) else (0.0, 0.0, 0.0)

    def _request(self, name: str) -> None:
        if refusal := self._on_request(name):
            self.log.warning(refusal)
