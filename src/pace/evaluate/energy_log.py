"""A run's energy, distance and joint losses, from its bag."""

import base64
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pace.arrays import Floats, interpolate
from pace.energy import copper_coefficients, copper_power, default_motor_notices, mechanical_power
from pace.errors import InputError, Notice
from pace.evaluate.power_bag import read_power
from pace.evaluate.transport import WATT_HOUR, Run
from pace.policy.policy import parse_policy
from pace.record.bag.notes import Info
from pace.robot import Robot
from pace.robot.snapshot import restore

STRIDE = 1.0  # s between the points of the path; a gait's sway takes the robot nowhere
JUMP = 15.0  # m/s; odometry that moves faster has been reset
LONG_GAP = 0.1  # of the run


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
            carried = parse_policy(base64.b64decode(info.policy), self._source).metadata.robot
            return restore(carried) if carried else None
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
) -> Run:
    """Over the time that the bag's topics share. `capacity` is in J; `battery` and `odometry` are topics."""
    meter = _Meter(robot, Path(path))
    log = read_power(Path(path), battery, odometry, meter)
    tables, notices = [each for each in (log.battery, log.odometry, log.joints) if each is not None], list(log.notices)
    if not tables:
        hint = (
            "give --robot for its joint data"
            if meter.heard
            else "record sensor_msgs/BatteryState and nav_msgs/Odometry"
        )
        raise InputError(f"{path} holds no battery state and no odometry; {hint}")
    zero = min(each[0, 0] for each in tables)
    first = max(zero + (start or 0), *(each[0, 0] for each in tables))
    last = min(np.inf if end is None else zero + end, *(each[-1, 0] for each in tables))
    if not first < last:
        raise InputError(f"{path}: its topics share no time between --start and --end; check those, or record again")
    span, energy = (float(first), float(last)), None
    if log.battery is not None:
        energy, capacity = _battery(log.battery, span, capacity, notices)
    powers = [None, None] if log.joints is None else [_mean(log.joints[:, 0], log.joints[:, at], span) for at in (1, 2)]
    if meter.robot and powers[0] is not None:
        notices += default_motor_notices(meter.robot, "the copper loss")
    elif meter.heard:
        notices.append(
            Notice("no_model", "the joint data is not used: it needs --robot, and every driven joint's torque")
        )
    return Run(
        mass=float(meter.robot.model.body_mass.sum()) if meter.robot else None,
        distance=None if log.odometry is None else _distance(log.odometry, span, notices),
        seconds=span[1] - span[0],
        energy=energy,
        capacity=capacity,
        copper_power=powers[0],
        mechanical_power=powers[1],
        simulated=bool(log.info and log.info.simulated),
        notices=notices,
    )


def _mean(time: Floats, values: Floats, span: tuple[float, float]) -> float | None:
    time, values = time[np.isfinite(values)], values[np.isfinite(values)]
    if len(time) < 2:
        return None
    edges = np.concatenate([span[:1], time[(time > span[0]) & (time < span[1])], span[1:]])
    heights = np.interp(edges, time, values)
    return float(np.diff(edges) @ (heights[1:] + heights[:-1]) / 2 / (span[1] - span[0]))


def _battery(
    table: Floats, span: tuple[float, float], capacity: float | None, notices: list[Notice]
) -> tuple[float | None, float | None]:
    """The energy used, and the capacity. The current comes first, with either sign for a discharge."""
    time, volts, amperes, share, ampere_hours = table.T
    seconds, voltage = span[1] - span[0], _mean(time, volts, span)
    if capacity is None and voltage and (ampere_hours > 0).any():
        capacity = float(np.median(ampere_hours[ampere_hours > 0])) * voltage * WATT_HOUR
        notices.append(
            Notice("capacity", "the capacity is the battery's Ah times its mean voltage; --capacity states it")
        )
    if (gap := np.diff(time).max(initial=0)) > LONG_GAP * seconds and len(time) > 1 / LONG_GAP:
        notices.append(Notice("gap", f"the battery is silent for {gap:.3g} s; its power is interpolated there"))
    if power := _mean(time, volts * amperes, span):
        return abs(power) * seconds, capacity
    if (known := np.isfinite(share)).sum() < 2 or not np.ptp(share[known]):
        notices.append(Notice("no_current", "the battery reports no current, and its charge never changes"))
        return None, capacity
    before, after = np.interp(span, time[known], share[known]) / (100 if share[known].max() > 1.5 else 1)
    if capacity is None:
        raise InputError("the battery reports only its charge; give its --capacity in Wh")
    if after >= before:
        raise InputError("the battery's charge does not fall; leave out its charging with --start and --end")
    notices.append(
        Notice("no_current", f"the battery reports no current, so its charge is used: {before:.1%} to {after:.1%}")
    )
    return float((before - after) * capacity), capacity


def _distance(table: Floats, span: tuple[float, float], notices: list[Notice]) -> float | None:
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        return None
    moves = np.diff(table[:, 1:], axis=0)
    jumps = np.linalg.norm(moves, axis=1) > JUMP * np.diff(table[:, 0]).clip(0.05)
    if jumps.any():
        notices.append(Notice("jumps", f"the odometry jumps {jumps.sum()} times; those jumps are not counted"))
    path = np.vstack([[0, 0], np.cumsum(moves * ~jumps[:, None], axis=0)])
    time = np.linspace(*span, 1 + int(np.ceil(min((span[1] - span[0]) / STRIDE, len(table)))), dtype=float)
    return float(np.linalg.norm(np.diff(interpolate(time, table[:, 0], path), axis=0), axis=1).sum())
