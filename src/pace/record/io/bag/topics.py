"""The one loop that reads a bag: it decodes each wanted message, and hands it to whoever asked for its topic."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pace.errors import InputError, Notice
from pace.record.io.bag.decode import decoder
from pace.record.io.bag.folder import Bag
from pace.record.io.bag.overlap import without_overlap
from pace.record.io.bag.storage import Scan, Topic

# Takes the topic, the time of arrival in ns, and the message.
Handler = Callable[[Topic, int, Any], None]


@dataclass(frozen=True)
class Overview:
    files: Sequence[Path]
    counts: dict[str, int]  # of every topic's messages, wanted or not
    types: dict[str, str]
    notices: list[Notice]  # of what was lost


def read_topics(
    path: Path,
    handlers: Callable[[Topic], Sequence[Handler]],
    message_paths: Sequence[Path] = (),
    needed: Callable[[Topic], bool] = lambda _: True,
) -> Overview:
    """`handlers` is asked once for each topic. One that cannot be decoded is an error if `needed`, and else a notice.

    A message counts as damaged if decoding or handling it raises anything but `InputError`.
    """
    bag, notices, damaged, handlers = Bag(path), list[Notice](), Counter[str](), cache(handlers)

    @cache
    def decoder_of(topic: Topic) -> Callable[[bytes], Any] | None:
        try:
            return decoder(topic, message_paths)
        except InputError as error:
            if needed(topic):
                raise
            notices.append(Notice("unread_topic", str(error)))
            return None

    scan = Scan(wants=lambda topic: bool(handlers(topic)))
    for topic, arrival, data in without_overlap(bag.messages(scan), notices):
        if decode := decoder_of(topic):
            try:
                message = decode(data)
                for handle in handlers(topic):
                    handle(topic, arrival, message)
            except InputError as error:
                raise InputError(f"{topic.name}: {error}") from error
            except ImportError:
                raise
            except Exception:  # a damaged message fails in whichever way its bytes happen to lead
                damaged[topic.name] += 1
    lost = [Notice("lost_data", f"{count} damaged messages on {name} are lost") for name, count in damaged.items()]
    return Overview(bag.files, scan.counts, scan.types, [*notices, *bag.notices, *lost])


def first_topics(path: Path) -> Sequence[str]:
    """Those that the bag has declared by its first message. Nothing more is read."""
    scan = Scan(wants=lambda _: True)
    next(Bag(path).messages(scan), None)
    return list(scan.types)
