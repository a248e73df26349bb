"""Opens a bag for writing: with rosbag2_py where ROS has it, and with the mcap package elsewhere."""

import importlib
import importlib.util
import re
from pathlib import Path
from typing import Any

from pace.record.io.bag.live import McapStorage, Storage

_PRIMITIVES = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}


def message_class(kind: str) -> Any:
    return getattr(importlib.import_module(f"{kind.partition('/')[0]}.msg"), kind.rpartition("/")[2])


def definition(kind: str) -> str:
    """The type as .msg text, followed by the types that it is made of."""
    texts: dict[str, str] = {}
    pending = [kind.replace("/msg/", "/")]
    while pending:
        name, lines = pending.pop(0), []
        for field, stated in message_class(name).get_fields_and_field_types().items():
            element, count = re.findall(r"^([\w/]+)(.*)$", re.sub(r"^sequence<(.*)>$", r"\1[]", stated))[0]
            lines.append(f"{_PRIMITIVES.get(element, element)}{count} {field}\n")
            pending += [element] if "/" in element and element not in (*texts, *pending) else []
        texts[name] = (f"{'=' * 80}\nMSG: {name}\n" if texts else "") + "".join(lines)
    return "".join(texts.values())


class Rosbag2Storage:
    """rosbag2 cannot flush. With this preset and no cache it holds back only the C library's few kilobytes."""

    def __init__(self, folder: Path) -> None:
        self._rosbag2 = rosbag2 = importlib.import_module("rosbag2_py")
        options = rosbag2.StorageOptions(str(folder), "mcap", max_cache_size=0, storage_preset_profile="fastwrite")
        self._writer = rosbag2.SequentialWriter()
        self._writer.open(options, rosbag2.ConverterOptions("cdr", "cdr"))

    def add_topic(self, topic: str, kind: str, definition: str) -> None:
        self._writer.create_topic(self._rosbag2.TopicMetadata(0, topic, kind, "cdr"))

    def write(self, topic: str, data: bytes, arrival: int) -> None:
        self._writer.write(topic, data, arrival)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self._writer.close()


def open_storage(folder: Path) -> Storage:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return Rosbag2Storage(folder) if importlib.util.find_spec("rosbag2_py") else McapStorage(folder)
