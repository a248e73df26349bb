"""Names, renames or picks a recording's columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pace.errors import InputError, listing, suggestion
from pace.record.clean.faults import mark_faults
from pace.record.recording import Recording

SKIP = "-"


def folded(name: str) -> str:
    """A joint's name less what spreadsheets and people change: letter case, and spaces or hyphens for underscores."""
    return re.sub(r"[\s-]+", "_", name.casefold())


def spelled_as(names: Iterable[str], spellings: Sequence[str]) -> list[str]:
    """Each name in the one spelling that it `folded` equals; unchanged if there is none, or there are several."""
    spellings_of: dict[str, set[str]] = {}
    for spelling in spellings:
        spellings_of.setdefault(folded(spelling), set()).add(spelling)
    return [min(found) if len(found := spellings_of.get(folded(name), ())) == 1 else name for name in names]


def respell(recording: Recording, spellings: Sequence[str]) -> Recording:
    """The recording with its joints `spelled_as` these."""
    joints = tuple(spelled_as(recording.joints, spellings))
    if not recording.named or len(set(joints)) < len(joints):
        return recording
    parked = dict(zip(spelled_as(recording.parked, spellings), recording.parked.values(), strict=True))
    return replace(recording, joints=joints, parked=parked)


def name_columns(recording: Recording, names: Sequence[str]) -> Recording:
    """Pick the columns that already have these names; if they do not, name every column in order.

    In the second case `SKIP`, or an empty name, leaves a column out. Faults are marked afresh, so a column that is
    left out costs no samples: set marks of your own after this call.
    """
    wanted = [name for name in names if name and name != SKIP]
    if not wanted:
        raise InputError("`joints` names no joint; give their names, separated by commas")
    for name in wanted:
        if wanted.count(name) > 1:
            raise InputError(f"`joints` names '{name}' twice; name each joint once")
    recording = respell(recording, wanted)
    known = [name for name in wanted if recording.named and name in recording.joints]
    if len(known) == len(wanted):
        columns = [column for column, name in enumerate(recording.joints) if name in wanted]
        others = {
            name: float(np.median(recording.position[:, column]))
            for column, name in enumerate(recording.joints)
            if name not in wanted
        }
        picked = recording.select(columns, [recording.joints[column] for column in columns])
        return mark_faults(replace(picked, parked={**recording.parked, **others}))
    in_place = len(names) == len(recording.joints) and all(
        names[recording.joints.index(name)] == name for name in known
    )
    if known and not in_place:
        unknown = next(name for name in wanted if name not in known)
        raise InputError(f"joint '{unknown}' is not in {recording.source}; {suggestion(unknown, recording.joints)}")
    if not in_place:
        raise InputError(
            f"`joints` names {len(names)} joints, but {recording.source} has {len(recording.joints)} columns; "
            f"name every column in order, with '{SKIP}' for one to leave out"
        )
    _refuse_crossed_names(recording, names)
    return mark_faults(recording.select([column for column, name in enumerate(names) if name in wanted], wanted))


def skipped_columns(joints: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns, now called `joints`, of which `name_columns` keeps nothing: not even where they stood."""
    wanted = {folded(name) for name in names if name and name != SKIP}
    if len(names) != len(joints) or wanted <= set(map(folded, joints)):
        return []
    return [column for column, name in enumerate(names) if name in ("", SKIP)]


def _refuse_crossed_names(recording: Recording, names: Sequence[str]) -> None:
    """Renaming FR_hip to FL_hip_joint, while FR_hip_joint goes to another column, would swap two legs."""

    def related(one: str, other: str) -> bool:
        short, long = sorted((f"_{re.sub(r'[/.:]', '_', folded(name))}_" for name in (one, other)), key=len)
        return short in long

    for old, new in zip(recording.joints, names, strict=True) if recording.named else ():
        better = [name for name in names if name not in ("", SKIP) and related(old, name)]
        if better and new not in (*better, "", SKIP):
            raise InputError(
                f"`joints` would rename '{old}' to '{new}', though it also names '{better[0]}'; "
                f"give the names in the order of {recording.source}: {listing(recording.joints, 60)}"
            )
