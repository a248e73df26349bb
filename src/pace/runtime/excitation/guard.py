"""`MotionGuard`: what forbids an excitation, and what stops one. Times are steady seconds."""

import math

import numpy as np

from pace.actuator.guards import POSITION_MARGIN, JointGuards
from pace.core.arrays import Floats
from pace.errors import Notice
from pace.excite.plan import TRACKING_TIME, tracking_limit
from pace.excite.swing import SwingGuard
from pace.robot import Robot
from pace.runtime.messages import Imu
from pace.runtime.monitor import Monitor

PEER_TIMEOUT = 1.0  # s of silence from the recorder or an IMU, beyond the robot file's sensor_timeout
UNKNOWN_SLACK = 0.15  # rad that a target may move before its joint does, until the joint has been tried
_FAULTS = {
    "frozen": "the encoder of {} is frozen, or the joint is stuck",
    "position": "{} passed its limit",
    "speed": "{} passed its speed limit",
    "tracking": "{} stays far from its target",
}


class MotionGuard:
    def __init__(self, robot: Robot, monitor: Monitor) -> None:
        self._robot, self.monitor, self._swing = robot, monitor, SwingGuard(robot)
        self._timeout = robot.ros.sensor_timeout
        self.slack = UNKNOWN_SLACK * robot.column("unit_scale", monitor.joints)

    def on_imu(self, now: float, imu: Imu) -> None:
        self.monitor.liveness.on_imu(now, np.concatenate([imu.angular_velocity, imu.acceleration]))
        self._swing.on_imu(now, imu.angular_velocity, imu.acceleration)

    @property
    def has_imu(self) -> bool:
        return not math.isnan(self._swing.heard_at)

    def obstacle(self, now: float) -> Notice | None:
        """What forbids motion, whether or not the robot is moving yet."""
        monitor = self.monitor
        if problem := (
            monitor.joints_problem(now)
            or monitor.recorder_failure
            or monitor.heartbeat_problem
            or monitor.second_commander
            or monitor.second_publisher
            or monitor.recorder_problem(now)
        ):
            return problem
        if self._robot.mount != "clamped" and not self.has_imu:
            return Notice("stale", "no IMU is heard, and a base that is not clamped needs one; check ros.imu_topic")
        if now - self._swing.heard_at > PEER_TIMEOUT + self._timeout:
            return Notice("stale", "the IMU fell silent")
        return self._swing.problem()

    def start_motion(self, now: float) -> None:
        """A joint that starts past a limit may stay there."""
        robot, joints, position = self._robot, self.monitor.joints, self.monitor.position
        lower, upper, speed, unit_scale = (
            robot.column(key, joints) for key in ("lower", "upper", "velocity_limit", "unit_scale")
        )
        lower = np.minimum(lower, position) - POSITION_MARGIN * unit_scale
        upper = np.maximum(upper, position) + POSITION_MARGIN * unit_scale
        self._joint_guards = JointGuards(lower, upper, speed, tracking_limit(robot, joints), TRACKING_TIME)
        self._checked_at, self._plausible_at = now, np.full(len(joints), now)
        self._min_target = self._max_target = self._last_position = position

    def fault(self, now: float, target: Floats) -> Notice | None:
        """What must stop a motion toward `target`."""
        monitor = self.monitor
        if problem := monitor.controller_fault or self.obstacle(now):
            return problem
        elapsed, self._checked_at = now - self._checked_at, now
        faults = {"frozen": now - self._last_plausible(now, target) > self._timeout}
        faults |= self._joint_guards.check(elapsed, target, monitor.position, monitor.velocity)
        return next(
            filter(None, (monitor.on_joint(joints, code, _FAULTS[code]) for code, joints in faults.items())), None
        )

    def _last_plausible(self, now: float, target: Floats) -> Floats:
        """When each reading last changed, or stood still under a target that had moved no further than the slack."""
        position = self.monitor.position
        changed, self._last_position = position != self._last_position, position
        self._min_target = np.where(changed, target, np.minimum(self._min_target, target))
        self._max_target = np.where(changed, target, np.maximum(self._max_target, target))
        self._plausible_at[self._max_target - self._min_target <= self.slack] = now
        return self._plausible_at
