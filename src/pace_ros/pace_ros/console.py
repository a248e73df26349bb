"""The console node: the operator's terminal as the emergency stop."""

import signal
import time

from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from pace.runtime.console import PERIOD, Console
from pace.runtime.messages import ConsoleStatus, RunStatus, SimulatorInfo
from pace.runtime.terminal import Terminal, open_terminal
from pace_ros import topics
from pace_ros.node import LATCHED, Node, run

PARTING_TIME = 1.0  # s of false heartbeats before it ends: DDS drops the unread messages of a node that has gone
QUESTIONS = ("arm", "confirm", "stand_up", "walk", "lie_down", "confirm_support", "reset")


def serve(node: Node, terminal: Terminal | None) -> int:
    heartbeat = node.ros.create_publisher(Bool, topics.HEARTBEAT, 10)
    services = {name: node.ros.create_client(Trigger, f"pace/{name}") for name in QUESTIONS}
    # It logs at once: rclpy's first line takes so long that a running heartbeat would fall silent.
    console = Console(
        terminal,
        node.log,
        lambda question: services[question].call_async(Trigger.Request()),
        lambda question: f"ros2 service call {node.ros.resolve_service_name(f'pace/{question}')} std_srvs/srv/Trigger",
    )
    announce = node.publisher(ConsoleStatus, topics.CONSOLE, LATCHED)

    def beat() -> None:
        before, console.closing = console.status, node.interrupted
        console.beat(time.monotonic(), lambda may_run: heartbeat.publish(Bool(data=may_run)))
        if console.status != before:
            announce(console.status)

    announce(console.status)
    node.listen(RunStatus, topics.RUN, lambda status: console.on_status(time.monotonic(), status))
    node.listen(SimulatorInfo, topics.SIMULATOR, lambda _: setattr(console, "simulated", True), LATCHED)
    node.timer(PERIOD, beat)
    for number, handler in console.signal_handlers().items():
        signal.signal(number, handler)
    node.spin_until(lambda: node.interrupted)
    # Long enough for the run to give its own reason for a Ctrl-C, and for the terminal's last answer to arrive.
    node.spin_until(lambda: False, 2 * PERIOD)
    console.pressed = True
    beat()
    node.spin_until(lambda: False, PARTING_TIME)
    return 0


def main(node: Node) -> int:
    with open_terminal() as terminal:
        return serve(node, terminal)


if __name__ == "__main__":
    run("pace_console", main)
