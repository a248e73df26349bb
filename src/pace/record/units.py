"""Tells times and angles that are not in seconds and radians, and names the argument that converts them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, suggestion

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
ANGLE_UNITS = {"rad": 1.0, "deg": np.pi / 180, "rev": 2 * np.pi}
_COUNTS = (
    "add `angle_unit='counts:PER_TURN:ZERO'`, such as counts:4096:2048, where ZERO is the count at the model's zero"
)
SAMPLE_PERIODS = (2e-5, 0.15)  # s
LARGEST_ANGLE = 4 * np.pi
LARGEST_SPEED = 150.0  # rad/s


def unit_scale(unit: str | None, units: Mapping[str, float], kind: str) -> float:
    if unit is not None and unit not in units:
        raise InputError(f"unknown {kind} unit '{unit}'; {suggestion('', units)}")
    return 1.0 if unit is None else units[unit]


def angle_scale(unit: str | None) -> tuple[float, float]:
    """The radians of one unit, and the reading at an angle of zero."""
    if counts := re.fullmatch(r"counts:([1-9]\d{0,11}(?:\.\d+)?)(?::(-?\d{1,12}(?:\.\d+)?))?", unit or ""):
        return 2 * np.pi / float(counts[1]), float(counts[2] or 0)
    if (unit or "").startswith(("count", "tick")):
        raise InputError(f"its angles are encoder counts; {_COUNTS}")
    return unit_scale(unit, ANGLE_UNITS, "angle"), 0.0


def likeliest_time_unit(period: float) -> str:
    """For samples that are this many of it apart."""
    return min(TIME_UNITS, key=lambda unit: abs(np.log(period * TIME_UNITS[unit] / 0.003)))


def require_seconds(period: float, to_seconds: float) -> None:
    if SAMPLE_PERIODS[0] <= period <= SAMPLE_PERIODS[1]:
        return
    raw = period / to_seconds
    likely = likeliest_time_unit(raw)
    if not SAMPLE_PERIODS[0] <= raw * TIME_UNITS[likely] <= SAMPLE_PERIODS[1]:
        raise InputError(f"its samples are {period:g} s apart, which is no usable rate; check its time column")
    words = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
    counter = ". If it only counts the samples, replace it with their times" if raw == 1 else ""
    raise InputError(
        f"its samples are {raw:g} apart, so its time looks like {words[likely]}; add `time_unit='{likely}'`{counter}"
    )


def require_radians(position: Floats, target: Floats, period: float, joints: Sequence[str]) -> None:
    # Quantiles, so that a spike does not pass for degrees.
    largest = np.maximum(*(np.quantile(np.abs(angles), 0.98, axis=0) for angles in (position, target)))
    speed = np.quantile(np.abs(position[4:] - position[:-4]), 0.9, axis=0) / (4 * period)
    for joint, size, fastest, whole in zip(joints, largest, speed, (position % 1 == 0).all(axis=0), strict=True):
        if size > LARGEST_ANGLE or fastest > LARGEST_SPEED:
            degrees = "like degrees; add `angle_unit='deg'`, or `angle_unit='rad'` if these really are radians"
            counts = f"like encoder counts; {_COUNTS}"
            looks = f"{degrees}. Whole numbers also look {counts}" if whole else degrees
            looks = counts if size > (400 if whole else 1500) else looks
            raise InputError(f"{joint} reaches {size:.4g} and moves at {fastest:.4g} a second, which looks {looks}")


def require_one_unit(position: Floats, target: Floats, joints: Sequence[str]) -> None:
    """Refuse a joint whose positions follow its targets at some 57 times, or a 57th of, their size."""
    for joint, reading, goal in zip(joints, position.T, target.T, strict=True):
        sizes = {"positions": np.quantile(np.abs(reading), 0.9), "targets": np.quantile(np.abs(goal), 0.9)}
        small, large = sorted(sizes, key=sizes.__getitem__)
        out_of_scale = np.pi < sizes[large] and 25 * sizes[small] < sizes[large] < 130 * sizes[small]
        if out_of_scale and reading @ goal > 0.3 * np.linalg.norm(reading) * np.linalg.norm(goal):
            raise InputError(
                f"the {large} of {joint} are {sizes[large] / sizes[small]:.0f} times its {small}, as if only they "
                "were in degrees; `angle_unit` applies to both, so save them in one unit"
            )
