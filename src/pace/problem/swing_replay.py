"""`SwingReplay`: replays each swing by itself, and fits the state that it starts from.

No encoder gives that state exactly, and a swing is too short to forget it. So the part of a swing's error that another
start would explain is taken out of its replay, and out of each column of its Jacobian.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import Values, in_effect, stacked
from pace.core.arrays import Floats, Ints, Mask
from pace.problem.match import Problem
from pace.problem.walk import Walk
from pace.sim.link_slopes import LimbSlopes, LinkSlopes
from pace.sim.replay import CommandSequence, InitialState, history_ticks, replay
from pace.sim.sensitivity import ReplayedWindows

START_RIDGE = (1e-2, 1e-4)  # the error in rad that is worth moving a start by 1 rad, and by 1 rad/s
BATCH_ELEMENTS = 60_000  # ticks times the square of the limb's joints; each term has that many slopes
WORST_ERROR = 1.0  # rad; what a diverged sample costs
SCUFFED = 2.5  # times the median error of a limb's swings


@dataclass(frozen=True)
class Batch:
    """Swings of one limb, and of like length."""

    limb: int
    swings: Ints  # their numbers
    begin: Ints
    end: Ints
    earliest: Ints  # the first tick of each one's piece
    samples: Ints  # (swings, samples) ticks after `begin`
    counted: Mask  # (swings, samples, the limb's joints); a shorter swing has fewer

    @property
    def length(self) -> int:
        return int((self.end - self.begin).max())

    def sampled(self, by_tick: Floats) -> Floats:
        """From `(ticks, swings, joints, columns)` to `(swings, samples × joints, columns)`."""
        rows = by_tick[self.samples, np.arange(len(self.swings))[:, None]] * self.counted[..., None]
        return np.asarray(rows.reshape(len(rows), -1, rows.shape[-1]), dtype=float)


@dataclass(frozen=True)
class SwingReplay:
    problem: Problem
    walk: Walk
    swings: Ints  # as in `Walk`
    links: dict[int, LinkSlopes]  # of each piece, by its first tick
    workers: int

    @classmethod
    def of(cls, problem: Problem, workers: int) -> "SwingReplay":
        """Of every swing."""
        assert problem.walk is not None
        walk, resampled = problem.walk, problem.resampled
        links = {
            piece.begin: LinkSlopes(
                walk.moved, resampled.measured, resampled.commands.imu, range(piece.begin, piece.end), problem.imu_guess
            )
            for piece in resampled.pieces
            if ((piece.begin <= walk.swings[:, 1]) & (walk.swings[:, 1] < piece.end)).any()
        }
        return cls(problem, walk, walk.swings, links, workers)

    def only(self, which: Mask) -> "SwingReplay":
        return replace(self, swings=self.swings[which])

    def replay(
        self, values: Values, delay_position: DelayPosition, reference: Floats, imu_error: Floats | float = 0.0
    ) -> Floats:
        """`reference`, with each swing replayed from near its state there. Both are `(ticks, joints)`."""
        trajectory, measured = reference.copy(), self.problem.resampled.measured
        for batch in self._batches:
            limb, mounted = self.walk.moved.limbs[batch.limb], self.walk.limb_models[batch.limb]
            own, commands = _of_limb(values, limb), self._commands[batch.limb]
            assert commands.imu is not None
            commands, tick = replace(commands, imu=commands.imu + imu_error), mounted.simulation.tick
            past = batch.begin[:, None] + np.arange(-history_ticks(own, mounted.simulation) - 1, 1)
            history = reference[np.maximum(past, batch.earliest[:, None])[..., None], limb]
            initial = InitialState(batch.begin, batch.earliest, history[:, 1:], np.diff(history, axis=1) / tick)
            rows = stacked([own] * len(batch.swings), len(limb))
            readings = replay(mounted, commands, rows, delay_position, initial, batch.length, self.workers)
            # The tick before a swing holds the velocity that it starts with.
            readings = np.concatenate([history[:, -2:-1], readings], axis=1).swapaxes(0, 1)
            ticks = batch.begin + np.arange(-1, batch.length)[:, None]
            inside, there = ticks < batch.end, measured.take(ticks, axis=0, mode="clip")[..., limb]
            readings = np.fmax(np.fmin(readings, there + WORST_ERROR), there - WORST_ERROR)
            trajectory[ticks[inside][:, None], limb] = readings[inside]

            by_start = self._slopes(batch, own, delay_position, trajectory, {})
            move = -_best_start(batch.sampled(by_start), batch.sampled((readings - there)[1:, ..., None]))
            position, velocity = np.split(move[..., 0], 2, axis=1)
            readings += np.concatenate([[position - tick * velocity], (by_start @ move)[..., 0]])
            trajectory[ticks[inside][:, None], limb] = readings[inside]
        return trajectory

    def settled(self, values: Values, delay_position: DelayPosition) -> Floats:
        """From the measurements. A measured velocity is too rough for one linear step to mend."""
        return self.replay(values, delay_position, self.replay(values, delay_position, self.problem.resampled.measured))

    def columns(
        self, values: Values, delay_position: DelayPosition, trajectory: Floats, steps: Values
    ) -> Iterator[tuple[Batch, Floats]]:
        """For each batch, `(swings, rows, columns)`: the slopes as in `ReplayedWindows`, and last the residual."""
        residual = trajectory - self.problem.resampled.measured
        for batch in self._batches:
            limb = self.walk.moved.limbs[batch.limb]
            own_steps = {name: step[limb] for name, step in steps.items()}
            slopes = batch.sampled(self._slopes(batch, _of_limb(values, limb), delay_position, trajectory, own_steps))
            by_value, by_start = np.split(slopes, [-2 * len(limb)], axis=-1)
            errors = residual.take(batch.begin + np.arange(batch.length)[:, None], axis=0, mode="clip")[..., limb, None]
            by_value -= by_start @ _best_start(by_start, by_value)
            yield batch, np.concatenate([by_value, batch.sampled(errors)], axis=-1)

    def errors(self, trajectory: Floats) -> Floats:
        """Each swing's, as an RMS."""
        resampled, limbs = self.problem.resampled, self.walk.moved.limbs
        squares = (trajectory - resampled.measured) ** 2
        spans = (np.s_[begin:end, limbs[limb]] for limb, begin, end in self.swings)
        return np.sqrt([squares[span][resampled.trusted[span]].mean() for span in spans])

    def scuffed(self, trajectory: Floats) -> Mask:
        """The swings whose error stands out from their limb's. The foot touched something, or the IMU missed a jolt."""
        errors, limbs = self.errors(trajectory), self.swings[:, 0]
        # A leg may drag in most of its swings.
        usual = {limb: min(np.median(errors[limbs == limb]), SCUFFED * np.median(errors)) for limb in set(limbs)}
        return np.asarray(errors > SCUFFED * np.array([usual[limb] for limb in limbs]))

    def badly_scuffed(self, trajectory: Floats) -> Mask:
        """Those that stand out even at a rough guess. A leg that is wrong in every swing keeps them all."""
        errors, limbs = self.errors(trajectory), self.swings[:, 0]
        return np.asarray(errors > SCUFFED**2 * np.array([np.median(errors[limbs == limb]) for limb in limbs]))

    def _slopes(
        self, batch: Batch, values: Values, delay_position: DelayPosition, trajectory: Floats, steps: Values
    ) -> Floats:
        windows = ReplayedWindows(
            self._commands[batch.limb],
            trajectory.take(self.walk.moved.limbs[batch.limb], axis=1),
            values,
            delay_position,
            [self._limb_slopes[batch.limb, first] for first in batch.earliest.tolist()],
            batch.earliest,
            batch.begin,
            batch.length,
        )
        with np.errstate(all="ignore"):
            ((_, slopes),) = windows.sensitivities(steps, by_start=True)
        return np.asarray(np.nan_to_num(slopes, copy=False).clip(-1e6, 1e6))

    @cached_property
    def _limb_slopes(self) -> dict[tuple[int, int], LimbSlopes]:
        return {
            (number, first): LimbSlopes(links, self.walk.limb_models[number], limb)
            for number, limb in enumerate(self.walk.moved.limbs)
            for first, links in self.links.items()
        }

    @cached_property
    def _commands(self) -> list[CommandSequence]:
        return [self.problem.resampled.commands.of_joints(limb) for limb in self.walk.moved.limbs]

    @cached_property
    def _batches(self) -> list[Batch]:
        batches, (limbs, begin, end) = [], self.swings.T
        for number, limb in enumerate(self.walk.moved.limbs):
            order = np.flatnonzero(limbs == number)
            order = order[np.argsort((begin - end)[order], kind="stable")]
            while len(order):
                lengths = (end - begin)[order]
                room = max(4, BATCH_ELEMENTS // (lengths[0] * len(limb) ** 2))
                count = min(np.count_nonzero(lengths > 0.5 * lengths[0]), room)
                batches.append(self._batch(number, order[:count]))
                order = order[count:]
        return batches

    def _batch(self, number: int, swings: Ints) -> Batch:
        (_, begin, end), firsts = self.swings[swings].T, np.array(sorted(self.links))
        ticks = begin[:, None] + np.arange((end - begin).max())
        trusted = self.problem.resampled.trusted.take(ticks, axis=0, mode="clip")[..., self.walk.moved.limbs[number]]
        trusted &= (ticks < end[:, None])[..., None]
        is_sample = trusted.any(axis=2)
        samples = np.argsort(~is_sample, axis=1, kind="stable")[:, : is_sample.sum(axis=1).max()]
        earliest = firsts[np.searchsorted(firsts, begin, side="right") - 1]
        return Batch(number, swings, begin, end, earliest, samples, np.take_along_axis(trusted, samples[..., None], 1))


def _of_limb(values: Values, limb: Ints) -> Values:
    return in_effect({name: value[limb] for name, value in values.items()})


def _best_start(by_start: Floats, errors: Floats) -> Floats:
    """The change of each swing's start that imitates each column of `errors` best."""
    transposed, ridge = by_start.swapaxes(1, 2), np.repeat(START_RIDGE, by_start.shape[-1] // 2) ** 2
    gram = transposed @ by_start
    return np.asarray(np.linalg.solve(gram * (1 + 1e-9 * np.eye(len(ridge))) + np.diag(ridge), transposed @ errors))
