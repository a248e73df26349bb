"""Joint targets for an excitation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pace import signals
from pace.arrays import Floats
from pace.robot import Robot

Signal = Literal["chirp", "steps", "sine"]

SINE_FREQUENCY = 1.0  # Hz
# Room kept to each limit, in amplitudes: a joint overshoots its target near resonance.
HEADROOM = 2.2
STEP_SIZE = 0.6  # of the amplitude; a step asks for more torque and speed than a sine does


@dataclass(frozen=True)
class Segment:
    """One signal at one setting of the gains. What is None comes from the robot file."""

    signal: Signal = "chirp"
    duration: float | None = None
    frequency: float | None = None  # Hz of a sine, or at the end of a chirp
    gain_scale: float = 1.0
    holdout: bool = False


def centre(robot: Robot, joints: Sequence[str]) -> Floats:
    """Each joint's posture, moved inward where the swing would come near a limit."""
    limits = robot.limits(joints)
    room = HEADROOM * np.abs(robot.column("amplitude", joints)) + limits.band
    room += robot.column("load", joints) / robot.column("trial_kp", joints)
    room = np.minimum(room, (limits.upper - limits.lower) / 2)
    return np.clip(robot.column("posture", joints), limits.lower + room, limits.upper - room)


def targets(robot: Robot, joints: Sequence[str], segment: Segment, time: Floats, seed: int) -> Floats:
    """The targets at these times after the segment's start, as `(time, joints)`."""
    settings = robot.excitation
    duration = segment.duration or settings.duration
    if segment.signal == "steps":
        # Twins step together, so that their sideways forces cancel.
        pairs = [min(name, robot.joint(name).mirror or name) for name in joints]
        _, channel = np.unique(pairs, return_inverse=True)
        wave = STEP_SIZE * signals.steps(time, duration, len(joints), seed)[:, channel]
    elif segment.signal == "sine":
        frequency = segment.frequency or SINE_FREQUENCY
        wave = signals.chirp(time, duration, frequency, frequency)[:, None]
    else:
        end = segment.frequency or settings.end_frequency
        wave = signals.chirp(time, duration, settings.start_frequency, end, settings.sweep)[:, None]
    return centre(robot, joints) + robot.column("amplitude", joints) * wave
