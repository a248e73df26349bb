"""What a model's own actuators and constraints say about which joints are driven, and how hard."""

import mujoco
import numpy as np

from pace.core.arrays import rounded
from pace.robot.model import tree

_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_AFFINE = int(mujoco.mjtBias.mjBIAS_AFFINE)


def effort_limit(model: mujoco.MjModel, joint: int) -> float:
    """The most torque that the model lets its actuators put on the joint; infinite if it does not say."""
    actuators = [
        actuator
        for actuator, (kind, target) in enumerate(zip(model.actuator_trntype, model.actuator_trnid, strict=True))
        if kind in _ON_JOINT and target[0] == joint
    ]
    limit = sum(_actuator_limit(model, actuator) for actuator in actuators) or np.inf
    if model.jnt_actfrclimited[joint]:
        limit = min(limit, np.abs(model.jnt_actfrcrange[joint]).max())
    return float(limit)


def position_gains(model: mujoco.MjModel, joint: int) -> tuple[float, float] | None:
    """The kp and kd with which the model's actuators hold the joint at a target; None if none takes a position."""
    kp = kd = 0.0
    for actuator, (kind, target) in enumerate(zip(model.actuator_trntype, model.actuator_trnid, strict=True)):
        if kind in _ON_JOINT and target[0] == joint and model.actuator_biastype[actuator] == _AFFINE:
            gear, bias = model.actuator_gear[model.actuator_outadr[actuator], 0], model.actuator_biasprm[actuator]
            kp += -bias[1] * gear**2 * np.isclose(model.actuator_gainprm[actuator, 0], -bias[1])
            kd += -bias[2] * gear**2
    return (rounded(kp, 6), rounded(max(kd, 0), 6)) if kp > 0 else None


def _actuator_limit(model: mujoco.MjModel, actuator: int) -> float:
    limit = np.abs(model.actuator_forcerange[actuator]).max() if model.actuator_forcelimited[actuator] else np.inf
    control = model.actuator_ctrladr[actuator]
    # A position servo's control range is in radians, and says nothing of torque.
    is_motor = model.actuator_biastype[actuator] == 0 and model.actuator_gaintype[actuator] == 0
    if is_motor and model.actuator_ctrllimited[control]:
        limit = min(limit, np.abs(model.actuator_ctrlrange[control] * model.actuator_gainprm[actuator, 0]).max())
    return float(limit * abs(model.actuator_gear[model.actuator_outadr[actuator], 0]))


def passive_joints(model: mujoco.MjModel) -> set[int]:
    """Those with no actuator. In a model that has none: mimic joints, and the rest of a closed loop."""
    actuated: set[int] = set()
    for kind, (target, _) in zip(model.actuator_trntype, model.actuator_trnid, strict=True):
        if kind in _ON_JOINT:
            actuated.add(int(target))
        elif kind == int(mujoco.mjtTrn.mjTRN_TENDON):
            actuated |= tree.tendon_joints(model, target)
    scalar = tree.scalar_joints(model)
    if actuated:
        return set(scalar) - actuated
    looped = tree.loop_joints(model).intersection(scalar)
    followers = model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)]
    likeliest_first = sorted(
        looped,
        key=lambda joint: (
            joint in followers,
            not model.jnt_actfrclimited[joint],
            len(tree.chain(model, model.jnt_bodyid[joint])),
            joint,
        ),
    )
    return looped - set(tree.still_free(model, likeliest_first, given=[]))
