"""`compare`: which parameters moved between two fits, beyond their uncertainty."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from pace.actuator.terms import TERMS, Values
from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, listing
from pace.sim.convert import convert

FALSE_ALARMS = 0.05  # the chance that any parameter of an unchanged robot is named
MIN_CHANGE = 0.02  # of the value; a fit's rounding and a day's temperature do as much
NEGLIGIBLE = {"s": 5e-5, "rad": 5e-4, "m": 5e-4, "N m": 2e-3, "N m s/rad": 1e-3, "kg m^2": 2e-5, "1": 2e-3}


@dataclass(frozen=True)
class Change:
    parameter: str
    joint: str | None  # None for a value that all joints share
    unit: str
    before: tuple[float, float, float]  # the value, and its interval
    after: tuple[float, float, float]
    allowed: float  # the change that chance explains

    @property
    def size(self) -> float:
        """In units of `allowed`."""
        return (self.after[0] - self.before[0]) / self.allowed

    @property
    def drifted(self) -> bool:
        return abs(self.size) > 1


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[Change]
    warnings: Sequence[Notice]

    @property
    def drifted(self) -> list[Change]:
        """The clearest first."""
        return sorted((change for change in self.changes if change.drifted), key=lambda change: -abs(change.size))

    def summary(self) -> dict[str, Any]:
        """What `pace compare` prints as JSON."""
        drifted = [asdict(change) | {"before": change.before[0], "after": change.after[0]} for change in self.drifted]
        return {"drifted": drifted, "compared": len(self.changes), "warnings": list(map(asdict, self.warnings))}


def compare(before: Dynamics, after: Dynamics) -> Comparison:
    """Find the values that differ between two fits by more than their intervals allow.

    Args:
        before: An earlier fit.
        after: A later fit of the same robot. Only the joints that both have are compared.

    Raises:
        InputError: The fits share no joint.
    """
    joints = [name for name in before.joints if name in after.joints]
    if not joints:
        raise InputError(
            f"the fits share no joint: {listing(before.joints, 3)} | {listing(after.joints, 3)}; give two of one robot"
        )
    names = [name for name in TERMS if name in (*before.terms, *after.terms) and not TERMS[name].of_the_imu]
    walked = [any(recording.get("on_ground") for recording in fit.recordings) for fit in (before, after)]
    # A suspended robot shows nothing of its load.
    if any(fit.recordings and not on_ground for fit, on_ground in zip((before, after), walked, strict=True)):
        names = [name for name in names if not TERMS[name].of_the_base]
    first, second = (_ends(fit, joints, names, before, not any(walked)) for fit in (before, after))
    count = sum(1 if TERMS[name].shared else len(joints) for name in names)
    widening = ndtri(1 - FALSE_ALARMS / 2 / max(count, 1)) / ndtri(0.975)
    changes = []
    for name in names:
        one, other, term = first[name], second[name], TERMS[name]
        # An interval is cut short at a bound, so its longer side counts.
        reaches = [np.abs(ends[1:] - ends[0]).max(axis=0) for ends in (one, other)]
        spread = np.hypot(*reaches) if name in before.terms and name in after.terms else 2**0.5 * np.maximum(*reaches)
        least = MIN_CHANGE * np.maximum(np.abs(one[0]), np.abs(other[0])) + NEGLIGIBLE.get(term.unit, 1e-3)
        stated = np.broadcast_to(
            (owner := before if name in before.terms else after).parameters[name].unit, len(owner.joints)
        )
        for at, joint in enumerate([None] if term.shared else joints):
            unit = str(stated[owner.joints.index(joints[at])]) or term.unit
            allowed = float(max(widening * spread[at], least[at]))
            changes.append(Change(name, joint, unit, tuple(one[:, at].tolist()), tuple(other[:, at].tolist()), allowed))
    return Comparison(changes, _warnings(before, after, joints))


def _ends(
    fit: Dynamics, joints: Sequence[str], names: Sequence[str], reference: Dynamics, same_motion: bool
) -> dict[str, Floats]:
    """Each term's value, low and high, for the integrator of `reference`. No two walks are the `same_motion`."""
    ends: list[Values] = [fit.values(joints, end) for end in ("value", "low", "high")]
    # What a fit cannot tell apart is the same in the next one, so only noise can make the two differ.
    reach = fit.values(joints, "repeatability")
    for name in (name for name in reach if same_motion and fit.parameters[name].repeatability is not None):
        ends[1][name] = np.maximum(ends[1][name], ends[0][name] - reach[name])
        ends[2][name] = np.minimum(ends[2][name], ends[0][name] + reach[name])
    if (gains := fit.recorded_gains(joints)) is not None:
        ends = [convert(end, fit.delay_position, *gains, fit.simulation, reference.simulation) for end in ends]
    return {
        name: np.array([end.get(name, np.full(len(joints), TERMS[name].neutral)) for end in ends]) for name in names
    }


def _warnings(before: Dynamics, after: Dynamics, joints: Sequence[str]) -> list[Notice]:
    found, fits = [], {"first": before, "second": after}
    if alone := [name for name in (*before.joints, *after.joints) if name not in joints]:
        found.append(Notice("other_joints", f"{listing(alone, 6)} are in only one fit, and are not compared"))
    if set(before.terms) != set(after.terms) or before.delay_position != after.delay_position:
        sides = " | ".join(f"{', '.join(fit.terms)} on the {fit.delay_position}" for fit in fits.values())
        advice = "one term may stand in for another, so fit both with the same `terms` and delay_position"
        found.append(Notice("other_terms", f"the models differ: {sides}; {advice}"))
    for key, what in (("model_sha256", "model files"), ("firmware", "firmware")):
        if len({str(fit.made_from[key]) for fit in fits.values() if fit.made_from.get(key)}) > 1:
            found.append(Notice(f"other_{key.partition('_')[0]}", f"the fits were made with different {what}"))
    for which, fit in fits.items():
        if all(parameter.low is None for parameter in fit.parameters.values()):
            found.append(Notice("no_intervals", f"the {which} file has no intervals, so it is taken to be exact"))
        if fit.verdict and fit.verdict.status in ("bad", "unfinished"):
            found.append(Notice("verdict", f"the {which} fit is {fit.verdict.status}, so its values may be wrong"))
    return found
