"""`Estimate`: what a search believes at one moment. Each step of the method makes a new one."""

from dataclasses import dataclass

from pace.core.arrays import Mask
from pace.fit.selection import Choice, Terms
from pace.fit.solver.linear import Linear
from pace.fit.solver.objective import Evaluation

ENCODER_NOISE = 5e-4  # rad; what a value must show above, to count as seen on noise-free data


@dataclass(frozen=True)
class Estimate:
    best: Evaluation
    terms: Terms
    free: Mask  # the parameters that were fitted
    dropped: Mask  # those that the data cannot see, and that were reset to neutral
    linear: Linear | None = None  # at `best`, or one small step before it
    choices: tuple[Choice, ...] = ()  # the models that were compared, the chosen one first
    screening: Linear | None = None  # near `best`, with the columns of the terms that were not chosen

    @property
    def explains_all(self) -> bool:
        """Whether little more than the encoders' noise is left."""
        noise = self.best.noise
        return noise.total < 1.5 * noise.white + noise.unresolved + ENCODER_NOISE**2 / 25

    @property
    def at_noise_floor(self) -> bool:
        """Whether so little is left that no further term is worth adding."""
        noise = self.best.noise
        return noise.total < 1.05 * noise.white + noise.unresolved + ENCODER_NOISE**2 / 100
