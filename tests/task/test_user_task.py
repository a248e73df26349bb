"""A user's own weights, rewards, observations and terrain."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace.errors import InputError
from pace.extensions import Reward, Task
from pace.policy import load_policy
from pace.task.environment import Environment
from pace.train import train
from support.training import HIDDEN, ROBOT, TINY, parts, setup

EXAMPLE = Path(__file__).parents[2] / "examples/my_task.py"


def environment(task, rough=False):
    return Environment(*parts(replace(setup(), task=task), TINY), rough, 0, 1)


def test_factor_scales_one_weight_through_its_whole_schedule():
    plain, changed = (environment(task).rewards for task in (Task(), Task(weight_factors={"energy": 2, "tilt": 0})))
    for one, other in zip(plain, changed, strict=True):
        factor = {"energy": 2, "tilt": 0}.get(one.name, 1)
        assert other.weight_at(0.5, 0.3) == pytest.approx(factor * one.weight_at(0.5, 0.3))


def test_robots_stand_on_the_users_terrain_which_may_go_below_zero():
    task = environment(Task(terrain=lambda x, y, difficulty: -0.6 * difficulty * x), rough=True)
    middle = task.scene.terrain.centre(np.array([1]), np.array([5]))
    rise = task.scene.ground(middle + np.array([1.0, 0])) - task.scene.ground(middle)
    assert rise == pytest.approx(-0.6, abs=0.02) and set(task.curriculum.kind) == {0, 1}
    for _ in range(25):
        assert not task.step(np.zeros((8, 12))).terminated.any()
    assert task.batch.qpos[:, 2] - task.scene.ground(task.batch.qpos[:, :2]) == pytest.approx(0.29, abs=0.05)


def test_example_trains_from_the_command_line_and_resumes_only_with_the_same_task(pace):
    command = ["train", "--robot", "demo", "--out", "out", "--iterations", 1]
    assert pace(*command, "--task", EXAMPLE).status == 0
    training = load_policy("out").metadata.training
    assert (training["weight_factors"], list(training["rewards"])) == ({"touchdown": 2}, ["level_base"])
    pace(*command).refused("another rewards and weight factors and terrain")


def test_terrain_that_is_only_turned_is_another_one():
    def along(axis):
        return Task(terrain=lambda *grid: 0.05 * np.sin(grid[axis]))

    train(ROBOT, [HIDDEN], "out", preset=TINY, iterations=1, task=along(0))
    with pytest.raises(InputError, match="another terrain"):
        train(ROBOT, [HIDDEN], "out", preset=TINY, iterations=2, task=along(1))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1", "defines no task"),
        ("A = Task(); B = Task()", "task.py:A"),
        ("A = Task(weight_factors={'enrgy': 2})", "did you mean 'energy'"),
        ("A = Task(weight_factors={'energy': -0.001})", "0 or more"),
        ("A = Task(rewards=len)", "must be a list"),
        ("A = Task(terrain=lambda x, y, difficulty: 1)", "an array like x"),
        ("A = Task(terrain=lambda x, y: x)", "TypeError"),
        ("A = 1 / 0", "line 2 of task.py"),
        ("A = (", "SyntaxError"),
    ],
)
def test_bad_task_is_refused(pace, text, words):
    Path("task.py").write_text(f"from pace.extensions import Task\n{text}\n")
    pace("train", "--robot", "demo", "--out", "out", "--task", "task.py").refused(words)


@pytest.mark.parametrize(
    ("compute", "words"), [(lambda step: step.hight, "AttributeError"), (lambda step: np.full(8, np.nan), "not finite")]
)
def test_reward_that_fails_is_named(tmp_path, compute, words):
    with pytest.raises(InputError, match=f"'own' .*{words}"):
        train(ROBOT, [HIDDEN], tmp_path, preset=TINY, task=Task(rewards=[Reward("own", compute, 1)]), iterations=1)
