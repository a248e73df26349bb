"""What the ground does to each foot, from the torques that its leg's motion leaves unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from pace.actuator.terms import Values, acting, stacked
from pace.actuator.terms.imu import ACCEL, ANGULAR_ACCELERATION, GYRO
from pace.core.arrays import Floats, Ints
from pace.robot import Robot, links
from pace.robot.model import tree
from pace.sim.model import MountedModel
from pace.sim.simulator import Simulator

SOLE_REACH = 0.05  # m; the usual lever of the ground's force about a flat foot's origin
MIN_LEVER = 0.001  # m; a straight knee says nothing of the force along its leg


@dataclass(frozen=True)
class Foot:
    columns: Ints  # its leg's joints, from the base outward
    last_joint: str
    point: Floats  # in the frame of that joint's link
    radius: float  # of a ball, which touches the ground that far below `point`

    @property
    def is_flat(self) -> bool:
        return len(self.columns) > 3

    def wrench(self, jacobian: Floats, torque: Floats) -> Floats:
        """The smallest force and moment `(..., 6)` that give `torque` through the leg's `(..., 6, joints)` Jacobian."""
        weighted = jacobian * np.repeat([1, self.is_flat * SOLE_REACH**2], 3)[:, None]
        gram = jacobian.swapaxes(-1, -2) @ weighted + MIN_LEVER**2 * np.eye(len(self.columns))
        return np.asarray(weighted @ np.linalg.solve(gram, torque[..., None]))[..., 0]


def feet_of(robot: Robot, joints: Sequence[str]) -> list[Foot]:
    """Those whose whole leg is among `joints`."""
    model, found = robot.model, []
    data = tree.posed(model, model.qpos0)
    for body in map(model.body, robot.feet):
        leg = [model.joint(joint).name for joint in sorted(tree.chain(model, body.id))]
        if not leg or not set(leg) <= set(joints):
            continue
        foot, link, tip = data.body(body.id), data.body(model.joint(leg[-1]).bodyid[0]), links.tip(model, body.name)
        point = (foot.xpos + foot.xmat.reshape(3, 3) @ tip - link.xpos) @ link.xmat.reshape(3, 3)
        is_ball = (model.geom_bodyid == body.id) & (model.geom_type == int(mujoco.mjtGeom.mjGEOM_SPHERE))
        radius = float(model.geom_size[is_ball, 0].max(initial=0))
        found.append(Foot(np.array([joints.index(name) for name in leg]), leg[-1], point, radius))
    return found


@dataclass(frozen=True)
class FreeMotion:
    """The inverse dynamics of a robot that nothing holds, at some instants. Vectors are in the base's axes."""

    feet: Sequence[Foot]
    base_wrench: Floats  # (instants, 6) the force and the moment about the base's origin that the motion needs
    joint_torque: Floats  # (instants, joints) what the links need
    jacobians: Floats  # (instants, feet, 6, 6 + joints)
    mass: float

    @classmethod
    def of(
        cls, floating: MountedModel, feet: Sequence[Foot], values: Values, motion: Floats, base: Floats, up: Floats
    ) -> "FreeMotion":
        """`motion` is the joints' angle, velocity and acceleration. `base` is as in `pace.actuator.terms.imu`."""
        model, masses = floating.model, {term.name: value for term, value in acting(values, "shape_link")}
        if masses:
            model = Simulator(floating, stacked([masses], len(floating.joints)), "command", 1).model(0)
        (qpos, qvel), data = floating.place(motion[0], motion[1]), mujoco.MjData(model)
        qacc = np.zeros_like(qvel)
        qvel[:, 3:6], qacc[:, :3], qacc[:, 3:6] = base[:, GYRO], base[:, ACCEL], base[:, ANGULAR_ACCELERATION]
        qacc[:, floating.dof_index] = motion[2]
        bodies = [int(model.joint(foot.last_joint).bodyid[0]) for foot in feet]
        needed, jacobians = np.empty_like(qacc), np.empty((len(qpos), len(feet), 6, model.nv))
        points = np.array([foot.point for foot in feet])[..., None]
        below = np.array([foot.radius for foot in feet])[:, None] * up[:, None]
        for row, state in enumerate(zip(qpos, qvel, qacc, strict=True)):
            data.qpos, data.qvel, data.qacc = state
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            mujoco.mj_rne(model, data, 1, needed[row])
            contacts = data.xpos[bodies] + (data.xmat[bodies].reshape(-1, 3, 3) @ points)[..., 0] - below[row]
            for jacobian, contact, body in zip(jacobians[row], contacts, bodies, strict=True):
                mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], contact, body)
        dofs = np.append(np.arange(6), floating.dof_index)
        return cls(
            feet, needed[:, :6], needed[:, floating.dof_index], jacobians[..., dofs], float(model.body_mass.sum())
        )

    def foot_wrenches(self, torque: Floats) -> Floats:
        """As `(instants, feet, 6)`, if the joints give `torque` to the links."""
        lacking = self.joint_torque - torque
        by_foot = [
            foot.wrench(self.jacobians[:, number][..., 6 + foot.columns], lacking[:, foot.columns])
            for number, foot in enumerate(self.feet)
        ]
        return np.stack(by_foot, axis=1)

    def surplus(self, torque: Floats) -> Floats:
        """The wrench `(instants, 6)` that the feet give the base beyond what the model's masses need."""
        given = np.einsum("tfw,tfwb->tb", self.foot_wrenches(torque), self.jacobians[..., :6])
        return np.asarray(given - self.base_wrench)
