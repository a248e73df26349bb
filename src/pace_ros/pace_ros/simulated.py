"""The simulated robot under ROS: its clock, its IMU and odometry, and the faults that it can be told to have."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from std_msgs.msg import String

from pace.core.arrays import Floats
from pace.dynamics import load_dynamics
from pace.errors import InputError, UnsafeError
from pace.policy.policy import Metadata, load_policy
from pace.policy.transfer_record import as_deployed, ladder_of
from pace.robot import Robot
from pace.robot.links import loaded, parse_payload
from pace.robot.load import DEMO_DYNAMICS, load_robot
from pace.robot.model import tree
from pace.runtime.clock import steady_stamp
from pace.runtime.drivers.simulated.driver import SimulatedRobot, for_drives, with_less_delay
from pace.runtime.drivers.simulated.link import IMPAIRMENTS, LossyLink, RoundTrips
from pace.runtime.drivers.simulated.paced import MAX_CATCHING_UP
from pace.runtime.drivers.simulated.robot import Body
from pace.runtime.drivers.simulated.sensor_model import USUAL, ImuReading, draw_sensors
from pace.runtime.messages import LinkStatus, RunStatus
from pace.runtime.ros_control import confined
from pace_ros import topics
from pace_ros.barrier import NodeBarrier
from pace_ros.convert import fill, to_stamp
from pace_ros.node import Node

LONGEST_BURST = 0.02  # s of catching up at a time, in which no heartbeat is heard
STATUS_PERIOD = 0.25  # s


@dataclass(frozen=True)
class Sensed:
    stamp: int
    position: Floats
    velocity: Floats
    effort: Floats
    base: tuple[ImuReading, Body] | None  # by the IMU and by odometry


class Simulated:
    def __init__(self, node: Node) -> None:
        self.node, source = node, node.text("robot", "demo")
        robot, payload = confined(load_robot(source)), node.text("payload")
        self.robot = robot = loaded(robot, parse_payload(robot, payload)) if payload else robot
        self.realtime, rate = node.text("realtime").lower() == "true", robot.excitation.rate
        policy = _deployed_policy(node, robot) if node.text("policy") else None
        true_file = node.text("dynamics", str(DEMO_DYNAMICS) if source == "demo" and not policy else "")
        dynamics = load_dynamics(true_file) if true_file else policy.dynamics if policy else None
        dynamics = for_drives(dynamics, robot) if policy else dynamics
        if self.realtime and node.text("interface") == "hardware":
            dynamics = with_less_delay(dynamics, 1 / rate)
        grounded = node.text("ground", str(policy is not None)).lower() == "true"
        sensors = draw_sensors(abs(int(node.number("sensors", 0)))) if node.text("sensors") else USUAL
        self.driver = SimulatedRobot(robot, dynamics, grounded, sensors, node.number("noise", 0))
        self.live, self.joints, self._cycles = self.driver.live, self.driver.joints, 0
        self.link, self.round_trips = LossyLink[Sensed](), RoundTrips(rate)
        # A suspended robot is given an excitation, even where its joints are those of a policy's fit.
        self._policy_rate = policy.policy_rate if policy and grounded else None
        self.barrier = NodeBarrier(node, robot, self._policy_rate)
        self._imu, self._odometry = Imu(), Odometry()
        self._imu.header.frame_id = self._odometry.child_frame_id = robot.model.body(robot.base).name
        self._imus = node.ros.create_publisher(Imu, robot.ros.imu_topic, 10)
        self._odometries = node.ros.create_publisher(Odometry, robot.ros.odometry_topic, 10)
        node.ros.create_subscription(String, topics.FAULT, self._inject, 10)
        if self.live.gantry:
            node.listen(RunStatus, topics.RUN, self.driver.on_status)
        if self.realtime:
            announce = node.publisher(LinkStatus, topics.LINK)
            node.timer(STATUS_PERIOD, lambda: announce(LinkStatus(self.round_trips.quantiles())))

    @property
    def time(self) -> float:
        return self._cycles / self.live.rate

    def every_period(self, step: Callable[[int], None]) -> None:
        """Call `step` with the stamp of each period. Timers skip ticks, so it catches up.

        Unless it runs in real time, the stamps count simulated time, and it waits for the nodes.
        """
        period = round(1e9 / self.live.rate / self.node.number("speed", 1))
        due = began = steady_stamp()

        def catch_up() -> None:
            nonlocal due
            now, end = steady_stamp(), time.monotonic() + LONGEST_BURST
            due = max(due, now - round(MAX_CATCHING_UP * 1e9))
            while due <= now and time.monotonic() < end and self.barrier.is_open():
                step(stamp := due if self.realtime else began + round(self.time * 1e9))
                self.barrier.stepped(stamp)
                due += period

        # Where it waits for a policy, the targets set the pace.
        paced = self._policy_rate is not None and not self.realtime
        self.node.timer(max(period / 1e9, LONGEST_BURST / 2 if paced else 0), catch_up)
        if not self.realtime:
            self.barrier.wait_for_nodes(catch_up)

    def by_name(self, names: list[str], values: Any) -> Floats:
        if names == self.joints and len(values) == len(names):
            return np.array(values)
        given = dict(zip(names, values, strict=False))
        return np.array([given.get(name, np.nan) for name in self.joints])

    def sense(self, stamp: int) -> list[Sensed]:
        """Call once a cycle, for the readings that come through the link now. It publishes their IMU and odometry."""
        base = None if self._cycles % self.driver.body_period else (self.live.imu(), self.live.odometry())
        self.round_trips.on_reading(stamp)
        arrived = self.link.carry(self.time, Sensed(stamp, *self.live.read(), self.live.effort, base))
        self._cycles += 1
        for sensed in arrived:
            if sensed.base:
                self._publish_base(*sensed.base, sensed.stamp)
        return arrived

    def _publish_base(self, sensed: ImuReading, body: Body, stamp: int) -> None:
        imu, odometry = self._imu, self._odometry
        imu.header.stamp = odometry.header.stamp = to_stamp(stamp + round(1e9 * self.live.stamp_error()))
        fill(imu.orientation, sensed.orientation)
        fill(imu.angular_velocity, sensed.angular_velocity)
        fill(imu.linear_acceleration, sensed.acceleration)
        if "imu" not in self.live.silenced:
            self._imus.publish(imu)
        if self.live.grounded and "odometry" not in self.live.silenced:
            in_world = self.robot.ros.odometry_twist == "world"
            fill(odometry.pose.pose.position, body.position)
            fill(odometry.pose.pose.orientation, body.orientation)
            linear = tree.rotation(body.orientation) @ body.linear_velocity if in_world else body.linear_velocity
            fill(odometry.twist.twist.linear, linear)
            fill(odometry.twist.twist.angular, body.angular_velocity)
            self._odometries.publish(odometry)

    def _inject(self, fault: Any) -> None:
        try:
            if fault.data.partition(":")[0] not in IMPAIRMENTS:
                self.live.inject(fault.data)
            elif self.realtime:
                self.link.impair(self.time, fault.data)
                self.round_trips.counts.clear()
            else:
                raise InputError(f"'{fault.data}' needs a simulator in real time, as in `stage='hil'`")
            self.node.log.warning(f"injected the fault '{fault.data}'")
        except InputError as error:
            self.node.log.error(str(error))


def _deployed_policy(node: Node, robot: Robot) -> Metadata:
    """To refuse one that has not passed its transfer is the deployment's job."""
    file, fit = Path(node.text("policy")).expanduser(), node.text("fit")
    policy, ladder = load_policy(file), Path(node.text("ladder") or ladder_of(file)).expanduser()
    if fit:  # it is the robot's current one, whatever the policy was trained on
        return policy.on(load_dynamics(fit)).metadata
    with suppress(UnsafeError):
        policy = as_deployed(policy, robot, ladder, None)
    return policy.metadata
