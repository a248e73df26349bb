"""`Collector`: runs the actor in one group of environments, for one rollout at a time."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pace.task import rewards
from pace.task.environment import Environment
from pace.train.agent import Agent, Observation, Rollout


class Collector:
    """Groups share nothing but the actor, which does not change meanwhile, so each can have a thread of its own."""

    def __init__(self, environment: Environment, device: str) -> None:
        self.environment, self._device = environment, device
        self.observation = self._observe()

    def collect(
        self, agent: Agent, noise: Tensor, weights: dict[str, float], upright: float
    ) -> tuple[Rollout, dict[str, float]]:
        """One step for each `(robots, joints)` of the exploration `noise`. A fall's reward is left at zero.

        Also returns the mean of each curve.
        """
        environment, seen, means, steps = self.environment, [self.observation], [], []
        for drawn in noise:
            with torch.no_grad():
                means.append(agent.decide(seen[-1]["actor"]))
            steps.append(environment.step((means[-1] + drawn).cpu().numpy().astype(float)))
            seen.append(self._observe())
        self.observation, mean = seen[-1], torch.stack(means)
        parts = {name: np.array([step.rewards[name] for step in steps]) for name in steps[0].rewards}
        terminated, truncated, velocity_error, yaw_error = (
            np.array([getattr(step, name) for step in steps])
            for name in ("terminated", "truncated", "velocity_error", "yaw_error")
        )
        reward = (rewards.total(parts, weights) + upright) * ~terminated
        observations = {name: torch.stack([observed[name] for observed in seen]) for name in self.observation}
        curves = {f"reward/{name}": part for name, part in (parts | {"total": reward}).items()} | {
            "tracking/velocity_error": velocity_error,
            "tracking/yaw_error": yaw_error,
            "tracking/falls_per_second": terminated / environment.batch.period,
        }
        rollout = Rollout(observations, mean, mean + noise, *map(self._tensor, (reward, terminated, truncated)))
        return rollout, {name: float(curve.mean()) for name, curve in curves.items()}

    def get_state(self) -> dict[str, Any]:
        """The keys are part of the checkpoint's format."""
        world = {name: torch.tensor(array) for name, array in self.environment.get_state().items()}
        return {"world": world, "random": self.environment.random.bit_generator.state, "observation": self.observation}

    def set_state(self, state: dict[str, Any]) -> None:
        self.observation = {name: tensor.to(self._device) for name, tensor in state["observation"].items()}
        self.environment.set_state({name: tensor.numpy() for name, tensor in state["world"].items()})
        self.environment.random.bit_generator.state = state["random"]

    def _observe(self) -> Observation:
        return dict(zip(("actor", "critic"), map(self._tensor, self.environment.observe()), strict=True))

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(np.asarray(array, dtype=np.float32)).to(self._device)


def joined(rollouts: Sequence[Rollout]) -> Rollout:
    """Of all groups, side by side."""
    observations = {
        name: torch.cat([rollout.observations[name] for rollout in rollouts], 1) for name in rollouts[0].observations
    }
    others = (torch.cat([getattr(rollout, field.name) for rollout in rollouts], 1) for field in fields(Rollout)[1:])
    return Rollout(observations, *others)
