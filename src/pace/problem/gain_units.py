"""Settles the units of a problem's gains, and converts those that are a firmware's numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from pace.dynamics import Dynamics, GainFactors, GainUnits
from pace.errors import InputError, Notice, suggestion
from pace.record.gains import Overrides, settle_gains
from pace.record.recording import Recording
from pace.robot import Robot

AS_GIVEN = GainFactors(kp=1.0, kd=1.0)  # until a fit has found them
# MuJoCo's own friction lets a joint creep, and a light one under a heavy load by several degrees a second.
FIRM_FRICTION = {"friction_solimp": (0.999, 0.999, 0.001, 0.5, 2.0)}


@dataclass(frozen=True)
class Servos:
    """What is known, before the search, of servos whose gains are their firmware's numbers. All go by joint."""

    factors: Mapping[str, GainFactors]  # by which the recordings' gains were converted
    open_limits: tuple[str, ...] = ()  # the joints whose effort limit is to be fitted
    profile: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # first values of that family, if any
    hold_firmly: bool = False


def units_of(
    robot: Robot, recordings: Sequence[Recording], overrides: Overrides, dynamics: Dynamics | None
) -> GainUnits:
    """As stated, or else as the fit had them. A servo's own log decides only where nothing else gives a kp."""
    if overrides.gain_units not in (None, *get_args(GainUnits)):
        raise InputError(
            f"`gain_units` is '{overrides.gain_units}'; {suggestion(str(overrides.gain_units), get_args(GainUnits))}"
        )
    if stated := overrides.gain_units or robot.gain_units:
        return stated
    if dynamics:
        return "firmware" if dynamics.gain_factors else "si"
    has_other_kp = overrides.kp is not None or any(joint.kp for joint in robot.joints)
    return (
        "firmware" if any(recording.gain_units == "firmware" for recording in recordings) and not has_other_kp else "si"
    )


def with_gains(
    robot: Robot, recordings: Sequence[Recording], overrides: Overrides, units: GainUnits
) -> tuple[list[Recording], list[Notice]]:
    """From each source that counts in these units. A servo whose kd is not stated has none."""
    joints = robot.joints if robot.gain_units in (None, units) else ()
    stated = {
        name: {joint.name: getattr(joint, name) for joint in joints if getattr(joint, name) is not None}
        for name in ("kp", "kd")
    }
    notices, usable = list[Notice](), []
    for recording in recordings:
        # PACE logs the gains that it simulated or guarded with, and those are in SI.
        is_ours = recording.robot is not None or recording.integrator is not None
        if recording.gain_units == "firmware" and units == "si":
            message = "its kp is the firmware's number, and is not used; to use it, add `gain_units='firmware'`"
            notices += recording.headed([Notice("firmware_gains", message)])
            recording = replace(recording, kp=None, kd=None)
        elif is_ours and robot.gain_units == units == "firmware":
            if recording.kp is not None and np.ptp(recording.kp, axis=0).any():
                raise InputError(
                    f"{recording.source} changes its gains, as no servo can be told to; set `drive: position`"
                )
            recording = replace(recording, kp=None, kd=None)
        usable.append(replace(recording, gain_units="si"))
    settled, disagreements = settle_gains(usable, overrides, stated)
    if units == "firmware":
        settled = [
            replace(recording, kd=np.nan_to_num(0 * recording.target if recording.kd is None else recording.kd))
            for recording in settled
        ]
    return settled, [*notices, *disagreements]


def factors_of(dynamics: Dynamics | None, joints: Sequence[str]) -> dict[str, GainFactors]:
    if dynamics is None:
        return dict.fromkeys(joints, AS_GIVEN)
    if not dynamics.gain_factors:
        raise InputError("the dynamics were fitted with gains in SI; give those, or fit with `gain_units='firmware'`")
    dynamics.values(joints)  # refuses a joint that was not fitted
    return {name: dynamics.gain_factors[name] for name in joints}


def converted(recording: Recording, factors: Mapping[str, GainFactors]) -> Recording:
    assert recording.kp is not None and recording.kd is not None
    own = [factors[name] for name in recording.joints]
    for name, factor, kd in zip(recording.joints, own, recording.kd.T, strict=True):
        for extreme in (kd.min(), kd.max()):
            factor.kd_in_si(extreme, name)
    return replace(
        recording, kp=recording.kp * [factor.kp for factor in own], kd=recording.kd * [factor.kd for factor in own]
    )
