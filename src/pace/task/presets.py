"""The settings of a training."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Preset:
    name: str  # a checkpoint goes by this, so that it outlives a change of the values
    environments: int
    steps: int  # of each environment in one iteration
    iterations: int  # at most
    until_it_walks: bool  # it ends earlier, once the policy walks well
    scaled: bool  # commands, actions, weights and times follow the robot's size; see `task`
    # The schedules count iterations from the one in which the penalties start to rise.
    flat_iterations: int  # on a plane, which steps faster, before the terrain's curriculum begins
    agile: bool  # the curriculum is of speed and stairs, in place of rough ground
    exact_physics: bool  # at the fit's own step; otherwise at up to 5 ms, with converted values
    hidden: tuple[int, ...]
    critic_first: int  # iterations in which only the critic learns
    epochs: int
    minibatches: int
    mirrored: Literal["too", "in turn", "never"]  # an epoch takes each sample's mirror image
    initial_std: float
    kl: float
    gamma: tuple[float, float]  # before the penalties, and with them in full
    lam: float
    entropy: tuple[float, float]
    entropy_centre: int  # the iteration at which it is half way
    penalty_gate: float  # the velocity error, m/s, below which the penalties start to rise
    penalty_half_life: float  # iterations
    tracking_width: float  # σ
    energy_weight: float  # for a robot of 15 kg
    touchdown_weight: float
    collision_weight: tuple[float, float]  # before the penalties, and with them in full
    overspeed_weight: tuple[float, float]  # likewise
    upright_reward: float  # for each step without a fall. With one, no step's reward is below zero
    hint_weight: float  # of the reward for stepping, which fades as the penalties rise
    tilt_weight: float  # of a penalty on the base's tilt, which fades likewise
    fall_cost: float
    reach: float  # commands come to be drawn from this times their range, and clipped: robots fall at its corners
    scan: tuple[int, int, float]  # the critic's height scan: points forward, points sideways, and m between them
    # The iteration from which the exploration noise is small. A policy that has come to lean on it falls without it.
    quiet_from: int | None = None


PRESETS = {
    "laptop": Preset(
        name="laptop",
        environments=256,
        steps=16,
        iterations=3000,
        until_it_walks=True,
        scaled=True,
        flat_iterations=400,
        agile=False,
        exact_physics=False,
        hidden=(128, 128),
        critic_first=0,
        epochs=5,
        minibatches=4,
        mirrored="in turn",
        initial_std=0.5,
        kl=0.04,
        gamma=(0.94, 0.97),
        lam=0.9,
        entropy=(1.5e-3, 5e-4),
        entropy_centre=200,
        penalty_gate=0.28,
        penalty_half_life=30,
        tracking_width=0.12,
        energy_weight=45e-5,
        touchdown_weight=0.2,
        collision_weight=(0.4, 0.5),
        overspeed_weight=(0.04, 0.1),
        upright_reward=0.2,
        hint_weight=0.4,
        tilt_weight=0.3,
        fall_cost=5.0,
        reach=1.5,
        scan=(3, 3, 0.25),
    ),
    "paper": Preset(
        name="paper",
        environments=4096,
        steps=24,
        iterations=30_000,
        until_it_walks=False,
        scaled=False,
        flat_iterations=0,
        agile=False,
        exact_physics=True,
        hidden=(256, 256, 256, 128),
        critic_first=0,
        epochs=5,
        minibatches=10,
        mirrored="too",
        initial_std=1.0,
        kl=0.01,
        gamma=(0.99, 0.99),
        lam=0.95,
        entropy=(2e-3, 5e-4),
        entropy_centre=20_000,
        penalty_gate=float("inf"),
        penalty_half_life=500,
        tracking_width=0.25,
        energy_weight=45e-5,
        touchdown_weight=0.1,
        collision_weight=(1.0, 1.0),
        overspeed_weight=(0.0, 0.1),
        upright_reward=0.0,
        hint_weight=0.0,
        tilt_weight=0.0,
        fall_cost=0.0,
        reach=1.0,
        scan=(21, 14, 0.15),
    ),
}
PRESETS["agile"] = replace(
    PRESETS["laptop"],
    name="agile",
    environments=512,
    iterations=2000,
    quiet_from=1500,
    until_it_walks=False,
    flat_iterations=60,
    agile=True,
    hidden=(256, 128),
    epochs=4,
    kl=0.03,
    gamma=(0.96, 0.98),
    entropy=(4e-3, 1e-3),
    entropy_centre=1000,
    penalty_gate=0.45,
    penalty_half_life=150,
    energy_weight=30e-5,
    touchdown_weight=0.08,
    tilt_weight=0.0,
    collision_weight=(0.2, 0.25),
    overspeed_weight=(0.0, 0.5),
    scan=(9, 3, 0.12),
)
