"""pace_controller's topics and its compiled law, for where there is no ros2_control.

Parameters: joints, for another order of them; and torque, the share of the effort limits in the restrained stage.
"""

import time
from typing import Any

import numpy as np
from pace_msgs.msg import Sample, Targets
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import Parameter
from rclpy.time import Time
from std_msgs.msg import Bool

from pace.errors import InputError
from pace.runtime.law import CompiledLaw
from pace.runtime.ros_control import controller_parameters, require_stated_drives, restrained
from pace_ros import node as shared
from pace_ros.node import best_effort, nanoseconds
from pace_ros.simulated import Reading, Simulated


class EmulatedController:
    def __init__(self, simulated: Simulated) -> None:
        robot, node = simulated.robot, simulated.node
        require_stated_drives(robot, real=False)
        self._simulated, self._drive, joints = (
            simulated,
            robot.ros.effective_drive,
            node.names("joints") or simulated.joints,
        )
        if sorted(joints) != sorted(simulated.joints):
            raise InputError("joints must name each driven joint once")
        self._columns = np.array([simulated.joints.index(name) for name in joints])
        self._parameters = controller_parameters(restrained(robot, node.number("torque", 1))) | {"joints": joints}
        self._law, self._sequence, self._target_stamp = CompiledLaw(self._parameters), 0, Time().to_msg()
        self._reading: Reading | None = None
        self._command, self._answered = [simulated.unset] * 4, 0
        if self._drive == "position":  # as the hardware plugin does
            self._command[0] = np.zeros(len(joints))
        self._last_stamp = 0
        name = robot.ros.controller_name or "pace_controller"
        self._samples = node.ros.create_publisher(Sample, f"{name}/sample", 2048)
        node.ros.create_subscription(
            Bool, shared.HEARTBEAT, lambda run: self._law.heartbeat(self._now, run.data), best_effort(16)
        )
        node.serve(f"{name}/reset", self._reset)
        node.ros.create_service(GetParameters, f"{name}/get_parameters", self._tell)
        self._targets = node.ros.create_subscription(Targets, f"{name}/targets", self._hear, best_effort(16))
        simulated.turns.controller_is_damping = lambda: self._law.status[0] == "damping"
        simulated.every_period(self._step)

    @property
    def _now(self) -> float:
        return time.monotonic() if self._simulated.realtime else self._simulated.time

    def _reset(self) -> tuple[bool, str]:
        if self._law.status[0] == "damping":
            self._law.reset()
        return True, "a fault is cleared unless its cause remains"

    def _tell(self, request: Any, response: Any) -> Any:
        response.values = [
            Parameter(name, value=self._parameters.get(name)).get_parameter_value() for name in request.names
        ]
        return response

    def _hear(self, targets: Any) -> None:
        """All that wait are taken before the simulation goes on. One by one, they would act ever later."""
        self._obey(targets)
        while newer := shared.take(self._targets):
            self._obey(targets := newer)
        self._simulated.turns.on_targets(targets)

    def _obey(self, targets: Any) -> None:
        names, now, stamp = targets.name, self._now, nanoseconds(targets.header.stamp)
        sizes = {len(set(names)), len(names), len(targets.position), len(targets.kp or names), len(targets.kd or names)}
        if targets.stop or not names or len(sizes) > 1 or not set(names) <= set(self._law.joints):
            self._law.stop(malformed=not targets.stop)
        elif not 0 < stamp <= self._last_stamp:
            self._target_stamp = targets.header.stamp
            kp, kd = (
                getattr(targets, k) or [self._parameters[f"settings.{j}.{k}"] for j in names] for k in ("kp", "kd")
            )
            for values in zip(names, targets.position, kp, kd, strict=True):
                self._law.command(now, *values)
        self._last_stamp = self._last_stamp if targets.stop else stamp

    def _step(self, stamp: Any) -> None:
        simulated, now = self._simulated, self._now
        self._reading = reading = next(reversed(simulated.sense(stamp)), self._reading)
        assert reading is not None
        position, velocity = reading.position[self._columns], reading.velocity[self._columns]
        out = self._law.update(now, position, velocity)
        self._sequence += 1
        sample = Sample(sequence=self._sequence, rate=simulated.live.rate, drive=self._drive, name=self._law.joints)
        sample.header.stamp, sample.target_stamp, sample.may_run = stamp, self._target_stamp, self._law.may_run(now)
        sample.state, sample.fault, sample.fault_joint = self._law.status
        sample.moved_joint = self._law.moved_joint
        out |= {"position": position, "velocity": velocity}
        out["command"] = out["effort" if self._drive == "effort" else "drive_position"]
        for field in ("position", "velocity", "requested", "target", "command", "effort", "kp", "kd", "speed_ratio"):
            getattr(sample, field).extend(out[field].tolist())
        if "joints" not in simulated.live.silenced:
            self._samples.publish(sample)
        if simulated.link.passes(simulated.time):
            sent = (
                [None] * 3 + ["effort"] if self._drive == "effort" else ["drive_position", "drive_kp", "drive_kd", None]
            )
            last, self._command = (
                self._command,
                [simulated.by_name(self._law.joints, out[name]) if name else simulated.unset for name in sent],
            )
            self._command[0] = np.where(
                np.isnan(self._command[0]), last[0], self._command[0]
            )  # a drive keeps its target
            self._answered = nanoseconds(reading.stamp)
        simulated.note_answer(self._answered)
        simulated.step(*self._command)
