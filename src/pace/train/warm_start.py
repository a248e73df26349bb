"""Starts a training from a policy that already walks, to adapt it to a new fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import torch

from pace.errors import InputError
from pace.policy import Policy
from pace.policy.interface import Interface, plain_interface
from pace.robot import Robot
from pace.task.presets import Preset
from pace.task.scales import Scales, with_clock
from pace.train.learner import Learner

NOISE, LEARNING_RATE, KL = 0.3, 1e-4, 0.01
CRITIC_FIRST = 15  # iterations; a policy file has no critic, and a fresh one would lead the actor astray
HALF_LIVES = 4  # of the penalties, that are taken to have passed where a policy does not say
SAMPLES_SEEN = 1_000_000  # by its normaliser, which new samples then hardly move


@dataclass(frozen=True)
class WarmStart:
    policy: Policy
    weights: dict[str, Any]  # by the names that `export` gives them

    @property
    def layers(self) -> int:
        return sum(name.startswith("weight_") for name in self.weights)

    def posed(self, robot: Robot) -> Robot:
        """In the posture that the network's inputs and outputs are measured from."""
        about = self.policy.metadata
        if list(robot.driven) != about.joints:
            raise InputError("`start_from` is a policy for other joints than this robot's; give its own robot and fit")
        posture = dict(zip(about.joints, about.default_posture, strict=True))
        joints = (replace(joint, posture=posture.get(joint.name, joint.posture)) for joint in robot.joints)
        return replace(robot, joints=tuple(joints))

    def settings(self, preset: Preset) -> Preset:
        hidden = tuple(len(self.weights[f"bias_{at}"]) for at in range(self.layers - 1))
        return replace(
            preset,
            hidden=hidden,
            critic_first=CRITIC_FIRST,
            initial_std=NOISE,
            kl=(KL, KL),
            lam=1.0,  # which leans least on the critic
            mirrored="never",  # or a lopsided gait is pulled toward the mean of the two, which is to stand still
        )

    def interface(self, asked: Interface, robot: Robot) -> Interface:
        own = with_clock(self.policy.metadata.full_interface, None)
        if asked not in (own, plain_interface(robot.driven)):
            raise InputError(
                "`start_from` keeps what its policy sees; drop `history`, `joints` and `linear_velocity=False`"
            )
        return own

    def scales(self, derived: Scales) -> Scales:
        about = self.policy.metadata
        last = about.full_interface.observation[-1]
        return replace(derived, action=tuple(about.action_scale), clock=last.period, clock_stops_below=last.zero_below)

    def load_into(self, learner: Learner) -> None:
        actor, weights = learner.agent.actor, {name: torch.tensor(weight) for name, weight in self.weights.items()}
        std = (weights["std"] - actor.obs_normalizer.eps).clamp(min=0)[None]
        seen = {"_mean": weights["mean"][None], "_std": std, "_var": std**2, "count": torch.tensor(SAMPLES_SEEN)}
        actor.obs_normalizer.load_state_dict(seen)
        for at, layer in enumerate(layer for layer in actor.mlp if isinstance(layer, torch.nn.Linear)):
            layer.load_state_dict({"weight": weights[f"weight_{at}"].T, "bias": weights[f"bias_{at}"]})
        learner.agent.average(1)
        passed = round(HALF_LIVES * learner.preset.penalty_half_life)
        learner.penalised = self.policy.metadata.training.get("penalised", passed)
        learner.velocity_error, learner.agent.learning_rate = 0.0, LEARNING_RATE


def start_from(policy: Policy) -> WarmStart:
    if policy.metadata.imported:
        raise InputError("`start_from` takes a policy of `pace train`; to try an imported one, use `pace transfer`")
    initializers = onnx.load_from_string(policy.content).graph.initializer
    return WarmStart(
        policy, {initializer.name: np.array(onnx.numpy_helper.to_array(initializer)) for initializer in initializers}
    )
