"""The guards of an excitation. Times are steady seconds, given by the caller."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.errors import Notice
from pace.excite.swing import SwingGuard
from pace.robot import Robot
from pace.runtime.liveness import Liveness
from pace.runtime.ros_control import NO_HEARTBEAT, POSITION_MARGIN, controller_fault, untrusted_speeds, wrong_speed

PEER_TIMEOUT = 1.0  # s of silence from the recorder or an IMU
MIN_TRACKING_LIMIT = 0.35  # rad
TRACKING_TIME = 0.3  # s; shorter than the controller's, so that a run stops itself before the controller must
SPEED_TIME = 0.01  # s
UNKNOWN_SLACK = 0.15  # rad that a target may move before its joint does, until the joint has been tried


def tracking_limit(robot: Robot, joints: Sequence[str]) -> Floats:
    """How far from its target a joint may stay."""
    unit_scale, amplitude, load, kp = (
        robot.column(name, joints) for name in ("unit_scale", "amplitude", "load", "effective_kp")
    )
    return np.asarray(np.maximum(MIN_TRACKING_LIMIT * unit_scale, 3 * np.abs(amplitude)) + load / kp)


class SafetyMonitor:
    """Hears what the robot and the other nodes report, and names the first thing that is wrong."""

    def __init__(self, robot: Robot, joints: Sequence[str]) -> None:
        self.joints, self._ros = tuple(joints), robot.ros
        self.position = self.velocity = self._unchanged = np.full(len(joints), np.nan)
        self.stamp = 0  # ns, of the newest reading
        self.may_run = False  # the emergency stop is heard, and released
        self.controller_fault: Notice | None = None
        self.proving = False  # the controller has yet to follow targets: it first proves its link and its drives
        self.rivals: Sequence[str] = ()  # topics with a second publisher
        self._speed_ratios: Sequence[float] = ()
        unit_scale = robot.column("unit_scale", joints)
        self.slack = UNKNOWN_SLACK * unit_scale
        self._lower, self._upper = robot.column("lower", joints), robot.column("upper", joints)
        self._margin, self._fastest = POSITION_MARGIN * unit_scale, robot.column("velocity_limit", joints)
        self._furthest = tracking_limit(robot, joints)
        self._liveness = Liveness(joints, robot.ros.sensor_timeout)
        self._sensed_at = self._recorded_at = -math.inf
        self._swing, self._needs_imu = SwingGuard(robot), robot.mount != "clamped"
        self._recorded, self._recorder_error = 0, ""

    def sense(self, now: float, stamp: int, position: Floats, velocity: Floats) -> None:
        """A reading with the stamp of the one before is no news. A stamp of zero is no stamp."""
        if stamp != self.stamp or not stamp:
            self._sensed_at, self.stamp, self.position, self.velocity = now, stamp, position, velocity
            self._liveness.on_joints(now, position, velocity)

    def on_controller(self, sample: Any) -> None:
        """`sample` has the fields of pace_msgs/Sample, with the joints in this order."""
        if sample.fault == "frozen" and not self.controller_fault:
            self._liveness.on_frozen(sample.fault_joint)
        self.controller_fault, self._speed_ratios = controller_fault(sample), sample.speed_ratio
        self.may_run, self.proving = sample.may_run, sample.state != "following"

    def speed_problem(self) -> Notice | None:
        """A speed that would mislead the guards. One of zero is taken as not reported, since a fit needs none."""
        ratios = np.asarray(self._speed_ratios)
        wrong = untrusted_speeds(ratios) & (ratios != 0)
        return wrong_speed(self.joints[wrong.argmax()], ratios[wrong.argmax()]) if wrong.any() else None

    def on_imu(self, now: float, angular_velocity: Floats, acceleration: Floats) -> None:
        self._liveness.on_imu(now, np.concatenate([angular_velocity, acceleration]))
        self._swing.hear(now, angular_velocity, acceleration)

    def on_recorder(self, now: float, samples: int, error: str) -> None:
        if samples > self._recorded:
            self._recorded_at = now
        self._recorded, self._recorder_error = samples, error

    @property
    def has_imu(self) -> bool:
        return not math.isnan(self._swing.heard_at)

    @property
    def recorder_failure(self) -> Notice | None:
        return Notice("recorder", f"the recorder failed: {self._recorder_error}") if self._recorder_error else None

    def sensor_problem(self, now: float) -> Notice | None:
        if now - self._sensed_at > self._ros.sensor_timeout:
            return Notice("stale", "no fresh joint states arrive")
        return self._on_joint(~np.isfinite(self.position), "nan", "the position of {} is not a number")

    def obstacle(self, now: float) -> Notice | None:
        """What forbids motion, whether or not the robot is moving yet."""
        if problem := self.sensor_problem(now) or self._liveness.problem(now) or self.recorder_failure:
            return problem
        if not self.may_run:
            return NO_HEARTBEAT
        if self.rivals:
            return Notice("second_publisher", f"another node also publishes {self.rivals[0]}")
        if now - self._recorded_at > PEER_TIMEOUT + self._ros.sensor_timeout:
            return Notice("recorder", "the recorder is not receiving")
        if self._needs_imu and not self.has_imu:
            return Notice("stale", "no IMU is heard, and a base that is not clamped needs one; check ros.imu_topic")
        if now - self._swing.heard_at > PEER_TIMEOUT + self._ros.sensor_timeout:
            return Notice("stale", "the IMU fell silent")
        return self._swing.problem()

    def begin(self, now: float) -> None:
        """Call as motion starts. A joint that starts past a limit may stay there."""
        self._lowest = np.minimum(self._lower, self.position) - self._margin
        self._highest = np.maximum(self._upper, self.position) + self._margin
        self._excused_at, self._tracked_at, self._slow_at = np.full((3, len(self.joints)), now)
        self._min_target = self._max_target = self._unchanged = self.position

    def fault(self, now: float, target: Floats) -> Notice | None:
        """What must stop a motion toward `target`."""
        if problem := self.controller_fault or self.obstacle(now):
            return problem
        position = self.position
        changed, self._unchanged = position != self._unchanged, position
        self._min_target = np.where(changed, target, np.minimum(self._min_target, target))
        self._max_target = np.where(changed, target, np.maximum(self._max_target, target))
        self._tracked_at[np.abs(target - position) <= self._furthest] = now
        self._slow_at[~(np.abs(self.velocity) > self._fastest)] = now
        self._excused_at[self._max_target - self._min_target <= self.slack] = now
        frozen = now - self._excused_at > self._ros.sensor_timeout
        return (
            self._on_joint(frozen, "frozen", "the encoder of {} is frozen, or the joint is stuck")
            or self._on_joint((position < self._lowest) | (position > self._highest), "position", "{} passed its limit")
            or self._on_joint(now - self._slow_at > SPEED_TIME, "speed", "{} passed its speed limit")
            or self._on_joint(now - self._tracked_at > TRACKING_TIME, "tracking", "{} stays far from its target")
        )

    def _on_joint(self, wrong: Mask, code: str, message: str) -> Notice | None:
        if not wrong.any():
            return None
        joint = self.joints[wrong.argmax()]
        return Notice(code, message.format(joint), joint=joint)
