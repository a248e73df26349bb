"""The actor and the critic, which are rsl-rl's networks, and what they make of a rollout."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch import Tensor

from pace.task.presets import Preset
from pace.train.soap import Soap

FIRST_LEARNING_RATE = 1e-3
CRITIC_RATE = 1e-3  # under SOAP, where the actor's rate falls too low for the critic to keep up
MAX_GRADIENT = 1.0
FIRST_ACTIONS = 0.1  # of torch's own first weights in the last layer, so that a new policy holds its posture
_SAVED = ("actor", "critic", "optimizer", "averaged")

Observation = dict[str, Tensor]  # for the "actor" and for the "critic"


@dataclass(frozen=True)
class Rollout:
    """Arrays are `(steps, robots, ...)`. The observations have one more step, which follows the last action."""

    observations: Observation
    mean: Tensor  # of the actions, before the exploration noise
    action: Tensor
    reward: Tensor
    terminated: Tensor  # 1 or 0
    truncated: Tensor


class Agent:
    def __init__(self, observation: Observation, joints: int, preset: Preset, device: str) -> None:
        example, groups = TensorDict(observation), {name: [name] for name in observation}
        shape = {"hidden_dims": preset.hidden, "obs_normalization": True}
        noise = {"class_name": "GaussianDistribution", "init_std": preset.initial_std, "std_type": "log"}
        self.actor = MLPModel(example, groups, "actor", joints, distribution_cfg=noise, **shape).to(device)
        self.critic = MLPModel(example, groups, "critic", 1, **shape).to(device)
        for network in (self.actor, self.critic):
            network.mlp[1].inplace = True  # the activation, whose gradient then needs no second exponential
        for parameter in self.actor.mlp[-1].parameters():
            parameter.data *= FIRST_ACTIONS
        if preset.optimizer == "soap":
            rates = [{"params": self.actor.parameters()}, {"params": self.critic.parameters(), "lr": CRITIC_RATE}]
            self.optimizer = Soap(rates, FIRST_LEARNING_RATE)
        else:
            weights = [*self.actor.parameters(), *self.critic.parameters()]
            self.optimizer = torch.optim.Adam(weights, FIRST_LEARNING_RATE, fused=True)
        self.averaged = copy.deepcopy(self.actor.mlp).requires_grad_(False)  # the actor's layers, as they are exported
        self._in_bfloat16 = preset.mixed_precision and _has_bfloat16(device)

    @property
    def learning_rate(self) -> float:
        return float(self.optimizer.param_groups[0]["lr"])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate

    @property
    def log_noise(self) -> Any:
        """Of the standard deviation of each joint's action."""
        return self.actor.distribution.log_std_param

    def decide(self, observation: Tensor) -> Any:
        """The action, with no exploration noise."""
        return self.actor.mlp(self.actor.obs_normalizer(observation))

    def forward(self, network: Any, normalised: Tensor) -> Any:
        """For an update. The last layer keeps full precision, since a step of learning is small beside it."""
        *hidden, last = network.mlp
        with torch.autocast(normalised.device.type, torch.bfloat16, self._in_bfloat16):
            for layer in hidden:
                normalised = layer(normalised)
        return last(normalised.float())

    def prepare_step(self, network: Any) -> None:
        """Between the network's gradient and the optimizer's step."""
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT, foreach=True)
        if isinstance(self.optimizer, Soap):
            self.optimizer.precondition(network.parameters())

    def average(self, share: float) -> None:
        """Each update is noisy, so the running mean of the actor's weights walks better than the latest do."""
        for mean, latest in zip(self.averaged.parameters(), self.actor.mlp.parameters(), strict=True):
            mean.lerp_(latest.detach(), share)

    def judge(self, rollout: Rollout, gamma: float, lam: float) -> tuple[Tensor, Tensor]:
        """Each step's value, and its generalised advantage. An episode that was cut goes on at its last value."""
        values = self.critic.mlp(self.critic.obs_normalizer(rollout.observations["critic"]))[..., 0]
        going = 1 - rollout.terminated - rollout.truncated
        advantage = rollout.reward + gamma * (rollout.truncated * values[:-1] + going * values[1:]) - values[:-1]
        for step in reversed(range(len(advantage) - 1)):
            advantage[step] += gamma * lam * going[step] * advantage[step + 1]
        return values[:-1], advantage

    def get_state(self) -> dict[str, Any]:
        """The keys are part of the checkpoint's format."""
        return {f"{name}_state_dict": getattr(self, name).state_dict() for name in _SAVED}

    def set_state(self, state: dict[str, Any]) -> None:
        for name in _SAVED:
            getattr(self, name).load_state_dict(state[f"{name}_state_dict"])


def _has_bfloat16(device: str) -> bool:
    """In hardware. Emulated, it is far slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
