"""The order of a sheet's levels. Their names suggest one, and the success rates must not contradict it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pace.core.advice import argument
from pace.errors import InputError, Notice, listing, suggestion
from pace.evaluate.staircase.study import Trial

# In standard errors: a rise in the success rate that puts an order in doubt, one that rules it out, and the same
# between two levels alone, of which there are many pairs.
DOUBTFUL_RISE, CLEAR_RISE, CLEAR_RISE_IN_A_PAIR = 1.0, 2.0, 3.0
_GROUPED = r"[1-9]\d{0,2}(?:[%s]\d{3})+(?!\d)"
_DECIMAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)"


def number_in(level: str, separators: str = ", '") -> tuple[str, float] | None:
    """A level's name around its one number, and that number. `separators` may stand between its thousands."""
    grouped = _GROUPED % separators
    parts = re.split(rf"((?<!\w)(?:{grouped}(?![.,]\d)|{_DECIMAL})|\d+)", level.casefold())
    if len(parts) != 3:
        return None
    digits = re.sub(r"\D", "", parts[1]) if re.fullmatch(grouped, parts[1]) else parts[1].replace(",", ".")
    return f"{parts[0].strip()}#{parts[2].strip()}", float(digits)


def easiest_first(levels: Sequence[str], trials: Sequence[Trial]) -> tuple[list[str], list[Notice]]:
    """`levels` are in the order of their first rows, which holds unless they differ only by a number."""
    ascending = _by_number(levels)
    for order in ascending or [list(levels)]:
        if not contradicts(order, trials):
            return order, []
    for order in ascending:
        if _rise(order, trials) > CLEAR_RISE and not contradicts(order[::-1], trials):
            message = (
                f"success rises with the level's number, so the lower is taken to be harder: {spelled(order[::-1])}"
            )
            return order[::-1], [Notice("level_order", f"{message}; `order` states another")]
    rates = {level: np.mean([trial.success for trial in trials if trial.level == level]) for level in levels}
    shown = listing(f"{level} {rates[level]:.0%}" for level in (ascending or [list(levels)])[0])
    raise InputError(
        f"the success rates do not fall from level to level ({shown}), so the order of difficulty is unclear; "
        "state it from the easiest, as in "
        + argument("order", spelled(sorted(levels, key=lambda level: -rates[level])))
    )


def as_stated(order: Sequence[str], levels: Sequence[str]) -> list[str]:
    by_name = {number_in(level) or level.casefold(): level for level in levels}
    found = []
    for name in order:
        if (key := number_in(name) or name.casefold()) not in by_name:
            raise InputError(f"`order` names '{name}', which is no level; {suggestion(name, levels)}")
        found.append(by_name[key])
    if sorted(found) != sorted(levels):
        raise InputError(f"`order` must name each level once, the easiest first, as in '{spelled(levels)}'")
    return found


def spelled(order: Sequence[str]) -> str:
    return " < ".join(order)


def contradicts(order: Sequence[str], trials: Sequence[Trial]) -> bool:
    """Whether policies succeed more often on the levels that this order calls harder."""
    pairs = combinations(order, 2)
    return _rise(order, trials) > DOUBTFUL_RISE or any(_rise(pair, trials) > CLEAR_RISE_IN_A_PAIR for pair in pairs)


def _by_number(levels: Sequence[str]) -> list[list[str]]:
    """The ascending order for each way to read the numbers: "1,250" and "1.250" may each be a fraction or thousands."""
    readings = [", '", " '", ". '"]
    if any(re.search(r"\d,\d", level) and number_in(level) == number_in(level, " '") for level in levels):
        readings = [" '", ". '"]  # the sheet has decimal commas
    orders = []
    for separators in readings:
        numbers = {level: number for level in levels if (number := number_in(level, separators))}
        if len(numbers) == len(levels) and len({form for form, _ in numbers.values()}) == 1:
            orders.append(sorted(levels, key=numbers.__getitem__))
    return orders


def _rise(order: Sequence[str], trials: Sequence[Trial]) -> float:
    """The trend of success along this order, within each policy: the Cochran-Armitage z, stratified."""
    places, counts = {level: at for at, level in enumerate(order)}, Counter(trials)
    trend = variance = 0.0
    for policy in {count.policy for count in counts}:
        own = [
            (places[trial.level], trial.success, count)
            for trial, count in counts.items()
            if trial.policy == policy and trial.level in places
        ]
        if own:
            place, success, count = np.transpose(own)
            place, rate = place - np.average(place, weights=count), np.average(success, weights=count)
            trend += count @ (place * success)
            variance += rate * (1 - rate) * (count @ place**2)
    return float(trend / np.sqrt(variance)) if variance > 1e-12 else 0.0
