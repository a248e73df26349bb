"""The 40 bytes of the remote control, which are all zero while it is off."""

import struct

import numpy as np

from pace.core.arrays import Floats

BUTTONS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F3", "A", "B", "X", "Y", "up", "right", "down", "left")
DEAD_ZONE = 0.1  # of a stick's travel
_STICKS = struct.Struct("<4x2f8xf")  # left x, right x and left y, from -1 to 1, positive to the right and up


def pressed(remote: bytes) -> list[str]:
    keys = int.from_bytes(remote[2:4], "little")
    return [name for bit, name in enumerate(BUTTONS) if keys >> bit & 1] if keys else []


def twist(remote: bytes) -> Floats | None:
    """vx, vy and wz. A stick at its end asks for 1 m/s or 1 rad/s, as in Unitree's own deployment code."""
    if not any(remote):
        return None
    left_x, right_x, left_y = _STICKS.unpack_from(remote)
    sticks = np.array([left_y, -left_x, -right_x])
    return np.asarray((sticks - sticks.clip(-DEAD_ZONE, DEAD_ZONE)) / (1 - DEAD_ZONE))
