"""The policy's steps in a deployment's bag."""

import base64
import binascii
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import InputError, Notice
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.io.bag.folder import is_bag
from pace.record.io.bag.notes import Info, SegmentNote, read_notes
from pace.record.io.bag.storage import Topic
from pace.record.io.bag.topics import Handler, first_topics, read_topics

STEP_TOPIC, STEP_TYPE = "/pace/step", "pace_msgs/msg/PolicyStep"
BY_THE_OPERATOR = ("interrupted", "stop")  # reasons that are no guard's
_ARRAYS = ("command", "base_velocity", "position", "effort", "observation", "requested")


@dataclass(frozen=True)
class Deployed:
    """Arrays are `(steps, ...)`, with joints in the policy's order."""

    source: Path
    info: Info
    policy: bytes  # its file
    time: Floats
    walking: Mask  # the policy alone set the targets
    command: Floats
    base_velocity: Floats
    position: Floats
    effort: Floats
    observation: Floats
    requested: Floats  # the targets, before protection
    latency: Floats
    notices: Sequence[Notice]
    trip: tuple[float, str] | None = None  # when a guard first stopped a walk, and why


def read_deployed(path: Path) -> Deployed | None:
    """None for any recording that is not a deployment's."""
    if not path.exists() or not is_bag(path):
        return None
    try:
        notes, steps, notices = _decode(path)
        told = read_notes(notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if told is None or told.info.policy is None:
        return None
    if not steps:
        raise InputError(f"{path}: the policy never ran; {told.notices[0].message if told.notices else 'deploy again'}")
    try:
        policy = base64.b64decode(told.info.policy)
        arrays = {name: np.array([getattr(step, name) for step in steps], dtype=float) for name in _ARRAYS}
    except (binascii.Error, ValueError) as error:
        raise InputError(f"{path}: its policy or its steps are damaged; copy or record it again") from error
    sequence, walking, latency = (
        np.array([getattr(step, name) for step in steps]) for name in ("sequence", "policy_in_control", "latency")
    )
    time = (sequence.astype(float) - sequence[0]) / (told.info.rate or 1)
    notices, trip = [*notices, *told.notices], _first_trip(told.segments, steps, time, walking)
    return Deployed(path, told.info, policy, time, walking, **arrays, latency=latency, notices=notices, trip=trip)


def _first_trip(
    segments: Sequence[SegmentNote], steps: Sequence[Any], time: Floats, walking: Mask
) -> tuple[float, str] | None:
    stamps = np.array([step.header.stamp.sec * 10**9 + step.header.stamp.nanosec for step in steps])
    for segment in segments:
        before = np.flatnonzero(walking & (stamps <= segment.stamp))
        if segment.reason not in (None, *BY_THE_OPERATOR) and len(before):
            return float(time[before[-1]]), segment.text
    return None


def _decode(path: Path) -> tuple[list[tuple[str, Any]], list[Any], list[Notice]]:
    """PACE's bags begin with their info, so any other is left at its first message."""
    notes: list[tuple[str, Any]] = []
    steps: list[Any] = []
    if INFO_TOPIC not in first_topics(path):
        return notes, steps, []

    def handlers(topic: Topic) -> list[Handler]:
        if topic.name in (INFO_TOPIC, SEGMENT_TOPIC):
            return [lambda topic, _, message: notes.append((topic.name, json.loads(message.data)))]
        return [lambda _, __, message: steps.append(message)] if topic.name == STEP_TOPIC else []

    return notes, steps, read_topics(path, handlers).notices
