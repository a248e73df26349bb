"""The JSON messages in which PACE's own bags carry gains and settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np
from pydantic import BaseModel, ValidationError

from pace.core.arrays import Floats, latest
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, explain
from pace.record.check import Log
from pace.record.io.bag.collect import INFO_TOPIC, SEGMENT_TOPIC

FORMAT_VERSION: Final = 1
SAMPLE_TOPIC = "/pace/sample"
STILL = 0.02  # rad; a held joint that stays within this range is as good as rigid


class Info(BaseModel):
    """On `INFO_TOPIC`, once."""

    version: int = FORMAT_VERSION
    pace: str = ""
    simulated: bool = False
    firmware: str = ""
    servo_rate: float | None = None
    integrator: str | None = None  # of the simulation that made it
    robot: dict[str, Any] | None = None  # see `pace.robot.snapshot`
    payload: dict[str, float] = {}
    hidden: Dynamics | None = None  # of the simulated joints
    # The rest is from a live run.
    joints: list[str] | None = None  # those that were excited
    rate: float | None = None  # Hz of the control loop
    drive: str | None = None
    signal: dict[str, Any] | None = None
    lockstep: bool = False  # a simulated robot took one step for each sample, whatever the stamps say
    sources: dict[str, tuple[str, str]] = {}  # for each topic of the bag, its name under ROS and its type
    # These three are from a deployment.
    policy: str | None = None  # its file, in base64
    stage: str | None = None
    dynamics: Dynamics | None = None  # the fit that the policy was trained on, or passed `pace transfer` on


class SegmentNote(BaseModel):
    """On `SEGMENT_TOPIC`, whenever one of its values changes."""

    stamp: int  # ns on the clock of the targets' stamps
    phase: str = (
        "signal"  # only a signal is fitted; a live run also has waiting, checking, easing and end, or its modes
    )
    text: str = ""
    reason: str | None = None  # the code of what ended the run early
    holdout: bool = False
    kp: dict[str, float] | None = None
    kd: dict[str, float] | None = None
    switched_off: list[str] = []  # joints


@dataclass(frozen=True)
class Notes:
    info: Info
    segments: Sequence[SegmentNote]  # in order of time

    @property
    def notices(self) -> list[Notice]:
        """Why a live run ended early, if it did."""
        ends = [segment for segment in self.segments if segment.phase == "end"]
        if self.info.sources and not ends:
            return [Notice("stopped", "the run has no end mark: its recorder was killed, or could not write")]
        return [Notice("stopped", f"the run {end.text}") for end in ends if end.reason]


def read_notes(messages: Sequence[tuple[str, Any]]) -> Notes | None:
    if not messages:
        return None
    for topic, note in messages:
        if topic == INFO_TOPIC and isinstance(note, dict) and note.get("version") != FORMAT_VERSION:
            raise InputError(
                f"it has format version {note.get('version')}, which this PACE does not read; upgrade PACE"
            )
    try:
        info = next((Info.model_validate(note) for topic, note in messages if topic == INFO_TOPIC), Info())
        segments = [SegmentNote.model_validate(note) for topic, note in messages if topic == SEGMENT_TOPIC]
    except ValidationError as error:
        raise InputError(f"its settings are damaged ({explain(error)}); record it again") from error
    return Notes(info, sorted(segments, key=lambda segment: segment.stamp))


def with_notes(log: Log, notes: Notes, origin: int, sent: Floats) -> Log:
    """Keep the rows of the signal, and add what the notes say. Each row's target was `sent` so long after `origin`."""
    info, segments = notes.info, notes.segments
    log = replace(
        log,
        simulated=info.simulated,
        firmware=info.firmware,
        servo_rate=info.servo_rate,
        integrator=info.integrator,
        robot=info.robot,
        ground_truth=info.hidden,
        payload=info.payload,
        angle_unit="rad",
    )
    if info.stage == "restrained":
        raise InputError("it is a restrained deployment's bag, whose drives were limited; give that of a free walk")
    if info.policy or not segments or log.joints is None:
        return log
    current = latest(sent + 1e-6, np.array([(segment.stamp - origin) / 1e9 for segment in segments]))

    def gain(name: str) -> Any:
        stated = [getattr(segment, name) for segment in segments if segment.phase != "end"]
        if getattr(log, name) is not None or not all(stated):
            return getattr(log, name)
        table = [[(getattr(segment, name) or {}).get(joint, np.nan) for joint in log.joints] for segment in segments]
        return np.array(table)[current]

    rows = np.array([segment.phase == "signal" for segment in segments])[current]
    if not rows.any():
        raise InputError("the run ended before its signal began, so there is nothing to fit; record again")
    moved = ~(np.ptp(log.position[rows], axis=0) <= STILL)
    kept = np.isin(log.joints, info.joints or log.joints) | moved
    arrays = {
        name: getattr(log, name) for name in ("target", "position", "target_velocity", "feed_forward", "velocity")
    } | {k: gain(k) for k in ("kp", "kd")}
    if any(segment.switched_off for segment in segments):
        arrays["enabled"] = np.array([~np.isin(log.joints, segment.switched_off) for segment in segments])[current]
    held = {
        name: float(np.median(at))
        for name, at, used in zip(log.joints, log.position[rows].T, kept, strict=True)
        if not used
    }
    picked: dict[str, Any] = {name: None if array is None else array[rows][:, kept] for name, array in arrays.items()}
    return replace(
        log,
        **picked,
        time=log.time[rows],
        joints=np.array(log.joints)[kept].tolist(),
        holdout=np.array([segment.holdout for segment in segments])[current][rows],
        commands=log.commands and replace(log.commands, target=log.commands.target[:, kept]),
        parked={**log.parked, **held},
    )
