from dataclasses import replace

import numpy as np
import pytest

from pace.errors import InputError
from pace.policy import load_policy
from pace.task.curriculum import DOWN, RUNNING, UP
from pace.task.environment import Environment
from pace.task.presets import PRESETS
from pace.train import checkpoint, train
from pace.train.learner import Learner
from support.training import HIDDEN, ROBOT, TINY, parts, setup

AGILE = replace(PRESETS["agile"], environments=10, steps=4, hidden=(16, 16), flat_iterations=1, penalty_gate=9.0)
TOP_SPEED = round(1.6 * (9.81 * 0.327) ** 0.5, 1)


@pytest.fixture
def task():
    return Environment(*parts(setup(), AGILE), True, 0, 1)


def test_commands_stay_in_their_range_and_a_longer_reach_finds_its_edges():
    curriculum = Environment(*parts(setup(), TINY), False, 0, 1).curriculum
    for curriculum.reach, share in ((1.0, 0), (1.5, 0.92 / 3)):
        drawn = np.abs(curriculum.commands(np.zeros(4000, dtype=int))) / [1, 0.5, 1]
        assert drawn.max() <= 1 and (drawn == 1).mean() == pytest.approx(share, abs=0.02)


def test_climbers_start_on_level_ground_and_face_their_stairs(task):
    curriculum, robots = task.curriculum, np.arange(10)
    curriculum.level[:] = 7
    place, heading = curriculum.starts(robots)
    up, down = curriculum.kind == UP, curriculum.kind == DOWN
    assert (up.sum(), down.sum()) == (5, 1) and not curriculum.crossed(place).any()
    assert task.scene.ground(place) == pytest.approx(down * 6 * 0.45 * 0.327, abs=0.01)
    ahead = place + 4 * np.column_stack([np.cos(heading), np.sin(heading)])
    assert (task.scene.ground(ahead)[up] > 0.8).all() and (task.scene.ground(ahead)[~up] == 0).all()
    turn = curriculum.steered(np.tile([0.5, 0, 0.1], (10, 1)), np.full(10, 1.5))[:, 2]
    assert (turn[up] == -1).all() and (turn[down] == 1).all() and (turn[:4] == 0.1).all()


def test_only_a_runner_falls_by_crouching(task):
    task.step(np.zeros((10, 12)))
    for _ in range(15):
        if (fell := task.step(np.tile([0, 1.2, -1.4], (10, 4))).terminated).any():
            break
    assert fell.any() and not fell[task.curriculum.kind != RUNNING].any()


def test_levels_follow_success_and_failure(task):
    curriculum, robots = task.curriculum, np.arange(8)
    assert curriculum.kind[robots].tolist() == [RUNNING] * 4 + [UP] * 4
    curriculum.level[robots] = 3, 3, 3, 7, 3, 3, 3, 0
    fell, crossed = np.isin(robots, [2, 6]), np.isin(robots, [4, 6])
    curriculum.grade(robots, fell, crossed, np.array([0.1, 0.9, 0.1, 0.1, 0.4, 0.1, 0.1, 0.5]))
    assert curriculum.level[robots].tolist() == [4, 2, 2, 7, 4, 2, 2, 0]
    assert curriculum.commands(np.full(2000, 3))[:, 0].max() == pytest.approx(TOP_SPEED, abs=0.02)
    assert curriculum.commands(np.full(2000, 4))[:, 0].max() <= 1


def test_agile_training_resumes_exactly_and_states_only_the_speed_that_it_has_come_to(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    for out, stops in ((whole, [4]), (broken, [2, 4])):
        for stop in stops:
            train(ROBOT, [HIDDEN], out, preset=AGILE, iterations=stop)
    seen = np.ones((1, 48), dtype=np.float32)
    assert (load_policy(whole).decide(seen) == load_policy(broken).decide(seen)).all()
    assert load_policy(whole).metadata.commands[:, 0].tolist() == [-1, 1]

    learner, saved = Learner(*parts(setup(exact=False), AGILE), True, 0, 1), checkpoint.load(whole / "checkpoint.pt")
    saved.restore(learner)
    learner.environment.curriculum.level[:] = 7
    checkpoint.save(learner, saved.content["identity"], 1.0, whole / "checkpoint.pt")
    train(ROBOT, [HIDDEN], whole, preset=AGILE, iterations=4)
    about = load_policy(whole).metadata
    assert (about.commands[:, 0].tolist(), about.command_limits) == ([-1, TOP_SPEED], (1, 0.5, 1))
    with pytest.raises(InputError, match="another preset"):
        train(ROBOT, [HIDDEN], whole, preset="laptop", iterations=5)


def test_exploration_noise_is_held_small_at_the_end():
    learner = Learner(*parts(setup(), replace(TINY, quiet_from=1)), False, 0, 1)
    assert [learner.iterate()["schedule/noise"] for _ in range(2)] == pytest.approx([0.5, 0.12], rel=0.1)
