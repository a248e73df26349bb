"""A deployment's health on /diagnostics."""

import math

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from pace.runtime.deployment.deployment import Deployment
from pace.runtime.deployment.plan import Plan
from pace_ros.node import Node

PERIOD = 1.0  # s; a change of level or mode is published at once


class Health:
    def __init__(self, node: Node, plan: Plan) -> None:
        self._node, self._hardware = node, f"{plan.robot.name} (simulated)" if plan.simulated else plan.robot.name
        self._publisher = node.ros.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._last, self._last_at = (b"", ""), -math.inf

    def report(self, now: float, deployment: Deployment, text: str, waiting: bool) -> None:
        troubled = waiting or deployment.stopped_by or deployment.recorder_problem or deployment.timing.recently_missed
        level = (
            DiagnosticStatus.ERROR if deployment.fault else DiagnosticStatus.WARN if troubled else DiagnosticStatus.OK
        )
        if (level, deployment.mode) == self._last and now - self._last_at < PERIOD:
            return
        self._last, self._last_at = (level, deployment.mode), now
        values = {
            "mode": deployment.mode,
            "fault": deployment.fault.code if deployment.fault else "",
            "latency, ms": f"{deployment.timing.newest * 1e3:.1f}",
            "missed deadlines": str(deployment.timing.missed),
            "tilt, rad": f"{deployment.sensors.tilt:.2f}",
            "recorder": deployment.recorder_problem.message if deployment.recorder_problem else "recording",
        }
        status = DiagnosticStatus(level=level, name="pace: deployment", message=text, hardware_id=self._hardware)
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.ros.get_clock().now().to_msg()
        self._publisher.publish(message)
