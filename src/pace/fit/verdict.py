"""Turns a fit's warnings and errors into a verdict in plain words."""

from collections.abc import Sequence

from pace.diagnostics import DIAGNOSTICS, diagnostic
from pace.dynamics import Verdict
from pace.errors import Notice, listing
from pace.problem.score import Traces, rms

_SUMMARIES = {
    "good": "Good enough to train on.",
    "bad": "Not good enough to train on.",
    "unvalidated": "Unvalidated: do not train on this fit until it has passed on held-out data.",
    "unfinished": "Unfinished: the search was stopped, so do not train on this fit.",
}


def judge(notices: Sequence[Notice], traces: Sequence[Traces], finished: bool) -> Verdict:
    codes = {notice.code for notice in notices}
    status = "unvalidated" if "unvalidated" in codes else "good"
    status = "bad" if any(diagnostic(code).severity == "fault" for code in codes) else status
    status = status if finished else "unfinished"
    reasons, next_steps = [_error_sentence(traces)], []
    if not finished:
        next_steps.append("Run the same command again: the search resumes where it stopped.")
    for code, meaning in DIAGNOSTICS.items():
        found = [notice for notice in notices if notice.code == code]
        if found and meaning.reason:
            joints = listing(dict.fromkeys(notice.joint for notice in found if notice.joint), 4)
            parameters = " and ".join(dict.fromkeys(notice.parameter for notice in found if notice.parameter))
            reasons.append(meaning.reason.format(joints=joints or "every joint", parameters=parameters))
            next_steps.append(meaning.advice)
    if all(each.recording.simulated for each in traces):
        reasons.append("The recordings are simulated, so this says nothing about a real robot.")
    if status == "good":
        next_steps.insert(0, "Train with dynamics.json, at the gains that were recorded here.")
    return Verdict.model_validate(
        {
            "status": status,
            "summary": _SUMMARIES[status],
            "reasons": reasons,
            "next_steps": list(dict.fromkeys(next_steps)),
        }
    )


def _error_sentence(traces: Sequence[Traces]) -> str:
    held_out = rms(traces, "fitted", held_out=True) is not None
    fitted, unfitted = ((rms(traces, name, held_out) or 0) * 1e3 for name in ("fitted", "unfitted"))
    data = "data it was not fitted to" if held_out else "the data it was fitted to"
    return f"On {data}, the model is off by {fitted:.2f} mrad RMS; unfitted, it is off by {unfitted:.1f}."
