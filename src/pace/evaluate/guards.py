"""`Guards`: where a deployment would have damped a simulated robot. Another trainer's policy knows nothing of them."""

import numpy as np
from numpy.typing import NDArray

from pace.arrays import Floats, Mask
from pace.policy import Policy
from pace.robot.ros_control import POSITION_MARGIN, SPEED_TIME, TRACKING_LIMIT, TRACKING_TIME
from pace.sim.walking import WalkingBatch


class Guards:
    """`first` names the guard that tripped first on each robot, and is empty where none has.

    A simulated joint passes its limits sooner than a real one: its stops are soft, and without a torque-speed line its
    drive is as strong at any speed. Such a guard is named in `doubtful` instead.
    """

    def __init__(self, policy: Policy, batch: WalkingBatch) -> None:
        robot, joints, self._qpos = batch.scene.robot, batch.scene.mounted.joints, batch.qpos
        limits, travel = policy.metadata.limits, robot.column("travel", joints)
        # A limit that does not exist is NaN, which nothing is beyond.
        lower, upper, self._speed = (np.array(limits[key], dtype=float) for key in ("lower", "upper", "velocity_limit"))
        self._lower, self._upper = lower - POSITION_MARGIN * travel, upper + POSITION_MARGIN * travel
        self._error, self._upright = TRACKING_LIMIT * travel, np.cos(robot.ros.tilt_limit)
        self._joints, self._tick = joints, batch.scene.mounted.simulation.tick
        self._fast_for, self._far_for = np.zeros((2, len(batch.qpos), len(joints)))
        self._fades = np.isfinite(batch.simulator.servo.limits.no_load_speed)
        self.first, self.doubtful = np.full((2, len(batch.qpos)), "", dtype=object)

    def watch(self, target: Floats, position: Floats, velocity: Floats) -> None:
        """Once a tick, with the protected target."""
        self._fast_for = (self._fast_for + self._tick) * (np.abs(velocity) > self._speed)
        self._far_for = (self._far_for + self._tick) * (np.abs(target - position) > self._error)
        fast = self._fast_for > SPEED_TIME + 1e-9
        self._note(self.doubtful, "the position of ", (position < self._lower) | (position > self._upper))
        self._note(self.first, "the tracking error of ", self._far_for > TRACKING_TIME + 1e-9)
        self._note(self.first, "the speed of ", fast & self._fades)
        self._note(self.doubtful, "the speed of ", fast & ~self._fades)
        tilted = 1 - 2 * (self._qpos[:, 4] ** 2 + self._qpos[:, 5] ** 2) < self._upright
        self.first[tilted & (self.first == "")] = "the tilt"

    def _note(self, names: NDArray[np.object_], lead: str, beyond: Mask) -> None:
        if beyond.any():
            for robot in np.flatnonzero(beyond.any(axis=1) & (names == "")):
                names[robot] = lead + self._joints[beyond[robot].argmax()]
