"""The simulated robot behind the controller's compiled law, with no ROS, on a clock that the test owns."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from pace.runtime.drivers.simulated.faults import FaultyRobot
from pace.runtime.drivers.simulated.sensor_model import USUAL, SensorModel
from pace.runtime.law import CompiledLaw
from pace.runtime.ros_control import controller_parameters

FINE = SensorModel(bits=24, noise=500, gyro_noise=0.005)  # 0.2 mrad of noise, and an exact speed


def with_ros(robot, **settings):
    return replace(robot, ros=robot.ros.model_copy(update=settings))


class Controlled:
    """A cycle is `sense` and then `drive`. The controller has the joints in this `order`.

    `travel` and `top_speed` are the most that any joint has really done since `mark`, whatever its encoder says.
    """

    def __init__(self, robot, dynamics, drive, sensors=USUAL, seed=0, grounded=False, order=None):
        self.robot, self.rate = with_ros(robot, drive=drive), robot.excitation.rate
        self.live = FaultyRobot(self.robot, dynamics, seed=seed, grounded=grounded, sensors=sensors)
        self.order = np.arange(len(robot.driven)) if order is None else np.array(order)
        self.law = CompiledLaw(controller_parameters(self.robot) | {"joints": [robot.driven[at] for at in self.order]})
        self._back, self._unset = np.argsort(self.order), np.full(len(self.order), np.nan)
        self._setpoint = np.zeros(len(self.order))  # as ODrive's plugin has it, until it is written
        self.sequence, self.now, self.pressed = 0, 1.0, False
        self.mark()

    @property
    def angles(self):
        return self.live.qpos[-len(self.order) :].copy()

    def mark(self):
        self._marked, self.travel, self.top_speed = self.angles, 0.0, 0.0

    def command(self, joints, target, kp, kd):
        for values in zip(joints, target.tolist(), kp.tolist(), kd.tolist(), strict=True):
            self.law.command(self.now, *values)

    def sense(self):
        """Returns the controller's sample."""
        self.sequence += 1
        self.now, law = 1 + self.sequence / self.rate + self.live.stamp_error(), self.law
        law.heartbeat(self.now, not self.pressed)
        position, velocity = (each[self.order] for each in self.live.read())
        self.out = law.update(self.now, position, velocity)
        state, fault, joint = law.status
        return SimpleNamespace(
            **self.out,
            sequence=self.sequence,
            rate=self.rate,
            name=law.joints,
            position=position,
            velocity=velocity,
            state=state,
            fault=fault,
            fault_joint=joint,
            moved_joint=law.moved_joint if fault else "",
            may_run=law.may_run(self.now),
        )

    def drive(self):
        out, back, unset = self.out, self._back, self._unset
        if self.robot.ros.drive == "effort":
            self.live.step(unset, unset, unset, out["effort"][back])
        else:
            np.copyto(self._setpoint, out["drive_position"], where=np.isfinite(out["drive_position"]))
            self.live.step(self._setpoint[back], out["drive_kp"][back], out["drive_kd"][back], unset)
        self.travel = max(self.travel, np.abs(self.live.qpos[-len(back) :] - self._marked).max())
        self.top_speed = max(self.top_speed, np.abs(self.live.qvel[-len(back) :]).max())
