"""`Criteria`: what a policy must show on the fit, given what it shows on the dynamics that it was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pace.core.arrays import Floats
from pace.evaluate.transfer_study.trials import Scores
from pace.task.criteria import sizes, violations

MAX_FAILED = 0.05  # of the trials
# Each pair is in m/s and rad/s. The error may grow by the first, up to half of the mean command or else the second.
MAX_GROWTH, MIN_CAP = (0.1, 0.15), (0.15, 0.2)
MAX_SATURATION_GROWTH = 0.1  # of the time
_GRADED = ("velocity_error", "yaw_error", "saturated")


@dataclass(frozen=True)
class Criteria:
    failed: float  # falls and stops together
    velocity_error: float
    yaw_error: float
    saturated: float

    @classmethod
    def beside(cls, trained: Scores, commands: Floats, scale: Floats) -> Self:
        """`scale` is the policy's `error_scale`."""
        asked = sizes(commands).reshape(-1, 2).mean(axis=0)
        grown = np.array([trained.velocity_error, trained.yaw_error]) + scale * MAX_GROWTH
        velocity, yaw = np.fmin(grown, np.maximum(asked / 2, scale * MIN_CAP)).tolist()
        return cls(MAX_FAILED, velocity, yaw, float(np.nan_to_num(trained.saturated)) + MAX_SATURATION_GROWTH)

    def faults(self, scores: Scores) -> list[str]:
        found = []
        if scores.falls + scores.stops > self.failed:
            falls, stops = (round(share * scores.trials) for share in (scores.falls, scores.stops))
            parts = [f"it falls in {falls}"] if falls else []
            parts += [f"the guard on {scores.stopped_by} stops it in {stops}"] if stops else []
            found.append(f"{' and '.join(parts)} of {scores.trials} trials")
        return found + violations(vars(scores), {key: getattr(self, key) for key in _GRADED})

    @staticmethod
    def is_left_to_chance(scores: Scores) -> bool:
        """Whether the share of failed trials is so near its limit that another seed may give another verdict."""
        return scores.failures > 0 and scores.at_best().falls <= MAX_FAILED

    def strain(self, scores: Scores) -> float:
        """One number for how badly it walks. Each error adds 1 at its limit, as does a fifth of the trials failing."""
        errors = [getattr(scores, key) / getattr(self, key) for key in _GRADED]
        return float(5 * (scores.falls + scores.stops) + np.fmin(errors, 3).sum())
