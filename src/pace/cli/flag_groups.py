"""Lets several commands share a group of flags, which reach each as one argument."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def with_flags(gather: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the flags of `gather` in place of its first parameter, which receives what that returns."""

    def decorate(command: Command) -> Command:
        flags, (first, *own) = inspect.signature(gather).parameters, inspect.signature(command).parameters.values()

        @functools.wraps(command)
        def run(**given: Any) -> None:
            gathered = gather(**{name: given.pop(name) for name in flags})
            command(**{first.name: gathered}, **given)

        run.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags.values())}
        return run

    return decorate
