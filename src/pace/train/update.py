"""PPO's update. The actor and the critic learn side by side, on a thread each."""

import math
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import cycle, islice

import torch
from torch import Tensor

from pace.task.presets import Preset
from pace.train.agent import Agent, Rollout

LEARNING_RATES = (1e-5, 1e-2)
RATE_STEP = 1.5
NEW_CRITIC_RATE = 3e-3
CLIP = 0.2  # of the change in an action's probability, and in a value
UNIT_ENTROPY = math.log(2 * math.pi * math.e) / 2  # of a standard normal


@dataclass(frozen=True)
class Schedule:
    """What changes from one iteration to the next."""

    gamma: float
    lam: float
    entropy: float  # its weight
    kl: float


@dataclass(frozen=True)
class _Minibatch:
    """Samples, and then mirror images. `mean` is of the samples alone."""

    actor: Tensor  # normalised observations
    critic: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value: Tensor
    returns: Tensor
    mean: Tensor


def update(
    agent: Agent,
    rollout: Rollout,
    preset: Preset,
    schedule: Schedule,
    mirrors: dict[str, Tensor],
    helper: Executor | None,
) -> dict[str, float]:
    """Learns from the rollout, and returns the mean losses. The result does not depend on `helper`."""
    with torch.no_grad():
        batches, log_noise = _minibatches(agent, rollout, preset, schedule, mirrors), agent.log_noise.clone()
    losses, clip = [], math.inf if preset.centred_rewards else CLIP
    for batch in islice(cycle(batches), preset.epochs * preset.minibatches):
        agent.optimizer.zero_grad()
        value: Future[float] | None = helper.submit(_critic_gradient, agent, batch, clip) if helper else None
        surrogate, entropy, change = _actor_gradient(agent, batch, log_noise, schedule.entropy)
        losses.append((value.result() if value else _critic_gradient(agent, batch, clip), surrogate, entropy))
        if change > 2 * schedule.kl:
            agent.learning_rate = max(LEARNING_RATES[0], agent.learning_rate / RATE_STEP)
        elif 0 < change < schedule.kl / 2:
            agent.learning_rate = min(LEARNING_RATES[1], agent.learning_rate * RATE_STEP)
        agent.optimizer.step()
    for name, seen in rollout.observations.items():
        getattr(agent, name).obs_normalizer.update(seen[:-1].flatten(0, 1))
    return dict(zip(("value", "surrogate", "entropy"), torch.tensor(losses).mean(0).tolist(), strict=True))


def update_new_critic(agent: Agent, rollout: Rollout, preset: Preset, schedule: Schedule) -> dict[str, float]:
    """Teaches it what a walking policy is worth. That is far from its first guess, so no step is clipped."""
    critic, rate, losses = agent.critic, agent.learning_rate, []
    if not critic.obs_normalizer.count:
        critic.mlp[-1].bias.data[:] = rollout.reward.mean() / (1 - schedule.gamma)
    critic.obs_normalizer.update(rollout.observations["critic"][:-1].flatten(0, 1))
    with torch.no_grad():
        batches = _minibatches(agent, rollout, preset, schedule, {})
    agent.learning_rate = NEW_CRITIC_RATE
    for batch in batches * preset.epochs:
        agent.optimizer.zero_grad()
        losses.append(_critic_gradient(agent, batch, math.inf))
        agent.optimizer.step()
    agent.learning_rate = rate
    return {"value": sum(losses) / len(losses)}


def _minibatches(
    agent: Agent, rollout: Rollout, preset: Preset, schedule: Schedule, mirrors: dict[str, Tensor]
) -> list[_Minibatch]:
    """Those of one epoch, or of two where each sample is mirrored in every other one."""
    value, advantage = (estimate.flatten() for estimate in agent.judge(rollout, schedule.gamma, schedule.lam))
    seen = {name: observation[:-1].flatten(0, 1) for name, observation in rollout.observations.items()}
    action, mean = rollout.action.flatten(0, 1), rollout.mean.flatten(0, 1)
    normalised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    scalars = (_log_probability(action, mean, agent.log_noise), normalised, value, value + advantage)

    def minibatch(plain: Tensor, mirrored: Tensor) -> _Minibatch:
        def both(values: Tensor, name: str) -> Tensor:
            return torch.cat([values[plain], values[mirrored] @ mirrors[name]]) if len(mirrored) else values[plain]

        actor, critic = (getattr(agent, name).obs_normalizer(both(seen[name], name)) for name in ("actor", "critic"))
        chances, advantages, values, returns = (scalar[torch.cat([plain, mirrored])] for scalar in scalars)
        return _Minibatch(actor, critic, both(action, "action"), chances, advantages, values, returns, mean[plain])

    groups = torch.randperm(len(action), device=action.device).tensor_split(preset.minibatches)
    if not mirrors or preset.mirrored == "never":
        return [minibatch(group, group[:0]) for group in groups]
    if preset.mirrored == "too":
        return [minibatch(group, group) for group in groups]
    return [minibatch(group[first::2], group[1 - first :: 2]) for first in (0, 1) for group in groups]


def _log_probability(action: Tensor, mean: Tensor, log_noise: Tensor) -> Tensor:
    """But for a constant."""
    return -((action - mean) / log_noise.exp()).square().sum(1) / 2 - log_noise.sum()


def _actor_gradient(
    agent: Agent, batch: _Minibatch, log_noise_before: Tensor, entropy_weight: float
) -> tuple[float, float, float]:
    """Returns the surrogate loss, the entropy's loss, and the divergence from the policy that acted."""
    mean, log_noise = agent.forward(agent.actor, batch.actor), agent.log_noise
    ratio = (_log_probability(batch.action, mean, log_noise) - batch.log_probability).exp()
    surrogate = -torch.min(batch.advantage * ratio, batch.advantage * ratio.clamp(1 - CLIP, 1 + CLIP)).mean()
    entropy = -(log_noise + UNIT_ENTROPY).sum()
    (surrogate + entropy_weight * entropy).backward()
    agent.prepare_step(agent.actor)
    with torch.no_grad():
        spread = (mean[: len(batch.mean)] - batch.mean).square().mean(0) + (2 * log_noise_before).exp()
        divergence = (log_noise - log_noise_before + (spread / (2 * log_noise).exp() - 1) / 2).sum()
    return surrogate.item(), entropy.item(), divergence.item()


def _critic_gradient(agent: Agent, batch: _Minibatch, clip: float) -> float:
    value = agent.forward(agent.critic, batch.critic)[:, 0]
    bounded = batch.value + (value - batch.value).clamp(-clip, clip)
    loss = torch.max((value - batch.returns).square(), (bounded - batch.returns).square()).mean()
    loss.backward()
    agent.prepare_step(agent.critic)
    return float(loss.item())
