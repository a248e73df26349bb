"""The recorder node. Parameter: bag. It records what a run's info names, until that run ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message
from std_msgs.msg import String

from pace.core.files import require_writable_folder
from pace.errors import InputError
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.io.bag.live import DiskWatch, Storage
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace_ros import node as shared
from pace_ros.clock import steady_stamp
from pace_ros.node import Node, best_effort, polled
from pace_ros.storage import definition, message_class, open_storage

STATUS_PERIOD = 0.1  # s
# s, with and without the controller's samples, which carry their own time.
# A middleware may stamp a message's arrival only when it is taken.
POLLING_PERIOD = {True: 0.02, False: 0.002}
BACKLOG = 2048  # messages
# s without a word from the run, after which it is taken to be dead; and before its first word, while it still sets up.
# They are counted in this node's own reports, so that a slow disk here is not taken for silence there.
PATIENCE, FIRST_PATIENCE = 3.0, 20.0
TAIL = 0.3  # s recorded after the end, which show how the robot came to rest


class Recorder:
    def __init__(self, node: Node) -> None:
        self.node, self.bag = node, Path(node.text("bag") or time.strftime("bags/%Y-%m-%d_%H-%M-%S")).expanduser()
        self._refuse_existing()
        require_writable_folder(self.bag)
        self._disk = DiskWatch(self.bag)
        self._storage: Storage | None = None
        self._sources: dict[str, Any] = {}
        self._samples = self._bytes = self._noted = self._polled = 0
        self._error, self._ended, self._patience = "", False, float("inf")
        self._status = node.announcer(shared.RECORDER_STATUS)
        node.listen(shared.INFO, self._open, shared.LATCHED)
        self._simulator: dict[str, Any] = {}
        node.listen(shared.SIMULATOR_INFO, self._simulator.update, shared.LATCHED)
        node.listen(shared.STATUS, self._on_run)
        node.timer(STATUS_PERIOD, self._report)

    def run(self) -> int:
        node = self.node
        node.spin_until(lambda: self._ended or node.interrupted or self._patience < 0)
        if self._storage is None:
            if self._error:
                raise InputError(self._error)
            return shared.INTERRUPTED
        # Ctrl-C reaches every node at once, and the run's reason is still on its way.
        node.spin_until(lambda: self._ended, 1.5 if node.interrupted else 0)
        node.spin_until(lambda: False, TAIL)
        if not self._ended:
            cause = (
                "the recorder was interrupted" if node.interrupted else "the node that commands the robot fell silent"
            )
            stamp = max(steady_stamp(), self._noted + 1)  # the run's stamps may be a simulation's
            note = SegmentNote(stamp=stamp, phase="end", text=f"stopped: {cause}", reason="cut_off")
            self._write_text(SEGMENT_TOPIC, note.model_dump_json())
        self._poll()
        storage, self._storage = self._storage, None
        with suppress(OSError, RuntimeError):
            storage.close()
        self._status({"bag": str(self.bag), "samples": self._samples, "error": self._error, "closed": True})
        node.log.info(f"recorded {self._samples} samples: {self.bag}")
        if self._error:
            raise InputError(self._error)
        return 0

    def _on_run(self, _: dict[str, Any]) -> None:
        """A simulation waits for a run that is slow, and so does this node."""
        self._patience = max(PATIENCE, 2 * (self._simulator.get("patience") or 0))

    def _refuse_existing(self) -> None:
        if self.bag.exists():
            raise InputError(f"{self.bag} exists already, and a bag is never overwritten; choose another name")

    def _open(self, content: dict[str, Any]) -> None:
        if self._storage or self._error:
            return
        info = Info.model_validate(content)
        self._patience, self._error = FIRST_PATIENCE, self._disk.problem(0)
        if self._error:
            return
        with self._noting_failure():
            self._refuse_existing()
            self._storage = storage = open_storage(self.bag)
            notes = dict.fromkeys((INFO_TOPIC, SEGMENT_TOPIC), "std_msgs/msg/String")
            for topic, kind in (notes | {topic: kind for topic, (_, kind) in info.sources.items()}).items():
                storage.add_topic(topic, kind, definition(kind))
            self._write_text(INFO_TOPIC, info.model_dump_json())
            self.node.listen(shared.SEGMENT, self._note, shared.LATCHED)
            self._subscribe(info)
            self.node.log.info(f"recording to {self.bag}")

    def _subscribe(self, info: Info) -> None:
        ros = self.node.ros
        for topic, (source, kind) in info.sources.items():
            qos = BACKLOG if topic == SAMPLE_TOPIC else best_effort(BACKLOG)
            self._sources[topic] = ros.create_subscription(
                message_class(kind), source, lambda _: None, qos, callback_group=polled()
            )
        self.node.timer(POLLING_PERIOD[SAMPLE_TOPIC in info.sources], self._poll)

    def _poll(self) -> None:
        """Everything that waits, so that a busy computer leaves no backlog."""
        waiting = []
        for at, (topic, subscription) in enumerate(self._sources.items()):
            arrival = 0
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, True):
                    arrival = max(taken[1]["received_timestamp"], arrival)  # a topic keeps its order
                    waiting.append((arrival, topic, at == 0, taken[0]))
        # The middleware notes arrivals by the wall clock, which may have stepped. They lie between two polls.
        before, self._polled = self._polled, steady_stamp()
        shift = self._polled - time.time_ns()
        for arrival, topic, is_state, data in sorted(waiting, key=lambda each: each[0]):
            self._write(topic, is_state, data, min(max(arrival + shift, before), self._polled))

    def _note(self, content: dict[str, Any]) -> None:
        note = SegmentNote.model_validate(content)
        self._write_text(SEGMENT_TOPIC, note.model_dump_json())
        self._ended, self._noted = self._ended or note.phase == "end", note.stamp

    def _write_text(self, topic: str, text: str) -> None:
        self._poll()
        self._write(topic, False, serialize_message(String(data=text)))

    def _write(self, topic: str, is_state: bool, data: bytes, arrival: int = 0) -> None:
        # Once the disk is nearly full, what is left of it is for the reason.
        if self._storage and (not self._error or topic == SEGMENT_TOPIC):
            with self._noting_failure():
                self._storage.write(topic, data, arrival or self._polled)
                self._samples, self._bytes = self._samples + is_state, self._bytes + len(data)

    def _report(self) -> None:
        self._patience -= STATUS_PERIOD
        if self._storage and not self._error:
            with self._noting_failure():
                self._storage.flush()
                self._error = self._disk.problem(self._bytes)
        self._status({"bag": str(self.bag), "samples": self._samples, "error": self._error})

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, InputError) as error:
            self._error = self._error or f"cannot write {self.bag}: {getattr(error, 'strerror', None) or error}"


if __name__ == "__main__":
    shared.run("pace_recorder", lambda node: Recorder(node).run())
