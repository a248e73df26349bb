"""Reads the columns that are needed from a text table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.core.files import read_text
from pace.core.tables import MAX_COLUMNS, MAX_TITLE_LINES, Row, decimal_mark, listed, numbers, possible_headers, rows
from pace.errors import InputError, Notice
from pace.record.io.headings import FOR_A_POLICY, LIST, MAX_HEADING, Column, unit_in
from pace.record.io.mapping import Found, Key, needed, with_lists_spread
from pace.record.io.naming import Naming

MAX_BYTES = 512 * 2**20
_BATCH = 20_000  # rows held as text at once


def read_table(path: Path, naming: Naming) -> tuple[Found, list[str], list[Notice]]:
    """The columns, all of the headings, and what was lost."""
    text = read_text(path, MAX_BYTES)
    lines, ends_whole = re.split(r"\r\n?|\n", text), text.endswith(("\n", "\r"))
    del text
    index, delimiter, headings, columns = _find_header(lines, naming)
    for number, cells in islice(rows(lines, delimiter, index + 1), 1):
        if any(re.search(r"\[.*\d", cell) for cell in cells) and len(cells) == len(headings):
            columns = naming.read([name + LIST * ("[" in cell) for name, cell in zip(headings, cells, strict=True)])
        if not re.search(r"(?<![a-z^])\d", "".join(cells), re.IGNORECASE):  # a row of units
            units, index = [unit_in(cell) for cell in cells] + [None] * len(columns), number - 1
            columns = [replace(column, unit=column.unit or unit) for column, unit in zip(columns, units, strict=False)]
    places, notices = needed(columns), []
    last = max(at for (role, _), (at, _) in places.items() if role not in FOR_A_POLICY)
    if not ends_whole and _is_cut(lines, delimiter, last):
        notices.append(Notice("lost_data", f"line {len(lines)}, the last, is cut off and left out"))
        lines.pop()

    parts: dict[Key, list[Any]] = {key: [] for key in places}
    body, mark = rows(lines, delimiter, index + 1), ""
    while batch := [row for row in islice(body, _BATCH) if row[1] != headings]:
        _check_widths(batch, len(headings), last, delimiter)
        sample = [
            cells[at]
            for _, cells in batch[:500]
            for key, (at, _) in places.items()
            if key[0] not in ("joint", *FOR_A_POLICY)
        ]
        mark = mark or decimal_mark([cell for cell in sample if "[" not in cell])
        for (role, joint), (at, _) in places.items():
            if role in FOR_A_POLICY:
                parts[role, joint].append(_if_readable(batch, at, mark))
                continue
            cells, numbered = [cells[at] for _, cells in batch], [number for number, _ in batch]
            if role == "joint":
                part = np.array(
                    [listed(cell) if "[" in cells[0][:1] else cell.strip()[:MAX_HEADING] for cell in cells], object
                )
            elif not np.isfinite(part := numbers(cells, mark, headings[at], numbered)).all() and role == "time":
                raise InputError(
                    f"line {numbered[np.isfinite(part).argmin()]} has no time; correct or delete that line"
                )
            parts[role, joint].append(part)
    if not mark:
        raise InputError("it has a header and no rows; export the data again")
    if any(len({block.shape[1:] for block in own}) > 1 for own in parts.values()):
        raise InputError("the lists in one of its columns change their length; save them all alike")
    return (
        with_lists_spread({key: (places[key][1], np.concatenate(own)) for key, own in parts.items()}),
        headings,
        notices,
    )


def _if_readable(batch: Sequence[Row], at: int, mark: str) -> Floats:
    try:
        return numbers([cells[at] for _, cells in batch], mark, "", [number for number, _ in batch])
    except (InputError, IndexError):
        return np.full(len(batch), np.nan)


def _find_header(lines: Sequence[str], naming: Naming) -> tuple[int, str, list[str], list[Column]]:
    """The header's index among the lines, the delimiter, the headings, and what they mean."""
    timed = []
    for index, delimiter, cells in possible_headers(lines, least=2):
        columns = naming.read(cells)
        roles = {column.role for column in columns}
        if roles & {"time", "command_time"} and not (delimiter == " " and _is_prose(lines, index, cells)):
            timed.append((index, delimiter, cells, columns))
            if roles & {"target", "position"} and len(cells) > 2 - bool(naming.side):
                return timed[-1]
    if timed:
        return max(timed, key=lambda attempt: len(attempt[2]))
    raise InputError(
        "it is in no format that PACE reads: as a table it has no header row with a time column "
        f"(in the first {MAX_TITLE_LINES} lines, with under {MAX_COLUMNS} columns); "
        "name that column with `time`, or head the columns like: time, FL_hip_target, FL_hip_position"
    )


def _is_prose(lines: Sequence[str], index: int, words: Sequence[str]) -> bool:
    following = next((line.split() for line in islice(lines, index + 1, None) if line.strip()), [])
    return len(following) != len(words)


def _is_cut(lines: Sequence[str], delimiter: str, last_needed: int) -> bool:
    """Whether the last line, which has no line end, is short of cells or stops inside a number."""
    tail = [cells for _, cells in rows(lines[-20:], delimiter, 0)]
    if len(tail) < 3 or not lines[-1].strip():
        return False
    if len(tail[-1]) != len(tail[-2]):
        return len(tail[-1]) < len(tail[-2]) and len(tail[-1]) <= last_needed + 1
    digits = [len(re.sub(r"^[^.,]*[.,]?", "", cells[-1].strip())) for cells in tail[1:]]
    return last_needed == len(tail[-1]) - 1 and digits[-1] < min(digits[:-1]) - (len(set(digits[:-1])) > 1)


def _check_widths(batch: Sequence[Row], width: int, last_needed: int, delimiter: str) -> None:
    for number, cells in batch:
        if len(cells) <= last_needed or any(map(str.strip, cells[width:])):
            commas = delimiter == "," and len(cells) > width
            fix = "with decimal commas, separate the cells by semicolons" if commas else "correct or delete that line"
            raise InputError(f"line {number} has {len(cells)} cells under {width} headings; {fix}")
