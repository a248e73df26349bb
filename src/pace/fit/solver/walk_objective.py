"""`WalkObjective`: the error of a walk's swings, with that of any suspended recordings beside it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.core.arrays import Floats, Mask
from pace.fit.solver.journal import Journal
from pace.fit.solver.linear import Noise
from pace.fit.solver.objective import Evaluation, Objective
from pace.fit.solver.probes import probe_steps
from pace.fit.solver.replays import Cluster
from pace.fit.solver.space import SHARED, Space
from pace.fit.solver.windows import BLOCKS, Windows, cut_windows
from pace.problem.match import Problem
from pace.problem.swing_replay import SwingReplay

INDEPENDENT_ERRORS = 2  # of one joint in one swing, apart from white noise


class WalkObjective(Objective):
    # A long replay's error is mostly like no value's effect. A swing is too short for that.
    usual_pull = 1.0

    def __init__(
        self,
        problem: Problem,
        space: Space,
        workers: int,
        journal: Journal,
        on_replays: Callable[[float], None],
        cluster: Cluster | None,
        swings: SwingReplay,
    ) -> None:
        fitted, limbs = problem.resampled.fitted, problem.mounted.limbs
        self.swings = swings.only(np.array([fitted[begin, limbs[limb]].any() for limb, begin, _ in swings.swings]))
        self._on_ground, begins = swings.walk.on_ground, self.swings.swings[:, 1]
        self._blocks = np.argsort(np.argsort(begins)) * min(BLOCKS, len(begins) // 2) // len(begins)
        super().__init__(problem, space, workers, journal, on_replays, cluster)

    @cached_property
    def inverse_dynamics(self) -> None:
        """A swing is shorter than that regression's windows."""

    def cut(self, memory: float = 0.0) -> Windows:
        """The windows are those of the suspended recordings. The blocks are shared with the swings."""
        hung = replace(self.resampled, fitted=self.resampled.fitted & ~self._on_ground[:, None])
        windows = cut_windows(hung, self.tick, memory) if hung.fitted.any() else Windows.none(len(hung.fitted))
        for (_, begin, end), block in zip(self.swings.swings, self._blocks, strict=True):
            windows.block[begin:end] = block
        return windows

    def trajectory(self, vector: Floats, delay_position: DelayPosition, reference: Floats) -> Floats:
        trajectory = super().trajectory(vector, delay_position, reference) if len(self.windows) else self.measured
        start = np.where(self._on_ground[:, None], reference, trajectory)
        return self.swings.replay(self.space.values(vector), delay_position, start)

    def try_out(self, vector: Floats, delay_position: DelayPosition, reference: Floats) -> Evaluation:
        tried = super().try_out(vector, delay_position, reference)
        self._on_replays(np.count_nonzero(self.windows.block[self._on_ground] >= 0) / self.length)
        return replace(tried, noise=self._with_swings(tried.noise, self.residual(tried.trajectory)))

    def foreseen(self, present: Evaluation, error: float) -> Floats:
        """The swings' starts have been fitted, and are nearer to the truth than the measurements."""
        return np.where(self._on_ground[:, None], present.trajectory, super().foreseen(present, error))

    def weigh_imu_errors(self, vector: Floats, delay_position: DelayPosition) -> None:
        if any(recording.imu and not recording.on_ground for recording in self.problem.recordings):
            super().weigh_imu_errors(vector, delay_position)
        values, in_swing = self.space.values(vector), self.weight & self._on_ground[:, None]
        start = self.swings.replay(values, delay_position, self.measured)
        plain = self.swings.replay(values, delay_position, start)
        others = (self.swings.replay(values, delay_position, start, error) for error in self.problem.imu_errors)
        squares = sum((((other - plain) * in_swing) ** 2).sum(axis=0) for other in others)
        counts = self.weight.sum(axis=0)
        self.from_imu = (self.from_imu * (counts - in_swing.sum(axis=0)) + squares) / counts.clip(1)

    def further_grams(self, at: Evaluation, wanted: Mask) -> Floats:
        space, grams = self.space, super().further_grams(at, wanted)
        steps = space.values(probe_steps(space, at.vector))
        steps = {name: steps[name] for name in space.term[wanted]}
        for batch, rows in self.swings.columns(space.values(at.vector), at.delay_position, at.trajectory, steps):
            parameters = np.flatnonzero(space.of(steps) & np.isin(space.limb, (batch.limb, SHARED)))
            places = np.append((np.cumsum(wanted) - 1)[parameters[wanted[parameters]]], -1)
            rows, blocks = rows[..., np.append(wanted[parameters], True)], self._blocks[batch.swings]
            for block in np.unique(blocks):
                flat = rows[blocks == block].reshape(-1, len(places))
                grams[block][np.ix_(places, places)] += flat.T @ flat
        return grams

    def _with_swings(self, noise: Noise, residual: Floats) -> Noise:
        """A swing's fitted start makes its errors sum to zero, so they seem to cancel far more than they do."""
        limbs, effective, count = self.mounted.limbs, 0.0, 0
        for limb, begin, end in self.swings.swings:
            errors = residual[begin:end, limbs[limb]][self.weight[begin:end, limbs[limb][0]]]
            white = (np.diff(errors, axis=0) ** 2).sum() / 2
            effective += white + max((errors**2).sum() - white, 0) * len(errors) / INDEPENDENT_ERRORS
            count += errors.size
        effective = (effective + noise.effective * (self.samples - count)) / self.samples
        return replace(noise, effective=max(effective, noise.effective))
