"""The mount of a suspended robot whose base cannot move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import mujoco
import numpy as np

from pace.actuator.terms import LinkInertia
from pace.errors import InputError
from pace.robot import Robot, links
from pace.robot.model import tree
from pace.robot.model.repair import MIN_INERTIA, MIN_MASS
from pace.robot.model.stripped import physics_only


@dataclass(frozen=True)
class Clamped:
    """There are no contacts. Joints that are not driven are held where `parked`, or else their posture, says."""

    parked: Mapping[str, float] = field(default_factory=dict)
    weightless: bool = False  # the drives carry the links' weight by themselves

    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec, posture = physics_only(robot), {joint.name: joint.posture for joint in robot.joints} | dict(self.parked)
        for name, mass in robot.payload.items():
            point = LinkInertia(np.array(mass), links.tip(robot.model, name), 1e-9 * mass * np.eye(3))
            own = links.moments(links.of_bodies(robot.model, [robot.model.body(name).id]))[0]
            links.weigh(spec.body(name), links.from_moments(own + links.moments(point)))
        looped = tree.loop_joints(robot.model)
        for name in held_joints(robot, joints):
            if robot.model.joint(name).id in looped:
                _pin(spec, robot.model, name, posture[name])
            else:
                _weld(spec, robot.model, name, posture.get(name))
        return spec

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        model.opt.gravity = tree.rotation(tree.quaternion(robot.base_rpy)).T @ robot.model.opt.gravity
        if self.weightless:
            model.opt.gravity = 0


def only_base(spec: mujoco.MjSpec, robot: Robot) -> mujoco.MjsBody:
    """The base, moved to the origin so that its axes are the world's. Scenery is deleted."""
    model = robot.model
    if set(model.body_rootid[model.jnt_bodyid].tolist()) != {robot.base} or model.body_jntnum[robot.base]:
        raise InputError("the model has no base that carries every limb, so its base cannot move; give the whole robot")
    base = spec.bodies[robot.base]
    base.pos, base.quat = [0, 0, 0], [1, 0, 0, 0]
    if not model.body_mass[robot.base]:
        base.mass, base.inertia = MIN_MASS, [MIN_INERTIA] * 3
    for other in [body for body in spec.worldbody.bodies if body is not base]:
        spec.delete(other)
    return base


def held_joints(robot: Robot, joints: Sequence[str]) -> list[str]:
    """The joints that are neither in `joints` nor free to follow them."""
    model = robot.model
    looped = tree.loop_joints(model)
    passive = {joint.name for joint in robot.joints if joint.passive}
    others = [joint for joint in range(model.njnt) if model.joint(joint).name not in {*joints, *passive}]
    drives_in_loops = [joint for joint in others if joint in looped and model.joint(joint).name in robot.driven]
    pinned = tree.still_free(model, drives_in_loops, given=[model.joint(name).id for name in joints])
    return [model.joint(joint).name for joint in others if joint not in looped or joint in pinned]


def _weld(spec: mujoco.MjSpec, model: mujoco.MjModel, name: str, position: float | None) -> None:
    """Remove a joint, leaving its body where `position` puts it. A ball joint has no position."""
    joint = spec.joint(name)
    body = joint.parent
    if position is not None:
        move = position - model.qpos0[model.joint(name).qposadr[0]]
        turn, shift = np.array([1.0, 0, 0, 0]), joint.axis * move
        if int(joint.type) == tree.HINGE:
            mujoco.mju_axisAngle2Quat(turn, joint.axis, move)
            shift = joint.pos - tree.rotation(turn) @ joint.pos
        # The body's earlier joints stay where they were, so in its moved frame they move back.
        for earlier in body.joints[: [joint.name for joint in body.joints].index(name)]:
            earlier.pos, earlier.axis = (
                tree.rotation(turn).T @ (earlier.pos - shift),
                tree.rotation(turn).T @ earlier.axis,
            )
        body.pos = body.pos + tree.rotation(body.quat) @ shift
        mujoco.mju_mulQuat(body.quat, body.quat.copy(), turn)
    for tendon in spec.tendons:
        if model.joint(name).id in tree.tendon_joints(
            model, model.tendon(tendon.name).id if tendon.name else tendon.id
        ):
            spec.delete(tendon)
    spec.delete(joint)


def _pin(spec: mujoco.MjSpec, model: mujoco.MjModel, name: str, position: float) -> None:
    """Hold a joint of a closed loop with a constraint. Welding it would move the loop's anchors."""
    pin = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name)
    pin.data[:5] = position - model.qpos0[model.joint(name).qposadr[0]], 0, 0, 0, 0
    pin.solref, pin.solimp = tree.RIGID_SOLREF, tree.RIGID_SOLIMP
