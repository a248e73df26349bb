"""A loop that rings by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pace.core.arrays import Floats
from pace.fit.diagnose.hypothesis import GROSS, PRICE, Context, Hypothesis, sizes
from pace.fit.diagnose.stretches import Contact
from pace.fit.inverse_dynamics import MIN_MISFIT

WINDOW = 1.0  # s
SLOWEST = 3.0  # Hz
MIN_AMPLITUDE = 0.005  # rad; a fifth of it will do on a heavy limb, where that takes much torque
UNASKED = 5.0  # times the target's amplitude near that frequency
BEAT, NOTICED = 0.4, 0.02  # of that travel; of the largest amplitude, below which none counts for the speed
STEADY, LASTING = 0.2, 0.4  # within this share of one frequency, for this share of the time


@dataclass(frozen=True, eq=False)
class Oscillation(Hypothesis):
    code, exact = "oscillation", True

    frequency: Floats  # on each of its joints
    amplitude: Floats

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        resampled, tick = context.problem.resampled, context.problem.mounted.simulation.tick
        length = round(WINDOW / tick)
        pieces = [slice(piece.begin, piece.end) for piece in resampled.pieces if piece.end - piece.begin >= length]
        if not pieces:
            return
        moved, asked = (_spectra(signal, pieces, length) for signal in (resampled.measured, resampled.commands.target))
        near = sliding_window_view(np.pad(asked.max(axis=1), [(0, 0), (2, 2)]), 5, axis=-1).max(axis=-1)[:, None]
        frequencies = np.fft.rfftfreq(length, tick)
        unasked = moved * (moved > UNASKED * near) * (frequencies >= SLOWEST)
        amplitude, peak = unasked.max(axis=-1), frequencies[unasked.argmax(axis=-1)]
        # Readings that come at another rate than the log's rows are older and fresher in turn. That beat grows with
        # the speed, and cannot pass what the joint travels in a row.
        speed = np.linalg.norm(
            (moved - unasked) * 2 * np.pi * frequencies * (moved > NOTICED * moved.max(axis=-1, keepdims=True)), axis=-1
        )
        amplitude *= amplitude > BEAT * speed * max(recording.period for recording in context.problem.recordings)
        least = np.where(context.stated.misfit > 5 * GROSS, MIN_AMPLITUDE / 5, MIN_AMPLITUDE)
        found, least = {}, least * context.problem.robot.column("unit_scale", context.joints)
        for column, ringing in enumerate((amplitude > least).T):
            usual = np.median(peak[ringing, column]) if ringing.any() else 0
            steady = ringing & (np.abs(peak[:, column] - usual) < STEADY * usual)
            if steady.mean() > LASTING and steady.sum() > 0.7 * ringing.sum():
                found[column] = usual, np.median(amplitude[steady, column])
        for limb in context.problem.mounted.limbs:  # the loudest shakes the others
            loudest = max((found[column][1] for column in limb if column in found), default=0)
            found = {column: peak for column, peak in found.items() if column not in limb or peak[1] > loudest / 2}
        if found:
            columns = np.isin(np.arange(len(context.joints)), list(found))
            misfit = np.where(columns, MIN_MISFIT, context.stated.misfit)
            yield cls(context, columns, misfit, PRICE, *np.transpose(list(found.values())))

    def beside(self, others: Sequence[Hypothesis]) -> Self | None:
        """A limb that bounces on a stop rings too."""
        stops = (other.touched for other in others if isinstance(other, Contact) and not other.throughout.any())
        return None if any((self.columns <= limbs).all() for limbs in stops) else self

    def claim(self) -> str:
        return (
            f"The loop of {self.subject} rings by itself, at {sizes(self.frequency, ' Hz')} and by "
            f"{sizes(self.amplitude * 1e3, ' mrad')}, which no target asks for. No open-loop replay can follow that."
        )

    def advice(self) -> str:
        return "Lower the gains until it stops, kd first if the ringing is fast, and record again."


def _spectra(signal: Floats, pieces: list[slice], length: int) -> Floats:
    """Amplitudes, as `(windows, joints, frequencies)`."""
    stride = max(length, len(signal) // 60)
    windows = np.concatenate([sliding_window_view(signal[piece], length, axis=0)[::stride] for piece in pieces])
    tapered = (windows - windows.mean(axis=-1, keepdims=True)) * np.hanning(length)
    return np.asarray(4 * np.abs(np.fft.rfft(tapered)) / length)
