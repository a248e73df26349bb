"""Lays each joint's commands and states on the states' timeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pace.core.arrays import Floats, Mask, latest
from pace.errors import InputError, Notice, listing, suggestion
from pace.record.check import MIN_SAMPLES, Log
from pace.record.clean.clock import longest_dropout
from pace.record.imu import ImuLog
from pace.record.io.bag.clocks import choose_clock
from pace.record.io.bag.series import Samples
from pace.record.recording import Commands

SAME_INSTANT = 1e-6  # s
MOVED = 0.05  # rad


@dataclass(frozen=True)
class _Signal:
    time: Floats  # rising, or level
    values: Mapping[str, Floats]

    def held(self, name: str, at: Floats) -> Floats:
        return self.values[name][latest(at + SAME_INSTANT, self.time)]

    def silent(self, at: Floats) -> Mask:
        """The instants inside a gap of a stream that is otherwise regular, or after its end."""
        intervals = np.diff(self.time)
        usual = float(np.median(intervals)) if len(intervals) >= MIN_SAMPLES else 0
        if not 0 < usual < 0.06 or np.mean(intervals < 3 * usual) < 0.95:
            return np.zeros(len(at), dtype=bool)
        before = latest(at, self.time)
        in_gap = np.append(intervals, np.inf)[before] > 2 * longest_dropout(usual)
        return np.asarray(in_gap & (at - self.time[before] > usual))


def align(
    targets: Mapping[str, Samples],
    positions: Mapping[str, Samples],
    named: bool,
    imu: Callable[[Floats, Floats, Floats], ImuLog] | None,
    twist: Floats | None = None,
) -> tuple[Log, float]:
    """The joints that have both commands and states, and the time from which the log's times count.

    `imu` gives the IMU on the clock of states that have these arrivals, stamps and times. `twist` has a row for each
    velocity command: its arrival, vx, vy and wz.
    """
    targets = {name: target for name, target in targets.items() if _is_set(target).any()}
    joints = [name for name in positions if name in targets]
    if not joints:
        first = next(iter(targets), "")
        raise InputError(f"no commanded joint, such as '{first}', is among its states; {suggestion(first, positions)}")
    sent_at, read_at, notices = choose_clock([targets[name] for name in joints], [positions[name] for name in joints])
    commands = [_commands(targets[name], sent_at(targets[name])) for name in joints]
    states = [_Signal(read_at(positions[name]), positions[name].values) for name in joints]

    if not all(len(command.time) for command in commands):
        raise InputError("each of its trajectories is replaced before it is due; record the controller's state instead")
    time = max((state.time for state in states), key=len)
    if len(time) < MIN_SAMPLES:
        raise InputError(f"it holds only {len(time)} joint states; a recording needs several seconds of motion")
    period = np.ptp(time) / len(time)
    keep = time >= max(command.time[0] for command in commands) - period / 2
    if keep.sum() < MIN_SAMPLES:
        raise InputError("its commands begin only after its states end; record both at the same time")
    silent = np.logical_or.reduce([command.silent(time) for command in commands]) & keep
    notices += [*_unpaired(targets, positions), *_skipped(commands, time[keep])]
    if silent.sum() * period > 0.1:
        notices.append(
            Notice(
                "gap",
                f"the commands fall silent for {silent.sum() * period:.3g} s in all; that time is left out",
            )
        )
    columns = [_at(state, time, keep) for state in states]
    keep &= ~silent
    if keep.sum() < MIN_SAMPLES:
        raise InputError("its commands and states hardly overlap in time; record both at the same time")
    time, origin = time[keep], time[keep].min()

    def held(name: str, at: Floats = time) -> Floats | None:
        given = all(name in command.values for command in commands)
        return np.column_stack([command.held(name, at) for command in commands]) if given else None

    sent = reduce(np.union1d, (command.time for command in commands), np.zeros(0))
    sent = sent[latest(np.array([time.min()]), sent)[0] : np.searchsorted(sent, time.max(), side="right")]
    ordered = np.sort(time)
    on_samples = (np.abs(sent - ordered[latest(sent + SAME_INSTANT, ordered)]) < SAME_INSTANT).all()
    stream = None if on_samples else held("value", sent)
    leader = max((positions[name] for name in joints), key=lambda stream: len(stream.arrival))
    has_speeds = all("velocity" in state.values and (np.diff(state.time) >= 0).all() for state in states)
    log = Log(
        time=time - origin,
        target=held("value"),
        position=np.column_stack(columns)[keep],
        joints=joints if named else None,
        kp=held("kp"),
        kd=held("kd"),
        target_velocity=None if (velocity := held("velocity")) is None else np.nan_to_num(velocity),
        feed_forward=held("effort"),
        velocity=np.column_stack([state.held("velocity", time) for state in states]) if has_speeds else None,
        twist=None if twist is None else _in_force(twist, np.interp(time, read_at(leader), leader.arrival)),
        commands=None if stream is None else Commands(sent - origin, stream),
        parked={name: float(np.median(values)) for name, values in _uncommanded(targets, positions).items()},
        imu=imu(leader.arrival, leader.stamp, read_at(leader) - origin) if imu else None,
        notices=notices,
    )
    return log, float(origin)


def _in_force(twist: Floats, arrival: Floats) -> Floats:
    """Zero until the first command."""
    return np.where(arrival[:, None] < twist[0, 0], 0, twist[latest(arrival, twist[:, 0]), 1:])


def _is_set(commands: Samples) -> Mask:
    """Until they have a target, controllers publish NaN, and Unitree's drivers 2.146e9."""
    return np.abs(commands.values["value"]) < 1e9


def _skipped(commands: Sequence[_Signal], time: Floats) -> list[Notice]:
    """Single messages missing from a regular stream of changing targets, at times that have a state."""
    signal = max(commands, key=lambda stream: len(stream.time))
    intervals = np.diff(signal.time)
    usual = float(np.median(intervals)) if len(intervals) >= MIN_SAMPLES else 0
    if not usual > 0 or np.mean(np.abs(intervals / usual - 1) < 0.25) < 0.6:
        return []
    missing = np.round(intervals / usual) - 1
    seen = np.diff(np.searchsorted(np.sort(time), signal.time + SAME_INSTANT)) > 1
    missing *= seen & (missing > 0) & (intervals < 2 * longest_dropout(usual)) & (np.diff(signal.values["value"]) != 0)
    shift = usual * np.sum(missing * (missing + 1) / 2) / (len(intervals) + missing.sum())
    message = (
        f"{missing.sum():.0f} commands are missing from a regular stream, and the one before each is held; if the "
        f"robot did receive them, the fitted delay is about {shift * 1e3:.2g} ms too short"
    )
    return [Notice("skipped_commands", message)] if shift > 5e-5 else []


def _commands(samples: Samples, sent: Floats) -> _Signal:
    """In order of effect. A new trajectory cancels what is left of the one before."""
    due = sent + samples.ahead
    messages = np.unique(sent)
    following = np.append(messages, np.inf)[np.searchsorted(messages, sent, side="right")]
    begun = np.logical_or.accumulate(_is_set(samples))
    order = np.flatnonzero((due < following) & begun)
    order = order[np.argsort(due[order], kind="stable")]
    if not samples.ahead.any() and np.array_equal(order, np.arange(len(sent))):
        return _Signal(sent, samples.values)  # a long bag has no memory to spare for copies
    return _Signal(due[order], {name: values[order] for name, values in samples.values.items()})


def _at(state: _Signal, time: Floats, keep: Mask) -> Floats:
    """The positions at another publisher's times. Clears `keep` where this one has none to offer."""
    values = state.values["value"]
    if len(state.time) == len(time) and np.abs(state.time - time).max() < SAME_INSTANT:
        return values
    from scipy.interpolate import CubicSpline

    own, first = np.unique(state.time, return_index=True)
    if len(own) < 4 or not np.isfinite(values).all():
        raise InputError("one publisher's joint states are too few, or hold NaN; record again")
    reach = np.median(np.diff(own)) / 2 + SAME_INSTANT
    keep &= (time >= own[0] - reach) & (time <= own[-1] + reach) & ~_Signal(own, {}).silent(time)
    return np.asarray(CubicSpline(own, values[first])(time))


def _uncommanded(targets: Mapping[str, Samples], positions: Mapping[str, Samples]) -> dict[str, Floats]:
    readings = {name: position.values["value"] for name, position in positions.items() if name not in targets}
    return {name: values[np.abs(values) < 1e6] for name, values in readings.items() if (np.abs(values) < 1e6).any()}


def _unpaired(targets: Mapping[str, Samples], positions: Mapping[str, Samples]) -> list[Notice]:
    unmeasured = [name for name in targets if name not in positions]
    moving = [name for name, values in _uncommanded(targets, positions).items() if np.ptp(values) > MOVED]
    messages = {
        f"{listing(unmeasured)} have commands but no states, and are left out": unmeasured,
        f"{listing(moving)} moved with no command; unless they are passive, a replay holds them still": moving,
    }
    return [Notice("unpaired", message) for message, names in messages.items() if names]
