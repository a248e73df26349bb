"""Names, renames or picks a recording's columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.errors import InputError, suggestion
from pace.record.recording import Recording

SKIP = "-"


def name_columns(recording: Recording, names: Sequence[str]) -> Recording:
    """Pick the columns that already have these names; if they do not, name every column in order.

    In the second case `SKIP`, or an empty name, leaves a column out.
    """
    wanted = [name for name in names if name and name != SKIP]
    if not wanted:
        raise InputError("--joints names no joint; give their names, separated by commas")
    for name in wanted:
        if wanted.count(name) > 1:
            raise InputError(f"--joints names '{name}' twice; name each joint once")
    known = [name for name in wanted if recording.named and name in recording.joints]
    if len(known) == len(wanted):
        columns = [column for column, name in enumerate(recording.joints) if name in wanted]
        others = {
            name: float(np.median(recording.position[:, column]))
            for column, name in enumerate(recording.joints)
            if name not in wanted
        }
        picked = recording.select(columns, [recording.joints[column] for column in columns])
        return replace(picked, parked={**recording.parked, **others})
    in_place = len(names) == len(recording.joints) and all(
        names[recording.joints.index(name)] == name for name in known
    )
    if known and not in_place:
        unknown = next(name for name in wanted if name not in known)
        raise InputError(f"joint '{unknown}' is not in {recording.source}; {suggestion(unknown, recording.joints)}")
    if not in_place:
        raise InputError(
            f"--joints names {len(names)} joints, but {recording.source} has {len(recording.joints)} columns; "
            f"name every column in order, with '{SKIP}' for one to leave out"
        )
    return recording.select([column for column, name in enumerate(names) if name in wanted], wanted)
