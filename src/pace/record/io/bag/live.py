"""Writes a bag as its messages arrive, so that a crash loses next to nothing."""

import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import yaml
from mcap.writer import Writer

from pace.core.files import write_text
from pace.errors import InputError

MIN_FREE_BYTES = 32 * 2**20  # leaves room to close the bag, and for the machine to go on working
UNSEEN_BYTES = 2**17  # that a writer may hold back before the file must have grown


class McapStorage:
    """A rosbag2 folder with no chunks, since a chunk stays in memory until it is full."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._path = folder / f"{folder.name}_0.mcap"
        self._file = self._path.open("xb")
        self._writer = Writer(self._file, use_chunking=False)
        self._writer.start(profile="ros2")
        self._channels: dict[str, tuple[int, str]] = {}
        self._counts: Counter[str] = Counter()
        self._first = self._last = 0

    def add_topic(self, topic: str, kind: str, definition: str) -> None:
        schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
        self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""}), kind

    def write(self, topic: str, data: bytes, arrival: int) -> None:
        self._writer.add_message(self._channels[topic][0], arrival, data, arrival)
        self._counts[topic] += 1
        self._first, self._last = self._first or arrival, arrival

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]
        span = {
            "starting_time": {"nanoseconds_since_epoch": self._first},
            "duration": {"nanoseconds": self._last - self._first},
            "message_count": self._counts.total(),
        }
        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                },
                "message_count": self._counts[name],
            }
            for name, (_, kind) in self._channels.items()
        ]
        about = {
            "version": 5,
            "storage_identifier": "mcap",
            **span,
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **yaml.safe_load(yaml.safe_dump(span))}],
        }
        with suppress(InputError):  # the bag reads without it
            write_text(self._path.with_name("metadata.yaml"), yaml.safe_dump({"rosbag2_bagfile_information": about}))


class DiskWatch:
    """Notices a disk that is nearly full, and a file that has stopped growing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._size, self._written = folder, 0, 0

    def problem(self, written: int) -> str:
        """`written` is how many bytes the writer has been given in all."""
        existing = next(folder for folder in (self._folder, *self._folder.absolute().parents) if folder.exists())
        if (free := shutil.disk_usage(existing).free) < MIN_FREE_BYTES:
            return f"the disk of {self._folder} is full, with {free / 2**20:.0f} MB free; make room"
        size = sum(file.stat().st_size for file in self._folder.glob("*.mcap"))
        if size > self._size:
            self._size, self._written = size, written
        return f"{self._folder} has stopped growing; check its disk" if written - self._written > UNSEEN_BYTES else ""
