"""What PACE tells the user: errors that stop a job, and notices that do not."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pace.core.diagnostics import diagnostic

if TYPE_CHECKING:
    from pydantic import ValidationError

BAD_INPUT, UNSAFE, INTERRUPTED = 2, 3, 130  # exit statuses, of the commands and of the nodes


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the fix."""


class MissingExtensionError(InputError):
    """A file or an argument names a term, a reward, an observation, an exporter or a driver that is not there."""


class UnsafeError(Exception):
    """A motion is refused. The message says what would go wrong, and what would pass."""


@dataclass(frozen=True)
class Notice:
    """A warning about a result or an input. `code` is stable; `message` is for people."""

    code: str
    message: str
    parameter: str | None = None
    joint: str | None = None

    @property
    def informs(self) -> bool:
        """Whether it only says how an input was read, and calls for no action."""
        return diagnostic(self.code).severity == "info"


def broken_installation(error: ImportError) -> str:
    return (
        f"the Python package {error.name or 'that PACE needs'} does not load ({error}); no file of yours is at fault. "
        "Run `pip install -U .` in PACE's folder, or install PACE in a new venv"
    )


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names joined by commas, cut short past `most`."""
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def in_words(items: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The end of an error about an unknown name: the nearest valid one, or else all of them."""
    choices = list(valid)
    folded = {choice.lower(): choice for choice in choices}
    close = [choice for choice in folded if name and choice.startswith(name.lower())]
    if len(close) != 1:
        close = difflib.get_close_matches(name.lower(), folded, n=1, cutoff=0.7)
    return f"did you mean '{folded[close[0]]}'?" if close else f"choose from: {listing(choices, 40)}"


def missing_extension(error: "ValidationError") -> MissingExtensionError | None:
    """The cause among a schema's complaints, if the file is sound but needs another package."""
    causes = (item.get("ctx", {}).get("error") for item in error.errors())
    return next((cause for cause in causes if isinstance(cause, MissingExtensionError)), None)


def explain(error: "ValidationError") -> str:
    """A schema's complaints, each behind the key it is about."""
    complaints = []
    for item in error.errors()[:5]:
        key = ".".join(str(part) for part in item["loc"])
        text = "unknown key" if item["type"] == "extra_forbidden" else item["msg"]
        complaints.append((f"{key}: " if key else "") + text.removeprefix("Value error, "))
    return "; ".join(complaints)
