"""What the simulated robot waits for: the next word from each node whose silence a guard would notice."""

import time
from collections.abc import Callable
from typing import Any

from std_msgs.msg import Bool

from pace.robot import Robot
from pace.runtime.drivers.simulated.link import Lockstep
from pace_ros import node as shared
from pace_ros.node import Node, best_effort, nanoseconds

PATIENCE = 2.0  # s of steady time, after which a silent node is taken to be dead
LOOKING_PERIOD = 0.02  # s
# Simulated seconds from one word of a node to its next.
TARGETS_DUE, STATUS_DUE = 0.02, 0.45


class Turns:
    def __init__(self, node: Node, robot: Robot, policy_rate: float | None) -> None:
        self._node, self._robot, self._policy_rate = node, robot, policy_rate
        self._lockstep = Lockstep(robot.excitation.rate, node.number("patience", PATIENCE))
        self.stepped, self.stop_waiting = self._lockstep.stepped, self._lockstep.stop_waiting
        self.patience: float | None = None  # once it waits
        self.controller_is_damping: Callable[[], bool] = lambda: False
        self._proceed: Callable[[], None] = lambda: None

    def may_step(self) -> bool:
        if self._lockstep.may_step(time.monotonic()):
            return True
        if self.controller_is_damping():  # nobody sends targets then
            self._lockstep.release("targets")
        return self._lockstep.may_step(time.monotonic())

    def wait_for_nodes(self, proceed: Callable[[], None]) -> None:
        """`proceed` is called whenever `may_step` may have changed its mind."""
        node, self._proceed = self._node, proceed
        self.patience, heartbeat_due = node.number("patience", PATIENCE), self._robot.ros.heartbeat_timeout / 2
        node.ros.create_subscription(
            Bool, shared.HEARTBEAT, lambda run: self._hear("console", heartbeat_due, not run.data), best_effort(1)
        )
        node.listen(shared.STATUS, self._on_run, 1)
        node.listen(shared.RECORDER_STATUS, lambda said: self._hear("recorder", STATUS_DUE, "closed" in said), 1)
        node.timer(LOOKING_PERIOD, proceed)

    def on_targets(self, targets: Any) -> None:
        """For pace_controller's. A policy's carry the stamp of the reading that they answer."""
        if self.patience is None:
            return
        stamp, rate = nanoseconds(targets.header.stamp), self._robot.excitation.rate
        if self._policy_rate and stamp:
            latency = max(round(self._robot.policy_latency * rate), 1)
            self._lockstep.expect_answer("targets", stamp, round(rate / self._policy_rate) + latency)
            self._proceed()
        else:
            self._hear("targets", TARGETS_DUE, ended=targets.stop)

    def on_plain_targets(self) -> None:
        """Their bag says only when they were sent, so they must act at once."""
        self._hear("targets", 1 / self._robot.excitation.rate, ended=False)

    def _on_run(self, status: dict[str, Any]) -> None:
        if ended := status.get("phase") == "end":
            self._lockstep.release("targets")
        self._hear("run", STATUS_DUE, ended)

    def _hear(self, node: str, due: float, ended: bool) -> None:
        if ended:
            self._lockstep.release(node)
        else:
            self._lockstep.expect(node, due)
        self._proceed()
