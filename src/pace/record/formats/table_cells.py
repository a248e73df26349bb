"""Splits a text table into cells, and reads numbers as spreadsheets write them."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError
from pace.record.formats.table_header import Column, read_heading

MAX_TITLE_LINES = 200
MAX_COLUMNS = 5000
MAX_HEADER_LINES = 8
DELIMITERS = ",;\t| "
_COMMENT = re.compile(r"\s*#(?!(N/A|[A-Z/0]+[!?]|#{2,})[,;\t|])")  # a spreadsheet's error in the first cell is none
_TIDY = str.maketrans("−–", "--", "\u00a0\u202f '’=\"")
_TRUE, _FALSE = ("true", "yes", "on", "enabled"), ("false", "no", "off", "disabled")

Row = tuple[int, list[str]]  # a line's number, and its cells


def possible_headers(lines: Sequence[str], delimiters: str = DELIMITERS) -> Iterator[tuple[int, str, list[str]]]:
    """Each way to split one of the first rows in three or more: its last line's index, the delimiter, and the cells."""
    for first in range(min(len(lines), MAX_TITLE_LINES)):
        ends = range(first, min(first + MAX_HEADER_LINES, len(lines)))  # a quoted heading may hold line breaks
        last = next((end for end in ends if "".join(lines[first : end + 1]).count('"') % 2 == 0), first)
        row = "\n".join(lines[first : last + 1]).removeprefix("#")
        for delimiter in sorted(delimiters, key=lambda each: (each == " ", -row.count(each))):
            if 2 <= row.count(delimiter) < MAX_COLUMNS:
                with suppress(InputError):
                    yield from ((last, delimiter, cells) for _, cells in rows([row], delimiter, 0))


def find_header(lines: Sequence[str]) -> tuple[int, str, list[str], list[Column]]:
    """The header's index among the lines, the delimiter, the headings, and what they mean."""
    for index, delimiter, cells in possible_headers(lines):
        columns = [read_heading(cell) for cell in cells]
        roles = {column.role for column in columns}
        prose = delimiter == " " and _is_prose(lines, index, cells)
        if "time" in roles and roles & {"target", "position"} and not prose:
            return index, delimiter, cells, columns
    raise InputError(
        "it is no bag, .npz or .pt file, and as a table it has no header row with a time column and joint columns "
        f"(in the first {MAX_TITLE_LINES} lines, with under {MAX_COLUMNS} columns); "
        "head the columns like: time, FL_hip_target, FL_hip_position"
    )


def _is_prose(lines: Sequence[str], index: int, words: Sequence[str]) -> bool:
    following = next((line.split() for line in islice(lines, index + 1, None) if line.strip()), [])
    return len(following) != len(words)


def rows(lines: Sequence[str], delimiter: str, first: int) -> Iterator[Row]:
    """The rows from index `first` on, less the empty ones and comments."""
    for number, line in enumerate(islice(lines, first, None), start=first + 1):
        try:
            quoted = '"' in line
            if delimiter == " " and not quoted:
                cells = line.split()
            else:
                cells = (
                    next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                    if quoted
                    else line.split(delimiter)
                )
        except csv.Error as error:
            raise InputError(f"line {number} is not valid CSV ({error}); correct it") from error
        if any(map(str.strip, cells)) and not _COMMENT.match(line):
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
    """A column's cells as numbers. An empty cell is NaN."""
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
