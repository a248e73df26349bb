"""The page of `pace compare`."""

from dataclasses import asdict
from pathlib import Path

from pace.actuator.terms import TERMS
from pace.report.numbers import plain
from pace.report.page import write_page
from pace.validate.comparison import Comparison


def rows(found: Comparison) -> list[list[str]]:
    table = []
    for drift in found.drifted:
        before, after = drift.before[0], drift.after[0]
        relative = before > 0 and TERMS[drift.parameter].least >= 0 and drift.unit not in ("rad", "m")
        change = f"{after / before - 1:+.0%}" if relative else f"{after - before:+.2g}"
        table.append(
            [
                drift.parameter,
                drift.joint or "all",
                drift.unit,
                plain(before),
                plain(after),
                change,
                f"±{drift.allowed:.2g}",
            ]
        )
    return table


def write_drift(found: Comparison, names: tuple[str, str], path: str | Path) -> None:
    changes = [asdict(change) | {"size": change.size} for change in found.changes]
    write_page("drift.html", path, found=found, names=names, rows=rows(found), plots={"changes": changes})
