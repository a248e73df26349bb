"""When a training ends."""

from dataclasses import replace

from pace.evaluate import play
from pace.policy import load_policy
from pace.train import exam, train
from pace.train.learner import Learner
from support.training import FEW, HIDDEN, ROBOT, adapting, parts, setup


def test_exam_agrees_with_play_on_the_bundled_policy_and_fails_an_untrained_one(monkeypatch):
    error = play(load_policy(), episodes=32, seconds=5).scores["velocity_error"]
    monkeypatch.setattr(exam, "MOST_ERROR", 1.3 * error)
    learner = adapting(environments=32)
    assert not exam.walks_well(Learner(*parts(setup(exact=False), learner.preset), False, 0, 1))
    assert exam.walks_well(learner)
    monkeypatch.setattr(exam, "MOST_ERROR", 0.7 * error)
    assert not exam.walks_well(learner)


def test_exam_fails_a_good_walker_whose_joints_pass_their_velocity_limits(monkeypatch):
    monkeypatch.setattr(exam, "MOST_ERROR", 0.3)
    for limit, passes in ((50, True), (5, False)):
        robot = replace(ROBOT, joints=tuple(replace(each, velocity_limit=limit) for each in ROBOT.joints))
        learner = adapting(robot, environments=32)
        assert exam.walks_well(learner) == passes
        assert (learner.iterate()["reward/overspeed"] < 0.01) == passes


def test_training_ends_at_the_first_exam_that_it_passes_and_says_if_there_was_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(exam, "PERIOD", 2)
    monkeypatch.setattr(exam, "LEAST_PENALTIES", 0.5)
    monkeypatch.setattr(exam, "walks_well", lambda learner: learner.iteration > 3)
    for _ in range(2):
        done = train(ROBOT, [HIDDEN], "adapted", preset=FEW, start_from=load_policy())
        assert (done.iteration, done.walks_well) == (4, True)
    done = train(ROBOT, [HIDDEN], "short", preset=replace(FEW, iterations=3))
    assert (done.iteration, done.walks_well) == (3, False)
    assert train(ROBOT, [HIDDEN], "short", preset=FEW, iterations=4).walks_well is None
