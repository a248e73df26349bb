"""An excitation as a table of targets, for a control loop of the user's own."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.core.files import atomic_write
from pace.core.signals import ease
from pace.errors import InputError, UnsafeError
from pace.excite.collisions import Collisions
from pace.excite.easing import EASING_SPEED, SETTLING
from pace.excite.plan import player
from pace.excite.preview import Preview
from pace.record.io.headings import Column, read_heading
from pace.robot import Robot
from pace.robot.centre import centre

_OF_JOINTS = ("target", "kp", "kd")


@dataclass(frozen=True)
class TargetTable:
    """Arrays are `(rows, joints)`, and the gains are in the robot file's units."""

    joints: Sequence[str]
    rate: float  # Hz
    target: Floats
    kp: Floats
    kd: Floats
    holdout: Mask  # (rows,)

    @property
    def time(self) -> Floats:
        return np.arange(len(self.target), dtype=float) / self.rate

    def write(self, path: Path) -> None:
        rows = np.column_stack([self.time, self.target, self.kp, self.kd]).round(9)
        with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_headings(self.joints))
            writer.writerows([*row.tolist(), int(held_out)] for row, held_out in zip(rows, self.holdout, strict=True))


def target_table(seen: Preview, stated: Robot, seed: int) -> TargetTable:
    """From the posture, through the previewed segments and back, for every driven joint.

    `stated` and `seed` are what the preview was given. Its own robot may have gains in other units than the drives.
    """
    seen.require_safe()
    robot, rate = seen.robot, seen.robot.excitation.rate
    joints, limits = robot.driven, robot.limits(robot.driven)
    _require_readable(joints)
    excited = [joints.index(name) for name in seen.joints]
    rest = robot.column("posture", joints).clip(limits.lower, limits.upper)

    def clock(seconds: float) -> Floats:
        return np.arange(round(seconds * rate), dtype=float) / rate

    start, middle = rest[excited], centre(robot, seen.joints)
    seconds = max(np.abs((middle - start) / robot.column("unit_scale", seen.joints)).max() / EASING_SPEED, SETTLING)
    way_in = start + ease((clock(seconds + 2 * SETTLING) - SETTLING) / seconds)[:, None] * (middle - start)
    if touch := Collisions(robot, seen.joints, seen.parked).first(way_in, parting=True):
        raise UnsafeError(f"refused: {touch[1]} would collide between the posture and the centre; change one of those")
    parts = [(way_in, 1.0, False)]
    for number, segment in enumerate(seen.segments):
        play = player(robot, seen.joints, segment, seed + number)
        parts.append((play(clock(segment.duration or robot.excitation.duration)), segment.gain_scale, segment.holdout))
    paths, gain_scales, held_out = zip(*parts, (way_in[::-1], 1.0, False), strict=True)

    counts = [len(path) for path in paths]
    target = np.tile(rest, (sum(counts), 1))
    target[:, excited] = np.concatenate(paths)
    kp, kd = (np.outer(np.repeat(gain_scales, counts), stated.column(gain, joints)) for gain in ("kp", "kd"))
    return TargetTable(joints, rate, target, kp, kd, np.repeat(held_out, counts))


def is_target_table(path: Path) -> bool:
    """False for one that has become a log: with further columns, or with measured times."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            headings = next(csv.reader(file))
            joints = [heading.removeprefix("target.") for heading in headings if heading.startswith("target.")]
            if headings != _headings(joints):
                return False
            time = [float(dict(zip(headings, row, strict=True))["time"]) for row in csv.reader(file)]
    except (OSError, ValueError, csv.Error):
        return False
    return len(time) > 1 and bool(np.ptp(np.diff(time)) < 1e-8)


def _headings(joints: Sequence[str]) -> list[str]:
    return ["time", *(f"{quantity}.{name}" for quantity in _OF_JOINTS for name in joints), "holdout"]


def _require_readable(joints: Sequence[str]) -> None:
    for name in joints:
        if any(read_heading(f"{quantity}.{name}") != Column(quantity, name) for quantity in (*_OF_JOINTS, "position")):
            raise InputError(f"in a table's heading, the joint '{name}' would be read as another; rename it")
