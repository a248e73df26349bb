"""Turns a fit's warnings and errors into a verdict in plain words."""

from collections.abc import Sequence

from pace.dynamics import Verdict
from pace.errors import Notice, listing
from pace.sim.score import Traces, rms

# Warning code: what is wrong, and what to do. Any of these makes the verdict bad.
_FAULTS = {
    "past_limit": (
        "The recording goes outside the model's limits on {joints}.",
        "Check the order of --joints, and that each joint's zero and direction match the model's.",
    ),
    "never_moved": (
        "Nothing was learnt about {joints}, which never moved.",
        "Record again with every joint moving, or leave the still ones out with --joints.",
    ),
    "poor_fit": (
        "The model does not follow {joints}.",
        "Check the gains, the joint order and that the base was rigid and the legs touched nothing.",
    ),
    "holdout_gap": (
        "On {joints} the error on held-out data is far above the fitted error.",
        "Check the held-out run's gains. If they are right, fit a recording that covers its speeds too.",
    ),
    "on_bound": (
        "The {parameters} ran into a bound on {joints}, probably making up for something that the model lacks.",
        "Fit with --terms auto, and check the link masses, the gains and the angle at which the base hung.",
    ),
    "implausible": (
        "The {parameters} found on {joints} is hard to believe, and could mislead a policy on the ground.",
        "Fit with --terms auto, and check the link masses, the gains and the angle at which the base hung.",
    ),
}
# These limit what a good fit can be trusted for.
_CAVEATS = {
    "slow_sweep": (
        "The motion was slow, so {parameters} rest on little evidence.",
        "For a fast gait, add a chirp that reaches twice its highest frequency.",
    ),
    "saturated": (
        "The drives of {joints} saturated, so their values depend on the effort limits.",
        "Confirm the effort limits, or record again at a smaller amplitude.",
    ),
    "ambiguous": (
        "A model with {parameters} fits as well in the air, and differs on the ground, most on {joints}.",
        "Record again with a known mass on each foot, and fit both: the warning says how.",
    ),
    "stopped": (
        "A run was stopped early, and its last second may hold the fault that stopped it.",
        "Record a whole run, or trim this one with --end.",
    ),
    "gain_mismatch": (
        "The recording, the robot file and the flags disagree on {parameters}.",
        "Confirm which gains the robot ran with.",
    ),
    "unvalidated": (
        "The fit is unvalidated on {joints}: nothing shows that it predicts motion it has not seen.",
        "Record a second run, best with steps and other gains, and pass it as --holdout.",
    ),
}
_SUMMARIES = {
    "good": "Good enough to train on.",
    "bad": "Not good enough to train on.",
    "unvalidated": "Unvalidated: do not train on this fit until it has passed on held-out data.",
    "unfinished": "Unfinished: the search was stopped, so do not train on this fit.",
}


def judge(notices: Sequence[Notice], traces: Sequence[Traces], finished: bool) -> Verdict:
    codes = {notice.code for notice in notices}
    status = "unvalidated" if "unvalidated" in codes else "good"
    status = "bad" if codes & _FAULTS.keys() else status
    status = status if finished else "unfinished"
    reasons, next_steps = [_error_sentence(traces)], []
    if not finished:
        next_steps.append("Run the same command again: the search resumes where it stopped.")
    for code, (reason, step) in (_FAULTS | _CAVEATS).items():
        found = [notice for notice in notices if notice.code == code]
        if found:
            joints = listing(dict.fromkeys(notice.joint for notice in found if notice.joint), 4)
            parameters = " and ".join(dict.fromkeys(notice.parameter for notice in found if notice.parameter))
            reasons.append(reason.format(joints=joints or "every joint", parameters=parameters))
            next_steps.append(step)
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
