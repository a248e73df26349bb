"""Opens a recording in any format that PACE reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pace.errors import InputError, Notice
from pace.files import sha256
from pace.record.bag.folder import is_bag
from pace.record.bag.series import Role
from pace.record.check import Log, check
from pace.record.formats.array_file import read_arrays
from pace.record.formats.table import read_table
from pace.record.imu import NO_IMU
from pace.record.recording import Recording

_ARRAY_SUFFIXES = (".npz", ".pt", ".pth", ".pkl")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file that does not say so itself."""

    start: float | None = None  # s after the first sample
    end: float | None = None
    time_unit: str | None = None
    angle_unit: str | None = None
    target: Sequence[str] = ()  # a bag's topics, each with a field path if it needs one
    position: Sequence[str] = ()
    joints: Sequence[str] | None = None  # the order of a bag's topic that names none; a column named "-" reads zero
    msg_path: Sequence[Path] = ()  # folders of .msg files, for a bag that holds no definitions
    imu: str | None = None  # a bag's topic, with a field path if it needs one; or "none", to read no IMU from any file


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
        path: A bag's folder or file, a table, a .npz file or a .pt file.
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
        if is_bag(path):
            return _survey_bag(path, options)
        with path.open("rb") as file:
            packed = file.read(2).startswith((b"PK", b"\x80"))
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("it is a workbook; save the sheet as CSV")
        log = (
            read_arrays(path)
            if packed or path.suffix.lower() in _ARRAY_SUFFIXES
            else read_table(path, options.imu != NO_IMU)
        )
        return _with_recording(Survey(), log, path, [path], options)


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
    from pace.record.bag.collect import collect
    from pace.record.bag.read import bag_log

    chosen: dict[Role, Sequence[str]] = {"target": options.target, "position": options.position}
    contents = collect(path, chosen, options.msg_path, options.imu)
    found = Survey(topics=contents.counts, types=contents.types, notices=contents.notices)
    try:
        return _with_recording(found, bag_log(contents, chosen, options.joints), path, contents.files, options)
    except InputError as error:
        found.problem = str(error)
    for series in [each for each in contents.series.values() if "position" in each.roles and each.named][:1]:
        states = max(series.samples(series.first_arrival).values(), key=lambda each: len(each.arrival))
        time = states.stamp if (np.diff(states.stamp) >= 0).all() and np.ptp(states.stamp) > 0 else states.arrival
        found.joints, found.samples, found.duration = (
            list(map(str, series.joints)),
            len(time),
            float(np.ptp(time)),
        )
    return found


def _with_recording(found: Survey, log: Log, path: Path, files: Sequence[Path], options: ReadOptions) -> Survey:
    # A bag's times have a unit of their own, whatever the flag says of the other files on the command line.
    time_unit = "s" if found.topics else options.time_unit or log.time_unit
    overruled = [
        Notice("unit_mismatch", f"it states {stated}, but --{kind}-unit says {given}; the flag is used")
        for kind, stated, given in (("time", log.time_unit, time_unit), ("angle", log.angle_unit, options.angle_unit))
        if stated and given and stated != given
    ]
    angle_unit = options.angle_unit or log.angle_unit
    notices = [*log.notices, *overruled]
    log = replace(log, time_unit=time_unit, angle_unit=angle_unit, file_name=path.name, notices=notices)
    log = replace(log, imu=None) if options.imu == NO_IMU else log
    recording = check(log, options.start, options.end, options.joints or ())
    recording = replace(recording, source=str(path), sha256=sha256(files))
    return replace(
        found,
        recording=recording,
        joints=recording.joints,
        samples=len(recording.time),
        duration=recording.duration,
        notices=recording.notices,
    )
