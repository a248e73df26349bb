"""`Series`: the joint values that one field of one topic carried."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import InputError
from pace.record.check import MAX_JOINTS, MAX_VALUES

Role = Literal["target", "position"]
# Joint names, or for a message that has none, column numbers.
Names = tuple[str | int, ...]

NO_STAMP = 0
TARGET: frozenset[Role] = frozenset({"target"})
POSITION: frozenset[Role] = frozenset({"position"})
_COMMAND_WORDS = re.compile(r"cmd|command|target|setpoint|goal|desired|reference|(?<![a-z])(des|ref)(?![a-z])")
_STATE_WORDS = re.compile(r"state|measured|feedback|actual|encoder")


def roles_by_name(topic: str) -> frozenset[Role]:
    last = topic.lower().rpartition("/")[2]
    for name in (last, topic.lower()):
        if _COMMAND_WORDS.search(name):
            return TARGET
        if _STATE_WORDS.search(name):
            return TARGET if _COMMAND_WORDS.search(topic.lower()) else POSITION
    return TARGET | POSITION


@dataclass(frozen=True)
class Samples:
    """One joint's samples in order of arrival. Times are seconds after the bag's `origin`."""

    arrival: Floats
    stamp: Floats  # NaN where the message had none
    ahead: Floats  # how long after its message a trajectory's point is due
    values: dict[str, Floats]  # "value", and where the messages had them "velocity", "effort", "kp" and "kd"


@dataclass
class _Block:
    """Messages that had the same joints and fields."""

    times: "array[int]" = field(default_factory=lambda: array("q"))  # arrival, stamp, ahead
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class Series:
    topic: str
    label: str  # what the user passes to `target` or `position` to choose it
    roles: frozenset[Role]  # what it may be used as
    is_fallback: bool = False  # it serves only where nothing else does
    ramps: bool = False  # its targets came with a time to reach them in
    _blocks: dict[tuple[Names, tuple[str, ...]], _Block] = field(default_factory=dict)
    _joints: dict[str | int, None] = field(default_factory=dict)
    size: int = 0  # joint values

    def add(self, arrival: int, stamp: int, names: Sequence[str] | None, ahead: int = 0, **fields: Any) -> None:
        """Keep one message's `value`, and those other fields that have an entry for each joint."""
        count = len(fields["value"])
        if not 0 < count <= MAX_JOINTS:
            return
        if (names and len(names) != count) or abs(arrival) >= 2**62 or abs(stamp) >= 2**62:
            raise ValueError("a message needs a name for each value, and a possible time")
        whole = {name: values for name, values in fields.items() if len(values) == count}
        key: tuple[Names, tuple[str, ...]] = (tuple(names) if names else tuple(range(count)), tuple(whole))
        if (block := self._blocks.get(key)) is None:
            block = self._blocks[key] = _Block()
            self._joints |= dict.fromkeys(key[0])
            if len(self._joints) > MAX_JOINTS:
                raise InputError(f"it names more joints than the limit of {MAX_JOINTS}; choose topics with `position`")
        block.values.frombytes(np.array(list(whole.values()), dtype=float).tobytes())
        block.times.extend((arrival, stamp, ahead))
        self.size += count
        if self.size > MAX_VALUES:
            raise InputError(f"it holds more than the limit of {MAX_VALUES:,} joint values; split the bag")

    @property
    def joints(self) -> list[str | int]:
        return list(self._joints)

    @property
    def named(self) -> bool:
        return any(isinstance(name, str) for name in self._joints)

    @property
    def first_arrival(self) -> int:
        return min(block.times[0] for block in self._blocks.values())

    def samples(self, origin: int) -> dict[str | int, Samples]:
        """Joints that came in the same messages share their arrays of times."""
        quantities = list(dict.fromkeys(name for _, fields in self._blocks for name in fields))
        blocks = list(self._blocks.values())
        places: dict[str | int, dict[int, Floats]] = {joint: {} for joint in self._joints}
        for index, ((names, fields), block) in enumerate(self._blocks.items()):
            values = np.frombuffer(block.values).reshape(-1, len(fields), len(names))
            for column, joint in enumerate(names):
                places[joint][index] = values[:, :, column]
        fields_of = [fields for _, fields in self._blocks]
        shared: dict[tuple[int, ...], tuple[Ints | slice, Floats, Floats, Floats]] = {}
        result = {}
        for joint, parts in places.items():
            if tuple(parts) not in shared:
                shared[tuple(parts)] = _times([blocks[index] for index in parts], origin)
            order, *times = shared[tuple(parts)]
            columns = {
                name: [
                    part[:, fields_of[index].index(name)] if name in fields_of[index] else np.zeros(len(part))
                    for index, part in parts.items()
                ]
                for name in quantities
            }
            joined = {
                name: (np.concatenate(column) if column[1:] else column[0])[order] for name, column in columns.items()
            }
            result[joint] = Samples(times[0], times[1], times[2], joined)
        return result


def _times(blocks: Sequence[_Block], origin: int) -> tuple[Ints | slice, Floats, Floats, Floats]:
    """The order in which these blocks' messages arrived, and their three times in that order."""
    table = np.concatenate([np.frombuffer(block.times, np.int64).reshape(-1, 3) for block in blocks])
    order = slice(None) if (np.diff(table[:, 0]) >= 0).all() else np.argsort(table[:, 0], kind="stable")
    arrival, stamp, ahead = table[order].T
    unset = stamp == NO_STAMP
    if len(stamp) > 1 and 0 < stamp[1] < 250_000_000:
        unset[0] = False  # simulated time does begin at zero
    return order, (arrival - origin) / 1e9, np.where(unset, np.nan, (stamp - origin) / 1e9), ahead / 1e9
