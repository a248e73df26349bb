"""Whether a fit may be trained on or exported, and what every later stage must repeat of its verdict."""

from pace.core.diagnostics import diagnostic
from pace.dynamics import Dynamics
from pace.errors import Notice, UnsafeError, in_words, listing

ONLY_IN_RECORDING = "If only the program that recorded did so, fit again with `only_in_recording=True`"


def require_plain_law(fit: Dynamics) -> None:
    if parts := fit.corrections.of_the_law:
        raise UnsafeError(
            f"refused: the fit states that the drives add {' and '.join(parts)}, which PACE replays only in a fit. "
            f"Switch that off on the robot, and record again. {ONLY_IN_RECORDING}"
        )


def check_fit(fit: Dynamics, force: bool, to: str) -> list[Notice]:
    """Refuses a fit that is not to be trusted, unless `force`d. `to` is what is to be done, such as "export it"."""
    require_plain_law(fit)
    if (refusal := _refusal(fit)) and not force:
        raise UnsafeError(f"refused: {refusal}. To {to} all the same, add `force=True`")
    return caveats(fit)


def caveats(fit: Dynamics | None) -> list[Notice]:
    """What is wrong with a fit, or left open by it. Whatever is computed from the fit is no surer."""
    if fit is None:
        return []
    notices = [Notice("forced", refusal)] if (refusal := _refusal(fit)) else []
    if fit.verdict and fit.verdict.status == "unvalidated":
        message = "the fit is unvalidated; fit it again with `holdout` before a real robot runs this"
        notices.append(Notice("unvalidated", message))
    if fit.verdict and fit.verdict.unseen:
        notices.append(Notice("verdict", f"the fit's data cannot see {in_words(fit.verdict.unseen, 'or')}"))
    if ways := fit.corrections.of_the_drivers:
        message = (
            f"the fit states that the robot's drivers have {listing(ways)}. The result is in the model's terms, and "
            f"must not run on that robot until they agree with the model. {ONLY_IN_RECORDING}"
        )
        notices.append(Notice("drivers_differ", message))
    return notices


def _refusal(fit: Dynamics) -> str:
    verdict = fit.verdict
    suspect = [
        notice.joint or ""
        for notice in fit.warnings
        if notice.parameter == "bias" and diagnostic(notice.code).doubts_value
    ]
    steps = verdict.next_steps if verdict else []
    if suspect and not (verdict and verdict.causes):
        lead = f"the fit's bias is suspect on {listing(suspect, 4)}, and a policy would splay the real robot."
        return " ".join([lead, *steps[:1], "Without a bias, `fix={'bias': 0}` may fit as well"])
    if verdict and verdict.status in ("bad", "unfinished"):
        why = [cause.message for cause in verdict.causes[:1]] or verdict.reasons[1:]
        return " ".join(["the fit's verdict is:", verdict.summary, *why, *steps]).rstrip(".")
    return ""
