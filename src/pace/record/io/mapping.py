"""From columns whose headings have been read to a `Log`, whichever file they came from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask, latest, runs
from pace.errors import InputError, Notice, listing
from pace.record.check import MAX_JOINTS, MIN_SAMPLES, Log
from pace.record.columns import folded
from pace.record.imu import ImuLog
from pace.record.io.headings import FOR_A_POLICY, Column
from pace.record.recording import Commands
from pace.record.units import TIME_UNITS

Key = tuple[str, str]  # a role, and a `folded` joint or an axis
Found = dict[Key, tuple[Column, Any]]
_SENT = ("target", "kp", "kd", "target_velocity", "feed_forward")
# An empty column of these counts as absent.
_OPTIONAL = ("kp", "kd", "target_velocity", "feed_forward", "velocity", "holdout", "enabled")
_DEVICE = "(?:is|torque|motors?|drives?|servos?|power|actuators?|joints?)"
_NAMES_FEED_FORWARD = re.compile(r"(?<![a-z])ff(?![a-z])|forward", re.IGNORECASE)
_AXES = {"gyro": "xyz", "accel": "xyz", "twist": "xyz", "quat": "wxyz"}
_TO_SI = {"deg/s": np.pi / 180, "g": 9.80665}
_ADVICE = {"time": "name it with `time`", "target": "head each like FL_hip_target, or give `target` and `position`"}
_MIN_EMPTY = 0.1  # of the rows; fewer empty cells are damage, and not a layout


def needed(columns: Sequence[Column]) -> dict[Key, tuple[int, Column]]:
    """Each one's place, by its role and joint."""
    keys, places = [(column.role, folded(column.joint)) for column in columns], dict[Key, tuple[int, Column]]()
    side = "target" if any(role == "target" for role, _ in keys) else "position"  # a file of states has no targets
    joints = {joint for role, joint in keys if role == side}
    for at, (role, joint) in enumerate(keys):
        if role == "enabled":
            role, joint = ("unused", "") if (switched := _switched_joint(joint, joints)) is None else (role, switched)
        if role == "bare" and ("target", joint) in keys and ("position", joint) not in keys:
            role = "position"
        if role in ("feed_forward", "velocity") and (joint not in joints or (role, joint) in places):
            if role == "feed_forward" and joint in joints and _NAMES_FEED_FORWARD.search(columns[at].heading):
                places[role, joint] = at, columns[at]  # a commanded torque beside it is the whole one
            continue
        if (role, joint) in places and role in FOR_A_POLICY:
            continue
        if (role, joint) in places:
            both, what = (
                f"'{places[role, joint][1].heading}' and '{columns[at].heading}'",
                role.replace("enabled", "switch"),
            )
            raise InputError(f"the columns {both} both hold the {what}; delete or rename one")
        if role not in ("bare", "unused"):
            places[role, joint] = at, columns[at]
    return {key: place for key, place in places.items() if key[0] != "joint" or joints <= {""}}


def _switched_joint(name: str, joints: Collection[str]) -> str | None:
    """Which of `joints` a switch is for: "" for all of them, and None for something else, such as `imu_enabled`."""
    names, patterns = [name], (rf"(?:^|[_./:]){_DEVICE}$", rf"^{_DEVICE}(?:[_./:\[]|(?=\d))")
    for candidate in names:
        if not candidate or candidate in joints:
            return candidate
        names += [rest for pattern in patterns if (rest := re.sub(pattern, "", candidate)) not in names]
    return None


def with_lists_spread(found: Found) -> Found:
    """A column of lists becomes one for each entry. A list of names beside it says which joint each is."""
    lists = {role: entry for (role, _), entry in found.items() if np.ndim(entry[1]) == 2}
    if len(lists) < sum(np.ndim(array) == 2 for _, array in found.values()):
        raise InputError("several of its columns hold lists of one quantity; choose with `target` and `position`")
    spread, names = {key: entry for key, entry in found.items() if np.ndim(entry[1]) < 2}, list[str]()
    if "joint" in lists:
        rows = lists.pop("joint")[1].astype(str)
        if (rows != rows[0]).any():
            raise InputError("its list of joints changes from row to row; save the rows in one order")
        names = [label.strip() for label in rows[0]]
    for role, (column, rows) in lists.items():
        labels = list(_AXES.get(role, "")) or names or list(map(str, range(rows.shape[1])))
        if len(labels) != rows.shape[1] and role in ("quat", "twist"):
            continue
        if len(labels) != rows.shape[1]:
            raise InputError(f"'{column.heading}' has {rows.shape[1]} numbers for {listing(labels)}; they must agree")
        for name, series in zip(labels, rows.T, strict=True):
            spread[role, folded(name)] = replace(column, joint=name), series
    return spread


def to_log(found: Found, headings: Sequence[str]) -> Log:
    data = {key: array for key, (_, array) in found.items() if key[0] not in _OPTIONAL or not np.isnan(array).all()}
    for role, advice in _ADVICE.items():
        if all(key[0] != role for key in data):
            raise InputError(f"it has no {role} column; {advice}. Its columns are: {listing(headings, 20)}")
    for (role, joint), (column, _) in found.items():
        if role == "target" and ("position", joint) not in found:
            raise InputError(
                f"'{column.heading}' has no column of positions to go with it; add one, or give `position`"
            )
    units = {column.unit for (role, _), (column, _) in found.items() if role in ("target", "position")}
    if len(units) > 1 and (other := units - {None, "rad"}):
        word = min(map(str, other)).replace("deg", "degrees")
        raise InputError(f"only some of its angle columns are in {word}; give them all one unit")
    unit = found["time", ""][0].unit
    for key in (key for key in data if key[0].endswith("_time") and found[key][0].unit in TIME_UNITS):
        data[key] = data[key] * TIME_UNITS[str(found[key][0].unit)] / TIME_UNITS.get(unit or "s", 1)
    gyro, accel = (_sensor(found, role) for role in ("gyro", "accel"))
    imu = (
        None
        if gyro is None and accel is None
        else ImuLog(gyro, accel, data.get(("imu_time", "")), _whole(data, "quat"))
    )
    log = (
        _from_long(data, imu)
        if ("joint", "") in data
        else _merged(_from_wide(data, found, imu), data.get(("command_time", "")))
    )
    return replace(log, time_unit=unit, angle_unit=next(iter(units - {None, *TIME_UNITS}), None))


def _sensor(found: Found, role: str) -> Floats | None:
    lacking = [axis for axis in "xyz" if (role, axis) not in found]
    if 0 < len(lacking) < 3:
        raise InputError(f"it has columns of an IMU's {role}, but none for {lacking[0]}; add it, or use `imu='none'`")
    axes = [found[role, axis] for axis in "xyz" if not lacking]
    return np.column_stack([series * _TO_SI.get(column.unit or "", 1) for column, series in axes]) if axes else None


def _whole(data: dict[Key, Any], role: str) -> Floats | None:
    """A vector that no fit needs, if it has all of its axes."""
    axes = [data.get((role, axis), ()) for axis in _AXES[role]]
    return np.column_stack(axes) if {np.shape(axis) for axis in axes} == {np.shape(data["time", ""])} else None


def _is_on(cells: Floats) -> Mask:
    """A switch that is logged only when it changes keeps its state in between, and is on until its first entry."""
    logged = np.maximum.accumulate(np.where(np.isnan(cells), 0, np.arange(len(cells))))
    return np.asarray(np.nan_to_num(cells[logged], nan=1) != 0)


def _from_wide(data: dict[Key, Any], found: Found, imu: ImuLog | None) -> Log:
    names = {joint: column.joint for (role, joint), (column, _) in found.items() if role == "position"}
    joints = [joint for joint in names if ("target", joint) in data]
    if numbered := all(joint.isdecimal() or not joint for joint in joints):
        joints.sort(key=lambda joint: int(joint or 0))
    arrays: dict[str, Any] = {}
    for role in ("position", *_SENT, "velocity"):
        own = {joint: array for joint in joints if (array := data.get((role, joint), data.get((role, "")))) is not None}
        if own and role in ("feed_forward", "velocity"):  # some joints may have none
            own = {joint: own.get(joint, np.zeros_like(next(iter(own.values())))) for joint in joints}
        if own and (lacking := [joint for joint in joints if joint not in own]):
            raise InputError(
                f"it has {role} columns for some joints but not for {listing(lacking)}; add them, or delete the others"
            )
        if len({np.size(array) for array in own.values()}) > 1:
            raise InputError(f"its {role} columns differ in length; each needs a value for each time")
        arrays[role] = np.column_stack(list(own.values())) if own else None
        if role in ("kp", "kd") and own and np.isnan(arrays[role][1:]).all():  # stated once, in the first row
            arrays[role] = arrays[role][0]
        elif role in ("kp", "kd") and own and len(arrays[role]) == len(joints):  # one list, for the joints
            arrays[role] = arrays[role][:, 0]
    if switches := {joint: _is_on(series) for (role, joint), series in data.items() if role == "enabled"}:
        common = switches.get("", np.ones_like(next(iter(switches.values()))))
        arrays["enabled"] = np.column_stack([common & switches.get(joint, True) for joint in joints]).astype(float)
    still = {names[joint]: data["position", joint] for joint in names if joint not in joints and not numbered}
    return Log(
        time=data["time", ""],
        joints=None if numbered else [names[joint] for joint in joints],
        holdout=np.nan_to_num(data["holdout", ""]) if ("holdout", "") in data else None,
        parked={name: float(np.median(at[np.isfinite(at)])) for name, at in still.items() if np.isfinite(at).any()},
        imu=imu,
        twist=_whole(data, "twist"),
        **arrays,
    )


def _merged(log: Log, command_time: Floats | None) -> Log:
    """Where commands have rows or times of their own: the rows with positions, each with the last command before it."""
    sent, read = (~np.isnan(cells).all(axis=1) for cells in (log.target, log.position))
    sent_at = log.time if command_time is None else command_time
    if (sent.shape, read.shape) != (sent_at.shape, log.time.shape):
        raise InputError("its targets or positions differ in number from their times; they must agree")
    sparse = any(np.mean(~known) > _MIN_EMPTY and len(runs(~known)) >= MIN_SAMPLES for known in (sent, read))
    sound = (np.diff(sent_at) >= 0).all() and min(sent.sum(), read.sum()) >= MIN_SAMPLES
    if np.array_equal(sent_at, log.time, equal_nan=True) and not (sparse and sound):
        return log
    if not sound or sent_at[-1] < log.time[0] or log.time[-1] < sent_at[0]:
        raise InputError("its commands are out of order, or do not overlap its states in time; give both on one clock")
    rows = np.flatnonzero(read & (log.time >= sent_at[sent][0]))
    held, picked = np.flatnonzero(sent)[latest(log.time[rows], sent_at[sent])], dict[str, Any]()
    for role in (*_SENT, "time", "position", "velocity", "twist", "holdout", "enabled"):
        if np.ndim(array := getattr(log, role)) > (role in _SENT):
            picked[role] = array[rows if len(array) == len(read) and role not in _SENT else held]
    message = f"{sent.sum()} rows have targets and {read.sum()} have positions; each target is held until the next"
    imu = log.imu and replace(log.imu, time=log.time if log.imu.time is None else log.imu.time)
    commands = Commands(sent_at[sent], log.target[sent])
    return replace(log, **picked, commands=commands, imu=imu, notices=[Notice("clock", message)])


def _from_long(data: dict[Key, Any], imu: ImuLog | None) -> Log:
    """One row for each time and joint."""
    time, first = data["time", ""], dict[str, str]()
    names = np.array([first.setdefault(folded(name), name) for name in map(str, data["joint", ""])], dtype=object)
    if len(joints := list(first.values())) > MAX_JOINTS:
        raise InputError(f"it names {len(joints)} joints, past the limit of {MAX_JOINTS}; check its joint column")
    own = [np.flatnonzero(names == joint) for joint in joints]
    for joint, at in zip(joints, own, strict=True):
        if len(names) != len(time) or not np.array_equal(time[at], time[own[0]]):
            raise InputError(
                f"'{joint}' has rows at other times than '{joints[0]}'; give every joint a row at each time"
            )
    roles = [role for role in ("position", *_SENT, "velocity") if (role, "") in data]
    arrays: dict[str, Any] = {role: np.broadcast_to(data[role, ""], time.shape)[np.column_stack(own)] for role in roles}
    if ("holdout", "") in data:
        arrays["holdout"] = np.nan_to_num(data["holdout", ""][own[0]])
    if ("enabled", "") in data:
        arrays["enabled"] = np.column_stack([_is_on(data["enabled", ""][at]) for at in own])
    if (twist := _whole(data, "twist")) is not None:
        arrays["twist"] = twist[own[0]]
    return Log(time=time[own[0]], joints=joints, imu=imu and imu.rows(own[0]), **arrays)
