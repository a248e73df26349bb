"""The update against rsl-rl's own, with its mirror augmentation."""

import copy

import pytest
import torch
from rsl_rl.extensions import Symmetry
from tensordict import TensorDict

from pace.train.learner import Learner
from pace.train.update import update
from support.training import TINY, parts, setup


@pytest.mark.parametrize("threads", [1, 2])
def test_update_gives_the_weights_that_rsl_rl_gives(threads):
    learner = Learner(*parts(setup(), TINY), False, 0, threads)
    learner.iterate()
    ours, mirrors = learner.ppo, learner._mirrors
    with torch.no_grad():
        learner._collect({"tracking": 1.0})
        ours.compute_returns(learner.observation)
    theirs, before = copy.deepcopy(ours), copy.deepcopy(ours.actor.mlp.state_dict())

    def double(env, obs, actions):
        if obs is not None:
            obs = TensorDict({k: torch.cat([v, v @ mirrors[k]]) for k, v in obs.items()}, batch_size=[2 * len(obs)])
        return obs, None if actions is None else torch.cat([actions, actions @ mirrors["action"]])

    theirs.symmetry = Symmetry(env=None, data_augmentation_func=double, use_data_augmentation=True)
    torch.manual_seed(1)
    update(ours, mirrors, learner._helper)
    torch.manual_seed(1)
    theirs.update()
    assert ours.learning_rate == theirs.learning_rate
    assert (ours.actor.mlp[0].weight - before["0.weight"]).abs().max() > 1e-3
    for network in ("actor", "critic"):
        got, expected = (getattr(each, network).state_dict() for each in (ours, theirs))
        torch.testing.assert_close(got, expected, atol=2e-5, rtol=0)
