"""Decodes a long run of joint states quickly. Most of a decoder's time goes to the names that each one repeats."""

import struct
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

JOINT_STATE = "sensor_msgs/msg/JointState"
_ENCAPSULATION = 4  # bytes ahead of a CDR message; its fields are aligned from there
_STAMP = struct.Struct("<iI")


class JointStates:
    """Wraps a decoder of CDR. A message that differs from the last decoded one only in its numbers is read in place."""

    def __init__(self, decode: Callable[[bytes], Any]) -> None:
        self._decode, self._size = decode, -1

    def __call__(self, data: bytes) -> Any:
        if len(data) != self._size or self._all_but_numbers(data) != self._expected:
            self._learn_layout(message := self._decode(data), data)
            return message
        numbers = np.frombuffer(data, "<f8", (len(data) - _ENCAPSULATION) // 8, _ENCAPSULATION)
        (position, velocity, effort), (sec, nanosec) = self._arrays, _STAMP.unpack_from(data, _ENCAPSULATION)
        header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=self._frame)
        return SimpleNamespace(
            header=header,
            name=self._names,
            position=numbers[position],
            velocity=numbers[velocity],
            effort=numbers[effort],
        )

    def _learn_layout(self, message: Any, data: bytes) -> None:
        at = _STAMP.size + 4 + len(message.header.frame_id.encode()) + 1
        at += -at % 4 + 4
        for name in message.name:
            at += -at % 4 + 4 + len(name.encode()) + 1
        layout, end, self._arrays = f"<{_ENCAPSULATION}s{_STAMP.size}x", _STAMP.size, []
        for values in (message.position, message.velocity, message.effort):
            at += -at % 4 + 4
            at += -at % 8 if len(values) else 0
            self._arrays.append(slice(at // 8, at // 8 + len(values)))
            layout, at = f"{layout}{at - end}s{8 * len(values)}x", at + 8 * len(values)
            end = at
        self._size = len(data) if data[1] and 0 <= len(data) - _ENCAPSULATION - end < 4 else -1
        self._frame, self._names = message.header.frame_id, message.name
        self._all_but_numbers = struct.Struct(layout).unpack_from
        self._expected = self._all_but_numbers(data) if self._size > 0 else ()
