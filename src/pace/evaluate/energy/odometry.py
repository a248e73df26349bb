"""The distance that odometry shows, and the times in which it shows nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from pace.core.arrays import Floats, Mask, interpolate

STRIDE = 1.0  # s between the points of the path; a gait's sway takes the robot nowhere
MAX_SPEED = 15.0  # m/s
SUDDEN = 3.0  # times the usual interval between messages, or the usual speed
SLOWEST_UPDATE = 0.25  # s for which an estimator may repeat its pose
MOVING = 0.02  # m/s


@dataclass(frozen=True)
class Odometry:
    time: Floats
    path: Floats  # x and y, standing still wherever it is not known
    known: Mask  # of each interval between two messages
    jumps: int

    def distances(self, edges: Floats) -> Floats:
        """Between these rising times. The whole goes by one point a stride, and is shared out by the finer steps."""
        path = interpolate(edges, self.time, self.path)
        strides = np.append(np.unique((edges - edges[0]) // STRIDE, return_index=True)[1], len(edges) - 1)
        fine, coarse = (np.linalg.norm(np.diff(points, axis=0), axis=1) for points in (path, path[strides]))
        return np.asarray(fine * coarse.sum() / max(fine.sum(), 1e-12))


def gaps(time: Floats) -> Mask:
    """The intervals in which a topic was silent."""
    intervals = np.diff(time)
    return np.asarray(intervals > max(SUDDEN * np.median(intervals), STRIDE))


def read_odometry(time: Floats, place: Floats) -> Odometry:
    moves, intervals = np.diff(place, axis=0), np.diff(time)
    steps = np.linalg.norm(moves, axis=1)
    speed = steps / np.maximum(intervals, np.median(intervals)).clip(1e-6)
    strides = np.linspace(time[0], time[-1], 2 + int(min(np.ptp(time) / STRIDE, len(time))), dtype=float)
    by_stride = np.linalg.norm(np.diff(interpolate(strides, time, place), axis=0), axis=1) / np.diff(strides).clip(1e-6)
    usual = np.median(by_stride[by_stride > MOVING]) if (by_stride > MOVING).any() else 0
    # A reset is one step that is far longer than the robot's usual ones, and than those around it.
    sudden = (steps > SUDDEN * usual * intervals.clip(SLOWEST_UPDATE)) & (
        speed > SUDDEN * median_filter(speed, 5, mode="mirror")
    )
    jumps = sudden | (steps > MAX_SPEED * intervals.clip(0.05))
    # A pose that repeats bit for bit, and then jumps, had stalled.
    moved = np.append(np.flatnonzero(steps), len(steps) - 1)
    known = ~(jumps[moved[np.searchsorted(moved, np.arange(len(steps)))]] | gaps(time))
    return Odometry(time, np.vstack([[0, 0], np.cumsum(moves * known[:, None], axis=0)]), known, int(jumps.sum()))
