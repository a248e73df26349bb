"""A child of `spawn`. Its arguments are the descriptors of its channels."""

import os
import socket
import sys

from pace.runtime.process.channel import Channel


def main() -> None:
    parent, *others = (Channel(socket.socket(fileno=int(descriptor))) for descriptor in sys.argv[1:])
    for channel in (parent, *others):
        os.set_inheritable(channel.fileno(), False)  # a program that the driver starts must not keep it open
    if job := parent.receive_one():
        job(parent, *others)
    sys.stdout.flush()
    os._exit(0)  # a thread that the driver has left running would keep the process alive


if __name__ == "__main__":
    main()
