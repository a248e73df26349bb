"""From a bag's contents to a `Log`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pace.errors import Notice, listing
from pace.record.check import Log
from pace.record.io.bag.align import align
from pace.record.io.bag.choose import by_joint, choose
from pace.record.io.bag.collect import Contents
from pace.record.io.bag.imus import ImuStream, choose_imu
from pace.record.io.bag.notes import read_notes, with_notes
from pace.record.io.bag.series import Role, Series


def bag_log(contents: Contents, chosen: dict[Role, Sequence[str]], joints: Sequence[str] | None) -> Log:
    notes = read_notes(contents.notes)
    contents.notices += notes.notices if notes else []
    imu = choose_imu(filter(None, contents.imus.values()))
    if len(contents.samples) == 1 and not any(chosen.values()):
        (samples,) = contents.samples.values()
        log, origin, sent = samples.log(notes is not None and notes.info.lockstep, imu)
    else:
        log, origin = _from_topics(contents, chosen, joints, imu)
        sent = log.time
    log = replace(log, notices=[*contents.notices, *log.notices])
    return with_notes(log, notes, origin, sent) if notes else log


def _from_topics(
    contents: Contents, chosen: dict[Role, Sequence[str]], joints: Sequence[str] | None, imu: ImuStream | None
) -> tuple[Log, int]:
    """The log, and the time in ns from which its times count."""
    targets, positions = choose(contents, chosen)
    origin = min(series.first_arrival for series in (*targets, *positions))
    twist = None
    if len(contents.twists) == 1:  # of several, nothing says which one the policy got
        twist = (np.array(*contents.twists.values()) - [origin, 0, 0, 0]) / [1e9, 1, 1, 1]
    log, start = align(*by_joint(targets, positions, origin, joints), partial(imu.log, origin) if imu else None, twist)
    sources = [listing(series.label for series in side) for side in (targets, positions)]
    also = f", the IMU from {imu.label}" if imu else ""
    notices = [Notice("topics", f"targets are from {sources[0]}, positions from {sources[1]}{also}")]
    notices += _check_fit(targets, bool(chosen["target"]))
    return replace(log, notices=[*notices, *log.notices]), origin + round(start * 1e9)


def _check_fit(targets: Sequence[Series], chosen: bool) -> list[Notice]:
    """Reasons why the targets in the bag may not be all that drove the joints."""
    check_fit = {
        "trajectory": (
            [series for series in targets if series.ramps],
            "gives a time to reach each point in, but points are held. If the controller interpolates, that is "
            "fitted as delay and damping; record its controller_state, and choose that with `target`",
        ),
        "guessed_topic": (
            [series for series in targets if len(series.roles) > 1 and not chosen],
            "is taken for the commands, though its name does not say so; confirm or change that with `target`",
        ),
    }
    return [
        Notice(code, f"{listing(series.label for series in found)} {message}")
        for code, (found, message) in check_fit.items()
        if found
    ]
