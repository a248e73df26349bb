"""A joint that no model follows drags the others along, through its link and through the terms that they share."""

from dataclasses import replace

import numpy as np

from pace.errors import InputError, Notice, listing
from pace.fit.diagnose.diagnosis import CLEAR, FAR_OFF
from pace.fit.diagnose.refits import Score, short_fit, size
from pace.fit.fitter import Fitted, Fitter
from pace.problem.match import Problem, rematched

STANDS_OUT = 3.0  # times the error of the usual joint


def without_spoilers(fitted: Fitted, fitter: Fitter) -> Problem | None:
    """The problem with such joints led along their readings; None unless the others clearly gain by that."""
    problem, before = fitted.problem, Score.of(fitted).error
    spoils = before > max(STANDS_OUT * float(np.median(before)), FAR_OFF)
    if not spoils.any():
        return None
    names, recordings = np.compress(spoils, problem.mounted.joints).tolist(), []
    for recording in problem.recordings:
        own = np.broadcast_to(np.isin(recording.joints, names), recording.position.shape)
        enabled = ~own if recording.enabled is None else ~own & recording.enabled
        recordings.append(replace(recording, enabled=enabled, left_out=own | ~recording.kept))
    fitter.log.on_stage(f"trying without {listing(names, 4)}")
    try:
        rest = rematched(problem, recordings)
        after = Score.of(short_fit(fitter, rest)).error
    except InputError:
        return None
    if size(before, ~spoils) < CLEAR * size(after, ~spoils):
        return None
    message = (
        f"the model misses {listing(names, 4)} by {size(before, spoils) * 1e3:.0f} mrad, which put the other joints "
        f"{size(before, ~spoils) * 1e3:.1f} off, so it is neither fitted nor scored. Look for a stop in its way"
    )
    notices = (*problem.notices, Notice("left_out", message, joint=names[0]))
    return replace(rest, robot=problem.robot, notices=notices, corrections=problem.corrections)
