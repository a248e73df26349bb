"""Turns a C struct into the bytes that DDS carries and back, and computes its CRC, with no loop in Python."""

import zlib
from collections.abc import Iterator

import numpy as np

from pace.runtime.drivers.unitree.messages import Layout, Message

HEADER = b"\0\1\0\0"  # plain CDR, little-endian; the last two bytes are options
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(message: Message) -> int:
    """CRC-32/MPEG-2 of every 32-bit word but the last. zlib has the same polynomial, with the bits in reverse."""
    words = np.frombuffer(message.tobytes(), "<u4")[:-1].astype(">u4")
    mirrored = zlib.crc32(words.tobytes().translate(_REVERSED_BITS)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_REVERSED_BITS), "big")


class Codec:
    """CDR aligns each number as C does, but does not pad a nested struct, so the two differ in their offsets."""

    def __init__(self, layout: Layout) -> None:
        in_struct: list[int] = []
        on_wire: list[int] = []
        end = len(HEADER)
        for offset, size in _numbers(layout, 0):
            end += -end % size + size
            in_struct += range(offset, offset + size)
            on_wire += range(end - size, end)
        self._layout, self._size = layout, end
        self._in_struct, self._on_wire = np.array(in_struct), np.array(on_wire)

    def encode(self, message: Message) -> bytes:
        wire = np.zeros(self._size, np.uint8)
        wire[self._on_wire] = np.frombuffer(message.tobytes(), np.uint8)[self._in_struct]
        return HEADER + wire[len(HEADER) :].tobytes()

    def decode(self, data: bytes) -> Message:
        memory = np.zeros(self._layout.itemsize, np.uint8)  # the CRC covers the padding, which is zero
        memory[self._in_struct] = np.frombuffer(data, np.uint8)[self._on_wire]
        return memory.view(self._layout).reshape(())


def _numbers(layout: Layout, start: int) -> Iterator[tuple[int, int]]:
    """The offset and the size of each number in a struct."""
    item = layout.base
    for offset in range(start, start + layout.itemsize, item.itemsize):
        if item.fields:
            for field, within, *_ in item.fields.values():
                yield from _numbers(field, offset + within)
        else:
            yield offset, item.itemsize
