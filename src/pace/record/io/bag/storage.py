"""What the storage formats share. Each is read front to back with no index, so a cut file reads too."""

import bz2
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, NamedTuple, cast

import lz4.frame
import zstandard

MAX_RECORD_BYTES = 256 * 2**20  # one message or chunk, unpacked
_MIN_ZEROS = 16  # a whole file may end in a few
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class DamageError(Exception):
    """A file cannot be read past this point. The message completes "the file ..."."""


class Topic(NamedTuple):
    name: str
    type: str  # as `package/msg/Name`
    definition: str = ""
    encoding: str = "cdr"  # or "ros1"


@dataclass
class Scan:
    """One pass over a bag's files."""

    wants: Callable[[Topic], bool]
    counts: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    skipped_chunks: int = 0

    def declare(self, topic: Topic) -> Topic:
        self.counts.setdefault(topic.name, 0)
        self.types[topic.name] = topic.type
        return topic


# The topic, when it arrived in ns, and its bytes, which a reader may leave out if the topic is not wanted.
Messages = Iterator[tuple[Topic, int, bytes | None]]


def take(stream: IO[bytes], size: int) -> bytes:
    """Up to `size` bytes; fewer where the file ends or its compression breaks off."""
    if size > MAX_RECORD_BYTES:
        raise DamageError(f"is damaged, or has a record past the limit of {MAX_RECORD_BYTES // 2**20} MB")
    parts: list[bytes] = []
    # `read` would drop what it had unpacked before an error.
    read = getattr(stream, "read1", stream.read)
    with suppress(zstandard.ZstdError, EOFError, RuntimeError, OSError):
        while size and (part := read(min(size, 2**20))):
            parts.append(part)
            size -= len(part)
    return b"".join(parts)


class _Until(io.RawIOBase):
    """A file that ends early."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._left = file, size

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(self._left if size < 0 else min(size, self._left))
        self._left -= len(data)
        return data


def written_part(file: IO[bytes]) -> IO[bytes]:
    """The file less the zeros at its end, which a power loss leaves where a size was saved and the data was not.

    They would otherwise complete the last message, with readings of zero.
    """
    size = end = file.seek(0, io.SEEK_END)
    while end:
        start = file.seek(max(0, end - 2**20))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    file.seek(0)
    return file if size - end < _MIN_ZEROS else cast(IO[bytes], _Until(file, end))


def unpacking(stream: IO[bytes], compression: str) -> IO[bytes]:
    if compression == "zstd":
        return cast(IO[bytes], zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
    if compression == "lz4":
        return cast(IO[bytes], lz4.frame.open(stream))
    if compression == "bz2":
        return bz2.BZ2File(stream)
    if compression in ("", "none"):
        return stream
    raise DamageError(f"is damaged, or uses the unknown compression {compression[:20]!r}")


def unpack(data: bytes, compression: str, size: int) -> bytes:
    """As much as can be unpacked, up to `size` bytes."""
    return data if compression in ("", "none") else take(unpacking(io.BytesIO(data), compression), size)
