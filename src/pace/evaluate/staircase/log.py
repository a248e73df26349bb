"""`trials.jsonl`: the study on its first line, and then one line for each trial, undo and end. Lines are only added."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from pace.core.files import read_text, refuse_newer_format
from pace.core.outputs import locked
from pace.errors import InputError, explain
from pace.evaluate.staircase.study import FORMAT_VERSION, Study, Trial

NAME = "trials.jsonl"


@dataclass
class TrialLog:
    study: Study
    trials: list[Trial]
    ended: bool = False
    cut_off: bool = False  # a crash left half a line
    file: IO[bytes] | None = None

    def add(self, trial: Trial) -> None:
        self._write({"event": "trial", **vars(trial)})

    def undo(self) -> None:
        self._write({"event": "undo"})

    def end(self) -> None:
        self._write({"event": "end"})

    def _write(self, event: dict[str, Any]) -> None:
        assert self.file is not None
        self.file.write(json.dumps(event | {"time": time.strftime("%Y-%m-%dT%H:%M:%S%z")}).encode() + b"\n")
        self.file.flush()
        os.fsync(self.file)
        self.apply(event)

    def apply(self, event: dict[str, Any]) -> None:
        """Raises KeyError, IndexError or ValueError for a damaged event."""
        if event["event"] == "trial":
            known = event["policy"] in self.study.names and any(
                level.name == event["level"] for level in self.study.levels
            )
            if not known or not isinstance(event["success"], bool):
                raise ValueError(event)
            self.trials.append(Trial(event["level"], event["policy"], event["success"]))
        elif event["event"] == "undo":
            self.trials.pop()
        elif event["event"] == "end":
            self.ended = True
        else:
            raise ValueError(event)


def log_file(path: Path) -> Path:
    return path / NAME if path.is_dir() else path


def is_log(path: Path) -> bool:
    return path.is_dir() or read_text(path).lstrip().startswith("{")


def read_log(path: Path) -> TrialLog:
    path = log_file(path)
    head, *lines = read_text(path).split("\n")
    try:
        refuse_newer_format(path, content := json.loads(head), FORMAT_VERSION)
        log = TrialLog(Study.model_validate(content), [])
    except (json.JSONDecodeError, RecursionError, ValidationError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else "it is not JSON"
        raise InputError(f"line 1 of {path} is not a study ({cause}); give the log of `pace staircase run`") from error
    for number, line in enumerate(lines, start=2):
        try:
            if line.strip():
                log.apply(json.loads(line))
        except (KeyError, IndexError, TypeError, ValueError, RecursionError) as error:
            log.cut_off = number == len(lines) + 1
            if not log.cut_off:
                raise InputError(f"line {number} of {path} is damaged; correct or delete that line") from error
    return log


@contextmanager
def appending(path: Path) -> Iterator[TrialLog]:
    path = log_file(path)
    read_log(path)
    with locked(path), path.open("rb+") as file:
        log, content = read_log(path), file.read()
        if log.cut_off:
            file.truncate(file.seek(content.rfind(b"\n") + 1))
        elif not content.endswith(b"\n"):
            file.write(b"\n")
        log.file = file
        yield log
