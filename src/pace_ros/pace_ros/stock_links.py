"""The ways to excite a robot that lacks PACE's controller: a stock controller, or plain topics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray

from pace.errors import InputError
from pace.record.io.bag.write import STATE_TOPIC, TARGET_TOPIC
from pace.robot import Robot
from pace.runtime.link import Sources
from pace.runtime.messages import Sample, Targets
from pace_ros import topics
from pace_ros.convert import nanoseconds, to_message
from pace_ros.links import RosLink
from pace_ros.node import Node, best_effort

LOST_GUARDS = (
    "without pace_controller there is no damping state, no watchdog on the targets, no effort limit and no joint-limit "
    "protection. The other guards run in this node, so they react late and end with it. A stop only holds the "
    "position, and the held-out steps keep the same gains"
)


class TopicLink(RosLink):
    """JointState both ways."""

    guarded = False

    def __init__(self, node: Node, robot: Robot) -> None:
        super().__init__(node, robot)
        self.joints: Sequence[str] = ()
        self._fresh: dict[str, tuple[float, float]] = {}
        self._heartbeat_at, self._stamp = -np.inf, 0
        self._record = node.ros.create_publisher(JointState, "pace/target", 100)
        self._subscription = node.ros.create_subscription(
            JointState, robot.ros.state_topic, self._on_state, best_effort(4)
        )
        node.ros.create_subscription(Bool, topics.HEARTBEAT, self._on_heartbeat, best_effort(4))
        node.log.warning(LOST_GUARDS)

    def open(self) -> None:
        self._open(JointState, self.robot.ros.target_topic)
        self.joints = self.robot.driven

    def settings(self) -> dict[str, Any]:
        return {"joints": self.joints}

    def sources(self) -> Sources:
        kind = "sensor_msgs/msg/JointState"
        return {
            STATE_TOPIC: (self.robot.ros.state_topic, kind),
            TARGET_TOPIC: ("pace/target", kind),
        } | super().sources()

    def stamp(self) -> int:
        """A bag of topics is aligned by its stamps, so under a simulation's clock the targets are on that too."""
        return self._stamp if self.clock.is_simulated else super().stamp()

    def send(self, targets: Targets) -> None:
        state = to_message(JointState, targets)
        self._commands.publish(self._command(state))
        self._record.publish(state)

    def stop(self) -> None:
        """It cannot damp."""

    def reset(self) -> None:
        """It has no fault to clear."""

    def halt(self, hold: Targets | None) -> None:
        if hold:
            self.send(hold)

    def _open(self, kind: Any, topic: str) -> None:
        node, self.command_topic = self.node, topic
        self._commands = node.ros.create_publisher(kind, topic, 10)
        state, command = map(node.ros.resolve_topic_name, (self.robot.ros.state_topic, topic))
        node.log.info(f"waiting for a subscriber to {command}, and for every joint's state on {state}")
        node.spin_until(lambda: node.interrupted or self._commands.get_subscription_count())

    def _command(self, state: Any) -> Any:
        return state

    def _on_heartbeat(self, run: Any) -> None:
        self._heartbeat_at = self.now() if run.data else -np.inf

    def _on_state(self, state: Any) -> None:
        """Joints may be split over several publishers. A reading is fresh once all of them have spoken."""
        self.clock.on_simulated_time(nanoseconds(state.header.stamp) / 1e9)
        velocity = state.velocity if len(state.velocity) == len(state.name) else [np.nan] * len(state.name)
        self._fresh |= dict(zip(state.name, zip(state.position, velocity, strict=False), strict=False))
        if self.joints and all(name in self._fresh for name in self.joints):
            position, velocity = np.array([self._fresh[name] for name in self.joints]).T
            self._stamp, silence = nanoseconds(state.header.stamp), self.now() - self._heartbeat_at
            may_run = 0 <= silence <= self.robot.ros.heartbeat_timeout
            self._received = [Sample(self._stamp, self.joints, position, velocity, may_run)]
            self._fresh.clear()


class ForwardPositionLink(TopicLink):
    """Its array names no joints, so their order comes from the controller itself."""

    def open(self) -> None:
        name = self.robot.ros.controller_name or "forward_position_controller"
        self._open(Float64MultiArray, f"{name}/commands")
        self.joints, interface = self.node.ask(name, ["joints", "interface_name"])
        if interface and interface != self.robot.ros.interfaces.position:
            raise InputError(f"{name} commands '{interface}', and would take positions for that; name another one")

    def _command(self, state: Any) -> Any:
        return Float64MultiArray(data=state.position)


class PidLink(TopicLink):
    def open(self) -> None:
        from control_msgs.msg import MultiDOFCommand

        name, self._kind = self.robot.ros.controller_name or "pid_controller", MultiDOFCommand
        self._open(MultiDOFCommand, f"{name}/reference")
        self.joints, takes, gives = self.node.ask(
            name, ["dof_names", "reference_and_state_interfaces", "command_interface"]
        )
        names = self.robot.ros.interfaces
        if self.joints and (takes, gives) != ([names.position, names.velocity], names.effort):
            # With positions alone its derivative acts on the target too, which the model's does not.
            raise InputError(f"{name} must take [position, velocity] and command effort; configure it so")
        gains = self.node.ask(name, [f"gains.{joint}.{term}" for joint in self.joints for term in "pid"])
        for joint, own in zip(map(self.robot.joint, self.joints), np.reshape(gains, (-1, 3)), strict=True):
            if not np.allclose(own, [joint.effective_kp, 0, joint.effective_kd]):
                raise InputError(
                    f"the gains of {joint.name} disagree: {name} has p {own[0]:g}, i {own[1]:g}, d {own[2]:g} | "
                    f"robot file kp {joint.effective_kp:g}, kd {joint.effective_kd:g}; match them, with no integral"
                )

    def _command(self, state: Any) -> Any:
        return self._kind(dof_names=state.name, values=state.position, values_dot=[0.0] * len(state.name))


STOCK_LINKS = {"forward_position": ForwardPositionLink, "pid": PidLink, "joint_states": TopicLink}
