"""Lets a job end at a moment of its own choice after Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt(on_interrupt: Callable[[], object], *other_signals: int) -> Iterator[None]:
    """Within it, Ctrl-C and the others only call `on_interrupt`. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.signal(number, lambda *_: on_interrupt()) for number in (signal.SIGINT, *other_signals)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def held_interrupt() -> Iterator[None]:
    """Ctrl-C takes effect at its end. It is for a library whose bare `except` would swallow that."""
    pressed = threading.Event()
    with deferred_interrupt(pressed.set):
        yield
    if pressed.is_set():
        signal.raise_signal(signal.SIGINT)
