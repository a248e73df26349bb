"""`Recorder`: writes a run's bag as its messages arrive, and notices when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pace.core.files import require_writable_folder
from pace.errors import InputError
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.io.bag.deployment import STEP_TOPIC
from pace.record.io.bag.live import DiskWatch, McapStorage
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace.record.io.bag.write import IMU_TOPIC, ODOMETRY_TOPIC
from pace.runtime import wire
from pace.runtime.guarded import Cycle
from pace.runtime.messages import PolicyStep, RecorderStatus


class Recorder:
    """Arrivals are in ns. A failure to write raises nothing: it shows in the status, and the run must then stop."""

    def __init__(self, bag: Path) -> None:
        self.bag, self._disk = bag, DiskWatch(bag)
        self._refuse_existing()
        require_writable_folder(bag)
        self._storage: McapStorage | None = None
        self._topics: list[str] = []  # of the robot; the joints' readings come first
        self.error = ""
        self.samples = self._bytes = self._noted = self._arrival = 0
        self.ended = False  # the bag has the run's last note

    @property
    def is_open(self) -> bool:
        return self._storage is not None

    def open(self, info: Info, arrival: int) -> None:
        if self.is_open or self.error:
            return
        self.error, self._topics = self._disk.problem(0), list(info.sources)
        if self.error:
            return
        kinds = dict.fromkeys((INFO_TOPIC, SEGMENT_TOPIC), wire.STRING)
        with self._noting_failure():
            self._refuse_existing()
            self.bag.parent.mkdir(parents=True, exist_ok=True)
            self._storage = McapStorage(self.bag)
            for topic, kind in (kinds | {topic: kind for topic, (_, kind) in info.sources.items()}).items():
                self._storage.add_topic(topic, kind, wire.definition(kind))
            self.write(INFO_TOPIC, wire.encode(info.model_dump_json()), arrival)

    def write(self, topic: str, data: bytes, arrival: int) -> None:
        # Once the disk is nearly full, what is left of it is for the reason.
        if self._storage and (not self.error or topic == SEGMENT_TOPIC):
            with self._noting_failure():
                self._arrival = max(arrival, self._arrival)  # readers of a bag with no index need its times in order
                self._storage.write(topic, data, self._arrival)
                self.samples += topic in self._topics[:1]
                self._bytes += len(data)

    def write_cycle(self, cycle: Cycle) -> None:
        for topic, message in ((SAMPLE_TOPIC, cycle.sample), (IMU_TOPIC, cycle.imu), (ODOMETRY_TOPIC, cycle.odometry)):
            if message and topic in self._topics:
                self.write(topic, wire.encode(message), message.stamp)

    def write_step(self, step: PolicyStep) -> None:
        self.write(STEP_TOPIC, wire.encode(step), step.stamp)

    def note(self, note: SegmentNote, arrival: int) -> None:
        self.write(SEGMENT_TOPIC, wire.encode(note.model_dump_json()), arrival)
        self.ended, self._noted = self.ended or note.phase == "end", note.stamp

    def flush(self) -> RecorderStatus:
        if self._storage and not self.error:
            with self._noting_failure():
                self._storage.flush()
                self.error = self._disk.problem(self._bytes)
        return RecorderStatus(str(self.bag), self.samples, self.error)

    def cut_off(self, arrival: int, cause: str) -> None:
        """If the run has not noted its own end, the bag says that it was cut off, by this `cause`."""
        if not self.ended:
            stamp = max(arrival, self._noted + 1)  # the run's stamps may be a simulation's
            self.note(SegmentNote(stamp=stamp, phase="end", text=f"stopped: {cause}", reason="cut_off"), arrival)

    def close(self, arrival: int, cause: str) -> RecorderStatus:
        self.cut_off(arrival, cause)
        storage, self._storage = self._storage, None
        if storage:
            with suppress(OSError):
                storage.close()
        return RecorderStatus(str(self.bag), self.samples, self.error, closed=True)

    def _refuse_existing(self) -> None:
        if self.bag.exists():
            raise InputError(f"{self.bag} exists already, and a bag is never overwritten; choose another name")

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            self.error = self.error or f"cannot write {self.bag}: {getattr(error, 'strerror', None) or error}"
