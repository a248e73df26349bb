"""An operator's terminal: a real pty with an interactive bash on it, so that job control is the real one too."""

import fcntl
import os
import pty
import shlex
import termios
import threading
from contextlib import suppress
from pathlib import Path

XTERM, TMUX = b"\x1b[>41;379;0c", b"\x1b[>84;0;0c"  # what each says when it is asked who it is


class Shell:
    """`identity` is the emulator's answer to a query. Set it to nothing for a connection that has been lost."""

    def __init__(self, stage, identity=XTERM):
        self.identity = identity
        self._keyboard, terminal = pty.openpty()
        self.process = stage.start(
            *("bash", "--norc", "--noprofile", "--noediting", "+o", "history", "-i"),
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env=dict.fromkeys(("TMUX", "STY", "ZELLIJ"), ""),
        )
        self.process.close, self._open = self.hang_up, True
        os.close(terminal)
        os.set_blocking(self._keyboard, False)
        self._closing = threading.Event()
        self._emulator = threading.Thread(target=self._emulate, daemon=True)
        self._emulator.start()

    def _emulate(self):
        while not self._closing.wait(0.01):
            with suppress(OSError), self.process.log.open("ab") as log:
                shown = os.read(self._keyboard, 65536)
                self.type(self.identity * shown.count(b"\x1b[>c"))
                log.write(shown.replace(b"\x1b[>c", b""))

    @property
    def output(self):
        return self.process.output

    def run(self, command, then=""):
        self.type(f"{shlex.join(map(str, command))}{then and '; '}{then}\n".encode())
        return self

    def type(self, keys):
        os.write(self._keyboard, keys)

    @property
    def job(self):
        """The process group in the foreground."""
        return os.tcgetpgrp(self._keyboard)

    def hang_up(self):
        if self._open:
            self._open = False
            self._closing.set()
            self._emulator.join()
            os.close(self._keyboard)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False
