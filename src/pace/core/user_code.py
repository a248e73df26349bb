"""Runs a Python file that the user has named, and reports its failures as bad input."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pace.errors import InputError, UnsafeError


@contextmanager
def user_code(what: str) -> Iterator[None]:
    """`what` names the code, as in "the reward 'height'"."""
    try:
        yield
    except (InputError, UnsafeError):
        raise
    except (Exception, SystemExit) as error:  # the user's own code can fail in any way
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, SyntaxError) else f", at line {frame.lineno} of {Path(frame.filename).name}"
        raise InputError(f"{what} fails ({type(error).__name__}: {error}{place}); correct it") from error


def run_user_file(file: Path) -> dict[str, Any]:
    """Returns the names that it defines."""
    if not file.is_file():
        raise InputError(f"{file} does not exist; check the path")
    sys.path.append(str(file.resolve().parent))  # it may import the files beside it, as a script can
    with user_code(str(file)):
        return runpy.run_path(str(file))
