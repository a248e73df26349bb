"""The rewards, and the schedules of their weights. Arrays are `(envs, ...)`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.core.registry import Registry, instance_of
from pace.core.user_code import user_code
from pace.errors import InputError
from pace.policy.observations import State
from pace.task.presets import Preset

TRACKING_WEIGHT = 0.2
CREEP = 1.0  # m/s of all feet together, below which their travel counts for little
SPEED_MARGIN = 0.2  # of a velocity limit; this far below it, the penalty starts
REFERENCE_MASS = 15.0  # kg
MAX_LIFT = 1.5  # m/s; a faster lift earns no more


@dataclass(frozen=True)
class Step:
    """What a reward may go by: the true outcome of one step of the policy."""

    state: State
    command: Floats  # vx, vy and wz
    planar_velocity: Floats  # the same three, as they are
    action: Floats
    last_action: Floats
    torque: Floats  # of each driven joint, at the step's end
    top_speed: Floats  # of each driven joint, within the step
    copper_power: Floats  # W
    mechanical_power: Floats
    lifting_power: Floats  # the rate at which the potential energy grows
    orientation: Floats  # of the base, as w, x, y and z
    feet_down: Mask
    feet_were_down: Mask
    foot_speeds: Floats  # (envs, steps, feet), over the last three steps
    foot_velocities: Floats  # (envs, feet, 3) in the world's axes
    feet_blocked: Mask  # higher ground is just ahead, and the foot is not yet above it
    at_limit: Mask  # some joint is
    body_contact: Mask  # more than the feet touch the ground, or two limbs touch
    leniency: Floats  # the factor on the penalties for energy and collisions; below 1 for a robot on the stairs
    tracking_width: Floats  # σ of vx, vy and wz
    gait_shaping: Floats  # see `stepping` and `striding`


@dataclass(frozen=True)
class Reward:
    """A function from a `Step` to `(envs,)`, and its weight. A penalty has a weight below zero.

    Two weights are those at the start, and once the policy follows its commands and the penalties apply in full.
    A third is that after the training's finish.
    """

    name: str
    compute: Callable[[Step], Floats]
    weight: float | tuple[float, ...]

    def __post_init__(self) -> None:
        if not 1 <= np.size(self.weight) <= 3 or not np.isfinite(self.weight).all():
            raise InputError(f"the reward '{self.name}' has the weight {self.weight}; give one to three finite numbers")

    def weight_at(self, penalties: float, finish: float) -> float:
        first, middle, last = np.pad(np.ravel(self.weight), (0, 3 - np.size(self.weight)), "edge").tolist()
        return blend(first, blend(middle, last, finish), penalties)

    def __call__(self, step: Step) -> Floats:
        with user_code(f"the reward '{self.name}'"):
            values = np.asarray(self.compute(step), dtype=float)
        if values.shape != (shape := step.at_limit.shape):
            raise InputError(f"the reward '{self.name}' has the shape {values.shape}; it must have {shape}")
        return values


OWN = ("tracking", "energy", "touchdown", "collision", "overspeed", "stepping", "tilt", "lifting", "standing", "error")
REWARDS = Registry("reward", instance_of(Reward), reserved=(*OWN, "total"))


def own_rewards(preset: Preset, energy_weight: float, touchdown_weight: float, speed_limits: Floats) -> list[Reward]:
    """The paper's four, a penalty near the velocity limits, and five shaping rewards that fade to zero."""

    def penalty(*weights: float) -> tuple[float, ...]:
        return tuple(-weight for weight in weights)

    return [
        Reward("tracking", lambda s: tracking(s.planar_velocity, s.command, s.tracking_width), TRACKING_WEIGHT),
        Reward(
            "energy",
            lambda s: s.leniency * energy(s.copper_power, s.mechanical_power, s.lifting_power, s.command),
            penalty(0, energy_weight, preset.final_energy * energy_weight),
        ),
        Reward(
            "touchdown", lambda s: touchdown(s.feet_were_down, s.feet_down, s.foot_speeds), penalty(0, touchdown_weight)
        ),
        Reward(
            "collision", lambda s: s.leniency * collision(s.at_limit, s.body_contact), penalty(*preset.collision_weight)
        ),
        Reward("overspeed", lambda s: overspeed(s.top_speed, speed_limits), penalty(*preset.overspeed_weight)),
        Reward("stepping", lambda s: s.gait_shaping, (*preset.hint_weight, 0)),
        Reward("tilt", lambda s: tilt(s.orientation), penalty(preset.tilt_weight, 0)),
        Reward("lifting", lambda s: lifting(s.feet_blocked, s.foot_velocities), (*[preset.lifting_weight] * 2, 0)),
        Reward("error", lambda s: error(s.planar_velocity, s.command), penalty(*[preset.error_weight] * 2, 0)),
        Reward("standing", lambda s: standing(s.command, s.feet_down), (0, preset.standing_weight, 0)),
    ]


def tracking(velocity: Floats, command: Floats, width: Floats | float) -> Floats:
    """Both are vx, vy and wz."""
    squared = (velocity - command) ** 2 / width
    return np.asarray(np.exp(-squared[:, 0] - squared[:, 1]) + np.exp(-squared[:, 2]))


def error(velocity: Floats, command: Floats) -> Floats:
    """Far from its command `tracking` is flat, so with that alone a robot gives up on the hard commands."""
    missed = velocity - command
    return np.asarray(np.hypot(missed[:, 0], missed[:, 1]) + np.abs(missed[:, 2]) / 2)


def energy(copper: Floats, mechanical: Floats, stored: Floats, command: Floats) -> Floats:
    """The power that is lost, eased at speed.

    `stored` is the rate at which potential energy grows. That work is not lost, so it is taken
    off: climbing is not punished, and what a bounce earns on the way up it pays back on the way down.
    """
    return np.asarray((copper + mechanical - stored) / ((command[:, :2] ** 2).sum(axis=1) + 1))


def touchdown(was_down: Mask, down: Mask, speeds: Floats) -> Floats:
    """`speeds` are `(robots, steps, feet)`, over the last three steps."""
    return np.asarray(((down & ~was_down) * speeds.max(axis=1)).sum(axis=1))


def collision(at_limit: Mask, body_contact: Mask) -> Floats:
    return np.asarray(at_limit | body_contact, dtype=float)


def overspeed(speed: Floats, limit: Floats) -> Floats:
    """1 for each joint at its velocity limit, where a deployment damps the robot, and more beyond it."""
    return np.asarray(((speed / limit - 1) / SPEED_MARGIN + 1).clip(0).sum(axis=1))


def stepping(down: Mask, height: Floats, lift: Floats, clearance: float) -> Floats:
    """From 0 to 1. A foot whose `lift` is above zero is to be in the air, at that share of the `clearance`."""
    misplaced = ((height / clearance - lift.clip(0)) ** 2).sum(axis=1)
    return np.asarray((np.exp(-2 * misplaced) + (down == (lift <= 0)).all(axis=1)) / 2)


def striding(down: Mask, height: Floats, speed: Floats, clearance: float, sets: Floats) -> Floats:
    """From 0 to 1: the share of the feet's travel that is clear of the ground, while only one set stands."""
    clear = (speed * (height / clearance).clip(0, 1)).sum(axis=1) / (speed.sum(axis=1) + CREEP)
    return np.asarray((1 + clear) / 2 * np.abs(down @ sets))


def alternating_sets(feet: Floats) -> Floats:
    """Neighbours are in opposite sets, as in a trot or a tripod gait. One set's weights sum to 1, the other's to -1."""
    left = feet[:, 1] > feet[:, 1].mean()
    ahead = ((feet[:, 0] > feet[:, :1]) & (left == left[:, None])).sum(axis=1)
    first = (ahead + left) % 2 == 0
    return np.where(first, 1 / max(first.sum(), 1), -1 / max((~first).sum(), 1))


def tilt(orientation: Floats) -> Floats:
    """The squared sine of the base's tilt. Without it, a robot learns to lean into its commands, and topples."""
    return np.asarray(1 - (1 - 2 * (orientation[:, 1:3] ** 2).sum(axis=1)) ** 2)


def lifting(blocked: Mask, velocities: Floats) -> Floats:
    """The upward speed of the feet that a step blocks. Lowering such a foot again pays it back."""
    return np.asarray((blocked * velocities[..., 2].clip(-MAX_LIFT, MAX_LIFT)).sum(axis=1))


def standing(command: Floats, down: Mask) -> Floats:
    return np.asarray(~command.any(axis=1) & down.all(axis=1), dtype=float)


def total(parts: dict[str, Floats], weights: dict[str, float]) -> Floats:
    return np.asarray(np.sum([weight * parts[name] for name, weight in weights.items()], axis=0))


def fall_reward(mean_reward: float, gamma: float, cost: float) -> float:
    """Where the mean step costs more than it earns, a fall pays for all the steps that it avoids."""
    return min(mean_reward, 0) / (1 - gamma) - cost


def energy_weight_for(mass: float, reference_weight: float) -> float:
    """The exponent joins the paper's weights for its robots of 4 and 52 kg."""
    return float(reference_weight * (REFERENCE_MASS / mass) ** 0.83)


def penalty_share(iterations: float, half_life: float) -> float:
    return float(1 - 2 ** (-iterations / half_life))


def finish_share(iterations: float, centre: float) -> float:
    return (1 + math.tanh(4 * (iterations - centre) / centre)) / 2


def blend(first: float, last: float, share: float) -> float:
    return first + share * (last - first)
