"""Keeps two launches off one robot. A claim is a name in the kernel, which ends with its process however that ends."""

import errno
import os
import socket
from hashlib import sha256


def claim(role: str, namespace: str) -> socket.socket | None:
    """It holds until the result is closed. None if another process has it, in this ROS domain and namespace.

    The name is that of an abstract Unix socket, which never listens. Like DDS, it belongs to one network namespace.
    """
    domain = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    name = sha256(f"{domain} {namespace.strip('/')} {role}".encode()).hexdigest()
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0pace {name}")
    except OSError as error:
        holder.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return holder
