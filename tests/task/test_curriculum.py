from dataclasses import replace

import numpy as np
import pytest

from pace.errors import InputError
from pace.policy import load_policy
from pace.task.environment import Environment
from pace.task.presets import PRESETS
from pace.task.stairs_curriculum import DOWN, FLAT, UP
from pace.train import checkpoint, train
from pace.train.learner import Learner
from support.training import HIDDEN, ROBOT, TILES, TINY, parts, setup

AGILE = replace(PRESETS["agile"], environments=12, steps=4, hidden=(16, 16), flat_iterations=1, penalty_gate=9.0)
TOP_SPEED = round(1.6 * (9.81 * 0.327) ** 0.5, 1)


@pytest.fixture
def task():
    return Environment(*parts(setup(), AGILE), True, 0, 1)


def test_commands_stay_in_their_range_and_a_longer_reach_finds_its_edges():
    curriculum = Environment(*parts(setup(), TILES), False, 0, 1).curriculum
    for curriculum.reach, share in ((1.0, 0), (1.5, (1 - 0.15 - 0.45) / 3)):
        drawn = np.abs(curriculum.commands(np.zeros(4000, dtype=int))) / [1, 0.5, 1]
        assert drawn.max() <= 1 and (drawn == 1).mean() == pytest.approx(share, abs=0.02)


def test_some_commands_are_slow_on_every_axis():
    curriculum = Environment(*parts(setup(), TILES), False, 0, 1).curriculum
    largest = (np.abs(curriculum.commands(np.zeros(4000, dtype=int))) / [1, 0.5, 1]).max(axis=1)
    assert (largest == 0).mean() == pytest.approx(0.15, abs=0.02)
    assert ((largest > 0) & (largest < 0.3)).mean() > 4 * 0.3**3  # four times what a uniform draw gives


def test_climbers_start_on_level_ground_and_are_commanded_toward_their_stairs(task):
    curriculum, envs = task.curriculum, np.arange(12)
    curriculum.level[:] = 7
    up, down = curriculum.kind == UP, curriculum.kind == DOWN
    assert up.any() and down.any()
    ways = []
    for _ in range(100):
        place, heading = curriculum.starts(envs)
        assert not curriculum.crossed(place).any()
        assert task.scene.ground(place) == pytest.approx(down * 6 * 0.45 * 0.327, abs=0.01)
        command = curriculum.commands(envs)
        ways.append((np.exp(1j * heading) * (command[:, :2] @ [1, 1j]))[up])
        turn = curriculum.steered(command, heading + 1.6)[:, 2]
        assert (turn[up & command.any(axis=1)] == -1).all() and (turn == command[:, 2])[curriculum.kind == FLAT].all()
    assert (np.real(ways) > 0).mean() > 0.93


def test_pushes_grow_on_the_plane_while_a_robot_stays_up():
    curriculum = Environment(*parts(setup(), TINY), True, 0, 1).curriculum
    envs, never, on_plane = np.arange(8), np.zeros(8, dtype=bool), curriculum.kind == FLAT
    for _ in range(10):
        curriculum.grade(envs, never, never, np.zeros(8))
    strongest = curriculum.push.copy()
    assert (strongest[on_plane] > 2).all() and (strongest[~on_plane] == 0.5).all()
    curriculum.grade(envs, ~never, never, np.zeros(8))
    assert curriculum.push[on_plane] == pytest.approx(0.75 * strongest[on_plane])


def test_foot_is_blocked_only_close_before_a_step_and_below_its_top(task):
    scene, rise = task.scene, 0.45 * 0.327 / 8
    resting = scene.feet[0, 2] + scene.stance
    feet = np.array(
        [[[-0.03, 0, resting], [-0.2, 0, resting], [-0.03, 0, resting + 2 * rise], [0.1, 0, resting + rise]]]
    )
    assert task.footing.blocked(feet, np.array([1 + 0j])).tolist() == [[True, False, False, False]]
    assert not task.footing.blocked(feet, np.array([-1 + 0j])).any()


def test_only_a_runner_falls_by_crouching(task):
    task.step(np.zeros((12, 12)))
    for _ in range(15):
        if (fell := task.step(np.tile([0, 1.2, -1.4], (12, 4))).terminated).any():
            break
    assert fell.any() and not fell[task.curriculum.kind != FLAT].any()


def test_levels_follow_success_and_failure(task):
    curriculum, robots = task.curriculum, np.arange(2, 10)
    assert curriculum.kind[robots].tolist() == [FLAT] * 4 + [UP] * 4
    curriculum.level[robots] = 3, 3, 3, 7, 3, 3, 3, 0
    fell, crossed = np.isin(robots, [4, 8]), np.isin(robots, [6, 8])
    curriculum.grade(robots, fell, crossed, np.array([0.1, 0.9, 0.1, 0.1, 0.5, 0.5, 0.1, 0.5]))
    assert curriculum.level[robots].tolist() == [4, 2, 2, 7, 4, 2, 2, 0]
    assert curriculum.commands(np.full(2000, 5))[:, 0].max() == pytest.approx(TOP_SPEED, abs=0.02)
    assert curriculum.commands(np.full(2000, 6))[:, 0].max() <= 1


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
    learner = Learner(*parts(setup(), replace(TINY, final_std=0.12)), False, 0, 1)
    first, learner.penalised = learner.iterate()["schedule/noise"], 3 * TINY.finish_centre
    assert [first, learner.iterate()["schedule/noise"]] == pytest.approx([0.5, 0.12], rel=0.1)


def test_climber_that_makes_no_headway_fails_after_two_seconds(task):
    curriculum, command, high = task.curriculum, np.tile([0.5, 0, 0], (12, 1)), np.ones(12)
    velocity = command * np.resize([0.1, 0.9], 12)[:, None]
    failed = [curriculum.failed(high, velocity, command, 0.5) for _ in range(5)]
    assert not failed[3].any() and (failed[4] == (curriculum.kind != FLAT) & (velocity[:, 0] < 0.1)).all()
