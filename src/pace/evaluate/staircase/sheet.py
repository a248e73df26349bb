"""Reads trials from a spreadsheet's CSV: one row for each, with the columns level, policy and success."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from pace.core.files import read_text
from pace.core.tables import DELIMITERS, possible_headers
from pace.errors import InputError
from pace.evaluate.staircase.order import number_in
from pace.evaluate.staircase.study import Trial

HEADINGS = {
    "level": ("level", "difficulty"),
    "policy": ("policy", "controller"),
    "success": ("success", "outcome", "result", "passed", "succeeded"),
}
SUCCESS = ("1", "yes", "y", "pass", "passed", "true", "success", "ok", "✓", "✔")
FAILURE = ("0", "no", "n", "fail", "failed", "false", "failure", "timeout", "✗", "✘")
OUTCOMES = dict.fromkeys(SUCCESS, True) | dict.fromkeys(FAILURE, False)


def read_sheet(path: Path) -> tuple[list[str], list[Trial]]:
    """The levels, in the order of their first rows, and the trials."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save the sheet as CSV")
    rows, columns, headings = _open(path)
    trials, levels, policies = [], dict[object, str](), dict[str, str]()
    for line, cells in rows:
        level, policy, outcome = (cells[at] if at < len(cells) else "" for at in columns)
        if cells[1:] == headings[1:] or not (level or policy or outcome):
            continue
        if cells[0].startswith("#") and not any(cells[1:]):
            continue
        for name, cell in zip(HEADINGS, (level, policy, outcome), strict=True):
            if not cell:
                raise InputError(f"{path}: row {line} has no {name}; fill it in, or delete that row")
        if (word := re.sub(r"(?<=^[01])[.,]0*$", "", outcome.casefold())) not in OUTCOMES:
            raise InputError(
                f"{path}: row {line} has the unknown outcome '{outcome[:40]}'; write 1/0, yes/no or pass/fail"
            )
        level = levels.setdefault(number_in(level) or level.casefold(), level)
        trials.append(Trial(level, policies.setdefault(policy, policy), OUTCOMES[word]))
    if not trials:
        raise InputError(f"{path} has a header and no trials; add a row for each")
    return list(levels.values()), trials


def _open(path: Path) -> tuple[Iterator[tuple[int, list[str]]], list[int], list[str]]:
    """The rows below the header, the three columns' places, and the header."""
    text = read_text(path).replace("\0", "")
    lines = re.split(r"\r\n?|\n", text)
    for index, delimiter, cells in possible_headers(lines, f"{DELIMITERS}:"):
        words = [re.sub(r"\s*[(\[?].*|^#\s*", "", _tidy(cell).casefold()) for cell in cells]
        places = [next((words.index(name) for name in names if name in words), -1) for names in HEADINGS.values()]
        if min(places) >= 0:
            if twice := [words[at] for at in places if words.count(words[at]) > 1]:
                raise InputError(f"{path} has two columns headed '{twice[0]}'; rename or delete one")
            return _rows(path, lines, delimiter, index + 1), places, list(map(_tidy, cells))
    lacking = [name for name, names in HEADINGS.items() if not any(name in text[:5000].casefold() for name in names)]
    cause = f"no {' or '.join(lacking)} column" if lacking else "no header row that PACE can split"
    raise InputError(f"{path} has {cause}; head its columns level, policy, success")


def _rows(path: Path, lines: Sequence[str], delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """From index `first` on, each with its number in a spreadsheet."""
    reader = csv.reader((f"{line}\n" for line in lines[first:]), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=first + 1):
            yield number, [_tidy(cell) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}: line {first + reader.line_num} is not valid CSV ({error}); correct it") from error


def _tidy(cell: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff\ufe0f]", "", cell)).split())
    return re.sub(r'^="(.*)"$', r"\1", text).replace("−", "-")
