"""PPO on the walking task, one iteration at a time."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pace.policy.interface import Interface
from pace.task import rewards
from pace.task.config import Setup
from pace.task.environment import Environment
from pace.task.mirror import mirrors
from pace.task.presets import Preset
from pace.task.scales import Scales
from pace.train.agent import Agent, Observation, Rollout
from pace.train.update import Schedule, update, update_new_critic

SMOOTHING = 0.1  # the weight of one iteration in the running velocity error
QUIET_NOISE = 0.12


class Learner:
    def __init__(
        self, setup: Setup, preset: Preset, scales: Scales, interface: Interface, rough: bool, seed: int, threads: int
    ) -> None:
        # With more, torch runs many times slower whenever another process is busy.
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.preset, self.scales, self.device = preset, scales, "cuda" if torch.cuda.is_available() else "cpu"
        self._rough = rough
        self._helper = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) if threads > 1 else None
        self.setup = setup
        self.make_environment = partial(
            Environment, preset=preset, scales=scales, interface=interface, seed=seed, threads=threads
        )
        self.iteration, self.penalised, self.velocity_error = 0, 0, 1.0
        self.environment = self.make_environment(setup, rough=self.on_terrain)
        self.observation = self.observe(self.environment)
        images = mirrors(self.environment.scene, self.environment.interface, preset.scan[:2]) or {}
        self._mirrors = {
            name: self._tensor(np.eye(len(image.sign))[:, image.source] * image.sign) for name, image in images.items()
        }
        self.agent = Agent(self.observation, len(self.environment.interface.acting), preset, self.device)

    @property
    def on_terrain(self) -> bool:
        return self._rough and self.penalised >= self.preset.flat_iterations

    @property
    def penalties(self) -> float:
        """κ: the share of them that applies.

        An adapted policy starts again from a half, since a young critic sees what slowing down saves, and not its cost.
        """
        half_life = self.preset.penalty_half_life
        return rewards.penalty_share(min(self.penalised, self.iteration + round(half_life)), half_life)

    def enter_stage(self) -> None:
        if self.on_terrain and not self.environment.scene.terrain:
            self.environment = self.make_environment(self.setup, rough=True)
            self.observation = self.observe(self.environment)

    def iterate(self) -> dict[str, float]:
        """Collect, then learn. Returns the curves' values."""
        self.enter_stage()
        if self.preset.quiet_from and self.iteration >= self.preset.quiet_from:
            self.agent.log_noise.data.clamp_(max=np.log(QUIET_NOISE))
        weights, schedule = self._advance_schedules()
        with torch.no_grad():
            rollout, curves = self._collect(weights)
        if self.iteration < self.preset.critic_first:
            losses = update_new_critic(self.agent, rollout, self.preset, schedule)
        else:
            losses = update(self.agent, rollout, self.preset, schedule, self._mirrors, self._helper)
        self.iteration += 1
        self.velocity_error += SMOOTHING * (curves["tracking/velocity_error"] - self.velocity_error)
        curriculum = self.environment.curriculum
        return curves | {
            **{f"loss/{name}": value for name, value in losses.items()},
            "schedule/penalties": self.penalties,
            "schedule/entropy": schedule.entropy,
            "schedule/learning_rate": self.agent.learning_rate,
            "schedule/noise": self.agent.log_noise.exp().mean().item(),
            "schedule/terrain_level": float(curriculum.level @ (curriculum.kind > 0))
            / max((curriculum.kind > 0).sum(), 1),
            "schedule/top_speed": curriculum.top_speed,
        }

    def observe(self, environment: Environment) -> Observation:
        return dict(zip(("actor", "critic"), map(self._tensor, environment.observe()), strict=True))

    def _advance_schedules(self) -> tuple[dict[str, float], Schedule]:
        """The penalties rise only while the robot follows its commands. Returns each reward's weight too."""
        preset, scales = self.preset, self.scales

        def blended(first: float, last: float) -> float:
            return first + self.penalties * (last - first)

        biped = len(self.environment.scene.feet) == 2
        reach = 1 if biped else blended(1, preset.reach)  # it only slows a biped's learning
        self.penalised += self.velocity_error < preset.penalty_gate * max(scales.size, 1) ** 0.5 * blended(
            1, preset.reach
        )
        gamma, lam = (factor ** (1 / scales.size) for factor in (blended(*preset.gamma), preset.lam))
        entropy = rewards.entropy_coefficient(self.penalised, preset.entropy_centre, *preset.entropy)
        self.environment.width = preset.tracking_width * blended(max(scales.size, 1) ** 2, 1)
        self.environment.curriculum.reach = reach
        weights = {reward.name: reward.weight_at(self.penalties) for reward in self.environment.rewards}
        return weights, Schedule(gamma, lam, entropy)

    def _collect(self, weights: dict[str, float]) -> tuple[Rollout, dict[str, float]]:
        """And the mean of each curve."""
        noise, seen, actions, outcomes, logged = self.agent.log_noise.exp(), [self.observation], [], [], []
        for _ in range(self.preset.steps):
            mean = self.agent.decide(self.observation["actor"])
            actions.append((mean, action := mean + noise * torch.randn_like(mean)))
            step = self.environment.step(action.cpu().numpy().astype(float))
            reward = rewards.total(step.rewards, weights, self.preset.upright_reward)
            reward[step.terminated] = -self.preset.fall_cost
            self.observation = self.observe(self.environment)
            seen.append(self.observation)
            outcomes.append((reward, step.terminated, step.truncated))
            logged.append(
                {f"reward/{name}": value for name, value in (step.rewards | {"total": reward}).items()}
                | {"tracking/velocity_error": step.velocity_error, "tracking/yaw_error": step.yaw_error}
                | {"tracking/falls_per_second": step.terminated / self.environment.batch.period}
            )
        rollout = Rollout(
            {name: torch.stack([observed[name] for observed in seen]) for name in self.observation},
            *map(torch.stack, zip(*actions, strict=True)),
            *self._tensor(outcomes).unbind(1),
        )
        return rollout, {name: float(np.mean([curves[name] for curves in logged])) for name in logged[0]}

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(np.asarray(array, dtype=np.float32)).to(self.device)
