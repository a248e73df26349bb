"""The simulated robot under ROS: its clock, its IMU and odometry, and the faults that it can be told to have."""

import time
from bisect import bisect_left
from collections import Counter, deque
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
from pace.dynamics import Dynamics, Parameter, load_dynamics
from pace.errors import InputError, UnsafeError
from pace.policy import load_policy
from pace.policy.policy import Metadata
from pace.policy.transfer_record import as_deployed, ladder_of
from pace.robot import Robot
from pace.robot.links import loaded, parse_payload
from pace.robot.load import DEMO_DYNAMICS, load_robot
from pace.robot.model import tree
from pace.runtime.drivers.simulated.faults import FaultyRobot
from pace.runtime.drivers.simulated.link import IMPAIRMENTS, LossyLink
from pace.runtime.drivers.simulated.robot import Body
from pace.runtime.drivers.simulated.sensor_model import USUAL, ImuReading, draw_sensors
from pace.runtime.ros_control import confined
from pace.sim.convert import with_delay_moved
from pace_ros import node as shared
from pace_ros.clock import steady_stamp
from pace_ros.node import Node, nanoseconds, to_stamp
from pace_ros.turns import Turns

BODY_RATE = {True: 200.0, False: 50.0}  # Hz of the IMU and odometry: for a base that moves, and for a clamped one
MAX_CATCHING_UP = 0.05  # s; after a longer stall the simulated time falls behind instead
LONGEST_BURST = 0.02  # s of catching up at a time, in which no heartbeat is heard
LONGEST_TRIP = 2.0  # s that a round trip is measured up to
STATUS_PERIOD = 0.25  # s


@dataclass(frozen=True)
class Reading:
    stamp: Any
    position: Floats
    velocity: Floats
    effort: Floats
    base: tuple[ImuReading, Body] | None  # by the IMU and by odometry


class Simulated:
    def __init__(self, node: Node) -> None:
        self.node, source = node, node.text("robot", "demo")
        robot, payload = confined(load_robot(source)), node.text("payload")
        robot = loaded(robot, parse_payload(robot, payload)) if payload else robot
        self.realtime, rate = node.text("realtime").lower() == "true", robot.excitation.rate
        self.robot = robot
        self._policy = _deployed_policy(node, robot) if node.text("policy") else None
        hidden = node.text("dynamics", str(DEMO_DYNAMICS) if source == "demo" and not self._policy else "")
        dynamics = load_dynamics(hidden) if hidden else self._policy.dynamics if self._policy else None
        if dynamics and self._policy and robot.ros.effective_drive == "effort" and dynamics.delay_position == "command":
            # A drive that takes only torques can delay only those.
            gains = (robot.column(gain, dynamics.joints) for gain in ("effective_kp", "effective_kd"))
            moved = with_delay_moved(dynamics.values(dynamics.joints), "command", *gains)
            dynamics = dynamics.with_values(moved, delay_position="torque")
        if dynamics and self.realtime and node.text("interface") == "hardware":
            dynamics = _sooner(dynamics, 1 / rate)
        grounded = node.text("ground", str(self._policy is not None)).lower() == "true"
        sensors = draw_sensors(abs(int(node.number("sensors", 0)))) if node.text("sensors") else USUAL
        self.live = FaultyRobot(robot, dynamics, node.number("noise", 0), grounded=grounded, sensors=sensors)
        self.joints, self.unset = list(self.live.joints), np.full(len(self.live.joints), np.nan)
        self.link, self._cycles, self._round_trips = LossyLink[Reading](), 0, Counter[int]()
        self._stamps = deque[int](maxlen=round(LONGEST_TRIP * rate))
        # A suspended robot is given an excitation, even where its joints are those of a policy's fit.
        self._policy_rate = self._policy.policy_rate if self._policy and grounded else None
        self.turns = Turns(node, robot, self._policy_rate)
        self._body_period = max(round(rate / BODY_RATE[grounded or robot.mount == "ropes"]), 1)
        self._imu, self._odometry = Imu(), Odometry()
        self._imu.header.frame_id = self._odometry.child_frame_id = robot.model.body(robot.base).name
        self._imus = node.ros.create_publisher(Imu, robot.ros.imu_topic, 10)
        self._odometries = node.ros.create_publisher(Odometry, robot.ros.odometry_topic, 10)
        node.ros.create_subscription(String, shared.FAULT, self._inject, 10)
        if self.live.gantry:
            node.listen(shared.STATUS, self._work_gantry)
        if self.realtime:
            announce = node.announcer(shared.LINK_STATUS)
            node.timer(STATUS_PERIOD, lambda: announce({"round_trip": self._round_trip()}))

    @property
    def time(self) -> float:
        return self._cycles / self.live.rate

    def every_period(self, step: Callable[[Any], None]) -> None:
        """Call `step` with the stamp of each period. Timers skip ticks, so it catches up.

        Unless it runs in real time, the stamps count simulated time, and it waits for the nodes.
        """
        period = round(1e9 / self.live.rate / self.node.number("speed", 1))
        due = began = steady_stamp()

        def catch_up() -> None:
            nonlocal due
            now, end = steady_stamp(), time.monotonic() + LONGEST_BURST
            due = max(due, now - round(MAX_CATCHING_UP * 1e9))
            while due <= now and time.monotonic() < end and self.turns.may_step():
                stamp = due if self.realtime else began + round(self.time * 1e9)
                step(to_stamp(stamp))
                self.turns.stepped(stamp)
                due += period

        # Where it waits for a policy, the targets set the pace.
        paced = self._policy_rate is not None and not self.realtime
        self.node.timer(max(period / 1e9, LONGEST_BURST / 2 if paced else 0), catch_up)
        if not self.realtime:
            self.turns.wait_for_nodes(catch_up)

    def by_name(self, names: list[str], values: Any) -> Floats:
        if names == self.joints and len(values) == len(names):
            return np.array(values)
        given = dict(zip(names, values, strict=False))
        return np.array([given.get(name, np.nan) for name in self.joints])

    def step(self, target: Floats, kp: Floats, kd: Floats, effort: Floats) -> None:
        self.live.step(target, kp, kd, effort)
        self._cycles += 1

    def sense(self, stamp: Any) -> list[Reading]:
        """The readings that come through the link now. It publishes their IMU and odometry."""
        base = None if self._cycles % self._body_period else (self.live.imu(), self.live.odometry())
        self._stamps.append(nanoseconds(stamp))
        arrived = self.link.carry(self.time, Reading(stamp, *self.live.read(), self.live.effort, base))
        for reading in arrived:
            if reading.base:
                self._publish_base(*reading.base, reading.stamp)
        return arrived

    def note_answer(self, answered: int) -> None:
        """The command that acts now answers the reading with this stamp. A stall of the simulator adds no cycles."""
        if answered and self.realtime:
            self._round_trips[len(self._stamps) - 1 - bisect_left(self._stamps, answered)] += 1

    def _round_trip(self) -> list[float]:
        """Its median and its 99th percentile, since the last injection."""
        cycles = np.array(sorted(self._round_trips))
        if not len(cycles):
            return []
        counts = np.cumsum([self._round_trips[each] for each in cycles])
        return list(cycles[np.searchsorted(counts, np.array([0.5, 0.99]) * counts[-1])] / self.live.rate)

    def _work_gantry(self, status: dict[str, Any]) -> None:
        assert self.live.gantry is not None
        gantry = self.live.gantry
        gantry.mode, gantry.supported = status.get("phase", ""), status.get("supported", gantry.supported)

    def _publish_base(self, sensed: ImuReading, body: Body, stamp: Any) -> None:
        imu, odometry = self._imu, self._odometry
        imu.header.stamp = odometry.header.stamp = to_stamp(nanoseconds(stamp) + round(1e9 * self.live.stamp_error()))
        _fill(imu.orientation, sensed.orientation)
        _fill(imu.angular_velocity, sensed.angular_velocity)
        _fill(imu.linear_acceleration, sensed.acceleration)
        if "imu" not in self.live.silenced:
            self._imus.publish(imu)
        if self.live.grounded and "odometry" not in self.live.silenced:
            in_world = self.robot.ros.odometry_twist == "world"
            _fill(odometry.pose.pose.position, body.position)
            _fill(odometry.pose.pose.orientation, body.orientation)
            linear = tree.rotation(body.orientation) @ body.linear_velocity if in_world else body.linear_velocity
            _fill(odometry.twist.twist.linear, linear)
            _fill(odometry.twist.twist.angular, body.angular_velocity)
            self._odometries.publish(odometry)

    def _inject(self, fault: Any) -> None:
        try:
            if fault.data.partition(":")[0] in IMPAIRMENTS:
                if not self.realtime:
                    raise InputError(f"'{fault.data}' needs a simulator in real time, as in stage:=hil")
                self.link.impair(self.time, fault.data)
                self._round_trips.clear()
            else:
                self.live.inject(fault.data)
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


def _fill(message: Any, values: Floats) -> None:
    for name, value in zip("wxyz"[-len(values) :], values.tolist(), strict=True):
        setattr(message, name, value)


def _sooner(dynamics: Dynamics, seconds: float) -> Dynamics:
    """The link's own cycle is a part of the fitted delay, and is not counted twice."""
    if "delay" not in dynamics.parameters:
        return dynamics
    delay = Parameter(value=max(float(np.min(dynamics.parameters["delay"].value)) - seconds, 0))
    return dynamics.model_copy(update={"parameters": dynamics.parameters | {"delay": delay}})
