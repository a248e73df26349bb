"""Reads ROS 1 bags. The rosbags package needs the index, which a cut or still active bag lacks."""

import io
import struct
from typing import IO

from pace.record.io.bag.storage import DamageError, Messages, Scan, Topic, take, unpack, unpacking

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x06", b"\x07"


def read_ros1(stream: IO[bytes], scan: Scan) -> Messages:
    take(stream, len(MAGIC))
    try:
        yield from _records(stream, scan, {}, nested=False)
    except (KeyError, struct.error, UnicodeDecodeError) as error:
        raise DamageError("is damaged") from error


def _records(stream: IO[bytes], scan: Scan, topics: dict[bytes, Topic], nested: bool) -> Messages:
    closed = nested
    while start := take(stream, 4):
        header, size = take(stream, int.from_bytes(start, "little")), take(stream, 4)
        if len(size) < 4 or not header:
            raise DamageError("is cut off")
        fields, data = _fields(header), take(stream, int.from_bytes(size, "little"))
        if fields["op"] == _CHUNK and not nested:
            compression, unpacked = fields["compression"].decode(), int.from_bytes(fields["size"], "little")
            if not data and not unpacked:  # still open: its sizes are filled in when it closes
                yield from _records(unpacking(stream, compression), scan, topics, nested=True)
                break
            records = unpack(data, compression, unpacked)
            if len(data) == int.from_bytes(size, "little") and len(records) != unpacked:
                scan.skipped_chunks += 1
            else:
                yield from _records(io.BytesIO(records), scan, topics, nested=True)
        if len(data) < int.from_bytes(size, "little"):
            raise DamageError("is cut off")
        if fields["op"] == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", fields["time"])
            yield topics[fields["conn"]], seconds * 10**9 + nanoseconds, data
        elif fields["op"] == _CONNECTION:
            about = _fields(data)
            kind, definition = about["type"].decode().replace("/", "/msg/"), about["message_definition"]
            topic = Topic(fields["topic"].decode(), kind, definition.decode(errors="replace"), "ros1")
            topics[fields["conn"]] = scan.declare(topic)
        elif fields["op"] == _CHUNK_INFO or (fields["op"] == _BAG_HEADER and _is_empty(fields)):
            closed = True
    if not closed:
        raise DamageError("is cut off")


def _is_empty(bag_header: dict[str, bytes]) -> bool:
    return any(bag_header["index_pos"]) and not any(bag_header["chunk_count"])


def _fields(header: bytes) -> dict[str, bytes]:
    fields, at = {}, 0
    while at < len(header):
        (size,) = struct.unpack_from("<I", header, at)
        if not size:
            raise DamageError("is damaged")
        name, _, value = header[at + 4 : at + 4 + size].partition(b"=")
        fields[name.decode()] = value
        at += 4 + size
    return fields
