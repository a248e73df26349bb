"""What the commands print. Results go to stdout; warnings, errors and progress to stderr."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from pace.core.advice import as_flags, with_flags
from pace.core.files import printable
from pace.errors import Notice

MAX_OF_A_KIND = 3


def say(text: str = "", style: str = "", stderr: bool = False) -> None:
    """The library's messages name arguments, which are shown as flags."""
    Console(stderr=stderr, soft_wrap=True).print(Text(printable(as_flags(text)), style))


def busy(text: str) -> Status:
    """Shows a spinner on a terminal, for as long as its context lasts."""
    return Console(stderr=True).status(text)


def show_error(message: str) -> None:
    say(f"error: {message}", "red", stderr=True)


def show_next(*words: object, why: str = "") -> None:
    """A command to paste."""
    say(f"Next{why and ', '}{why}: {shlex.join(map(str, words))}", "bold")


def show_notices(notices: Iterable[Notice], brief: bool = False) -> None:
    """With `brief`, only the first few of a kind, for where a report lists them all."""
    kinds: dict[tuple[str, str | None], list[Notice]] = {}
    for notice in notices:
        kinds.setdefault((notice.code, notice.parameter), []).append(notice)
    for found in kinds.values():
        label, style = ("note", "dim") if found[0].informs else ("warning", "yellow")
        shown = found[:MAX_OF_A_KIND] if brief and len(found) > MAX_OF_A_KIND + 1 else found
        for notice in shown:
            say(f"{label}: {notice.message}", style, stderr=True)
        if len(shown) < len(found):
            say(f"{label}: and {len(found) - len(shown)} more like these, in the report", style, stderr=True)


def make_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    # Wide enough that no name or number is ever cut short.
    Console(width=1000).print(make_table(headings, rows, text_columns))


def show_json(content: dict[str, Any]) -> None:
    def finite(value: Any) -> Any:
        return json.loads(json.dumps(value), parse_constant=lambda _: None)

    sys.stdout.write(json.dumps(with_flags(finite(content))) + "\n")
