"""Compares the speed that the drives report with the slope of their positions."""

from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats, Mask, moving_average
from pace.errors import Notice, listing
from pace.record.recording import sample_period

SPAN = 0.02  # s to either side, over which both are averaged
MIN_SPEED = 0.1  # rad/s; a slower joint's speed is mostly noise
AGREEING = (0.6, 1.5)  # times the slope; a drive's filter lowers the speed that it reports


def speed_notices(
    logged: Floats, time: Floats, position: Floats, to_radians: float, joints: Sequence[str]
) -> list[Notice]:
    """`logged` may be in rad/s, or in the unit of the file's angles."""
    ratio = _ratios(logged, time, position)
    if not (wrong := ~np.isnan(ratio) & ~_agrees(ratio) & ~_agrees(ratio * to_radians)).any():
        return []
    message = (
        f"the logged speed of {listing(np.compress(wrong, joints), 4)} is {ratio[wrong][0]:.2g} times the slope of the "
        "position. The fit does not use it, but a policy would: check its unit, sign and gear ratio in the driver"
    )
    return [Notice("speed_disagrees", message)]


def speeds_confirm(logged: Floats, time: Floats, position: Floats) -> bool:
    """Whether most joints' logged speeds are their slopes over this time, which shows that it is in seconds."""
    ratio = _ratios(logged, time, position)
    return bool(2 * _agrees(ratio).sum() > np.count_nonzero(~np.isnan(ratio)))


def _agrees(ratio: Floats) -> Mask:
    return (AGREEING[0] < ratio) & (ratio < AGREEING[1])


def _ratios(logged: Floats, time: Floats, position: Floats) -> Floats:
    """Each joint's logged speed over its slope; NaN where that is not known. Rows of only zeros were not filled in."""
    unknown = np.full(position.shape[1], np.nan)
    if logged.dtype.kind not in "iuf":
        return unknown
    logged, reach = np.nan_to_num(logged, posinf=0, neginf=0), max(1, round(SPAN / sample_period(time)))
    if not (filled := logged.any(axis=1)).any():
        return unknown
    speed, slope = (moving_average(signal, reach)[filled] for signal in (logged, np.gradient(position, time, axis=0)))
    # Medians over each joint's faster half, so that noise, a spike or a gap does not count.
    faster = np.argsort(np.abs(slope), axis=0)[len(slope) // 2 :]
    speed, slope = (np.take_along_axis(signal, faster, axis=0) for signal in (speed, slope))
    moving = (np.median(np.abs(slope), axis=0) > MIN_SPEED) & speed.any(axis=0)
    return np.where(moving, np.median(speed / np.where(slope == 0, np.inf, slope), axis=0), unknown)
