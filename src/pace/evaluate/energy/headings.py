"""Works out which quantity of a run each column of a table holds, and in which unit."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pace.errors import InputError, listing
from pace.evaluate.energy.transport import WATT_HOUR


def _spellings(scales: dict[str, float]) -> dict[str, float]:
    return {spelling: scale for spellings, scale in scales.items() for spelling in spellings.split()}


# To SI, from a unit in lower case with no spaces. A heading with no unit has the first.
_TIME = _spellings({"s sec seconds": 1, "ms msec": 1e-3, "us µs μs": 1e-6, "ns": 1e-9, "min minutes": 60, "h": 3600})
_LENGTH = _spellings({"m metres meters": 1, "cm": 0.01, "mm": 1e-3, "km": 1e3, "ft": 0.3048})
_SPEED = _spellings({"m/s mps": 1, "cm/s": 0.01, "mm/s": 1e-3, "km/h kmh kph": 1 / 3.6, "mph": 0.44704})
UNITS = {
    "time": _TIME,
    "voltage": _spellings({"v volt volts": 1, "mv": 1e-3}),
    "current": _spellings({"a amp amps": 1, "ma": 1e-3}),
    "power": _spellings({"w watt watts": 1, "kw": 1e3, "mw": 1e-3}),
    "energy": _spellings({"wh": WATT_HOUR, "kwh": 1e3 * WATT_HOUR, "mwh": 1e-3 * WATT_HOUR, "j": 1, "kj": 1e3}),
    "share": _spellings({"- 1": 1, "% pct percent": 0.01}),  # of the full battery
    "charge": _spellings({"ah": 3600, "mah": 3.6}),
    **dict.fromkeys(("x", "y", "distance"), _LENGTH),
    **dict.fromkeys(("vx", "vy", "speed"), _SPEED),
    "torque": _spellings({"nm n": 1, "mnm": 1e-3}),
    "joint speed": _spellings({"rad/s m/s": 1, "deg/s °/s dps": math.pi / 180, "rpm": math.pi / 30}),
}
_EVERY_UNIT = {unit for units in UNITS.values() for unit in units}
_TRAILING_UNIT = re.compile(
    rf"(.+?)(?:\s+in\s+|[\s_,/]+|(?=%))({'|'.join(map(re.escape, sorted(_EVERY_UNIT - {'-', '1'})))})", re.IGNORECASE
)
_NAMES = {
    "time": "t|time|time ?stamp|stamp|elapsed( time)?|date ?time",
    "voltage": "voltage|volts?|vbatt?|u",
    "current": "current|amps|amperes?|ibatt?|i",
    "power": "power|watts?",
    "energy": "energy",
    "share": "soc|(of )?charge|percent(age)?|level",
    "x": "((pos|position) )?x|x (pos|position)",
    "y": "((pos|position) )?y|y (pos|position)",
    "distance": "distance|odometer|position",
    "vx": "(v|vel|velocity|speed|linear|linear velocity|lin vel) ?x|x (vel|velocity|speed)",
    "vy": "(v|vel|velocity|speed|linear|linear velocity|lin vel) ?y|y (vel|velocity|speed)",
    "speed": "speed|velocity|vel",
}
_OF_A_JOINT = {"torque": "torques?|efforts?|tau", "joint speed": "velocity|velocities|vel|speed|dq|qd|qvel"}
# Words that leave a quantity what it is. With any other, a column may be a motor's or a command, and is not used.
_BATTERY = {"battery", "batt", "bat", "pack", "bms", "bus", "supply"}
_NEUTRAL = _BATTERY | set(
    """
    total used consumed remaining travelled traveled walked base body robot odom odometry pose twist ground forward
    state states measured actual est estimated joint
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Column:
    quantity: str  # a key of UNITS
    joint: str
    heading: str
    unit: str  # empty if none is stated

    @property
    def scale(self) -> float:
        units = UNITS[self.quantity]
        if self.unit and self.unit not in units:
            raise InputError(
                f"'{self.heading}' is in '{self.unit}', which is no unit of the {self.quantity}; "
                f"give it in one of {listing(units, 8)}, as in '{self.quantity} [{next(iter(units))}]'"
            )
        return units[self.unit] if self.unit else next(iter(units.values()))


def read_heading(heading: str, joints: Sequence[str], unit: str = "") -> Column | None:
    """None for a column that is not used. `unit` is from a row of units, if the table has one."""
    heading = " ".join(heading.split())
    name, stated = _split_unit(heading)
    unit, words = re.sub(r"[\s·*.()\[\]]", "", stated or unit).lower(), _words(name)
    joint, names = "", _NAMES
    for candidate in sorted(joints, key=len, reverse=True):
        own = " ".join(word for word in _words(candidate) if word != "joint")
        if f" {own} " in (text := f" {' '.join(words)} "):
            joint, names, words = candidate, _OF_A_JOINT, text.replace(f" {own} ", " ", 1).split()
            break
    rest = " ".join(word for word in words if word not in _NEUTRAL)
    quantity = next((quantity for quantity, pattern in names.items() if re.fullmatch(pattern, rest)), None)
    if quantity == "share" and unit in UNITS["charge"]:
        quantity = "charge"
    if not rest and not joint and _BATTERY & set(words):  # as in "battery (V)"
        quantity = next((own for own in ("voltage", "current", "power", "share") if unit in UNITS[own]), None)
    return Column(quantity, joint, heading, unit) if quantity else None


def names_a_torque(heading: str) -> bool:
    return any(re.fullmatch(_OF_A_JOINT["torque"], word) for word in _words(heading))


def _split_unit(heading: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.*?)\s*[(\[]([^()\[\]]*[^()\[\]\d][^()\[\]]*)[)\]]", heading)
    found = found or _TRAILING_UNIT.fullmatch(re.sub(r"(?<=_m)_s$|(?<=_rad)_s$|(?<=_deg)_s$", "/s", heading))
    return (found[1], found[2]) if found else (heading, "")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower())
