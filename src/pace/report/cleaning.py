"""Folds the routine cleaning of a fit's recordings into one line for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pace.core.diagnostics import diagnostic
from pace.errors import Notice, in_words
from pace.record import Recording

MIN_KEPT = 0.5  # of a recording's samples; to lose more to its logger is not routine


@dataclass(frozen=True)
class Cleaning:
    line: str
    notices: list[Notice]


def folded(notices: Sequence[Notice], recordings: Sequence[Recording]) -> tuple[list[Cleaning], list[Notice]]:
    """Also returns the other notices."""
    found = []
    for recording in recordings:
        routine = [notice for notice in recording.notices if diagnostic(notice.code).cleaning]
        routine = [notice for notice in routine if not (notice.code == "stale" and notice.joint)]  # a frozen encoder
        driven = slice(None) if recording.enabled is None else recording.enabled.any(axis=1)
        if routine and recording.trusted[driven].sum() > MIN_KEPT * len(recording.trusted[driven]):
            what = in_words(list(dict.fromkeys(diagnostic(notice.code).cleaning for notice in routine)))
            line = (
                f"{Path(recording.source).name}: {recording.trusted.mean():.0%} of its samples are used; it has {what}"
            )
            found.append(Cleaning(line, routine))
    taken = {notice for summary in found for notice in summary.notices}
    return found, [notice for notice in notices if notice not in taken]
