"""Describes each joint: what the robot file states, then what the model says, then a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import mujoco
import numpy as np

from pace.core.arrays import Floats, rounded
from pace.errors import InputError, suggestion
from pace.robot.guess import drives
from pace.robot.guess.amplitude_limits import safe_shares
from pace.robot.guess.stable_gains import with_stable_guesses
from pace.robot.guess.stance import Ranges, solve_stance, standing_loads
from pace.robot.model import symmetry, tree
from pace.robot.model.legs import Leg
from pace.robot.model.open import ModelFile
from pace.robot.robot import Joint, Robot
from pace.robot.settings import JointSettings, RobotSettings

AMPLITUDE = 0.25  # rad
NATURAL_FREQUENCY = 2.5  # Hz under the trial gains, well inside the default chirp
DAMPING_RATIO = 0.4
MIN_MOTOR_SWING = 0.25  # of the largest among motors that joints share
SAG = 0.1  # rad that gravity may pull a joint from its target under the trial gains
# rad that a leg's joint may give under the robot's weight and a push. A biped is balanced by its policy, not by these.
STANDING_SAG, BIPED_SAG = 0.2, 0.3

T = TypeVar("T")


def _stated(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


def describe_joints(source: ModelFile, settings: RobotSettings) -> tuple[Joint, ...]:
    model = source.compiled
    ids = {model.joint(joint).name: joint for joint in tree.scalar_joints(model)}
    stated = {name: joint or JointSettings() for name, joint in settings.joints.items()}
    for name in [*stated, *(joint.mirror for joint in stated.values() if joint.mirror)]:
        if name not in ids:
            raise InputError(f"joint '{name}' is in the robot file but not in the model; {suggestion(name, ids)}")
    stated = {name: stated.get(name, JointSettings()) for name in ids}
    passive = drives.passive_joints(model)
    joints = {ids[name]: _from_model(source, ids[name], stated[name], ids[name] in passive) for name in ids}
    if settings.gain_units == "firmware":  # those have no size yet
        joints = {index: replace(joint, kp=None, kd=None) for index, joint in joints.items()}

    qpos = model.qpos0.copy()
    qpos[model.jnt_qposadr[list(joints)]] = [joint.posture for joint in joints.values()]
    legs = _standing_legs(source, settings)
    unposed = [at for leg in legs for at in leg.joints if at in joints and stated[joints[at].name].posture is None]
    if unposed and not source.posture and (stance := _stance(model, legs, qpos, joints, unposed)) is not None:
        qpos = stance
        for index in unposed:
            solved = float(qpos[model.jnt_qposadr[index]])
            joints[index] = replace(joints[index], posture=solved, unsolved_posture=joints[index].posture)
    data = tree.posed(model, qpos)
    standing = _standing_stiffness(model, data, legs)
    inertia = np.diag(tree.link_inertia(model, data)) + model.dof_armature
    looped = tree.loop_joints(model)
    for limb in tree.limbs(model):
        # A drive in a closed loop moves the loop's other links too.
        dofs = model.jnt_dofadr[[joint for joint in limb if joint in looped]]
        inertia[dofs] = inertia[dofs].max(initial=0)
    for index, joint in joints.items():
        dof = model.jnt_dofadr[index]
        joints[index] = _with_trial_gains(joint, inertia[dof], abs(data.qfrc_bias[dof]), standing.get(index))
    joints = with_stable_guesses(model, data, joints, settings.excitation.rate)
    joints = {index: _with_amplitude(joint, inertia[model.jnt_dofadr[index]]) for index, joint in joints.items()}

    pairs = symmetry.mirror_pairs(model)
    sizes = {
        index: min(joint.amplitude, joints[pairs.get(index, (index, 1))[0]].amplitude)
        for index, joint in joints.items()
        if not joint.passive
    }
    directions = symmetry.balanced_directions(model, data, sizes, pairs)
    swinging = {index: replace(joints[index], amplitude=directions[index] * size) for index, size in sizes.items()}
    shares = safe_shares(model, data, swinging, settings.excitation.end_frequency)
    for index, share in shares.items():
        sizes[index] = rounded(sizes[index] * min(share, shares.get(pairs.get(index, (index, 1))[0], share)))
    for group in (group for group in settings.shared_motors if all(ids.get(name) in sizes for name in group.joints)):
        swing = np.abs(np.array(group.motors) @ [directions[ids[name]] * sizes[ids[name]] for name in group.joints])
        if swing.min() < MIN_MOTOR_SWING * swing.max():  # the joints' swings cancel in one motor
            last = ids[group.joints[-1]]
            sizes[last] = rounded(sizes[last] * MIN_MOTOR_SWING * 1.5)
    return tuple(
        replace(
            joint,
            kp=stated[joint.name].kp,
            kd=stated[joint.name].kd,
            amplitude=_stated(stated[joint.name].amplitude, directions.get(index, 0) * sizes.get(index, 0)),
            centre=stated[joint.name].centre,
            swing_is_guessed=stated[joint.name].amplitude is None and stated[joint.name].centre is None,
            mirror=_mirror(joint.name, stated, joints[pairs[index][0]].name if index in pairs else None),
        )
        for index, joint in joints.items()
    )


def solved_stance(robot: Robot) -> dict[str, float]:
    """A stance for its legs' joints, whatever posture they have, with each knee on the side to which it is bent."""
    model, legs = robot.model, _standing_legs(*robot.made_from)
    joints = {model.joint(joint.name).id: joint for joint in robot.joints}
    free = [index for leg in legs for index in leg.joints if index in joints]
    qpos = _stance(model, legs, robot.posture, joints, free) if free else None
    return {} if qpos is None else {joints[index].name: float(qpos[model.jnt_qposadr[index]]) for index in free}


def _standing_legs(source: ModelFile, settings: RobotSettings) -> Sequence[Leg]:
    """The model's legs, unless the robot file names other feet."""
    model = source.compiled
    links = [model.body_weldid[body] for body in range(model.nbody) if model.body(body).name in (settings.feet or ())]
    legs = [leg for leg in source.legs if settings.feet is None or model.body_weldid[leg.foot] in links]
    return legs if len(legs) > 1 else []


def _stance(
    model: mujoco.MjModel, legs: Sequence[Leg], qpos: Floats, joints: Mapping[int, Joint], free: Sequence[int]
) -> Floats | None:
    lower, upper, effort = np.zeros((3, model.njnt))
    for index, joint in joints.items():
        lower[index], upper[index] = (joint.lower, joint.upper) if index in free else (joint.posture, joint.posture)
        effort[index] = joint.effort_limit
    return solve_stance(model, legs, qpos, Ranges(lower, upper, effort))


def _standing_stiffness(model: mujoco.MjModel, data: mujoco.MjData, legs: Sequence[Leg]) -> dict[int, float]:
    """For each joint of a leg with a knee. Up to the knee they are alike, and past it softer if they carry less."""
    loads, stiffness = standing_loads(model, data, legs) if legs else {}, {}
    sag = BIPED_SAG if len(legs) == 2 else STANDING_SAG
    for leg in legs:
        if leg.knee is not None:
            most = max(loads[leg.knee], 0.6 * loads[leg.hip])
            for joint in leg.joints:
                stiffness[joint] = float(np.clip(loads[joint], 0.4 * most, most) if joint > leg.knee else most) / sag
    return stiffness


def _mirror(name: str, stated: Mapping[str, JointSettings], guess: str | None) -> str | None:
    if "mirror" in stated[name].model_fields_set:
        return stated[name].mirror
    return next((other for other, joint in stated.items() if joint.mirror == name), guess)


def _from_model(source: ModelFile, index: int, stated: JointSettings, passive: bool) -> Joint:
    model = source.compiled
    name = model.joint(index).name
    lower, upper = model.jnt_range[index].tolist() if model.jnt_limited[index] else (-np.inf, np.inf)
    lower, upper = _stated(stated.lower, lower), _stated(stated.upper, upper)
    if lower >= upper:
        raise InputError(f"joint '{name}' has lower {lower:g} and upper {upper:g}; lower must be the smaller")
    posture = _stated(stated.posture, source.posture.get(name, float(model.qpos0[model.jnt_qposadr[index]])))
    if not lower <= posture <= upper:
        if stated.posture is not None:
            raise InputError(
                f"joint '{name}' has posture {posture:g}, outside its limits {lower:g} to {upper:g}; "
                "correct one of them (angles are in radians)"
            )
        posture = rounded((lower + upper) / 2, 3) if np.isfinite(upper - lower) else min(max(posture, lower), upper)
    if stated.centre is not None and not lower <= stated.centre <= upper:
        raise InputError(
            f"joint '{name}' has centre {stated.centre:g}, outside its limits {lower:g} to {upper:g}; correct it"
        )
    return Joint(
        name=name,
        sliding=bool(model.jnt_type[index] == tree.SLIDE),
        passive=_stated(stated.passive, passive and not (stated.kp and index not in tree.loop_joints(model))),
        lower=lower,
        upper=upper,
        effort_limit=_stated(stated.effort_limit, drives.effort_limit(model, index)),
        velocity_limit=_stated(stated.velocity_limit, source.velocity_limits.get(name, np.inf)),
        no_load_speed=_stated(stated.no_load_speed, np.inf),
        stall_torque=_stated(stated.stall_torque, np.inf),
        posture=posture,
        kp=stated.kp,
        kd=stated.kd,
        copper_loss=stated.copper_loss,
    )


def _with_trial_gains(joint: Joint, inertia: float, gravity_torque: float, standing: float | None) -> Joint:
    """Gains that hold the joint up. `standing` is the stiffness that it needs as a leg's."""
    effort, omega = joint.effort_limit, 2 * np.pi * NATURAL_FREQUENCY
    stiffness = max(inertia * omega**2, gravity_torque / (SAG * joint.unit_scale), 0.5 / joint.unit_scale**2)
    if np.isfinite(effort):
        stiffness = max(stiffness, min(0.5 * effort, 20) / joint.unit_scale)
    if standing and not joint.sliding:
        stiffness = standing
    kp = _stated(joint.kp, rounded(stiffness))
    kd = _stated(joint.kd, rounded(max(2 * DAMPING_RATIO * np.sqrt(kp * inertia), 0.02 * kp)))
    return replace(joint, effective_kp=kp, effective_kd=kd, load=gravity_torque)


def _with_amplitude(joint: Joint, inertia: float) -> Joint:
    """One that is well inside its limits."""
    effort, kp = joint.effort_limit, joint.effective_kp
    amplitude = min(
        AMPLITUDE * joint.unit_scale,
        0.15 * (joint.upper - joint.lower),
        0.4 * max(effort - joint.load, 0.2 * effort) / kp,
        0.5 * joint.velocity_limit / min(np.sqrt(kp / inertia) / (2 * DAMPING_RATIO), 2 * np.pi * 6),
    )
    return replace(joint, amplitude=rounded(amplitude))
