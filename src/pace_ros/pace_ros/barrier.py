"""What the simulated robot waits for: the next word from each node whose silence a guard would notice."""

import time
from collections.abc import Callable
from typing import Any

from std_msgs.msg import Bool

from pace.robot import Robot
from pace.runtime.drivers.simulated.link import LockstepBarrier
from pace.runtime.messages import RecorderStatus, RunStatus
from pace_ros import topics
from pace_ros.convert import nanoseconds
from pace_ros.node import Node, best_effort

TIMEOUT = 2.0  # s of steady time, after which a silent node is taken to be dead
LOOKING_PERIOD = 0.02  # s
# Simulated seconds from one word of a node to its next.
TARGETS_DUE, STATUS_DUE = 0.02, 0.45


class NodeBarrier(LockstepBarrier):
    def __init__(self, node: Node, robot: Robot, policy_rate: float | None) -> None:
        super().__init__(robot.excitation.rate, node.number("patience", TIMEOUT))
        self._node, self._robot, self._policy_rate = node, robot, policy_rate
        self.timeout = 0.0  # until it waits for the nodes
        self.controller_is_damping: Callable[[], bool] = lambda: False
        self._proceed: Callable[[], None] = lambda: None

    def is_open(self) -> bool:
        if not self.may_step(time.monotonic()) and self.controller_is_damping():  # nobody sends targets then
            self.release("targets")
        return self.may_step(time.monotonic())

    def wait_for_nodes(self, proceed: Callable[[], None]) -> None:
        """`proceed` is called whenever the barrier may have opened."""
        node, self._proceed, self.timeout = self._node, proceed, self._timeout
        due = self._robot.ros.heartbeat_timeout / 2
        node.ros.create_subscription(
            Bool, topics.HEARTBEAT, lambda run: self._on_word("console", due, not run.data), best_effort(1)
        )
        node.listen(RunStatus, topics.RUN, self._on_run, 1)
        node.listen(
            RecorderStatus, topics.RECORDER, lambda status: self._on_word("recorder", STATUS_DUE, status.closed), 1
        )
        node.timer(LOOKING_PERIOD, proceed)

    def on_targets(self, targets: Any) -> None:
        """For pace_controller's. A policy's carry the stamp of the reading that they answer."""
        if not self.timeout:
            return
        if self._policy_rate and (stamp := nanoseconds(targets.header.stamp)):
            latency = max(round(self._robot.policy_latency * self._rate), 1)
            self.expect_answer("targets", stamp, round(self._rate / self._policy_rate) + latency)
            self._proceed()
        else:
            self._on_word("targets", TARGETS_DUE, ended=targets.stop)

    def on_plain_targets(self) -> None:
        """Their bag says only when they were sent, so they must act at once."""
        self._on_word("targets", 1 / self._rate, ended=False)

    def _on_run(self, status: RunStatus) -> None:
        if ended := status.phase == "end":
            self.release("targets")
        self._on_word("run", STATUS_DUE, ended)

    def _on_word(self, node: str, due: float, ended: bool) -> None:
        if ended:
            self.release(node)
        else:
            self.expect(node, due)
        self._proceed()
