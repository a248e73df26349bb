"""Reading and writing files so that inputs never change and outputs appear whole."""

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pace.errors import InputError, explain

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_TEXT_BYTES = 64 * 2**20
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_Record = TypeVar("_Record", bound="BaseModel")


def printable(text: str) -> str:
    """Names come from users' files, and must not steer a terminal or break XML."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def require_file(path: Path, max_bytes: int) -> None:
    """Refuse a path that is not a regular, non-empty file of at most `max_bytes`."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if not path.is_file():
        raise InputError(f"{path} is not a file; give the file's own path")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty; save or copy it again")
    if size > max_bytes:
        raise InputError(
            f"{path} has {size / 2**20:.0f} MB, past the limit of {max_bytes / 2**20:.0f} MB "
            "for such a file; check that it is the right one, or split it"
        )


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A text file in any encoding that editors and spreadsheets save."""
    from charset_normalizer import from_bytes

    require_file(path, max_bytes)
    return str(from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1).best() or "")


def refuse_newer_format(path: Path, content: object, newest: int) -> None:
    """Refuse a file's parsed content if its version is past the `newest` that this release reads."""
    version = content.get("version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(f"{path} has format version {version}, newer than this PACE reads; upgrade PACE")


def read_record(path: Path, schema: type[_Record], newest: int, remedy: str) -> _Record:
    """A JSON file that a stage has left, of a format version up to `newest`."""
    from pydantic import ValidationError  # a policy's `Runner` uses this module, and does without pydantic

    try:
        content = json.loads(read_text(path))
        refuse_newer_format(path, content, newest)
        return schema.model_validate(content)
    except (json.JSONDecodeError, RecursionError, ValidationError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else "it is not JSON"
        raise InputError(f"{path} is damaged ({cause}); {remedy}") from error


def sha256(paths: Iterable[Path]) -> str:
    """The hash of the files' contents, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def require_writable_folder(path: Path, argument: str = "out") -> None:
    """Refuse now, and not after a long job, a folder that cannot be made or written to."""
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so {path} cannot be a folder; choose another `{argument}`")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing} is not writable; choose another `{argument}`")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, and move it to `path` if the block succeeds."""
    scratch = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".pace-", dir=path.parent))
        draft = scratch / path.name
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")) if draft.is_dir() else [draft]:
            with file.open("rb+") as written:
                os.fsync(written)
        draft.replace(path)
    except OSError as error:
        fix = "free some space, or choose another path" if error.errno == errno.ENOSPC else "choose another path"
        raise InputError(f"cannot write {path}: {error.strerror}; {fix}") from error
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
