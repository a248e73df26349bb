"""The operator's terminal as an emergency stop: its keys, and whether a key would be heard at all."""

import math
import os
import re
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

QUERY_PERIOD = 0.25  # s
SILENCE = 1.5  # s without a sign from the operator's side, after which nobody is taken to be there
ANSWER_TIME = 0.04  # s in which the rest of a terminal's answer arrives; an Escape that stays alone is a key
_QUERY = b"\x1b[>c"  # secondary device attributes
_ANSWER = re.compile(rb"\x1b\[[>?]([\d;]*)c")
_PART_OF_ANSWER = re.compile(rb"\x1b(\[([>?][\d;]*)?)?$")
# tmux, screen and mosh answer by themselves, whether or not anyone is connected to them.
_MULTIPLEXERS, _MULTIPLEXER_VARIABLES = (b"84;", b"83;", b"1;10;"), ("TMUX", "STY", "ZELLIJ")
_DISABLED = b"\0"


@dataclass(frozen=True)
class Keys:
    enter: bool = False
    stop: str = ""  # why the robot must stop


class Terminal:
    """Times are steady seconds."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._modes = descriptor, termios.tcgetattr(descriptor)
        self._queried_at = self._heard_at = self._unread_since = -math.inf
        self._unread, self._answers = b"", False

    def query(self, now: float) -> None:
        """Ask the terminal to identify itself. The answer takes the way that a key would."""
        if now - self._queried_at >= QUERY_PERIOD:
            self._queried_at = now
            with suppress(OSError):
                os.write(self._descriptor, _QUERY)

    def is_attended(self, now: float) -> bool:
        return now - self._heard_at <= SILENCE

    def read(self, now: float, tab_is_sign: bool) -> Keys:
        """What was typed since the last call. If `tab_is_sign`, Tab stands in for an answer that does not come."""
        try:
            if os.tcgetpgrp(self._descriptor) != os.getpgrp() or termios.tcgetattr(self._descriptor) != self._modes:
                return Keys(stop="another program has taken the terminal")
            typed = os.read(self._descriptor, 1024)
        except BlockingIOError:
            return self._parse(now, b"", tab_is_sign)
        except (OSError, termios.error):
            typed = b""
        return self._parse(now, typed, tab_is_sign) if typed else Keys(stop="the terminal has hung up")

    def _parse(self, now: float, typed: bytes, tab_is_sign: bool) -> Keys:
        if not self._unread:
            self._unread_since = now
        typed, self._unread = self._unread + typed, b""
        for identity in _ANSWER.findall(typed):
            if not identity.startswith(_MULTIPLEXERS) and not any(map(os.environ.get, _MULTIPLEXER_VARIABLES)):
                self._heard_at, self._answers = now, True
        typed = _ANSWER.sub(b"", typed)
        if (part := _PART_OF_ANSWER.search(typed)) and now - self._unread_since < ANSWER_TIME:
            typed, self._unread = typed[: part.start()], part[0]
        if typed.strip(b"\r\n\t" if tab_is_sign and not self._answers else b"\r\n"):
            return Keys(stop="a key was pressed")
        if typed:
            self._heard_at = now
        return Keys(enter=bool(typed.strip(b"\t")))


@contextmanager
def open_terminal() -> Iterator[Terminal | None]:
    """None if this job has no terminal, or is in its background. `ros2 launch` gives its nodes no stdin.

    Every key but Ctrl-C arrives as a key, so that Ctrl-Z, Ctrl-\\ and Ctrl-S stop the robot like any other.
    """
    try:
        descriptor = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        before = termios.tcgetattr(descriptor) if os.tcgetpgrp(descriptor) == os.getpgrp() else None
    except OSError:
        before = None
    if before is None:
        yield None
        return
    inputs, outputs, controls, local, *speeds, characters = termios.tcgetattr(descriptor)
    characters[termios.VSUSP] = characters[termios.VQUIT] = _DISABLED
    characters[termios.VMIN], characters[termios.VTIME] = 1, 0
    local &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
    termios.tcsetattr(
        descriptor, termios.TCSAFLUSH, [inputs & ~termios.IXON, outputs, controls, local, *speeds, characters]
    )
    try:
        yield Terminal(descriptor)
    finally:
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(descriptor) == os.getpgrp():  # otherwise its modes are the shell's by now
                termios.tcflush(descriptor, termios.TCIFLUSH)
                termios.tcsetattr(descriptor, termios.TCSANOW, before)
