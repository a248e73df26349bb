"""The simulated robot's node.

Parameters: robot, dynamics, sensors, noise, interface, policy, fit, ladder, ground, realtime, speed and patience.
`interface` is hardware (ros2_control's plugin), controller (it stands in for pace_controller too) or joint_states.
With a `policy` its dynamics are by default those that a deployment with that `fit` and `ladder` goes by.
`sensors` is a seed that draws other sensors than the usual ones, and `noise` adds to the encoders' own, in rad.
Unless in `realtime`, it waits for the nodes.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pace_msgs.msg import DriveCommand, Sample, Targets
from sensor_msgs.msg import JointState

from pace.errors import InputError, suggestion
from pace.runtime.messages import SimulatorInfo
from pace_ros import topics
from pace_ros.convert import nanoseconds, to_message
from pace_ros.emulated_controller import EmulatedController
from pace_ros.node import LATCHED, Node, best_effort, run
from pace_ros.simulated import Sensed, Simulated

STATE, COMMAND = "simulator/state", "simulator/command"
LONGEST_SETTLING = 20.0  # s


def publish_state(robot: Simulated, publisher: Any, sensed: Sensed) -> None:
    if "joints" not in robot.live.silenced:
        state = to_message(JointState, sensed)
        state.name = robot.joints
        publisher.publish(state)


def drive(robot: Simulated, command: Any) -> None:
    fields = (command.position, command.kp, command.kd, command.effort)
    robot.live.step(*(robot.by_name(command.name, field) for field in fields))


def serve_plugin_in_lockstep(robot: Simulated) -> None:
    states, waiting = robot.node.ros.create_publisher(JointState, STATE, 10), deque[Any](maxlen=1)

    def proceed() -> None:
        if waiting and robot.barrier.is_open():
            command = waiting.pop()
            drive(robot, command)
            robot.barrier.stepped(stamp := nanoseconds(command.header.stamp))
            for reading in robot.sense(stamp):
                publish_state(robot, states, reading)

    def on_command(command: Any) -> None:
        waiting.append(command)
        proceed()

    robot.node.ros.create_subscription(DriveCommand, COMMAND, on_command, 10)
    if robot.robot.ros.controller == "pace":  # a stock controller goes by the wall clock
        name = robot.robot.ros.controller_name or "pace_controller"
        samples = robot.node.mailbox(Sample, f"{name}/sample")
        robot.node.ros.create_subscription(Targets, f"{name}/targets", robot.barrier.on_targets, best_effort(16))
        robot.barrier.controller_is_damping = lambda: bool((sample := samples()) and sample.state == "damping")
        robot.barrier.wait_for_nodes(proceed)


def serve_plugin_in_real_time(robot: Simulated) -> None:
    states = robot.node.ros.create_publisher(JointState, STATE, best_effort(1))
    commands, last = robot.node.mailbox(DriveCommand, COMMAND), DriveCommand()

    def step(stamp: int) -> None:
        nonlocal last
        if (command := commands()) and robot.link.passes(robot.time):
            last = command
        for reading in robot.sense(stamp):
            publish_state(robot, states, reading)
        robot.round_trips.on_answer(nanoseconds(last.header.stamp))
        drive(robot, last)

    robot.every_period(step)


def serve_joint_states(robot: Simulated) -> None:
    ros, unset, target = robot.node.ros, *np.full((2, len(robot.joints)), np.nan)
    states = ros.create_publisher(JointState, robot.robot.ros.state_topic, 100)

    def on_targets(message: Any) -> None:
        given = robot.by_name(message.name, message.position)
        np.copyto(target, given, where=np.isfinite(given))
        if not robot.realtime:
            robot.barrier.on_plain_targets()

    def step(stamp: int) -> None:
        for reading in robot.sense(stamp):
            publish_state(robot, states, reading)
        robot.live.step(target, unset, unset, unset)

    ros.create_subscription(JointState, robot.robot.ros.target_topic, on_targets, best_effort(1))
    robot.every_period(step)


def main(node: Node) -> int:
    robot = Simulated(node)
    interfaces: dict[str, Callable[[Simulated], object]] = {
        "hardware": serve_plugin_in_real_time if robot.realtime else serve_plugin_in_lockstep,
        "controller": EmulatedController,
        "joint_states": serve_joint_states,
    }
    interface = node.text("interface", "controller" if robot.robot.ros.controller == "pace" else "joint_states")
    if interface not in interfaces:
        raise InputError(f"unknown interface '{interface}'; {suggestion(interface, interfaces)}")
    interfaces[interface](robot)
    lockstep = interface != "joint_states" and not robot.realtime
    about = replace(robot.driver.info, realtime=robot.realtime, lockstep=lockstep, timeout=robot.barrier.timeout)
    node.publisher(SimulatorInfo, topics.SIMULATOR, LATCHED)(about)
    where = "on the ground" if robot.live.grounded else "suspended"
    node.log.info(f"simulating {robot.robot.name}, {where}; this is not a real robot")
    node.spin_until(lambda: node.interrupted)
    # On Ctrl-C the controller manager goes on until the robot has settled.
    robot.barrier.stop_waiting()
    timeout = 1 if robot.realtime else LONGEST_SETTLING  # in real time the manager may be another launch's
    node.spin_until(lambda: not node.ros.count_publishers(COMMAND), timeout)
    return 0


if __name__ == "__main__":
    run("simulator", main)
