"""The operator's keyboard, and the heartbeat of the emergency stop: Enter says yes, and any other key stops."""

import os
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from pace_ros import node as shared
from pace_ros.node import Node

PERIOD = 0.025  # s
QUESTIONS = ("arm", "confirm", "stand_up", "walk", "lie_down", "reset")


@contextmanager
def keyboard() -> Iterator[int | None]:
    """The terminal, key by key; None if this job has none. `ros2 launch` gives its nodes no stdin."""
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY)
        before = termios.tcgetattr(terminal) if os.tcgetpgrp(terminal) == os.getpgrp() else None
    except OSError:
        before = None
    if before is None:
        yield None
        return
    tty.setcbreak(terminal)
    try:
        yield terminal
    finally:
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


class Console:
    def __init__(self, node: Node, terminal: int | None) -> None:
        self.node, self._terminal, self._pressed = node, terminal, False
        self._status: dict[str, Any] = {}
        self._heartbeat = node.ros.create_publisher(Bool, shared.HEARTBEAT, 10)
        self._answers = {name: node.ros.create_client(Trigger, f"pace/{name}") for name in QUESTIONS}
        node.announcer(shared.CONSOLE_INFO, shared.LATCHED)({"keyboard": terminal is not None})
        node.listen(shared.STATUS, self._hear)
        node.ros.create_timer(PERIOD, self._beat)
        # Log now in any case: rclpy's first line takes so long that a running heartbeat would fall silent.
        if terminal is None:
            node.log.info("there is no terminal, so no key is an emergency stop")
        else:
            node.log.info("in this terminal, Enter says yes and ANY OTHER KEY is the emergency stop")

    def run(self) -> int:
        self.node.spin_until(lambda: self.node.interrupted)
        # Long enough for the run to give its own reason for a Ctrl-C.
        self.node.spin_until(lambda: False, 2 * PERIOD)
        self._heartbeat.publish(Bool(data=False))
        return 0

    def _hear(self, status: dict[str, Any]) -> None:
        question = status["question"]
        if question and (question, status["text"]) != (self._status.get("question"), self._status.get("text")):
            service = self.node.ros.resolve_service_name(f"pace/{question}")
            how = "press Enter" if self._terminal is not None else f"ros2 service call {service} std_srvs/srv/Trigger"
            self.node.log.info(f"to {question.replace('_', ' ')}: {how}")
        self._status = status

    def _beat(self) -> None:
        if self._terminal is not None and not self._pressed and select.select([self._terminal], [], [], 0)[0]:
            keys = b""
            with suppress(OSError):
                keys = os.read(self._terminal, 1024)
            if not keys or keys.strip(b"\r\n"):  # a terminal that has gone counts as a press
                self._pressed = True
                self.node.log.error("EMERGENCY STOP; to release it, press Ctrl-C and launch again")
            elif question := self._status.get("question"):
                self._answers[question].call_async(Trigger.Request())
        self._heartbeat.publish(Bool(data=not self._pressed))


def main(node: Node) -> int:
    with keyboard() as terminal:
        return Console(node, terminal).run()


if __name__ == "__main__":
    shared.run("pace_console", main)
