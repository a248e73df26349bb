"""Imperfect sensors: white noise, and a bias that drifts."""

import numpy as np

from pace.core.arrays import Floats
from pace.policy.observations import OF_JOINTS, State

# Standard deviations of the noise and of the bias. An encoder's bias is fitted, and so is not here.
ERRORS = {
    "linear_velocity": (0.03, 0.02),
    "angular_velocity": (0.05, 0.01),
    "gravity": (0.01, 0.01),
    "position": (0.003, 0.0),
    "velocity": (0.3, 0.0),
}
DRIFT_TIME = 10.0  # s over which a bias forgets itself


class SensorNoise:
    def __init__(self, count: int, joints: int, period: float, random: np.random.Generator) -> None:
        sizes = [joints if name in OF_JOINTS else 3 for name in ERRORS]
        self._noise, self._spread = np.repeat(list(ERRORS.values()), sizes, axis=0).T
        self._edges, self._random = np.cumsum(sizes)[:-1].tolist(), random
        self._memory = float(np.exp(-period / DRIFT_TIME))
        self.bias = random.standard_normal((count, 9))  # in standard deviations

    def read(self, state: State) -> State:
        self.bias = self._memory * self.bias + np.sqrt(1 - self._memory**2) * self._random.standard_normal(
            self.bias.shape
        )
        error: Floats = self._noise * self._random.standard_normal((len(self.bias), len(self._noise)))
        error[:, :9] += self._spread[:9] * self.bias
        parts = np.split(error, self._edges, axis=1)
        return State(**{name: getattr(state, name) + part for name, part in zip(ERRORS, parts, strict=True)})
