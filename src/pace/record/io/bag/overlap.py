"""Drops the messages that a recorder logged while its clock, having been set back, passed the same times again."""

from collections.abc import Iterable, Iterator

from pace.errors import Notice
from pace.record.io.bag.storage import Topic

_STEP = 50_000_000  # ns; threads and queues reorder a topic's messages by less
_MARGIN = 200_000_000  # ns more, which leave a gap where a replay starts afresh


def without_overlap(
    messages: Iterable[tuple[Topic, int, bytes]], notices: list[Notice]
) -> Iterator[tuple[Topic, int, bytes]]:
    """In order of time, those messages would be shuffled in among the earlier ones."""
    spans: dict[str, tuple[int, int]] = {}
    resume: dict[str, int] = {}
    dropped = 0
    for topic, arrival, data in messages:
        first, last = spans.setdefault(topic.name, (arrival, arrival))
        if first <= arrival < last - _STEP:
            resume[topic.name] = last + _MARGIN
        if first <= arrival < resume.get(topic.name, first):
            dropped += 1
            continue
        spans[topic.name] = first, max(last, arrival)
        yield topic, arrival, data
    if dropped:
        message = f"the recorder's clock was set back; {dropped} messages that overlap earlier ones are left out"
        notices.append(Notice("backward_stamps", message))
