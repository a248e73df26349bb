"""The least-squares problem near one point: its steps, its cross-validation and its intervals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pace.actuator.terms import gear
from pace.core.arrays import Floats, Ints, Mask
from pace.core.bounded import minimise_quadratic
from pace.fit.solver.space import Space

FOLDS = 4
CORRELATION_TIME = 0.25  # s over which errors are summed, to see how much they fail to cancel
ALIGNED = 0.36  # the standard deviation of the share of a limb's systematic error that looks like any one value
UNDERESTIMATE, IMPACT_UNDERESTIMATE = 0.02, 0.2  # shares of a predicted gain by which the true one may be larger
USUAL_PULL = 0.1  # of a sound fit's systematic error; most of it is like no value's effect
USUAL_MISFIT = 3.5e-3  # rad; a real Go2 and Aliengo leave 2.3 and 2.6 mrad
MIN_NOISE = 1e-5  # rad; keeps the priors alive on noise-free data


def student_95(degrees: int) -> float:
    """Student's t for a 95 % interval, by its series in 1 / degrees. Importing scipy takes a tenth of a fit's time."""
    return float(np.polyval([1.5895, 2.5558, 2.8225, 2.3723, 1.95996], 1 / degrees))


@dataclass(frozen=True)
class Noise:
    """The character of a residual. All are variances for one sample, in rad²."""

    total: float
    white: float  # the part that changes from sample to sample, and that no model could explain
    effective: float  # white noise that would blur the parameters as much as this residual does
    unresolved: float  # what the simulation's own approximations may leave, and no term should be asked to explain
    from_imu: float  # the part of that which the IMU's noise and tolerance make
    by_chance: float  # how far `total` may lie above `white` for white noise, at two standard errors
    of_timing: float = 0.0  # what the log's uncertain times must leave. Some of it is white

    @classmethod
    def of(cls, residual: Floats, weight: Mask, tick: float, of_step: float, from_imu: float, of_timing: float) -> Self:
        sampled = residual[weight.any(axis=1)]
        count = weight.sum()
        total = float((sampled**2).sum() / count)
        white = min(total, float((np.diff(sampled, axis=0) ** 2).sum() / (2 * count)))
        sums = np.add.reduceat(residual, np.arange(0, len(residual), round(CORRELATION_TIME / tick) + 1))
        effective = max(float((sums**2).sum() / count), total, MIN_NOISE**2)
        return cls(total, white, effective, of_step + from_imu, from_imu, 2 * white / np.sqrt(count), of_timing)

    @property
    def of_step(self) -> float:
        """The step's error, which may be the same in every block of time, so that no jackknife sees it."""
        most = self.unresolved - self.from_imu
        return min(most, max(self.total - self.white, most / 10))

    @property
    def is_mostly_white(self) -> bool:
        return self.total < 1.5 * self.white

    @property
    def systematic(self) -> float:
        """The error that is neither noise nor the simulation's own."""
        return max(self.total - self.white - self.unresolved - self.by_chance, 0.0)

    def unexplained(self, masked: float = 0.0) -> float:
        """The systematic error, and that which stand-ins have `masked`, beyond what a real robot's sound fit leaves."""
        return max(self.systematic + masked - USUAL_MISFIT**2 - max(self.of_timing - self.white, 0), 0.0)

    def reduced_to(self, total: float) -> "Noise":
        """What is left once a fit has explained all but `total` of it."""
        share = np.clip((total - self.white) / max(self.total - self.white, 1e-300), 0, 1)
        total = self.white + share * (self.total - self.white)
        effective = max(self.white + share * (self.effective - self.white), MIN_NOISE**2)
        return replace(self, total=total, effective=effective)


@dataclass(frozen=True)
class Ties:
    """A prior that holds parameters near each other. It adds `variance · vectorᵀ·precision·vector` to the error."""

    precision: Floats  # (parameters, parameters)
    variance: float


@dataclass(frozen=True)
class Linear:
    """The residual `r + J·(vector − origin)`, kept as the Gram matrix of `[J r]` for each block of time.

    J has a column for each `probed` parameter, and only those can be free.
    """

    space: Space
    origin: Floats
    probed: Mask
    grams: Floats  # (blocks, probed + 1, probed + 1)
    noise: Noise
    share: float = 1.0  # of the data that it is from; a subsample is good for a prediction, and not for a result
    unmodelled_variance: Floats | float = 0.0  # white noise that would blur each parameter as the systematic error may
    ties: Ties | None = None

    @cached_property
    def _whole(self) -> Floats:
        return np.asarray(self.grams.sum(axis=0))

    @cached_property
    def _folds(self) -> list[Floats]:
        return [self._whole - self.grams[fold::FOLDS].sum(axis=0) for fold in range(FOLDS)]

    def with_final_noise(self, samples: int, from_imu: Floats) -> "Linear":
        """Weigh the priors against the residual that the fit will leave, and not the larger one it has now.

        `from_imu` is the variance that the IMU's errors cause on each joint.
        """
        linear = self
        for _ in range(2):
            linear = replace(self, noise=self.noise.reduced_to(self.error(linear.solve(self.probed)) / samples))
        limbs = self.space.limb.max(initial=0) + 1
        felt = np.append(from_imu, from_imu.mean())[self.space.joint]
        return replace(linear, unmodelled_variance=ALIGNED**2 * (linear.noise.of_step + felt) * samples / limbs)

    def with_unexplained(self, samples: int, masked: float = 0.0, usual_pull: float = USUAL_PULL) -> "Linear":
        """For the intervals: what no term explains may have pulled on any value."""
        pulling = self.noise.unexplained(masked) + usual_pull * self.noise.systematic
        hidden = ALIGNED**2 * pulling * samples / (self.space.limb.max(initial=0) + 1)
        return replace(self, unmodelled_variance=self.unmodelled_variance + hidden)

    def block_errors(self, vector: Floats) -> Floats:
        """The predicted sum of squared errors in each block."""
        step = self._step(vector)
        return np.asarray(np.maximum(self.grams @ step @ step, 0))

    def error(self, vector: Floats) -> float:
        step = self._step(vector)
        return max(float(self._whole @ step @ step), 0.0)

    def by_limb(self, change: Floats) -> Floats:
        """The sum of squares by which a change of the limbs' own parameters moves each one's readings."""
        limb, step = self.space.limb[self.probed], change[self.probed] * (self.space.limb[self.probed] >= 0)
        return np.bincount(limb.clip(0), step * (self._whole[:-1, :-1] @ step)).astype(float)

    def solve(
        self, free: Mask, damping: Floats | float = 0.0, gram: Floats | None = None, rest: Floats | None = None
    ) -> Floats:
        """The most probable parameters within the bounds. Those that are not free go to rest, or to `rest`."""
        space, gram = self.space, self._whole if gram is None else gram
        vector = np.where(free, self.origin.clip(space.low, space.high), space.base if rest is None else rest)
        if not free.any():
            return vector
        hessian, gradient = self.normal_equations(vector, free, gram)
        hessian += np.diag(np.broadcast_to(damping, free.shape)[free] * np.diag(gram)[self._columns(free)])
        unit = np.diag(hessian) ** -0.5
        scaled = hessian * unit * unit[:, None] + 1e-12 * np.eye(len(unit))
        low, high = ((bound - vector)[free] / unit for bound in (space.low, space.high))
        step = unit * minimise_quadratic(scaled, gradient * unit, low, high)
        vector[free] = (vector[free] + step).clip(space.low[free], space.high[free])
        return vector

    def best(self, free: Mask, solution: Floats | None = None) -> Floats:
        """The parameters to try next, for a `solution` of the linear problem."""
        space, vector = self.space, self.solve(free) if solution is None else solution
        if (probed := space.zero_gradient(self.origin) & free).any():
            values = space.from_shares(vector, probed)
            if (lags := probed & space.lags).any():  # the other values make up for a lag in proportion to its size
                vector = self.solve(free & ~probed, rest=np.where(lags, values, vector))
            vector = np.where(probed, values, vector)
        return space.curved(self.origin, vector, free)

    def hopeless(self, free: Mask, to_beat: float) -> bool:
        """Whether no step gets the error below `to_beat`, allowing that a long step is predicted less well."""
        least = self.error(self.solve(free))
        impacts = gear(self.space.values(self.origin), (len(self.space.joints),)).play.any()
        return (
            least - (IMPACT_UNDERESTIMATE if impacts else UNDERESTIMATE) * (self.error(self.origin) - least) >= to_beat
        )

    def cross_validation_errors(self, free: Mask) -> Floats:
        """Each block's squared error, as predicted by a fit that left out that block's fold."""
        fold = np.arange(len(self.grams)) % FOLDS
        return np.choose(fold, [self.block_errors(self.solve(free, gram=gram)) for gram in self._folds])

    def half_widths(self, vector: Floats, free: Mask, min_noise: float = 0.0) -> Floats:
        """The 95 % intervals' half widths; zero where a parameter is not free.

        Errors are correlated in time, so the textbook formula is only a floor. The estimate is a
        jackknife: how far the solution moves when each block of time is left out in turn.
        """
        widths, count, whole = np.zeros(len(free)), len(self.grams), self._whole
        if not free.any():
            return widths
        moves = [np.linalg.solve(*self.normal_equations(vector, free, whole - gram)) for gram in self.grams]
        jackknife = (count - 1) * np.var(moves, axis=0) * student_95(count - 1) ** 2
        information, precision = whole[np.ix_(*[self._columns(free)] * 2)], self.space.precision[free]
        inverse = np.linalg.inv(self.normal_equations(vector, free)[0])
        left_to_prior = self.noise.effective**2 * inverse**2 @ precision
        tied = self.ties.precision[np.ix_(free, free)] if self.ties else 0
        if self.ties:
            left_to_prior = left_to_prior + self.ties.variance**2 * np.diag(inverse @ tied @ inverse)
        white = max(self.noise.total, min_noise**2, MIN_NOISE**2)
        textbook = np.diag(
            np.linalg.inv(information / white + np.diag(precision) + tied + self.space.tied[np.ix_(free, free)])
        )
        hidden = np.broadcast_to(self.unmodelled_variance, free.shape)[free] * np.diag(inverse @ information @ inverse)
        widths[free] = np.sqrt(np.maximum(jackknife + 1.96**2 * left_to_prior, 1.96**2 * textbook) + 1.96**2 * hidden)
        return widths

    def spread(self, free: Mask) -> Floats:
        """The free parameters' covariance, for white noise of unit variance."""
        return np.asarray(np.linalg.inv(self.normal_equations(self.origin, free)[0]))

    def normal_equations(self, vector: Floats, free: Mask, gram: Floats | None = None) -> tuple[Floats, Floats]:
        """Half the Hessian and half the gradient at `vector`, of the squared error plus the prior."""
        columns, prior = self._columns(free), self.noise.effective * self.space.precision[free]
        rows = (self._whole if gram is None else gram)[columns]
        hessian = rows[:, columns] + np.diag(prior)
        gradient = rows @ self._step(vector) + prior * (vector - self.space.neutral)[free]
        if self.space.is_tied.any():
            tied = self.noise.effective * self.space.tied[np.ix_(free, free)]
            hessian, gradient = hessian + tied, gradient + tied @ vector[free]
        if self.ties:
            tied = self.ties.variance * self.ties.precision[free]
            return hessian + tied[:, free], gradient + tied @ vector
        return hessian, gradient

    def _step(self, vector: Floats) -> Floats:
        return np.append((vector - self.origin)[self.probed], 1)

    def _columns(self, free: Mask) -> Ints:
        return np.flatnonzero(free[self.probed])
