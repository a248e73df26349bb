"""From joint states, an IMU and odometry to the `State` that a policy sees. Times are steady seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pace.arrays import Floats
from pace.errors import Notice, listing
from pace.policy.spec import State
from pace.robot import Robot, tree
from pace.robot.frames import SensorFrame, base_mounts, turned
from pace.robot.liveness import Liveness

GRAVITY = 9.81
GRAVITY_RANGE = (8.3, 11.3)  # m/s² that an accelerometer at rest may read
MOST_DISAGREEMENT = 0.25  # rad between the accelerometer's and the orientation's idea of down
MOST_RESTING_TILT = 0.5  # rad
MOST_RESTING_SPEED = 0.3  # rad/s, and m/s
AVERAGING = 0.3  # s, of the readings that the checks at rest go by


@dataclass(frozen=True)
class Imu:
    stamp: int
    frame: str
    orientation: Floats | None  # w, x, y and z; None if the IMU gives none
    angular_velocity: Floats
    acceleration: Floats


@dataclass(frozen=True)
class Odometry:
    stamp: int
    child_frame: str
    orientation: Floats  # of the child frame in the world, as w, x, y and z
    linear_velocity: Floats


class Sensors:
    """Joints come out in the order of `joints`, in whichever order they are heard."""

    def __init__(self, robot: Robot, joints: Sequence[str], needs_odometry: bool) -> None:
        self._ros, self._joints, self._mounts = robot.ros, list(joints), base_mounts(robot)
        self._heard_at = dict.fromkeys(
            ["joint states", "the IMU", *(["odometry"] if needs_odometry else [])], -math.inf
        )
        self._odometry_at = -math.inf
        self._stamps: dict[str, int] = {}
        self._unusable: dict[str, Notice | None] = {}
        self._names: Sequence[str] = ()
        self._imu_values, self.liveness = np.zeros(0), Liveness(joints, robot.ros.sensor_timeout)
        self._stated_imu = turned(robot.ros.imu_rpy) if robot.ros.imu_rpy else None
        self.position = self.velocity = np.full(len(joints), np.nan)
        self._angular = self._gravity = self._linear = self._acceleration = np.full(3, np.nan)
        self._lever = np.zeros(3)
        self._resting = np.full((4, 3), np.nan)  # the means of acceleration, gravity, angular and linear velocity

    def by_name(self, values: Sequence[float]) -> Floats:
        """Values in the order of the last joint states, in the policy's."""
        return np.asarray(values, dtype=float).take(self._columns)

    def hear_joints(
        self, now: float, names: Sequence[str], position: Sequence[float], velocity: Sequence[float]
    ) -> None:
        """`names` holds every one of `joints`."""
        if names != self._names:
            self._names, self._columns = names, np.array([names.index(name) for name in self._joints])
        self.position, self.velocity = self.by_name(position), self.by_name(velocity)
        self._heard_at["joint states"] = now
        self.liveness.hear_joints(now, self.position, self.velocity)

    def hear_imu(self, now: float, imu: Imu) -> None:
        mount = self._stated_imu or self._mount(imu.frame)
        self._unusable["the IMU"] = self._imu_problem(imu, mount)
        if not self._is_news("the IMU", imu.stamp) or mount is None or imu.orientation is None:
            return
        self._imu_values = np.concatenate([imu.orientation, imu.angular_velocity, imu.acceleration])
        self.liveness.hear_imu(now, self._imu_values)
        self._gravity = mount.rotation @ -_rotation(imu.orientation)[2]
        self._angular, self._acceleration = mount.rotation @ imu.angular_velocity, mount.rotation @ imu.acceleration
        newest = np.array([self._acceleration, self._gravity, self._angular, self.state().linear_velocity])
        share = min((now - self._heard_at["the IMU"]) / AVERAGING, 1)
        self._resting = np.where(np.isfinite(self._resting), self._resting + share * (newest - self._resting), newest)
        self._heard_at["the IMU"] = now

    def hear_odometry(self, now: float, odometry: Odometry) -> None:
        stated = self._ros.odometry_twist
        mount = self._mount(odometry.child_frame) or (turned((0, 0, 0)) if stated else None)
        self._unusable["odometry"] = (
            None if mount else self._unknown("odometry", odometry.child_frame, "odometry_twist")
        )
        if not self._is_news("odometry", odometry.stamp) or mount is None:
            return
        velocity = odometry.linear_velocity
        if stated == "world":
            velocity = velocity @ _rotation(odometry.orientation)
        self._linear, self._lever, self._odometry_at = mount.rotation @ velocity, mount.position, now
        if "odometry" in self._heard_at:
            self._heard_at["odometry"] = now

    def state(self) -> State:
        (x, y, z), (a, b, c) = self._angular.tolist(), self._lever.tolist()
        linear = self._linear - (y * c - z * b, z * a - x * c, x * b - y * a)
        return State(linear, self._angular, self._gravity, self.position, self.velocity)

    def planar_velocity(self, now: float) -> Floats:
        """vx, vy and wz; the first two are NaN without fresh odometry."""
        linear = self.state().linear_velocity[:2] * (
            1 if now - self._odometry_at <= self._ros.sensor_timeout else np.nan
        )
        return np.array([*linear, self._angular[2]])

    @property
    def tilt(self) -> float:
        return math.acos(min(max(-self._gravity[2], -1), 1))

    def problem(self, now: float, moving: bool = False) -> Notice | None:
        """What makes the state unfit for a policy. On a `moving` robot, an IMU never repeats itself."""
        for name, heard_at in self._heard_at.items():
            if unusable := self._unusable.get(name):
                return unusable
            if now - heard_at > self._ros.sensor_timeout:
                return Notice("stale", f"nothing fresh comes from {name}")
        if dead := self.liveness.problem(now):
            return dead
        if moving and self.liveness.imu_repeats:
            return Notice("stale", "the IMU repeats one reading")
        read = {
            "joint states": (self.position, self.velocity),
            "the IMU": (self._imu_values,),
            "odometry": (self._linear,),
        }
        for name in self._heard_at:
            if not all(np.isfinite(each).all() for each in read[name]):
                return Notice("nan", f"a reading from {name} is not a number")
        return None

    def problem_at_rest(self) -> Notice | None:
        """What a robot that lies or stands still should not sense."""
        acceleration, gravity, angular, linear = self._resting
        size = float(np.linalg.norm(acceleration))
        if not GRAVITY_RANGE[0] <= size <= GRAVITY_RANGE[1]:
            message = f"the IMU reads {size:.3g} m/s² at rest | expected {GRAVITY}; give m/s², with gravity left in"
        elif acceleration[2] < size * math.cos(MOST_RESTING_TILT):
            seen = ", ".join(f"{each:.1f}" for each in -acceleration)
            message = (
                f"gravity is ({seen}) in the base's frame | expected (0, 0, -9.8); "
                "set the robot level, or correct the IMU's mounting with ros.imu_rpy"
            )
        elif -acceleration @ gravity < size * math.cos(MOST_DISAGREEMENT):
            message = (
                "the IMU's orientation disagrees with its accelerometer; it must be x, y, z, w, with the world's z up"
            )
        elif np.linalg.norm(angular) > MOST_RESTING_SPEED:
            message = f"the IMU turns at {np.linalg.norm(angular):.2g} rad/s; keep the robot still, and check the unit"
        elif "odometry" in self._heard_at and np.linalg.norm(linear) > MOST_RESTING_SPEED:
            return Notice("odometry", f"odometry says {np.linalg.norm(linear):.2g} m/s at rest; restart the estimator")
        else:
            return None
        return Notice("gravity", message)

    def _is_news(self, sensor: str, stamp: int) -> bool:
        """A stamp of zero is no stamp."""
        before, self._stamps[sensor] = self._stamps.get(sensor), stamp
        return stamp != before or not stamp

    def _mount(self, frame: str) -> SensorFrame | None:
        """A frame may carry a robot's prefix."""
        return self._mounts.get(frame) or self._mounts.get(frame.rpartition("/")[2])

    def _imu_problem(self, imu: Imu, mount: SensorFrame | None) -> Notice | None:
        if mount is None:
            return self._unknown("the IMU", imu.frame, "imu_rpy")
        if imu.orientation is None or abs(imu.orientation @ imu.orientation - 1) > 0.1:
            return Notice("imu", "the IMU gives no orientation; put a filter such as imu_filter_madgwick behind it")
        return None

    def _unknown(self, sensor: str, frame: str, key: str) -> Notice:
        message = f"the frame of {sensor} is '{frame}' | the base has {listing(self._mounts, 6)}"
        return Notice("frame", f"{message}; use one of those, or state ros.{key} in the robot file")


def _rotation(quaternion: Floats) -> Floats:
    size = math.sqrt(quaternion @ quaternion)
    return tree.rotation(quaternion / size) if size > 0.5 else np.full((3, 3), np.nan)
