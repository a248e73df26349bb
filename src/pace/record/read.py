"""Opens a recording in any format that PACE reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pace.core.files import read_text, sha256
from pace.errors import InputError, Notice, listing
from pace.record.check import Log, check
from pace.record.imu import NO_IMU
from pace.record.io.arrays import as_columns, log_of_arrays
from pace.record.io.bag.folder import BAG_SUFFIXES, is_bag
from pace.record.io.bag.series import Role, roles_by_name
from pace.record.io.containers import LOADERS, read_container
from pace.record.io.lerobot import is_dataset, read_dataset
from pace.record.io.mapping import Found, to_log
from pace.record.io.naming import Naming
from pace.record.io.table import read_table
from pace.record.recording import Recording

NAMING = ("joints", "target", "position")  # the options that choose columns, which a fit remembers


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file that does not say so itself."""

    start: float | None = None  # s after the first sample
    end: float | None = None
    time_unit: str | None = None
    angle_unit: str | None = None
    target: Sequence[str] = ()  # a bag's topics, each with a field path if it needs one; or a file's columns
    position: Sequence[str] = ()
    joints: Sequence[str] | None = None  # the order of a bag's topic that names none; a column named "-" reads zero
    msg_path: Sequence[Path] = ()  # folders of .msg files, for a bag that holds no definitions
    imu: str | None = None  # a bag's topic, with a field path if it needs one; or "none", to read no IMU from any file
    time: str | None = None  # a file's column of times
    wild_targets: bool = False  # they may be a diverged policy's, so only the positions tell the angles' unit


@dataclass
class Survey:
    """What a file holds. A bag may open, and yet hold no recording."""

    recording: Recording | None = None
    problem: str | None = None  # why there is no recording
    topics: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    joints: Sequence[str] = ()
    samples: int = 0
    duration: float = 0.0
    notices: Sequence[Notice] = ()


def read_recording(path: str | Path, options: ReadOptions | None = None) -> Recording:
    """Read a recording, in seconds and radians. Its `notices` say what was repaired or lost.

    Args:
        path: A bag, a table, a file of named arrays, or a folder with commands and states in a file each.
        options: What the file does not say itself.

    Raises:
        InputError: The file cannot be read, or holds no targets beside positions.
    """
    found = survey(path, options)
    if found.recording is None:
        lost = "".join(f". Also, {notice.message}" for notice in found.notices)
        raise InputError(f"{path}: {found.problem}{lost}")
    return found.recording


def survey(path: str | Path, options: ReadOptions | None = None) -> Survey:
    path, options = Path(path), options or ReadOptions()
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    with _about(path), np.errstate(all="ignore"):
        if not (path.is_file() or path.is_dir()):
            raise InputError("it is neither a file nor a folder; save the recording to a file first")
        naming = Naming(options.target, options.position, [options.time] if options.time else (), options.imu != NO_IMU)
        if is_dataset(path):
            columns, files = read_dataset(path, options.angle_unit)
            return _with_recording(Survey(), log_of_arrays(columns, naming), path, files, options)
        if path.is_dir() and (pair := _two_files(path)):
            return _with_recording(
                Survey(), _with_listed_joints(_from_files(pair, naming), path), path, list(pair), options
            )
        if is_bag(path):
            return _survey_bag(path, options)
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("it is a workbook; save the sheet as CSV")
        arrays = read_container(path)
        log = _from_files({path: ""}, naming) if arrays is None else log_of_arrays(arrays, naming)
        return _with_recording(Survey(), log, path, [path], options)


def _two_files(folder: Path) -> dict[Path, Role] | None:
    """In a folder that is no bag, the file of commands and that of states, by their names."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if any(file.suffix.lower() in BAG_SUFFIXES for file in files):
        return None
    tables = [file for file in files if file.suffix.lower() in (".csv", ".tsv", ".txt", *LOADERS)]
    stems = {table: re.sub("(?i)^(controls?|actions?)$", "command", table.stem) for table in tables}
    sides = {file: min(roles) for file, stem in stems.items() if len(roles := roles_by_name(stem)) == 1}
    if tables and sorted(sides.values()) != ["position", "target"]:
        names = listing(table.name for table in tables)
        raise InputError(
            f"it is no bag, and of {names}, not one each is named for commands and for states; give one file"
        )
    return sides


def _with_listed_joints(log: Log, folder: Path) -> Log:
    """Columns that have no names get those of a file such as joint_list.txt, with one on each line."""
    lists = [
        path for path in folder.iterdir() if re.fullmatch(r"(?i)joints?([ _-]?(list|names|order))?\.txt", path.name)
    ]
    if log.joints is not None or len(lists) != 1:
        return log
    return replace(log, joints=[line for line in read_text(lists[0]).splitlines() if line.strip()])


def _from_files(sides: Mapping[Path, str], naming: Naming) -> Log:
    found, headings, notices = Found(), list[str](), list[Notice]()
    for file, side in sides.items():
        with _about(file):
            if side and (arrays := read_container(file)) is not None:
                own = as_columns(arrays, replace(naming, side=side)), list(arrays), list[Notice]()
            else:
                own = read_table(file, replace(naming, side=side))
        found, headings, notices = found | own[0], headings + own[1], notices + own[2]
    log = to_log(found, headings)
    return replace(log, notices=[*notices, *naming.unmatched(headings), *log.notices])


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """Put the file's name before whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from error
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror or error}; check the file and its permissions"
        ) from error


def _survey_bag(path: Path, options: ReadOptions) -> Survey:
    # rosbags takes a while to import, and most commands need none of it.
    from pace.record.io.bag.collect import collect
    from pace.record.io.bag.read import bag_log

    chosen: dict[Role, Sequence[str]] = {"target": options.target, "position": options.position}
    contents = collect(path, chosen, options.msg_path, options.imu)
    found = Survey(topics=contents.counts, types=contents.types, notices=contents.notices)
    try:
        return _with_recording(found, bag_log(contents, chosen, options.joints), path, contents.files, options)
    except InputError as error:
        found.problem = str(error)
    for series in [
        candidate for candidate in contents.series.values() if "position" in candidate.roles and candidate.named
    ][:1]:
        states = max(series.samples(series.first_arrival).values(), key=lambda stream: len(stream.arrival))
        time = states.stamp if (np.diff(states.stamp) >= 0).all() and np.ptp(states.stamp) > 0 else states.arrival
        found.joints, found.samples, found.duration = (
            list(map(str, series.joints)),
            len(time),
            float(np.ptp(time)),
        )
    return found


def _with_recording(found: Survey, log: Log, path: Path, files: Sequence[Path], options: ReadOptions) -> Survey:
    # A bag's times have a unit of their own, whatever `time_unit` says of other files that are read with it.
    time_unit = "s" if found.topics else options.time_unit or log.time_unit
    overruled = [
        Notice("unit_mismatch", f"it states {stated}, but `{kind}_unit` says {given}; that is used")
        for kind, stated, given in (("time", log.time_unit, time_unit), ("angle", log.angle_unit, options.angle_unit))
        if stated and given and stated != given.partition(":")[0]
    ]
    if not found.topics and options.imu not in (None, NO_IMU):
        overruled.append(Notice("unused", "it is no bag, so `imu` has no effect on it"))
    if found.topics and options.time:
        overruled.append(Notice("unused", "a bag has its own times, so `time` has no effect on it"))
    angle_unit = options.angle_unit or log.angle_unit
    notices = [*log.notices, *overruled]
    log = replace(log, time_unit=time_unit, angle_unit=angle_unit, file_name=path.name, notices=notices)
    log = replace(log, imu=None) if options.imu == NO_IMU else log
    recording = check(replace(log, wild_targets=options.wild_targets), options.start, options.end, options.joints or ())
    naming = {key: list(getattr(options, key)) for key in NAMING if getattr(options, key)}
    recording = replace(recording, naming=naming, source=str(path), sha256=sha256(files))
    return replace(
        found,
        recording=recording,
        joints=recording.joints,
        samples=len(recording.time),
        duration=recording.duration,
        notices=recording.notices,
    )
