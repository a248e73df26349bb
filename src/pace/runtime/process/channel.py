"""`Channel`: messages between two of a run's processes. Sending never blocks, whatever the other one does."""

import pickle
import select
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import environ, pathsep
from typing import Any

_LENGTH = struct.Struct("!I")


def encoded(message: Any) -> bytes:
    """Pickle is safe here: the socket has no address, and only a process's own children inherit it."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._unsent, self._unread = connection, bytearray(), bytearray()
        self._held: list[Any] = []  # received, and not yet handed over
        self.is_open = True  # until all that the other end sent has been received, and it has closed or died
        connection.setblocking(False)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, message: Any) -> None:
        self._unsent += encoded(message)
        self._push()

    def offer(self, data: bytes, backlog: int) -> None:
        """Send an `encoded` message, unless over `backlog` bytes are still waiting for the other end."""
        self._push()
        if len(self._unsent) <= backlog:
            self._unsent += data
            self._push()

    def receive(self, timeout: float = 0.0) -> list[Any]:
        """All messages that wait. If there are none, it waits for up to `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not (messages := self._pull()) and self.is_open and (left := deadline - time.monotonic()) > 0:
            select.select([self], [self] if self._unsent else [], [], left)
            self._push()
        return messages

    def receive_one(self, timeout: float = 3600.0) -> Any:
        """The next message, or None."""
        first, *self._held = self.receive(timeout) or [None]
        return first

    def close(self, timeout: float = 0.0) -> None:
        """The other end gets up to `timeout` seconds to take what is unsent."""
        deadline = time.monotonic() + timeout
        while self._unsent and (left := deadline - time.monotonic()) > 0:
            select.select([], [self], [], left)
            self._push()
        self._socket.close()

    def _push(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the other end has gone, which `receive` reports
            self._unsent.clear()

    def _pull(self) -> list[Any]:
        with suppress(BlockingIOError):
            while self.is_open:
                data = b""
                with suppress(ConnectionError):
                    data = self._socket.recv(2**16)
                self._unread += data
                self.is_open = bool(data)
        messages, self._held, unread = self._held, [], self._unread
        while len(unread) >= _LENGTH.size and len(unread) >= (end := _LENGTH.size + _LENGTH.unpack_from(unread)[0]):
            messages.append(pickle.loads(unread[_LENGTH.size : end]))
            del unread[:end]
        return messages


def spawn(job: Callable[..., None], others: Sequence[socket.socket] = ()) -> tuple[subprocess.Popen[bytes], Channel]:
    """Call `job` in a new Python, with a channel to this process and one for each of the `others`, which it takes.

    What it prints goes to stderr, because stdout is for results.
    """
    message, (ours, theirs) = encoded(job), socket.socketpair()
    descriptors = [connection.fileno() for connection in (theirs, *others)]
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "pace.runtime.process", *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        stdout=2,
        pass_fds=descriptors,
        start_new_session=True,
        env=environ | {"PYTHONPATH": pathsep.join(sys.path)},
    )
    for connection in (theirs, *others):
        connection.close()
    (channel := Channel(ours)).offer(message, backlog=0)
    return process, channel


def reap(process: subprocess.Popen[bytes], timeout: float) -> None:
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
