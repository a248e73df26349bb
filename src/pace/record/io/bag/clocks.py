"""Chooses the clock that a bag's commands and states are compared on. The fitted delay depends on it."""

from collections.abc import Callable, Sequence

import numpy as np

from pace.core.arrays import Floats, latest
from pace.errors import Notice
from pace.record.clean.clock import unbunched
from pace.record.io.bag.series import Samples

MAX_BACKWARD = 0.05  # s; a stamp further behind its predecessor means that the clock was reset
SOME_OFFSET = 0.01  # s between two topics' stamps at one arrival; more than transport usually explains
MAX_OFFSET = 0.1  # s; past this they are on different clocks
MAX_NOTICE = 60.0  # s by which a trajectory may be sent before its stamp says that it starts
MAX_DRIFT = 0.01  # between the rates of the stamps and of the arrivals
_BLOCK = 1.0  # s over which the states' transport time is averaged

Clock = Callable[[Samples], Floats]


def choose_clock(targets: Sequence[Samples], positions: Sequence[Samples]) -> tuple[Clock, Clock, list[Notice]]:
    """The clock of the commands and that of the states, which give comparable times. Both lists go by joint."""
    states = max(positions, key=lambda stream: len(stream.arrival))
    state_flaw = next(filter(None, (_flaw(position, False) for position in positions)), None)
    state_flaw = state_flaw or next(filter(None, (_other_clock(position, states) for position in positions)), None)
    if state_flaw:
        return _arrivals, lambda stream: stream.arrival, [_by_arrival(f"the states {state_flaw}")]
    command_flaw = next(filter(None, (_flaw(target, True) for target in targets)), None)
    if not command_flaw:
        command_flaw = next(filter(None, (_other_clock(target, states) for target in targets)), None)
        # A slow link and another clock look alike, but only the right times let the joints follow their targets.
        if not command_flaw or _tracking(targets, positions, _stamps) < 0.8 * _tracking(targets, positions, _arrivals):
            return _stamps, _stamps, _by_stamps(targets, states)
    span = np.ptp(states.arrival)
    if _jumps(states):
        return _arrivals, lambda stream: stream.arrival, [_by_arrival("the states have stamps that jump")]
    if span and abs(np.ptp(states.stamp) / span - 1) > MAX_DRIFT:
        notice = _by_arrival(f"the commands {command_flaw}, rescaled to the states' simulated time")
        return lambda stream: _extend(stream.arrival, states.arrival, np.sort(states.stamp)), _stamps, [notice]
    # The states keep the spacing of their stamps, which transport has not disturbed.
    blocks = np.array_split(np.arange(len(states.stamp)), int(np.clip(span / _BLOCK, 1, len(states.stamp))))
    arrival = np.array([states.arrival[rows].mean() for rows in blocks])
    lag = np.array([_usual(states.arrival[rows] - states.stamp[rows]) for rows in blocks])
    notice = _by_arrival(f"the commands {command_flaw}")
    return lambda stream: _extend(_arrivals(stream), arrival, arrival - lag), _stamps, [notice]


def _usual(lags: Floats) -> float:
    """Their mean, less the stalls."""
    low, high = np.quantile(lags, [0.25, 0.75])
    return float(lags[lags <= high + 5 * (high - low)].mean())


def _stamps(samples: Samples) -> Floats:
    return samples.stamp


def _arrivals(samples: Samples) -> Floats:
    return samples.arrival if samples.ahead.any() else unbunched(samples.arrival)


def _tracking(targets: Sequence[Samples], positions: Sequence[Samples], clock: Clock) -> float:
    """How far the joints are from their targets on this clock."""
    errors = [
        command.values["value"][latest(clock(state), np.maximum.accumulate(clock(command) + command.ahead))]
        - state.values["value"]
        for command, state in zip(targets, positions, strict=True)
    ]
    return float(np.mean([np.nan_to_num(np.abs(error)).clip(max=1).mean() for error in errors]))


def _by_arrival(reason: str) -> Notice:
    caution = "the fitted delay includes the difference in the topics' transport times"
    return Notice("clock", f"times are arrival times, because {reason}; {caution}")


def _by_stamps(targets: Sequence[Samples], states: Samples) -> list[Notice]:
    offsets = [float(np.median(_offsets(target, states))) for target in targets if not target.ahead.any()]
    offset, notices = max(offsets, key=abs, default=0), [Notice("clock", "times are header stamps")]
    if abs(offset) > SOME_OFFSET:
        message = (
            f"by arrival times the delay would be {abs(offset) * 1e3:.0f} ms {'longer' if offset > 0 else 'shorter'}; "
            "unless one topic travels that much more slowly, synchronise the computers' clocks and record again"
        )
        notices.append(Notice("clock_offset", message))
    return notices


def _flaw(samples: Samples, is_command: bool) -> str | None:
    """Why these header stamps cannot be used, if they cannot."""
    stamps = samples.stamp[samples.ahead == samples.ahead[0]]
    if np.isnan(samples.stamp).all():
        return "have no stamps"
    if np.isnan(samples.stamp).any():
        return "lack some stamps"
    steps = np.diff(stamps)
    if (steps < -MAX_BACKWARD).any():
        return "have stamps that run backward"
    if np.count_nonzero(steps <= 0) > (0.5 if is_command else 0.9) * len(steps):
        return "have stamps that stand still"
    return None


def _jumps(states: Samples) -> bool:
    """Whether the stamps leap ahead of the arrivals at some point, at whatever rate they run otherwise."""
    steps, waits = np.diff(states.stamp), np.diff(states.arrival)
    return bool(len(steps)) and bool((steps - waits > MAX_OFFSET + 4 * np.median(steps)).any())


def _other_clock(samples: Samples, states: Samples) -> str | None:
    offsets = _offsets(samples, states)
    if samples.ahead.any():
        offsets = offsets - offsets.clip(0, MAX_NOTICE)
    # Part by part: one of the clocks may have been set during the recording.
    offset = max(abs(np.median(part)) for part in np.array_split(offsets, min(8, len(offsets))))
    return f"are stamped by another clock, {offset:.3g} s off" if offset > MAX_OFFSET else None


def _offsets(samples: Samples, states: Samples) -> Floats:
    return samples.stamp - _extend(samples.arrival, states.arrival, states.stamp)


def _extend(at: Floats, arrival: Floats, stamp: Floats) -> Floats:
    """The stamp that a state arriving at each of these times would have had."""
    return np.asarray(np.interp(at, arrival, stamp) + (at - np.clip(at, arrival[0], arrival[-1])))
