"""Splits a text table into cells, and reads numbers as spreadsheets write them."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice

import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError

MAX_TITLE_LINES = 200
MAX_COLUMNS = 5000
MAX_HEADER_LINES, MAX_CELL_LINES = 8, 20
DELIMITERS = ",;\t| "
_COMMENT = re.compile(r"\s*#(?!(N/A|[A-Z/0]+[!?]|#{2,})[,;\t|])")  # a spreadsheet's error in the first cell is none
_TIDY = str.maketrans("−–", "--", "\u00a0\u202f '’=\"")
_TRUE, _FALSE = ("true", "yes", "on", "enabled"), ("false", "no", "off", "disabled")

Row = tuple[int, list[str]]  # a line's number, and its cells


def possible_headers(
    lines: Sequence[str], delimiters: str = DELIMITERS, least: int = 3
) -> Iterator[tuple[int, str, list[str]]]:
    """Each way to split one of the first rows in enough cells: its last line's index, the delimiter, and the cells."""
    for first in range(min(len(lines), MAX_TITLE_LINES)):
        ends = range(first, min(first + MAX_HEADER_LINES, len(lines)))  # a quoted heading may hold line breaks
        last = next((end for end in ends if "".join(lines[first : end + 1]).count('"') % 2 == 0), first)
        row = "\n".join(lines[first : last + 1]).removeprefix("#")
        for delimiter in sorted(delimiters, key=lambda delimiter: (delimiter == " ", -row.count(delimiter))):
            if least - 1 <= row.count(delimiter) < MAX_COLUMNS:
                with suppress(InputError):
                    yield from ((last, delimiter, cells) for _, cells in rows([row], delimiter, 0))


def rows(lines: Sequence[str], delimiter: str, first: int) -> Iterator[Row]:
    """The rows from index `first` on, less the empty ones and comments. A quoted cell may go on in further lines."""
    numbered = enumerate(islice(lines, first, None), start=first + 1)
    for number, line in (line for line in numbered if not _COMMENT.match(line[1])):
        cells = line.split(None if delimiter == " " else delimiter)
        if '"' in line:
            further = (f"\n{text}" for _, text in islice(numbered, MAX_CELL_LINES))
            reader = csv.reader(chain([line], further), delimiter=delimiter, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(f"line {number} is not valid CSV ({error}); correct it") from error
            if reader.line_num > MAX_CELL_LINES:
                raise InputError(f"line {number} opens a quote that is not closed; correct it")
        if any(map(str.strip, cells)):
            yield number, cells


def decimal_mark(cells: Sequence[str]) -> str:
    """Whether a table's numbers use a decimal point or a decimal comma."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        # A lone mark before three digits may as well separate thousands.
        if marks and marks.count(marks[-1]) == 1 and not re.fullmatch(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*", cell):
            votes[marks[-1]] += 1
    if not any(votes.values()):
        votes = {mark: sum(mark in cell for cell in cells) for mark in votes}
    return max(votes, key=votes.__getitem__)


def numbers(cells: Sequence[str], mark: str, heading: str, lines: Sequence[int]) -> Floats:
    """A column's cells as numbers. An empty cell is NaN, and cells that are lists make rows."""
    if "[" in next(filter(str.strip, cells), ""):
        items = [listed(cell) for cell in cells]
        width = min(len(next(filter(None, items), ())), MAX_COLUMNS)
        for line in (line for line, item in zip(lines, items, strict=True) if len(item) not in (0, width)):
            raise InputError(
                f"line {line} has a list of another length under '{heading.strip()}'; correct or delete that line"
            )
        return np.column_stack(
            [numbers([item[at] if item else "" for item in items], ".", heading, lines) for at in range(width or 1)]
        )
    try:
        if mark == "." or not any("." in cell for cell in cells):
            return np.array([cell.replace(",", ".") for cell in cells] if mark == "," else cells, dtype=float)
    except ValueError:
        pass
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            values[row] = _number(cell, mark)
        except ValueError as error:
            raise InputError(
                f"line {lines[row]} has '{cell.strip()[:40]}' under '{heading.strip()}', which is not a number "
                f"with a decimal {'comma' if mark == ',' else 'point'}; correct or delete that line"
            ) from error
    return values


def listed(cell: str) -> list[str]:
    """The entries of a list, as Python, NumPy or MATLAB print one."""
    return re.findall(r"[^\s,;'\"]+", cell.partition("[")[2].rpartition("]")[0])


def _number(cell: str, mark: str) -> float:
    text = unicodedata.normalize("NFKC", cell.translate(_TIDY)).strip()
    if not text or text.upper() in ("NA", "N/A", "#N/A", "NULL", "NONE"):
        return np.nan
    if text.lower() in (*_TRUE, *_FALSE):
        return float(text.lower() in _TRUE)
    if re.match(r"\s*\d{4}-\d\d-\d\d[T ]\d", cell):
        moment = datetime.fromisoformat(cell.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if re.fullmatch(r"(\d+:){1,2}\d+([.,]\d+)?", text):
        return sum(float(part.replace(",", ".")) * 60.0**power for power, part in enumerate(reversed(text.split(":"))))
    thousands = "," if mark == "." else "."
    if thousands in text and not re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{thousands}\d{{3}})+(\{mark}\d*)?", text):
        raise ValueError(text)
    return float(text.replace(thousands, "").replace(",", "."))
