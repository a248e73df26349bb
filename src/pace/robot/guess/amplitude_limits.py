"""Shrinks guessed amplitudes until the linearised robot stays well inside its limits at every frequency."""

from collections.abc import Mapping

import mujoco
import numpy as np

from pace.robot.linear import Linearised
from pace.robot.model import tree
from pace.robot.robot import Joint

OVERSHOOT = 1.8  # amplitudes that a joint may swing, which its limb's other joints add to
MARGIN = 0.6  # of the speed limit, and of the torque that gravity leaves
MIN_SHARE = 0.1  # a smaller swing would teach a fit nothing


def safe_shares(
    model: mujoco.MjModel, data: mujoco.MjData, joints: Mapping[int, Joint], top_frequency: float
) -> dict[int, float]:
    """For each driven joint, the share of its amplitude that is safe. `data` holds the posture."""
    linear, frequency = Linearised.at(model, data), np.geomspace(0.1, top_frequency, 60)
    s = 2j * np.pi * frequency[:, None]
    shares: dict[int, float] = {}
    for limb in tree.limbs(model):
        driven = [index for index in limb if index in joints and not joints[index].passive]
        dofs = model.jnt_dofadr[driven]
        kp, kd, amplitude, effort, speed, unit_scale = (
            np.array([getattr(joints[index], name) for index in driven])
            for name in ("effective_kp", "effective_kd", "amplitude", "effort_limit", "velocity_limit", "unit_scale")
        )
        swing = linear.only(dofs).response(frequency, kp, kd, amplitude)
        torque = kp * (amplitude - swing) - kd * s * swing
        spare = np.maximum(effort - np.abs(data.qfrc_bias[dofs]), 0.2 * effort)
        room = np.maximum(OVERSHOOT * np.abs(amplitude), 0.04 * unit_scale)
        used = np.abs([swing / room, s * swing / (MARGIN * speed), torque / (MARGIN * spare)])
        shares |= dict.fromkeys(driven, max(1 / float(used.max(initial=1)), MIN_SHARE))
    return shares
