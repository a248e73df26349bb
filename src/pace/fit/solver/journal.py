"""Remembers every evaluation of a search, so that a stopped search resumes where it was.

The search is deterministic. Run again, it asks the same questions, finds the answers here, and so
reaches the same result as one that was never stopped.
"""

import hashlib
import io
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from pace.core.arrays import Floats
from pace.core.outputs import set_aside

FORMAT_VERSION = 1
_FLUSH_SECONDS = 2.0


def fingerprint(*parts: object) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.digest()


def _is_journal(path: Path) -> bool:
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return {name for (name,) in database.execute("SELECT tbl_name FROM sqlite_master")} <= {"answers"}
    return False


class Journal:
    """Only a cache: if it cannot be written, the search computes what it needs. Any other file there is set aside."""

    def __init__(self, path: Path | None) -> None:
        if path and path.is_file() and not _is_journal(path):
            set_aside([path])
        self._path = path
        self._resuming = path is not None and path.is_file()
        self._pending: list[tuple[bytes, bytes]] = []
        self._flushed = time.monotonic()

    def recall(self, question: Callable[[], bytes], compute: Callable[[], Floats]) -> Floats:
        if self._path is None:
            return compute()
        key = question()
        if self._resuming:
            with (
                suppress(sqlite3.Error, ValueError, EOFError),
                closing(sqlite3.connect(self._path)) as database,
            ):
                for (stored,) in database.execute("SELECT answer FROM answers WHERE question = ?", (key,)):
                    return np.asarray(np.load(io.BytesIO(stored), allow_pickle=False))
        answer, buffer = compute(), io.BytesIO()
        np.save(buffer, answer)
        self._pending.append((key, buffer.getvalue()))
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self.flush()
        return answer

    def flush(self) -> None:
        if self._path is None or not self._pending:
            return
        with suppress(sqlite3.Error, OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path)) as database, database:
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                database.execute("CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, answer BLOB)")
                database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", self._pending)
        self._pending, self._flushed = [], time.monotonic()

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)
