"""Finds held-out samples that are also fitted. A copy validates nothing, however it was cut or saved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, Ints, Mask
from pace.errors import Notice
from pace.record import Recording

PROBES, PROBE_SAMPLES = 20, 200  # stretches of a held-out run that are looked for in the fitted ones
MAX_SHARE_FOUND = 0.2  # two runs may begin alike


def without_leaks(recordings: Sequence[Recording]) -> tuple[list[Recording | None], list[Notice]]:
    """Each recording with no held-out marks that leak, or None if nothing else is left of it. Joints go by name."""
    kept: list[Recording | None] = []
    notices = []
    for held in recordings:
        others = (recording for recording in recordings if recording is not held and held.holdout.any())
        if original := next((other for other in others if _share_found(held, other) > MAX_SHARE_FOUND), None):
            message = f"the held-out samples of {held.source} are also in {original.source}, which is fitted"
            notices.append(Notice("not_held_out", f"{message}, so they validate nothing; hold out another run"))
            kept.append(None if held.holdout.all() else replace(held, holdout=~np.ones_like(held.holdout)))
        else:
            kept.append(held)
    return kept, notices


def _share_found(held: Recording, fitted: Recording) -> float:
    """Of the held-out stretches in which a joint moves. No two real runs agree to their last digit for that long."""
    joints = [name for name in held.joints if name in fitted.joints]
    if not joints or fitted.holdout.all():
        return 0.0
    ours, theirs = (
        recording.position[:, [recording.joints.index(name) for name in joints]] for recording in (held, fitted)
    )
    tolerance = max(_rounding(ours), _rounding(theirs))
    # Where the held-out run is logged faster, only some of its rows can be in the other.
    stride, rows = max(round(fitted.period / held.period), 1), np.flatnonzero(held.holdout)
    length = min(PROBE_SAMPLES * stride, len(rows))
    probes = [rows[at : at + length] for at in np.linspace(0, len(rows) - length, PROBES).astype(int)]
    found = [
        any(
            _occurs(held.time[own], ours[own], fitted.time, theirs, ~fitted.holdout, tolerance)
            for own in (probe[phase::stride] for phase in range(min(stride, length)))
        )
        for probe in probes
        if np.ptp(ours[probe], axis=0).max() > 20 * tolerance
    ]
    return float(np.mean(found)) if found else 0.0


def _occurs(times: Floats, probe: Floats, clock: Floats, readings: Floats, usable: Mask, tolerance: float) -> bool:
    starts: Ints = np.flatnonzero(usable & (np.abs(readings - probe[0]) <= tolerance).all(axis=1))
    halfway = (clock[1:] + clock[:-1]) / 2
    for since, reading in zip(times - times[0], probe, strict=True):
        rows = np.searchsorted(halfway, clock[starts] + since)
        starts = starts[usable[rows] & (np.abs(readings[rows] - reading) <= tolerance).all(axis=1)]
        if not len(starts):
            return False
    return True


def _rounding(readings: Floats) -> float:
    """The most that saving can have changed a reading: as 32-bit floats, or as text with few decimals."""
    for step in (10.0**-decimals * unit for decimals in range(1, 6) for unit in (1, np.pi / 180)):
        if 1e-6 < step < 2e-3 and np.allclose(
            readings[:1000] / step, np.round(readings[:1000] / step), rtol=0, atol=0.02
        ):
            return 0.51 * step + 1e-6
    return 2e-6
