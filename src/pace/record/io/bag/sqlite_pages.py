"""Finds messages in the pages of a damaged SQLite file, where SQLite stops at the first missing page.

The layout is that of https://www.sqlite.org/fileformat.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from pace.record.io.bag.storage import MAX_RECORD_BYTES

_TABLE_LEAF = 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type; 8 and 9 are 0 and 1


def _page_size(header: bytes) -> int:
    size = int.from_bytes(header[16:18])
    return size if size >= 512 else 65536


def stated_size(header: bytes) -> int:
    return int.from_bytes(header[28:32]) * _page_size(header)


def is_cut(path: Path) -> bool:
    with path.open("rb") as file:
        return path.stat().st_size < stated_size(file.read(100))


def carve_messages(path: Path) -> Iterator[tuple[int, int, int, bytes]]:
    """The id, topic id, time and data of each whole row that has the shape of rosbag2's messages table."""
    seen = set()
    with path.open("rb") as file:
        size = _page_size(file.read(100))
        for number in range(1, path.stat().st_size // size):
            file.seek(number * size)
            page = file.read(size)
            cells = int.from_bytes(page[3:5]) if page[0] == _TABLE_LEAF else 0
            for cell in range(min(cells, size // 8)):
                with suppress(IndexError, KeyError, ValueError, struct.error):
                    row, payload = _cell(file, page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])
                    message = _message(payload)
                    if row not in seen:
                        seen.add(row)
                        yield row, *message


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[at + 8], at + 9


def _cell(file: IO[bytes], page: bytes, at: int) -> tuple[int, bytes]:
    total, at = _varint(page, at)
    row, at = _varint(page, at)
    size, local = len(page), total
    if total > MAX_RECORD_BYTES:
        raise ValueError
    if total > size - 35:
        least = (size - 12) * 32 // 255 - 23
        local = least + (total - least) % (size - 4)
        local = local if local <= size - 35 else least
    parts, following, visited = [page[at : at + local]], page[at + local : at + local + 4], set()
    for _ in range((total - local + size - 5) // (size - 4)):
        if following in visited or not any(following):
            raise ValueError
        visited.add(following)
        file.seek((int.from_bytes(following) - 1) * size)
        overflow = file.read(size)
        following = overflow[:4]
        parts.append(overflow[4:])
    payload = b"".join(parts)[:total]
    if len(payload) < total:
        raise ValueError
    return row, payload


def _message(payload: bytes) -> tuple[int, int, bytes]:
    end, at = _varint(payload, 0)
    kinds = []
    for _ in range(4):
        kind, at = _varint(payload, at)
        kinds.append(kind)
    numbers = []
    if at != end or kinds[0] or kinds[3] % 2:
        raise ValueError
    for kind in kinds[1:3]:
        numbers.append(int.from_bytes(payload[at : at + _INTEGER_BYTES[kind]], signed=True) + (kind == 9))
        at += _INTEGER_BYTES[kind]
    if len(payload) - at != (kinds[3] - 12) // 2:
        raise ValueError
    return numbers[0], numbers[1], payload[at:]
