"""`Guards`: where a deployment would have damped a simulated robot. Another trainer's policy knows nothing of them."""

import numpy as np

from pace.actuator.guards import POSITION_MARGIN, TRACKING_LIMIT, JointGuards
from pace.core.arrays import Floats, Mask
from pace.policy import Policy
from pace.sim.walking import WalkingBatch


class Guards:
    """The controller's guards on position, speed and tracking, and the deployment's on tilt, for a batch of robots.

    `fault` is the code of the one that tripped first on each robot, and `joint` its joint. Both are empty until then.
    """

    def __init__(self, policy: Policy, batch: WalkingBatch) -> None:
        robot, joints, self._batch = batch.scene.robot, batch.scene.mounted.joints, batch
        limits, unit_scale = policy.metadata.limits, robot.column("unit_scale", joints)
        # A limit that does not exist is NaN, which nothing is beyond.
        lower, upper, speed = (np.array(limits[key], dtype=float) for key in ("lower", "upper", "velocity_limit"))
        margin = POSITION_MARGIN * unit_scale
        self._joint_guards = JointGuards(lower - margin, upper + margin, speed, TRACKING_LIMIT * unit_scale)
        self._joints, self._tick = joints, batch.scene.mounted.simulation.tick
        self._tilt_limit = robot.ros.tilt_limit
        self.fault, self.joint = np.full((2, len(batch.qpos)), "", dtype=object)

    @property
    def _tripped(self) -> Mask:
        return np.asarray(self.fault != "")

    def watch(self, target: Floats, position: Floats, velocity: Floats) -> None:
        """Once a tick, with the protected target."""
        for fault, beyond in self._joint_guards.check(self._tick, target, position, velocity).items():
            self._trip(fault, beyond)
        if (tilted := self._batch.tilted(self._tilt_limit)).any():
            self.fault[tilted & ~self._tripped] = "tilt"

    def _trip(self, fault: str, beyond: Mask) -> None:
        if beyond.any():
            for robot in np.flatnonzero(beyond.any(axis=1) & ~self._tripped):
                self.fault[robot], self.joint[robot] = fault, self._joints[beyond[robot].argmax()]
