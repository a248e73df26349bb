"""Differentiates a candidate's readings by the parameters, from its own replay.

Where that replay does not show the whole state, as with a gear or a closed loop, columns take a replay each.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pace.actuator.terms import TERMS, Values, in_effect
from pace.core.arrays import Floats, Ints, Mask
from pace.fit.solver import replays
from pace.fit.solver.linear import Linear
from pace.fit.solver.objective import Evaluation, Objective
from pace.fit.solver.probes import Probes, plan_probes, probe_steps
from pace.fit.solver.space import SHARED
from pace.fit.solver.windows import Windows
from pace.sim.replay import MAX_LANES
from pace.sim.sensitivity import ReplayedWindows, can_linearise

MANY_SAMPLES = 100_000  # with fewer, a subsample saves little, unless columns take replays
MAX_SLOPE = 1e9  # of a reading; an unstable loop's grow without end
OTHER_ARRAYS = 20  # that a window needs beside its columns


def linearise(objective: Objective, at: Evaluation, wanted: Mask, rough: bool = False) -> Linear:
    """By the `wanted` parameters. A `rough` one takes a subsample of a long recording for the whole."""
    space, windows = objective.space, objective.windows
    by_replay = wanted & space.of(name for name in space.terms if TERMS[name].hides_state)
    if not can_linearise(objective.mounted, space.values(at.vector)):
        by_replay = wanted
    if rough and not objective.problem.walk and (by_replay.any() or objective.samples > MANY_SAMPLES):
        windows = windows.subsample(objective.by_limb(objective.residual(at.trajectory) ** 2))
    probes = plan_probes(space, objective.mounted.limbs, at.vector, by_replay, rough)
    steps = space.values(probe_steps(space, at.vector))
    steps = {name: steps[name] for name in space.term[wanted & ~by_replay]}
    jacobian = _Jacobian(objective, at, windows, wanted, steps, probes)
    if by_replay.any():
        question = "grams", at.vector, wanted, rough, at.delay_position, at.trajectory
        grams = objective.answer(question, windows, len(probes.vectors), jacobian.grams)
    else:
        grams = jacobian.grams()
    share = 1.0 if objective.problem.walk else float((windows.end - windows.begin).sum()) / objective.length
    if share < 1:
        grams *= at.error / grams[:, -1, -1].sum()
    linear = Linear(space, at.vector, wanted, grams, at.noise, share)
    return linear.with_final_noise(objective.samples, objective.from_imu)


@dataclass(frozen=True)
class _Jacobian:
    objective: Objective
    at: Evaluation
    windows: Windows
    wanted: Mask
    steps: Values  # of the terms whose columns come from the linearised step
    probes: Probes  # of the others

    @cached_property
    def parameters(self) -> list[Ints]:
        """Those of each limb's columns."""
        space = self.objective.space
        linearised = space.of(self.steps)
        return [
            np.append(np.flatnonzero(linearised & np.isin(space.limb, (limb, SHARED))), own.parameters)
            for limb, own in enumerate(self.probes.limbs)
        ]

    def grams(self) -> Floats:
        """The Gram matrix of the wanted columns and the residual, for each block of time."""
        objective, width = self.objective, OTHER_ARRAYS + max(map(len, self.parameters))
        size, column_of = int(self.wanted.sum()), np.cumsum(self.wanted) - 1
        kept = [np.flatnonzero(np.append(self.wanted[parameter], True)) for parameter in self.parameters]
        places = [
            np.append(column_of[parameter], size)[own] for parameter, own in zip(self.parameters, kept, strict=True)
        ]
        kept_pairs, place_pairs = ([np.ix_(columns, columns) for columns in by_limb] for by_limb in (kept, places))
        found = objective.further_grams(self.at, self.wanted)
        is_filled = found[:, -1, -1] > 0
        groups = [self.windows.some(group) for group, _ in objective.batches(self.windows, width)]
        lanes = 1 if len(self.probes.vectors) > 1 else min(objective.workers, MAX_LANES)  # replays have their own
        with ThreadPoolExecutor(lanes) as pool:
            for products in (pool.map if min(lanes, len(groups)) > 1 else map)(self._products_in, groups):
                for block, limb, gram in products:
                    found[block][place_pairs[limb]] += gram[kept_pairs[limb]]
                    is_filled[block] = True
        return found if is_filled.all() else found[is_filled]

    def _products_in(self, windows: Windows) -> list[tuple[int, int, Floats]]:
        objective, at, probes, found = self.objective, self.at, self.probes, []
        with np.errstate(all="ignore"):
            slopes = dict(self._replayed(windows).sensitivities(self.steps)) if self.steps else {}
        probed = {}
        if len(probes.vectors) > 1:
            replayed = objective.replay(probes.vectors, at.delay_position, at.trajectory, windows, replays.readings)
            probed = {ticks.start: readings for ticks, readings in replayed}
        for window, (start, begin, end) in enumerate(zip(windows.start, windows.begin, windows.end, strict=True)):
            readings = probed.get(begin, at.trajectory[None, begin:end])
            residual, changes = readings[0] - objective.resampled.measured[begin:end], readings - readings[0]
            stands_for = windows.weight[window]
            blocks = (
                windows.block[begin:end]
                if self.windows.weight.max() == 1
                else np.full(end - begin, windows.block[begin])
            )
            edges = np.searchsorted(blocks, np.arange(blocks[0], blocks[-1] + 2))
            for limb, (joints, own) in enumerate(zip(objective.mounted.limbs, probes.limbs, strict=True)):
                columns = [slopes[limb][begin - start : end - start, window]] if slopes else []
                columns.append(changes[own.candidates][..., joints].transpose(1, 2, 0) * own.per_unit.T)
                rows = np.concatenate([*columns, residual[:, joints, None]], axis=-1)
                if not np.abs(rows[-1]).max() < MAX_SLOPE:
                    rows = np.nan_to_num(rows).clip(-MAX_SLOPE, MAX_SLOPE)
                rows[~objective.weight[begin:end, joints]] = 0
                for block, part in enumerate(np.split(rows, edges[1:-1]), start=blocks[0]):
                    flat = part.reshape(-1, rows.shape[-1])
                    found.append((block, limb, stands_for * (flat.T @ flat)))
        return found

    def _replayed(self, windows: Windows) -> ReplayedWindows:
        objective, at = self.objective, self.at
        return ReplayedWindows(
            objective.resampled.commands,
            at.trajectory,
            in_effect(objective.space.values(at.vector)),
            at.delay_position,
            [objective.link_slopes[first] for first in windows.earliest.tolist()],
            windows.earliest,
            windows.start,
            int((windows.end - windows.start).max()),
        )
