"""A robot as ROS reaches it, through PACE's controller in ros2_control."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import pace_msgs.msg as ours
from nav_msgs.msg import Odometry as OdometryMessage
from sensor_msgs.msg import Imu as ImuMessage
from std_msgs.msg import String
from std_srvs.srv import Trigger

from pace.errors import UnsafeError
from pace.policy.policy import LIMITS
from pace.record.io.bag.notes import SAMPLE_TOPIC
from pace.record.io.bag.write import IMU_TOPIC, ODOMETRY_TOPIC
from pace.robot import Robot
from pace.runtime import wire
from pace.runtime.clock import Clock, steady_stamp
from pace.runtime.deployment.program import DISCOVERY_TIME
from pace.runtime.link import Link, Sources
from pace.runtime.messages import Imu, LinkStatus, Odometry, Sample, SimulatorInfo, Targets
from pace.runtime.ros_control import imu_topic
from pace_ros import topics
from pace_ros.convert import from_imu, from_message, from_odometry, to_message
from pace_ros.node import LATCHED, Node, best_effort, take

STOPPING_TIME = 0.5  # s for which the stop is repeated; the recorder waits only a little longer for the reason
FRESH = 0.02  # s; once samples have ceased for so long, they no longer go before everything else


class RosLink(Link):
    """What every controller's link shares: the clock, the sensors, and the simulator's topics."""

    transit = 2
    command_topic: str
    _subscription: Any  # to the joints' readings

    def __init__(self, node: Node, robot: Robot) -> None:
        self.node, self.robot, self.clock = node, robot, Clock()
        self._received: list[Sample] = []
        self._received_at = 0.0
        self._imu = node.mailbox(ImuMessage, imu_topic(robot))
        self._odometry = node.mailbox(OdometryMessage, robot.ros.odometry_topic)
        node.listen(SimulatorInfo, topics.SIMULATOR, lambda info: setattr(self, "simulator", info), LATCHED)
        node.listen(LinkStatus, topics.LINK, lambda status: setattr(self, "status", status))
        self._faults = node.ros.create_publisher(String, topics.FAULT, 10)

    @abstractmethod
    def open(self) -> None:
        """Wait until the controller would hear a command."""

    def connect(self, expect_simulator: bool) -> Sample | None:
        node = self.node
        if (manager := node.text("controller_manager")) and node.ask(manager, ["enforce_command_limits"])[0]:
            raise UnsafeError(
                f"refused: {manager} has enforce_command_limits on, so it would change PACE's commands, and refuse "
                "them once a joint is past its range; start it with that parameter false"
            )
        self.open()
        node.spin_until(lambda: node.interrupted or self._received)
        # A simulator's announcement may come later than its first reading.
        node.spin_until(lambda: node.interrupted or self.simulator, 1)
        if expect_simulator or node.ros.count_publishers(topics.SIMULATOR):
            node.spin_until(lambda: node.interrupted or self.simulator, DISCOVERY_TIME)
        if self.simulator and self.simulator.timeout and (self.guarded or not self.simulator.lockstep):
            self.clock.follow(self.simulator.timeout)
        return None if node.interrupted else self._received[-1]

    def sources(self) -> Sources:
        odometry = self.robot.ros.odometry_topic
        return {IMU_TOPIC: (imu_topic(self.robot), wire.IMU), ODOMETRY_TOPIC: (odometry, wire.ODOMETRY)}

    def now(self) -> float:
        return self.clock()

    def steady(self) -> float:
        return time.monotonic()

    def stamp(self) -> int:
        return steady_stamp()

    def receive(self, timeout: float, urgent: bool) -> Sequence[Sample]:
        self._received = []
        self.node.spin_once(
            timeout, self._subscription if urgent and self.steady() - self._received_at < FRESH else None
        )
        if self._received:
            self._received_at = self.steady()
        return self._received

    def imu(self) -> Imu | None:
        return from_imu(message) if (message := self._imu()) else None

    def odometry(self) -> Odometry | None:
        return from_odometry(message) if (message := self._odometry()) else None

    def second_publishers(self, odometry: bool) -> tuple[Sequence[str], Sequence[str]]:
        sensors = [imu_topic(self.robot), *[self.robot.ros.odometry_topic] * odometry]
        return self.node.published_twice(self.command_topic), self.node.published_twice(topics.HEARTBEAT, *sensors)

    def inject(self, fault: str) -> None:
        self.node.spin_until(self._faults.get_subscription_count, 2)
        self._faults.publish(String(data=fault))


class ControllerLink(RosLink):
    def __init__(self, node: Node, robot: Robot) -> None:
        super().__init__(node, robot)
        self._name = name = robot.ros.controller_name or "pace_controller"
        self.command_topic = f"{name}/targets"
        self._targets = node.ros.create_publisher(ours.Targets, self.command_topic, 10)
        self._reset = node.ros.create_client(Trigger, f"{name}/reset")
        self._subscription = node.ros.create_subscription(
            ours.Sample, f"{name}/sample", self._on_sample, best_effort(64)
        )

    def open(self) -> None:
        node = self.node
        node.log.info(f"waiting for the controller at {node.ros.resolve_topic_name(self.command_topic)}")
        node.spin_until(
            lambda: node.interrupted or (self._targets.get_subscription_count() and self._reset.service_is_ready())
        )

    def settings(self) -> dict[str, Any]:
        (joints,) = self.node.ask(self._name, ["joints"])
        names = [f"settings.{joint}.{key}" for joint in joints for key in ("kp", "kd", *LIMITS)]
        return {"joints": joints} | dict(zip(names, self.node.ask(self._name, names), strict=True))

    def sources(self) -> Sources:
        return {SAMPLE_TOPIC: (f"{self._name}/sample", wire.SAMPLE)} | super().sources()

    def send(self, targets: Targets) -> None:
        self._targets.publish(to_message(ours.Targets, targets))

    def stop(self) -> None:
        self._targets.publish(ours.Targets(stop=True))

    def reset(self) -> None:
        self._reset.call_async(Trigger.Request())

    def halt(self, hold: Targets | None) -> None:
        deadline = time.monotonic() + STOPPING_TIME  # a publish can block, if its reader has died
        while True:
            self._received = []
            self.stop()
            self.node.spin_until(lambda: False, 0.02)
            if time.monotonic() > deadline or (self._received and self._received[-1].state == "damping"):
                break
        self.node.ros.destroy_subscription(self._subscription)

    def _on_sample(self, message: Any) -> None:
        """All that wait are taken, so that only the newest is answered."""
        self._received = []
        while message:
            self._received.append(sample := from_message(Sample, message))
            self.clock.on_simulated_time(sample.clock)
            message = take(self._subscription)
