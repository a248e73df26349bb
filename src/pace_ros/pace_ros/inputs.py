"""Hands the IMU, odometry, velocity commands and the gamepad to a `Deployment`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, Joy

from pace.core.arrays import Floats
from pace.robot import Robot
from pace.runtime.deployment import sensors
from pace.runtime.deployment.deployment import Deployment
from pace.runtime.ros_control import imu_topic
from pace_ros.node import Mailbox, Node, best_effort, nanoseconds

TWISTS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}


class Inputs:
    def __init__(self, node: Node, robot: Robot, deployment: Deployment, request: Callable[[str], Any]) -> None:
        self._node, self._deployment, self._request = node, deployment, request
        self._imu, self._odometry = (
            node.mailbox(Imu, imu_topic(robot)),
            node.mailbox(Odometry, robot.ros.odometry_topic),
        )
        # A second publisher's readings would be mixed with the true ones.
        self.sensor_topics = [imu_topic(robot), *[robot.ros.odometry_topic] * deployment.sensors.needs_odometry]
        self._twist_topic = node.ros.resolve_topic_name(robot.ros.twist_topic)
        self._twist: Mailbox | None = None
        self._twist_type = ""
        node.ros.create_subscription(Joy, robot.ros.gamepad_topic, self._on_gamepad, best_effort(8))

    def read(self, now: float) -> None:
        """Take the newest of each."""
        deployment = self._deployment
        if imu := self._imu():
            orientation = None if imu.orientation_covariance[0] == -1 else _quaternion(imu.orientation)
            vectors = map(_vector, (imu.angular_velocity, imu.linear_acceleration))
            stamp = nanoseconds(imu.header.stamp)
            deployment.sensors.on_imu(now, sensors.Imu(stamp, imu.header.frame_id, orientation, *vectors))
        if odometry := self._odometry():
            stamp, motion = nanoseconds(odometry.header.stamp), _vector(odometry.twist.twist.linear)
            orientation = _quaternion(odometry.pose.pose.orientation)
            deployment.sensors.on_odometry(now, sensors.Odometry(stamp, odometry.child_frame_id, orientation, motion))
        if self._twist and (message := self._twist()):
            twist = getattr(message, "twist", message)
            deployment.steering.on_twist(now, (twist.linear.x, twist.linear.y, twist.angular.z))

    def follow_twist(self) -> None:
        """A node cannot subscribe to one topic with two types, so it takes the type that is being published."""
        offered = [each.topic_type for each in self._node.ros.get_publishers_info_by_topic(self._twist_topic)]
        if self._twist_type not in offered and (kind := next(filter(TWISTS.get, offered), None)):
            if self._twist:
                self._twist.close()
            self._twist, self._twist_type = self._node.mailbox(TWISTS[kind], self._twist_topic), kind

    def _on_gamepad(self, joy: Any) -> None:
        for name in self._deployment.steering.on_gamepad(self._node.clock(), joy.axes, joy.buttons):
            done, why = self._request(name)
            if not done:
                self._node.log.warning(why)


def _vector(vector: Any) -> Floats:
    return np.array([vector.x, vector.y, vector.z])


def _quaternion(turn: Any) -> Floats:
    return np.array([turn.w, turn.x, turn.y, turn.z])
