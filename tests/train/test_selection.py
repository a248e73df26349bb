"""When a training ends, and which policy it delivers."""

from dataclasses import replace

import pytest

from pace.policy import load_policy
from pace.task import readiness
from pace.train import selection, train
from support.training import HIDDEN, ROBOT, TINY

EARLY = replace(TINY, finish_centre=1, penalty_half_life=0.1)


@pytest.fixture
def passes_at(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(selection, "PERIOD", 2)
    monkeypatch.setattr(selection, "LONG_PERIOD", 2)

    def set_iterations(*iterations, flat_only=None):
        def assess(policy, *_):
            now = policy.metadata.training["iterations"]
            return (3, None) if now in iterations else (1, "it is pushed over") if now == flat_only else (0, "it falls")

        monkeypatch.setattr(readiness, "assess", lambda *given: readiness.Assessment(*assess(*given)))

    return set_iterations


def test_training_ends_at_the_first_evaluation_that_it_passes_and_says_if_there_was_none(passes_at):
    passes_at(4, 6)
    for _ in range(2):
        done = train(ROBOT, [HIDDEN], "passed", preset=EARLY)
        assert (done.iteration, done.walks_well) == (4, True)
    done = train(ROBOT, [HIDDEN], "failed", preset=replace(EARLY, iterations=3))
    assert (done.walks_well, done.shortcoming) == (False, "it falls")
    assert train(ROBOT, [HIDDEN], "short", preset=TINY, iterations=2).walks_well is None


def test_more_training_never_replaces_a_fit_policy_with_an_unfit_one(passes_at):
    passes_at(2, 7)
    train(ROBOT, [HIDDEN], "out", preset=EARLY)
    fit = load_policy("out").content
    done = train(ROBOT, [HIDDEN], "out", preset=EARLY, iterations=5)
    assert (done.iteration, done.kept_from, done.shortcoming) == (5, 2, None)
    assert load_policy("out").content == fit
    done = train(ROBOT, [HIDDEN], "out", preset=EARLY, iterations=7)
    assert (done.walks_well, done.kept_from, load_policy("out").metadata.training["iterations"]) == (True, None, 7)


def test_training_that_is_never_fit_delivers_the_policy_that_came_nearest(passes_at):
    passes_at(flat_only=2)
    done = train(ROBOT, [HIDDEN], "out", preset=replace(EARLY, iterations=5))
    assert (done.walks_well, done.kept_from, done.shortcoming) == (False, 2, "it is pushed over")
    assert load_policy("out").metadata.training["iterations"] == 2
