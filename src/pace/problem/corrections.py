"""Applies what the operator states about a recording, so that all that follows is in the model's terms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, latest
from pace.dynamics import Corrections
from pace.errors import InputError, Notice, listing, suggestion
from pace.record.columns import spelled_as
from pace.record.recording import Commands, Recording
from pace.robot import Robot

EVERY_JOINT = ""  # as the key of a scale
TURN = 6.3  # rad


def checked(corrections: Corrections, robot: Robot, recorded: Sequence[str]) -> Corrections:
    """With the joints in the model's spelling, and a scale for every joint spelt out."""

    def known(key: str, names: Iterable[str]) -> list[str]:
        spelt = spelled_as(names, robot.joint_names)
        for name in spelt:
            if name not in robot.driven:
                raise InputError(f"`{key}` names '{name}', which is no driven joint; {suggestion(name, robot.driven)}")
            if spelt.count(name) > 1:
                raise InputError(f"`{key}` names '{name}' twice; give each joint once")
        return spelt

    for key, angles in (("zero", corrections.zero.values()), ("base_rpy", corrections.base_rpy or ())):
        if any(abs(angle) > TURN for angle in angles):
            raise InputError(f"`{key}` is in radians; multiply degrees by 0.01745")
    corrections = corrections.model_copy(
        update={"swap": tuple(tuple(known("swap", pair)) for pair in corrections.swap)}
    )
    changes: dict[str, object] = {"reverse": tuple(known("reverse", corrections.reverse))}
    for key in ("zero", "kp_scale", "kd_scale"):
        given, shared = dict(getattr(corrections, key)), {}
        if key != "zero" and EVERY_JOINT in given:
            shared = dict.fromkeys(corrections.renamed(recorded), given.pop(EVERY_JOINT))
        changes[key] = shared | dict(zip(known(key, given), given.values(), strict=True))
    return corrections.model_copy(update=changes)


def corrected(recording: Recording, corrections: Corrections) -> Recording:
    """`recording` has the model's names, and its gains."""
    joints = corrections.renamed(recording.joints)

    def in_model(names: Sequence[str], reading: Floats, with_zero: bool = True) -> Floats:
        zero = [corrections.zero.get(name, 0.0) * with_zero for name in names]
        return np.asarray(np.where(np.isin(names, corrections.reverse), -reading, reading) + zero)

    def scaled(gain: Floats | None, scale: dict[str, float]) -> Floats | None:
        return gain if gain is None or not scale else gain * [scale.get(name, 1.0) for name in joints]

    parked, aim = corrections.renamed(list(recording.parked)), recording.target_velocity
    if corrections.velocity_target and aim is None:
        aim = _derivative(recording)
    sent, torque = recording.commands, recording.feed_forward
    if lead := corrections.command_lead:
        sent = (
            Commands(sent.time - lead, sent.target) if sent else Commands(_earlier(recording, lead), recording.target)
        )
        later = latest(recording.time + lead + 1e-6, recording.time)
        aim, torque = (None if signal is None else signal[later] for signal in (aim, torque))
    return replace(
        recording,
        joints=tuple(joints),
        target=in_model(joints, recording.target),
        position=in_model(joints, recording.position),
        target_velocity=None if aim is None else in_model(joints, aim, with_zero=False),
        feed_forward=None if torque is None else in_model(joints, torque, with_zero=False),
        commands=sent and Commands(sent.time, in_model(joints, sent.target)),
        parked=dict(zip(parked, in_model(parked, np.array([*recording.parked.values()])).tolist(), strict=True)),
        kp=scaled(recording.kp, corrections.kp_scale),
        kd=scaled(recording.kd, corrections.kd_scale),
    )


def _earlier(recording: Recording, seconds: float) -> Floats:
    """The time of the row so much before each. A loop that jitters sends each command as the row before it is read."""
    rows = np.arange(len(recording.time)) - seconds / recording.period
    return np.asarray(np.interp(rows, np.arange(len(rows)), recording.time) + rows.clip(max=0) * recording.period)


def _derivative(recording: Recording) -> Floats:
    sent = recording.commands or Commands(recording.time, recording.target)
    time, rows = np.unique(sent.time, return_index=True)
    if len(time) < 2:
        return np.zeros_like(recording.target)
    return np.asarray(np.gradient(sent.target[rows], time, axis=0)[latest(recording.time, time)])


def corrections_notices(corrections: Corrections) -> list[Notice]:
    whole = corrections.model_copy(update={"only_in_recording": False})
    hung = [f"a base at rpy {listing(f'{angle:g}' for angle in corrections.base_rpy)}"] if corrections.base_rpy else []
    stated = [*whole.of_the_drivers, *hung, *whole.of_the_law]
    return [Notice("corrected", f"as stated, the recordings are read with {listing(stated)}")] if stated else []
