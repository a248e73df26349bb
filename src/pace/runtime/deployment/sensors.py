"""From joint states, an IMU, odometry and foot sensors to the `State` that a policy sees. Times are steady seconds."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.errors import InputError, Notice, listing
from pace.policy.observations import State
from pace.policy.readings import foot_contact
from pace.robot import Robot
from pace.robot.frames import SensorFrame, base_mounts, turned
from pace.robot.imu_check import (
    MIN_WATCHED_TURN,
    ImuLog,
    check_at_rest,
    check_in_motion,
    mounting_fix,
    upright_mounting,
)
from pace.robot.model import tree
from pace.runtime.messages import Imu, Odometry
from pace.runtime.monitor import Monitor

GRAVITY_RANGE = (8.3, 11.3)  # m/s² that an accelerometer at rest may read
MAX_RESTING_TILT = 0.5  # rad
MAX_RESTING_SPEED = 0.3  # rad/s, and m/s
AVERAGING = 0.3  # s, of the readings that the checks at rest go by
WATCHED = 1.5  # s of readings, over which the IMU's parts must go on agreeing
IMU, ODOMETRY, FEET = "the IMU", "odometry", "the foot sensors"
_NEVER_HEARD = {
    IMU: "; a policy needs its gyro, accelerometer and orientation",
    ODOMETRY: "; this policy observes the base's velocity, so give an estimate, or train with `linear_velocity=False`",
    FEET: "; this policy observes which feet are down, so it needs a driver whose readings have a contact for each",
}


class Sensors:
    """The joints' readings are the monitor's. `feet` are those whose contact the policy observes."""

    def __init__(self, robot: Robot, monitor: Monitor, feet: Sequence[str] = ()) -> None:
        self._ros, self.monitor, self._mounts = robot.ros, monitor, base_mounts(robot)
        self._hip_centre = robot.hip_centre
        self._heard_at = dict.fromkeys((IMU, ODOMETRY, FEET), -math.inf)
        self._stamps: dict[str, int] = {}
        self._unusable: dict[str, Notice | None] = {}
        self._stated_imu = turned(robot.ros.imu_rpy) if robot.ros.imu_rpy else None
        self.mounting: Floats = np.eye(3)  # of the IMU, as it is stated
        self.imu_rows = deque[Floats]()  # the recent ones, for an `ImuLog`
        self.wrong_imu: Notice | None = None  # its readings contradict each other, or the legs
        self._angular = self._gravity = self._linear = self._acceleration = np.full(3, np.nan)
        self._feet, self._contact = feet, np.ones(len(feet))
        self._lever = np.zeros(3)
        self._resting = np.full((3, 3), np.nan)  # the means of acceleration, angular and linear velocity

    def on_imu(self, now: float, imu: Imu) -> None:
        mount = self._stated_imu or self._mount(imu.frame)
        self._unusable[IMU] = self._imu_problem(imu, mount)
        if not self._is_news(IMU, imu.stamp) or self._unusable[IMU] or mount is None or imu.orientation is None:
            return
        orientation = imu.orientation / math.sqrt(imu.orientation @ imu.orientation)
        row = np.concatenate([[now], orientation, imu.angular_velocity, imu.acceleration])
        elapsed, self._heard_at[IMU], self.mounting = now - self._heard_at[IMU], now, mount.rotation
        self.monitor.liveness.on_imu(now, row[1:])
        self._remember(row, after_a_gap=elapsed > self._ros.sensor_timeout)
        self._gravity = mount.rotation @ -tree.rotation(orientation)[2]
        self._angular, self._acceleration = mount.rotation @ imu.angular_velocity, mount.rotation @ imu.acceleration
        newest = np.array([self._acceleration, self._angular, self.state().linear_velocity])
        share = min(elapsed / AVERAGING, 1)
        self._resting = np.where(np.isfinite(self._resting), self._resting + share * (newest - self._resting), newest)

    def on_odometry(self, now: float, odometry: Odometry) -> None:
        stated = self._ros.odometry_twist
        mount = self._mount(odometry.child_frame) or (SensorFrame(np.eye(3), self._hip_centre) if stated else None)
        self._unusable[ODOMETRY] = None if mount else self._unknown(ODOMETRY, odometry.child_frame, "odometry_twist")
        if not self._is_news(ODOMETRY, odometry.stamp) or mount is None:
            return
        velocity = odometry.linear_velocity
        if stated == "world":
            velocity = velocity @ _rotation(odometry.orientation)
        self._unusable[ODOMETRY] = _not_a_number(ODOMETRY, velocity)
        self._linear, self._lever = mount.rotation @ velocity, mount.position - self._hip_centre
        self._heard_at[ODOMETRY] = now

    def on_contact(self, now: float, contact: Mapping[str, bool]) -> None:
        self._stamps[FEET], self._unusable[FEET] = 0, None
        try:
            self._contact, self._heard_at[FEET] = foot_contact(contact, self._feet), now
        except InputError as error:
            self._unusable[FEET] = Notice("contact", str(error))

    def state(self) -> State:
        (x, y, z), (a, b, c) = self._angular.tolist(), self._lever.tolist()
        linear = self._linear - (y * c - z * b, z * a - x * c, x * b - y * a)
        position, velocity = self.monitor.position, self.monitor.velocity
        return State(linear, self._angular, self._gravity, position, velocity, self._acceleration, self._contact)

    def planar_velocity(self, now: float) -> Floats:
        """vx, vy and wz; the first two are NaN without fresh odometry."""
        linear = self.state().linear_velocity[:2] * (np.nan if self._silence(ODOMETRY, now) else 1)
        return np.array([*linear, self._angular[2]])

    @property
    def tilt(self) -> float:
        """By the orientation."""
        return math.acos(min(max(-self._gravity[2], -1), 1))

    @property
    def felt_tilt(self) -> float:
        """By the accelerometer, which also feels the robot speed up and slow down."""
        x, y, z = self._resting[0]
        return math.atan2(math.hypot(x, y), z)

    def imu_problem(self, now: float) -> Notice | None:
        """Why there is no reading of it."""
        repeats = Notice("stale", "the IMU repeats one reading") if self.monitor.liveness.imu_repeats else None
        return self._silence(IMU, now) or repeats

    def odometry_problem(self, now: float) -> Notice | None:
        return self._silence(ODOMETRY, now) if self.monitor.needs_odometry else None

    def contact_problem(self, now: float) -> Notice | None:
        return self._silence(FEET, now) if self._feet else None

    def watch_imu(self) -> None:
        """Call a few times a second while the robot stands or walks. A later look names a mistake better."""
        if self.imu_rows and self.imu_rows[-1][0] - self.imu_rows[0][0] > WATCHED / 2:
            self.wrong_imu = check_in_motion(ImuLog.of(self.imu_rows), MIN_WATCHED_TURN) or self.wrong_imu

    def problem_at_rest(self) -> Notice | None:
        """What a robot that lies or stands still should not sense."""
        acceleration, angular, linear = self._resting
        size = float(np.linalg.norm(acceleration))
        if not GRAVITY_RANGE[0] <= size <= GRAVITY_RANGE[1]:
            message = f"the IMU reads {size:.3g} m/s² at rest | expected {GRAVITY}; give m/s², with gravity left in"
        elif self.felt_tilt > MAX_RESTING_TILT:
            seen = ", ".join(f"{component:.1f}" for component in -acceleration)
            fix = mounting_fix(upright_mounting(acceleration @ self.mounting))
            message = (
                f"gravity is ({seen}) in the base's frame | expected (0, 0, -9.8); set the robot level or, if it is, "
                f"set {fix}. Standing up then checks the last angle"
            )
        elif problem := check_at_rest(self.imu_rows[-1][1:5], acceleration @ self.mounting):
            return problem
        elif (speed := np.linalg.norm(angular)) > MAX_RESTING_SPEED:
            fix = "keep the robot still, and check the unit: if it is deg/s, multiply it by 0.0174533 in the driver"
            message = f"the IMU turns at {speed:.2g} rad/s; {fix}"
        elif self.monitor.needs_odometry and np.linalg.norm(linear) > MAX_RESTING_SPEED:
            return Notice("odometry", f"odometry says {np.linalg.norm(linear):.2g} m/s at rest; restart the estimator")
        else:
            return None
        return Notice("imu", message)

    def _remember(self, row: Floats, after_a_gap: bool) -> None:
        """A gyro cannot be added up across a gap, or across readings that only repeat."""
        if after_a_gap or self.monitor.liveness.imu_repeats:
            self.imu_rows.clear()
        self.imu_rows.append(row)
        while row[0] - self.imu_rows[0][0] > WATCHED:
            self.imu_rows.popleft()

    def _silence(self, sensor: str, now: float) -> Notice | None:
        if (unusable := self._unusable.get(sensor)) or now - self._heard_at[sensor] <= self._ros.sensor_timeout:
            return unusable
        fix = "" if sensor in self._stamps else _NEVER_HEARD[sensor]
        return Notice("stale", f"nothing fresh comes from {sensor}{fix}")

    def _is_news(self, sensor: str, stamp: int) -> bool:
        """A stamp of zero is no stamp."""
        before, self._stamps[sensor] = self._stamps.get(sensor), stamp
        return stamp != before or not stamp

    def _mount(self, frame: str) -> SensorFrame | None:
        """A frame may carry a robot's prefix."""
        return self._mounts.get(frame) or self._mounts.get(frame.rpartition("/")[2])

    def _imu_problem(self, imu: Imu, mount: SensorFrame | None) -> Notice | None:
        if mount is None:
            return self._unknown(IMU, imu.frame, "imu_rpy")
        if imu.orientation is None or abs(imu.orientation @ imu.orientation - 1) > 0.1:
            return Notice("imu", "the IMU gives no orientation; put a filter such as imu_filter_madgwick behind it")
        return _not_a_number(IMU, np.concatenate([imu.orientation, imu.angular_velocity, imu.acceleration]))

    def _unknown(self, sensor: str, frame: str, key: str) -> Notice:
        message = f"the frame of {sensor} is '{frame}' | the base has {listing(self._mounts, 6)}"
        return Notice("frame", f"{message}; use one of those, or state ros.{key} in the robot file")


def _not_a_number(sensor: str, values: Floats) -> Notice | None:
    return None if np.isfinite(values).all() else Notice("nan", f"a reading from {sensor} is not a number")


def _rotation(quaternion: Floats) -> Floats:
    size = math.sqrt(quaternion @ quaternion)
    return tree.rotation(quaternion / size) if size > 0.5 else np.full((3, 3), np.nan)
