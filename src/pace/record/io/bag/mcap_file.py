"""Reads MCAP. The mcap package parses the records; the framing is here, to save a cut chunk's messages."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from pace.record.io.bag.storage import DamageError, Messages, Scan, Topic, take, unpack

MAGIC = b"\x89MCAP0\r\n"
_FRAME = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK = struct.Struct("<QQQII")  # start, end, unpacked size, CRC, length of the compression's name


def read_mcap(stream: IO[bytes], scan: Scan) -> Messages:
    schemas: dict[int, Schema] = {}
    topics: dict[int, Topic] = {}
    take(stream, len(MAGIC))
    try:
        for opcode, body in _records(stream, scan):
            if opcode == Opcode.MESSAGE:
                channel_id, _, arrival, _ = _MESSAGE.unpack_from(body)
                if channel_id not in topics:
                    raise DamageError("is damaged: a message belongs to no topic")
                yield topics[channel_id], arrival, body[_MESSAGE.size :]
            elif opcode == Opcode.SCHEMA:
                schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = Channel.read(ReadDataStream(io.BytesIO(body)))
                known = schemas.get(channel.schema_id)
                kind, definition = (known.name, known.data.decode(errors="replace")) if known else ("", "")
                topics[channel.id] = scan.declare(Topic(channel.topic, kind, definition, channel.message_encoding))
    except (McapError, struct.error, UnicodeDecodeError) as error:
        raise DamageError("is damaged") from error


def _records(stream: IO[bytes], scan: Scan) -> Iterator[tuple[int, bytes]]:
    """Each whole record, with chunks opened."""
    while len(frame := take(stream, _FRAME.size)) == _FRAME.size:
        opcode, size = _FRAME.unpack(frame)
        if opcode == Opcode.FOOTER:
            return
        if not Opcode.HEADER <= opcode <= Opcode.DATA_END and opcode < 0x80:
            break
        body = take(stream, size)
        if opcode == Opcode.CHUNK and len(body) >= _CHUNK.size:
            yield from _chunk_records(body, len(body) == size, scan)
        elif len(body) == size:
            yield opcode, body
    raise DamageError("is cut off")


def _chunk_records(chunk: bytes, whole: bool, scan: Scan) -> Iterator[tuple[int, bytes]]:
    _, _, size, crc, length = _CHUNK.unpack_from(chunk)
    packed = _CHUNK.size + length + 8
    if len(chunk) <= packed:
        return
    data = unpack(chunk[packed:], chunk[_CHUNK.size : packed - 8].decode(), size)
    if whole and (len(data) != size or (crc and zlib.crc32(data) != crc)):
        scan.skipped_chunks += 1
        return
    at = 0
    while at + _FRAME.size <= len(data):
        opcode, length = _FRAME.unpack_from(data, at)
        at += _FRAME.size + length
        if at > len(data) or opcode not in (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL):
            scan.skipped_chunks += whole
            return
        yield opcode, data[at - length : at]
