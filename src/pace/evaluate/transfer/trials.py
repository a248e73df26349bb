"""`Trials`: the same commands, grounds and pushes, walked under several sets of joint values at once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pace.arrays import Floats
from pace.dynamics import DelayPosition
from pace.evaluate.gait import Gait, describe_gait
from pace.evaluate.guards import Guards
from pace.evaluate.play import cost_of_transport
from pace.evaluate.walk import batch_of, standing, walk
from pace.policy import Policy
from pace.policy.policy import LATENCY_RANGE
from pace.sim.scene import Scene
from pace.sim.walking import World
from pace.terms import TERMS, Values, in_effect

COMMANDS, COMMAND_TIME = 2, 3.0  # in each trial, and the seconds of each
PUSH_MOMENT, PUSH_TIME = (0.5, 1.0), 0.1  # s into each command, and how long it lasts
PUSH = (0.1, 0.5)  # m/s that a push adds
SETTLED = 1.5  # s into a command, from which its tracking counts
STANDING = 9  # one command in this many is zero
FRICTION = (0.5, 1.0)

Key = TypeVar("Key")


@dataclass(frozen=True)
class Scores:
    """Tracking, energy and gait leave out what follows a fall. They are NaN or None where nothing is left."""

    trials: int
    falls: float  # the share of the trials
    stops: float  # the share in which a guard of the deployment would have damped a robot that did not fall
    stopped_by: str  # the guard that did so most often
    past_limit: float  # the share in which it might have: see `Guards.doubtful`
    past_limit_of: str
    velocity_error: float  # m/s, between each command and the mean velocity under it
    yaw_error: float  # rad/s
    saturated: float  # the share of the time, over all joints
    power: float  # W
    cost_of_transport: float | None
    gait: Gait


class Trials:
    def __init__(self, policy: Policy, count: int, seed: int) -> None:
        from scipy.stats import qmc

        about, random, shape = policy.metadata, np.random.default_rng(seed), (count, COMMANDS)
        self._policy, self.count, self._seed = policy, count, seed
        # Any first few of these points cover the range evenly.
        shares = 2 * qmc.Sobol(3 * COMMANDS, seed=random).random_base2(count.bit_length())[:count].reshape(-1, 3) - 1
        shares[1::STANDING] = 0
        self.commands = about.command_at(shares.reshape(*shape, 3))
        self._friction = random.uniform(*FRICTION, count)
        self._latency = random.uniform(*LATENCY_RANGE, count) * about.policy_latency
        self._moments, turn = random.uniform(*PUSH_MOMENT, shape), random.uniform(0, 2 * np.pi, shape)
        self._pushes = random.uniform(*PUSH, (*shape, 1)) * np.stack([np.cos(turn), np.sin(turn)], axis=-1)

    def run(
        self, scene: Scene, delay_position: DelayPosition, conditions: Mapping[Key, Values], share: float = 1
    ) -> dict[Key, Scores]:
        """That share of the trials under each condition, whose values are `(joints,)` or `(trials, joints)`."""
        count = round(share * self.count)
        shape, trial = (count, len(scene.mounted.joints)), np.tile(np.arange(count), len(conditions))
        values = {
            name: np.vstack([np.broadcast_to(each.get(name, term.neutral), shape) for each in conditions.values()])
            for name, term in TERMS.items()
        }
        # The velocities that the policy observes are half a step old already.
        latency = (
            self._latency[trial] - scene.mounted.simulation.is_midpoint * scene.mounted.simulation.step / 2
        ).clip(0)
        world = World(self._friction[trial], np.zeros(len(trial)), latency)
        batch = batch_of(self._policy, scene, in_effect(values), delay_position, world)
        steps, commands, guards = round(COMMAND_TIME / batch.period), self.commands[trial], Guards(self._policy, batch)

        def pushes() -> Iterator[Floats]:
            length = max(round(PUSH_TIME / batch.period), 1)
            for number, step in np.ndindex(COMMANDS, steps):
                since = step - np.round(self._moments[trial, number] / batch.period)
                force = batch.mass * ((since >= 0) & (since < length)) / (length * batch.period)
                yield np.pad(force[:, None] * self._pushes[trial, number], ((0, 0), (0, 4)))

        each_step = (commands[:, number] for number, _ in np.ndindex(COMMANDS, steps))
        random = np.random.default_rng(self._seed)
        log = walk(self._policy, batch, standing(batch), each_step, random, pushes(), guards.watch)
        log |= {"commands": commands, "guard": guards.first, "doubtful": guards.doubtful}
        rows = np.arange(len(trial)).reshape(-1, count)
        return {
            key: _score({name: each[own] for name, each in log.items() if len(each) == len(trial)}, scene, batch.period)
            for key, own in zip(conditions, rows, strict=True)
        }


def _score(log: Mapping[str, Any], scene: Scene, period: float) -> Scores:
    upright = ~np.logical_or.accumulate(log["fallen"], axis=1)
    count, stayed_up = len(upright), upright[:, -1]
    velocity = np.where(upright[..., None], log["velocity"], np.nan).reshape(count, COMMANDS, -1, 3)
    error = velocity[:, :, round(SETTLED / period) :].mean(axis=2) - log["commands"]
    error = error[np.isfinite(error).all(axis=2)]
    stops, doubtful = (Counter(filter(None, log[key][stayed_up])) for key in ("guard", "doubtful"))
    by_command = (
        each.reshape(count * COMMANDS, -1, *each.shape[2:]) for each in (log["power"], log["velocity"], upright)
    )
    return Scores(
        trials=count,
        falls=float(1 - stayed_up.mean()),
        stops=stops.total() / count,
        stopped_by=max(stops, key=stops.__getitem__, default=""),
        past_limit=doubtful.total() / count,
        past_limit_of=max(doubtful, key=doubtful.__getitem__, default=""),
        velocity_error=_mean(np.linalg.norm(error[:, :2], axis=1)),
        yaw_error=_mean(np.abs(error[:, 2])),
        saturated=_mean(log["saturated"][upright]),
        power=_mean(log["power"][upright]),
        cost_of_transport=cost_of_transport(scene, *by_command),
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
