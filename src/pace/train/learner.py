"""PPO on the walking task, one iteration at a time."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from pace.policy.interface import Interface
from pace.train import rewards
from pace.train.conditions import Setup
from pace.train.environment import Environment
from pace.train.mirror import mirrors
from pace.train.presets import Preset
from pace.train.task import Scales
from pace.train.update import update

SMOOTHING = 0.1  # the weight of one iteration in the running velocity error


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
        images = mirrors(self.environment.scene, self.environment.spec.interface, preset.scan[:2]) or {}
        self._mirrors = {
            name: self._tensor(np.eye(len(each.sign))[:, each.source] * each.sign) for name, each in images.items()
        }
        self.ppo = self._build()

    @property
    def on_terrain(self) -> bool:
        return self._rough and self.penalised >= self.preset.flat_iterations

    @property
    def penalties(self) -> float:
        """κ: the share of them that applies."""
        return rewards.penalty_share(self.penalised, self.preset.penalty_half_life)

    def enter_stage(self) -> None:
        if self.on_terrain and not self.environment.scene.terrain:
            self.environment = self.make_environment(self.setup, rough=True)
            self.observation = self.observe(self.environment)

    def iterate(self) -> dict[str, float]:
        """Collect, then learn. Returns the curves' values."""
        self.enter_stage()
        ppo, weights = self.ppo, self._advance_schedules()
        with torch.no_grad():
            curves = self._collect(weights)
            ppo.compute_returns(self.observation)
        losses = update(ppo, self._mirrors, self._helper, self.iteration >= self.preset.critic_first)
        self.iteration += 1
        self.velocity_error += SMOOTHING * (curves["tracking/velocity_error"] - self.velocity_error)
        return curves | {
            **{f"loss/{name}": value for name, value in losses.items()},
            "schedule/penalties": self.penalties,
            "schedule/entropy": ppo.entropy_coef,
            "schedule/learning_rate": ppo.learning_rate,
            "schedule/noise": ppo.actor.distribution.log_std_param.exp().mean().item(),
            "schedule/terrain_level": float(self.environment.level[self.environment.kind > 0].mean()),
        }

    def observe(self, environment: Environment) -> Any:
        actor, critic = map(self._tensor, environment.observe())
        return TensorDict({"actor": actor, "critic": critic}, batch_size=[len(actor)])

    def _advance_schedules(self) -> dict[str, float]:
        """The penalties rise only while the robot follows its commands. Returns each reward's weight."""
        preset, scales, ppo = self.preset, self.scales, self.ppo
        self.penalised += self.velocity_error < preset.penalty_gate * max(scales.size, 1) ** 0.5

        def blended(first: float, last: float) -> float:
            return first + self.penalties * (last - first)

        ppo.gamma, ppo.lam = (each ** (1 / scales.size) for each in (blended(*preset.gamma), preset.lam))
        ppo.entropy_coef = rewards.entropy_coefficient(self.penalised, preset.entropy_centre, *preset.entropy)
        self.environment.width = preset.tracking_width * blended(max(scales.size, 1) ** 2, 1)
        return {
            "tracking": rewards.TRACKING_WEIGHT,
            "energy": -blended(0, scales.energy_weight),
            "touchdown": -blended(0, scales.touchdown_weight),
            "collision": -blended(*preset.collision_weight),
            "stepping": blended(preset.hint_weight, 0),
        }

    def _collect(self, weights: dict[str, float]) -> dict[str, float]:
        sums: defaultdict[str, float] = defaultdict(float)
        for _ in range(self.preset.steps):
            step = self.environment.step(self.ppo.act(self.observation).cpu().numpy().astype(float))
            reward = rewards.total(step.rewards, weights, self.preset.upright_reward)
            reward[step.fell] = -self.preset.fall_cost
            self.observation = self.observe(self.environment)
            ended, cut = self._tensor(step.fell | step.cut), self._tensor(step.cut)
            self.ppo.process_env_step(self.observation, self._tensor(reward), ended, {"time_outs": cut})
            logged = {f"reward/{name}": value for name, value in (step.rewards | {"total": reward}).items()}
            logged |= {"tracking/velocity_error": step.velocity_error, "tracking/yaw_error": step.yaw_error}
            for name, value in (
                logged | {"tracking/falls_per_second": step.fell / self.environment.batch.period}
            ).items():
                sums[name] += float(value.mean()) / self.preset.steps
        return dict(sums)

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.from_numpy(np.asarray(array, dtype=np.float32)).to(self.device)

    def _build(self) -> Any:
        preset, observation, joints = self.preset, self.observation, len(self.environment.spec.interface.acting)
        groups, shape = (
            {"actor": ["actor"], "critic": ["critic"]},
            {"hidden_dims": preset.hidden, "obs_normalization": True},
        )
        noise = {"class_name": "GaussianDistribution", "init_std": preset.initial_std, "std_type": "log"}
        return PPO(
            MLPModel(observation, groups, "actor", joints, distribution_cfg=noise, **shape),
            MLPModel(observation, groups, "critic", 1, **shape),
            RolloutStorage("rl", preset.environments, preset.steps, observation, [joints], self.device),
            num_learning_epochs=preset.epochs,
            num_mini_batches=preset.minibatches,
            desired_kl=preset.kl,
            device=self.device,
        )
