"""Prints, as JSON, what a launch file needs to know of a robot. `ros2 launch` may run in a Python without MuJoCo.

Arguments: the robot, sim or real or attach, the namespace, and for a deployment its arguments as JSON.
"""

import json
import sys
from typing import Any

from pace.errors import InputError, UnsafeError
from pace.policy.policy import DEMO_POLICY
from pace.robot import load_robot
from pace.runtime.description import real_description
from pace.runtime.ros_control import (
    IMU_BROADCASTER,
    controller_parameters,
    require_stated_drives,
    simulated_description,
)
from pace_ros.log import worded
from pace_ros.plans import deployment_plan


def configure(source: str, mode: str, namespace: str, deployment: str = "") -> dict[str, Any]:
    if mode != "sim" and source == "demo":
        raise InputError("the demo robot exists only in simulation; give your own with robot:=my_robot.yaml")
    plan = deployment_plan(json.loads(deployment)) if deployment else None
    robot = plan.controlled if plan else load_robot(source)
    require_stated_drives(robot, real=mode != "sim")
    ours = robot.ros.controller == "pace"
    parameters = controller_parameters(robot)
    if mode == "sim":  # the plugin's names, whatever the real robot's are
        parameters = {name: value for name, value in parameters.items() if not name.startswith("interfaces.")}
    lockstep = not plan or plan.stage != "hil"
    parameters["lockstep"] = mode == "sim" and lockstep
    description = simulated_description(robot, f"{namespace}/simulator", lockstep) if mode == "sim" else None
    sensor = robot.ros.imu_sensor if mode != "sim" else None
    return {
        "name": robot.name,
        "rate": robot.excitation.rate,
        "controller": robot.ros.controller_name or "pace_controller" if ours else None,
        "parameters": parameters,
        "imu": {IMU_BROADCASTER: {"sensor_name": sensor, "frame_id": sensor}} if sensor else {},
        "demo_policy": str(DEMO_POLICY),
        "description": real_description(robot) if ours and mode == "real" else description,
    }


if __name__ == "__main__":
    try:
        print(json.dumps(configure(*sys.argv[1:5])))
    except (InputError, UnsafeError) as error:
        print(worded(error), file=sys.stderr)
        sys.exit(2)
