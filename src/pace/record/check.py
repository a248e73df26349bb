"""Checks raw arrays once, where they enter, and makes a `Recording` of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from pace.core.arrays import Floats, Ints, Mask, latest
from pace.dynamics import Dynamics, GainUnits, Integrator
from pace.errors import InputError, Notice
from pace.record.clean.clock import mend_order, stamp_jitter, steady_clock, steady_commands
from pace.record.clean.faults import mark_faults
from pace.record.clean.logged_speed import speed_notices, speeds_confirm
from pace.record.clean.wraps import unwrap, unwrap_commands
from pace.record.columns import skipped_columns
from pace.record.imu import ImuLog, check_imu
from pace.record.recording import Commands, Recording, sample_period
from pace.record.units import (
    SAMPLE_PERIODS,
    TIME_UNITS,
    angle_scale,
    likeliest_time_unit,
    require_one_unit,
    require_radians,
    require_seconds,
    unit_scale,
)

MAX_JOINTS = 500
MAX_VALUES = 50_000_000  # samples × joints
MIN_SAMPLES = 10
IMU_MARGIN = 0.5  # s before and after the samples, from which an IMU's readings are kept


@dataclass(frozen=True)
class Log:
    """What a reader found in a file, unchecked."""

    time: Any
    target: Any
    position: Any
    joints: Any = None
    kp: Any = None
    kd: Any = None
    target_velocity: Any = None
    holdout: Any = None
    enabled: Any = None
    feed_forward: Any = None
    velocity: Any = None  # as the drives report it
    twist: Any = None
    commands: Commands | None = None
    parked: Mapping[str, float] = field(default_factory=dict)
    payload: Mapping[str, float] = field(default_factory=dict)
    servo_rate: Any = None
    integrator: Any = None
    imu: ImuLog | None = None
    firmware: str = ""
    simulated: bool = False
    robot: Mapping[str, Any] | None = None
    ground_truth: Dynamics | None = None
    time_unit: str | None = None  # where the file states it
    angle_unit: str | None = None
    wild_targets: bool = False
    gain_units: GainUnits = "si"
    file_name: str = ""
    notices: Sequence[Notice] = ()


def make_recording(
    time: ArrayLike,
    target: ArrayLike,
    position: ArrayLike,
    joints: Sequence[str] | None = None,
    *,
    kp: ArrayLike | None = None,
    kd: ArrayLike | None = None,
    target_velocity: ArrayLike | None = None,
    feed_forward: ArrayLike | None = None,
    holdout: ArrayLike | None = None,
    enabled: ArrayLike | None = None,
    angle_unit: str | None = None,
    imu_gyro: ArrayLike | None = None,
    imu_accel: ArrayLike | None = None,
    imu_time: ArrayLike | None = None,
    imu_pos: ArrayLike | None = None,
) -> Recording:
    """Check arrays as a file's would be checked, and make a recording of them.

    Args:
        time: `(samples,)`, in s.
        target: `(samples, joints)`, the positions that the drives were given.
        position: `(samples, joints)`, the encoder readings.
        joints: The columns' names. With none, `fit` and `validate` need theirs.
        kp: N m/rad: one number, one for each joint, or `(samples, joints)`.
        kd: N m s/rad, likewise.
        target_velocity: `(samples, joints)`, if the drives were given one.
        feed_forward: `(samples, joints)`, the torque in N m that was sent with each target, if any.
        holdout: `(samples,)`, true where a sample only validates.
        enabled: `(samples,)` or `(samples, joints)`, false where the drives were off.
        angle_unit: "rad", "deg", "rev" or "counts:PER_TURN:ZERO". With none, values that look like degrees are refused.
        imu_gyro: `(readings, 3)` in rad/s, from an IMU on the base.
        imu_accel: `(readings, 3)` in m/s², with gravity left in.
        imu_time: `(readings,)` on the clock of `time`. With none, there is a reading for each sample.
        imu_pos: The IMU's place in the base's frame, in m. With none it is fitted.

    Raises:
        InputError: The arrays do not fit together, or hold too little.
    """
    imu = None if imu_gyro is None and imu_accel is None else ImuLog(imu_gyro, imu_accel, imu_time, position=imu_pos)
    log = Log(time, target, position, joints, kp, kd, target_velocity, holdout, enabled, imu=imu, angle_unit=angle_unit)
    return check(replace(log, feed_forward=feed_forward))


def check(log: Log, start: float | None = None, end: float | None = None, names: Sequence[str] = ()) -> Recording:
    """Check, mend and mark a log, keeping the seconds from `start` to `end` after its first sample.

    `names` are those that `name_columns` will be given. A column that they skip may hold anything, and reads zero.
    """
    time = as_numbers("time", log.time).squeeze()
    if time.ndim == 2 and min(time.shape) and not np.ptp(time, axis=int(time.shape[0] > time.shape[1])).any():
        time = time[:, 0] if time.shape[0] > time.shape[1] else time[0]
    if time.ndim > 1:
        raise InputError(f"time has the shape {time.shape}; it needs one value for each sample")
    _require_samples(time.size, "it holds")
    position, target = (_by_sample(name, getattr(log, name), len(time)) for name in ("position", "target"))
    if target.shape != position.shape:
        raise InputError(
            f"it has {target.shape[1]} columns of targets and {position.shape[1]} of positions; each joint needs both"
        )
    if not 0 < position.shape[1] <= MAX_JOINTS:
        raise InputError(f"it has {position.shape[1]} joints, and the limits are 1 to {MAX_JOINTS}; check its arrays")
    joints = _joint_names(log.joints, position.shape[1])
    log = _with_time_unit_by_speeds(log, time, position)
    to_seconds, (to_radians, zero) = unit_scale(log.time_unit, TIME_UNITS, "time"), angle_scale(log.angle_unit)
    arrays = {"position": position - zero, "target": target - zero}
    for name in ("kp", "kd", "target_velocity", "enabled"):
        if getattr(log, name) is not None:
            arrays[name] = _spread(name, getattr(log, name), position.shape)
    if log.feed_forward is not None:  # drivers leave NaN in a command that they do not use
        arrays["feed_forward"] = np.nan_to_num(_spread("feed_forward", log.feed_forward, position.shape))
    skipped = np.isin(np.arange(len(joints)), skipped_columns(joints, names))
    arrays = {name: np.where(skipped, 0, array) for name, array in arrays.items()}
    holdout = np.zeros(len(time)) if log.holdout is None else _spread("holdout", log.holdout, (len(time), 1))[:, 0]

    _require_finite("time", time[:, None], np.arange(len(time)), None)
    # A date's digits would crowd out the fraction. The first stamp may be unset.
    origin = next((stamp for stamp in time[:2] if abs(stamp * to_seconds) > 1e6), 0.0)
    stamps = (time - origin) * to_seconds
    rows, time, notices = mend_order(stamps, arrays["position"])
    _require_samples(len(rows), "with distinct times it holds")
    require_seconds(sample_period(time), to_seconds)
    kept = _trim(time, start, end)
    rows, time = rows[kept], time[kept]
    for name, array in arrays.items():
        _require_finite(name, array[rows], rows, joints)
        arrays[name] = array[rows] * (1 if name in ("kp", "kd", "enabled", "feed_forward") else to_radians)
    _check_gains(arrays, joints)
    if "kp" in arrays and not arrays["kp"].any():  # fields that the logger left unset
        arrays = {name: array for name, array in arrays.items() if name not in ("kp", "kd") or array.any()}
    position, target = unwrap(time, arrays["position"], arrays["target"])
    turns = np.abs(position - arrays["position"]) + np.abs(target - arrays["target"])
    judged = position if log.wild_targets else target
    require_one_unit(position / to_radians, judged / to_radians, joints)
    if log.angle_unit is None:
        unsure = np.ptp(turns, axis=0) < np.pi  # what wraps at 2π is in radians, however far it turns
        require_radians(position[:, unsure], judged[:, unsure], sample_period(time), list(compress(joints, unsure)))
    jitter, (time, evened) = stamp_jitter(time), steady_clock(time, position)
    commands = _commands(log.commands, origin, to_seconds, joints, skipped, time)
    commands = commands and replace(commands, target=(commands.target - zero * ~skipped) * to_radians)
    commands = commands and unwrap_commands(commands, time, target, arrays["target"])
    commands, uneven = steady_commands(commands) if commands else (None, [])

    imu = None
    if log.imu and log.imu.time is None:
        by_row = np.full(len(stamps), np.nan)
        by_row[rows] = time
        imu = check_imu(log.imu, by_row)
    elif log.imu:
        imu = check_imu(
            log.imu, _mended((as_numbers("imu_time", log.imu.time).ravel() - origin) * to_seconds, stamps[rows], time)
        )

    everything = np.ones(len(time), dtype=bool)
    aim, torque = (sent if np.any(sent := arrays.get(name)) else None for name in ("target_velocity", "feed_forward"))
    if np.shape(log.velocity) == (len(stamps), len(joints)):
        notices += speed_notices(np.asarray(log.velocity)[rows], time, position, to_radians, joints)
    recording = Recording(
        joints=joints,
        time=time,
        target=target,
        position=position,
        holdout=holdout[rows] != 0,
        trusted=everything,
        scored=everything,
        kp=arrays.get("kp"),
        kd=arrays.get("kd"),
        target_velocity=aim,
        feed_forward=torque,
        velocity=_optional(log.velocity, (len(stamps), len(joints)), rows),
        twist=_optional(log.twist, (len(stamps), 3), rows),
        enabled=arrays["enabled"] != 0 if "enabled" in arrays else None,
        unwrapped=np.asarray(turns.any(axis=0)),
        commands=commands,
        named=log.joints is not None and joints != _numbered(len(joints)),
        parked={name: (at - zero) * to_radians for name, at in log.parked.items()},
        payload=log.payload,
        servo_rate=_servo_rate(log.servo_rate),
        integrator=log.integrator if log.integrator in get_args(Integrator) else None,
        imu=imu,
        jitter=jitter,
        firmware=log.firmware,
        gain_units=log.gain_units,
        simulated=log.simulated,
        robot=log.robot,
        ground_truth=log.ground_truth,
        file_name=log.file_name,
    )
    return mark_faults(replace(recording, notices=recording.headed([*log.notices, *notices, *evened, *uneven])))


def _optional(value: Any, shape: tuple[int, int], rows: Ints) -> Floats | None:
    """A series that no fit needs, so one that cannot be read is none. An empty cell holds the value before it."""
    with suppress(InputError):
        if (array := _by_sample("", value, shape[0])).shape == shape and (known := np.abs(array) < 1e9).any():
            newest = np.maximum.accumulate(np.arange(len(array))[:, None] * known)
            return np.take_along_axis(np.where(known, array, 0), newest, axis=0)[rows]
    return None


def _with_time_unit_by_speeds(log: Log, time: Floats, position: Floats) -> Log:
    """A time that cannot be in seconds is read in another unit only where the logged speeds bear that out."""
    is_plain = np.isfinite(position).all() and np.isfinite(time).all() and (np.diff(time) > 0).all()
    if log.time_unit or np.shape(log.velocity) != position.shape or not is_plain:
        return log
    period = sample_period(time)
    unit = likeliest_time_unit(period)
    if period <= SAMPLE_PERIODS[1] or not speeds_confirm(np.asarray(log.velocity), time * TIME_UNITS[unit], position):
        return log
    notice = Notice("clock", f"its time is read in {unit}, since its logged speeds agree with that")
    return replace(log, time_unit=unit, notices=[*log.notices, notice])


def as_numbers(name: str, value: Any) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length; save it as a plain array") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} does not hold numbers; save it as a plain numeric array")
    if array.size > MAX_VALUES:
        raise InputError(f"{name} has {array.size:,} values, past the limit of {MAX_VALUES:,}; split the recording")
    with np.errstate(invalid="ignore", over="ignore"):
        return array.astype(float)


def _by_sample(name: str, value: Any, samples: int) -> Floats:
    """`(samples, joints)`, whichever way round it was saved."""
    array = as_numbers(name, value).squeeze()
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or samples not in array.shape:
        raise InputError(f"{name} has the shape {array.shape}, but time has {samples} samples; they must agree")
    return array if len(array) == samples else array.T


def _spread(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    array = as_numbers(name, value).squeeze()
    if array.ndim == 2 or array.size == shape[0] != shape[1]:
        array = _by_sample(name, array, shape[0])
    if array.ndim > 2 or (array.ndim and array.shape[-1] not in (1, shape[1])):
        raise InputError(f"{name} has the shape {array.shape}, for {shape[1]} joints; give one value for each joint")
    return np.broadcast_to(array, shape)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"column_{column}" for column in range(count))


def _joint_names(names: Any, count: int) -> tuple[str, ...]:
    if names is None:
        return _numbered(count)
    flat = np.asarray(names, dtype=object).ravel()
    joints = tuple((name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip() for name in flat)
    if len(joints) != count:
        raise InputError(f"it names {len(joints)} joints but has {count} columns; they must agree")
    for name in joints:
        if not name:
            raise InputError("one of its joints has an empty name; name them all, or none")
        if joints.count(name) > 1:
            raise InputError(f"it names the joint '{name}' twice; each column needs its own name")
    return joints


def _require_samples(count: int, context: str) -> None:
    if count < MIN_SAMPLES:
        raise InputError(f"{context} only {count} samples; a recording needs several seconds of motion")


def _require_finite(name: str, array: Floats, rows: Ints, joints: Sequence[str] | None) -> None:
    # Past 1e19 nothing is a time in nanoseconds, let alone an angle, and its square would overflow.
    bad = np.argwhere(~(np.abs(array) < 1e19))
    if len(bad):
        row, column = bad[0]
        value = "NaN" if np.isnan(array[row, column]) else f"{array[row, column]:g}"
        where = f"sample {rows[row]}" + (f" of {joints[column]}" if joints else "")
        fix = "cut that part off with `start` or `end`" if joints else "delete that sample"
        raise InputError(f"{name} is {value} at {where} ({len(bad)} such values in all); {fix}, or record again")


def _trim(time: Floats, start: float | None, end: float | None) -> slice:
    elapsed = time - time[0]
    first, last = 0.0 if start is None else start, elapsed[-1] if end is None else end
    if not 0 <= first < min(last, elapsed[-1]):
        raise InputError(f"`start={first:g}` and `end={last:g}` leave nothing of its 0 to {elapsed[-1]:.4g} s")
    kept = slice(*np.searchsorted(elapsed, [first - 1e-9, last + 1e-9]))
    _require_samples(len(time[kept]), "`start` and `end` leave")
    return kept


def _check_gains(arrays: Mapping[str, Floats], joints: Sequence[str]) -> None:
    for name in ("kp", "kd"):
        for joint, gain in zip(joints, arrays[name].T, strict=True) if name in arrays else ():
            if len(wrong := gain[(gain < 0) | (gain > 1e9)]):
                raise InputError(f"{name} of {joint} is {wrong[0]:g}, which no drive has; correct it")


def _commands(
    commands: Commands | None,
    origin: float,
    to_seconds: float,
    joints: Sequence[str],
    skipped: Mask,
    during: Floats,
) -> Commands | None:
    """Those that act on the samples taken `during`."""
    if commands is None:
        return None
    time, target = as_numbers("command_time", commands.time), as_numbers("command_target", commands.target)
    if time.ndim != 1 or not len(time) or target.shape != (len(time), len(joints)) or not (np.diff(time) >= 0).all():
        raise InputError(
            "command_time must rise, and command_target needs a row for each entry and a column for each joint"
        )
    _require_finite("command_time", time[:, None], np.arange(len(time)), None)
    time, target = (time - origin) * to_seconds, np.where(skipped, 0, target)
    first, last = latest(during[[0, -1]], time)
    rows = np.arange(first, last + 1)
    _require_finite("command_target", target[rows], rows, joints)
    return Commands(time[rows], target[rows])


def _mended(own: Floats, stamps: Floats, time: Floats) -> Floats:
    """Another stream's stamps on the clock that made `time` of the samples' `stamps`. Those far outside it are NaN."""
    moved = own + np.median(time - stamps)
    inside = (moved > time[0] - IMU_MARGIN) & (moved < time[-1] + IMU_MARGIN)
    if not inside.any() and np.isfinite(own).any():
        raise InputError(
            f"the IMU's times, {np.nanmin(own):.6g} to {np.nanmax(own):.6g} s, lie outside the joints', "
            f"{stamps.min():.6g} to {stamps.max():.6g} s; give both on one clock and in one unit"
        )
    return np.where(inside, moved, np.nan)


def _servo_rate(value: Any) -> float | None:
    if value is None:
        return None
    rate = as_numbers("servo_rate", value)
    if rate.size != 1 or not rate.item() > 0:
        raise InputError("servo_rate must be one positive number, in Hz")
    return float(rate.item())
