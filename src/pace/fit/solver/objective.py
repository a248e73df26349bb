"""`Objective`: the squared position error of candidate parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import mujoco
import numpy as np

from pace import __version__
from pace.actuator.servo import DelayPosition
from pace.actuator.terms import acting, gear, in_effect
from pace.core.arrays import Floats, Ints, Mask
from pace.fit.floor import friction_floor, timing_floor
from pace.fit.inverse_dynamics import InverseDynamics
from pace.fit.solver import replays
from pace.fit.solver.journal import Journal, fingerprint
from pace.fit.solver.linear import USUAL_PULL, Noise
from pace.fit.solver.replays import Bench, Cluster, Digest, Job
from pace.fit.solver.space import Space
from pace.fit.solver.windows import BLOCKS, Windows, cut_windows, first_reference
from pace.problem.match import Problem
from pace.problem.step_error import coriolis_error, step_error
from pace.sim.link_slopes import LinkSlopes
from pace.sim.replay import history_ticks

RINGING = 0.6  # s in which a spring forgets the state that a window gave it, since no encoder shows that
DELAYED_FEEDBACK = 2.0  # times the step's error: the feedback is then interpolated between ticks, too
MIN_STEP_ERROR = 3e-5  # rad; a fast drive has a step of its own, whose error no simulation of it repeats
STRAYED = 0.05  # rad
BATCH_ELEMENTS = 4_000_000  # readings held at once
TASK_CANDIDATES = 32  # in one task of a cluster


@dataclass(frozen=True)
class Evaluation:
    """One candidate, replayed."""

    vector: Floats
    delay_position: DelayPosition
    trajectory: Floats  # (ticks, joints); the windows of later candidates start from it
    errors: Floats  # (limbs,) sums of squared error
    noise: Noise

    @property
    def error(self) -> float:
        return float(self.errors.sum())


class Objective:
    """Replays the recordings as short windows in one large batch.

    Each window starts from the state that the last accepted candidate had there. As the search
    settles the windows join up, and their error becomes that of one open-loop replay.
    """

    usual_pull = USUAL_PULL

    def __init__(
        self,
        problem: Problem,
        space: Space,
        workers: int,
        journal: Journal,
        on_replays: Callable[[float], None],
        cluster: Cluster | None = None,
    ) -> None:
        self.mounted, self.resampled, self.space = problem.mounted, problem.resampled, space
        self.problem, self.tick, self.workers = problem, self.mounted.simulation.tick, workers
        self.windows = self.cut()
        self.weight = self.resampled.fitted & (self.windows.block >= 0)[:, None]
        self.samples = int(self.weight.sum())
        self.measured = first_reference(self.resampled, self.windows, self.tick)
        simulation, is_coupled = self.mounted.simulation, max(map(len, self.mounted.limbs)) > 1
        self._second_order = step_error(problem.recordings, simulation.step)
        self._first_order = coriolis_error(problem.recordings, simulation.step) if is_coupled else 0.0
        self.from_imu = np.zeros(len(self.mounted.joints))
        self.timing_floor = timing_floor(problem, self.measured, self.weight)
        self.length = int(np.count_nonzero(self.windows.block >= 0))  # ticks in one replay
        self._journal, self._on_replays, self._cluster = journal, on_replays, cluster
        mounted_models = list(dict.fromkeys(problem.mounted_models))
        self._model_at = np.zeros(len(self.weight), dtype=int)
        for piece in self.resampled.pieces:
            self._model_at[piece.begin : piece.end] = mounted_models.index(problem.mounted_models[piece.recording])
        threads = 1 if cluster else workers
        self._bench = Bench(mounted_models, self.resampled.commands, self.resampled.measured, self.weight, threads)
        physics = np.zeros(mujoco.mj_sizeModel(self.mounted.model), dtype=np.uint8)
        mujoco.mj_saveModel(self.mounted.model, None, physics)
        data = (
            *vars(self.resampled.commands).values(),
            *vars(self.mounted.limits).values(),
            self.resampled.measured,
            self.weight,
            *(mounted.model.body_mass for mounted in mounted_models),
        )
        self._identity = fingerprint(__version__, physics, self.mounted.simulation, space.terms, space.joints, *data)

    @cached_property
    def inverse_dynamics(self) -> InverseDynamics | None:
        """The regression on the fitted samples; None if they are too few."""
        return InverseDynamics.of(
            replace(self.problem, resampled=replace(self.resampled, trusted=self.resampled.fitted))
        )

    @cached_property
    def link_slopes(self) -> dict[int, LinkSlopes]:
        """Those of each stretch, by its first tick."""
        space, windows, imu = self.space, self.windows, self.resampled.commands.imu
        values = in_effect(space.values(space.start(space.vector(self.problem.imu_guess), space.always & ~space.fixed)))
        return {
            first: LinkSlopes(
                self._bench.mounted_models[self._model_at[first]],
                self.resampled.measured,
                imu,
                range(first, windows.end[windows.earliest == first].max()),
                values,
            )
            for first in set(windows.earliest.tolist())
        }

    def cut(self, memory: float = 0.0) -> Windows:
        return cut_windows(self.resampled, self.tick, memory)

    def further_grams(self, at: Evaluation, wanted: Mask) -> Floats:
        """Those of `Linear`, for the samples that no window scores."""
        size = int(wanted.sum()) + 1
        return np.zeros((BLOCKS, size, size))

    def suit_windows_to(self, vector: Floats) -> None:
        """Lengthen the windows for a robot that is slow to forget the state it started from."""
        values, scale = self.space.values(vector), self.space.scale
        damping = scale.kd + values.get("damping", 0.0) + 1e-3 * scale.kp
        settling = np.max(2 * (scale.inertia + values.get("armature", 0.0)) / damping)
        self.windows = self.cut(float(settling))

    def weigh_imu_errors(self, vector: Floats, delay_position: DelayPosition) -> None:
        """Find how far the errors that the IMU may have would move a robot with these values."""
        if (imu := self.resampled.commands.imu) is None:
            return
        windows, found = self.windows, []
        subsample = replace(windows, end=windows.begin + -(-(windows.end - windows.begin) // 3))
        for error in (0 * imu, *self.problem.imu_errors):
            bench = replace(self._bench, commands=replace(self._bench.commands, imu=imu + error))
            replayed = self.replay(vector[None], delay_position, self.measured, subsample, replays.readings, bench)
            found.append(np.concatenate([readings[0, self.weight[ticks].any(axis=1)] for ticks, readings in replayed]))
        self.from_imu = ((np.array(found[1:]) - found[0]) ** 2).mean(axis=1).sum(axis=0)

    def trajectory(self, vector: Floats, delay_position: DelayPosition, reference: Floats) -> Floats:
        trajectory = self.measured.copy()
        for ticks, readings in self.replay(vector[None], delay_position, reference, self.windows, replays.readings):
            trajectory[ticks] = readings[0]
        return trajectory

    def try_out(self, vector: Floats, delay_position: DelayPosition, reference: Floats) -> Evaluation:
        compute = partial(self.trajectory, vector, delay_position, reference)
        trajectory = self.answer(("trajectory", vector, delay_position, reference), self.windows, 1, compute)
        residual = self.residual(trajectory)
        errors = self.by_limb((residual**2).sum(axis=0))
        of_step, of_timing = self._error_of_step(vector, delay_position), float(np.mean(self.timing_floor**2))
        noise = Noise.of(residual, self.weight, self.tick, of_step, float(self.from_imu.mean()), of_timing)
        return Evaluation(vector, delay_position, trajectory, errors, noise)

    def friction_floor(self, at: Evaluation) -> Floats:
        return friction_floor(self.problem, self.space.values(at.vector), at.delay_position, at.trajectory, self.weight)

    def foreseen(self, present: Evaluation, error: float) -> Floats:
        """A guess at the trajectory of a candidate with this error, to start its windows from."""
        gained = np.clip(1 - error / max(present.error, 1e-300), 0, 1)
        return np.asarray(present.trajectory + gained * (self.measured - present.trajectory))

    def _error_of_step(self, vector: Floats, delay_position: DelayPosition) -> float:
        """A stated PD law on rigid, clamped joints is simulated as it is. All else has an error."""
        geared = any(value.any() for term, value in acting(self.space.values(vector), "shape_gear") if not term.shared)
        exact = self.mounted.simulation.servo_rate and not geared and self.resampled.commands.imu is None
        second_order = self._second_order * (DELAYED_FEEDBACK if delay_position == "torque" else 1)
        return 0.0 if exact else max(self._first_order + second_order, MIN_STEP_ERROR) ** 2

    def residual(self, trajectory: Floats) -> Floats:
        return (trajectory - self.resampled.measured) * self.weight

    def errors(self, vectors: Floats, delay_position: DelayPosition, reference: Floats, windows: Windows) -> Floats:
        """The squared error of each candidate on each limb, as `(candidates, limbs)`."""

        def compute() -> Floats:
            squares = self.replay(vectors, delay_position, reference, windows, replays.squares)
            return self.by_limb(sum(squares, np.zeros((len(vectors), len(self.mounted.joints)))))

        return self.answer(("errors", vectors, delay_position, reference), windows, len(vectors), compute)

    def by_limb(self, by_joint: Floats) -> Floats:
        return np.stack([by_joint[..., joints].sum(axis=-1) for joints in self.mounted.limbs], axis=-1)

    def answer(
        self, question: tuple[object, ...], windows: Windows, rows: int, compute: Callable[[], Floats]
    ) -> Floats:
        """What `compute` gives, or gave before the search was stopped. It replays `rows` candidates on `windows`."""
        answer = self._journal.recall(
            lambda: fingerprint(self._identity, *question, windows.start, windows.end), compute
        )
        self._on_replays(rows * float((windows.end - windows.start).sum()) / self.length)
        return answer

    def batches(self, windows: Windows, candidates: int) -> Iterator[tuple[Ints, int]]:
        """Groups of windows of like length that fit in memory together, each with the ticks it needs."""
        lengths, mounted_models = windows.end - windows.start, self._model_at[windows.start]
        order = np.lexsort((-lengths, mounted_models))
        while len(order):
            longest = int(lengths[order[0]])
            alike = np.count_nonzero(
                (lengths[order] > 0.7 * longest) & (mounted_models[order] == mounted_models[order[0]])
            )
            batches = -(-alike * longest * candidates * len(self.mounted.joints) // BATCH_ELEMENTS)
            count = -(-alike // batches)
            yield order[:count], longest
            order = order[count:]

    def replay(
        self,
        vectors: Floats,
        delay_position: DelayPosition,
        reference: Floats,
        windows: Windows,
        digest: Digest,
        bench: Bench | None = None,
    ) -> Iterator[Any]:
        """Each window's digest."""
        space, count = self.space, len(vectors)
        values = in_effect(space.values(vectors))
        history = history_ticks(values, self.mounted.simulation)
        if gear(space.values(vectors[0]), (len(space.joints),)).compliance.any():
            windows = windows.with_lead_in(round(RINGING / self.tick))
        # A replay that has strayed far, as a nearly undamped limb's will, is a worse start than the data.
        strayed = np.abs(reference - self.measured)[windows.start] > STRAYED * space.scale.unit_scale
        initial = windows.initial(reference, self.tick, history)
        if strayed.any():
            afresh = windows.initial(self.measured, self.tick, history)
            for joints in self.mounted.limbs:
                restart = np.ix_(np.flatnonzero(strayed[:, joints].any(axis=1)), np.arange(history + 1), joints)
                initial.position[restart], initial.velocity[restart] = (
                    afresh.position[restart],
                    afresh.velocity[restart],
                )
        edges, mounted_models = np.column_stack([windows.begin, windows.end]), self._model_at[windows.start]
        jobs = [
            Job(
                mounted_models[group[0]],
                edges[group],
                initial.rows(group),
                length,
                values,
                count,
                delay_position,
                digest,
            )
            for group, length in self.batches(windows, count)
        ]
        if self._cluster and not bench:
            return self._spread(self._cluster, jobs)
        return (result for job in jobs for result in replays.run(bench or self._bench, job))

    def _spread(self, cluster: Cluster, jobs: list[Job]) -> Iterator[Any]:
        """A task for each window and, where candidates are scored apart, for each few of them."""
        count = jobs[0].candidates
        size = TASK_CANDIDATES if jobs[0].digest is replays.squares else count
        shares = [slice(first, first + size) for first in range(0, count, size)]
        parts = (job.part(window, share) for job in jobs for window in range(len(job.edges)) for share in shares)
        digests = (result for (result,) in cluster.map(replays.run, self._bench, parts))
        return map(np.concatenate, zip(*[digests] * len(shares), strict=True)) if len(shares) > 1 else digests
