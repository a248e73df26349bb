"""The emergency stop's heartbeat, true only while a key would be heard: Enter says yes, and any other key stops.

While the operator's terminal does not answer, the heartbeat goes on only for a robot that stands, which is told so.
"""

import math
import signal
import time
from typing import Any

from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from pace.runtime.terminal import Terminal, open_terminal
from pace_ros import node as shared
from pace_ros.node import Node

PERIOD = 0.025  # s
HINT_TIME = 2.0  # s that a run waits for the heartbeat before the operator is told why
PARTING_TIME = 1.0  # s of false heartbeats before it ends: DDS drops the unread messages of a node that has gone
KEY_REPEAT = 0.75  # s; an Enter this soon after another may be a key that is held down
READING_TIME = 1.0  # s for which the question about a biped's weight must have been in sight
QUESTIONS = ("arm", "confirm", "stand_up", "walk", "lie_down", "confirm_support", "reset")
UNANSWERED = (
    "this terminal cannot show that you are connected to it, as under tmux, screen or mosh. So hold Tab down, or tap "
    "it each second, and press it again after each Enter; without it the robot stops. A plain terminal needs no Tab"
)


class Console:
    def __init__(self, node: Node, terminal: Terminal | None) -> None:
        self.node, self._terminal, self._pressed = node, terminal, False
        self._status: dict[str, Any] = {}
        self._simulator: dict[str, Any] = {}
        self._beating = False  # the heartbeat has been true
        self._attended = True  # as last announced
        self._entered_at, self._hint_at = -math.inf, math.inf
        self._shown_at = -math.inf  # since when the operator can have seen the open question
        self._signalled = ""
        self._heartbeat = node.ros.create_publisher(Bool, shared.HEARTBEAT, 10)
        self._answers = {name: node.ros.create_client(Trigger, f"pace/{name}") for name in QUESTIONS}
        self._announce = node.announcer(shared.CONSOLE_INFO, shared.LATCHED)
        self._announce({"keyboard": terminal is not None})
        node.listen(shared.STATUS, self._hear)
        node.listen(shared.SIMULATOR_INFO, self._simulator.update, shared.LATCHED)
        node.timer(PERIOD, self._beat)
        for number in (signal.SIGTSTP, signal.SIGCONT, signal.SIGTTIN):
            signal.signal(number, lambda *_: setattr(self, "_signalled", "the job was suspended"))
        # Log now in any case: rclpy's first line takes so long that a running heartbeat would fall silent.
        if terminal is None:
            node.log.info("there is no terminal, so no key is an emergency stop, and only a simulated robot may move")
        else:
            node.log.info("in this terminal, Enter says yes and ANY OTHER KEY is the emergency stop")

    def run(self) -> int:
        self.node.spin_until(lambda: self.node.interrupted)
        # Long enough for the run to give its own reason for a Ctrl-C, and for the terminal's last answer to arrive.
        self.node.spin_until(lambda: False, 2 * PERIOD)
        self._pressed = True
        self._beat()
        self.node.spin_until(lambda: False, PARTING_TIME)
        return 0

    def _hear(self, status: dict[str, Any]) -> None:
        question = status["question"]
        if question and (question, status["text"]) != (self._status.get("question"), self._status.get("text")):
            service = self.node.ros.resolve_service_name(f"pace/{question}")
            how = "press Enter" if self._terminal else f"ros2 service call {service} std_srvs/srv/Trigger"
            self.node.log.info(f"to {question.replace('_', ' ')}: {how}")
        if question != self._status.get("question"):
            self._shown_at = time.monotonic()
        if not self._status:
            self._hint_at = time.monotonic() + HINT_TIME
        self._status = status

    def _beat(self) -> None:
        now = time.monotonic()
        stop = "" if self._pressed else self._signalled or self._read_keys(now)
        self._pressed |= bool(stop)
        attended = bool(self._simulator) or (self._terminal is not None and self._terminal.is_attended(now))
        # Before the first sign it stays silent, since a false heartbeat is a fault that would need a reset.
        if attended or self._beating or self._pressed:
            run = attended or (self._beating and bool(self._status.get("standing")))
            self._heartbeat.publish(Bool(data=run and not self._pressed))
        self._beating |= attended
        if self._beating and attended != self._attended:
            self._attended = attended
            self._announce({"keyboard": True, "attended": attended})
        if stop:
            self.node.log.error(f"EMERGENCY STOP: {stop}; to release it, press Ctrl-C and launch again")
        elif attended and self._status:
            self._hint_at = now
        elif now >= self._hint_at and not self._pressed:
            self._hint_at = math.inf
            self.node.log.warning(UNANSWERED if self._terminal else shared.NO_TERMINAL)

    def _read_keys(self, now: float) -> str:
        """Returns why the robot must stop, or nothing."""
        if self._terminal is None:
            return ""
        real = not self._simulator
        keys = self._terminal.read(now, tab_is_sign=real)
        if not self._attended:
            self._shown_at = now
        if keys.enter:
            repeated, self._entered_at = real and now - self._entered_at < KEY_REPEAT, now
            question = self._status.get("question")
            # An Enter that was meant for the question before, or was held up by a stall, would topple a biped.
            hasty = question == "confirm_support" and now - self._shown_at < READING_TIME
            if question and not repeated and not hasty:
                self._answers[question].call_async(Trigger.Request())
        if real and not keys.stop and not self.node.interrupted:
            self._terminal.query(now)
        return keys.stop


def main(node: Node) -> int:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # from the background, the terminal would suspend it
    with open_terminal() as terminal:
        return Console(node, terminal).run()


if __name__ == "__main__":
    shared.run("pace_console", main)
