"""The folder of a fit's results."""

from pathlib import Path

from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.fit import Fit
from pace.report.fit_page import write_report

DYNAMICS, REPORT, CHECKPOINT = "dynamics.json", "report.html", "checkpoint.sqlite"


def default_out(recording: Path) -> Path:
    place = recording.absolute() if recording.name in ("", "..") else recording
    return place.with_name(f"{place.name if place.is_dir() else place.stem}_fit")


def save_fit(result: Fit, out: Path) -> list[Path]:
    """Returns the new names of an earlier fit's files, where they had to be set aside."""
    kept = [] if result.dynamics.finished else _set_aside_finished_fit(out)
    write_report(result, out / REPORT)
    result.dynamics.save(out / DYNAMICS)
    return kept


def _set_aside_finished_fit(out: Path) -> list[Path]:
    """An unfinished fit must not cost the user a finished one."""
    try:
        finished = load_dynamics(out / DYNAMICS).finished
    except InputError:
        return []
    files = [file for file in (out / DYNAMICS, out / REPORT) if finished and file.exists()]
    return [file.replace(file.with_stem(f"{file.stem}.previous")) for file in files]
