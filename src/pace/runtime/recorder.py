"""`Recorder`: writes a run's bag as its messages arrive, and notices when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pace.core.files import require_writable_folder
from pace.errors import InputError
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.io.bag.live import DiskWatch, McapStorage
from pace.record.io.bag.notes import Info, SegmentNote
from pace.runtime import wire
from pace.runtime.messages import RecorderStatus


class Recorder:
    """Arrivals are in ns. A failure to write raises nothing: it shows in the status, and the run must then stop."""

    def __init__(self, bag: Path) -> None:
        self.bag, self._disk = bag, DiskWatch(bag)
        self._refuse_existing()
        require_writable_folder(bag)
        self._storage: McapStorage | None = None
        self._joints_topic = self.error = ""
        self.samples = self._bytes = self._noted = 0
        self.ended = False  # the bag has the run's last note

    @property
    def is_open(self) -> bool:
        return self._storage is not None

    def open(self, info: Info, arrival: int) -> None:
        if self.is_open or self.error:
            return
        self.error, self._joints_topic = self._disk.problem(0), next(iter(info.sources), "")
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
                self._storage.write(topic, data, arrival)
                self.samples += topic == self._joints_topic
                self._bytes += len(data)

    def note(self, note: SegmentNote, arrival: int) -> None:
        self.write(SEGMENT_TOPIC, wire.encode(note.model_dump_json()), arrival)
        self.ended, self._noted = self.ended or note.phase == "end", note.stamp

    def flush(self) -> RecorderStatus:
        if self._storage and not self.error:
            with self._noting_failure():
                self._storage.flush()
                self.error = self._disk.problem(self._bytes)
        return RecorderStatus(str(self.bag), self.samples, self.error)

    def close(self, arrival: int, cause: str) -> RecorderStatus:
        """If the run has not noted its own end, the bag says that it was cut off, by this `cause`."""
        if not self.ended:
            stamp = max(arrival, self._noted + 1)  # the run's stamps may be a simulation's
            self.note(SegmentNote(stamp=stamp, phase="end", text=f"stopped: {cause}", reason="cut_off"), arrival)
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
