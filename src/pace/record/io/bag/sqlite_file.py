"""Reads rosbag2's sqlite3 storage, without writing to it or beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from pace.errors import InputError
from pace.record.io.bag.sqlite_pages import carve_messages, is_cut, stated_size
from pace.record.io.bag.storage import DamageError, Messages, Scan, Topic, take

MAGIC = b"SQLite format 3\x00"


def read_sqlite(path: Path, unpacked: IO[bytes] | None, scan: Scan) -> Messages:
    """`unpacked` is the content of a compressed file."""
    with _readable(path, unpacked) as (file, uri), closing(sqlite3.connect(uri, uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        try:
            # This makes SQLite open a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            topics = _topics(database, scan)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise DamageError("is damaged, or is a database but no bag") from error
        wanted = ",".join(str(key) for key, topic in topics.items() if scan.wants(topic))
        query = f"SELECT id, topic_id, timestamp, CASE WHEN topic_id IN ({wanted}) THEN data END FROM messages"
        last, cut = 0, is_cut(file)
        with suppress(sqlite3.Error, UnicodeDecodeError, KeyError, MemoryError):
            for row, key, arrival, data in () if cut else database.execute(query):
                if not isinstance(arrival, int) or not isinstance(data, bytes | None):
                    raise KeyError(row)
                yield topics[key], arrival, data
                last = row
            if not cut:
                return
        for row, key, arrival, data in carve_messages(file):
            if row > last and key in topics:
                yield topics[key], arrival, data
        raise DamageError("is cut off" if cut else "is damaged")


@contextmanager
def _readable(path: Path, unpacked: IO[bytes] | None) -> Iterator[tuple[Path, str]]:
    """The file and its address; a copy where it must be unpacked, or its write-ahead log played back."""
    log = path.with_name(path.name + "-wal")
    if unpacked is None and not (log.is_file() and log.stat().st_size):
        yield path, path.resolve().as_uri() + "?immutable=1"
        return
    with tempfile.TemporaryDirectory(prefix="pace-") as folder:
        copy = Path(folder) / "bag.db3"
        if unpacked is None:
            shutil.copyfile(path, copy)
            shutil.copyfile(log, f"{copy}-wal")
            with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            _unpack_to(copy, unpacked)
        yield copy, copy.as_uri() + "?immutable=1"


def _unpack_to(copy: Path, unpacked: IO[bytes]) -> None:
    with copy.open("wb") as file:
        size = stated_size(header := take(unpacked, 100))
        if size > shutil.disk_usage(copy.parent).free:
            raise InputError(
                f"it unpacks to {size / 2**30:.1f} GB, more than is free in {tempfile.gettempdir()}; "
                "set TMPDIR to a folder on a larger disk"
            )
        file.write(header)
        while block := take(unpacked, min(2**20, max(0, size - file.tell()))):
            file.write(block)


def _topics(database: sqlite3.Connection, scan: Scan) -> dict[int, Topic]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if not {"topics", "messages"} <= tables:
        raise sqlite3.DatabaseError
    definitions = {}
    if "message_definitions" in tables:  # from ROS 2 Iron on
        with suppress(sqlite3.Error):
            definitions = dict(
                database.execute("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
    return {
        key: scan.declare(Topic(str(name), str(kind), str(definitions.get(kind, "")), str(encoding)))
        for key, name, kind, encoding in database.execute("SELECT id, name, type, serialization_format FROM topics")
        if isinstance(key, int)
    }
