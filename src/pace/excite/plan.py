"""Joint targets for an excitation."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np

from pace.core import signals
from pace.core.arrays import Floats
from pace.errors import InputError
from pace.excite.pendulum import quiet_shares
from pace.robot import Robot
from pace.robot.centre import centre
from pace.robot.ropes import carrying_joints

Signal = Literal["chirp", "steps", "sine", "designed"]

SINE_FREQUENCY = 1.0  # Hz
STEP_SIZE = 0.6  # of the amplitude; a step asks for more torque and speed than a sine does
HOLDOUT_DURATION = 8.0  # s
OTHER_GAINS = 1.5
MAX_SCALE = 10.0
MIN_TRACKING_LIMIT = 0.35  # rad
TRACKING_TIME = 0.3  # s; shorter than the controller's, so that a run stops itself before the controller must


@dataclass(frozen=True)
class Tone:
    seconds: float
    frequency: float
    shares: tuple[float, ...]  # of each excited joint's amplitude


@dataclass(frozen=True)
class Segment:
    """One signal at one setting of the gains. What is None comes from the robot file."""

    signal: Signal = "chirp"
    duration: float | None = None  # s
    frequency: float | None = None  # Hz of a sine, at the end of a chirp, or at most in a design
    gain_scale: float = 1.0  # multiplies kp and kd
    holdout: bool = False  # its samples only validate
    tones: tuple[Tone, ...] = ()  # of a designed signal: see `design.py`
    share: float = 1.0  # of the amplitude, about the same centre


def standard_run(robot: Robot, other_gains: bool = True, signal: Signal = "chirp") -> list[Segment]:
    """The signal, then steps. Where the drives take gains, the steps have other ones, and their first part is fitted.

    At one set of gains, a joint's damping and armature cannot be told from its drive's kd and lags.
    """
    seconds = min(HOLDOUT_DURATION, max(robot.excitation.duration / 2, 2))
    if not other_gains:
        return [Segment(signal), Segment("steps", seconds, holdout=True)]
    fitted = Segment("steps", max(seconds / 2, 2), gain_scale=OTHER_GAINS)
    return [Segment(signal), fitted, replace(fitted, duration=seconds, holdout=True)]


def scaled(robot: Robot, scale: float) -> Robot:
    """The robot with every amplitude multiplied by `scale`."""
    if not 0 < scale <= MAX_SCALE:
        raise InputError(f"the scale is {scale:g}; give more than 0 and at most {MAX_SCALE:g}, such as 0.3")
    return replace(robot, joints=tuple(replace(joint, amplitude=scale * joint.amplitude) for joint in robot.joints))


def chosen_joints(robot: Robot, joints: Sequence[str] | None) -> list[str]:
    """The joints to excite: by default, every driven one that a fit can use."""
    carrying = carrying_joints(robot)
    names = list(joints or (name for name in robot.driven if name not in carrying))
    if not names or len(set(names)) < len(names):
        raise InputError("name each joint to excite once, with `joints` or in the robot file")
    for name in names:
        if robot.joint(name).passive:
            raise InputError(f"joint '{name}' has no drive; leave it out, or set `passive: false` in a robot file")
    return names


def tracking_limit(robot: Robot, joints: Sequence[str]) -> Floats:
    """How far from its target each joint may stay in an excitation."""
    unit_scale, amplitude, load, kp = (
        robot.column(name, joints) for name in ("unit_scale", "amplitude", "load", "effective_kp")
    )
    return np.asarray(np.maximum(MIN_TRACKING_LIMIT * unit_scale, 3 * np.abs(amplitude)) + load / kp)


def player(robot: Robot, joints: Sequence[str], segment: Segment, seed: int) -> Callable[[Floats], Floats]:
    """A function from times after the segment's start to targets, as `(time, joints)`."""
    settings, middle, amplitude = robot.excitation, centre(robot, joints), robot.column("amplitude", joints)
    duration = segment.duration or settings.duration
    # Twins step together, so that their sideways forces cancel.
    _, channel = np.unique([min(name, robot.joint(name).mirror or name) for name in joints], return_inverse=True)

    quiet = np.ones_like if segment.signal in ("steps", "designed") else quiet_shares(robot, joints)

    def wave(time: Floats) -> Floats:
        if segment.signal == "steps":
            return STEP_SIZE * signals.steps(time, duration, len(joints), seed)[:, channel]
        if segment.signal == "designed":
            seconds, frequencies, shares = (
                np.array(column) for column in zip(*map(astuple, segment.tones), strict=True)
            )
            return np.asarray(signals.tones(time, seconds, frequencies) @ shares)
        if segment.signal == "sine":
            frequency = segment.frequency or SINE_FREQUENCY
            sweep = duration, frequency, frequency, settings.sweep
        else:
            sweep = duration, settings.start_frequency, segment.frequency or settings.end_frequency, settings.sweep
        return (quiet(signals.chirp_frequency(time, *sweep)) * signals.chirp(time, *sweep))[:, None]

    return lambda time: middle + segment.share * amplitude * wave(time)
