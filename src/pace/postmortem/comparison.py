"""`compare_actions`: sets a policy's actions beside a run's targets, and says how far that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import in_words
from pace.policy import Policy
from pace.policy.policy import LATENCY_RANGE
from pace.postmortem.emulator import ESTIMATED_AXES, WARM_UP, Emulator, Runtime, typical
from pace.postmortem.mistakes import WORDS, Mistake
from pace.postmortem.run import Run
from pace.postmortem.search import NEEDED, find_mistakes, is_clearly_better, timed
from pace.robot import Robot

MIN_STEPS, SEARCHED_STEPS, MAX_STEPS = 12, 64, 3000
# Each is a share of the targets' spread.
TOLERANCE = 0.03  # where the log holds the very readings that the policy got
GUESS_TOLERANCE = 0.1  # more, where it lacks a sensor
MAX_TOLERANCE = 0.3
MAX_SUSPECT = 0.4  # that mistakes may leave, and be mentioned at all
MAX_LEFT = 0.2  # of the error, by a single mistake that is named though the rest is over the tolerance


@dataclass(frozen=True)
class Comparison:
    """Errors are in rad RMS, of a typical step. Arrays are `(steps, actions)`."""

    joints: Sequence[str]
    rows: Ints
    logged: Floats
    as_trained: Floats
    with_mistakes: Floats
    spread: float  # of the logged targets
    error: float  # of the policy as it was trained
    error_left: float  # with the mistakes
    tolerance: float  # what the log's own sampling may account for
    lag: float | None  # s; None if the latency of training would suit the log nearly as well as this longer one
    mistakes: Sequence[Mistake]
    rivals: Sequence[Mistake]
    unlogged: Sequence[str]

    @property
    def agrees(self) -> bool:
        return not self.mistakes and self.error <= self.tolerance

    @property
    def is_coarse(self) -> bool:
        """Whether enough error is left to hide a small mistake."""
        return self.error_left > TOLERANCE * self.spread

    @property
    def is_explained(self) -> bool:
        """Whether the logged targets are reproduced, with the mistakes if there are any. A few steps suit many."""
        if len(self.rows) < sum(MIN_STEPS + len(mistake.values) for mistake in self.mistakes):
            return False
        by_one = min(MAX_LEFT * self.error, MAX_TOLERANCE * self.spread) * (len(self.mistakes) == 1)
        return self.error_left <= max(self.tolerance, by_one)


def compare_actions(run: Run, policy: Policy, robot: Robot, until: float) -> Comparison | str:
    """Or why the log does not allow it. Steps after `until` count only where there are too few before it."""
    warm_up = WARM_UP * bool(policy.spec.memory)
    run = replace(run, steps=run.steps[: max((run.time[run.steps] < until).sum(), SEARCHED_STEPS + warm_up)])
    if len(run.steps) < MIN_STEPS + policy.spec.depth + warm_up:
        return (
            "Too few of its targets are a policy's: they stand still, or move as smoothly as in a stand-up. "
            "If the runtime interpolates between steps, log each step's own target."
        )
    sample, whole = (Emulator(run, policy, robot, count) for count in (SEARCHED_STEPS, MAX_STEPS))
    if len(sample.rows) < MIN_STEPS:
        return "Too few of the policy's steps follow one another in it. Log every step."
    if 2 * len(sample.axes) > len(sample.acting):
        lacking = in_words([WORDS[name] for name in sample.unlogged if name in ESTIMATED_AXES])
        return f"It lacks {lacking}, which is too much to estimate from the targets. Log them."
    found, as_trained = find_mistakes(sample), _on(whole, timed(sample, Runtime()))
    mistaken = _on(whole, found.runtime)
    worth_naming = is_clearly_better(whole, mistaken, as_trained) and whole.error(mistaken) < MAX_SUSPECT * whole.spread
    if not (mistaken.mistakes and worth_naming):
        mistaken = as_trained
    return Comparison(
        joints=policy.spec.interface.acting,
        rows=whole.rows,
        logged=whole.logged,
        as_trained=whole.targets(as_trained),
        with_mistakes=whole.targets(mistaken),
        spread=whole.spread,
        error=whole.error(as_trained),
        error_left=whole.error(mistaken),
        tolerance=_tolerance(whole, mistaken),
        lag=_clear_lag(whole, mistaken),
        mistakes=mistaken.mistakes,
        rivals=found.rivals,
        unlogged=whole.unlogged,
    )


def _on(emulator: Emulator, runtime: Runtime) -> Runtime:
    return emulator.estimated(replace(runtime, estimates=None), 6)


def _clear_lag(emulator: Emulator, runtime: Runtime) -> float | None:
    in_time = replace(runtime, lag=emulator.policy.metadata.policy_latency)
    if runtime.lag <= LATENCY_RANGE[1] * in_time.lag:
        return runtime.lag
    return runtime.lag if emulator.error(_on(emulator, in_time)) > NEEDED * emulator.error(runtime) else None


def _tolerance(emulator: Emulator, runtime: Runtime) -> float:
    """A logger with rows of its own may have missed the policy's readings by up to a row."""
    run = emulator.run
    share = TOLERANCE + GUESS_TOLERANCE * any(name in emulator.unlogged for name in ("gravity", "velocity"))
    shifted = emulator.targets(replace(runtime, lag=runtime.lag + run.period)) - emulator.targets(runtime)
    return float(
        np.fmin(
            share * emulator.spread + run.has_rows_between_steps * typical(shifted), MAX_TOLERANCE * emulator.spread
        )
    )
