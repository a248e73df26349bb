"""The client of pace_controller."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from pace_msgs.msg import Sample, Targets
from std_srvs.srv import Trigger

from pace.core.arrays import Floats
from pace.errors import UnsafeError
from pace.policy.policy import LIMITS
from pace.robot import Robot
from pace_ros.node import Node

STOP_TRIES = 25


def require_unclamped_commands(node: Node) -> None:
    """Asks the running controller manager that the run attaches to, if there is one."""
    if (manager := node.text("controller_manager")) and node.ask(manager, ["enforce_command_limits"])[0]:
        raise UnsafeError(
            f"refused: {manager} has enforce_command_limits on, so it would change PACE's commands, and refuse them "
            "once a joint is past its range; start it with that parameter false"
        )


class Controller:
    def __init__(self, node: Node, robot: Robot) -> None:
        self._node, self._name = node, robot.ros.controller_name or "pace_controller"
        self.target_topic, self.sample_topic = f"{self._name}/targets", f"{self._name}/sample"
        self._targets = node.ros.create_publisher(Targets, self.target_topic, 10)
        self._reset = node.ros.create_client(Trigger, f"{self._name}/reset")

    def connect(self) -> Any:
        """Returns a sample, or None if the node is interrupted first."""
        node, samples = self._node, [None]
        node.log.info(f"waiting for the controller at {node.ros.resolve_topic_name(self.target_topic)}")
        with closing(node.mailbox(Sample, self.sample_topic)) as newest:

            def connected() -> bool:
                samples[0] = newest() or samples[0]
                return bool(samples[0] and self._targets.get_subscription_count() and self._reset.service_is_ready())

            node.spin_until(lambda: node.interrupted or connected())
        return samples[0]

    def settings(self) -> dict[str, Any]:
        """The joints, gains and limits that it really runs with."""
        (joints,) = self._node.ask(self._name, ["joints"])
        names = [f"settings.{joint}.{key}" for joint in joints for key in ("kp", "kd", *LIMITS)]
        return {"joints": joints} | dict(zip(names, self._node.ask(self._name, names), strict=True))

    def send(self, stamp: Any, joints: Sequence[str], target: Floats, kp: Floats, kd: Floats) -> None:
        message = Targets(name=joints)
        message.header.stamp = stamp
        # Filling the arrays in place skips rclpy's check of each element.
        for field, values in ((message.position, target), (message.kp, kp), (message.kd, kd)):
            field.extend(values.tolist())
        self._targets.publish(message)

    def reset(self) -> None:
        self._reset.call_async(Trigger.Request())

    def stop(self) -> None:
        self._targets.publish(Targets(stop=True))

    def halt(self) -> None:
        """Stop it, and wait until it damps."""
        with closing(self._node.mailbox(Sample, self.sample_topic)) as newest:
            for _ in range(STOP_TRIES):
                self.stop()
                self._node.spin_until(lambda: False, 0.02)
                if (sample := newest()) and sample.state == "damping":
                    return
