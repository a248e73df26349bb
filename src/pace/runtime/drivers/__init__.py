"""Finds a driver by its name."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from pace.core.registry import Registry
from pace.core.user_code import run_user_file
from pace.errors import InputError, UnsafeError, suggestion
from pace.runtime.driver import Driver


def _driver_class(found: Any) -> Callable[..., Driver]:
    if not inspect.isclass(found) or not all(hasattr(found, name) for name in ("read", "write", "close")):
        raise TypeError("it must be a class with the methods read, write and close")
    return cast(Callable[..., Driver], found)


DRIVERS = Registry("driver", _driver_class)


def make_driver(name: str, options: Mapping[str, str]) -> Driver:
    """`name` is that of an entry point, or FILE.py:CLASS. Only the operator names one: never a robot file or a bag."""
    file, _, attribute = name.rpartition(":")
    if name.endswith(".py"):
        raise InputError(f"the driver {name} names no class; write {name}:CLASS")
    try:
        if file.endswith(".py"):
            DRIVERS.add(name, _defined_in(Path(file), attribute))
        return DRIVERS.find(name)(**options)
    except (InputError, UnsafeError):
        raise
    except (Exception, SystemExit) as error:  # the user's own code can fail in any way
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"the driver {name} does not start ({cause}); check it, and its options") from error


def _defined_in(file: Path, name: str) -> Any:
    defined = run_user_file(file)
    if name not in defined:
        classes = [key for key, value in defined.items() if inspect.isclass(value)]
        raise InputError(f"{file} has no class {name}; {suggestion(name, classes)}")
    return defined[name]
