"""The mount of a robot that hangs on ropes, for the preview and the simulated robot. A fit never models them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError
from pace.robot import Robot
from pace.robot.centre import centre
from pace.robot.model import tree
from pace.robot.model.defaults import plain_defaults
from pace.robot.ropes import ropes
from pace.sim.model import BASE_JOINT, MountedModel
from pace.sim.mounts.clamped import Clamped, only_base

BASE_STATE = 13  # numbers in a `Simulator.base_state`
BOUNCE, BOUNCE_DAMPING = 8.0, 0.3  # Hz and share of the critical, of the robot on the ropes' stretch
SWING_DECAY = 0.15  # 1/s; knots and air take this much of a swing's amplitude


@dataclass(frozen=True)
class OnRopes(Clamped):
    """Each rope leads straight up when the robot hangs at rest in the centre of its excitation."""

    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec = super().attach(robot, joints)
        base, stated = only_base(spec, robot), ropes(robot)
        knots = [
            (spec.body(rope.body) if rope.body else base).add_site(
                plain_defaults(spec), name=f"pace knot {number}", pos=rope.at
            )
            for number, rope in enumerate(stated)
        ]
        model = spec.compile()
        qpos = model.qpos0.copy()
        postures = {joint.name: joint.posture for joint in robot.joints} | dict(self.parked)
        for name, position in (postures | dict(zip(joints, centre(robot, joints), strict=True))).items():
            if (joint := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name)) >= 0:
                qpos[model.jnt_qposadr[joint]] = position
        data, mass = tree.posed(model, qpos), model.body_mass.sum()
        places = np.array([data.site(knot.name).xpos for knot in knots])
        base.quat, shares = _hanging(places - data.subtree_com[1], tree.quaternion(robot.base_rpy))
        base.add_freejoint(name=BASE_JOINT, align=False)
        rate, weight = 2 * np.pi * BOUNCE, mass * np.linalg.norm(model.opt.gravity)
        for knot, rope, place, share in zip(knots, stated, places @ tree.rotation(base.quat).T, shares, strict=True):
            hook = spec.worldbody.add_site(
                plain_defaults(spec), name=f"{knot.name} hook", pos=place + np.array([0, 0, rope.length])
            )
            stiffness = mass * rate**2 / len(knots)
            tendon = spec.add_tendon(plain_defaults(spec), springlength=[0, rope.length - share * weight / stiffness])
            tendon.stiffness[0], tendon.damping[0] = stiffness, 2 * BOUNCE_DAMPING * stiffness / rate
            tendon.wrap_site(hook.name)
            tendon.wrap_site(knot.name)
        return spec

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        model.dof_damping[:6] = 2 * SWING_DECAY * model.dof_M0[:6]


def hanging_mount(robot: Robot, parked: Mapping[str, float] | None = None) -> Clamped:
    """As the robot file says. Nothing is known of a hand, so a base that is held is taken to stay put."""
    return (OnRopes if robot.mount == "ropes" else Clamped)(parked or {})


def imu_readings(mounted: MountedModel, states: Floats) -> Floats:
    """The gyro and the accelerometer at the base's origin as each step began, from `Simulator.base_state` after it."""
    turn, angular_velocity, linear_w, angular = np.split(states, [4, 7, 10], axis=-1)
    step, force = mounted.simulation.step, tree.unrotated(turn, linear_w - mounted.model.opt.gravity)
    return np.concatenate([angular_velocity - step / 2 * angular, force + step * np.cross(angular_velocity, force)], -1)


def _hanging(knots: Floats, stated: Floats) -> tuple[Floats, Floats]:
    """The base's orientation at rest, and each rope's share of the weight. `knots` are from the centre of mass."""
    knots, along = knots @ tree.rotation(stated).T, knots[1:] - knots[0]
    along, turn = along @ tree.rotation(stated).T, np.array([1.0, 0, 0, 0])
    # It tips until its centre of mass is under the knots, as far as one rope or a row of them lets it.
    across = np.linalg.lstsq(along[:, :2].T, -knots[0, :2], rcond=1e-3)[0]
    pivot = knots[0] + across @ along
    shares = np.append(1 - across.sum(), across)
    if np.linalg.matrix_rank(along[:, :2], tol=1e-3) < 2 and pivot[2] <= 0:
        raise InputError("the ropes are tied below the centre of mass, so the robot would tip over; correct their `at`")
    if np.linalg.matrix_rank(along[:, :2], tol=1e-3) == 2:
        shares = np.linalg.lstsq(np.vstack([knots[:, :2].T, np.ones(len(knots))]), [0, 0, 1], rcond=None)[0]
    else:
        mujoco.mju_quatZ2Vec(turn, pivot)
    if shares.min() < -1e-6:
        raise InputError("the centre of mass is not between the ropes, so one would go slack; correct their `at`")
    mujoco.mju_mulQuat(turn, turn * [1, -1, -1, -1], stated)
    return turn, shares
