"""Keeps a signal clear of the frequencies at which a robot on ropes would swing far."""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from pace.core.arrays import Floats, smoothed
from pace.dynamics import Simulation
from pace.robot import Robot
from pace.robot.centre import centre
from pace.robot.model import tree
from pace.robot.ropes import ropes
from pace.sim.model import build
from pace.sim.mounts.ropes import OnRopes

MAX_SWING = 0.15  # rad of the base, or of the ropes
MIN_SHARE = 0.15  # of the amplitude; what is left still shows friction
WIDTH = 0.3  # Hz to either side of a resonance, within which a passing sweep sets it off
SPACING, HIGHEST = 0.02, 30.0  # Hz
NUDGE = 1e-6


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
    model, dofs = mounted.model, np.append(np.arange(6), mounted.dof_index)
    rest = mounted.place(middle[None], 0 * middle[None])[0][0]
    data = tree.posed(model, rest)
    inertia, unit = tree.link_inertia(model, data) + np.diag(model.dof_armature), np.eye(model.nv)[dofs]

    def restoring(moved: Floats, speed: Floats) -> Floats:
        data.qpos, data.qvel = rest, speed
        mujoco.mj_integratePos(model, data.qpos, moved, 1)
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        return np.asarray((data.qfrc_bias - data.qfrc_passive)[dofs])

    still = restoring(0 * unit[0], 0 * unit[0])
    stiffness = np.column_stack([restoring(NUDGE * direction, 0 * direction) - still for direction in unit]) / NUDGE
    damping = np.column_stack([restoring(0 * direction, NUDGE * direction) - still for direction in unit]) / NUDGE
    kp, kd, amplitude = (
        np.append(np.zeros(6), robot.column(key, joints)) for key in ("effective_kp", "effective_kd", "amplitude")
    )
    s = 2j * np.pi * frequency[:, None, None]
    impedance = stiffness + np.diag(kp) + s * (damping + np.diag(kd)) + s**2 * inertia[np.ix_(dofs, dofs)]
    motion = np.abs(np.linalg.solve(impedance, (kp * amplitude)[:, None]))[..., 0]
    sway = np.linalg.norm(motion[:, :2], axis=1) / min(rope.length for rope in ropes(robot))
    return np.asarray(np.maximum(sway, np.linalg.norm(motion[:, 3:6], axis=1)))
