"""`pace compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.cli.pages import page_output


def compare(
    before: Annotated[Path, typer.Argument(metavar="D1", help="The earlier dynamics.json, or its folder.")],
    after: Annotated[Path, typer.Argument(metavar="D2", help="The later one.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="The plot; by default drift.html.")] = None,
    force: flag.Force = False,
    json: flag.Json = False,
) -> None:
    """Say which parameters moved between two fits, beyond their uncertainty."""
    import pace.validate
    from pace.dynamics import load_dynamics
    from pace.report.drift_page import rows, write_drift

    page = page_output(out or Path("drift.html"), "drift", [before, after], force) if out or not json else None
    found = pace.validate.compare(load_dynamics(before), load_dynamics(after))
    if page:
        show_notices(page.write(partial(write_drift, found, (str(before), str(after)))))
    show_notices(found.warnings)
    if json:
        show_json(found.summary())
        return
    if found.drifted:
        show_table(["parameter", "joint", "unit", "before", "after", "change", "chance explains"], rows(found), 3)
    say(f"{len(found.drifted) or 'None'} of {len(found.changes)} parameters moved beyond their uncertainty.", "bold")
    say(f"plot: {page and page.path}")
