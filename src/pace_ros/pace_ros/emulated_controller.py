"""pace_controller's topics, for where there is no ros2_control.

Parameters: joints, for another order of them; and torque, the share of the effort limits in the restrained stage.
"""

import time
from typing import Any

import numpy as np
import pace_msgs.msg as ours
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool

from pace.errors import InputError
from pace.runtime.controller import Controller
from pace.runtime.driver import Command
from pace.runtime.messages import Targets
from pace.runtime.ros_control import controller_parameters, require_stated_drives, restrained
from pace_ros import topics
from pace_ros.convert import from_message, to_message
from pace_ros.node import best_effort, take
from pace_ros.plans import names
from pace_ros.simulated import Sensed, Simulated


class EmulatedController:
    def __init__(self, simulated: Simulated) -> None:
        robot, node, self._simulated = simulated.robot, simulated.node, simulated
        require_stated_drives(robot, real=False)
        if sorted(joints := names(node.text("joints")) or simulated.joints) != sorted(simulated.joints):
            raise InputError("`joints` must name each driven joint once")
        self._columns = np.array([simulated.joints.index(name) for name in joints])
        parameters = controller_parameters(restrained(robot, node.number("torque", 1))) | {"joints": joints}
        self._controller = controller = Controller(parameters, simulated.live.rate)
        self._sensed: Sensed | None = None
        name, self._answered = robot.ros.controller_name or "pace_controller", 0
        self._samples = node.ros.create_publisher(ours.Sample, f"{name}/sample", 2048)
        self._targets = node.ros.create_subscription(ours.Targets, f"{name}/targets", self._on_targets, best_effort(16))
        node.ros.create_subscription(
            Bool, topics.HEARTBEAT, lambda run: controller.law.heartbeat(self._now, run.data), best_effort(16)
        )
        node.serve(f"{name}/reset", controller.reset)
        node.ros.create_service(GetParameters, f"{name}/get_parameters", self._tell)
        simulated.barrier.controller_is_damping = lambda: controller.is_damping
        simulated.every_period(self._step)

    @property
    def _now(self) -> float:
        return time.monotonic() if self._simulated.realtime else self._simulated.time

    def _tell(self, request: Any, response: Any) -> Any:
        known = self._controller.parameters
        response.values = [Parameter(name, value=known.get(name)).get_parameter_value() for name in request.names]
        return response

    def _on_targets(self, targets: Any) -> None:
        """All that wait are taken before the simulation goes on. One by one, they would act ever later."""
        while targets:
            if targets.stop:
                self._controller.law.stop()
            else:
                self._controller.obey(self._now, from_message(Targets, targets))
            newest, targets = targets, take(self._targets)
        self._simulated.barrier.on_targets(newest)

    def _step(self, stamp: int) -> None:
        simulated, columns = self._simulated, self._columns
        self._sensed = sensed = next(reversed(simulated.sense(stamp)), self._sensed)
        assert sensed is not None
        sample, command = self._controller.update(self._now, stamp, sensed.position[columns], sensed.velocity[columns])
        if "joints" not in simulated.live.silenced:
            self._samples.publish(to_message(ours.Sample, sample))
        if command and simulated.link.passes(simulated.time):
            simulated.driver.write(Command(*np.array(list(vars(command).values()))[:, columns.argsort()]))
            self._answered = sensed.stamp
        simulated.round_trips.on_answer(self._answered)
        simulated.driver.step()
