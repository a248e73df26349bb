"""Keeps a signal clear of the frequencies at which a robot on ropes would swing far."""

from collections.abc import Callable, Sequence

import numpy as np

from pace.core.arrays import Floats, smoothed
from pace.dynamics import Simulation
from pace.robot import Robot
from pace.robot.centre import centre
from pace.robot.linear import Linearised
from pace.robot.ropes import ropes
from pace.sim.model import build
from pace.sim.mounts.ropes import OnRopes

MAX_SWING = 0.15  # rad of the base, or of the ropes
MIN_SHARE = 0.15  # of the amplitude; what is left still shows friction
WIDTH = 0.3  # Hz to either side of a resonance, within which a passing sweep sets it off
SPACING, HIGHEST = 0.02, 30.0  # Hz


def quiet_shares(robot: Robot, joints: Sequence[str]) -> Callable[[Floats], Floats]:
    """A function from frequencies to the share of the amplitude that the ropes bear there."""
    if robot.mount != "ropes":
        return np.ones_like
    frequency = np.arange(SPACING, HIGHEST, SPACING, dtype=float)
    shares = np.clip(MAX_SWING / steady_swing(robot, joints, frequency).clip(1e-9), MIN_SHARE, 1)
    reach = round(WIDTH / SPACING)
    lowest = np.lib.stride_tricks.sliding_window_view(np.pad(shares, reach, mode="edge"), 2 * reach + 1).min(axis=1)
    eased = smoothed(lowest[:, None], reach // 3)[:, 0]
    return lambda at: np.interp(at, frequency, eased)


def steady_swing(robot: Robot, joints: Sequence[str], frequency: Floats) -> Floats:
    """How far the base or its ropes turn, in rad, under a lasting sine of the whole amplitude. It is linearised."""
    mounted, middle = build(robot, OnRopes(), joints, Simulation(step=0.001)), centre(robot, joints)
    rest, dofs = mounted.place(middle[None], 0 * middle[None])[0][0], np.append(np.arange(6), mounted.dof_index)
    kp, kd, amplitude = (
        np.append(np.zeros(6), robot.column(key, joints)) for key in ("effective_kp", "effective_kd", "amplitude")
    )
    motion = np.abs(Linearised.hanging(mounted.model, rest).only(dofs).response(frequency, kp, kd, amplitude))
    sway = np.linalg.norm(motion[:, :2], axis=1) / min(rope.length for rope in ropes(robot))
    return np.asarray(np.maximum(sway, np.linalg.norm(motion[:, 3:6], axis=1)))
