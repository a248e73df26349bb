"""`Task`: what a user changes in the walking task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pace.core.user_code import run_user_file
from pace.errors import InputError, suggestion
from pace.policy.observations import Observation
from pace.sim.terrain.tiles import HeightFunction
from pace.task.rewards import OWN, Reward


@dataclass(frozen=True)
class Task:
    """Changes to PACE's walking task. What it does not name stays as it is.

    Args:
        weight_factors: For any of PACE's own rewards, a factor on its weight, which follows the robot and a schedule.
        rewards: More of them: each a `Reward`, or the name of an installed one.
        observations: More inputs for the policy: each an `Observation`, or the name of an installed one.
        terrain: The ground to train on, in place of the preset's: `height(x, y, difficulty)`, in m.
    """

    weight_factors: Mapping[str, float] = field(default_factory=dict)
    rewards: Sequence[str | Reward] = ()
    observations: Sequence[str | Observation] = ()
    terrain: HeightFunction | None = None

    def __post_init__(self) -> None:
        for name, factor in self.weight_factors.items():
            if name not in OWN:
                raise InputError(f"PACE has no reward '{name}' to weigh; {suggestion(name, OWN)}")
            if not isinstance(factor, int | float) or not 0 <= factor < math.inf:
                raise InputError(
                    f"the factor on '{name}' is {factor!r}; give 0 or more, as a penalty's weight is below zero already"
                )
        for name, kind in (("rewards", Reward), ("observations", Observation)):
            given = getattr(self, name)
            if not isinstance(given, list | tuple) or not all(isinstance(item, str | kind) for item in given):
                raise InputError(f"a task's {name} must be a list, each a {kind.__name__} or the name of one")
        if self.terrain is not None and not callable(self.terrain):
            raise InputError("a task's terrain must be a function of x, y and the difficulty")

    def reweighted(self, reward: Reward) -> Reward:
        factor = self.weight_factors.get(reward.name, 1)
        return replace(reward, weight=tuple((factor * np.ravel(reward.weight)).tolist()))


def load_task(name: str | Path) -> Task:
    """Runs FILE.py or FILE.py:NAME, and returns the `Task` that it defines. Only the user names one, and never a file.

    Raises:
        InputError: The file fails, or does not define exactly one such task.
    """
    file, _, wanted = str(name).rpartition(":") if ".py:" in str(name) else (str(name), "", "")
    if not file.endswith(".py"):
        raise InputError(f"`task` is {name}; give a Python file that defines a Task, as FILE.py or FILE.py:NAME")
    tasks = {key: value for key, value in run_user_file(Path(file)).items() if isinstance(value, Task)}
    if not tasks:
        raise InputError(f"{file} defines no task; add a line such as TASK = Task(weight_factors={{'energy': 2}})")
    if wanted and wanted not in tasks:
        raise InputError(f"{file} has no task {wanted}; {suggestion(wanted, tasks)}")
    if not wanted and len(tasks) > 1:
        raise InputError(f"{file} defines {len(tasks)} tasks; name one, as in {file}:{next(iter(tasks))}")
    return tasks[wanted or next(iter(tasks))]
