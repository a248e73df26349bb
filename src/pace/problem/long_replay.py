"""One long open-loop replay, made of parts that run side by side."""

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import Values
from pace.core.arrays import Floats
from pace.problem.resample import Resampled
from pace.sim.model import MountedModel
from pace.sim.replay import InitialState, replay

MIN_PART, LEAD_IN, OVERLAP = 15.0, 5.0, 0.25  # s
MAX_ROWS = 48  # with more, a batch gains little more
JOINED = 1e-5  # rad


def long_replay(
    mounted: MountedModel,
    resampled: Resampled,
    values: Values,
    delay_position: DelayPosition,
    initial: InitialState,
    ticks: int,
    workers: int,
) -> Floats:
    """As `replay`, from an `initial` state with no history.

    A joint under a PD law forgets its state. So a part that starts early, from the measurements, runs into the one
    before it. A row in which some part fails to do that is replayed in one piece.
    """
    rows, tick = len(initial.tick), mounted.simulation.tick
    lead, overlap = round(LEAD_IN / tick), round(OVERLAP / tick)
    if (parts := min(int(ticks * tick / MIN_PART), MAX_ROWS // rows)) < 3:
        return replay(mounted, resampled.commands, values, delay_position, initial, ticks, workers)
    stride = -(-(ticks - lead) // parts)
    starts = np.minimum(initial.tick[:, None] + stride * np.arange(parts), len(resampled.measured) - 1)
    position, velocity = resampled.measured[starts], np.zeros((rows, parts, len(mounted.joints)))
    position[:, 0], velocity[:, 0] = initial.position[:, -1], initial.velocity[:, -1]
    each_part = InitialState.afresh(
        starts.ravel(), *(state.reshape(rows * parts, -1) for state in (position, velocity))
    )
    repeated = {name: np.repeat(value, parts, axis=0) for name, value in values.items()}
    found = replay(mounted, resampled.commands, repeated, delay_position, each_part, lead + stride, workers)
    found = found.reshape(rows, parts, lead + stride, -1)
    readings = np.concatenate([found[:, 0, :lead], *found[:, :, lead:].swapaxes(0, 1)], axis=1)[:, :ticks]
    gaps = np.abs(found[:, :-1, -overlap:] - found[:, 1:, lead - overlap : lead]).max(axis=(1, 2, 3))
    if len(apart := np.flatnonzero(~(gaps < JOINED))):
        own = {name: value[apart] for name, value in values.items()}
        readings[apart] = replay(mounted, resampled.commands, own, delay_position, initial.rows(apart), ticks, workers)
    return readings
