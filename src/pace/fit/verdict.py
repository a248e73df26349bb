"""Turns a fit's warnings, errors and causes into a verdict in plain words."""

from collections.abc import Sequence

import numpy as np

from pace.core.diagnostics import DIAGNOSTICS, ON_THE_GROUND
from pace.dynamics import Cause, Verdict
from pace.errors import Notice, in_words, listing
from pace.fit.residuals import breakdown
from pace.problem.score import Traces, rms

_SUMMARIES = {
    "good": "Good enough to train on.",
    "bad": "Not good enough to train on.",
    "unvalidated": "Unvalidated: do not train on this fit until it has passed on held-out data.",
    "unfinished": "Unfinished: the search was stopped, so do not train on this fit.",
}
WALKING = ("armature", "damping", "friction", "delay")  # the terms that a gait depends on, whatever the robot


def judge(
    notices: Sequence[Notice],
    traces: Sequence[Traces],
    causes: Sequence[Cause] | None,
    terms_were_chosen: bool,
    floor: float,
) -> Verdict:
    """`causes` is None for a search that was stopped. `floor` is the error that the log's timing must leave."""
    codes = {notice.code for notice in notices}
    walked = any(trace.recording.on_ground for trace in traces)
    meanings = ON_THE_GROUND if walked else DIAGNOSTICS
    status = "unvalidated" if "unvalidated" in codes else "good"
    status = "bad" if causes or any(meanings[code].severity == "fault" for code in codes & set(meanings)) else status
    status = "unfinished" if causes is None else status
    reasons, next_steps = [_error_sentence(traces, walked)], [cause.fix for cause in causes or ()][:1]
    if floor > (rms(traces, "fitted", held_out=False) or np.inf) / 3:
        reasons.append(f"The log's uneven timing alone accounts for about {floor * 1e3:.2g} mrad.")
    if causes is None:
        next_steps.append("Run the same command again: the search resumes where it stopped.")
    if status == "bad" and not causes and not terms_were_chosen and codes & {"poor_fit", "on_bound", "implausible"}:
        next_steps.append("Fit with `terms='auto'`: the model may lack a term.")
    for code, meaning in meanings.items():
        found = [notice for notice in notices if notice.code == code]
        if found and meaning.reason:
            joints = listing(dict.fromkeys(notice.joint for notice in found if notice.joint), 4)
            parameters = in_words(list(dict.fromkeys(notice.parameter for notice in found if notice.parameter)))
            reasons.append(meaning.reason.format(joints=joints or "every joint", parameters=parameters))
            if not causes or code == "unvalidated":  # the rest are the cause's symptoms
                next_steps.append(meaning.advice)
    if lacks_explanation(notices, causes):
        reasons.append(breakdown(traces).sentence())
    if all(trace.recording.simulated for trace in traces):
        reasons.append("The recordings are simulated, so this says nothing about a real robot.")
    if status == "good":
        next_steps.insert(0, "Train with dynamics.json, at the gains that were recorded here.")
    unseen = _unseen(notices) if status == "good" else []
    return Verdict.model_validate(
        {
            "status": status,
            "summary": f"Good enough to train on, but the data cannot see {in_words(unseen, 'or')}."
            if unseen
            else _SUMMARIES[status],
            "reasons": reasons,
            "next_steps": list(dict.fromkeys(next_steps)),
            "causes": causes or [],
            "unseen": unseen,
        }
    )


def lacks_explanation(notices: Sequence[Notice], causes: Sequence[Cause] | None) -> bool:
    """Whether much error is left, and no cause was found for it."""
    return not causes and any(notice.code in ("poor_fit", "holdout_gap", "unexplained") for notice in notices)


def _unseen(notices: Sequence[Notice]) -> list[str]:
    """What matters to walking, and is left open."""
    found = []
    for term in WALKING:
        about = [
            notice
            for notice in notices
            if notice.code in ("slow_sweep", "unobservable", "readings_lead", "bent_by_bound")
            and notice.parameter == term
        ]
        joints = [notice.joint for notice in about if notice.joint]
        if about and len(joints) == len(about):
            found.append(f"the {term} of {joints[0] if len(joints) == 1 else f'{len(joints)} joints'}")
        elif about:
            found.append(f"the {term}")
    if any(notice.code == "ambiguous" for notice in notices):
        found.append("how strong the drives are")
    if any(notice.code == "unexplained" for notice in notices):
        found.append("where much of the error comes from")
    return found


def _error_sentence(traces: Sequence[Traces], walked: bool) -> str:
    if "fitted" not in traces[0].simulated:
        return "No joint was fitted."
    held_out = rms(traces, "fitted", held_out=True) is not None
    fitted, unfitted = ((rms(traces, name, held_out) or 0) * 1e3 for name in ("fitted", "unfitted"))
    data = "data it was not fitted to" if held_out else "the data it was fitted to"
    without = f"; unfitted, it is off by {unfitted:.1f}" if unfitted else ""
    return f"On {data}, the model is off by {fitted:.2f} mrad RMS{' in swing' * walked}{without}."
