"""The operator and the recorder as ROS reaches them, and the run of a program between them and a link."""

import gc
import json
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pace_msgs.msg as ours
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import Joy

from pace.errors import INTERRUPTED
from pace.record.io.bag.notes import Info, SegmentNote
from pace.robot import Robot
from pace.runtime.link import Gamepad, Link, Station
from pace.runtime.loop import ControlLoop, Outcome, Program
from pace.runtime.messages import ConsoleStatus, PolicyStep, RecorderStatus, RunStatus
from pace_ros import topics
from pace_ros.convert import to_message
from pace_ros.log import worded
from pace_ros.node import LATCHED, Mailbox, Node, best_effort

TWISTS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
HEALTH_PERIOD = 1.0  # s; a change of level or mode is published at once
CLOSING_TIME = 3.0  # s that the recorder gets


def run_program(
    node: Node, program: Program, link: Link, robot: Robot, afterwards: Callable[[Outcome], None] = lambda _: None
) -> int:
    """Returns the exit status, on which `afterwards` has no bearing."""
    outcome = ControlLoop(program, link, RosStation(node, robot)).run()
    status = INTERRUPTED if node.interrupted and not outcome.passed else outcome.exit_status
    afterwards(outcome)
    return status


class RosStation(Station):
    def __init__(self, node: Node, robot: Robot) -> None:
        self._node, self._robot, self.log = node, robot, node.log
        self._info, self._note = (node.text_publisher(topic, LATCHED) for topic in (topics.INFO, topics.SEGMENT))
        self._status, self._json_status = node.publisher(RunStatus, topics.RUN), node.text_publisher(topics.STATUS)
        self._steps = node.ros.create_publisher(ours.PolicyStep, "pace/step", 100)
        self._health = node.ros.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.listen(ConsoleStatus, topics.CONSOLE, lambda status: setattr(self, "console", status), LATCHED)
        node.listen(RecorderStatus, topics.RECORDER, lambda status: setattr(self, "recorder", status))
        self._run: Info | None = None
        self._twist: Mailbox | None = None
        self._gamepad: list[Gamepad] = []
        self._twist_type, self._last_health, self._last_health_at = "", (b"", ""), -math.inf

    @property
    def interrupted(self) -> bool:
        return self._node.interrupted

    def open(self, info: Info, requests: Sequence[str], on_request: Callable[[str], str]) -> None:
        node, self._run = self._node, info
        self._info(info.model_dump_json())
        for name in requests:
            node.serve(f"pace/{name}", partial(on_request, name))
        if info.policy:
            node.ros.create_subscription(Joy, self._robot.ros.gamepad_topic, self._on_gamepad, best_effort(8))
        node.wind_down = lambda: setattr(self, "peer_ended", True)
        gc.freeze()  # a full collection of everything imported would outlast a watchdog

    def note(self, note: SegmentNote) -> None:
        self._note(note.model_dump_json())

    def record_step(self, step: PolicyStep) -> None:
        self._steps.publish(to_message(ours.PolicyStep, step))

    def report(self, status: RunStatus) -> None:
        self._status(status)
        shown = {key: getattr(status, key) for key in ("phase", "question", "standing", "supported")}
        self._json_status(json.dumps(shown | {"text": worded(status.text), "fault": status.fault or None}))
        if status.figures:
            self._report_health(status)
            self._follow_twist()

    def close(self) -> None:
        self._node.spin_until(lambda: not self._run or not self.recorder or self.recorder.closed, CLOSING_TIME)

    def twist(self) -> Sequence[float] | None:
        if not (self._twist and (message := self._twist())):
            return None
        twist = getattr(message, "twist", message)
        return twist.linear.x, twist.linear.y, twist.angular.z

    def gamepad(self) -> Sequence[Gamepad]:
        states, self._gamepad = self._gamepad, []
        return states

    def _on_gamepad(self, joy: Any) -> None:
        self._gamepad.append((joy.axes, joy.buttons))

    def _follow_twist(self) -> None:
        """A node cannot subscribe to one topic with two types, so it takes the type that is being published."""
        topic = self._node.ros.resolve_topic_name(self._robot.ros.twist_topic)
        offered = [publisher.topic_type for publisher in self._node.ros.get_publishers_info_by_topic(topic)]
        if self._twist_type not in offered and (kind := next(filter(TWISTS.get, offered), None)):
            if self._twist:
                self._twist.close()
            self._twist, self._twist_type = self._node.mailbox(TWISTS[kind], topic), kind

    def _report_health(self, run: RunStatus) -> None:
        level = DiagnosticStatus.ERROR if run.fault else DiagnosticStatus.WARN if run.troubled else DiagnosticStatus.OK
        if (level, run.phase) == self._last_health and time.monotonic() - self._last_health_at < HEALTH_PERIOD:
            return
        self._last_health, self._last_health_at = (level, run.phase), time.monotonic()
        hardware = self._robot.name + " (simulated)" * bool(self._run and self._run.simulated)
        status = DiagnosticStatus(level=level, name="pace: deployment", message=worded(run.text), hardware_id=hardware)
        values = {"mode": run.phase, "fault": run.fault, **run.figures}
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.ros.get_clock().now().to_msg()
        self._health.publish(message)
