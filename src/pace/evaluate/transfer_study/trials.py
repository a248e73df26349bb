"""`Course`: the same commands, grounds and pushes, walked under several sets of joint values at once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any, Self, TypeVar

import numpy as np
from scipy.special import betaincinv, ndtri

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, in_effect
from pace.core.arrays import Floats
from pace.evaluate.playback import cost_of_transport
from pace.policy import Policy
from pace.policy.policy import LATENCY_RANGE
from pace.sim.scene import Scene
from pace.sim.walking import World
from pace.task.command_limits import SETTLING, CommandLimits
from pace.task.gait import Gait, describe_gait
from pace.task.rollout import batch_of, pushes, standing, walk

COMMANDS, COMMAND_TIME = 2, 3.0  # in each trial, and the seconds of each
PUSH_MOMENT = (0.5, 1.0)  # s into each command
PUSH = (0.1, 0.5)  # m/s that a push adds
SETTLED = 1.5  # s into a command, from which its tracking counts
STANDING = 9  # one command in this many is zero
FRICTION = (0.5, 1.0)
MIN_TRIALS, MAX_TRIALS = 16, 1024
RISK = 0.05  # that a score is beyond one end of its confidence interval

Key = TypeVar("Key")


@dataclass(frozen=True)
class Scores:
    """Tracking, energy and gait leave out what follows a fall. They are NaN or None where nothing is left."""

    trials: int
    falls: float  # the share of the trials
    stops: float  # the share in which a guard of the deployment would have damped a robot that did not fall
    stopped_by: str  # the guard that did so most often
    past_limit: float  # the part of `stops` in which a joint passed its limit of position or speed
    velocity_error: float  # m/s, between each command and the mean velocity under it
    yaw_error: float  # rad/s
    saturated: float  # the share of the time, over all joints
    power: float  # W
    cost_of_transport: float | None
    gait: Gait
    standard_errors: dict[str, float]  # of the velocity's error, the yaw rate's, and the saturation

    @property
    def failures(self) -> int:
        return round((self.falls + self.stops) * self.trials)

    def at_best(self) -> Self:
        """The lower ends of the scores' confidence intervals. All failed trials count as falls."""
        failed = betaincinv(self.failures, self.trials - self.failures + 1, RISK) if self.failures else 0
        return self._shifted(failed, ndtri(RISK))

    def at_worst(self) -> Self:
        passed = self.trials - self.failures
        return self._shifted(betaincinv(self.failures + 1, passed, 1 - RISK) if passed else 1, ndtri(1 - RISK))

    def _shifted(self, failed: float, sigmas: float) -> Self:
        errors: dict[str, Any] = {
            key: getattr(self, key) + sigmas * standard_error for key, standard_error in self.standard_errors.items()
        }
        return replace(self, falls=float(failed), stops=0.0, **errors)


class Course:
    """Commands are limited and ramped as a deployment does it. A trial is the same, however many there are."""

    def __init__(self, limits: CommandLimits, seed: int) -> None:
        from scipy.stats import qmc

        random, shape = np.random.default_rng(seed), (MAX_TRIALS, COMMANDS)
        self._limits, self.seed = limits, seed
        # Any first few of these points cover the range evenly.
        shares = 2 * qmc.Sobol(3 * COMMANDS, seed=random).random(MAX_TRIALS).reshape(-1, 3) - 1
        shares[1::STANDING] = 0
        self.commands = limits.clamp(limits.command_at(shares.reshape(*shape, 3)))
        self._friction, self._latency = (
            random.uniform(*FRICTION, MAX_TRIALS),
            random.uniform(*LATENCY_RANGE, MAX_TRIALS),
        )
        self._moments, turn = random.uniform(*PUSH_MOMENT, shape), random.uniform(0, 2 * np.pi, shape)
        self._pushes = random.uniform(*PUSH, (*shape, 1)) * np.stack([np.cos(turn), np.sin(turn)], axis=-1)

    def run(
        self, policy: Policy, scene: Scene, delay_position: DelayPosition, conditions: Mapping[Key, Values], count: int
    ) -> dict[Key, Scores]:
        """The first `count` trials under each condition, whose values are `(joints,)` or `(count, joints)`."""
        shape, trial = (count, len(scene.mounted.joints)), np.tile(np.arange(count), len(conditions))
        values = {
            name: np.vstack(
                [np.broadcast_to(condition.get(name, term.neutral), shape) for condition in conditions.values()]
            )
            for name, term in TERMS.items()
        }
        # The velocities that the policy observes are half a step old already.
        age = scene.mounted.simulation.is_midpoint * scene.mounted.simulation.step / 2
        latency = (self._latency[trial] * policy.metadata.policy_latency - age).clip(0)
        world = World(self._friction[trial], np.zeros(len(trial)), latency)
        batch = batch_of(policy, scene, in_effect(values), delay_position, world)
        steps = round(COMMAND_TIME / batch.period)
        wrenches = chain.from_iterable(
            pushes(batch, self._pushes[trial, number], self._moments[trial, number], steps)
            for number in range(COMMANDS)
        )
        wanted = np.repeat(self.commands[trial].swapaxes(0, 1), steps, axis=0)
        wanted[: round(SETTLING / batch.period)] = 0
        commands = np.array(list(accumulate(wanted, partial(self._limits.ramped, period=batch.period))))
        log = walk(policy, batch, standing(batch), commands, np.random.default_rng(self.seed), wrenches)
        log |= {"commands": commands.swapaxes(0, 1), "fault": log["fault"][:, -1], "joint": log["joint"][:, -1]}
        log["mass"] = batch.mass
        rows = np.arange(len(trial)).reshape(-1, count)
        return {
            key: _score(
                {name: array[own] for name, array in log.items() if len(array) == len(trial)}, scene, batch.period
            )
            for key, own in zip(conditions, rows, strict=True)
        }


def _score(log: Mapping[str, Any], scene: Scene, period: float) -> Scores:
    upright = ~np.logical_or.accumulate(log["fallen"], axis=1)
    count, stayed_up = len(upright), upright[:, -1]
    error = np.where(upright[..., None], log["velocity"] - log["commands"], np.nan).reshape(count, COMMANDS, -1, 3)
    error = error[:, :, round(SETTLED / period) :].mean(axis=2)
    error = error[np.isfinite(error).all(axis=2)]
    samples = {
        "velocity_error": np.linalg.norm(error[:, :2], axis=1),
        "yaw_error": np.abs(error[:, 2]),
        "saturated": np.array([own[up].mean() for own, up in zip(log["saturated"], upright, strict=True) if up.any()]),
    }
    stopped = stayed_up & (log["fault"] != "")
    stops = Counter(
        f"the {fault} of {joint}".removesuffix(" of ")
        for fault, joint in zip(log["fault"][stopped], log["joint"][stopped], strict=True)
    )
    by_command = (
        array.reshape(count * COMMANDS, -1, *array.shape[2:]) for array in (log["power"], log["velocity"], upright)
    )
    return Scores(
        trials=count,
        falls=float(1 - stayed_up.mean()),
        stops=stops.total() / count,
        stopped_by=max(stops, key=stops.__getitem__, default=""),
        past_limit=float((stopped & np.isin(log["fault"], ["position", "speed"])).mean()),
        **{key: _mean(sample) for key, sample in samples.items()},
        standard_errors={
            key: _mean((sample - _mean(sample)) ** 2 / sample.size) ** 0.5 for key, sample in samples.items()
        },
        power=_mean(log["power"][upright]),
        cost_of_transport=cost_of_transport(scene, log["mass"].mean(), *by_command),
        gait=describe_gait(
            log["down"],
            log["height"],
            log["speed"],
            period,
            upright & stayed_up[:, None] if stayed_up.any() else upright,
        ),
    )


def _mean(values: Floats) -> float:
    return float(values.mean()) if values.size else np.nan
