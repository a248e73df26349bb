"""`pace compare`."""

from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.files import refuse_overwriting


def compare(
    before: Annotated[Path, typer.Argument(metavar="D1", help="The earlier dynamics.json, or its folder.")],
    after: Annotated[Path, typer.Argument(metavar="D2", help="The later one.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="The plot; by default drift.html.")] = None,
    json: flag.Json = False,
) -> None:
    """Say which parameters moved between two fits, beyond their uncertainty."""
    import pace.validate
    from pace.dynamics import load_dynamics
    from pace.report.drift_page import rows, write_drift

    found = pace.validate.compare(load_dynamics(before), load_dynamics(after))
    if page := out or (None if json else Path("drift.html")):
        refuse_overwriting(page, [file for each in (before, after) for file in (each, each / "dynamics.json")])
        write_drift(found, (str(before), str(after)), page)
    show_notices(found.warnings)
    if json:
        show_json(found.summary())
        return
    if found.drifted:
        show_table(["parameter", "joint", "unit", "before", "after", "change", "chance explains"], rows(found), 3)
    say(f"{len(found.drifted) or 'None'} of {len(found.changes)} parameters moved beyond their uncertainty.", "bold")
    say(f"plot: {page}")
