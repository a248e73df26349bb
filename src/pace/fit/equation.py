"""The joints' equation of motion on the measured positions. It is linear in their values, and needs no replay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.arrays import Floats, Ints, smoothed
from pace.control import pd_torque, true_kd
from pace.dynamics import DelayPosition
from pace.fit.objective import Objective
from pace.problem.imu_regression import SLIPPING

SMOOTHING = 0.03  # s; each of three moving averages
SAMPLES = 1200


@dataclass(frozen=True)
class Equation:
    """`torque − rigid = armature·q̈ + damping·q̇ + friction·sign(q̇) + constant`, with both sides smoothed."""

    regressors: Callable[[Floats], Floats]  # from ratios `(motors, joints)`, the right side as `(samples, motors, 4)`
    weight: Floats  # (samples, joints)
    unexplained: dict[DelayPosition, Floats]  # the left side, as (samples, joints, delays)


def equation_of_motion(objective: Objective, lags: Ints) -> Equation:
    """`lags` are the delays to try, in ticks and in rising order."""
    mounted, commands, tick = objective.mounted, objective.resampled.commands, objective.tick
    measured, reach = objective.resampled.measured, max(1, round(SMOOTHING / tick / 2))
    ticks = _sample_ticks(objective, before=3 * reach + lags[-1] + 1, after=3 * reach + 1)
    backward = np.diff(measured, axis=0, prepend=measured[:1]) / tick
    forward = np.diff(measured, axis=0, append=measured[-1:]) / tick
    felt = backward if mounted.simulation.servo_rate else (backward + forward) / 2
    kd, still = true_kd(objective.space.values(objective.space.base), commands.kd), np.zeros_like(measured)
    command = pd_torque(commands.kp, kd, commands.target, still, still, commands.target_velocity)
    asked = pd_torque(commands.kp, kd, commands.target, measured, felt, commands.target_velocity)
    torque = smoothed(np.clip(asked, -mounted.limits.effort, mounted.limits.effort), reach)
    command = smoothed(command * (np.abs(asked) < mounted.limits.effort), reach)
    velocity = smoothed(forward, reach)
    acceleration = (velocity - np.roll(velocity, 1, axis=0))[ticks] / tick
    position = smoothed(measured, reach)[ticks]
    rigid = objective.problem.link_torque(ticks, position, velocity[ticks - 1], acceleration, reach)[..., None]

    earlier = np.maximum(ticks[:, None] - lags, 0)
    late_command = (torque - command)[ticks, :, None] + command[earlier].transpose(0, 2, 1)
    margin = 0.2 * mounted.limits.band
    clear = (position > mounted.limits.lower + margin) & (position < mounted.limits.upper - margin)
    saturated = smoothed((np.abs(asked) >= mounted.limits.effort).astype(float), reach)[ticks] > 0.01

    def regressors(ratios: Floats) -> Floats:
        speed = velocity @ ratios.T
        slipping = smoothed(np.tanh(speed / (SLIPPING * np.abs(ratios) @ objective.space.scale.travel)), reach)[ticks]
        return np.stack([acceleration @ ratios.T, speed[ticks], slipping, np.ones_like(slipping)], axis=-1)

    return Equation(
        regressors=regressors,
        weight=np.where(saturated, 0.01, 1.0) * objective.weight[ticks] * clear,
        unexplained={"command": late_command - rigid, "torque": torque[earlier].transpose(0, 2, 1) - rigid},
    )


def _sample_ticks(objective: Objective, before: int, after: int) -> Ints:
    """Fitted ticks, evenly spread, whose smoothing reaches nothing outside their own stretch."""
    windows, inside = objective.windows, np.zeros(len(objective.weight), dtype=bool)
    for first in np.unique(windows.earliest):
        inside[first + before : max(windows.end[windows.earliest == first].max() - after, 0)] = True
    sampled = objective.weight.any(axis=1)
    ticks = np.flatnonzero(inside & sampled if (inside & sampled).any() else sampled)
    most = SAMPLES // 4 if objective.mounted.has_passive_joints else SAMPLES
    return ticks[:: -(-len(ticks) // most)]
