"""The battery, odometry and joint torques in a bag."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, Notice, listing, suggestion
from pace.record.io.bag.collect import INFO_TOPIC
from pace.record.io.bag.folder import is_bag
from pace.record.io.bag.notes import Info, read_notes
from pace.record.io.bag.storage import Topic
from pace.record.io.bag.topics import read_topics

_ROLES = {"BatteryState": "battery", "Odometry": "odometry", "Sample": "joints", "JointState": "joints"}
# Takes PACE's info if the bag has one, and a message's names, torques and velocities. Gives two powers, or None.
JointPower = Callable[[Info | None, Sequence[str], Floats, Floats], tuple[float, float] | None]


@dataclass(frozen=True)
class PowerLog:
    """Each table's first column is the time in s. One that the bag lacks is None."""

    battery: Floats | None  # V, A, the share of the charge, and the capacity in Ah
    odometry: Floats | None  # x and y
    joints: Floats | None  # the two powers of `JointPower`
    info: Info | None
    notices: Sequence[Notice]


def read_power(path: Path, battery: str | None, odometry: str | None, power: JointPower) -> PowerLog:
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if not is_bag(path):
        raise InputError(f"{path} is not a bag; give a bag with the battery's state and odometry, or type the figures")
    try:
        return _read(path, {"battery": battery, "odometry": odometry}, power)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, chosen: dict[str, str | None], power: JointPower) -> PowerLog:
    rows = defaultdict[str, "array[float]"](lambda: array("d"))
    info: Info | None = None
    origin: int | None = None

    def on_info(topic: Topic, _: int, message: Any) -> None:
        nonlocal info
        info = notes.info if (notes := read_notes([(topic.name, json.loads(message.data))])) else None

    def hear(topic: Topic, arrival: int, message: Any) -> None:
        nonlocal origin
        origin = arrival if origin is None else origin
        if values := _values(_role(topic.type), message, info, power):
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            rows[topic.name].extend(((arrival - origin) / 1e9, (stamp - origin) / 1e9, *values))

    bag = read_topics(
        path, lambda topic: [on_info] if topic.name == INFO_TOPIC else [hear] if _role(topic.type) else []
    )
    widths = {"battery": 6, "odometry": 4, "joints": 5}
    names = {role: _topic(role, chosen.get(role), rows, bag.types) for role in widths}
    tables = {role: np.frombuffer(rows[name]).reshape(-1, widths[role]) for role, name in names.items() if name}
    timed = _on_one_clock(tables, info)
    notices = [
        Notice("topics", f"the {role} is from {name}") for role, name in names.items() if name and role in chosen
    ]
    return PowerLog(timed.get("battery"), timed.get("odometry"), timed.get("joints"), info, [*bag.notices, *notices])


def _role(kind: str) -> str:
    package, name = kind.partition("/")[0], kind.rpartition("/")[2]
    return _ROLES.get(name, "") if package in ("sensor_msgs", "nav_msgs", "pace_msgs") else ""


def _values(role: str, message: Any, info: Info | None, power: JointPower) -> tuple[float, ...] | None:
    if role == "battery":
        capacity = message.capacity if message.capacity > 0 else message.design_capacity
        return message.voltage, message.current, message.percentage, capacity
    if role == "odometry":
        return message.pose.pose.position.x, message.pose.pose.position.y
    if not len(message.name) == len(message.effort) == len(message.velocity):
        return None
    powers = power(info, message.name, message.effort, message.velocity)
    return powers and (*powers, getattr(message, "sequence", 0))


def _topic(role: str, chosen: str | None, rows: dict[str, Any], types: dict[str, str]) -> str | None:
    offered = [name for name in rows if _role(types[name]) == role]
    if chosen:
        for name in offered:
            if name.lstrip("/") == chosen.lstrip("/"):
                return name
        chosen = f"/{chosen.lstrip('/')}"
        hint = suggestion(chosen, offered) if offered else "nor on any topic"
        raise InputError(f"it has no {role} on {chosen}; {hint}")
    if len(offered) > 1 and role != "joints":
        raise InputError(f"it has the {role} on {listing(offered)}; choose one with `{role}`")
    return max(offered, key=lambda name: len(rows[name]), default=None)


def _on_one_clock(tables: dict[str, Floats], info: Info | None) -> dict[str, Floats]:
    """The stamps, if all of them rise and overlap; else the times of arrival. A lockstep simulation counts cycles."""
    stamps = [table[:, 1] for table in tables.values()]
    rising = all((np.diff(stamp) >= 0).all() and stamp[-1] > stamp[0] for stamp in stamps)
    stamped = rising and max((stamp[0] for stamp in stamps), default=0) < min(
        (stamp[-1] for stamp in stamps), default=0
    )
    timed = {role: np.delete(table, 0 if stamped else 1, axis=1) for role, table in tables.items()}
    if "joints" in timed and info and info.lockstep and info.rate:
        wall, cycles = timed["joints"][:, 0].copy(), timed["joints"][:, 3] / info.rate
        for table in timed.values():
            table[:, 0] = np.interp(table[:, 0], wall, cycles)
    return {role: table[np.argsort(table[:, 0], kind="stable")] for role, table in timed.items()}
