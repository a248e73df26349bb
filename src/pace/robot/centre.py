"""The posture about which an excitation swings."""

from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.robot.robot import Robot

HEADROOM = 2.2  # amplitudes of room kept to each limit, since a joint overshoots its target near resonance


def centre(robot: Robot, joints: Sequence[str]) -> Floats:
    """Each joint's centre or else its posture, moved inward where the swing would come near a limit."""
    limits = robot.limits(joints)
    room = HEADROOM * np.abs(robot.column("amplitude", joints)) + limits.band
    room += robot.column("load", joints) / robot.column("effective_kp", joints)
    room = np.minimum(room, (limits.upper - limits.lower) / 2)
    stated = robot.column("centre", joints)
    return np.clip(
        np.where(np.isnan(stated), robot.column("posture", joints), stated), limits.lower + room, limits.upper - room
    )
