"""The settings of a training."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Preset:
    """Two schedules run from 0 to 1. The penalties rise first, and the finish comes later.

    Both count only the iterations in which the robot follows its commands.
    """

    name: str  # a checkpoint goes by this, so that it outlives a change of the values
    environments: int
    groups: int  # of those, which step side by side, so that their NumPy runs on several cores too
    steps: int  # of each environment in one iteration
    iterations: int  # at most
    until_it_walks: bool  # it ends earlier, once the policy is fit to deploy
    scaled: bool  # commands, actions, weights and times follow the robot's size; see `scales.py`
    flat_iterations: int  # on a plane, before the terrain's curriculum begins
    curriculum: Literal["pushes and stairs", "speed and stairs", "tiles"]
    exact_physics: bool  # at the fit's own step; otherwise at up to 5 ms, with converted values
    hidden: tuple[int, ...]
    critic_first: int  # iterations in which only the critic learns
    epochs: int
    minibatches: int
    mirrored: Literal["too", "in turn", "never"]  # an epoch takes each sample's mirror image
    optimizer: Literal["soap", "adam"]
    mixed_precision: bool  # the update's hidden layers run in bfloat16, on a processor that has it
    centred_rewards: bool  # the critic learns the rewards less their mean, in steps that are not clipped
    averaging: int  # iterations over which the weights of the exported policy are averaged
    initial_std: float
    final_std: float | None  # the most exploration noise at the finish. A policy that leans on it falls without it
    kl: tuple[float, float]  # that an iteration aims at: before the finish, and after it
    gamma: tuple[float, float]  # before the penalties, and with them in full
    lam: float
    entropy: tuple[float, float]  # before the finish, and after it
    finish_centre: int  # the iteration at which the finish is half way
    penalty_gate: float  # the velocity error, m/s, below which the penalties start to rise
    penalty_half_life: float  # iterations
    tracking_width: float  # σ
    narrowest: float  # the least share of it. It shrinks with the commanded speed, or a slow walk would not pay
    energy_weight: float  # for a robot of 15 kg
    final_energy: float  # the factor on that weight after the finish
    touchdown_weight: float
    collision_weight: tuple[float, float]  # before the penalties, and with them in full
    overspeed_weight: tuple[float, ...]  # likewise, and perhaps after the finish
    upright_reward: float  # for each step without a fall
    fall_cost: float
    hint_weight: tuple[float, float]  # of the shaping reward for stepping, as for collisions; it fades with the finish
    tilt_weight: float  # of a penalty on the base's tilt, which fades as the penalties rise
    lifting_weight: float  # of the shaping reward for lifting a blocked foot, which fades with the finish
    standing_weight: float  # of that for standing on all feet at a command of zero, which fades likewise
    error_weight: float  # of a penalty in proportion to the velocity error, which fades likewise
    standing_share: float  # of the commands are zero
    slow_share: float  # of them are scaled down, since few of a uniform draw are slow on every axis
    reach: float  # commands come to be drawn from this times their range, and clipped: robots fall at its corners
    scan: tuple[int, int, float]  # the critic's height scan: points forward, points sideways, and m between them
    foot_scan: tuple[float, ...]  # and its points ahead of each foot, as shares of the base's height


PRESETS = {
    "laptop": Preset(
        name="laptop",
        environments=256,
        groups=1,
        steps=16,
        iterations=3000,
        until_it_walks=True,
        scaled=True,
        flat_iterations=40,
        curriculum="pushes and stairs",
        exact_physics=False,
        hidden=(192, 128),
        critic_first=0,
        epochs=4,
        minibatches=4,
        mirrored="in turn",
        optimizer="soap",
        mixed_precision=True,
        centred_rewards=True,
        averaging=25,
        initial_std=0.5,
        final_std=0.16,
        kl=(0.035, 0.015),
        gamma=(0.95, 0.975),
        lam=0.9,
        entropy=(2e-3, 5e-4),
        finish_centre=400,
        penalty_gate=0.35,
        penalty_half_life=60,
        tracking_width=0.12,
        narrowest=0.2,
        energy_weight=45e-5,
        final_energy=2.0,
        touchdown_weight=0.035,
        collision_weight=(0.5, 0.5),
        overspeed_weight=(0.01, 0.05, 1.5),
        upright_reward=0.2,
        fall_cost=5.0,
        hint_weight=(0.4, 0.2),
        tilt_weight=0.3,
        lifting_weight=0.7,
        standing_weight=0.15,
        error_weight=0.45,
        standing_share=0.15,
        slow_share=0.45,
        reach=1.5,
        scan=(7, 3, 0.12),
        foot_scan=(0, 0.1, 0.2, 0.45),
    ),
    "paper": Preset(
        name="paper",
        environments=4096,
        groups=4,
        steps=24,
        iterations=30_000,
        until_it_walks=False,
        scaled=False,
        flat_iterations=0,
        curriculum="tiles",
        exact_physics=True,
        hidden=(256, 256, 256, 128),
        critic_first=0,
        epochs=5,
        minibatches=10,
        mirrored="too",
        optimizer="adam",
        mixed_precision=False,
        centred_rewards=False,
        averaging=1,
        initial_std=1.0,
        final_std=None,
        kl=(0.01, 0.01),
        gamma=(0.99, 0.99),
        lam=0.95,
        entropy=(2e-3, 5e-4),
        finish_centre=20_000,
        penalty_gate=float("inf"),
        penalty_half_life=500,
        tracking_width=0.25,
        narrowest=1.0,
        energy_weight=45e-5,
        final_energy=1.0,
        touchdown_weight=0.1,
        collision_weight=(1.0, 1.0),
        overspeed_weight=(0.0, 0.1),
        upright_reward=0.0,
        fall_cost=0.0,
        hint_weight=(0.0, 0.0),
        tilt_weight=0.0,
        lifting_weight=0.0,
        standing_weight=0.0,
        error_weight=0.0,
        standing_share=0.08,
        slow_share=0.0,
        reach=1.0,
        scan=(21, 14, 0.15),
        foot_scan=(),
    ),
}
PRESETS["agile"] = replace(
    PRESETS["laptop"],
    name="agile",
    iterations=1800,
    until_it_walks=False,
    curriculum="speed and stairs",
    final_std=0.2,
    finish_centre=800,
    penalty_gate=0.45,
    final_energy=1.0,
    overspeed_weight=(0.04, 0.3, 1.5),
)
