"""Which term makes the difference between two sets of dynamics, and how much more of one a policy would bear."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pace.arrays import Floats
from pace.evaluate.transfer.criteria import Criteria
from pace.evaluate.transfer.trials import Scores
from pace.terms import TERMS, Values, families, members

TERM_SHARE, MARGIN_SHARE = 0.25, 0.5  # of the trials
# Seven levels each, so that three rounds of bisection find the last that it bears.
DELAYS = (0.0025, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05)  # s
FRICTIONS = (0.005, 0.01, 0.02, 0.035, 0.05, 0.08, 0.12)  # of each drive's effort limit

Run = Callable[[Mapping[tuple[str, str], Values], float], Mapping[tuple[str, str], Scores]]


@dataclass(frozen=True)
class Effect:
    alone: Scores  # with only this term from the fit
    without: Scores  # with all of the fit but this term
    strain: float  # that it adds, as the mean of those two ways


@dataclass(frozen=True)
class Margin:
    bears: float  # more than the fit has
    fails_at: float | None  # None if it bore all that was tried


def by_term(run: Run, trained: Values, fitted: Values, criteria: Criteria) -> dict[str, Effect]:
    """For each family of terms in which the two differ, the worst first."""

    def mixed(base: Values, other: Values, family: str) -> Values:
        moved = members([family])
        kept = {name: each for name, each in base.items() if name not in moved}
        return kept | {name: other[name] for name in moved if name in other}

    differing = families(
        name
        for name, term in TERMS.items()
        if not (term.of_the_stand or term.of_the_imu)
        and not np.allclose(trained.get(name, term.neutral), fitted.get(name, term.neutral), atol=1e-6)
    )
    if not differing:
        return {}
    conditions = {("", "trained"): trained, ("", "fitted"): fitted}
    for family in differing:
        conditions[family, "alone"] = mixed(trained, fitted, family)
        conditions[family, "without"] = mixed(fitted, trained, family)
    scores = run(conditions, TERM_SHARE)
    strain = {key: criteria.strain(each) for key, each in scores.items()}
    whole = strain["", "fitted"] - strain["", "trained"]
    effects = {
        family: Effect(
            scores[family, "alone"],
            scores[family, "without"],
            (whole + strain[family, "alone"] - strain[family, "without"]) / 2,
        )
        for family in differing
    }
    return dict(sorted(effects.items(), key=lambda each: -each[1].strain))


def margins(run: Run, fitted: Values, effort_limit: Floats, criteria: Criteria) -> dict[str, Margin]:
    """Of the delay and of the friction, each by itself."""
    levels, units = (
        {"delay": DELAYS, "friction": FRICTIONS},
        {"delay": np.ones_like(effort_limit), "friction": effort_limit},
    )
    bounds = {name: (0, len(each)) for name, each in levels.items()}  # on how many of the levels it bears
    while tried := {name: (low + high) // 2 for name, (low, high) in bounds.items() if low < high}:
        conditions = {
            (name, "more"): fitted | {name: fitted.get(name, 0) + levels[name][at] * units[name]}
            for name, at in tried.items()
        }
        for (name, _), scores in run(conditions, MARGIN_SHARE).items():
            (low, high), at = bounds[name], tried[name]
            bounds[name] = (low, at) if criteria.faults(scores) else (at + 1, high)
    return {
        name: Margin((0.0, *levels[name])[borne], (*levels[name], None)[borne]) for name, (borne, _) in bounds.items()
    }
