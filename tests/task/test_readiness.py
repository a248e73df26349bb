"""Whether a policy is fit to deploy."""

from dataclasses import replace

import numpy as np
import pytest

from pace.policy import Policy, load_policy
from pace.task import readiness
from support.training import ROBOT


def on_flat_ground(policy):
    return readiness._on_flat_ground(policy, ROBOT, np.random.default_rng(0))


def changed(**entries):
    policy = load_policy()
    return replace(policy, metadata=policy.metadata.model_copy(update=entries))


def test_bundled_policy_is_fit_to_deploy():
    assert readiness.assess(load_policy(), ROBOT) == (4, None)


def test_policy_that_trips_a_guard_is_not():
    limits = load_policy().metadata.limits | {"velocity_limit": [5.0] * 12}
    assert "guard 'speed'" in on_flat_ground(changed(limits=limits))


def test_policy_that_cannot_reach_its_commands_is_not():
    assert " error is " in on_flat_ground(changed(action_scale=[0.0] * 12))


def test_policy_that_walks_on_at_a_command_of_zero_is_not(monkeypatch):
    decide, forward = Policy.decide, 9  # the place of the command's vx in the observation

    def restless(policy, observation, memory):
        observation[~observation[:, forward : forward + 3].any(axis=1), forward] = 0.3
        return decide(policy, observation, memory)

    monkeypatch.setattr(Policy, "decide", restless)
    assert "at a command of zero" in on_flat_ground(load_policy())


def test_policy_that_topples_only_after_a_while_fails_its_long_walk(monkeypatch):
    decide, steps = Policy.decide, iter(range(10_000))
    monkeypatch.setattr(readiness, "WANDERERS", 4)
    monkeypatch.setattr(Policy, "decide", lambda *given: decide(*given) + 9 * (next(steps) > 400))
    assert "on a long walk it " in readiness._on_a_long_walk(load_policy(), ROBOT, np.random.default_rng(0))


@pytest.mark.parametrize(("constant", "value", "words"), [("PUSH", 4.0, "a push of"), ("STEP", 0.9, "a step of")])
def test_push_or_step_beyond_the_policy_fails_it(monkeypatch, constant, value, words):
    monkeypatch.setattr(readiness, constant, value)
    monkeypatch.setattr(readiness, "TRIALS", 4)
    trial = readiness._when_pushed if constant == "PUSH" else readiness._at_a_step
    assert words in trial(load_policy(), ROBOT, np.random.default_rng(0))
