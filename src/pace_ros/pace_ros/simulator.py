"""The simulated robot's node. Parameters: robot, dynamics, noise, interface.

`interface` is hardware (ros2_control's plugin), controller (it stands in for pace_controller too) or joint_states.
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from pace_msgs.msg import DriveCommand, Sample, Targets
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool, String

from pace.dynamics import load_dynamics
from pace.errors import InputError, suggestion
from pace.robot.load import DEMO_DYNAMICS, load_robot
from pace.robot.ros_control import confined, controller_parameters, require_stated_drives
from pace.sim.faults import FaultyRobot
from pace_ros import node as shared
from pace_ros.compiled_law import CompiledLaw
from pace_ros.node import Node, best_effort, nanoseconds

ENCODER_NOISE = 2e-4  # rad
IMU_PERIOD = 0.02  # s
MOST_CATCHING_UP = 0.05  # s; after a longer stall the simulated time falls behind instead


class Simulator:
    def __init__(self, node: Node) -> None:
        self.node, source = node, node.text("robot", "demo")
        self.robot, hidden = (
            confined(load_robot(source)),
            node.text("dynamics", str(DEMO_DYNAMICS) if source == "demo" else ""),
        )
        self.live = FaultyRobot(
            self.robot, load_dynamics(hidden) if hidden else None, node.number("noise", ENCODER_NOISE)
        )
        self.joints = list(self.live.joints)
        self.unset = np.full(len(self.joints), np.nan)
        self._imu = node.ros.create_publisher(Imu, self.robot.ros.imu_topic, 10)
        node.ros.create_timer(IMU_PERIOD, self._publish_imu)
        node.ros.create_subscription(String, "simulator/fault", self._inject, 10)

    def every_period(self, step: Callable[[Any], None]) -> None:
        """Call `step` with the stamp of each period. Timers skip ticks, so it catches up."""
        period, clock = round(1e9 / self.live.rate), self.node.ros.get_clock()
        due = clock.now().nanoseconds

        def catch_up() -> None:
            nonlocal due
            now = clock.now().nanoseconds
            due = min(max(due, now - round(MOST_CATCHING_UP * 1e9)), now + period)
            while due <= now:
                step(Time(nanoseconds=due).to_msg())
                due += period

        self.node.ros.create_timer(period / 1e9, catch_up)

    def by_name(self, names: list[str], values: Any) -> Any:
        given = dict(zip(names, values, strict=False))
        return np.array([given.get(name, np.nan) for name in self.joints])

    def publish_state(self, publisher: Any, stamp: Any) -> None:
        state = JointState(name=self.joints)
        state.header.stamp = stamp
        for field, values in zip(
            (state.position, state.velocity, state.effort), (*self.live.read(), self.live.effort), strict=True
        ):
            field.extend(values.tolist())
        if not self.live.silent:
            publisher.publish(state)

    def _publish_imu(self) -> None:
        imu = Imu()
        imu.header.stamp = self.node.ros.get_clock().now().to_msg()
        imu.angular_velocity.x = math.sin(5 * time.monotonic()) * self.live.swinging
        imu.linear_acceleration.z, imu.orientation_covariance[0] = 9.81, -1
        self._imu.publish(imu)

    def _inject(self, fault: Any) -> None:
        try:
            self.live.inject(fault.data)
            self.node.log.warning(f"injected the fault '{fault.data}'")
        except InputError as error:
            self.node.log.error(str(error))


def serve_hardware_plugin(simulator: Simulator) -> None:
    states = simulator.node.ros.create_publisher(JointState, "simulator/state", 10)

    def step(command: Any) -> None:
        fields = (command.position, command.kp, command.kd, command.effort)
        simulator.live.step(*(simulator.by_name(command.name, field) for field in fields))
        simulator.publish_state(states, command.header.stamp)

    simulator.node.ros.create_subscription(DriveCommand, "simulator/command", step, 10)


def serve_joint_states(simulator: Simulator) -> None:
    ros, unset, target = simulator.node.ros, simulator.unset, simulator.unset.copy()
    states = ros.create_publisher(JointState, simulator.robot.ros.state_topic, 100)

    def hear(message: Any) -> None:
        given = simulator.by_name(message.name, message.position)
        np.copyto(target, given, where=np.isfinite(given))

    def step(stamp: Any) -> None:
        simulator.publish_state(states, stamp)
        simulator.live.step(target, unset, unset, unset)

    ros.create_subscription(JointState, simulator.robot.ros.target_topic, hear, best_effort(1))
    simulator.every_period(step)


class StandIn:
    """pace_controller's topics and its compiled law, for where there is no ros2_control."""

    def __init__(self, simulator: Simulator) -> None:
        robot, node = simulator.robot, simulator.node
        require_stated_drives(robot, real=False)
        self._simulator, self._drive = simulator, robot.ros.drive
        self._parameters = controller_parameters(robot)
        self._law, self._sequence, self._target_stamp = CompiledLaw(self._parameters), 0, Time().to_msg()
        name = robot.ros.controller_name or "pace_controller"
        self._samples = node.ros.create_publisher(Sample, f"{name}/sample", 2048)
        node.ros.create_subscription(Targets, f"{name}/targets", self._hear, best_effort(16))
        node.ros.create_subscription(
            Bool, shared.HEARTBEAT, lambda run: self._law.heartbeat(time.monotonic(), run.data), best_effort(16)
        )
        node.serve(f"{name}/reset", self._reset)
        simulator.every_period(self._step)

    def _reset(self) -> tuple[bool, str]:
        if self._law.status[0] == "damping":
            self._law.reset()
        return True, "a fault is cleared unless its cause remains"

    def _hear(self, targets: Any) -> None:
        names, now = targets.name, time.monotonic()
        sizes = {len(set(names)), len(names), len(targets.position), len(targets.kp or names), len(targets.kd or names)}
        if targets.stop or not names or len(sizes) > 1 or not set(names) <= set(self._law.joints):
            self._law.stop(malformed=not targets.stop)
        elif not 0 < nanoseconds(targets.header.stamp) <= nanoseconds(self._target_stamp):
            self._target_stamp = targets.header.stamp
            kp, kd = (
                getattr(targets, k) or [self._parameters[f"settings.{j}.{k}"] for j in names] for k in ("kp", "kd")
            )
            for values in zip(names, targets.position, kp, kd, strict=True):
                self._law.command(now, *values)

    def _step(self, stamp: Any) -> None:
        live, unset, now = self._simulator.live, self._simulator.unset, time.monotonic()
        position, velocity = live.read()
        out = self._law.update(now, position, velocity)
        self._sequence += 1
        sample = Sample(sequence=self._sequence, rate=live.rate, drive=self._drive, name=self._law.joints)
        sample.header.stamp, sample.target_stamp, sample.may_run = stamp, self._target_stamp, self._law.may_run(now)
        sample.state, sample.fault, sample.fault_joint = self._law.status
        out |= {"position": position, "velocity": velocity}
        out["command"] = out["effort" if self._drive == "effort" else "drive_position"]
        for field in ("position", "velocity", "requested", "target", "command", "effort", "kp", "kd"):
            getattr(sample, field).extend(out[field].tolist())
        if not live.silent:
            self._samples.publish(sample)
        if self._drive == "effort":
            live.step(unset, unset, unset, out["effort"])
        else:
            live.step(out["drive_position"], out["drive_kp"], out["drive_kd"], unset)


INTERFACES: dict[str, Callable[[Simulator], object]] = {
    "hardware": serve_hardware_plugin,
    "controller": StandIn,
    "joint_states": serve_joint_states,
}


def main(node: Node) -> int:
    simulator = Simulator(node)
    interface = node.text("interface", "controller" if simulator.robot.ros.controller == "pace" else "joint_states")
    if interface not in INTERFACES:
        raise InputError(f"unknown interface '{interface}'; {suggestion(interface, INTERFACES)}")
    INTERFACES[interface](simulator)
    announce = node.announcer(shared.SIMULATOR_INFO, shared.LATCHED)
    announce({"servo_rate": simulator.live.servo_rate, "lockstep": interface != "joint_states"})
    node.log.info(f"simulating {simulator.robot.name}, suspended; this is not a real robot")
    node.spin_until(lambda: node.interrupted)
    # On Ctrl-C the controller manager needs a few more cycles, to leave the drives damped.
    node.spin_until(lambda: False, 0.5)
    return 0


if __name__ == "__main__":
    shared.run("simulator", main)
