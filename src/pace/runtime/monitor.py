"""`Monitor`: what is wrong with the joints' readings, the controller and the other parts of a run.

An excitation and a deployment go by the same one, and each decides what to do about it. Times are steady seconds.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import Notice
from pace.robot import Robot
from pace.runtime.faults import NO_HEARTBEAT, controller_fault, untrusted_speeds, wrong_speed
from pace.runtime.liveness import Liveness
from pace.runtime.messages import ConsoleStatus, Numbers, RecorderStatus, Sample


class Monitor:
    """Its arrays are in the order of `joints`, whichever order the controller has."""

    sample: Sample  # the newest

    def __init__(
        self, robot: Robot, joints: Sequence[str], recorder_timeout: float, needs_odometry: bool = False
    ) -> None:
        self.joints, self.needs_odometry = tuple(joints), needs_odometry
        self._sensor_timeout, self._recorder_timeout = robot.ros.sensor_timeout, recorder_timeout
        self.position = self.velocity = np.full(len(joints), np.nan)
        self.liveness = Liveness(joints, robot.ros.sensor_timeout)
        self.controller_fault: Notice | None = None
        self.console = ConsoleStatus()
        self._names: Sequence[str] = ()
        self._stamp, self._sensed_at, self._recorded_at = 0, -math.inf, -math.inf
        self._recorder = RecorderStatus("")
        self._other_commanders: Sequence[str] = ()
        self._other_publishers: Sequence[str] = ()

    def on_sample(self, now: float, sample: Sample) -> None:
        """A reading with the stamp of the one before is no news."""
        if sample.name != self._names:
            self._names, self._columns = sample.name, np.array([sample.name.index(name) for name in self.joints])
        if sample.stamp != self._stamp or not sample.stamp:
            self._sensed_at, self._stamp = now, sample.stamp
            self.position, self.velocity = self.in_order(sample.position), self.in_order(sample.velocity)
            self.liveness.on_joints(now, self.position, self.velocity)
        if sample.fault == "frozen" and not self.controller_fault:
            self.liveness.on_frozen(sample.fault_joint)
        self.sample, self.controller_fault = sample, controller_fault(sample)

    def on_peers(
        self,
        now: float,
        recorder: RecorderStatus | None,
        console: ConsoleStatus,
        other_commanders: Sequence[str] = (),
        other_publishers: Sequence[str] = (),
    ) -> None:
        """The last two are the topics that have a second publisher: see `Link.second_publishers`."""
        if recorder and recorder.samples > self._recorder.samples:
            self._recorded_at = now
        self._recorder, self.console = recorder or self._recorder, console
        self._other_commanders, self._other_publishers = other_commanders, other_publishers

    def in_order(self, values: Numbers) -> Floats:
        """An array of the newest sample, in the order of `joints`."""
        return np.asarray(values, dtype=float).take(self._columns)

    def reading_problem(self, now: float) -> Notice | None:
        if now - self._sensed_at > self._sensor_timeout:
            return Notice("stale", "no fresh joint states arrive")
        return self.on_joint(~np.isfinite(self.position), "nan", "the position of {} is not a number")

    def joints_problem(self, now: float) -> Notice | None:
        """Without the joints' positions, nothing but damping is safe."""
        return self.reading_problem(now) or self.liveness.problem(now)

    @property
    def heartbeat_problem(self) -> Notice | None:
        return None if self.sample.may_run else NO_HEARTBEAT

    @property
    def speed_ratios(self) -> Floats:
        """Each joint's reported speed over the rate at which its position changes. NaN where that is not known."""
        return self.in_order(self.sample.speed_ratio) if len(self.sample.speed_ratio) else self.position * np.nan

    def speed_problem(self, allow_zero: bool = False) -> Notice | None:
        """A speed that would mislead the guards. With `allow_zero`, one of zero is taken as not reported."""
        ratios = self.speed_ratios
        wrong = untrusted_speeds(ratios) & ~((ratios == 0) & allow_zero)
        if not wrong.any():
            return None
        problem, more = wrong_speed(self.joints[wrong.argmax()], ratios[wrong.argmax()]), wrong.sum() - 1
        return replace(problem, message=f"{problem.message}. {more} more joints are wrong too") if more else problem

    @property
    def second_commander(self) -> Notice | None:
        return _second_publisher(self._other_commanders)

    @property
    def second_publisher(self) -> Notice | None:
        """Its heartbeat would hide the silence of the true one, and its readings would be mixed with the true ones."""
        return _second_publisher(self._other_publishers)

    @property
    def has_recorded(self) -> bool:
        return self._recorded_at > -math.inf

    @property
    def recorder_failure(self) -> Notice | None:
        return Notice("recorder", f"the recorder failed: {self._recorder.error}") if self._recorder.error else None

    def recorder_problem(self, now: float) -> Notice | None:
        silent = now - self._recorded_at > self._recorder_timeout
        return self.recorder_failure or (Notice("recorder", "the recorder is not receiving") if silent else None)

    def on_joint(self, wrong: Mask, code: str, message: str) -> Notice | None:
        """A notice about the first joint that is `wrong`, with its name in the message's braces."""
        if not wrong.any():
            return None
        joint = self.joints[wrong.argmax()]
        return Notice(code, message.format(joint), joint=joint)


def _second_publisher(topics: Sequence[str]) -> Notice | None:
    return Notice("second_publisher", f"another node also publishes {topics[0]}") if topics else None
