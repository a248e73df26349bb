"""`InverseDynamics`: the torques on each joint at a few hundred windows, for trying hypotheses with no replay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from pace.actuator.servo import TargetShaper
from pace.actuator.terms import Values, memory
from pace.core.arrays import Floats, Ints, Mask, noise_level, smoothed
from pace.fit.sample_windows import DELAYS, POINT_WEIGHTS, SampleWindows
from pace.problem.imu_regression import SLIPPING
from pace.problem.match import Problem
from pace.sim.model import MountedModel

WINDOWS = 250
DELAY_SLACK = 0.004  # s by which a joint's delay may differ from one of `DELAYS`, for the price of `MIN_MISFIT`
MIN_MISFIT = 3e-4  # rad; the regression itself is no more exact
OFFSET_SHARE = 0.2  # of a constant torque that counts as misfit: real drives have a small one
STUCK = 0.1  # of a window's span; with more at rest, friction may be anything, and the window hardly counts

ARMATURE, DAMPING, FRICTION, OFFSET, EARLINESS = range(5)  # the regressors


@dataclass(frozen=True)
class Signals:
    """What each drive went by around each window, as `(joints, windows, ticks)`."""

    target: Floats
    aim: Floats  # the velocity target
    feed_forward: Floats
    position: Floats
    velocity: Floats
    kp: Floats  # (joints, windows, 1)
    kd: Floats
    effort: Floats  # (joints, 1, 1)


@dataclass(frozen=True)
class Solution:
    """The joints' values that explain a regression best. Arrays have a first axis of joints."""

    misfit: Floats  # the torque that is left, over kp: about the error that a replay would have, in rad
    values: Floats  # (joints, regressors)
    residual: Floats  # (joints, windows) the torque that the drive lost to something else, N m
    delay: int  # an index of `InverseDynamics.drive`'s last axis

    @property
    def lag(self) -> float:
        """The delay in s, wherever it acts."""
        return DELAYS[self.delay % len(DELAYS)]


@dataclass(frozen=True)
class InverseDynamics:
    """`drive − links = armature·q̈ + damping·q̇ + friction·sign(q̇) + offset`, with both sides smoothed.

    Joints are the recording's columns, whichever joints a hypothesis takes those for.
    """

    problem: Problem
    windows: SampleWindows
    stiffness: Floats  # (joints,) the torque of an error of one radian, or of what stands in for that
    signals: Signals
    motion: Floats  # (3, windows, points, joints) position, velocity and acceleration
    drive: Floats  # (joints, windows, delays) for each of `DELAYS` on the command, and then on the torque
    links: Floats  # (joints, windows) what the links alone need
    regressors: Floats  # (joints, windows, regressors)
    ridge: Floats  # (joints, regressors) the misfit that one unit of each value counts for, N m
    positive: tuple[int, ...]  # the regressors whose values cannot be negative
    usable: Mask  # (joints, windows)
    stuck: Floats  # (joints, windows) the share of the window's span in which the joint is at rest

    @classmethod
    def of(cls, problem: Problem, most: int = WINDOWS) -> Self | None:
        """On all trusted samples; None if they are too few. Held-out ones move the joints in other combinations."""
        stiffness, limits = _stiffness(problem), problem.mounted.limits
        if not (
            windows := SampleWindows.of(problem, stiffness, most // 4 if problem.mounted.has_passive_joints else most)
        ):
            return None
        unit_scale, tick = problem.robot.column("unit_scale", problem.mounted.joints), problem.mounted.simulation.tick
        motion, slips = _motion(problem, windows), slipping(problem.resampled.measured, unit_scale, tick, windows)
        (_, velocity, acceleration), sign = (POINT_WEIGHTS @ motion).transpose(0, 2, 1), windows.of_signal(slips)
        ridge = np.zeros((len(stiffness), 5))
        ridge[:, OFFSET], ridge[:, EARLINESS] = OFFSET_SHARE, stiffness * MIN_MISFIT / DELAY_SLACK
        clear = (motion[0] > limits.lower + limits.band / 2) & (motion[0] < limits.upper - limits.band / 2)
        empty = cls(
            problem,
            windows,
            stiffness,
            _signals(problem, windows),
            motion,
            drive=np.empty(0),
            links=np.empty(0),
            regressors=np.dstack([acceleration, velocity, sign, np.ones_like(sign), np.zeros_like(sign)]),
            ridge=ridge,
            positive=(ARMATURE, DAMPING, FRICTION),
            usable=clear.all(axis=1).T & windows.sound,
            stuck=windows.of_signal(1 - np.abs(slips)),
        )
        return replace(empty.driven_by(empty.signals), links=empty.link_torque(motion))

    def link_torque(self, motion: Floats, edit: Callable[[MountedModel], MountedModel] = lambda same: same) -> Floats:
        """As `(joints, windows)`, for another motion or another model."""
        problem, torque = self.problem, np.zeros(motion.shape[1:])
        payloads = [recording.payload for recording in problem.recordings]
        payload_at = np.array([payloads.index(payloads[piece.recording]) for piece in problem.resampled.pieces])[
            self.piece
        ]
        for first in np.unique(payload_at):
            rows = payload_at == first
            models = (
                mounted for mounted, its in zip(problem.mounted_models, payloads, strict=True) if its == payloads[first]
            )
            loaded = replace(problem, mounted_models=tuple(map(edit, dict.fromkeys(models))))
            position, velocity, acceleration = motion[:, rows].reshape(3, -1, motion.shape[-1])
            ticks, reach = self.windows.points[rows].ravel(), self.windows.reach
            torque[rows] = loaded.link_torque(ticks, position, velocity, acceleration, reach).reshape(
                torque[rows].shape
            )
        return np.asarray(POINT_WEIGHTS @ torque).T

    @cached_property
    def piece(self) -> Ints:
        """The piece of the recordings that each window is in."""
        return np.searchsorted([piece.end for piece in self.problem.resampled.pieces], self.windows.ticks, side="right")

    @cached_property
    def place(self) -> Floats:
        """Where each joint is in its travel, from -1 to 1, as `(joints, windows)`."""
        position = POINT_WEIGHTS @ self.motion[0]
        return np.asarray(2 * (position - position.min(axis=0)) / np.ptp(position, axis=0).clip(1e-9) - 1).T

    def driven_by(self, signals: Signals) -> Self:
        """With the torques of another PD law."""
        mean, lags, length = self.windows.mean, self.windows.lags, signals.target.shape[-1]
        command = signals.kp * signals.target + signals.kd * signals.aim + signals.feed_forward
        feedback = signals.kp * signals.position + signals.kd * signals.velocity
        asked = [command[..., : length - lag] - feedback[..., lag:] for lag in lags]
        given = [np.clip(wanted, -signals.effort, signals.effort) for wanted in asked]
        drive = np.stack([*map(mean, given), *(mean(given[0], lag) for lag in lags)], axis=-1)
        # The torque that is lost as the command comes sooner: none, while the drive is at its limit.
        slope = np.gradient(command, self.problem.mounted.simulation.tick, axis=-1)[..., : length - lags[2]]
        regressors = self.regressors.copy()
        regressors[..., EARLINESS] = -mean(slope * (asked[2] == given[2]))
        return replace(self, signals=signals, drive=drive, regressors=regressors)

    def with_regressor(self, regressor: Floats, positive: bool = False) -> Self:
        """`regressor` is `(joints, windows)`, and its value comes last."""
        return replace(
            self,
            regressors=np.dstack([self.regressors, regressor]),
            ridge=np.pad(self.ridge, ((0, 0), (0, 1))),
            positive=(*self.positive, self.ridge.shape[1]) if positive else self.positive,
        )

    @cached_property
    def shares(self) -> Floats:
        """The windows' weights, summing to one on each joint that has any."""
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
        misfit = np.sqrt(left.min(axis=0).clip(0) / self.stiffness[:, None] ** 2 + MIN_MISFIT**2)
        return misfit, np.take_along_axis(found, left.argmin(axis=0)[None, :, None], axis=0)[0]

    def quadratic(self, columns: Floats, at: Solution) -> tuple[Floats, Floats]:
        """Adding `columns · amounts` to `links` adds `amountsᵀ·gram·amounts − 2·moments·amounts` to a squared misfit.

        `columns` are `(joints, windows, amounts)`. It takes the delay from `at`, and ignores the values' signs.
        """
        projector = self._inverses[0] @ (self.regressors * self.shares[..., None]).transpose(0, 2, 1)
        rest = (columns - self.regressors @ (projector @ columns)) / self.stiffness[:, None, None] ** 2
        weighted = (rest * self.shares[..., None]).transpose(0, 2, 1)
        return weighted @ columns, (weighted @ (self.drive[..., at.delay] - self.links)[..., None])[..., 0]

    def in_all(self, columns: Floats, at: Solution) -> tuple[Floats, Floats]:
        """The `quadratic` summed over the joints, each as a share of its squared misfit."""
        gram, moments = (np.tensordot(at.misfit**-2, moment, 1) for moment in self.quadratic(columns, at))
        return gram + 1e-3 * np.eye(len(gram)), moments

    def regress(self, columns: Floats) -> tuple[Floats, Solution]:
        """The amounts of `columns`, which the joints share, that are best added to `links`."""
        solution = self.solve()
        for _ in range(3):
            amounts = np.linalg.solve(*self.in_all(columns, solution))
            solution = self.solve(self.links + columns @ amounts)
        return np.asarray(amounts), solution


def _stiffness(problem: Problem) -> Floats:
    kp = problem.resampled.commands.kp
    usual = np.median(kp, axis=0).clip(1e-3 * kp.max(axis=0))
    return np.asarray(usual * problem.robot.column("unit_scale", problem.mounted.joints))


def _signals(problem: Problem, windows: SampleWindows) -> Signals:
    commands, measured, simulation = problem.resampled.commands, problem.resampled.measured, problem.mounted.simulation
    if simulation.servo_rate:
        velocity = np.diff(measured, axis=0, prepend=measured[:1]) / simulation.tick
    else:
        velocity = np.gradient(measured, simulation.tick, axis=0)
    target, position, velocity = map(windows.around, (commands.target, measured, velocity))
    if profile := problem.first_profile:
        target = profiled(problem, windows, profile)
    aim, effort = (
        np.broadcast_to(0.0, target.shape) if signal is None else windows.around(signal)
        for signal in (commands.target_velocity, commands.effort)
    )
    kp, kd = (gain[windows.ticks].T[..., None] for gain in (commands.kp, commands.kd))
    return Signals(target, aim, effort, position, velocity, kp, kd, problem.mounted.limits.effort[:, None, None])


def profiled(problem: Problem, windows: SampleWindows, profile: Values) -> Floats:
    """What the PD law gets around the windows, with these values of the family `profile`."""
    values, tick = {name: value[:, None] for name, value in profile.items()}, problem.mounted.simulation.tick
    shaper, lead = TargetShaper(values, tick), round(memory(values) / tick)
    targets = np.moveaxis(windows.around(problem.resampled.commands.target, lead), -1, 0)
    return np.stack([shaper(target) for target in np.ascontiguousarray(targets)][lead:], axis=-1)


def _motion(problem: Problem, windows: SampleWindows) -> Floats:
    position, tick = smoothed(problem.resampled.measured, windows.reach), problem.mounted.simulation.tick
    before, at, after = (position[windows.points + offset] for offset in (-1, 0, 1))
    return np.array([at, (after - before) / (2 * tick), (after - 2 * at + before) / tick**2])


def slipping(position: Floats, unit_scale: Floats, tick: float, windows: SampleWindows) -> Floats:
    """The sign of the velocity at each tick, and less where the joint may be at rest."""
    reach = max(1, windows.reach // 2)
    noise = noise_level(position) / tick / reach**1.5 / 4  # that is left in the smoothed velocity
    slow = np.hypot(SLIPPING * unit_scale, noise)
    return np.asarray(np.tanh(smoothed(np.gradient(position, tick, axis=0), reach) / slow))
