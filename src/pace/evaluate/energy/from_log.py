"""A run's energy, distance and joint losses, from its bag or table."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pace.actuator.terms.load import base_load
from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.evaluate.energy.odometry import gaps, read_odometry
from pace.evaluate.energy.table import read_power_table
from pace.evaluate.energy.transport import WATT_HOUR, Run
from pace.policy.policy import parse_policy
from pace.record.io.bag.folder import is_bag
from pace.record.io.bag.notes import Info
from pace.record.io.bag.power import read_power
from pace.robot import Robot
from pace.robot.energy import copper_coefficients, copper_power, default_motor_notices, mechanical_power
from pace.robot.snapshot import restore


class _Meter:
    """The reward's two powers, for the given robot or else the one that the bag carries."""

    def __init__(self, robot: Robot | None, source: Path) -> None:
        self.robot, self._source, self.heard = robot, source, False
        self._columns: dict[tuple[str, ...], tuple[list[int], Floats] | None] = {}

    def __call__(
        self, info: Info | None, names: Sequence[str], torque: Floats, velocity: Floats
    ) -> tuple[float, float] | None:
        self.heard = True
        if (key := tuple(names)) not in self._columns:
            robot = self.robot = self.robot or self._carried(info)
            whole = robot and set(robot.driven) <= set(key)
            self._columns[key] = (
                ([key.index(name) for name in robot.driven], copper_coefficients(robot)) if robot and whole else None
            )
        if not self.robot or not (known := self._columns[key]):
            return None
        torque, velocity = torque[known[0]], velocity[known[0]]
        return float(copper_power(torque, known[1])), float(mechanical_power(torque, velocity, self.robot.regeneration))

    def _carried(self, info: Info | None) -> Robot | None:
        if info and info.policy:
            embedded = parse_policy(base64.b64decode(info.policy), self._source).metadata.robot
            return restore(embedded) if embedded else None
        return restore(info.robot) if info and info.robot else None


def read_run(
    path: str | Path,
    robot: Robot | None = None,
    *,
    capacity: float | None = None,
    start: float | None = None,
    end: float | None = None,
    battery: str | None = None,
    odometry: str | None = None,
    with_odometry: bool = True,
) -> Run:
    """Over the time that the topics or columns share. `capacity` is in J; `battery` and `odometry` are topics."""
    meter = _Meter(robot, Path(path))
    is_table = Path(path).is_file() and not is_bag(Path(path))
    if is_table and (battery or odometry):
        raise InputError(f"`battery` and `odometry` name a bag's topics, and {path} is a table; leave them out")
    log = read_power_table(Path(path), robot) if is_table else read_power(Path(path), battery, odometry, meter)
    log = log if with_odometry else replace(log, odometry=None)
    tables, notices = (
        [series for series in (log.battery, log.odometry, log.joints) if series is not None],
        list(log.notices),
    )
    if not tables:
        hint = (
            "give `robot` for its joint data"
            if meter.heard
            else "record sensor_msgs/BatteryState and nav_msgs/Odometry"
        )
        raise InputError(f"{path} holds no battery state and no odometry; {hint}")
    zero = min(table[0, 0] for table in tables)
    first = max(zero + (start or 0), *(table[0, 0] for table in tables))
    last = min(np.inf if end is None else zero + end, *(table[-1, 0] for table in tables))
    if not first < last:
        raise InputError(f"{path}: its signals share no time between `start` and `end`; check those, or record again")
    span, energy = (float(first), float(last)), None
    if log.battery is not None:
        energy, capacity = _battery(log.battery, span, capacity, notices)
    powers = [None, None] if log.joints is None else [_mean(log.joints[:, 0], log.joints[:, at], span) for at in (1, 2)]
    if meter.robot and powers[0] is not None:
        notices += default_motor_notices(meter.robot, "the copper loss")
    elif meter.heard:
        notices.append(
            Notice("no_model", "the joint data is not used: it needs `robot`, and every driven joint's torque")
        )
    run = Run(
        mass=float(meter.robot.model.body_mass.sum()) + _load(log.info) if meter.robot else None,
        seconds=span[1] - span[0],
        energy=energy,
        capacity=capacity,
        copper_power=powers[0],
        mechanical_power=powers[1],
        simulated=bool(log.info and log.info.simulated),
        notices=notices,
    )
    return run if log.odometry is None else _with_odometry(run, log.odometry, log.battery, span)


def _load(info: Info | None) -> float:
    """The kg beyond the model's, by the fit that a deployment ran on."""
    fit = info.dynamics if info else None
    return float(base_load(fit.values(fit.joints))[0]) if fit else 0.0


def _mean(time: Floats, values: Floats, span: tuple[float, float]) -> float | None:
    if np.isfinite(values).sum() < 2:
        return None
    time, values = _bridged(time, values)
    edges = np.concatenate([span[:1], time[(time > span[0]) & (time < span[1])], span[1:]])
    heights = np.interp(edges, time, values)
    return float(np.diff(edges) @ (heights[1:] + heights[:-1]) / 2 / (span[1] - span[0]))


def _bridged(time: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The finite values, with their mean in each gap. A walk's power swings, so a gap's two ends say little of it."""
    time, values = time[np.isfinite(values)], values[np.isfinite(values)]
    after = np.flatnonzero(gaps(time)) + 1
    inside, at = np.column_stack([time[after - 1] + 1e-6, time[after] - 1e-6]).ravel(), np.repeat(after, 2)
    return np.insert(time, at, inside), np.insert(values, at, values.mean())


def _battery(
    table: Floats, span: tuple[float, float], capacity: float | None, notices: list[Notice]
) -> tuple[float | None, float | None]:
    """The energy used, and the capacity. The current comes first, with either sign for a discharge."""
    time, volts, amperes, share, ampere_hours = table.T
    seconds, voltage = span[1] - span[0], _mean(time, volts, span)
    if capacity is None and voltage and (ampere_hours > 0).any():
        capacity = float(np.median(ampere_hours[ampere_hours > 0])) * voltage * WATT_HOUR
        notices.append(
            Notice("capacity", "the capacity is the battery's Ah times its mean voltage; `capacity` states it")
        )
    if len(time) > 1 and (gap := np.diff(time.clip(*span))[gaps(time)].sum()):
        notices.append(Notice("gap", f"the battery is silent for {gap:.3g} s; the rest of the run stands in there"))
    if power := _mean(time, volts * amperes, span):
        return abs(power) * seconds, capacity
    if (known := np.isfinite(share)).sum() < 2 or not np.ptp(share[known]):
        notices.append(Notice("no_current", "the battery reports no current, and its charge never changes"))
        return None, capacity
    before, after = np.interp(span, time[known], share[known]) / (100 if share[known].max() > 1.5 else 1)
    if capacity is None:
        raise InputError("the battery reports only its charge; give its `capacity` in Wh")
    if after >= before:
        raise InputError("the battery's charge does not fall; leave out its charging with `start` and `end`")
    notices.append(
        Notice("no_current", f"the battery reports no current, so its charge is used: {before:.1%} to {after:.1%}")
    )
    return float((before - after) * capacity), capacity


def _with_odometry(run: Run, table: Floats, battery: Floats | None, span: tuple[float, float]) -> Run:
    """Where the odometry or the battery shows nothing, a metre is taken to cost what it does where both work."""
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        return run
    odometry = read_odometry(table[:, 0], table[:, 1:])
    edges = odometry.time.clip(*span)
    middles, seconds, metres = (edges[1:] + edges[:-1]) / 2, np.diff(edges), odometry.distances(edges)
    joules, metered = seconds, np.ones(len(seconds), dtype=bool)  # with no current, the power counts as steady
    if battery is not None and _mean(battery[:, 0], watts := battery[:, 1] * battery[:, 2], span):
        time = battery[np.isfinite(watts), 0]
        joules = seconds * np.interp(middles, *_bridged(battery[:, 0], watts))
        metered = ~gaps(time)[np.searchsorted(time[1:-1], middles)]
    both, notices = odometry.known & metered, list(run.notices)
    if not (metres[both].sum() and joules[both].sum()):
        return replace(run, distance=float(metres.sum()) if seconds[odometry.known].any() else None)
    if lost := seconds[~odometry.known].sum():
        cause = f"jumps {odometry.jumps} times, and " * bool(odometry.jumps)
        message = f"the odometry {cause}shows nothing for {lost:.3g} s; the cost is that of the rest of the run"
        notices.append(Notice("jumps" if odometry.jumps else "gap", message))
    per_metre = joules[both].sum() / metres[both].sum()
    mended = np.where(odometry.known & ~metered, metres * per_metre, joules).sum()
    energy = run.energy and run.energy * float(mended / joules.sum())
    return replace(run, distance=float(mended / per_metre), energy=energy, notices=notices)
