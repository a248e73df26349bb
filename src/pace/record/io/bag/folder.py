"""Finds a bag's files, reads them in order, and says what was lost."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from pace.core.files import read_text
from pace.errors import InputError, Notice, listing
from pace.record.io.bag import mcap_file, ros1_file, sqlite_file
from pace.record.io.bag.storage import ZSTD_MAGIC, DamageError, Messages, Scan, Topic, take, unpacking, written_part

BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".zst", ".bag", ".active")
_MAGICS = (mcap_file.MAGIC, ros1_file.MAGIC, sqlite_file.MAGIC, ZSTD_MAGIC)


def is_bag(path: Path) -> bool:
    if path.is_dir() or path.name == "metadata.yaml" or path.suffix.lower() in BAG_SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(16).startswith(_MAGICS)


class Bag:
    """A bag folder or one file of a bag. metadata.yaml serves only to tell what is missing."""

    def __init__(self, path: Path) -> None:
        self.notices: list[Notice] = []
        self._expected: int | None = None
        folder = path.parent if path.name == "metadata.yaml" else path
        self.files = self._files_in(folder) if folder.is_dir() else [path]

    def _files_in(self, folder: Path) -> list[Path]:
        present = [file for file in folder.iterdir() if file.suffix.lower() in BAG_SUFFIXES and file.is_file()]
        files = [file for file in present if file.with_suffix("") not in present]
        if not files:
            bags = sorted(path.parent.name for path in folder.glob("*/metadata.yaml"))
            hint = f"give one of the bags in it: {listing(bags)}" if bags else "give a bag's own folder, or a file"
            raise InputError(f"it holds no .mcap, .db3 or .bag file; {hint}")
        with suppress(InputError, yaml.YAMLError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
            about = yaml.safe_load(read_text(folder / "metadata.yaml", 2**20))["rosbag2_bagfile_information"]
            self._expected = int(about["message_count"])
            listed = [Path(name).name.removesuffix(".zstd") for name in about["relative_file_paths"]]
            names = {file.name.removesuffix(".zstd") for file in files}
            if names.intersection(listed) and (missing := [name for name in listed if name not in names]):
                self.notices.append(Notice("lost_data", f"{listing(missing)} of the bag's files are missing"))
        return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))

    def messages(self, scan: Scan) -> Iterator[tuple[Topic, int, bytes]]:
        """The messages of wanted topics. Every message is counted in `scan`."""
        first = None
        for file in self.files:
            kept, last = 0, 0
            try:
                for topic, last, data in _read_file(file, scan):
                    first, kept = last if first is None else first, kept + 1
                    scan.counts[topic.name] += 1
                    if data is not None and scan.wants(topic):
                        yield topic, last, data
            except DamageError as damage:
                until = f" up to {(last - (first or 0)) / 1e9:.3f} s" if kept else ""
                message = f"{file.name} {damage}: kept its {kept} whole messages{until}, and the rest is lost"
                self.notices.append(Notice("lost_data", message))
                if file == self.files[-1] and not scan.counts:
                    raise InputError(
                        f"{file.name} {damage}, and holds no whole message; copy or record it again"
                    ) from damage
        if scan.skipped_chunks:
            self.notices.append(Notice("lost_data", f"{scan.skipped_chunks} damaged chunks of messages are lost"))
        if self._expected is not None and (lost := self._expected - sum(scan.counts.values())) > 0:
            self.notices.append(
                Notice("lost_data", f"{lost} of the {self._expected} messages in metadata.yaml are lost")
            )


def _read_file(path: Path, scan: Scan) -> Messages:
    with path.open("rb") as peeked, path.open("rb") as file:
        compression = "zstd" if peeked.read(4) == ZSTD_MAGIC else ""
        peeked.seek(0)
        start, stream = take(unpacking(peeked, compression), 16), unpacking(written_part(file), compression)
        if start.startswith(mcap_file.MAGIC):
            yield from mcap_file.read_mcap(stream, scan)
        elif start.startswith(ros1_file.MAGIC):
            yield from ros1_file.read_ros1(stream, scan)
        elif start.startswith(sqlite_file.MAGIC):
            yield from sqlite_file.read_sqlite(path, stream if compression else None, scan)
        else:
            raise DamageError("is not an MCAP, sqlite3 or ROS 1 bag" if path.stat().st_size else "is empty")
