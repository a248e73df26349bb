"""PPO on the walking task, one iteration at a time."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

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
from pace.train.agent import Agent, Rollout
from pace.train.collector import Collector, joined
from pace.train.update import Schedule, update, update_new_critic

SMOOTHING = 0.1  # the weight of one iteration in the running velocity error and mean reward
FIRST_MAX_STD = 0.6  # of the exploration noise, in a preset that has a final one
AVERAGED_SHARE = 0.2  # of the iterations so far, the most that the running mean of the weights spans


class Learner:
    def __init__(
        self, setup: Setup, preset: Preset, scales: Scales, interface: Interface, rough: bool, seed: int, threads: int
    ) -> None:
        # With more, torch runs many times slower whenever another process is busy.
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.preset, self.scales, self.device = preset, scales, "cuda" if torch.cuda.is_available() else "cpu"
        self.setup, self.rough = setup, rough
        self._pool = (
            ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) if threads > 1 else None
        )
        one_group = replace(preset, environments=preset.environments // preset.groups)
        self._make_environment = partial(
            Environment, setup, one_group, scales, interface, seed=seed, threads=math.ceil(threads / preset.groups)
        )
        self.iteration, self.penalised, self.velocity_error, self.mean_reward = 0, 0, 1.0, 0.0
        self.collectors = self._make_collectors()
        unchanged = self.environment.curriculum.privileged().shape[1]
        images = mirrors(self.environment.scene, self.environment.interface, preset, unchanged) or {}
        self._mirrors = {
            name: torch.tensor(np.eye(len(image.sign))[:, image.source] * image.sign).to(self.device, torch.float32)
            for name, image in images.items()
        }
        self.agent = Agent(self.collectors[0].observation, len(self.environment.interface.acting), preset, self.device)

    @property
    def environment(self) -> Environment:
        """The first group's, which stands for all."""
        return self.collectors[0].environment

    @property
    def on_terrain(self) -> bool:
        return self.rough and self.penalised >= self.preset.flat_iterations * self.scales.flat_stretch

    @property
    def penalties(self) -> float:
        """κ: the share of them that applies.

        An adapted policy starts again from a half, since a young critic sees what slowing down saves, and not its cost.
        """
        half_life = self.preset.penalty_half_life
        return rewards.penalty_share(min(self.penalised, self.iteration + round(half_life)), half_life)

    @property
    def finish(self) -> float:
        """From 0 to 1, as the exploration and the last shaping rewards fade."""
        return rewards.finish_share(self.penalised, self.preset.finish_centre * self.scales.finish_stretch)

    def enter_stage(self) -> None:
        if self.on_terrain and not self.environment.scene.terrain:
            self.collectors = self._make_collectors()

    def iterate(self) -> dict[str, float]:
        """Collect, then learn. Returns the curves' values."""
        self.enter_stage()
        weights, schedule = self._advance_schedules()
        rollout, curves = self._collect(weights)
        self._price_falls(rollout, schedule.gamma)
        if self.iteration < self.preset.critic_first:
            losses = update_new_critic(self.agent, rollout, self.preset, schedule)
        else:
            losses = update(self.agent, rollout, self.preset, schedule, self._mirrors, self._pool)
        self.iteration += 1
        self.agent.average(1 / min(self.preset.averaging, max(AVERAGED_SHARE * self.iteration, 1)))
        self.velocity_error += SMOOTHING * (curves["tracking/velocity_error"] - self.velocity_error)
        curriculum = self.environment.curriculum
        return curves | {
            **{f"loss/{name}": value for name, value in losses.items()},
            "schedule/penalties": self.penalties,
            "schedule/finish": self.finish,
            "schedule/entropy": schedule.entropy,
            "schedule/learning_rate": self.agent.learning_rate,
            "schedule/noise": self.agent.log_noise.exp().mean().item(),
            "schedule/terrain_level": float(curriculum.level @ (curriculum.kind > 0))
            / max((curriculum.kind > 0).sum(), 1),
            "schedule/push": float(curriculum.push.mean()),
            "schedule/top_speed": curriculum.top_speed,
        }

    def _make_collectors(self) -> list[Collector]:
        groups = (self._make_environment(self.on_terrain, group=group) for group in range(self.preset.groups))
        return [Collector(environment, self.device) for environment in groups]

    def _advance_schedules(self) -> tuple[dict[str, float], Schedule]:
        """The penalties rise only while the robot follows its commands. Returns each reward's weight too."""
        preset, scales = self.preset, self.scales

        def blended(first: float, last: float) -> float:
            return rewards.blend(first, last, self.penalties)

        biped = len(self.environment.scene.feet) == 2
        reach = rewards.blend(1, preset.reach, self.finish if biped else self.penalties)  # earlier, it slows a biped
        gate = preset.penalty_gate * max(scales.size, 1) ** 0.5 * scales.error_scale[0] * blended(1, preset.reach)
        self.penalised += bool(self.velocity_error < gate)
        gamma, lam = (factor ** (1 / scales.size) for factor in (blended(*preset.gamma), preset.lam))
        width = preset.tracking_width * rewards.blend(max(scales.size, 1) ** 2, 1, self.finish)
        for collector in self.collectors:
            collector.environment.width, collector.environment.curriculum.reach = width, reach
            collector.environment.narrowest = blended(1, preset.narrowest)
        if preset.final_std:
            self.agent.log_noise.data.clamp_(max=np.log(rewards.blend(FIRST_MAX_STD, preset.final_std, self.finish)))
        weights = {reward.name: reward.weight_at(self.penalties, self.finish) for reward in self.environment.rewards}
        weights["stepping"] *= scales.encouragement
        entropy, kl = (rewards.blend(*ends, self.finish) for ends in (preset.entropy, preset.kl))
        return weights, Schedule(gamma, lam, scales.encouragement * entropy, kl)

    def _collect(self, weights: dict[str, float]) -> tuple[Rollout, dict[str, float]]:
        """And the mean of each curve."""
        std = self.agent.log_noise.detach().exp()
        shape = (self.preset.environments // self.preset.groups, len(std))
        noises = [
            std * torch.stack([torch.randn(shape, device=self.device) for _ in range(self.preset.steps)])
            for _ in self.collectors
        ]

        def collect(collector: Collector, noise: Tensor) -> tuple[Rollout, dict[str, float]]:
            return collector.collect(self.agent, noise, weights, self.preset.upright_reward)

        run = self._pool.map if self._pool and len(noises) > 1 else map
        rollouts, curves = zip(*run(collect, self.collectors, noises), strict=True)
        return joined(rollouts), {name: float(np.mean([own[name] for own in curves])) for name in curves[0]}

    def _price_falls(self, rollout: Rollout, gamma: float) -> None:
        """Gives each fall its reward. Centring lowers the value of every state alike, a fall's included."""
        going = 1 - rollout.terminated
        mean = float(rollout.reward.sum() / going.sum().clamp(min=1))
        self.mean_reward += max(SMOOTHING, 1 / (self.iteration + 1)) * (mean - self.mean_reward)
        centre = self.mean_reward * self.preset.centred_rewards
        fall = rewards.fall_reward(self.mean_reward, gamma, self.preset.fall_cost) - centre / (1 - gamma)
        rollout.reward.add_(rollout.terminated * fall - going * centre)
