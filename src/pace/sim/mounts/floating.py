"""The mount of a robot that nothing holds, for inverse dynamics. Gravity is a part of the base's acceleration."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco

from pace.robot import Robot
from pace.robot.model.defaults import plain_defaults
from pace.sim.model import BASE_JOINT
from pace.sim.mounts.clamped import Clamped, only_base


@dataclass(frozen=True)
class Floating(Clamped):
    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec = super().attach(robot, joints)
        only_base(spec, robot).add_joint(plain_defaults(spec), name=BASE_JOINT, type=mujoco.mjtJoint.mjJNT_FREE)
        return spec

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        model.opt.gravity = 0
