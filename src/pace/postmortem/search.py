"""Finds the fewest mistakes with which a runtime would have sent the logged targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats
from pace.postmortem.candidates import Candidate, candidates
from pace.postmortem.emulator import Emulator, Runtime, typical
from pace.postmortem.mistakes import Mistake

EXACT = 0.005  # of the targets' spread: a smaller error is rounding
MAX_ROUNDS, MIN_TRIED, SHORTLIST, SCREENED_STEPS = 4, 3, 5, 20
CLEAR = 0.4  # of the error, below which no more of the shortlist is tried
PROGRESS = 0.9  # of the error, that a round must get below
NEEDED = 1.5  # times the error, that leaving a mistake out must give
COST_OF_VALUES = 1.25  # times lower an error, that a mistake with several fitted values must give
TIE = 1.1
LAGS = (-1, 3)  # steps of the policy
LAGS_IN_A_STEP = 10


@dataclass(frozen=True)
class Found:
    runtime: Runtime
    rivals: Sequence[Mistake] = ()  # each explains as much as one of its mistakes


def find_mistakes(emulator: Emulator) -> Found:
    """Greedy: add the mistake that helps most, while one helps. Then drop each that the others make needless."""
    best, rivals = timed(emulator, Runtime()), list[Mistake]()
    for _ in range(MAX_ROUNDS):
        if emulator.error(best) < EXACT * emulator.spread:
            break
        first, *others = _ranked(emulator, best)
        if _cost(emulator, first) > PROGRESS * _cost(emulator, best):
            break
        best = first
        rivals = [other.mistakes[-1] for other in others if _cost(emulator, other) < TIE * _cost(emulator, first)]
    pruned = _pruned(emulator, best)
    named = {(mistake.term, mistake.kind) for mistake in best.mistakes}
    return Found(pruned, [rival for rival in rivals if (rival.term, rival.kind) not in named and pruned is best])


def timed(emulator: Emulator, runtime: Runtime) -> Runtime:
    """With the lag, the gait's phase and the unlogged signals that suit the log best."""
    run, spec = emulator.run, emulator.spec
    spacing = run.period * max(round(spec.period / LAGS_IN_A_STEP / run.period), 1)
    lags = spacing * np.arange(round(LAGS[0] * spec.period / spacing), round(LAGS[1] * spec.period / spacing) + 1)
    gait = max(term.period or 0 for term in spec.interface.observation)
    runtime = emulator.estimated(runtime, 3)
    for refinement in (None, spacing / 2, spacing / 4):
        error = _Screen(emulator, runtime)
        starts = np.arange(0, gait if refinement != spacing / 4 else 0, spec.period)
        runtime = min([runtime, *(replace(runtime, start=start) for start in starts)], key=error)
        tried = runtime.lag + np.array([-refinement, refinement]) if refinement else lags
        runtime = emulator.estimated(min([runtime, *(replace(runtime, lag=float(lag)) for lag in tried)], key=error), 1)
    return runtime


class _Screen:
    """The error of runtimes that are like this one, less what other estimates would take away to first order."""

    def __init__(self, emulator: Emulator, runtime: Runtime) -> None:
        self._emulator = emulator
        self._basis = np.linalg.qr(emulator.slopes(runtime))[0] if emulator.axes else None

    def residual(self, runtime: Runtime) -> Floats:
        residual, basis = self._emulator.residual(runtime), self._basis
        return residual if basis is None else residual - (basis @ (basis.mT @ residual[..., None]))[..., 0]

    def __call__(self, runtime: Runtime) -> float:
        return typical(self.residual(runtime))


def _cost(emulator: Emulator, runtime: Runtime) -> float:
    several = sum(len(mistake.values) > 1 for mistake in runtime.mistakes)
    return (emulator.error(runtime) + EXACT * emulator.spread) * COST_OF_VALUES**several


def _ranked(emulator: Emulator, best: Runtime) -> list[Runtime]:
    """`best` with each of the likeliest further mistakes, fitted."""
    likely, refined = _screened(emulator, best), list[Runtime]()
    # A fit may get far from where it starts.
    for runtime in [
        *likely[:SHORTLIST],
        *[own for own in likely[SHORTLIST:] if len(own.mistakes[-1].values)][:SHORTLIST],
    ]:
        if len(refined) >= MIN_TRIED and min(map(emulator.error, refined)) < CLEAR * emulator.error(best):
            break
        refined.append(_refined(emulator, runtime))
    return sorted(refined, key=lambda runtime: _cost(emulator, runtime) * (1 + 0.01 * len(runtime.mistakes)))


def _screened(emulator: Emulator, best: Runtime) -> list[Runtime]:
    """The best candidate of each kind, on a few steps. The lag and estimates so far may only make up for a mistake."""
    few = Emulator(emulator.run, emulator.policy, emulator.robot, SCREENED_STEPS, rough=True)
    bases = [few.estimated(replace(best, estimates=None), 3)]
    bases += [Runtime(0.0, best.mistakes, best.start)] * (abs(best.lag) > few.spec.period / 4 or bool(few.axes))
    screens, taken = [_Screen(few, base) for base in bases], _keys(best.mistakes)
    tried = [
        (screen(runtime := replace(base, mistakes=base.mistakes + candidate)), runtime)
        for candidate in candidates(emulator, emulator.targets(best))
        for base, screen in zip(bases, screens, strict=True)
        if taken.isdisjoint(_keys(candidate))
    ]
    of_each_kind: dict[object, Runtime] = {}
    for _, runtime in sorted(tried, key=lambda pair: pair[0]):
        kind = _keys(runtime.mistakes), sum(len(mistake.values) for mistake in runtime.mistakes)
        of_each_kind.setdefault(kind, replace(runtime, estimates=None))
    return list(of_each_kind.values())


def _keys(mistakes: Candidate) -> frozenset[tuple[str, type]]:
    return frozenset((mistake.term, type(mistake)) for mistake in mistakes)


def _refined(emulator: Emulator, runtime: Runtime) -> Runtime:
    runtime = timed(emulator, _fitted(emulator, emulator.estimated(runtime, 3)))
    return emulator.estimated(_fitted(emulator, runtime), 1)


def _fitted(emulator: Emulator, runtime: Runtime, iterations: int = 3) -> Runtime:
    """With the values of its mistakes fitted, by Gauss-Newton in which each step counts by its RMS."""
    values = np.concatenate([np.zeros(0), *(mistake.values for mistake in runtime.mistakes)])
    edges = np.cumsum([len(mistake.values) for mistake in runtime.mistakes])
    if not len(values):
        return runtime

    def at(values: Floats) -> Runtime:
        parts = zip(runtime.mistakes, np.split(values, edges), strict=False)
        return replace(runtime, mistakes=tuple(replace(mistake, values=part) for mistake, part in parts))

    screen = _Screen(emulator, runtime)
    for _ in range(iterations):
        residual, probes = screen.residual(at(values)), np.diag(1e-2 * np.maximum(np.abs(values), 0.1))
        weight = (np.linalg.norm(residual, axis=1, keepdims=True) + EXACT * emulator.spread) ** -0.5
        slopes = np.column_stack(
            [((screen.residual(at(values + probe)) - residual) * weight).ravel() for probe in probes]
        )
        change = np.linalg.lstsq(slopes, (residual * weight).ravel(), rcond=1e-3)[0] @ probes
        error, tried = min(
            ((screen(at(own)), own) for own in (values - change, values - change / 3)), key=lambda pair: pair[0]
        )
        if error < typical(residual):
            values = tried
        if error > 0.97 * typical(residual):
            break
    return at(values)


def is_clearly_better(emulator: Emulator, runtime: Runtime, simpler: Runtime) -> bool:
    """A runtime is no simpler for having a latency in place of a mistake."""
    trained, rounding = emulator.policy.metadata.policy_latency, EXACT * emulator.spread
    is_later = emulator.run.is_late(simpler.lag, trained) and not emulator.run.is_late(runtime.lag, trained)
    return emulator.error(simpler) + rounding > (1 / PROGRESS if is_later else NEEDED) * (
        emulator.error(runtime) + rounding
    )


def _pruned(emulator: Emulator, runtime: Runtime) -> Runtime:
    while runtime.mistakes:
        fewer = [tuple(other for other in runtime.mistakes if other is not one) for one in runtime.mistakes]
        simpler = min((_refined(emulator, replace(runtime, mistakes=kept)) for kept in fewer), key=emulator.error)
        if is_clearly_better(emulator, runtime, simpler):
            break
        runtime = simpler
    return runtime
