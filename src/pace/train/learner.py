"""rsl-rl's PPO on the walking task, one iteration at a time."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from pace.train import rewards
from pace.train.conditions import Setup
from pace.train.environment import Environment
from pace.train.mirror import Mirror, mirrors
from pace.train.presets import Preset

SMOOTHING = 0.1  # the weight of one iteration in the running velocity error
LATEST_PENALTIES = 400  # iterations after which they rise, however the robot tracks


class Learner:
    def __init__(
        self, setup: Setup, preset: Preset, rough: bool, linear_velocity: bool, seed: int, threads: int
    ) -> None:
        # With more, torch runs many times slower whenever another process is busy.
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.preset, self.device = preset, "cuda" if torch.cuda.is_available() else "cpu"
        self._rough = rough
        self._make = partial(Environment, setup, preset, linear_velocity=linear_velocity, seed=seed, threads=threads)
        self.iteration, self.penalised, self.velocity_error = 0, 0, 1.0
        self.environment = self._make(self.on_terrain)
        self.observation = self._observe()
        self._energy_weight = rewards.energy_weight_for(self.environment.scene.mass, preset.energy_weight)
        self.ppo = self._build()

    @property
    def on_terrain(self) -> bool:
        return self._rough and self.penalised >= self.preset.flat_iterations

    def enter_stage(self) -> None:
        if self.on_terrain and not self.environment.scene.terrain:
            self.environment = self._make(True)
            self.observation = self._observe()

    def iterate(self) -> dict[str, float]:
        """Collect, then learn. Returns the curves' values."""
        self.enter_stage()
        preset, ppo = self.preset, self.ppo
        ready = self.velocity_error < preset.penalty_gate or self.iteration >= LATEST_PENALTIES
        self.penalised += bool(self.penalised or ready)
        penalties = rewards.penalty_share(self.penalised, preset.penalty_half_life)
        ppo.gamma = preset.gamma[0] + penalties * (preset.gamma[1] - preset.gamma[0])
        ppo.entropy_coef = rewards.entropy_coefficient(self.penalised, preset.entropy_centre, *preset.entropy)
        with torch.no_grad():
            curves = self._collect(penalties)
            ppo.compute_returns(self.observation)
        losses, stats = ppo.update()
        self.iteration += 1
        self.velocity_error += SMOOTHING * (curves["tracking/velocity_error"] - self.velocity_error)
        return curves | {
            **{f"loss/{name}": value for name, value in losses.items()},
            "schedule/penalties": penalties,
            "schedule/entropy": ppo.entropy_coef,
            "schedule/learning_rate": ppo.learning_rate,
            "schedule/noise": stats["Model/mean_policy_std"],
            "schedule/terrain_level": float(self.environment.level[self.environment.kind > 0].mean()),
        }

    def _collect(self, penalties: float) -> dict[str, float]:
        sums: defaultdict[str, float] = defaultdict(float)
        for _ in range(self.preset.steps):
            step = self.environment.step(self.ppo.act(self.observation).cpu().numpy().astype(float))
            reward = rewards.total(step.rewards, penalties, self._energy_weight, self.preset.touchdown_weight)
            reward -= self.preset.fall_cost * step.fell
            self.observation = self._observe()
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

    def _observe(self) -> Any:
        actor, critic = map(self._tensor, self.environment.observe())
        return TensorDict({"actor": actor, "critic": critic}, batch_size=[len(actor)])

    def _build(self) -> Any:
        preset, observation, joints = self.preset, self.observation, len(self.environment.spec.posture)
        groups, shape = (
            {"actor": ["actor"], "critic": ["critic"]},
            {"hidden_dims": preset.hidden, "obs_normalization": True},
        )
        noise = {"class_name": "GaussianDistribution", "init_std": preset.initial_std, "std_type": "log"}
        images = mirrors(self.environment.scene, self.environment.spec.layout, preset.scan[:2])
        doubling = {"env": None, "data_augmentation_func": self._doubler(images or {}), "use_data_augmentation": True}
        ppo = PPO(
            MLPModel(observation, groups, "actor", joints, distribution_cfg=noise, **shape),
            MLPModel(observation, groups, "critic", 1, **shape),
            RolloutStorage("rl", preset.environments, preset.steps, observation, [joints], self.device),
            num_learning_epochs=preset.epochs,
            num_mini_batches=preset.minibatches,
            lam=preset.lam,
            desired_kl=preset.kl,
            device=self.device,
            symmetry_cfg=doubling if images else None,
        )
        if images:  # rsl-rl would spend a seventh of the update on a mirror loss that it only logs
            ppo.symmetry.compute_loss = lambda *_: torch.zeros(())
        return ppo

    def _doubler(self, images: dict[str, Mirror]) -> Any:
        """rsl-rl's hook, which follows a batch with its mirror image."""
        matrices = {
            name: self._tensor(np.eye(len(each.sign))[:, each.source] * each.sign) for name, each in images.items()
        }

        def doubled(name: str, values: torch.Tensor) -> torch.Tensor:
            return torch.cat([values, values @ matrices[name]])

        def double(env: None, obs: Any, actions: torch.Tensor | None) -> tuple[Any, torch.Tensor | None]:
            if obs is not None:
                obs = TensorDict({name: doubled(name, each) for name, each in obs.items()}, batch_size=[2 * len(obs)])
            return obs, None if actions is None else doubled("action", actions)

        return double
