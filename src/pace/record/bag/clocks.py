"""Chooses the clock that a bag's commands and states are compared on. The fitted delay depends on it."""

from collections.abc import Callable, Sequence

import numpy as np

from pace.arrays import Floats
from pace.errors import Notice
from pace.record.bag.series import Samples

MOST_BACKWARD = 0.05  # s; a stamp further behind its predecessor means that the clock was reset
MOST_OFFSET = 0.1  # s between two topics' stamps at one arrival, past which they are on different clocks
MOST_DRIFT = 0.01  # between the rates of the stamps and of the arrivals

Clock = Callable[[Samples], Floats]


def _flaw(samples: Samples, is_command: bool) -> str | None:
    """Why these header stamps cannot be used, if they cannot."""
    due_now = samples.ahead == samples.ahead[0]
    stamps = samples.stamp[due_now]
    if np.isnan(stamps).all():
        return "have no stamps"
    if np.isnan(stamps).any():
        return "lack some stamps"
    steps = np.diff(stamps)
    if (steps < -MOST_BACKWARD).any():
        return "have stamps that run backward"
    if np.count_nonzero(steps <= 0) > (0.5 if is_command else 0.9) * len(steps):
        return "have stamps that stand still"
    return None


def choose_clock(targets: Sequence[Samples], positions: Sequence[Samples]) -> tuple[Clock, Notice]:
    state_flaw = next(filter(None, (_flaw(each, False) for each in positions)), None)
    command_flaw = next(filter(None, (_flaw(each, True) for each in targets)), None)
    states = max(positions, key=lambda each: len(each.arrival))
    if not state_flaw:
        offsets = [_offset(each, states) for each in positions]
        state_flaw = "are stamped by different clocks" if max(offsets) > MOST_OFFSET else None
    if not state_flaw and not command_flaw:
        offset = max(_offset(each, states) for each in targets)
        if offset <= MOST_OFFSET:
            return (lambda each: each.stamp), Notice("clock", "times are header stamps")
        command_flaw = f"are stamped by another clock, {offset:.3g} s off the states'"
    reason = f"the states {state_flaw}" if state_flaw else f"the commands {command_flaw}"
    caution = "the fitted delay includes the difference in the topics' transport times"
    span = np.ptp(states.arrival)
    if not state_flaw and span and abs(np.ptp(states.stamp) / span - 1) > MOST_DRIFT:
        message = f"times are arrival times, because {reason}, rescaled to the states' simulated time; {caution}"
        ordered = np.sort(states.stamp)
        return (lambda each: _extend(each.arrival, states.arrival, ordered)), Notice("clock", message)
    return (lambda each: each.arrival), Notice("clock", f"times are arrival times, because {reason}; {caution}")


def _offset(samples: Samples, states: Samples) -> float:
    return abs(float(np.median(samples.stamp - _extend(samples.arrival, states.arrival, states.stamp))))


def _extend(at: Floats, arrival: Floats, stamp: Floats) -> Floats:
    """The stamp that a state arriving at each of these times would have had."""
    return np.asarray(np.interp(at, arrival, stamp) + at - np.clip(at, arrival[0], arrival[-1]))
