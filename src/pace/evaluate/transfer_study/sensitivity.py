"""Which term makes the difference between two sets of dynamics, and the policy's margins of delay and friction."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS, Values, families, members
from pace.core.arrays import Floats
from pace.evaluate.transfer_study.criteria import Criteria
from pace.evaluate.transfer_study.trials import Scores

MARGIN_TRIALS = 64  # with fewer than 59, not even a clean sheet shows that under 5 % fail
DELAYS = (0.0025, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05)  # s
FRICTIONS = (0.005, 0.01, 0.02, 0.035, 0.05, 0.08, 0.12)  # of each drive's effort limit

Run = Callable[[Mapping[Any, Values], int], Mapping[Any, Scores]]  # walks so many trials under each condition


@dataclass(frozen=True)
class Effect:
    alone: Scores  # with only this term from the fit
    without: Scores  # with all of the fit but this term
    strain: float  # that it adds, as the mean of those two ways


@dataclass(frozen=True)
class Margin:
    """How much more than the fit has. The margin lies between the two, and chance decides the trials there."""

    bears: float  # the most at which it passes beyond chance
    fails_at: float | None  # the least at which it fails beyond chance; None if it did not


def by_term(run: Run, trained: Values, fitted: Values, criteria: Criteria, trials: int) -> dict[str, Effect]:
    """For each family of terms in which the two differ, the worst first."""

    def mixed(base: Values, other: Values, family: str) -> Values:
        moved = members([family])
        kept = {name: value for name, value in base.items() if name not in moved}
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
    scores = run(conditions, trials)
    strain = {key: criteria.strain(score.at_best()) for key, score in scores.items()}  # what chance does not explain
    whole = strain["", "fitted"] - strain["", "trained"]
    effects = {
        family: Effect(
            scores[family, "alone"],
            scores[family, "without"],
            (whole + strain[family, "alone"] - strain[family, "without"]) / 2,
        )
        for family in differing
    }
    return dict(sorted(effects.items(), key=lambda item: -item[1].strain))


def margins(run: Run, fitted: Values, effort_limit: Floats, criteria: Criteria) -> dict[str, Margin]:
    """Of the delay and of the friction, each by itself. Each end is found by bisection among the levels."""
    levels = {"delay": DELAYS, "friction": FRICTIONS}
    units = {"delay": np.ones_like(effort_limit), "friction": effort_limit}

    @cache
    def scores(name: str, level: float) -> Scores:
        return run({"": fitted | {name: fitted.get(name, 0) + level * units[name]}}, MARGIN_TRIALS)[""]

    def margin(name: str) -> Margin:
        own = levels[name]
        failing = bisect_left(own, True, key=lambda level: bool(criteria.faults(scores(name, level).at_best())))
        # From the top, since the levels that may go either way are few.
        passing = (level for level in reversed(own[:failing]) if not criteria.faults(scores(name, level).at_worst()))
        return Margin(next(passing, 0.0), (*own, None)[failing])

    return {name: margin(name) for name in levels}
