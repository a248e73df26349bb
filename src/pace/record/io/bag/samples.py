"""The samples of pace_controller. Each holds one cycle's reading, target and gains, so none needs aligning."""

from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.record.check import MAX_JOINTS, MAX_VALUES, Log
from pace.record.io.bag.imus import ImuStream

SAMPLE_TYPE = "pace_msgs/msg/Sample"
_FIELDS = ("target", "position", "kp", "kd")


class ControllerSamples:
    """Only the cycles in which the controller followed targets."""

    def __init__(self, topic: str) -> None:
        self.topic, self.joints = topic, list[str]()
        self._rate, self._drive = 0.0, ""
        self._counters, self._values = array("q"), array("d")
        self._every_sequence = array("q")  # also of the cycles in other states

    def add(self, sample: Any, arrival: int, stamp: int, target_stamp: int) -> None:
        """Raises ValueError for a damaged sample."""
        values = np.array([getattr(sample, name) for name in _FIELDS], dtype=float)
        names = list(sample.name)
        if values.shape[1] != len(names) or names != (self.joints or names) or not 1 <= sample.rate <= 1e6:
            raise ValueError(sample)
        if len(names) > MAX_JOINTS or len(self._values) > len(_FIELDS) * MAX_VALUES:
            raise InputError(f"it is past the limits of {MAX_JOINTS} joints and {MAX_VALUES:,} values; split the bag")
        self.joints, self._rate, self._drive = names, sample.rate, sample.drive
        self._every_sequence.append(sample.sequence)
        if sample.state == "following":
            self._counters += array("q", (sample.sequence, arrival, stamp, target_stamp))
            self._values.frombytes(values.tobytes())

    def log(self, lockstep: bool, imu: ImuStream | None) -> tuple[Log, int, Floats]:
        """The log, an origin in ns, and how long after it each row's target was stamped."""
        if not self._counters:
            raise InputError("its controller never followed a target, so there is nothing to fit; record again")
        sequence, arrival, stamp, sent = np.frombuffer(self._counters, np.int64).reshape(-1, 4).T
        target, position, kp, kd = np.frombuffer(self._values).reshape(len(stamp), len(_FIELDS), -1).transpose(1, 0, 2)
        clock = "cycles of a simulation in lockstep" if lockstep else "the controller's stamps"
        notices = [
            Notice("topics", f"targets, positions and gains are from {self.topic}"),
            Notice("clock", f"times are {clock}"),
        ]
        received = np.frombuffer(self._every_sequence, np.int64).clip(sequence.min(), sequence.max())
        if lost := int(np.maximum(np.diff(received) - 1, 0).sum()):
            notices.append(Notice("lost_data", f"{lost} of the controller's samples are missing from the sequence"))
        time = (sequence - sequence[0]) / self._rate if lockstep else (stamp - stamp[0]) / 1e9
        servo_rate = self._rate if self._drive == "effort" else None
        log = Log(time, target, position, self.joints, kp, kd, servo_rate=servo_rate, angle_unit="rad", notices=notices)
        if imu:
            came, stamped = (arrival - stamp[0]) / 1e9, (stamp - stamp[0]) / 1e9
            log = replace(log, imu=imu.log(int(stamp[0]), came, stamped, time, one_clock=lockstep))
        return log, int(sent[0]), (sent - sent[0]) / 1e9
