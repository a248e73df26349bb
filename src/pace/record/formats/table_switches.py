"""Reads the columns of a table that say whether the drives were on."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pace.arrays import Floats

_DEVICE = "(?:is|torque|motors?|drives?|servos?|power|actuators?|joints?)"


def switched_joint(name: str, joints: Collection[str]) -> str | None:
    """Which of `joints` a switch is for, by its `folded` heading less the word "enable".

    It is "" for all of them, and None for a switch of something else, such as `imu_enabled`.
    """
    suffixes, prefixes = rf"(?:^|[_./:]){_DEVICE}$", rf"^{_DEVICE}(?:[_./:\[]|(?=\d))"
    names = [name]
    for each in names:
        if not each or each in joints:
            return each
        names += [rest for pattern in (suffixes, prefixes) if (rest := re.sub(pattern, "", each)) not in names]
    return None


def held_states(cells: Floats) -> Floats:
    """A switch that is logged only when it changes keeps its state in between, and is on until its first entry."""
    logged = np.maximum.accumulate(np.where(np.isnan(cells), 0, np.arange(len(cells))))
    return np.nan_to_num(cells[logged], nan=1)


def enabled_columns(data: Mapping[tuple[str, str], Any], joints: Sequence[str]) -> Floats | None:
    """`(rows, joints)`: a drive is on unless its own switch, or that of all joints, is off."""
    switches = {joint: held_states(cells) != 0 for (role, joint), cells in data.items() if role == "enabled"}
    if not switches:
        return None
    common = switches.get("", np.ones(len(data["time", ""]), dtype=bool))
    return np.column_stack([common & switches.get(joint, True) for joint in joints]).astype(float)
