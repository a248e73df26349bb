"""The delay and the drive's scales, put into an MJCF's own actuators so that `ctrl` keeps its meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from pace.actuator.servo import DelayPosition, true_kd
from pace.core.arrays import Floats
from pace.errors import Notice, listing
from pace.export.target import ExportedModel

LINEAR = 1  # an actuator's `interp`


@dataclass(frozen=True)
class Kind:
    """A kind of actuator. MuJoCo delays `ctrl`, so what that stands for is where the delay lies."""

    delay_position: DelayPosition
    terms: tuple[str, ...]


MOTOR = Kind("torque", ("joint_delay", "torque_scale"))
POSITION = Kind("command", (*MOTOR.terms, "kd_scale"))


def round_delay(steps: Floats) -> Floats:
    """MuJoCo's history lacks the present `ctrl`, so it has no delay between none and one step."""
    return np.where(steps < 1, np.round(steps), steps)


def kind_of(spec: mujoco.MjSpec, joints: Sequence[str]) -> Kind | None:
    """The kind of which each joint has one, if any. A model with no actuators will get motors."""
    if not spec.actuators:
        return MOTOR
    kinds = {_kind(found[0]) if len(found := _actuators(spec, name)) == 1 else None for name in joints}
    return kinds.pop() if len(kinds) == 1 else None


def edit(spec: mujoco.MjSpec, kind: Kind | None, model: ExportedModel) -> list[Notice]:
    notices, changed = [], []
    if not spec.actuators:
        for name, limit in zip(model.joints, model.column("effort_limit"), strict=True):
            _add_motor(spec, name, limit)
        notices.append(Notice("added_motors", "the model has no actuators, so each joint got a motor for its torque"))
    for at, name in enumerate(model.joints):
        for actuator in _actuators(spec, name):
            actuator.armature, actuator.damping[:] = 0, 0  # MuJoCo would add these to the joint's, which hold it all
            if kind is POSITION and _set_gains(actuator, model, at):
                changed.append(name)
            if kind is not None:
                _set_delay(actuator, model["delay"][at], model.simulation.step)
                _scale(actuator, spec.joint(name), model["torque_scale"][at])
    if changed:
        notices.append(Notice("servo_gains", f"the actuators of {listing(changed, 4)} now have the robot's kp and kd"))
    if model["delay"].any():
        notices.append(Notice("mujoco_version", "an actuator's delay needs MuJoCo 3.5 or later, and acts on ctrl only"))
    return notices


def _actuators(spec: mujoco.MjSpec, joint: str) -> list[mujoco.MjsActuator]:
    on_joints = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    return [actuator for actuator in spec.actuators if actuator.trntype in on_joints and actuator.target == joint]


def _kind(actuator: mujoco.MjsActuator) -> Kind | None:
    if (actuator.dyntype, actuator.gaintype) != (mujoco.mjtDyn.mjDYN_NONE, mujoco.mjtGain.mjGAIN_FIXED):
        return None
    if actuator.biastype == mujoco.mjtBias.mjBIAS_NONE:
        return MOTOR
    affine = actuator.biastype == mujoco.mjtBias.mjBIAS_AFFINE
    return POSITION if affine and list(actuator.biasprm[:2]) == [0, -actuator.gainprm[0]] else None


def _add_motor(spec: mujoco.MjSpec, joint: str, limit: float) -> None:
    motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.set_to_motor()  # the model's defaults may be those of any kind
    motor.gear[0], motor.inheritrange, motor.forcelimited = 1, 0, mujoco.mjtLimited.mjLIMITED_FALSE
    motor.ctrllimited, motor.ctrlrange = (True, [-limit, limit]) if math.isfinite(limit) else (False, [0, 0])


def _set_gains(actuator: mujoco.MjsActuator, model: ExportedModel, at: int) -> bool:
    """Those for which the values hold, and the drive's limit. Returns whether the model had other gains."""
    joint, gear = model.robot.joint(model.joints[at]), abs(actuator.gear[0])
    own = actuator.gainprm[0] * gear**2, -actuator.biasprm[2] * gear**2
    kd = true_kd(model.values, model.column("effective_kd"))[at]
    actuator.gainprm[0] = joint.effective_kp / gear**2
    actuator.biasprm[1:3] = -actuator.gainprm[0], -kd / gear**2
    if math.isfinite(limit := joint.effort_limit / gear):
        actuator.forcelimited, actuator.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, [-limit, limit]
    return not np.allclose(own, (joint.effective_kp, joint.effective_kd))


def _set_delay(actuator: mujoco.MjsActuator, delay: float, step: float) -> None:
    actuator.delay = delay
    actuator.nsample, actuator.interp = (math.ceil(delay / step) + 1, LINEAR) if delay else (0, 0)


def _scale(actuator: mujoco.MjsActuator, joint: mujoco.MjsJoint, scale: float) -> None:
    """The drive saturates ahead of its scale, so the limits scale too."""
    for array in (actuator.gainprm, actuator.biasprm, actuator.forcerange, joint.actfrcrange):
        array *= scale
