"""Reads a recording from CSV: one row for each sample, or one for each sample and joint."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError, Notice, listing
from pace.files import read_text
from pace.record.check import MAX_JOINTS, Log
from pace.record.columns import folded
from pace.record.formats.table_cells import Row, decimal_mark, find_header, numbers, rows
from pace.record.formats.table_header import MAX_HEADING, Column, unit_in
from pace.record.formats.table_imu import imu_columns
from pace.record.formats.table_streams import merge_streams
from pace.record.formats.table_switches import enabled_columns, held_states, switched_joint
from pace.record.imu import ImuLog

MAX_BYTES = 512 * 2**20
_BATCH = 20_000  # rows held as text at once
_OPTIONAL = ("kp", "kd", "target_velocity", "holdout", "enabled")  # an empty column of these counts as absent
_OF_IMU = ("gyro", "accel", "imu_time")
_PER_JOINT = ("target", "position", "kp", "kd", "target_velocity")


def read_table(path: Path, with_imu: bool = True) -> Log:
    text = read_text(path, MAX_BYTES)
    lines, ends_whole = re.split(r"\r\n?|\n", text), text.endswith(("\n", "\r"))
    del text
    index, delimiter, headings, columns = find_header(lines)
    notices = []
    for number, cells in islice(rows(lines, delimiter, index + 1), 1):
        if not re.search(r"(?<![a-z^])\d", "".join(cells), re.IGNORECASE):  # a row of units
            units = [unit_in(cell) for cell in cells] + [None] * len(columns)
            columns, index = (
                [replace(each, unit=each.unit or unit) for each, unit in zip(columns, units, strict=False)],
                number - 1,
            )
    columns = [each if with_imu or each.role not in _OF_IMU else Column("unused") for each in columns]
    places = _places(columns, headings)
    if not ends_whole and _is_cut(lines, delimiter, max(places.values())):
        notices.append(Notice("lost_data", f"line {len(lines)}, the last, is cut off and left out"))
        lines.pop()

    parts: dict[tuple[str, str], list[Any]] = {key: [] for key in places}
    body, mark = rows(lines, delimiter, index + 1), ""
    while batch := [row for row in islice(body, _BATCH) if row[1] != headings]:
        _check_widths(batch, len(headings), max(places.values()), delimiter)
        mark = mark or decimal_mark(
            [cells[at] for _, cells in batch[:500] for key, at in places.items() if key[0] != "joint"]
        )
        for key, at in places.items():
            cells, numbered = [cells[at] for _, cells in batch], [number for number, _ in batch]
            parts[key].append(
                np.array([cell.strip()[:MAX_HEADING] for cell in cells], dtype=object)
                if key[0] == "joint"
                else numbers(cells, mark, headings[at], numbered)
            )
        if len(unset := np.flatnonzero(~np.isfinite(parts["time", ""][-1]))):
            raise InputError(f"line {batch[unset[0]][0]} has no time; correct or delete that line")
    if not mark:
        raise InputError("it has a header and no rows; export the data again")
    data = {key: np.concatenate(part) for key, part in parts.items()}
    data = {key: cells for key, cells in data.items() if key[0] not in _OPTIONAL or not np.isnan(cells).all()}
    if ("holdout", "") in data:
        data["holdout", ""] = np.nan_to_num(data["holdout", ""])
    imu = imu_columns(data, {key: columns[at] for key, at in places.items()})
    if ("joint", "") in data:
        log = _from_long(data, imu)
    else:
        log = merge_streams(replace(_from_wide(data, columns, places), imu=imu))
    return replace(
        log,
        time_unit=columns[places["time", ""]].unit,
        angle_unit=_angle_unit(columns, places),
        notices=[*notices, *log.notices],
    )


def _places(columns: Sequence[Column], headings: Sequence[str]) -> dict[tuple[str, str], int]:
    """The column of each role and joint that is needed. Joints are compared without regard to case."""
    keys = [(column.role, folded(column.joint)) for column in columns]
    places: dict[tuple[str, str], int] = {}
    joints = {joint for role, joint in keys if role == "target"}
    for at, (role, joint) in enumerate(keys):
        if role == "enabled":
            switched = switched_joint(joint, joints)
            role, joint = ("unused", joint) if switched is None else (role, switched)
        if role == "bare" and ("target", joint) in keys and ("position", joint) not in keys:
            role = "position"
        if (role, joint) in places:
            both = f"'{headings[places[role, joint]].strip()}' and '{headings[at].strip()}'"
            raise InputError(
                f"the columns {both} both hold the {'switch' if role == 'enabled' else role}; delete or rename one"
            )
        if role not in ("bare", "unused"):
            places[role, joint] = at
    if not joints:
        raise InputError("it has no column of targets, so there is nothing to fit; head each like FL_hip_target")
    for joint in joints:
        if ("position", joint) not in places:
            raise InputError(
                f"'{headings[places['target', joint]].strip()}' has no column of positions to go with it; add one"
            )
    if joints != {""}:
        places.pop(("joint", ""), None)
    return places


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


def _angle_unit(columns: Sequence[Column], places: dict[tuple[str, str], int]) -> str | None:
    units = {columns[at].unit for (role, _), at in places.items() if role in ("target", "position")}
    if "deg" in units and len(units) > 1:
        raise InputError("only some of its angle columns are in degrees; give them all one unit")
    return next(iter(units & {"rad", "deg"}), None)


def _from_wide(data: dict[tuple[str, str], Any], columns: Sequence[Column], places: dict[tuple[str, str], int]) -> Log:
    joints = [joint for role, joint in data if role == "position" and ("target", joint) in data]
    numbered = all(joint.isdecimal() or not joint for joint in joints)
    if numbered:
        joints.sort(key=lambda joint: int(joint or 0))
    arrays: dict[str, Any] = {}
    for role in _PER_JOINT:
        found = [data.get((role, joint), data.get((role, ""))) for joint in joints]
        lacking = [joint for joint, column in zip(joints, found, strict=True) if column is None]
        if lacking and len(lacking) < len(joints):
            raise InputError(
                f"it has {role} columns for some joints but not for {listing(lacking)}; add them, or delete the others"
            )
        arrays[role] = None if lacking else np.column_stack([column for column in found if column is not None])
    for role in ("kp", "kd"):
        if arrays[role] is not None and np.isnan(arrays[role][1:]).all():  # stated once, in the first row
            arrays[role] = arrays[role][0]
    name = {joint: columns[at].joint for (role, joint), at in places.items() if role == "position"}
    parked = {name[joint]: _typical(data["position", joint]) for joint in name if joint not in joints}
    return Log(
        time=data["time", ""],
        joints=None if numbered else [name[joint] for joint in joints],
        holdout=data.get(("holdout", "")),
        enabled=enabled_columns(data, joints),
        parked={joint: float(at) for joint, at in parked.items() if np.isfinite(at)},
        **arrays,
    )


def _typical(readings: Floats) -> float:
    return float(np.median(known)) if len(known := readings[~np.isnan(readings)]) else np.nan


def _from_long(data: dict[tuple[str, str], Any], imu: ImuLog | None) -> Log:
    names, time = data["joint", ""], data["time", ""]
    first_spelling: dict[str, str] = {}
    spelling = {name: first_spelling.setdefault(folded(name), name) for name in dict.fromkeys(names.tolist())}
    joints, names = list(first_spelling.values()), np.array([spelling[name] for name in names], dtype=object)
    if len(joints) > MAX_JOINTS:
        raise InputError(f"it names {len(joints)} joints, past the limit of {MAX_JOINTS}; check its joint column")
    own = [np.flatnonzero(names == joint) for joint in joints]
    for joint, at in zip(joints, own, strict=True):
        if not np.array_equal(time[at], time[own[0]]):
            raise InputError(
                f"'{joint}' has rows at other times than '{joints[0]}'; give every joint a row at each time"
            )
    arrays: dict[str, Floats] = {
        role: data[role, ""][np.column_stack(own)] for role in _PER_JOINT if (role, "") in data
    }
    holdout = data["holdout", ""][own[0]] if ("holdout", "") in data else None
    switch = data.get(("enabled", ""))
    return Log(
        time[own[0]],
        arrays["target"],
        arrays["position"],
        joints,
        arrays.get("kp"),
        arrays.get("kd"),
        arrays.get("target_velocity"),
        holdout,
        None if switch is None else np.column_stack([held_states(switch[at]) for at in own]),
        imu=imu and imu.rows(own[0]),
    )
