"""The JSON messages in which PACE's own bags carry gains and settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final

import numpy as np
from pydantic import BaseModel, ValidationError

from pace.arrays import latest
from pace.errors import InputError, explain
from pace.record.bag.collect import INFO_TOPIC, SEGMENT_TOPIC
from pace.record.check import Log

FORMAT_VERSION: Final = 1
SAMPLE_TOPIC = "/pace/sample"


class Info(BaseModel):
    """On `INFO_TOPIC`, once."""

    version: int = FORMAT_VERSION
    pace: str = ""
    simulated: bool = False
    firmware: str = ""
    servo_rate: float | None = None
    robot: dict[str, Any] | None = None  # see `pace.robot.snapshot`
    # The rest is from a live run.
    joints: list[str] | None = None  # those that were excited
    rate: float | None = None  # Hz of the control loop
    drive: str | None = None
    signal: dict[str, Any] | None = None
    lockstep: bool = False  # a simulated robot took one step for each sample, whatever the stamps say
    sources: dict[str, tuple[str, str]] = {}  # for each topic of the bag, its name under ROS and its type


class SegmentNote(BaseModel):
    """On `SEGMENT_TOPIC`, whenever one of its values changes."""

    stamp: int  # ns on the clock of the header stamps
    phase: str = "signal"  # only a signal is fitted; a live run also has waiting, checking, easing and end
    text: str = ""
    reason: str | None = None  # the code of what ended the run early
    holdout: bool = False
    kp: dict[str, float] | None = None
    kd: dict[str, float] | None = None


def with_notes(log: Log, notes: Sequence[tuple[str, Any]], first_stamp: int) -> Log:
    """Add what the notes say to a log whose time counts from `first_stamp`."""
    if not notes:
        return log
    for topic, note in notes:
        if topic == INFO_TOPIC and isinstance(note, dict) and note.get("version") != FORMAT_VERSION:
            raise InputError(
                f"it has format version {note.get('version')}, which this PACE does not read; upgrade PACE"
            )
    try:
        info = next((Info.model_validate(note) for topic, note in notes if topic == INFO_TOPIC), Info())
        segments = [SegmentNote.model_validate(note) for topic, note in notes if topic == SEGMENT_TOPIC]
    except ValidationError as error:
        raise InputError(f"its settings are damaged ({explain(error)}); record it again") from error
    log = replace(log, simulated=info.simulated, firmware=info.firmware, servo_rate=info.servo_rate, angle_unit="rad")
    if not segments or log.joints is None:
        return log
    segments.sort(key=lambda segment: segment.stamp)
    current = latest(log.time + 1e-6, np.array([(segment.stamp - first_stamp) / 1e9 for segment in segments]))

    def gain(name: str) -> Any:
        stated = [getattr(segment, name) for segment in segments]
        if not all(stated):
            return getattr(log, name)
        return np.array([[each.get(joint, np.nan) for joint in log.joints] for each in stated])[current]

    return replace(log, kp=gain("kp"), kd=gain("kd"), holdout=np.array([each.holdout for each in segments])[current])
