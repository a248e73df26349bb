"""The error that a simulation's step leaves, where the simulation is not the very law that the drive ran."""

from collections.abc import Callable, Sequence

import numpy as np

from pace.core.arrays import Floats, moving_average, noise_level, smoothed
from pace.dynamics import Simulation
from pace.record.recording import Recording

SHARE = 0.15  # of the joints' acceleration times the step's square
CORIOLIS_SHARE = 0.08  # of the step, times the joints' speed and their distance from the middle of their motion
# The error that a step may leave, in rad: a share of the log's noise, so that it cannot pass for a term, but within
# these bounds. With more, a delay on the command may pass for one on the torque.
NOISE_SHARE, ALLOWED = 0.25, (3e-5, 2e-4)
MIN_STEP = 0.001  # s, of a step that is halved twice
STEP_ON_GROUND = 0.0027  # s; a policy's targets come in steps. Below this, the IMU's errors are the larger ones
IDLE = 0.5  # s to either side with one target. Idle joints would dilute the error, and they add nothing to a fit
SMOOTHING = 0.006  # s to either side


def step_error(recordings: Sequence[Recording], step: float) -> float:
    """In rad RMS, on the samples that are fitted."""
    return SHARE * step**2 * _rms(recordings, lambda position, period: np.diff(position, 2, axis=0) / period**2)


def coriolis_error(recordings: Sequence[Recording], step: float) -> float:
    """What a limb of several joints has on top: MuJoCo finds their Coriolis torques from speeds half a step old."""

    def swing(position: Floats, period: float) -> Floats:
        return np.asarray((position[2:] - position[:-2]) / (2 * period) * (position - position.mean(axis=0))[1:-1])

    return CORIOLIS_SHARE * step * _rms(recordings, swing)


def _rms(recordings: Sequence[Recording], of_motion: Callable[[Floats, float], Floats]) -> float:
    """`of_motion` takes smoothed positions and their period, and has a row for all but the first and the last."""
    squares = []
    for recording in recordings:
        position = smoothed(recording.position, max(1, round(SMOOTHING / recording.period)))
        changes = np.diff(recording.target, axis=0, prepend=recording.target[:1]) != 0
        is_driven = moving_average(changes.astype(float), round(IDLE / recording.period)) > 1e-9
        counted = is_driven & (recording.trusted & ~recording.holdout)[:, None]
        squares.append(of_motion(position, recording.period)[counted[1:-1]] ** 2)
    every = np.concatenate(squares)
    # A jump behind a gap is no motion.
    return float(np.sqrt(every.clip(max=np.quantile(every, 0.99)).mean())) if len(every) else 0.0


def fine_enough(simulation: Simulation, recordings: Sequence[Recording]) -> Simulation:
    """With a half or a quarter of the step, for a fast drive under a motion that is fast for its log."""
    fitted = [recording for recording in recordings if not recording.holdout.all()] or recordings
    noise = min(float(np.median(noise_level(recording.position))) for recording in fitted)
    made_at_this_step = all(recording.integrator for recording in recordings)
    if simulation.is_midpoint and all(recording.on_ground for recording in recordings):
        return simulation.model_copy(update={"step": simulation.step / np.ceil(simulation.step / STEP_ON_GROUND)})
    allowed = ALLOWED[1] if made_at_this_step else np.clip(NOISE_SHARE * noise, *ALLOWED)
    if not simulation.is_midpoint or (error := step_error(recordings, simulation.step)) <= allowed:
        return simulation
    twice = error / 4 > allowed and simulation.step / 4 > MIN_STEP and not made_at_this_step
    return simulation.model_copy(update={"step": simulation.step / (4 if twice else 2)})
