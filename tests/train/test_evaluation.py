"""When a training ends."""

from dataclasses import replace

from pace.evaluate import play
from pace.policy import load_policy
from pace.train import evaluation, train
from pace.train.learner import Learner
from support.training import FEW, HIDDEN, ROBOT, adapting, parts, setup


def test_evaluation_agrees_with_play_on_the_bundled_policy_and_fails_an_untrained_one(monkeypatch):
    error = play(load_policy(), episodes=32, seconds=5).scores["velocity_error"]
    monkeypatch.setattr(evaluation, "MAX_ERROR", 1.3 * error)
    learner = adapting(environments=32)
    assert evaluation.shortcoming(Learner(*parts(setup(exact=False), learner.preset), False, 0, 1))
    assert evaluation.shortcoming(learner) is None
    monkeypatch.setattr(evaluation, "MAX_ERROR", 0.7 * error)
    assert " error is " in evaluation.shortcoming(learner)


def test_evaluation_fails_a_good_walker_whose_joints_pass_their_velocity_limits(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_ERROR", 0.3)
    for limit, passes in ((50, True), (5, False)):
        robot = replace(ROBOT, joints=tuple(replace(joint, velocity_limit=limit) for joint in ROBOT.joints))
        learner = adapting(robot, environments=32)
        assert (
            evaluation.shortcoming(learner) is None if passes else "velocity_limit" in evaluation.shortcoming(learner)
        )
        assert (learner.iterate()["reward/overspeed"] < 0.01) == passes


def test_evaluation_fails_a_walker_whose_lowest_step_is_too_low(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_ERROR", 0.3)
    learner, lowest = adapting(environments=32), min(play(load_policy(), command=(0.75, 0, 0)).gait.clearance)
    monkeypatch.setattr(evaluation, "MIN_CLEARANCE", 0.6 * lowest / learner.scales.stance)
    assert evaluation.shortcoming(learner) is None
    monkeypatch.setattr(evaluation, "MIN_CLEARANCE", 1.3 * lowest / learner.scales.stance)
    assert "shuffles" in evaluation.shortcoming(learner)


def test_training_ends_at_the_first_evaluation_that_it_passes_and_says_if_there_was_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluation, "PERIOD", 2)
    monkeypatch.setattr(evaluation, "MIN_PENALTIES", 0.5)
    monkeypatch.setattr(evaluation, "shortcoming", lambda learner: None if learner.iteration > 3 else "it falls")
    for _ in range(2):
        done = train(ROBOT, [HIDDEN], "adapted", preset=FEW, start_from=load_policy())
        assert (done.iteration, done.walks_well) == (4, True)
    done = train(ROBOT, [HIDDEN], "failed", preset=replace(FEW, iterations=3), start_from=load_policy())
    assert (done.walks_well, done.shortcoming) == (False, "it falls")
    done = train(ROBOT, [HIDDEN], "short", preset=replace(FEW, iterations=3))
    assert (done.iteration, done.walks_well) == (3, False)
    assert train(ROBOT, [HIDDEN], "short", preset=FEW, iterations=4).walks_well is None
