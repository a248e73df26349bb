"""A log whose readings lead its commands, as when a loop sends, sleeps, reads, and then writes the two in one row.

The delay then appears to be negative. Held at zero, it would be made up for by too little armature and friction.
"""

import math
from dataclasses import replace

import numpy as np

from pace.actuator.terms import TERMS, USUAL_TERMS, total_delay
from pace.dynamics import Corrections
from pace.errors import Notice
from pace.fit.diagnose.diagnosis import CLEAR, Diagnosis
from pace.fit.diagnose.hypothesis import Correction
from pace.fit.diagnose.refits import Score, restated, short_fit, size
from pace.fit.estimate import Estimate
from pace.fit.fitter import Fitter
from pace.fit.selection import explicable
from pace.problem.match import Problem

MAX_LEAD = 0.025  # s; half of the longest delay that is searched
NO_DELAY = 1e-5  # s
MIN_DELAY = 5e-4  # s that the lead leaves, so that the delay is clear of its bound


def with_commands_earlier(estimate: Estimate, diagnosis: Diagnosis, fitter: Fitter) -> Problem | None:
    """The problem with its commands moved ahead by whole rows; None unless that explains it better than any cause."""
    is_ours = all(recording.robot for recording in diagnosis.problem.recordings)  # PACE's recorder has no lead
    if is_ours or diagnosis.problem.corrections.command_lead or not _wants_negative_delay(estimate):
        return None
    fitter.log.on_stage("trying a negative delay")
    further = [name for name in estimate.terms if name not in USUAL_TERMS and not TERMS[name].refines]
    on_command = replace(fitter, options=replace(fitter.options, delay_position="command"))
    probe = short_fit(on_command, _moved(diagnosis.problem, MAX_LEAD), further)
    apparent, every = float(probe.values["delay"][0]) - MAX_LEAD, np.ones(len(probe.problem.mounted.joints), dtype=bool)
    error = size(Score.of(probe).error, every)
    as_stated, *causes = (size(trial_score.error, every) for trial_score in diagnosis.trial_scores())
    if further:
        as_stated = size(Score.of(short_fit(on_command, diagnosis.problem, further)).error, every)
    with_lead, without = (explicable(rms_error**2, probe.estimate.best.noise) for rms_error in (error, as_stated))
    if not -MAX_LEAD < apparent < 0 or CLEAR**2 * with_lead > without or error > min(causes, default=np.inf):
        return None
    return moved_ahead(diagnosis.problem, apparent)


def moved_ahead(problem: Problem, apparent: float) -> Problem:
    """With the commands moved ahead by the fewest rows that make an `apparent` delay positive."""
    period = max(recording.period for recording in problem.recordings)
    lead = round(math.ceil((MIN_DELAY - apparent) / period) * period, 6)
    message = (
        f"the log's readings lead its commands, by {-apparent * 1e3:.1f} ms more than the drives' delay, so "
        f"the commands are taken to be {lead * 1e3:.3g} ms earlier. That is right if its loop sends, sleeps, then reads"
    )
    moved = _moved(problem, lead)
    return replace(moved, notices=(*moved.notices, Notice("readings_lead", message, "delay")))


def _wants_negative_delay(estimate: Estimate) -> bool:
    """Whether the delay is held at zero, and the linearisation foresees a gain beyond it."""
    assert estimate.linear is not None
    linear, space, vector = estimate.linear, estimate.linear.space, estimate.best.vector
    delays = estimate.free & space.of(["delay", "joint_delay"])
    if not delays.any() or np.min(total_delay(space.values(vector))) > NO_DELAY:
        return False
    hessian, gradient = linear.normal_equations(vector, estimate.free)
    noise = estimate.best.noise
    share = gradient @ np.linalg.solve(hessian, gradient) / estimate.best.error
    return bool(share * noise.total > (1 - CLEAR**-0.5) * explicable(noise.total, noise))


def _moved(problem: Problem, lead: float) -> Problem:
    moved = restated(problem, Correction(Corrections(command_lead=lead)))
    corrections = problem.corrections.model_copy(update={"command_lead": lead})
    return replace(moved, robot=problem.robot, notices=problem.notices, corrections=corrections)
