"""Lowers guessed gains until a PD law on the computer, a cycle late, is stable on the lightest plausible rotors."""

from collections.abc import Mapping
from dataclasses import replace

import mujoco
import numpy as np

from pace.core.arrays import rounded
from pace.robot.linear import Linearised
from pace.robot.robot import Joint

LIGHTEST_ROTOR = 8e-5  # kg m² for each N m of the effort limit: a direct drive has 0.002 at 24 N m
# rad of error. An effort limit that the PD law would only reach further out is a model's placeholder, such as 1000.
PLACEHOLDER_ERROR = 20.0
MAX_KD = 0.55  # kd · period / inertia of any mode; at 1 it is unstable
MAX_KP = 0.25  # kp · period / kd


def with_stable_guesses(
    model: mujoco.MjModel, data: mujoco.MjData, joints: Mapping[int, Joint], rate: float
) -> dict[int, Joint]:
    """`joints` go by their ids, and `data` holds the posture. What the robot file states stays."""
    ids = [index for index, joint in joints.items() if not joint.passive]
    keys = ("effective_kp", "effective_kd", "effort_limit", "unit_scale")
    kp, kd, effort, unit_scale = (np.array([getattr(joints[index], key) for index in ids], dtype=float) for key in keys)
    guessed, dofs, before = np.array([joints[index].kd is None for index in ids]), model.jnt_dofadr[ids], kd
    if not guessed.any():
        return dict(joints)
    rotors = (
        LIGHTEST_ROTOR * np.where(effort <= PLACEHOLDER_ERROR * kp * unit_scale, effort, kp * unit_scale) / unit_scale
    )
    mobility = Linearised.at(model, data).with_more_armature(dofs, rotors - model.dof_armature[dofs]).mobility(dofs)
    for _ in range(100):
        root = np.sqrt(kd * guessed)
        speeds, modes = np.linalg.eigh(root * mobility * root[:, None])
        if not (fast := speeds > MAX_KD * rate).any():
            break
        part = (modes[:, fast] ** 2).sum(axis=1)
        kd = kd * (1 - 0.2 * part / part.max())
    changed = dict(joints)
    for at in np.flatnonzero(kd < 0.99 * before):
        joint = joints[ids[at]]
        stiffness = joint.kp or rounded(min(kp[at], MAX_KP * kd[at] * rate))
        changed[ids[at]] = replace(joint, effective_kp=stiffness, effective_kd=rounded(kd[at]))
    return changed
