"""A training that starts from a policy."""

import copy

import pytest
import torch

from pace.errors import InputError
from pace.evaluate import play
from pace.policy import load_policy
from pace.policy.policy import DEMO_POLICY
from pace.robot import load_robot
from pace.train import train
from pace.train.update import Schedule, update_new_critic
from support.training import HIDDEN, adapting


def test_new_critic_learns_what_a_steady_reward_is_worth_and_leaves_the_actor_alone():
    learner = adapting()
    actor, rate = copy.deepcopy(learner.agent.actor.state_dict()), learner.agent.learning_rate
    for _ in range(learner.preset.critic_first):
        with torch.no_grad():
            rollout, _ = learner._collect({"tracking": 1.0})
        rollout.reward[:], rollout.terminated[:] = 0.4, 0
        update_new_critic(learner.agent, rollout, learner.preset, Schedule(gamma=0.97, lam=1.0, entropy=0.0, kl=0.01))
    assert learner.agent.judge(rollout, 0.97, 1.0)[0].mean().item() == pytest.approx(0.4 / (1 - 0.97), rel=0.05)
    torch.testing.assert_close(learner.agent.actor.state_dict(), actor, atol=0, rtol=0)
    assert (learner.agent.learning_rate, learner.penalties) == (rate, 0.5)


def test_adapted_policy_starts_as_the_old_one_and_belongs_to_the_new_fit(pace, leg):
    delay = HIDDEN.parameters["delay"].model_copy(update={"value": 0.009})
    (worn := HIDDEN.model_copy(update={"parameters": HIDDEN.parameters | {"delay": delay}})).save("worn.json")
    adapt = ["train", "--start-from", DEMO_POLICY, "--dynamics", "worn.json", "--iterations", 1]
    assert pace(*adapt, "--out", "out").status == 0
    old, new = load_policy(), load_policy("out")
    assert (new.metadata.dynamics_sha256, new.metadata.training["started_from"]) == (worn.sha256(), old.sha256)
    assert new.metadata.action_scale == old.metadata.action_scale
    assert play(new).scores["velocity"] == pytest.approx(play(old, worn).scores["velocity"], abs=0.02)
    pace(*adapt, "--out", "other", "--history", 2).refused("--start-from", "--history")
    with pytest.raises(InputError, match="other joints"):
        train(load_robot(leg.model), [], "other", start_from=old)
