"""The error that a simulation's step leaves, where the simulation is right only to second order."""

from collections.abc import Sequence

import numpy as np

from pace.arrays import smoothed
from pace.dynamics import Simulation
from pace.record.recording import Recording

SHARE = 0.15  # of the joints' acceleration times the step's square
MOST = 2e-4  # rad; with more, a delay on the command may pass for one on the torque
SMOOTHING = 0.006  # s to either side


def step_error(recordings: Sequence[Recording], step: float) -> float:
    """In rad RMS, on the samples that are fitted."""
    squares = []
    for each in recordings:
        position = smoothed(each.position, max(1, round(SMOOTHING / each.period)))
        acceleration = np.diff(position, 2, axis=0)[(each.trusted & ~each.holdout)[1:-1]] / each.period**2
        squares.append(acceleration.ravel() ** 2)
    every = np.concatenate(squares)
    # A jump behind a gap is no acceleration.
    return SHARE * step**2 * float(np.sqrt(every.clip(max=np.quantile(every, 0.99)).mean())) if len(every) else 0.0


def fine_enough(simulation: Simulation, recordings: Sequence[Recording]) -> Simulation:
    """With half the step, for a fast drive under a motion that is fast for its log."""
    coarse = simulation.is_midpoint and step_error(recordings, simulation.step) > MOST
    return simulation.model_copy(update={"step": simulation.step / 2}) if coarse else simulation
