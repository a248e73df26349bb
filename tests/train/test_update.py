"""The update against rsl-rl's own, with its mirror augmentation."""

import copy
from dataclasses import replace

import pytest
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.extensions import Symmetry
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from pace.train.learner import Learner
from pace.train.soap import Soap
from pace.train.update import Schedule, _minibatches, update
from support.training import TINY, parts, setup

SCHEDULE = Schedule(gamma=0.95, lam=0.9, entropy=0.01, kl=0.04)


def collected(preset, threads=1):
    """With falls and cut episodes in it."""
    learner = Learner(*parts(setup(), preset), False, 0, threads)
    learner.iterate()
    learner.agent.optimizer.state.clear()
    with torch.no_grad():
        torch.manual_seed(2)
        rollout, _ = learner._collect({"tracking": 1.0})
    rollout.terminated[2, 1], rollout.truncated[2, 1], rollout.truncated[4, 3], rollout.truncated[-1, 5] = 1, 0, 1, 1
    return learner, rollout


def rsl_rl_after(rollout, agent, mirrors):
    """It draws the same noise, and so takes the same actions."""

    def double(env, obs, actions):
        if obs is not None:
            obs = TensorDict({k: torch.cat([v, v @ mirrors[k]]) for k, v in obs.items()}, batch_size=[2 * len(obs)])
        return obs, None if actions is None else torch.cat([actions, actions @ mirrors["action"]])

    seen, device = TensorDict(rollout.observations, batch_size=[9, 8]), str(rollout.action.device)
    ppo = PPO(
        *copy.deepcopy((agent.actor, agent.critic)),
        RolloutStorage("rl", 8, 8, seen[0], [12], device),
        TINY.epochs,
        TINY.minibatches,
        gamma=0.95,
        lam=0.9,
        entropy_coef=0.01,
        learning_rate=agent.learning_rate,
        desired_kl=SCHEDULE.kl,
        device=device,
    )
    ppo.symmetry = Symmetry(env=None, data_augmentation_func=double, use_data_augmentation=True)
    torch.manual_seed(2)
    with torch.no_grad():
        for at, (reward, fell, cut) in enumerate(
            zip(rollout.reward, rollout.terminated, rollout.truncated, strict=True)
        ):
            torch.testing.assert_close(ppo.act(seen[at]), rollout.action[at])
            ppo.process_env_step(seen[at + 1], reward, fell + cut, {"time_outs": cut})
        ppo.compute_returns(seen[-1])
    return ppo


@pytest.mark.parametrize("threads", [1, 2])
def test_update_gives_the_weights_that_rsl_rl_gives(threads):
    learner, rollout = collected(
        replace(TINY, mirrored="too", optimizer="adam", mixed_precision=False, centred_rewards=False), threads
    )
    ours, before = learner.agent, learner.agent.actor.mlp[0].weight.clone()
    theirs = rsl_rl_after(rollout, ours, learner._mirrors)
    torch.manual_seed(1)
    update(ours, rollout, learner.preset, SCHEDULE, learner._mirrors, learner._pool)
    torch.manual_seed(1)
    theirs.update()
    assert ours.learning_rate == theirs.learning_rate
    assert (ours.actor.mlp[0].weight - before).abs().max() > 1e-3
    for network in ("actor", "critic"):
        got, expected = (getattr(each, network).state_dict() for each in (ours, theirs))
        torch.testing.assert_close(got, expected, atol=2e-5, rtol=0)


def test_two_epochs_take_each_sample_once_and_its_mirror_image_once():
    learner, rollout = collected(TINY)
    batches = _minibatches(learner.agent, rollout, TINY, SCHEDULE, learner._mirrors)
    actions = rollout.action.flatten(0, 1)
    expected = torch.cat([actions, actions @ learner._mirrors["action"]])
    assert [len(each.action) for each in batches] == [16] * 8
    assert sorted(torch.cat([each.action for each in batches]).tolist()) == sorted(expected.tolist())


def test_soap_evens_out_gradients_whose_entries_are_correlated():
    """Their covariance has sizes from 1 to 1e-4 along random axes. Adam scales each entry, which leaves that spread."""
    torch.manual_seed(0)
    mixing = torch.logspace(0, -2, 6)[:, None] * torch.linalg.qr(torch.randn(6, 6))[0]
    weight = torch.zeros(8, 6, requires_grad=True)
    optimizer, directions = Soap([weight], 0.01), []
    for _ in range(1400):
        weight.grad = torch.randn(8, 6) @ mixing
        optimizer.precondition([weight])
        directions.append(weight.grad)
    variances = torch.linalg.eigvalsh(torch.cat(directions[1000:]).T.cov())
    # A running mean with β = 0.9 leaves (1 - β) / (1 + β) of the variance of white noise.
    assert variances.tolist() == pytest.approx([0.1 / 1.9] * 6, rel=0.4)


def test_mixed_precision_changes_the_actions_by_far_less_than_their_noise():
    learner, rollout = collected(TINY)
    agent = learner.agent
    agent._in_bfloat16 = True
    seen = rollout.observations["actor"][0]
    change = (agent.forward(agent.actor, agent.actor.obs_normalizer(seen)) - agent.decide(seen)).abs().max()
    assert 0 < change < 0.01 * TINY.final_std
