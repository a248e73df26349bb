"""`Guards`: where a deployment would have damped a simulated robot. Another trainer's policy knows nothing of them."""

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.policy import Policy
from pace.runtime.ros_control import POSITION_MARGIN, SPEED_TIME, TRACKING_LIMIT, TRACKING_TIME
from pace.sim.walking import WalkingBatch


class Guards:
    """The controller's guards on position, speed and tracking, and the deployment's on tilt, for a batch of robots.

    `fault` is the code of the one that tripped first on each robot, and `joint` its joint. Both are empty until then.
    """

    def __init__(self, policy: Policy, batch: WalkingBatch) -> None:
        robot, joints, self._qpos = batch.scene.robot, batch.scene.mounted.joints, batch.qpos
        limits, unit_scale = policy.metadata.limits, robot.column("unit_scale", joints)
        # A limit that does not exist is NaN, which nothing is beyond.
        lower, upper, self._speed = (np.array(limits[key], dtype=float) for key in ("lower", "upper", "velocity_limit"))
        self._lower, self._upper = lower - POSITION_MARGIN * unit_scale, upper + POSITION_MARGIN * unit_scale
        self._error, self._upright = TRACKING_LIMIT * unit_scale, np.cos(robot.ros.tilt_limit)
        self._joints, self._tick = joints, batch.scene.mounted.simulation.tick
        self._fast_for, self._far_for = np.zeros((2, len(batch.qpos), len(joints)))
        self.fault, self.joint = np.full((2, len(batch.qpos)), "", dtype=object)

    @property
    def tripped(self) -> Mask:
        return np.asarray(self.fault != "")

    def watch(self, target: Floats, position: Floats, velocity: Floats) -> None:
        """Once a tick, with the protected target."""
        self._fast_for = (self._fast_for + self._tick) * (np.abs(velocity) > self._speed)
        self._far_for = (self._far_for + self._tick) * (np.abs(target - position) > self._error)
        self._trip("position", (position < self._lower) | (position > self._upper))
        # At exactly these times, the jitter of the controller's clock decides.
        self._trip("speed", self._fast_for > SPEED_TIME - 1e-9)
        self._trip("tracking", self._far_for > TRACKING_TIME - 1e-9)
        if (tilted := 1 - 2 * (self._qpos[:, 4] ** 2 + self._qpos[:, 5] ** 2) < self._upright).any():
            self.fault[tilted & ~self.tripped] = "tilt"

    def _trip(self, fault: str, beyond: Mask) -> None:
        if beyond.any():
            for robot in np.flatnonzero(beyond.any(axis=1) & ~self.tripped):
                self.fault[robot], self.joint[robot] = fault, self._joints[beyond[robot].argmax()]
