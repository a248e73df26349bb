"""Lays segments end to end on a simulation's ticks."""

from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import InputError
from pace.excite.plan import Segment, player
from pace.problem.resample import MAX_TICKS
from pace.robot import Robot
from pace.sim.model import MountedModel
from pace.sim.replay import CommandSequence

SETTLING = 1.5  # s at the centre before the signal starts, in which the limbs sag to rest


def check_segments(robot: Robot, segments: Sequence[Segment], seed: int) -> None:
    if seed < 0:
        raise InputError(f"`seed` is {seed}; give 0 or more")
    fastest = robot.excitation.rate / 4
    for segment in segments:
        if segment.duration is not None and not 1 <= segment.duration <= 3600:
            raise InputError(f"`duration` is {segment.duration:g}; give 1 to 3600 seconds")
        if segment.frequency is not None and not 0 < segment.frequency <= fastest:
            raise InputError(f"`frequency` is {segment.frequency:g}; give more than 0 and at most {fastest:g} Hz")


def lay_out(
    robot: Robot, mounted: MountedModel, segments: Sequence[Segment], kp: Floats, kd: Floats, seed: int
) -> tuple[CommandSequence, Mask]:
    """The commands at each tick, settling time included, and which ticks are held out."""
    check_segments(robot, segments, seed)
    tick = mounted.simulation.tick
    counts = [round((segment.duration or robot.excitation.duration) / tick) for segment in segments]
    if sum(counts) > MAX_TICKS:
        raise InputError(f"that is more than {MAX_TICKS:,} steps; lower `duration` or `servo_rate`")
    settling = round(SETTLING / tick)
    clocks: list[Floats] = [tick * np.arange(count, dtype=float) for count in counts]
    clocks[0] = np.concatenate([np.zeros(settling), clocks[0]])
    counts[0] += settling
    target = np.concatenate(
        [
            player(robot, mounted.joints, segment, seed + index)(clock)
            for index, (segment, clock) in enumerate(zip(segments, clocks, strict=True))
        ]
    )
    scale = np.repeat([segment.gain_scale for segment in segments], counts)[:, None]
    return CommandSequence(target, scale * kp, scale * kd), np.repeat([segment.holdout for segment in segments], counts)
