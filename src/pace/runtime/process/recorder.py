"""`RecorderProcess`: a `Recorder` that outlives the program, and hears the law's cycles directly."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path

from pace.record.io.bag.notes import Info, SegmentNote
from pace.runtime.messages import PolicyStep, RecorderStatus
from pace.runtime.process.channel import Channel, reap, spawn
from pace.runtime.recorder import Recorder

POLLING_PERIOD = 0.02  # s; it works in batches, and so leaves the processor to the others in between
ANSWER_TIME = 10.0  # s that it gets to close the bag, and that a simulation waits for it


class RecorderProcess:
    """`cycles` is the socket on which the law's process sends. With `lockstep`, each `flush` waits for its answer."""

    def __init__(self, bag: Path, cycles: socket.socket) -> None:
        self._process, self._channel = spawn(partial(_record, Recorder(bag)), [cycles])
        self._status, self.is_open, self.lockstep = RecorderStatus(str(bag)), False, False

    def open(self, info: Info, arrival: int) -> None:
        self._channel.send(methodcaller("open", info, arrival))
        self.is_open = True

    def note(self, note: SegmentNote, arrival: int) -> None:
        self._channel.send(methodcaller("note", note, arrival))

    def write_step(self, step: PolicyStep) -> None:
        self._channel.send(methodcaller("write_step", step))

    def flush(self) -> RecorderStatus:
        self._channel.send(methodcaller("flush"))
        if statuses := self._channel.receive(ANSWER_TIME * self.lockstep):
            self._status = statuses[-1]
        elif not self._channel.is_open:
            self._status = replace(self._status, error="its process has ended")
        else:
            self.lockstep = False  # the run is now to notice its silence
        return self._status

    def close(self, arrival: int, cause: str) -> RecorderStatus:
        self._channel.send(methodcaller("close", arrival, cause))
        deadline = time.monotonic() + ANSWER_TIME
        while self._channel.is_open and not self._status.closed and (left := deadline - time.monotonic()) > 0:
            self._status = [self._status, *self._channel.receive(left)][-1]
        self.is_open = False
        return self._status

    def end(self) -> None:
        self._channel.close()
        reap(self._process, ANSWER_TIME if self._status.closed else 0)


def _record(recorder: Recorder, program: Channel, law: Channel) -> None:
    """It ends once both of the others have."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.nice(5)
    stamp = 0
    while channels := [channel for channel in (program, law) if channel.is_open]:
        select.select(channels[:1], [], [], POLLING_PERIOD)
        calls: list[Callable[[Recorder], RecorderStatus | None]] = program.receive()
        for cycle in law.receive():  # before the calls, which may close the bag
            recorder.write_cycle(cycle)
            stamp = cycle.sample.stamp
        for call in calls:
            if status := call(recorder):
                program.send(status)
        if not program.is_open:
            recorder.cut_off(stamp, "the program that commands the robot has died")
    recorder.close(stamp, "")
