"""The tasks that a comparison can run in simulation. A level is one number."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pace.core.arrays import Mask
from pace.core.files import sha256
from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.evaluate.staircase.plan import Turn
from pace.evaluate.staircase.study import Level, Study
from pace.policy import load_policy
from pace.robot.snapshot import restore
from pace.sim.terrain.tiles import make_step
from pace.task.rollout import make_batch, pushes, standing, walk
from pace.trust import caveats

BATCH = 10  # trials that are simulated at once
CRUISE = 0.5  # m/s
MIN_SHARE = 0.8  # of the commanded speed
RUN_UP, BEYOND = (0.6, 1.0), 0.6  # m before the step, and past it
FRICTION, PAYLOAD = (0.5, 1.1), (0, 0.1)  # the second, of the mass


@dataclass(frozen=True)
class Task:
    unit: str
    most: float
    success: str
    timeout: float


TASKS = {
    "speed": Task("m/s", 20, "it does not fall, and averages 80 % of that speed after the first second", 6),
    "push": Task("m/s", 20, "at 0.5 m/s it is pushed by that change of velocity, and does not fall", 5),
    "step": Task("m", 2, "at 0.5 m/s it climbs a step of that height, and gets 0.6 m past the edge", 8),
}


def size_of(task: str, level: str) -> float:
    known = TASKS[task]
    try:
        if 0 < (size := float(level)) <= known.most:
            return size
    except ValueError:
        pass
    raise InputError(
        f"the level '{level}' is no {task}; give a number of {known.unit}, above 0 and up to {known.most:g}"
    )


class SimulatedTrials:
    """Every policy meets the same robot, and in each round the same ground, payload and push."""

    def __init__(self, study: Study) -> None:
        for entrant in study.policies:
            if not Path(entrant.file or "").is_file() or sha256([Path(entrant.file or "")]) != entrant.sha256:
                raise InputError(f"{entrant.file} has changed or gone since the comparison began; choose another `out`")
        self._study, self._policies = study, {policy.name: load_policy(policy.file or "") for policy in study.policies}
        first = self._policies[study.names[0]].metadata
        self._dynamics = load_dynamics(study.dynamics) if study.dynamics else first.dynamics
        self._robot = restore(first.robot) if first.robot else None
        self.caveats = caveats(self._dynamics)
        self._batch = cache(self._run)
        for policy in self._policies.values():
            make_batch(policy, self._dynamics, self._robot, 1, False, 0)

    def __call__(self, turn: Turn) -> bool:
        number, place = divmod(turn.round - 1, BATCH)
        return bool(self._batch(turn.policy, turn.level, number)[place])

    def _run(self, name: str, level: Level, number: int) -> Mask:
        study, policy = self._study, self._policies[name]
        task, size = study.task, size_of(study.task, level.name)
        random = np.random.default_rng([study.seed, study.levels.index(level), number])
        friction, payload = random.uniform(*FRICTION, BATCH), random.uniform(*PAYLOAD, BATCH)
        ground, latency = make_step(size) if task == "step" else None, policy.metadata.policy_latency
        batch = make_batch(policy, self._dynamics, self._robot, BATCH, ground or False, latency, friction, payload)
        base, steps = standing(batch), max(round(level.timeout / batch.period), 2)
        if ground:
            edge = ground.tile / 2
            base[:, 0], base[:, 1] = edge - random.uniform(*RUN_UP, BATCH), edge
        turn, moment = random.uniform(0, 2 * math.pi, BATCH), random.uniform(0.3, 0.45, BATCH) * level.timeout
        wrenches = pushes(batch, size * np.column_stack([np.cos(turn), np.sin(turn)]), moment, steps)
        command = np.tile([size if task == "speed" else CRUISE, 0, 0], (BATCH, 1))
        log = walk(policy, batch, base, [command] * steps, random, wrenches if task == "push" else None)
        upright = ~np.logical_or.accumulate(log["fallen"], axis=1)
        if task == "step":
            return np.asarray((upright & (log["place"][..., 0] > edge + BEYOND)).any(axis=1))
        speed = log["velocity"][:, min(round(1 / batch.period), steps // 2) :, 0].mean(axis=1)
        return np.asarray(upright[:, -1] & ((speed >= MIN_SHARE * size) | (task == "push")))
