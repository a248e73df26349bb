"""The sensors that only some imported policies observe: the accelerometer, and the feet's contacts."""

from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats
from pace.policy.layout import Layout
from pace.policy.observations import State
from pace.policy.robot_settings import require_feet
from pace.robot import Robot
from pace.robot.frames import base_mounts
from pace.sim.walking import WalkingBatch

ACCEL_NOISE = 0.1  # m/s²


class FurtherSensors:
    """Make it before the robots are placed. It costs nothing for a policy that observes neither."""

    def __init__(self, batch: WalkingBatch, layout: Layout, random: np.random.Generator) -> None:
        robot = batch.scene.robot
        require_feet(robot, layout.feet)
        self._batch, self._random, self._feet = batch, random, [robot.feet.index(foot) for foot in layout.feet]
        self._place = imu_place(robot) if layout.observes("accelerometer") else None
        if self._place is not None:
            self._qacc = batch.simulator.data("qacc")

    def added_to(self, state: State) -> State:
        if self._feet:
            state = replace(state, foot_contact=self._batch.contacts()[0][:, self._feet].astype(float))
        if self._place is not None:
            felt = self._felt_at(self._place)
            state = replace(state, accelerometer=felt + ACCEL_NOISE * self._random.standard_normal(felt.shape))
        return state

    def _felt_at(self, place: Floats) -> Floats:
        batch, gyro = self._batch, self._batch.qvel[:, 3:6]
        at_hips = batch.to_base(self._qacc[:, :3] - batch.scene.mounted.model.opt.gravity)
        return np.asarray(at_hips + np.cross(self._qacc[:, 3:6], place) + np.cross(gyro, np.cross(gyro, place)))


def imu_place(robot: Robot) -> Floats:
    """From the hips' centre: as the robot file states it, or else the base's first frame with "imu" in its name."""
    named = (frame.position for name, frame in base_mounts(robot).items() if "imu" in name.lower())
    return np.asarray(np.array(robot.ros.imu_xyz or next(named, robot.hip_centre)) - robot.hip_centre)
