"""The settings of a training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    name: str  # a checkpoint goes by this, so that it outlives a change of the values
    environments: int
    steps: int  # of each environment in one iteration
    iterations: int
    # The schedules count iterations from the one in which the penalties start to rise.
    flat_iterations: int  # on a plane, which steps faster, before the terrain's curriculum begins
    exact_physics: bool  # at the fit's own step; otherwise at up to 5 ms, with converted values
    hidden: tuple[int, ...]
    epochs: int
    minibatches: int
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
    fall_cost: float
    scan: tuple[int, int, float]  # the critic's height scan: points forward, points sideways, and m between them


PRESETS = {
    "laptop": Preset(
        name="laptop",
        environments=256,
        steps=16,
        iterations=1000,
        flat_iterations=150,
        exact_physics=False,
        hidden=(128, 128),
        epochs=3,
        minibatches=4,
        initial_std=0.5,
        kl=0.04,
        gamma=(0.94, 0.98),
        lam=0.9,
        entropy=(4e-3, 5e-4),
        entropy_centre=200,
        penalty_gate=0.23,
        penalty_half_life=40,
        tracking_width=0.12,
        energy_weight=45e-5,
        touchdown_weight=0.2,
        fall_cost=2.0,
        scan=(3, 3, 0.25),
    ),
    "paper": Preset(
        name="paper",
        environments=4096,
        steps=24,
        iterations=30_000,
        flat_iterations=0,
        exact_physics=True,
        hidden=(256, 256, 256, 128),
        epochs=5,
        minibatches=10,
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
        fall_cost=0.0,
        scan=(21, 14, 0.15),
    ),
}
