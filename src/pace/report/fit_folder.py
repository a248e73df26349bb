"""The folder of a fit's results."""

from pathlib import Path

from pace.core.outputs import set_aside
from pace.dynamics import load_dynamics
from pace.errors import InputError, Notice
from pace.fit import Fit
from pace.report.fit_page import write_report

DYNAMICS, REPORT, CHECKPOINT = "dynamics.json", "report.html", "checkpoint.sqlite"


def default_out(recording: Path) -> Path:
    place = recording.absolute() if recording.name in ("", "..") else recording
    return place.with_name(f"{place.name if place.is_dir() else place.stem}_fit")


def save_fit(result: Fit, out: Path) -> list[Notice]:
    """An earlier fit is kept beside it. The report is far larger than the fit, so it comes last, and may fail."""
    files, notices = [out / DYNAMICS, out / REPORT], []
    if _holds_unfinished_fit(out):
        (out / REPORT).unlink(missing_ok=True)
    elif any(map(Path.exists, files)):
        notices.append(Notice("kept", f"the earlier fit is kept as {set_aside(files)[0]}"))
    result.dynamics.save(out / DYNAMICS)
    try:
        write_report(result, out / REPORT)
    except InputError as error:
        notices.append(Notice("no_report", f"the fit is saved in {out / DYNAMICS}, with no report: {error}"))
    return notices


def _holds_unfinished_fit(out: Path) -> bool:
    try:
        return not load_dynamics(out / DYNAMICS).finished
    except InputError:
        return False
