"""PPO's update, on rsl-rl's networks and rollout. The actor and the critic learn side by side, on a thread each."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence

LEARNING_RATES = (1e-5, 1e-2)
RATE_STEP = 1.5


@dataclass(frozen=True)
class _Minibatch:
    """The samples, and then their mirror images. `before` is of the samples alone."""

    actor: Tensor  # normalised observations
    critic: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value: Tensor
    returns: Tensor
    before: Normal


def update(ppo: Any, mirrors: dict[str, Tensor], helper: Executor | None, actor_too: bool = True) -> dict[str, float]:
    """Learns from the rollout, and clears it. Returns the mean losses. The result does not depend on `helper`."""
    batches, losses = _minibatches(ppo, mirrors), []
    for batch in batches * ppo.num_learning_epochs:
        ppo.optimizer.zero_grad()
        value: Future[float] | None = helper.submit(_critic_gradient, ppo, batch) if helper else None
        surrogate, entropy, change = _actor_gradient(ppo, batch) if actor_too else (0.0, 0.0, ppo.desired_kl)
        losses.append((value.result() if value else _critic_gradient(ppo, batch), surrogate, entropy))
        if change > 2 * ppo.desired_kl:
            ppo.learning_rate = max(LEARNING_RATES[0], ppo.learning_rate / RATE_STEP)
        elif 0 < change < ppo.desired_kl / 2:
            ppo.learning_rate = min(LEARNING_RATES[1], ppo.learning_rate * RATE_STEP)
        ppo.optimizer.param_groups[0]["lr"] = ppo.learning_rate
        ppo.optimizer.step()
    seen = ppo.storage.observations.flatten(0, 1)
    ppo.actor.update_normalization(seen)
    ppo.critic.update_normalization(seen)
    ppo.storage.clear()
    return dict(zip(("value", "surrogate", "entropy"), torch.tensor(losses).mean(0).tolist(), strict=True))


def _minibatches(ppo: Any, mirrors: dict[str, Tensor]) -> list[_Minibatch]:
    """Every epoch goes through the same ones, so they are mirrored and normalised once."""

    def doubled(values: Tensor, name: str = "") -> Tensor:
        return torch.cat([values, values @ mirrors[name] if name else values]) if mirrors else values

    return [
        _Minibatch(
            ppo.actor.obs_normalizer(doubled(each.observations["actor"], "actor")),
            ppo.critic.obs_normalizer(doubled(each.observations["critic"], "critic")),
            doubled(each.actions, "action"),
            doubled(each.old_actions_log_prob[:, 0]),
            doubled(each.advantages[:, 0]),
            doubled(each.values[:, 0]),
            doubled(each.returns[:, 0]),
            Normal(*each.old_distribution_params),
        )
        for each in ppo.storage.mini_batch_generator(ppo.num_mini_batches, 1)
    ]


def _actor_gradient(ppo: Any, batch: _Minibatch) -> tuple[float, float, float]:
    """Returns the surrogate loss, the entropy's loss, and the divergence from the policy that acted."""
    mean, std = ppo.actor.mlp(batch.actor), ppo.actor.distribution.log_std_param.exp()
    ratio = (Normal(mean, std).log_prob(batch.action).sum(1) - batch.log_probability).exp()
    bounded = ratio.clamp(1 - ppo.clip_param, 1 + ppo.clip_param)
    surrogate = -torch.min(batch.advantage * ratio, batch.advantage * bounded).mean()
    entropy = -Normal(0.0, std).entropy().sum()
    (surrogate + ppo.entropy_coef * entropy).backward()
    torch.nn.utils.clip_grad_norm_(ppo.actor.parameters(), ppo.max_grad_norm)
    now = Normal(mean.detach()[: len(batch.before.loc)], std.detach())
    return surrogate.item(), entropy.item(), kl_divergence(batch.before, now).sum(1).mean().item()


def _critic_gradient(ppo: Any, batch: _Minibatch) -> float:
    value = ppo.critic.mlp(batch.critic)[:, 0]
    bounded = batch.value + (value - batch.value).clamp(-ppo.clip_param, ppo.clip_param)
    loss = torch.max((value - batch.returns).square(), (bounded - batch.returns).square()).mean()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(ppo.critic.parameters(), ppo.max_grad_norm)
    return float(loss.item())
