"""What trials say: rates, their intervals, and which policy beats which."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import Literal

Rule = Literal["sequential", "wilson"]
Outcomes = Mapping[str, Sequence[bool]]  # by policy; the k-th trials of all make up one round
Beats = set[tuple[str, str]]  # winner, loser

FALSE_SEPARATIONS = 0.05  # at one level, over all pairs
# How often the better policy may be the one that succeeds, in the rounds where only one of two does.
ODDS = (0.7, 0.8, 0.9, 0.97)


@cache
def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95 % interval of a success rate."""
    from scipy.stats import binomtest  # slow to import, and most commands never need it

    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)


def entropy(rate: float) -> float:
    """In bits: 1 where a trial's outcome is least foreseeable, and 0 at the two ends."""
    return sum(-share * math.log2(share) for share in (rate, 1 - rate) if 0 < share < 1) + 0.0


def wealth(wins: int, losses: int) -> float:
    """What a fair bet on one policy has grown to. Between equals it ever reaches x with a chance of at most 1 / x."""
    logs = (wins * math.log(2 * odds) + losses * math.log(2 - 2 * odds) for odds in ODDS)
    return sum(math.exp(min(log, 700)) for log in logs) / len(ODDS)


def beats(outcomes: Outcomes, rule: Rule) -> Beats:
    pairs = list(permutations(outcomes, 2))
    if rule == "wilson":
        ends = {name: wilson(sum(own), len(own)) if own else (0, 1) for name, own in outcomes.items()}
        return {(one, other) for one, other in pairs if ends[one][0] > ends[other][1]}
    return {(one, other) for one, other in pairs if _ever_wins(outcomes[one], outcomes[other], len(pairs))}


def _ever_wins(one: Sequence[bool], other: Sequence[bool], bets: int) -> bool:
    wins = losses = 0
    for first, second in zip(one, other, strict=False):
        wins, losses = wins + (first > second), losses + (first < second)
        if first > second and wins > losses and wealth(wins, losses) >= bets / FALSE_SEPARATIONS:
            return True
    return False


def rate(own: Sequence[bool]) -> float:
    return sum(own) / max(len(own), 1)


def unbeaten(names: Collection[str], found: Beats) -> list[str]:
    return [name for name in names if not any((other, name) in found for other in names)] or list(names)


def tiers(outcomes: Outcomes, found: Beats) -> list[list[str]]:
    """Each tier holds those that none of the remaining policies beats, the best rate first."""
    left, peeled = sorted(outcomes, key=lambda name: -rate(outcomes[name])), []
    while left:
        peeled.append(top := unbeaten(left, found))
        left = [name for name in left if name not in top]
    return peeled
