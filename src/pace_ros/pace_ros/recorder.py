"""The recorder node. Parameter: bag. It records what a run's info names, until that run ends."""

import importlib
import time
from pathlib import Path
from typing import Any

from std_msgs.msg import String

from pace.errors import INTERRUPTED, InputError
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace.runtime.clock import steady_stamp
from pace.runtime.messages import RecorderStatus, RunStatus, SimulatorInfo
from pace.runtime.recorder import Recorder
from pace_ros import topics
from pace_ros.node import LATCHED, Node, best_effort, polled, run

STATUS_PERIOD = 0.1  # s
# s, with and without the controller's samples, which carry their own time.
# A middleware may stamp a message's arrival only when it is taken.
POLLING_PERIOD = {True: 0.02, False: 0.002}
BACKLOG = 2048  # messages
# s without a word from the run, after which it is taken to be dead; and before its first word, while it still sets up.
# They are counted in this node's own reports, so that a slow disk here is not taken for silence there.
TIMEOUT, FIRST_TIMEOUT = 3.0, 20.0
TAIL = 0.3  # s recorded after the end, which show how the robot came to rest


class RecorderNode:
    def __init__(self, node: Node) -> None:
        self.node, self._subscriptions = node, dict[str, Any]()
        self.recorder = Recorder(Path(node.text("bag") or time.strftime("bags/%Y-%m-%d_%H-%M-%S")).expanduser())
        self._polled_at, self._timeout, self._time_left = 0, TIMEOUT, float("inf")
        self._status = node.publisher(RecorderStatus, topics.RECORDER)
        node.ros.create_subscription(String, topics.INFO, self._open, LATCHED)
        # A simulation waits for a run that is slow, and so does this node.
        node.listen(SimulatorInfo, topics.SIMULATOR, self._wait_as_long, LATCHED)
        node.listen(RunStatus, topics.RUN, lambda _: setattr(self, "_time_left", self._timeout))
        node.timer(STATUS_PERIOD, self._report)

    def run(self) -> int:
        node, recorder = self.node, self.recorder
        node.spin_until(lambda: recorder.ended or node.interrupted or self._time_left < 0)
        if was_open := recorder.is_open:
            # Ctrl-C reaches every node at once, and the run's reason is still on its way.
            node.spin_until(lambda: recorder.ended, 1.5 if node.interrupted else 0)
            node.spin_until(lambda: False, TAIL)
            self._poll()
            cause = (
                "the recorder was interrupted" if node.interrupted else "the node that commands the robot fell silent"
            )
            self._status(recorder.close(self._polled_at, cause))
            node.log.info(f"recorded {recorder.samples} samples: {recorder.bag}")
        if recorder.error:
            raise InputError(recorder.error)
        return 0 if was_open else INTERRUPTED

    def _wait_as_long(self, simulator: SimulatorInfo) -> None:
        self._timeout = max(TIMEOUT, 2 * simulator.timeout)

    def _open(self, text: Any) -> None:
        if self.recorder.is_open or self.recorder.error:
            return
        ros, info, self._time_left = self.node.ros, Info.model_validate_json(text.data), FIRST_TIMEOUT
        self._poll()
        self.recorder.open(info, self._polled_at)
        if not self.recorder.is_open:
            return
        ros.create_subscription(String, topics.SEGMENT, self._note, LATCHED)
        for topic, (source, kind) in info.sources.items():
            package, _, name = kind.split("/")
            qos, message = (
                BACKLOG if topic == SAMPLE_TOPIC else best_effort(BACKLOG),
                importlib.import_module(f"{package}.msg"),
            )
            self._subscriptions[topic] = ros.create_subscription(
                getattr(message, name), source, lambda _: None, qos, callback_group=polled()
            )
        self.node.timer(POLLING_PERIOD[SAMPLE_TOPIC in info.sources], self._poll)
        self.node.log.info(f"recording to {self.recorder.bag}")

    def _poll(self) -> None:
        """Everything that waits, so that a busy computer leaves no backlog."""
        waiting = []
        for topic, subscription in self._subscriptions.items():
            arrival = 0
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, True):
                    arrival = max(taken[1]["received_timestamp"], arrival)  # a topic keeps its order
                    waiting.append((arrival, topic, taken[0]))
        # The middleware notes arrivals by the wall clock, which may have stepped. They lie between two polls.
        before, self._polled_at = self._polled_at, steady_stamp()
        shift = self._polled_at - time.time_ns()
        for arrival, topic, data in sorted(waiting, key=lambda message: message[0]):
            self.recorder.write(topic, data, min(max(arrival + shift, before), self._polled_at))

    def _note(self, text: Any) -> None:
        self._poll()
        self.recorder.note(SegmentNote.model_validate_json(text.data), self._polled_at)

    def _report(self) -> None:
        self._time_left -= STATUS_PERIOD
        self._status(self.recorder.flush())


if __name__ == "__main__":
    run("pace_recorder", lambda node: RecorderNode(node).run())
