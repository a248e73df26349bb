"""Turns a message's bytes into an object, and picks numbers out of it by a field path."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pace.core.files import read_text
from pace.errors import InputError, suggestion
from pace.record.io.bag.joint_states import JOINT_STATE, JointStates
from pace.record.io.bag.storage import MAX_RECORD_BYTES, ZSTD_MAGIC, Topic, unpack

MAX_SEQUENCE = 1_000_000  # entries of one array
MAX_FIELDS = 20_000  # of one message type, with those of the types inside it
MAX_DEFINITION_BYTES = 2**18
MAX_NESTING = 20  # of message types inside each other

# Bags from before ROS 2 Iron hold no definitions. These are the leading fields of the messages of
# ros2_controllers, which have kept their place, though not their names, in every release.
_POINT = "trajectory_msgs/JointTrajectoryPoint"
_LEADING_FIELDS = {
    "control_msgs/msg/JointTrajectoryControllerState": (
        f"std_msgs/Header header\nstring[] joint_names\n{_POINT} reference\n{_POINT} feedback"
    ),
    "control_msgs/msg/MultiDOFCommand": "string[] dof_names\nfloat64[] values",
    "control_msgs/msg/MultiDOFStateStamped": "std_msgs/Header header\ncontrol_msgs/SingleDOFState[] dof_states",
    "control_msgs/msg/SingleDOFState": "string name\n"
    + "\n".join(
        f"float64 {name}"
        for name in ("reference", "feedback", "feedback_dot", "error", "error_dot", "time_step", "output")
    ),
}


@cache
def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def decoder(topic: Topic, message_paths: Sequence[Path]) -> Callable[[bytes], Any]:
    """A function that decodes the topic's messages, and raises for a damaged one."""
    if topic.encoding not in ("cdr", "ros1"):
        raise InputError(f"{topic.name} is encoded as '{topic.encoding}'; PACE reads CDR and ROS 1 messages")
    kind = topic.type if "/msg/" in topic.type else topic.type.replace("/", "/msg/")
    store = Typestore(max_sequence_length=MAX_SEQUENCE)
    try:
        known = dict(standard_types().fielddefs)
        known |= _parse(topic.definition, kind) if topic.definition.strip() else _leading_fields()
        files = {} if topic.definition.strip() else _message_files(message_paths)
        store.register(_reachable(known, files, kind))
        definition = store.get_msgdef(kind)
    except KeyError as error:
        raise InputError(
            f"the bag does not define {error}, which {topic.name} needs; give the folder of its package with `msg_path`"
        ) from error
    except (InputError, ImportError):
        raise
    except Exception as error:  # the parser and its code generator fail in many ways of their own
        raise InputError(f"the definition of {kind} on {topic.name} cannot be read; record the bag again") from error
    may_run_on = not topic.definition.strip() and kind in _LEADING_FIELDS

    from_cdr: Callable[[bytes], Any] = partial(store.deserialize_cdr, typename=kind)
    if kind == JOINT_STATE and definition.fields == standard_types().fielddefs[kind][1]:
        from_cdr = JointStates(from_cdr)

    def decode(data: bytes) -> Any:
        if data.startswith(ZSTD_MAGIC):
            data = unpack(data, "zstd", MAX_RECORD_BYTES)
        if topic.encoding == "ros1":
            return store.deserialize_ros1(data, kind)
        if may_run_on and data[1]:
            return definition.deserialize_cdr_le(data[4:], 0, definition.cls, store)[0]
        return from_cdr(data)

    return decode


@lru_cache(maxsize=32)  # topics, and the bags of one session, share their types
def _parse(definition: str, kind: str) -> dict[str, Any]:
    if len(definition) > MAX_DEFINITION_BYTES:
        raise InputError(f"the definition of {kind} is past the limit of {MAX_DEFINITION_BYTES // 1024} kB")
    parts = re.split(r"^=+\nIDL: .*\n", definition, flags=re.MULTILINE)
    if len(parts) == 1:
        return dict(get_types_from_msg(definition, kind))
    return {name: fields for part in parts[1:] for name, fields in get_types_from_idl(part).items()}


@cache
def _leading_fields() -> dict[str, Any]:
    return {name: get_types_from_msg(fields, name)[name] for name, fields in _LEADING_FIELDS.items()}


def _message_files(folders: Sequence[Path]) -> dict[str, Path]:
    files = (file for folder in folders for file in sorted(folder.resolve().rglob("*.msg")))
    return {f"{file.parent.parent.name}/msg/{file.stem}": file for file in files}


def _reachable(types: dict[str, Any], files: dict[str, Path], kind: str) -> dict[str, Any]:
    """The type and those that it is made of. Generating code for every standard type would take a second."""
    needed: dict[str, Any] = {}

    @cache
    def count_fields(name: str, depth: int) -> int:
        if depth > MAX_NESTING:
            raise InputError(f"{kind} nests types past the limit of {MAX_NESTING} deep; record a simpler message")
        source = get_types_from_msg(read_text(files[name], MAX_DEFINITION_BYTES), name) if name in files else types
        needed[name], count = source[name], 0
        for _, (form, detail) in needed[name][1]:
            inner = detail[0][1] if isinstance(detail[0], tuple) else detail
            repeats = detail[1] if form == Nodetype.ARRAY else 1
            count += repeats * count_fields(inner, depth + 1) if isinstance(inner, str) else 1
        return max(count, 1)

    if count_fields(kind, 1) > MAX_FIELDS:
        raise InputError(f"{kind} has more fields than the limit of {MAX_FIELDS:,}; record a simpler message")
    return needed


@dataclass(frozen=True)
class FieldPath:
    """Such as `motor_state[:12].q`: attribute names, indices and slices."""

    steps: tuple[str | int | slice, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        step = r"\.([A-Za-z]\w*)|\[(-?\d{1,9})\]|\[(-?\d{0,9}):(-?\d{0,9})\]"
        if not re.fullmatch(f"(?:{step})+", f".{text}".replace(":-]", "?").replace("[-:", "?")):
            raise InputError(f"'{text}' is not a field path; write one such as /lowstate.motor_state[:12].q")
        return cls(
            tuple(
                name or (int(index) if index else slice(int(first or 0), int(last) if last else None))
                for name, index, first, last in re.findall(step, f".{text}")
            )
        )

    def beside(self, name: str) -> "FieldPath":
        """The path to another field of the same parent."""
        return FieldPath((*self.steps[:-1], name))

    def follow(self, message: Any) -> Any:
        value = message
        for step in self.steps:
            if isinstance(step, str):
                value = [_field(item, step) for item in value] if isinstance(value, list) else _field(value, step)
            elif not isinstance(value, list | np.ndarray) or (
                isinstance(step, int) and not -len(value) <= step < len(value)
            ):
                raise InputError(f"the field path's index [{step}] does not fit the message; check the path")
            else:
                value = value[step]
        return value


def _field(message: Any, name: str) -> Any:
    fields = getattr(message, "__dict__", {})
    if name not in fields:
        valid = [field for field in fields if not field.startswith("_")]
        raise InputError(f"the message has no field '{name}'; {suggestion(name, valid)}")
    return getattr(message, name)
