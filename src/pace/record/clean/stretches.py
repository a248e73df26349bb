"""Leaves out the stretches in which a joint is frozen or switched off, at the least cost to the other joints."""

import numpy as np

from pace.core.arrays import Mask, runs
from pace.errors import Notice, listing
from pace.record.clean.exclusion import Exclusion
from pace.record.clean.frozen import FROZEN
from pace.record.recording import Recording

MAX_DROPPED = 0.5  # of the rows, for the trouble of only some joints


def leave_out(recording: Recording, trouble: Mask, code: str, what: str) -> Exclusion:
    """Set aside the rows that have `trouble`, `(samples, joints)`, and start the replay afresh behind them.

    Where that would cost most of the run, the joints with the most trouble are left out alone. `what` words the
    trouble, with {joints} and {times} filled in.
    """
    if not trouble.any():
        return Exclusion()
    alone = _worst_joints(trouble)
    rows, notices = np.asarray(trouble[:, ~alone].any(axis=1)), []
    if rows.all():
        rows[:] = False
        outcomes = {"nothing would be left without that, so it is kept": np.ones_like(alone)}
    else:
        outcomes = {"that is not fitted or scored": ~alone, "only the other joints are fitted and scored there": alone}
    for outcome, columns in outcomes.items():
        described = _described(recording, trouble & columns, what)
        notices += [Notice(code, f"{text}; {outcome}", joint=joint) for joint, text in described.items()]
    # A replay is still on course after a brief stretch, and cannot start from a few readings between two.
    least = max(3, round(FROZEN / recording.period))
    restarts = {last for first, last in runs(rows) if last - first >= least and not rows[last : last + least].any()}
    return Exclusion(notices, rows, rows, trouble & alone if alone.any() else None, restarts)


def _worst_joints(trouble: Mask) -> Mask:
    """The joints to leave out alone, so that the others' trouble costs no more than `MAX_DROPPED`."""
    own = trouble & ~trouble.all(axis=1, keepdims=True)
    alone = np.zeros(trouble.shape[1], dtype=bool)
    for column in np.argsort(-own.sum(axis=0), kind="stable"):
        if own[:, ~alone].any(axis=1).mean() <= MAX_DROPPED:
            break
        alone[column] = True
    return alone


def _described(recording: Recording, trouble: Mask, what: str) -> dict[str, str]:
    """One sentence for each set of joints whose trouble falls in the same rows. It goes by the first of them."""
    elapsed = np.append(recording.time, recording.time[-1]) - recording.time[0]
    together: dict[str, list[str]] = {}
    for joint, rows in zip(recording.joints, trouble.T, strict=True):
        if spans := [f"{elapsed[first]:.2f} to {elapsed[last]:.2f} s" for first, last in runs(rows)]:
            together.setdefault(listing(spans, 4), []).append(joint)
    return {joints[0]: what.format(joints=listing(joints, 4), times=times) for times, joints in together.items()}
