"""Cuts the fitted part of the resampled recordings into windows that replay side by side."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pace.core.arrays import Floats, Ints, noise_level, runs
from pace.errors import InputError
from pace.problem.resample import Resampled
from pace.sim.replay import InitialState

# Seconds replayed before a window and not scored, while its borrowed state becomes its own: at least, at most.
LEAD_IN = (0.1, 1.0)
WINDOW = (0.8, 2.0)  # s: at least, at most; or four lead-ins if that is longer
SETTLE = 0.75  # s not scored where the only state to start from is a noisy, moving measurement
RESTING = 0.15  # s
BREAK = 0.25  # s without a fitted sample that end a stretch
BLOCKS = 24  # the fitted time is cut into about this many blocks, for intervals and cross-validation
MIN_SAMPLES = 20
STANDS_OUT = 2.0  # times the mean squared error
MIN_SUBSAMPLE = 8  # windows; fewer would be too few blocks to cross-validate on


@dataclass(frozen=True)
class Windows:
    """Ticks, as `(windows,)`. Window w replays from `start[w]` and is scored from `begin[w]` to `end[w]`."""

    earliest: Ints  # the first tick of its stretch; nothing before that is looked at
    start: Ints
    begin: Ints
    end: Ints
    weight: Floats  # the windows that it stands for, in a subsample
    block: Ints  # (ticks,) the block that each scored tick belongs to, or -1

    @classmethod
    def none(cls, ticks: int) -> "Windows":
        empty = np.zeros(0, dtype=int)
        return cls(empty, empty, empty, empty, np.zeros(0), np.full(ticks, -1))

    def __len__(self) -> int:
        return len(self.start)

    def some(self, which: Ints) -> "Windows":
        own = ("earliest", "start", "begin", "end", "weight")
        return replace(self, **{name: getattr(self, name)[which] for name in own})

    def with_lead_in(self, ticks: int) -> "Windows":
        """At least this long, where the stretch allows."""
        return replace(self, start=np.minimum(self.start, np.maximum(self.begin - ticks, self.earliest)))

    def subsample(self, squares: Floats) -> "Windows":
        """Windows at even intervals of a long recording, so that each frequency, gain and recording is still there.

        `squares` is each limb's squared error, as `(ticks, limbs)`. A window in which it stands out is kept too,
        since what causes it may show nowhere else.
        """
        errors = np.array([squares[begin:end].mean(axis=0) for begin, end in zip(self.begin, self.end, strict=True)])
        stands_out = (errors > STANDS_OUT * errors.mean(axis=0)).any(axis=1)
        stride = max(1, min(len(self) // MIN_SUBSAMPLE, 3), len(self) // (2 * MIN_SUBSAMPLE))
        weight = np.where(stands_out, 1.0, stride * (np.arange(len(self)) % stride == stride // 2))
        return replace(self, weight=weight).some(np.flatnonzero(weight))

    def initial(self, reference: Floats, tick: float, history: int) -> InitialState:
        """Start each window from the state, and the `history` ticks before it, of a reference trajectory."""
        ticks = np.maximum(self.start[:, None] + np.arange(-history, 1), self.earliest[:, None])
        before = np.maximum(ticks - 1, self.earliest[:, None])
        return InitialState(self.start, self.earliest, reference[ticks], (reference[ticks] - reference[before]) / tick)


def stretches(resampled: Resampled, tick: float) -> list[tuple[int, int, bool]]:
    """Each unbroken range of fitted ticks, and whether the robot is known to be at rest when it begins."""
    found = []
    for piece in resampled.pieces:
        ticks = piece.begin + np.flatnonzero(resampled.fitted[piece.begin : piece.end].any(axis=1))
        for first, last in runs(np.diff(ticks) * tick < BREAK):
            begin, end = int(ticks[first]), int(ticks[last]) + 1
            early = resampled.measured[begin : begin + max(3, round(0.05 / tick))]
            still = np.ptp(early, axis=0).max() < 0.004
            found.append((begin, end, bool(still or (begin == piece.begin and not piece.velocity.any()))))
    return found


def cut_windows(resampled: Resampled, tick: float, memory: float = 0.0) -> Windows:
    """`memory` is the time constant of the robot's slowest motion. It does not change which ticks are scored."""
    lead, rows = round(np.clip(memory, *LEAD_IN) / tick), []
    found = stretches(resampled, tick)
    # A step of a batch has a fixed cost, so a few dozen short windows replay faster than a few long ones.
    length = max(np.clip(sum(last - first for first, last, _ in found) * tick / 32, *WINDOW) / tick, 4 * lead)
    for first, last, at_rest in found:
        start = first if at_rest else first + smoothing_reach(tick) + 1
        begin = start if at_rest else start + min(round(SETTLE / tick), (last - start) // 3)
        if last - begin < max(LEAD_IN[0] / tick, 2):
            continue
        count = max(1, round((last - start) / length))
        # Every window replays the same number of ticks, lead-in included.
        edges = np.linspace(start + lead, last, count + 1).astype(int).tolist()
        rows.append((first, start, begin, edges[1]))
        rows += [(first, edge - lead, edge, following) for edge, following in pairwise(edges[1:])]
    scored = np.zeros(len(resampled.fitted), dtype=bool)
    for _, _, begin, end in rows:
        scored[begin:end] = True
    samples = np.count_nonzero(resampled.fitted[scored].any(axis=1))
    if samples < MIN_SAMPLES:
        raise InputError(
            f"only {samples} samples are left to fit once held-out, idle and stale ones are set aside; "
            "record several seconds of motion"
        )
    block = np.where(scored, (np.cumsum(scored) - 1) * min(BLOCKS, samples // 4) // scored.sum(), -1)
    earliest, starts, begins, ends = np.array(rows).T
    return Windows(earliest, starts, begins, ends, np.ones(len(ends)), block)


def smoothing_reach(tick: float) -> int:
    return max(2, round(0.0125 / tick))


def first_reference(resampled: Resampled, windows: Windows, tick: float) -> Floats:
    """The measurements with their noise smoothed away by a sliding cubic, to start the first windows from."""
    reach = smoothing_reach(tick)
    kernel = np.linalg.pinv(np.vander(np.arange(-reach, reach + 1.0), 4))[-1]
    padded = np.pad(resampled.measured, ((reach, reach), (0, 0)), mode="edge")
    reference = np.column_stack([np.convolve(column, kernel, mode="valid") for column in padded.T])
    noise = noise_level(resampled.measured[resampled.fitted.any(axis=1)])
    for first in np.unique(windows.earliest):
        # A joint that sticks keeps the error of its start, so one that rests there starts from a mean.
        early = resampled.measured[first : first + max(2, round(RESTING / tick))]
        early = early[resampled.fitted[first : first + len(early)].any(axis=1) | (np.arange(len(early)) == 0)]
        reference[first] = np.where(early.std(axis=0) < 1.5 * noise, early.mean(axis=0), early[0])
    return reference
