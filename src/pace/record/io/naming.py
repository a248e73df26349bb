"""`Naming`: gives each of a file's headings its role, with what the user says of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pace.errors import Notice
from pace.record.io.headings import LIST, MAX_HEADING, Column, read_heading, read_path, split_unit, unit_in

_OF_TIME = re.compile(r"(?<![a-zA-Z])(?i:time|elapsed|clock|seconds)|(?<=[a-z])Time|(?i:stamp)")
_NO_CLOCK = re.compile(r"(?i)delta|step|period|loop|cycle|timeout|duration|latency|(?<![a-z])dt(?![a-z])")


@dataclass(frozen=True)
class Naming:
    """A pattern may have `*` for the joint, or a slice such as `[:12]`. One that matches nothing has no effect."""

    target: Sequence[str] = ()
    position: Sequence[str] = ()
    time: Sequence[str] = ()
    with_imu: bool = True
    side: str = ""  # "target" or "position", for a file that holds only those

    def read(self, headings: Sequence[str]) -> list[Column]:
        """As names with a word before or after them; or, if that pairs nothing up, as paths in a message."""
        plain, columns = [heading.strip().removesuffix(LIST) for heading in headings], list(map(read_heading, headings))
        if not _has_pair(columns) and _has_pair(paths := list(map(read_path, plain, columns))):
            columns = paths
        for role, patterns in self._patterns.items():
            chosen = matching(plain, patterns)
            columns = [Column("unused") if chosen and column.role == role else column for column in columns]
            for at, joint in chosen.items():
                columns[at] = Column(role, "" if role == "time" else joint, split_unit(plain[at])[1])
        columns = _with_lone_pair(_with_a_time(columns, plain))
        roles = {} if self.with_imu else dict.fromkeys(("gyro", "accel", "quat", "imu_time"), "unused")
        if self.side:  # a name alone is a joint's, unless another column says that it holds the angles
            is_said = any(column.role in ("target", "position") for column in columns)
            roles |= {"position": self.side, "bare": "unused" if is_said else self.side}
        roles |= {"time": "command_time"} if self.side == "target" else {}
        return [
            replace(column, role=roles.get(column.role, column.role), heading=plain[at])
            for at, column in enumerate(columns)
        ]

    def unmatched(self, headings: Sequence[str]) -> list[Notice]:
        """It is no error, since the argument may be meant for another file that is read with it."""
        plain = [heading.strip().removesuffix(LIST) for heading in headings]
        return [
            Notice("unused", f"`{role}` '{pattern}' names none of its columns, so the usual ones are read")
            for role, patterns in self._patterns.items()
            for pattern in patterns
            if not matching(plain, [pattern])
        ]

    @property
    def _patterns(self) -> dict[str, Sequence[str]]:
        return {"target": self.target, "position": self.position, "time": self.time}


def _with_a_time(columns: list[Column], headings: Sequence[str]) -> list[Column]:
    """If no heading is a usual one for the time, the only one that speaks of time is."""
    texts = [
        heading[:MAX_HEADING] if column.role == "bare" else ""
        for column, heading in zip(columns, headings, strict=True)
    ]
    likely = [at for at, text in enumerate(texts) if _OF_TIME.search(text) and not _NO_CLOCK.search(text)]
    if len(likely) != 1 or any(column.role == "time" for column in columns):
        return columns
    at = likely[0]
    unit = columns[at].unit or unit_in(columns[at].joint.rpartition("_")[2])
    return [*columns[:at], Column("time", unit=unit), *columns[at + 1 :]]


def _with_lone_pair(columns: list[Column]) -> list[Column]:
    """A lone target and position, such as `command` and `motor_position`, are a pair unless each names a joint."""
    joints = [[column.joint for column in columns if column.role == role] for role in ("target", "position")]
    if [len(joint) for joint in joints] != [1, 1] or bool(joints[0][0]) == bool(joints[1][0]):
        return columns
    name = joints[0][0] or joints[1][0]
    return [
        replace(column, joint="") if column.joint == name and column.role != "bare" else column for column in columns
    ]


def _has_pair(columns: Sequence[Column]) -> bool:
    """A path that ends in an index is no joint's name."""
    targets = {
        column.joint.casefold()
        for column in columns
        if column.role == "target" and not re.search(r"/.*[.\[]\d+$", column.joint)
    }
    return any(column.role in ("position", "bare") and column.joint.casefold() in targets for column in columns)


def matching(headings: Sequence[str], patterns: Sequence[str]) -> dict[int, str]:
    """The joint of each heading that a pattern names. Whole headings pair up in the order in which they are given."""
    found: dict[int, str] = {}
    for number, pattern in enumerate(patterns):
        before, *wild = re.split(r"\*|\[(\d{0,4}):(\d{0,4})\]", pattern, maxsplit=1)
        start, end = (
            "[./]".join(map(re.escape, re.split("[./]", part.strip("/. ")))) for part in (before, "".join(wild[2:]))
        )
        form = rf"/?{start}[./\[]?(.+?)\]?[./]?{end}" if wild else rf"/?{start}(?:[./\[_]?(\d+)\]?)?"
        kept = {*map(str, range(int(wild[0] or 0), int(wild[1] or 10_000)))} if wild and wild[0] is not None else None
        for at, heading in enumerate(heading[:MAX_HEADING] for heading in headings):
            match = re.fullmatch(form, split_unit(heading)[0], re.I) or re.fullmatch(form, heading, re.I)
            if match and (kept is None or match[1] in kept):
                found[at] = match[1] or (str(number) if len(patterns) > 1 else "")
    return found
