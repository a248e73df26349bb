"""The figures of a watched driver, and what would stop a run with it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.errors import InputError, Notice, UnsafeError, listing
from pace.robot import Robot
from pace.robot.imu_check import MIN_WATCHED_TURN, ImuLog, check_at_rest, check_in_motion
from pace.robot.settings import Ros
from pace.runtime.deployment import checks
from pace.runtime.deployment.deployment import RATE_TOLERANCE
from pace.runtime.deployment.sensors import GRAVITY_RANGE
from pace.runtime.driver_check.watch import Watch
from pace.runtime.faults import untrusted_speeds, wrong_speed
from pace.runtime.law import require_law
from pace.runtime.session import REAL_EFFORT, as_driven_by

MIN_READINGS = 10
LATE = 1.5  # periods between two readings
MAX_LATE = 0.01  # of the cycles
MIN_TRAVEL = 0.05  # rad, over which a joint counts as moved by hand
SPEED_WINDOW = 0.1  # s over which a reported speed is compared with the change of position
SAME_CLOCK = 1.0  # s within which a reading's time is taken to be on this computer's clock


@dataclass(frozen=True)
class Findings:
    figures: dict[str, float]  # in Hz, seconds, and shares of the cycles
    problems: list[Notice]  # would stop a run, or make it wrong
    warnings: list[Notice]

    def summary(self) -> dict[str, Any]:
        lists = {"problems": self.problems, "warnings": self.warnings}
        plain = {key: [{"code": it.code, "message": it.message} for it in found] for key, found in lists.items()}
        return {"passed": not self.problems, **self.figures, **plain}


def findings(seen: Watch, robot: Robot | None) -> Findings:
    problems = [*filter(None, [seen.failure]), *_of_setup(seen, robot)]
    if len(seen.arrivals) < MIN_READINGS:
        few = Notice("stale", f"only {len(seen.arrivals)} readings came; watch for longer, or check the cable")
        return Findings({}, problems or [few], [])
    figures, position = _figures(seen), _stacked(seen, "position")
    problems += [*_of_timing(seen, figures, robot.ros if robot else Ros()), *_of_joints(seen, position, robot)]
    problems += _of_imu(seen)
    stops = dict.fromkeys(arrival.reading.stop for arrival in seen.arrivals)
    warnings = [Notice("emergency_stop", f"a run would have stopped: {why}") for why in stops if why]
    if figures["late"] > MAX_LATE:
        message = f"{figures['late']:.1%} of the readings are late; unload the computer, or state a lower rate"
        warnings.append(Notice("jitter", message))
    if still := [
        name for name, travel in zip(seen.driver.joints, np.ptp(position, axis=0), strict=True) if travel < MIN_TRAVEL
    ]:
        warnings.append(Notice("never_moved", f"{listing(still, 6)}: not moved, so not checked; move each by hand"))
    if not len(_stacked(seen, "gyro")):
        warnings.append(Notice("imu", "there is no IMU, which a policy needs, and so does a base that is not clamped"))
    return Findings(figures, problems, warnings)


def _stacked(seen: Watch, name: str) -> Floats:
    return np.array([value for arrival in seen.arrivals if (value := getattr(arrival.reading, name)) is not None])


def _figures(seen: Watch) -> dict[str, float]:
    """`age` is NaN where the readings' time is on another clock than this computer's."""
    times, stated = np.array(seen.times), _stacked(seen, "time")
    gaps, span, period = np.diff(times), max(times[-1] - times[0], 1e-9), 1 / seen.driver.rate
    lag = float(np.median([arrival.time for arrival in seen.arrivals] - stated))
    ages = [age for age in (lag, lag + time.time() - time.monotonic()) if abs(age) < SAME_CLOCK]
    age = ages[0] if ages and not seen.driver.simulated else np.nan
    write_time = float(np.median([arrival.write_time for arrival in seen.arrivals]))
    return {
        "rate": float(np.count_nonzero(np.diff(stated)) / span),
        "jitter": float(np.percentile(np.abs(gaps - np.median(gaps)), 99)),
        "longest_gap": float(gaps.max()),
        "late": float(np.mean(gaps > LATE * period)),
        "age": age,
        "write_time": write_time,
        "latency": age + float(np.nan_to_num(write_time)),
        "clock_scale": float((stated[-1] - stated[0]) / span),
    }


def _of_setup(seen: Watch, robot: Robot | None) -> Iterator[Notice]:
    try:
        require_law()
    except InputError as error:
        yield Notice("compiler", str(error))
    if seen.driver.drive == "effort" and not seen.driver.simulated:
        yield Notice("drive", REAL_EFFORT)
    elif robot:
        try:
            as_driven_by(robot, seen.driver)
        except (InputError, UnsafeError) as error:
            yield Notice("joints", str(error))


def _of_timing(seen: Watch, figures: dict[str, float], ros: Ros) -> Iterator[Notice]:
    stated, rate, scale = seen.driver.rate, figures["rate"], figures["clock_scale"]
    if abs(scale - 1) > RATE_TOLERANCE or (np.diff(_stacked(seen, "time")) < 0).any():
        fix = "give the seconds at which each was measured, such as time.monotonic(), and return the newest"
        yield Notice("stale", f"the readings' time runs backward or at {scale:.3g} times this computer's; {fix}")
    elif abs(rate / stated - 1) > RATE_TOLERANCE:
        fix = "let read wait for the next reading" if rate > stated else "state a rate that the bus can keep"
        yield Notice("rate", f"rate: stated {stated:g} Hz | measured {rate:.0f} Hz; {fix}")
    for key, what in (("longest_gap", "the longest gap between readings"), ("latency", "the latency")):
        if figures[key] > ros.sensor_timeout:
            limit = f"limit {ros.sensor_timeout * 1e3:.0f} ms"
            yield Notice("stale", f"{what} is {figures[key] * 1e3:.0f} ms ({limit}); check the cable and the bus")


def _of_joints(seen: Watch, position: Floats, robot: Robot | None) -> Iterator[Notice]:
    joints, velocity = seen.driver.joints, _stacked(seen, "velocity")
    compared = seen.driver.drive != "position" and len(velocity) == len(position) and not np.isnan(velocity).all()
    if (broken := ~np.isfinite(np.vstack([position, velocity]) if compared else position).all(axis=0)).any():
        yield Notice("nan", f"a reading of {listing(np.array(joints)[broken], 6)} is not a number; check its cable")
        return
    if not (travel := np.ptp(position, axis=0)).any():
        yield Notice("frozen", "no position ever changed; move the joints by hand and, if you did, check the link")
    for first, second in combinations(np.flatnonzero(travel > MIN_TRAVEL), 2):
        if np.array_equal(position[:, first], position[:, second]):
            yield Notice("joints", f"{joints[first]} and {joints[second]} read the same encoder; check their numbers")
    if robot and set(joints) <= set(robot.joint_names):
        extremes = (checks.against_posture(robot, joints, end, 0 * end) for end in (position.min(0), position.max(0)))
        yield from list(filter(None, extremes))[:1]
    elif travel.max() > 4 * np.pi or np.abs(position).max() > 4 * np.pi:
        yield Notice("posture", f"a position reads {np.abs(position).max():.4g}; give radians, not degrees or counts")
    if compared:
        ratios = _speed_ratios(np.array(seen.times), position, velocity)
        yield from (wrong_speed(joints[at], ratios[at]) for at in np.flatnonzero(untrusted_speeds(ratios)))


def _speed_ratios(times: Floats, position: Floats, velocity: Floats) -> Floats:
    """Of the distance by the reported speed to that by the position. NaN for a joint that hardly moved."""
    ends = np.unique(np.searchsorted(times, np.arange(times[0], times[-1], SPEED_WINDOW)))
    by_position = np.diff(position[ends], axis=0)
    by_speed = np.diff(np.cumsum(velocity * np.gradient(times)[:, None], axis=0)[ends], axis=0)
    size = (by_position**2).sum(axis=0)
    return np.asarray((by_speed * by_position).sum(axis=0) / np.where(size > MIN_TRAVEL**2, size, np.nan))


def _of_imu(seen: Watch) -> Iterator[Notice]:
    stamped = [
        (now, it.reading) for now, it in zip(seen.times, seen.arrivals, strict=True) if it.reading.gyro is not None
    ]
    gyro, accel, quat = (_stacked(seen, name) for name in ("gyro", "accel", "quat"))
    if not (len(gyro) or len(accel) or len(quat)):
        return
    if len(gyro) != len(accel) or len(quat) not in (0, len(gyro)):
        yield Notice("imu", "the IMU's parts do not come together; give gyro and accel, and for a policy also quat")
    elif not all(np.isfinite(part).all() for part in (gyro, accel, quat)):
        yield Notice("nan", "a reading of the IMU is not a number; check its cable")
    elif not GRAVITY_RANGE[0] <= (size := np.median(np.linalg.norm(accel, axis=1))) <= GRAVITY_RANGE[1]:
        yield Notice("imu", f"the IMU reads {size:.3g} m/s² | expected {GRAVITY}; give m/s², with gravity left in")
    elif len(quat) and np.abs((quat**2).sum(axis=1) - 1).max() > 0.1:
        yield Notice("imu", "the IMU's quaternion is not of unit length; give w, x, y and z")
    elif len(quat):
        calmest = np.linalg.norm(gyro, axis=1).argmin()
        log = ImuLog(np.array([now for now, _ in stamped]), quat, gyro, accel)
        yield from filter(
            None, [check_at_rest(quat[calmest], accel[calmest]) or check_in_motion(log, MIN_WATCHED_TURN)]
        )
