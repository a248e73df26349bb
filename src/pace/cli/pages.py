"""Where a command's page goes."""

from collections.abc import Sequence
from pathlib import Path

from pace.core.outputs import Output, marked
from pace.errors import InputError


def page_output(path: Path, kind: str, inputs: Sequence[Path | None], force: bool) -> Output:
    """It replaces an earlier page of its `kind`, which is the word behind "PACE" in the title of its template."""
    return Output(path, inputs, force, marked(f"<title>PACE {kind}"))


def require_html(out: Path | None) -> None:
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}; the page's name ends in .html")
