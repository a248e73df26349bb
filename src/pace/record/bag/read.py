"""From a bag's contents to a `Log`."""

from collections.abc import Sequence
from dataclasses import replace

from pace.errors import Notice, listing
from pace.record.bag.align import align
from pace.record.bag.choose import by_joint, choose
from pace.record.bag.collect import Contents
from pace.record.bag.notes import with_notes
from pace.record.bag.series import Role
from pace.record.check import Log


def bag_log(contents: Contents, chosen: dict[Role, Sequence[str]], joints: Sequence[str] | None) -> Log:
    targets, positions = choose(contents, chosen)
    origin = min(series.first_arrival for series in (*targets, *positions))
    log, start = align(*by_joint(targets, positions, origin, joints))
    sources = [listing(series.label for series in side) for side in (targets, positions)]
    notices = [
        *contents.notices,
        Notice("topics", f"targets are from {sources[0]}, positions from {sources[1]}"),
    ]
    if any(series.feeds_forward for series in targets):
        notices.append(
            Notice(
                "feed_forward",
                "the commands carry a torque too, which the model leaves out; record without it",
            )
        )
    log = replace(log, notices=[*notices, *log.notices])
    return with_notes(log, contents.notes, origin + round(start * 1e9))
