"""The mount of a robot whose base moves as its IMU says. Given that motion, the limbs are independent again.

The base sits on a ball joint that is too heavy for the limbs to disturb. At each tick it is set upright and given the
gyro's speed and its rate of change, and gravity is set to minus the accelerometer's reading.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco

from pace.robot import Robot
from pace.robot.model.defaults import plain_defaults
from pace.sim.model import BASE_JOINT
from pace.sim.mounts.clamped import Clamped, only_base

MOVED_DOFS = 3
HEAVY = 1e7  # times the robot's largest inertia


@dataclass(frozen=True)
class MovedByImu(Clamped):
    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec = super().attach(robot, joints)
        armature = HEAVY * robot.model.dof_M0.max()
        only_base(spec, robot).add_joint(
            plain_defaults(spec), name=BASE_JOINT, type=mujoco.mjtJoint.mjJNT_BALL, pos=[0, 0, 0], armature=armature
        )
        return spec

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        super().configure(robot, model)
        model.opt.tolerance *= model.dof_M0[3:].mean() / model.stat.meaninertia  # MuJoCo scales it by the mean
