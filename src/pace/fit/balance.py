"""`Balance`: the torques on each joint at a few hundred instants, for trying hypotheses with no replay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import compress, product
from typing import Self

import numpy as np

from pace.arrays import Floats, Ints, Mask, moving_average, noise_level, smoothed
from pace.problem.imu_regression import SLIPPING
from pace.problem.match import Problem
from pace.sim.model import MountedModel

# Signals are smoothed a little, and then averaged over three points. The links' torque is not linear in their motion,
# so it is found at each point: from a motion that had all of the smoothing, it would be several mrad off.
SMOOTHINGS = (0.018, 0.024, 0.03, 0.038)  # s; each of three moving averages. The first that quiets the noise is used
QUIET = 7e-4  # rad of misfit
POINTS, POINT_WEIGHTS = (-2.4, 0.0, 2.4), np.array([0.28, 0.44, 0.28])  # in half such averages
SAMPLES, LEAST_INSTANTS = 250, 50
DELAYS = (0.0, 0.004, 0.008, 0.012, 0.016, 0.022, 0.03, 0.04, 0.055)  # s
DELAY_SLACK = 0.004  # s by which a joint's delay may differ from one of those, for the price of `LEAST_MISFIT`
LEAST_MISFIT = 3e-4  # rad; the balance itself is no more exact
OFFSET_SHARE = 0.2  # of a constant torque that counts as misfit: real drives have a small one
STUCK = 0.1  # of an instant's span; with more at rest, friction may be anything, and the instant hardly counts

GOLDEN = (5**0.5 - 1) / 2

ARMATURE, DAMPING, FRICTION, OFFSET, LATENESS = range(5)


@dataclass(frozen=True)
class Signals:
    """What each drive went by around each instant, as `(joints, instants, ticks)`."""

    target: Floats
    aim: Floats  # the velocity target
    position: Floats
    velocity: Floats
    kp: Floats  # (joints, instants, 1)
    kd: Floats
    effort: Floats  # (joints, 1, 1)


@dataclass(frozen=True)
class Solution:
    """The joints' values that explain a balance best. Arrays have a first axis of joints."""

    misfit: Floats  # the torque that is left, over kp: about the error that a replay would have, in rad
    values: Floats  # (joints, regressors)
    residual: Floats  # (joints, instants) the torque that the drive lost to something else, N m
    delay: int  # an index of `Balance.drive`'s last axis

    @property
    def lag(self) -> float:
        """The delay in s, wherever it acts."""
        return DELAYS[self.delay % len(DELAYS)]

    @property
    def cost(self) -> float:
        """In logarithms, so that no joint drowns out the others."""
        return float(np.log(self.misfit).sum())


@dataclass(frozen=True)
class Balance:
    """`drive − links = armature·q̈ + damping·q̇ + friction·sign(q̇) + offset`, with both sides smoothed.

    Joints are the recording's columns, whichever joints a hypothesis takes those for.
    """

    problem: Problem
    ticks: Ints  # (instants,)
    reach: int
    signals: Signals
    motion: Floats  # (3, instants, points, joints) position, velocity and acceleration
    drive: Floats  # (joints, instants, delays) for each of `DELAYS` on the command, and then on the torque
    links: Floats  # (joints, instants) what the links alone need
    regressors: Floats  # (joints, instants, regressors)
    ridge: Floats  # (joints, regressors) the misfit that one unit of each value counts for, N m
    positive: tuple[int, ...]  # the regressors whose values cannot be negative
    usable: Mask  # (joints, instants)
    stuck: Floats  # (joints, instants) the share of the instant's span in which the joint is at rest

    @classmethod
    def of(cls, problem: Problem, most: int = SAMPLES) -> Self | None:
        """On all trusted samples; None if they are too few. Held-out ones move the joints in other combinations."""
        resampled, tick, limits = problem.resampled, problem.mounted.simulation.tick, problem.mounted.limits
        commands, measured, reach = resampled.commands, resampled.measured, _reach(problem)
        sound = _sound(problem, reach)
        ticks = _spread(
            np.flatnonzero(sound.any(axis=1))[::reach], most // 4 if problem.mounted.has_passive_joints else most
        )
        if len(ticks) < LEAST_INSTANTS:
            return None
        span = ticks[:, None] + np.arange(-_extent(reach) - _lags(tick)[-1], _extent(reach) + 1)
        points = ticks[:, None] + _offsets(reach)

        mean = partial(_at_instants, ticks=ticks, reach=reach)

        def around(signal: Floats) -> Floats:
            return np.ascontiguousarray(signal.T).take(span, axis=1, mode="clip")

        speed = np.gradient(measured, tick, axis=0)
        felt = (
            np.diff(measured, axis=0, prepend=measured[:1]) / tick if problem.mounted.simulation.servo_rate else speed
        )
        aim = 0 * measured if commands.target_velocity is None else commands.target_velocity
        gains = (each[ticks].T[..., None] for each in (commands.kp, commands.kd))
        signals = Signals(*map(around, (commands.target, aim, measured, felt)), *gains, limits.effort[:, None, None])
        position = smoothed(measured, reach)
        acceleration = np.diff(position, 2, axis=0, prepend=position[:1], append=position[-1:]) / tick**2
        motion = np.array([each[points] for each in (position, smoothed(speed, reach), acceleration)])

        brief = max(1, reach // 2)
        blur = noise_level(measured) / tick / brief**1.5 / 4
        slow = np.hypot(SLIPPING * problem.robot.column("travel", problem.mounted.joints), blur)
        slipping = np.tanh(smoothed(speed, brief) / slow)
        stuck = mean(1 - np.abs(slipping))
        columns = *(POINT_WEIGHTS @ motion[:0:-1]), mean(slipping), np.ones_like(stuck), 0 * stuck
        clear = (motion[0] > limits.lower + 0.5 * limits.band) & (motion[0] < limits.upper - 0.5 * limits.band)
        usable = clear.all(axis=1) & sound[ticks]
        ridge = np.zeros((len(limits.effort), len(columns)))
        ridge[:, OFFSET], ridge[:, LATENESS] = OFFSET_SHARE, _stiffness(problem) * LEAST_MISFIT / DELAY_SLACK
        regressors, empty = np.transpose(columns, (2, 1, 0)), np.empty(0)
        made = cls(
            problem, ticks, reach, signals, motion, empty, empty, regressors, ridge, (0, 1, 2), usable.T, stuck.T
        )
        return replace(made.driven_by(signals), links=made.link_torque(motion))

    @cached_property
    def stiffness(self) -> Floats:
        """The torque of an error of one radian, or of what stands in for that."""
        return _stiffness(self.problem)

    def link_torque(self, motion: Floats, edit: Callable[[MountedModel], MountedModel] = lambda same: same) -> Floats:
        """As `(joints, instants)`, for another motion or another model."""
        problem, torque = self.problem, np.zeros((len(self.ticks), motion.shape[-1]))
        payloads = [each.payload for each in problem.recordings]
        first_alike = np.array([payloads.index(payloads[piece.recording]) for piece in problem.resampled.pieces])
        for first in np.unique(first_alike):
            rows, alike = first_alike[self.piece] == first, [each == payloads[first] for each in payloads]
            models = tuple(map(edit, dict.fromkeys(compress(problem.mounted_models, alike))))
            points, own = (
                self.ticks[rows, None] + _offsets(self.reach),
                motion[:, rows].reshape(3, -1, motion.shape[-1]),
            )
            found = (
                replace(problem, mounted_models=models).link_torque(points.ravel(), own[0], own[1], own[2], self.reach)
                if rows.any()
                else own[0]
            )
            torque[rows] = POINT_WEIGHTS @ found.reshape(*points.shape, motion.shape[-1])
        return torque.T

    @cached_property
    def piece(self) -> Ints:
        """The piece of the recordings that each instant is in."""
        return np.searchsorted([each.end for each in self.problem.resampled.pieces], self.ticks, side="right")

    @cached_property
    def place(self) -> Floats:
        """Where each joint is in its travel, from -1 to 1, as `(joints, instants)`."""
        position = POINT_WEIGHTS @ self.motion[0]
        return np.asarray(2 * (position - position.min(axis=0)) / np.ptp(position, axis=0).clip(1e-9) - 1).T

    def smoothed_at_instants(self, signal: Floats) -> Floats:
        """From `(ticks, joints)` to `(joints, instants)`."""
        return _at_instants(signal, self.ticks, self.reach).T

    def mean(self, signal: Floats, lag: int = 0) -> Floats:
        """One of the `signals`, smoothed as the balance is."""
        kernel, end = _kernel(self.reach), signal.shape[-1] - lag
        return np.asarray(signal[..., end - len(kernel) : end] @ kernel)

    def driven_by(self, signals: Signals) -> Self:
        """With the torques of another PD law."""
        tick = self.problem.mounted.simulation.tick
        lags, length = _lags(tick), signals.target.shape[-1]
        command = signals.kp * signals.target + signals.kd * signals.aim
        feedback = signals.kp * signals.position + signals.kd * signals.velocity
        prompt = np.clip(command - feedback, -signals.effort, signals.effort)
        asked = [command[..., : length - lag] - feedback[..., lag:] for lag in lags]
        late = [self.mean(np.clip(each, -signals.effort, signals.effort)) for each in asked]
        drive, regressors = np.stack([*late, *(self.mean(prompt, lag) for lag in lags)], -1), self.regressors.copy()
        # How the torque grows as the command comes sooner: not at all, while the drive is at its limit.
        slope = np.gradient(command, tick, axis=-1)[..., : length - lags[2]]
        regressors[..., LATENESS] = self.mean(slope * (np.abs(asked[2]) < signals.effort))
        return replace(self, signals=signals, drive=drive, regressors=regressors)

    def with_regressor(self, regressor: Floats, positive: bool = False) -> Self:
        """`regressor` is `(joints, instants)`, and its value comes last."""
        return replace(
            self,
            regressors=np.dstack([self.regressors, regressor]),
            ridge=np.pad(self.ridge, ((0, 0), (0, 1))),
            positive=(*self.positive, self.ridge.shape[1]) if positive else self.positive,
        )

    @cached_property
    def shares(self) -> Floats:
        """The instants' weights, summing to one on each joint that has any."""
        weight = self.usable * (1 + (self.stuck / STUCK) ** 2) ** -1.5
        return np.asarray(weight / weight.sum(axis=1, keepdims=True).clip(1e-9))

    @cached_property
    def _inverses(self) -> Floats:
        """Of each joint's normal equations, for every choice of values that are held at zero."""
        count = self.ridge.shape[1]
        gram = (self.regressors * self.shares[..., None]).transpose(0, 2, 1) @ self.regressors
        diagonal = self.ridge**2 + 1e-9 * np.diagonal(gram, axis1=1, axis2=2) + 1e-18
        free = np.ones((2 ** len(self.positive), 1, count))
        free[:, 0, self.positive] = list(product((1, 0), repeat=len(self.positive)))
        both = free[..., None] * free[..., None, :]
        held = (1 - free)[..., None] * np.eye(count)
        return np.asarray(both * np.linalg.inv(both * (gram + diagonal[..., None] * np.eye(count)) + held))

    def solve(self, links: Floats | None = None) -> Solution:
        """At the delay that suits all joints best."""
        misfit, values = self.at_each_delay(links)
        delay = int(np.log(misfit).sum(axis=0).argmin())
        explained = (self.links if links is None else links) + (self.regressors @ values[..., delay, None])[..., 0]
        return Solution(misfit[:, delay], values[..., delay], self.drive[..., delay] - explained, delay)

    def at_each_delay(self, links: Floats | None = None) -> tuple[Floats, Floats]:
        """The misfit and the values, by least squares within the values' signs. The last axis is of delays."""
        torque = self.drive - (self.links if links is None else links)[..., None]
        weighted = torque * self.shares[..., None]
        moments = self.regressors.transpose(0, 2, 1) @ weighted
        found = self._inverses @ moments
        left = np.einsum("jsd,jsd->jd", weighted, torque) - (found * moments).sum(axis=2)
        left[(found[:, :, self.positive] < 0).any(axis=2)] = np.inf
        misfit = np.sqrt(left.min(axis=0).clip(0) / self.stiffness[:, None] ** 2 + LEAST_MISFIT**2)
        return misfit, np.take_along_axis(found, left.argmin(axis=0)[None, :, None], axis=0)[0]

    def quadratic(self, columns: Floats, at: Solution) -> tuple[Floats, Floats]:
        """Adding `columns · amounts` to `links` adds `amountsᵀ·gram·amounts − 2·moments·amounts` to a squared misfit.

        `columns` are `(joints, instants, amounts)`. It takes the delay from `at`, and ignores the values' signs.
        """
        projector = self._inverses[0] @ (self.regressors * self.shares[..., None]).transpose(0, 2, 1)
        rest = (columns - self.regressors @ (projector @ columns)) / self.stiffness[:, None, None] ** 2
        weighted = (rest * self.shares[..., None]).transpose(0, 2, 1)
        return weighted @ columns, (weighted @ (self.drive[..., at.delay] - self.links)[..., None])[..., 0]

    def regress(self, columns: Floats) -> tuple[Floats, Solution]:
        """The amounts of `columns`, which the joints share, that are best added to `links`."""
        solution = self.solve()
        for _ in range(3):
            gram, moments = (np.tensordot(solution.misfit**-2, each, 1) for each in self.quadratic(columns, solution))
            amounts = np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), moments)
            solution = self.solve(self.links + columns @ amounts)
        return amounts, solution


def _reach(problem: Problem) -> int:
    """Noise in the acceleration counts in proportion to a joint's inertia, so a heavy limb needs more smoothing."""
    mounted, measured, tick = problem.mounted, problem.resampled.measured, problem.mounted.simulation.tick
    noise = max(np.median(noise_level(each.position)) * np.sqrt(each.period / tick) for each in problem.recordings)
    gain = np.max(np.linalg.norm(mounted.inertia(np.median(measured, axis=0)), axis=1) / _stiffness(problem))
    reaches = [max(1, round(each / tick / 2)) for each in SMOOTHINGS]
    misfits = (gain * noise * np.linalg.norm(np.diff(_kernel(each), 2)) / tick**2 for each in reaches)
    return next((reach for reach, misfit in zip(reaches, misfits, strict=True) if misfit < QUIET), reaches[-1])


def _stiffness(problem: Problem) -> Floats:
    kp = np.median(problem.resampled.commands.kp, axis=0).clip(1e-3 * problem.resampled.commands.kp.max(axis=0))
    return np.asarray(kp * problem.robot.column("travel", problem.mounted.joints))


def _lags(tick: float) -> list[int]:
    return [round(delay / tick) for delay in DELAYS]


@cache
def _kernel(reach: int) -> Floats:
    box = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    points = np.bincount(_offsets(reach) - _offsets(reach)[0], POINT_WEIGHTS)
    return np.convolve(np.convolve(np.convolve(box, box), box), points)


def _at_instants(signal: Floats, ticks: Ints, reach: int) -> Floats:
    return np.asarray(_kernel(reach) @ signal[ticks[:, None] + np.arange(-_extent(reach), _extent(reach) + 1)])


def _offsets(reach: int) -> Ints:
    return np.round(np.multiply(POINTS, reach + 0.5)).astype(int)


def _extent(reach: int) -> int:
    """The ticks to either side that bear on an instant."""
    return len(_kernel(reach)) // 2


def _sound(problem: Problem, reach: int) -> Mask:
    """The ticks around which a joint has trusted samples, of one piece and at one gain."""
    resampled, tick = problem.resampled, problem.mounted.simulation.tick
    commands, after = resampled.commands, _extent(reach) + 2
    broken = np.diff(commands.kp + commands.kd, axis=0, prepend=np.nan) != 0
    for piece in resampled.pieces:
        here, hole = (
            slice(piece.begin, piece.end),
            max(reach, int(2 * problem.recordings[piece.recording].period / tick)),
        )
        broken[here] |= moving_average(resampled.trusted[here].astype(float), hole) < 1e-9
        broken[[piece.begin, piece.end - 1]] = True
    count, ticks = np.pad(broken.cumsum(axis=0), ((1, 0), (0, 0))), np.arange(len(broken))
    first, last = ticks - after - _lags(tick)[-1], ticks + after + reach
    return np.asarray(count.take(first, axis=0, mode="clip") == count.take(last, axis=0, mode="clip"))


def _spread(ticks: Ints, most: int) -> Ints:
    """At uneven intervals, so that a periodic motion is not always met in one phase."""
    if len(ticks) <= most:
        return ticks
    slots = np.arange(most)
    return np.unique(ticks[((slots + slots**2 * GOLDEN % 1) * len(ticks) / most).astype(int)])
