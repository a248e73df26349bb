"""The one rule for outputs: a job replaces only what the same job wrote earlier, and can write again.

Any other file is refused, unless the user forces it; it is then kept under another name. An input is always refused.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pace.core.files import require_writable_folder
from pace.errors import InputError, Notice

HEAD_BYTES = 4096
EXPORT_MARK = "; export format"  # in the head of every export that has one
MIN_FREE_BYTES = 256 * 2**10  # a fit's dynamics.json has some tens of kB

Recogniser = Callable[[Path], bool]


@dataclass(frozen=True)
class Output:
    """Make one before the job starts, so that a refusal comes at once. `is_replaceable` judges a file at `path`."""

    path: Path
    inputs: Sequence[Path | None] = ()
    force: bool = False
    is_replaceable: Recogniser = lambda _: False

    def __post_init__(self) -> None:
        self._must_be_kept()
        require_writable_folder(self.path.parent)

    def write(self, writer: Callable[[Path], object]) -> list[Notice]:
        """Call `writer` with the path. The notice says where a file that was there has gone."""
        if not self._must_be_kept():
            writer(self.path)
            return []
        (kept,) = set_aside([self.path])
        try:
            writer(self.path)
        except BaseException:
            kept.replace(self.path)
            raise
        return [Notice("kept", f"what was in {self.path} is kept as {kept}")]

    def _must_be_kept(self) -> bool:
        path = self.path
        if not path.exists():
            return False
        refuse_inputs(path, self.inputs)
        if _is_empty(path) or (path.is_file() and self.is_replaceable(path)):
            return False
        if any(source and source.is_dir() and source.samefile(path.absolute().parent) for source in self.inputs):
            raise InputError(f"{path.parent} is an input of this command, with {path.name}; choose another name")
        if not (path.is_file() or (path / "metadata.yaml").is_file()):
            raise InputError(
                f"{path} exists, and what is neither a file nor a bag is never overwritten; choose another name"
            )
        if not self.force:
            raise InputError(
                f"{path} exists, and this command could not make it again, so it is never overwritten unasked; "
                "choose another name, or add `force=True`"
            )
        return True


def refuse_inputs(output: Path, inputs: Iterable[Path | None]) -> None:
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input of this command; write the output to another path")


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.is_file() and not path.stat().st_size


def marked(*marks: str) -> Recogniser:
    """Recognises a file that has one of these texts near its start."""

    def is_marked(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        return any(mark.encode() in head for mark in marks)

    return is_marked


def identical(content: bytes) -> Recogniser:
    return lambda path: path.stat().st_size == len(content) and path.read_bytes() == content


def set_aside(paths: Iterable[Path]) -> list[Path]:
    """Rename each to NAME.previous.EXT, and return those names. Earlier such files get the next free number."""

    def renamed(path: Path, number: object = "") -> Path:
        return path.with_stem(f"{path.stem}.previous{number}")

    paths = list(paths)
    number = next(n for n in count(1) if not any(renamed(path, n).exists() for path in paths))
    for path in paths:
        if renamed(path).exists():
            renamed(path).rename(renamed(path, number))
    return [path.rename(renamed(path)) for path in paths if path.exists()]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuses a second process that would write to this file or folder. The lock ends with its process."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(
                    f"another `pace` is writing to {path}; wait for that one or quit it, or choose another `out`"
                ) from error
            except OSError:  # a network file system may have no locks
                pass
        yield


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Makes the folder of a long job, and keeps other jobs out of it. A job that writes nothing leaves no folder."""
    require_writable_folder(folder)
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        try:
            if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
                raise InputError(f"there is no space left on the disk of {folder}; free some, or choose another `out`")
            yield
        finally:
            with suppress(OSError):  # it is not empty
                for place in made:
                    place.rmdir()
