"""Settles which gains a recording ran with, and shows sources that disagree side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Corrections, GainUnits
from pace.errors import InputError, Notice, listing
from pace.record.columns import SKIP
from pace.record.recording import Recording

PerJoint = float | Sequence[float] | None
# The name of a source, such as an argument or the robot file, and its gain for each joint that it covers.
Sources = Mapping[str, Mapping[str, float]]


def by_joint(argument: str, given: PerJoint, joints: Sequence[str]) -> dict[str, float]:
    """An argument's value for each of `joints`, of which some may be skipped columns; empty if it was not given."""
    if given is None:
        return {}
    values = np.atleast_1d(np.asarray(given, dtype=float))
    used = [joint for joint in joints if joint not in ("", SKIP)]
    if len(values) not in (1, len(joints), len(used)):
        raise InputError(f"`{argument}` has {len(values)} values for {len(used)} joints; give one each, or one for all")
    order = joints if len(values) == len(joints) else used
    named = dict(zip(order, np.broadcast_to(values, len(order)).tolist(), strict=True))
    for joint in used:
        if not 0 <= named[joint] < 1e9 or (named[joint] == 0 and argument != "kd"):
            raise InputError(f"`{argument}` is {named[joint]:g} for joint '{joint}'; give a positive number")
    return {joint: named[joint] for joint in used}


@dataclass(frozen=True)
class Overrides:
    """What the files lack. Lists follow `joints`, or else the recording's columns; one number serves all."""

    joints: Sequence[str] | None = None
    kp: PerJoint = None
    kd: PerJoint = None
    effort_limit: PerJoint = None
    servo_rate: float | None = None
    corrections: Corrections = Corrections()  # noqa: RUF009 (it is frozen)
    gain_units: GainUnits | None = None

    def by_joint(self, name: str, joints: Sequence[str]) -> dict[str, float]:
        given = getattr(self, name)
        order = self.joints if self.joints and np.size(given) > 1 else joints
        return by_joint(name, given, order)


def settle_gains(
    recordings: Sequence[Recording], overrides: Overrides, robot_file: Sources | None = None
) -> tuple[list[Recording], list[Notice]]:
    """Fill in "kp" and "kd" from the first source that states them, with NaN where none does.

    A recording's own gains come first, since they were written down at the time. `robot_file` goes by those two names.
    """
    joints = list(dict.fromkeys(joint for recording in recordings for joint in recording.joints))
    stated = {
        name: {f"`{name}`": overrides.by_joint(name, joints), "robot file": (robot_file or {}).get(name, {})}
        for name in ("kp", "kd")
    }
    notices = [notice for name, sources in stated.items() for notice in _disagreements(recordings, name, sources)]
    settled = [
        replace(recording, kp=_gain(recording, "kp", stated["kp"]), kd=_gain(recording, "kd", stated["kd"]))
        for recording in recordings
    ]
    return settled, notices


def _gain(recording: Recording, name: str, sources: Sources) -> Floats | None:
    recorded: Floats | None = getattr(recording, name)
    if recorded is not None or not any(sources.values()):
        return recorded
    gain = [next((gains[joint] for gains in sources.values() if joint in gains), np.nan) for joint in recording.joints]
    return np.broadcast_to(gain, recording.position.shape)


def _disagreements(recordings: Sequence[Recording], name: str, sources: Sources) -> list[Notice]:
    groups: dict[str, list[str]] = {}
    for joint in dict.fromkeys(joint for recording in recordings for joint in recording.joints):
        columns = [
            getattr(recording, name)[:, recording.joints.index(joint)]
            for recording in recordings
            if joint in recording.joints and getattr(recording, name) is not None
        ]
        recorded = np.unique(np.concatenate(columns)).tolist() if columns else []
        given = {source: gains[joint] for source, gains in sources.items() if joint in gains}
        used = recorded or list(given.values())[:1]
        if any(not np.isclose(value, used, rtol=1e-3).any() for value in given.values()):
            sides = [f"recording {listing((f'{value:g}' for value in recorded), 4)}"] if recorded else []
            sides += [f"{source} {value:g}" for source, value in given.items()]
            groups.setdefault(" | ".join(sides), []).append(joint)
    advice = "The first is used; if the robot ran with another, every fitted value is wrong"
    return [
        Notice(
            "gain_mismatch",
            f"the gains disagree on {name} of {listing(joints)}: {sides}. {advice}",
            name,
            joints[0],
        )
        for sides, joints in groups.items()
    ]
