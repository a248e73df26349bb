"""The ways in which the excitation reaches a robot: PACE's controller, a stock one, or plain topics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pace_msgs.msg import Sample
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray

from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.record.io.bag.notes import SAMPLE_TOPIC
from pace.record.io.bag.samples import SAMPLE_TYPE
from pace.record.io.bag.write import STATE_TOPIC, TARGET_TOPIC
from pace.robot import Robot
from pace.runtime.excitation.routine import Setpoint
from pace.runtime.monitor import SafetyMonitor
from pace_ros.clock import steady_stamp
from pace_ros.controller import Controller
from pace_ros.node import HEARTBEAT, Node, best_effort, nanoseconds, to_stamp

LOST_GUARDS = (
    "without pace_controller there is no damping state, no watchdog on the targets, no effort limit and no joint-limit "
    "protection. The other guards run in this node, so they react late and end with it. A stop only holds the "
    "position, and the held-out steps keep the same gains"
)


class Link:
    """`connect` returns once the joints are known, or the node is interrupted."""

    joints: Sequence[str] = ()
    drive = "position"
    rate: float | None = None
    monitor: SafetyMonitor | None = None
    command_topic: str
    sources: dict[str, tuple[str, str]]  # what to record

    def __init__(self, node: Node, robot: Robot) -> None:
        self.node, self.robot = node, robot

    def connect(self) -> None:
        raise NotImplementedError

    def send(self, demand: Setpoint) -> None:
        raise NotImplementedError

    def stamp(self) -> int:
        """Now, in ns, on the clock that its targets are stamped by."""
        return steady_stamp()

    def reset(self) -> None:
        """Clear the controller's fault."""

    def halt(self, last: Setpoint, reason: Notice | None) -> None:
        """Leave the robot in the safest state there is."""
        raise NotImplementedError


class PaceLink(Link):
    def __init__(self, node: Node, robot: Robot) -> None:
        super().__init__(node, robot)
        self.controller = Controller(node, robot)
        self.command_topic = self.controller.target_topic
        self.sources = {SAMPLE_TOPIC: (self.controller.sample_topic, SAMPLE_TYPE)}
        node.ros.create_subscription(Sample, self.controller.sample_topic, self._hear, best_effort(1))

    def connect(self) -> None:
        if sample := self.controller.connect():
            self._hear(sample)
        self._kp, self._kd = (self.robot.column(gain, self.joints) for gain in ("effective_kp", "effective_kd"))

    def _hear(self, sample: Any) -> None:
        self.joints, self.drive, self.rate = self.joints or sample.name, sample.drive, sample.rate
        self.node.clock.hear(sample.sequence / sample.rate)
        if self.monitor and sample.name == self.joints:
            position, velocity = np.array(sample.position), np.array(sample.velocity)
            self.monitor.sense(self.node.clock(), nanoseconds(sample.header.stamp), position, velocity)
            self.monitor.on_controller(sample)

    def send(self, demand: Setpoint) -> None:
        stamp, scale = to_stamp(self.stamp()), demand.gain_scale
        self.controller.send(stamp, self.joints, demand.target, scale * self._kp, scale * self._kd)

    def reset(self) -> None:
        self.controller.reset()

    def halt(self, last: Setpoint, reason: Notice | None) -> None:
        self.controller.halt()


class TopicLink(Link):
    """JointState both ways."""

    def __init__(self, node: Node, robot: Robot) -> None:
        super().__init__(node, robot)
        self.command_topic, kind = robot.ros.target_topic, "sensor_msgs/msg/JointState"
        self.sources = {STATE_TOPIC: (robot.ros.state_topic, kind), TARGET_TOPIC: ("pace/target", kind)}
        self._record = node.ros.create_publisher(JointState, "pace/target", 100)
        self._fresh: dict[str, tuple[float, float]] = {}
        self._heartbeat = -np.inf
        node.ros.create_subscription(JointState, robot.ros.state_topic, self._hear, best_effort(4))
        node.ros.create_subscription(Bool, HEARTBEAT, self._on_heartbeat, best_effort(4))
        node.log.warning(LOST_GUARDS)

    def connect(self) -> None:
        self.joints = self.robot.driven
        self._open(JointState)

    def _open(self, kind: Any) -> None:
        self._commands = self.node.ros.create_publisher(kind, self.command_topic, 10)
        self.node.log.info(f"waiting for a subscriber to {self.node.ros.resolve_topic_name(self.command_topic)}")
        self.node.spin_until(lambda: self.node.interrupted or self._commands.get_subscription_count())

    def _on_heartbeat(self, run: Any) -> None:
        self._heartbeat = self.node.clock() if run.data else -np.inf
        if self.monitor and not run.data:
            self.monitor.may_run = False

    def _hear(self, state: Any) -> None:
        """Joints may be split over several publishers. A reading is fresh once all of them have spoken."""
        self.node.clock.hear(nanoseconds(state.header.stamp) / 1e9)
        velocity = state.velocity if len(state.velocity) == len(state.name) else [np.nan] * len(state.name)
        self._fresh |= dict(zip(state.name, zip(state.position, velocity, strict=False), strict=False))
        if self.monitor and all(name in self._fresh for name in self.joints):
            now, (position, velocity) = self.node.clock(), np.array([self._fresh[name] for name in self.joints]).T
            self.monitor.sense(now, nanoseconds(state.header.stamp), position, velocity)
            self.monitor.may_run = now - self._heartbeat <= self.robot.ros.heartbeat_timeout
            self._fresh.clear()

    def stamp(self) -> int:
        """A bag of topics is aligned by its stamps, so under a simulation's clock the targets are on that too."""
        return self.monitor.stamp if self.monitor and self.node.clock.is_simulated else steady_stamp()

    def send(self, demand: Setpoint) -> None:
        state = JointState(name=self.joints)
        state.header.stamp = to_stamp(self.stamp())
        state.position.extend(demand.target.tolist())
        self._commands.publish(self._command(state, demand.target))
        self._record.publish(state)

    def _command(self, state: Any, target: Floats) -> Any:
        return state

    def halt(self, last: Setpoint, reason: Notice | None) -> None:
        """Stop pushing against what blocks a joint. After any other fault the reading is not to be trusted more."""
        assert self.monitor is not None
        blocked = reason is not None and reason.code == "tracking"
        self.send(Setpoint(self.monitor.position) if blocked else last)


class ForwardPositionLink(TopicLink):
    """Its array names no joints, so their order comes from the controller itself."""

    def connect(self) -> None:
        name = self.robot.ros.controller_name or "forward_position_controller"
        self.command_topic = f"{name}/commands"
        self._open(Float64MultiArray)
        self.joints, interface = self.node.ask(name, ["joints", "interface_name"])
        if interface and interface != self.robot.ros.interfaces.position:
            raise InputError(f"{name} commands '{interface}', and would take positions for that; name another one")

    def _command(self, state: Any, target: Floats) -> Any:
        return Float64MultiArray(data=state.position)


class PidLink(TopicLink):
    def connect(self) -> None:
        from control_msgs.msg import MultiDOFCommand

        name, self._kind = self.robot.ros.controller_name or "pid_controller", MultiDOFCommand
        self.command_topic = f"{name}/reference"
        self._open(MultiDOFCommand)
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

    def _command(self, state: Any, target: Floats) -> Any:
        return self._kind(dof_names=state.name, values=state.position, values_dot=[0.0] * len(target))


LINKS: dict[str, type[Link]] = {
    "pace": PaceLink,
    "forward_position": ForwardPositionLink,
    "pid": PidLink,
    "joint_states": TopicLink,
}
