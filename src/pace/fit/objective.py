"""`Objective`: the squared position error of candidate parameters, and its derivatives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import mujoco
import numpy as np

from pace import __version__
from pace.arrays import Floats, Ints, Mask
from pace.dynamics import DelayPosition
from pace.fit.journal import Journal, fingerprint
from pace.fit.linear import Linear, Noise
from pace.fit.space import SHARED, Space
from pace.fit.windows import cut_windows, first_reference
from pace.sim.match import Session
from pace.sim.replay import replay

# The finite-difference step, in resolutions. At 1e-2 its truncation error stalls a fit with a torque scale.
PROBE = 1e-4
WORST_ERROR = 10.0  # rad; what a diverged sample costs, so that every loss is finite
STRAYED = 0.05  # rad
BATCH_ELEMENTS = 4_000_000  # readings held at once


@dataclass(frozen=True)
class Trial:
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
    """Replays a tape as short windows in one large batch.

    Each window starts from the state that the last accepted candidate had there. As the search
    settles the windows join up, and their error becomes that of one open-loop replay.
    """

    def __init__(
        self, session: Session, space: Space, workers: int, journal: Journal, on_progress: Callable[[], None]
    ) -> None:
        self.rig, self.tape, self.space = session.rig, session.tape, space
        self.tick = self.rig.simulation.tick
        self.windows = cut_windows(self.tape, self.tick)
        self.weight = self.tape.fitted & (self.windows.block >= 0)[:, None]
        self.samples = int(self.weight.sum())
        self.measured = first_reference(self.tape, self.windows, self.tick)
        self.ticks_simulated = 0
        self._workers, self._journal, self._on_progress = workers, journal, on_progress
        physics = np.zeros(mujoco.mj_sizeModel(self.rig.model), dtype=np.uint8)
        mujoco.mj_saveModel(self.rig.model, None, physics)
        data = (
            *vars(self.tape.drive).values(),
            *vars(self.rig.limits).values(),
            self.tape.measured,
            self.weight,
        )
        self._identity = fingerprint(__version__, physics, self.rig.simulation, space.terms, space.joints, *data)

    def suit_windows_to(self, vector: Floats) -> None:
        """Lengthen the windows for a robot that is slow to forget the state it started from."""
        values, scale = self.space.values(vector), self.space.scale
        damping = scale.kd + values.get("damping", 0.0) + 1e-3 * scale.kp
        memory = np.max(2 * (scale.inertia + values.get("armature", 0.0)) / damping)
        self.windows = cut_windows(self.tape, self.tick, float(memory))

    def try_out(self, vector: Floats, delay_position: DelayPosition, reference: Floats) -> Trial:
        def compute() -> Floats:
            trajectory = self.measured.copy()
            for ticks, readings in self._replay(vector[None], delay_position, reference, self.every_window):
                trajectory[ticks] = readings[0]
            return trajectory

        trajectory = self._answer("trajectory", vector[None], delay_position, reference, self.every_window, compute)
        residual = self.residual(trajectory)
        errors = self._by_limb((residual**2).sum(axis=0))
        return Trial(vector, delay_position, trajectory, errors, Noise.of(residual, self.weight, self.tick))

    def residual(self, trajectory: Floats) -> Floats:
        return (trajectory - self.tape.measured) * self.weight

    def errors(self, vectors: Floats, delay_position: DelayPosition, reference: Floats, windows: Ints) -> Floats:
        """The squared error of each candidate on each limb, as `(candidates, limbs)`."""

        def compute() -> Floats:
            total = np.zeros((len(vectors), len(self.rig.joints)))
            for ticks, readings in self._replay(vectors, delay_position, reference, windows):
                total += (((readings - self.tape.measured[ticks]) * self.weight[ticks]) ** 2).sum(axis=1)
            return self._by_limb(total)

        return self._answer("errors", vectors, delay_position, reference, windows, compute)

    def linearise(self, at: Trial, free: Mask) -> Linear:
        """Differentiate by the free parameters. Limbs are independent, so one replay probes one of each's."""
        space, size = self.space, len(free)
        probe = PROBE * space.resolution(at.vector) * np.where(at.vector > (space.low + space.high) / 2, -1, 1)
        shared = np.flatnonzero(free & (space.limb == SHARED))
        columns = [
            np.append(shared, np.flatnonzero(free & (space.limb == limb))) for limb in range(len(self.rig.limbs))
        ]
        vectors = np.tile(at.vector, (1 + max(map(len, columns)), 1))
        for probed in columns:
            vectors[1 + np.arange(len(probed)), probed] = (at.vector + probe)[probed]

        def compute() -> Floats:
            grams = np.zeros((self.windows.block.max() + 1, size + 1, size + 1))
            for ticks, readings in self._replay(vectors, at.delay_position, at.trajectory, self.every_window):
                readings[1:] -= readings[0]
                readings[0] -= self.tape.measured[ticks]
                readings *= self.weight[ticks]
                blocks = self.windows.block[ticks]
                for block in range(blocks[0], blocks[-1] + 1):
                    part = readings[:, slice(*np.searchsorted(blocks, [block, block + 1]))]
                    for joints, probed in zip(self.rig.limbs, columns, strict=True):
                        rows = part[: 1 + len(probed), :, joints].reshape(1 + len(probed), -1)
                        place = np.append(size, probed)
                        grams[block][np.ix_(place, place)] += rows @ rows.T
            per_unit = np.append(1 / probe, 1)
            return np.asarray(grams * per_unit * per_unit[:, None])

        grams = self._answer("grams", vectors, at.delay_position, at.trajectory, self.every_window, compute)
        return Linear(space, at.vector, grams, at.noise).with_final_noise(free, self.samples)

    @property
    def every_window(self) -> Ints:
        return np.arange(len(self.windows.start))

    def _by_limb(self, by_joint: Floats) -> Floats:
        return np.stack([by_joint[..., joints].sum(axis=-1) for joints in self.rig.limbs], axis=-1)

    def _answer(
        self,
        kind: str,
        vectors: Floats,
        delay_position: DelayPosition,
        reference: Floats,
        windows: Ints,
        compute: Callable[[], Floats],
    ) -> Floats:
        question = self._identity, kind, vectors, delay_position, reference, windows
        answer = self._journal.recall(lambda: fingerprint(*question), compute)
        self.ticks_simulated += len(vectors) * sum(
            len(group) * ticks for group, ticks in self._batches(windows, len(vectors))
        )
        self._on_progress()
        return answer

    def _batches(self, windows: Ints, candidates: int) -> Iterator[tuple[Ints, int]]:
        """Groups of windows of like length that fit in memory together, each with the ticks it needs."""
        lengths = (self.windows.end - self.windows.start)[windows]
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            longest = int(lengths[order[0]])
            alike = np.count_nonzero(lengths[order] > 0.7 * longest)
            batches = -(-alike * longest * candidates * len(self.rig.joints) // BATCH_ELEMENTS)
            count = -(-alike // batches)
            yield windows[order[:count]], longest
            order = order[count:]

    def _replay(
        self, vectors: Floats, delay_position: DelayPosition, reference: Floats, windows: Ints
    ) -> Iterator[tuple[slice, Floats]]:
        """For each window: its scored ticks, and every candidate's readings as `(candidates, ticks, joints)`."""
        space, count = self.space, len(vectors)
        acting = set(space.term[(vectors != space.neutral).any(axis=0)])
        values = {name: value for name, value in space.values(vectors).items() if name in acting}
        history = int(values["delay"].max() / self.tick) + 1 if "delay" in values else 0
        # A replay that has strayed far, as a nearly undamped limb's will, is a worse start than the data.
        strayed = np.abs(reference - self.measured)[self.windows.start] > STRAYED * space.scale.travel
        launch = self.windows.launch(reference, self.tick, history)
        if strayed.any():
            afresh = self.windows.launch(self.measured, self.tick, history)
            for joints in self.rig.limbs:
                restart = np.ix_(np.flatnonzero(strayed[:, joints].any(axis=1)), np.arange(history + 1), joints)
                launch.position[restart], launch.velocity[restart] = afresh.position[restart], afresh.velocity[restart]
        for group, length in self._batches(windows, count):
            tiled = {name: np.tile(value, (len(group), 1)) for name, value in values.items()}
            rows = launch.rows(np.repeat(group, count))
            readings = replay(self.rig, self.tape.drive, tiled, delay_position, rows, length, self._workers)
            for window, own in zip(group, np.split(readings, len(group)), strict=True):
                start, begin, end = (
                    int(edge[window]) for edge in (self.windows.start, self.windows.begin, self.windows.end)
                )
                scored, measured = own[:, begin - start : end - start], self.tape.measured[begin:end]
                if not np.abs(scored[:, ::8] - measured[::8]).max() < WORST_ERROR:
                    scored = np.fmax(np.fmin(scored, measured + WORST_ERROR), measured - WORST_ERROR)
                yield slice(begin, end), scored
