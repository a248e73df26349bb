"""The error that no model could get below, on each joint. Arrays are `(joints,)`, in rad."""

from dataclasses import replace

import numpy as np

from pace.actuator.servo import DelayPosition, limits_with, torque_range, true_kd
from pace.actuator.terms import Values, strength, total_delay
from pace.core.arrays import Floats, Mask, interpolate
from pace.problem.match import Problem
from pace.sim.actuators import Actuators

FRICTION_SCATTER = 0.2  # of a real joint's friction, from one pass to the next


def timing_floor(problem: Problem, position: Floats, counted: Mask) -> Floats:
    """A reading whose time is off by some amount is off by that times the joint's speed."""
    error, tick = np.zeros_like(position), problem.mounted.simulation.tick
    for piece in problem.resampled.pieces:
        if piece.end - piece.begin > 1 and (timing := problem.recordings[piece.recording].timing_error):
            error[piece.begin : piece.end] = timing * np.gradient(position[piece.begin : piece.end], tick, axis=0)
    return _rms(error, counted)


def friction_floor(
    problem: Problem, values: Values, delay_position: DelayPosition, position: Floats, counted: Mask
) -> Floats:
    """A joint trails or sticks by its friction over its kp, and friction is never twice the same."""
    mounted, kp = problem.mounted, problem.resampled.commands.kp
    asked, least, most, velocity = drive_torque(problem, values, delay_position, position)
    actuators = Actuators(values, delay_position, mounted.limits, mounted.simulation, position.shape[1:])
    friction = actuators.friction_loss(actuators.servo.shape(asked.clip(least, most)), velocity)
    return FRICTION_SCATTER * _rms(friction / (strength(values) * kp).clip(1e-9), counted & (kp > 0))


def drive_torque(
    problem: Problem, values: Values, delay_position: DelayPosition, position: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Along a replayed motion: what the PD law asks for, the least and the most that it can have, and the velocity."""
    commands, tick = problem.resampled.commands, problem.mounted.simulation.tick
    ticks, delay = np.arange(len(position), dtype=float), total_delay(values).mean() * (delay_position == "command")
    velocity = np.diff(position, axis=0, prepend=position[:1]) / tick
    velocity[[piece.begin for piece in problem.resampled.pieces]] = 0
    delayed = replace(commands, target=interpolate(ticks - delay / tick, ticks, commands.target))
    least, most = torque_range(velocity, limits_with(problem.mounted.limits, values))
    return delayed.asked_torque(position, velocity, true_kd(values, commands.kd)), least, most, velocity


def _rms(signal: Floats, counted: Mask) -> Floats:
    return np.asarray(np.sqrt(np.where(counted, signal**2, 0).sum(axis=0) / counted.sum(axis=0).clip(1)))
