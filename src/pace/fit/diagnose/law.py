"""Parts of a drive's control law that its log does not show."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.core.advice import argument
from pace.core.arrays import Floats, interpolate, latest
from pace.dynamics import Corrections
from pace.fit.diagnose.body import with_gravity
from pace.fit.diagnose.hypothesis import PRICE, Context, Correction, Hypothesis, sizes
from pace.fit.inverse_dynamics import EARLINESS, OFFSET
from pace.record.recording import Commands


@dataclass(frozen=True, eq=False)
class _Unlogged(Hypothesis):
    """It has no size. Yet it is not `exact`: a spring, or a link's centre of mass, can look much like it."""

    corrected = "With that"

    @property
    def is_specific(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class VelocityTarget(_Unlogged):
    code = "velocity_target"

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        signals, problem = context.regression.signals, context.problem
        if problem.resampled.commands.target_velocity is None and signals.kd.any():
            tick = problem.mounted.simulation.tick
            sample = max(1, round(problem.recordings[0].period / tick))  # as ``velocity_target`` takes it
            after, before = (np.roll(signals.target, shift, axis=-1) for shift in (-sample, sample))
            aim = np.pad((after - before)[..., sample:-sample], [(0, 0), (0, 0), (sample, sample)], "edge")
            aim /= 2 * sample * tick
            pushes = np.abs(signals.kd * aim)
            if pushes[pushes > signals.effort].sum() > pushes.sum() / 2:  # no program sends the spikes of steps
                return
            solution = context.regression.driven_by(replace(signals, aim=aim)).solve()
            yield cls(context, signals.kd.max(axis=(1, 2)) > 0, solution.misfit, PRICE)

    def correction(self) -> Correction:
        return Correction(Corrections(velocity_target=True))

    def claim(self) -> str:
        return "The drives got the target's derivative as a velocity target, and the log does not show it."

    def advice(self) -> str:
        return "Check what the program sends, and what the drives make of it."

    def arguments(self) -> list[str]:
        return [argument("velocity_target", True)]


@dataclass(frozen=True, eq=False)
class GravityCompensation(_Unlogged):
    code = "gravity_compensation"

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        if context.is_clamped and not any(recording.payload for recording in context.problem.recordings):
            solution = context.regression.solve(with_gravity(context.regression, np.zeros(3)))
            yield cls(context, np.ones(len(context.joints), dtype=bool), solution.misfit, PRICE)

    def correction(self) -> Correction:
        return Correction(Corrections(gravity_compensation=True))

    def claim(self) -> str:
        return "The drives carried the links' weight by themselves, and the log does not show it."

    def advice(self) -> str:
        return "Look for gravity compensation in the controller, and best record again without it."

    def arguments(self) -> list[str]:
        return [argument("gravity_compensation", True)]


@dataclass(frozen=True, eq=False)
class IntegralGain(Hypothesis):
    code, corrected = "integral_gain", "With it"
    MAX_PIECES = 12

    ki: Floats  # on every joint, N m/(rad s)
    start: Floats  # (pieces, joints) the torque that the integrator held when each began
    lag: Floats  # (joints,) s

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        regression, pieces = context.regression, context.problem.resampled.pieces
        if len(pieces) > cls.MAX_PIECES:
            return
        ridge, known = regression.ridge.copy(), regression.ridge.shape[1]
        ridge[:, OFFSET] = 1e6  # each piece gets an offset of its own, at no cost
        regression = replace(regression, ridge=ridge)
        for number in range(len(pieces)):
            regression = regression.with_regressor(
                np.broadcast_to(-1.0 * (regression.piece == number), regression.links.shape)
            )
        without = solution = regression.solve()
        for _ in range(2):
            lag = (solution.lag - solution.values[:, EARLINESS]).clip(0)
            integral = regression.windows.of_signal(_integral(context, lag))
            solution = regression.with_regressor(-integral, positive=True).solve()
        columns = np.log(without.misfit / solution.misfit) > 2 * PRICE
        if columns.any():
            ki, start = solution.values[:, -1] * columns, solution.values[:, known:-1].T * columns
            misfit = np.where(columns, solution.misfit, context.stated.misfit)
            yield cls(context, columns, misfit, 2 * PRICE * columns.sum(), ki, start, lag)

    def correction(self) -> Correction:
        """The torque that the measured error would have built up is replayed as a shift of the target."""
        problem, torque = self.context.problem, self.ki * _integral(self.context, self.lag)
        shifts, tick = [0 * recording.target for recording in problem.recordings], problem.mounted.simulation.tick
        for piece, start in zip(problem.resampled.pieces, self.start, strict=True):
            here, ticks = slice(piece.begin, piece.end), np.arange(piece.end - piece.begin, dtype=float)
            shift = (torque[here] + start) / problem.resampled.commands.kp[here].clip(1e-9)
            # A target is held for a sample, and then delayed. The integrator's torque is neither.
            read_at = piece.sample_ticks + (np.median(self.lag) + problem.recordings[piece.recording].period / 2) / tick
            shifts[piece.recording][piece.rows] = interpolate(read_at, ticks, shift[:, piece.columns])
        recordings = []
        for recording, shift in zip(problem.recordings, shifts, strict=True):
            if sent := recording.commands:
                sent = Commands(sent.time, sent.target + shift[latest(sent.time, recording.time)])
            recordings.append(replace(recording, target=recording.target + shift, commands=sent))
        return Correction(recordings=recordings)

    def claim(self) -> str:
        return f"The drive of {self.subject} has an integral gain, of about {sizes(self.ki[self.columns])} N m/(rad s)."

    def advice(self) -> str:
        return "A policy is trained on a PD law. Set the integral gain to zero, record again, and leave it at zero."


def _integral(context: Context, lag: Floats) -> Floats:
    """Of the tracking error as a drive sees it that gets its target `lag` late, from the start of each piece."""
    resampled, tick = context.problem.resampled, context.problem.mounted.simulation.tick
    found = np.zeros_like(resampled.measured)
    for piece in resampled.pieces:
        target, position = (
            signal[piece.begin : piece.end] for signal in (resampled.commands.target, resampled.measured)
        )
        error = target - position
        found[piece.begin : piece.end] = tick * (error.cumsum(axis=0) - error / 2) - lag * (target - target[0])
    return found
