"""The battery, the path and the joints' losses in a text table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pace.core.arrays import Floats
from pace.core.files import read_text
from pace.core.tables import Row, decimal_mark, numbers, possible_headers, rows
from pace.errors import InputError, Notice, listing
from pace.evaluate.energy.headings import Column, names_a_torque, read_heading
from pace.record.io.bag.power import PowerLog
from pace.record.io.table import MAX_BYTES
from pace.robot import Robot
from pace.robot.energy import copper_coefficients, copper_power, mechanical_power

EXAMPLE = "time [s], voltage [V], current [A], x [m], y [m]"
SHORTEST = 1.0  # s; a shorter run is timed in a larger unit, such as a spreadsheet's days
LATEST = 1e11  # s; a later time is a date in a smaller unit
SLOW_ROWS = 5.0  # s between rows, from which a time with no unit may as well be in ms

Series = dict[tuple[str, str], Floats]  # by quantity and joint, in SI; NaN where a cell is empty


def read_power_table(path: Path, robot: Robot | None) -> PowerLog:
    lines = re.split(r"\r\n?|\n", read_text(path, MAX_BYTES))
    try:
        columns, body, headings = _layout(lines, robot.driven if robot else ())
        series = _series(columns, body)
        time, notices = series["time", ""], _time_notices(columns, series["time", ""], body)
        battery, odometry, joints = _battery(time, series), _odometry(time, series), _losses(time, series, robot)
        if battery is None and odometry is None and joints is None:
            raise InputError(f"it shows neither energy nor distance; head it like: {EXAMPLE}. Joint data needs `robot`")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    notices.append(Notice("topics", f"the columns read are {listing((own.heading for own in columns.values()), 8)}"))
    if ("x", "") in series and ("y", "") not in series:
        notices.append(Notice("no_odometry", "the table has x and no y, so the path is taken to be straight along x"))
    if joints is None and any(map(names_a_torque, headings)):
        message = "the joint data is not used: it needs `robot`, and every driven joint's torque and speed"
        notices.append(Notice("no_model", message))
    return PowerLog(battery, odometry, joints, None, notices)


def _layout(lines: Sequence[str], joints: Sequence[str]) -> tuple[dict[int, Column], list[Row], list[str]]:
    """The columns that are used, by their place; the rows of numbers; and all of the headings."""
    for index, delimiter, headings in possible_headers(lines, least=2):
        found = {column.quantity for heading in headings if (column := read_heading(heading, joints))}
        if "time" in found and (len(found) > 1 or any(map(names_a_torque, headings))):
            body = [row for row in rows(lines, delimiter, index + 1) if row[1] != headings]
            break
    else:
        raise InputError(f"it is no bag, and as a table it has no header that PACE knows; head it like: {EXAMPLE}")
    units = body.pop(0)[1] if body and not re.search(r"\d", "".join(body[0][1])) else []
    read = (read_heading(heading, joints, "".join(units[at : at + 1])) for at, heading in enumerate(headings))
    columns = {at: column for at, column in enumerate(read) if column}
    if body and body[-1][0] == len(lines) and len(body[-1][1]) <= max(columns):  # the logger was stopped in mid-line
        body.pop()
    for number, cells in body:
        if len(cells) <= max(columns) or any(map(str.strip, cells[len(headings) :])):
            raise InputError(
                f"line {number} has {len(cells)} cells under {len(headings)} headings; correct or delete that line. "
                "With decimal commas, separate the cells by semicolons"
            )
    if len(body) < 2:
        raise InputError("it has fewer than two rows; give a run's log, or type its figures")
    return columns, body, headings


def _series(columns: dict[int, Column], body: Sequence[Row]) -> Series:
    mark, lines = decimal_mark([cells[at] for _, cells in body[:500] for at in columns]), [line for line, _ in body]
    series: Series = {}
    for at, column in columns.items():
        if (key := (column.quantity, column.joint)) in series:
            both = [own.heading for own in columns.values() if (own.quantity, own.joint) == key]
            raise InputError(f"{listing(both)} each hold the {column.quantity}; rename or delete all but one")
        sign = "%" if column.quantity == "share" else ""
        values = numbers([cells[at].rstrip().removesuffix(sign) for _, cells in body], mark, column.heading, lines)
        if values.ndim > 1:
            raise InputError(f"'{column.heading}' holds lists; give each number a column of its own")
        series[key] = np.where(np.isfinite(values), values * column.scale, np.nan)
    return {key: values for key, values in series.items() if key[0] == "time" or np.isfinite(values).sum() > 1}


def _time_notices(columns: dict[int, Column], time: Floats, body: Sequence[Row]) -> list[Notice]:
    column = next(column for column in columns.values() if column.quantity == "time")
    if np.isnan(time).any():
        raise InputError(f"line {body[int(np.isnan(time).argmax())][0]} has no time; correct or delete that line")
    if (backward := np.diff(time) < 0).any():
        raise InputError(
            f"its time goes back in line {body[int(backward.argmax()) + 1][0]}; sort the rows, or split the runs"
        )
    if np.ptp(time) < SHORTEST or np.abs(time).max() > LATEST:
        raise InputError(f"'{column.heading}' is no run's time in seconds; state its unit, as in 'time [ms]'")
    if not column.unit and (period := np.median(np.diff(time))) >= SLOW_ROWS:
        message = f"the rows are taken to be {period:g} s apart; state the unit, as in 'time [s]' or 'time [ms]'"
        return [Notice("time_unit", message)]
    return []


def _battery(time: Floats, series: Series) -> Floats | None:
    """As `PowerLog` has it, with a power as the current at 1 V. The finest measure of the energy comes first."""
    volts, amperes, watts, joules, coulombs, share = (
        series.get((name, "")) for name in ("voltage", "current", "power", "energy", "charge", "share")
    )
    if watts is None and volts is not None and amperes is not None:
        watts = _filled(time, volts) * amperes
    if watts is None and joules is not None:
        watts = _rate(time, joules)
    if watts is None and volts is not None and coulombs is not None:
        watts = _filled(time, volts) * _rate(time, coulombs)
    unknown = np.full_like(time, np.nan)
    watts, share = (unknown if values is None else values for values in (watts, share))
    table = np.column_stack([time, np.ones_like(time), watts, share, unknown])[np.isfinite(watts) | np.isfinite(share)]
    return table if len(table) else None


def _odometry(time: Floats, series: Series) -> Floats | None:
    for names in (("x", "y"), ("distance",), ("vx", "vy"), ("speed",)):
        if (names[0], "") in series:
            path = np.column_stack([series.get((name, ""), 0 * time) for name in (*names, "")[:2]])
            known = np.isfinite(path).all(axis=1)
            time, path = time[known], path[known]
            if names[0] in ("vx", "speed"):
                steps = np.diff(time)[:, None] * (path[1:] + path[:-1]) / 2
                path = np.vstack([[0, 0], np.cumsum(steps, axis=0)])
            return np.column_stack([time, path]) if len(time) > 1 else None
    return None


def _losses(time: Floats, series: Series, robot: Robot | None) -> Floats | None:
    quantities = ("torque", "joint speed")
    if not robot or any((quantity, joint) not in series for quantity in quantities for joint in robot.driven):
        return None
    torque, speed = (np.column_stack([series[quantity, joint] for joint in robot.driven]) for quantity in quantities)
    powers = copper_power(torque, copper_coefficients(robot)), mechanical_power(torque, speed, robot.regeneration)
    table = np.column_stack([time, *powers])[np.isfinite(torque + speed).all(axis=1)]
    return table if len(table) > 1 else None


def _filled(time: Floats, values: Floats) -> Floats:
    return np.asarray(np.interp(time, time[np.isfinite(values)], values[np.isfinite(values)]))


def _rate(time: Floats, total: Floats) -> Floats:
    """Of a counter. By these differences, the trapezoid rule gives its whole change back, even with uneven rows."""
    known, rate = np.isfinite(total), np.full_like(time, np.nan)
    moments, counts = (np.pad(values[known], 1, "edge") for values in (time, total))
    spans = moments[2:] - moments[:-2]
    rate[known] = (counts[2:] - counts[:-2]) / np.where(spans > 0, spans, np.nan)
    return rate
