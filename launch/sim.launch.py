"""A simulated, suspended robot behind /pace_sim/controller_manager, as a robot's own bring-up would start one."""

from typing import Any

from pace_ros import launching

ARGUMENTS = {
    "robot": launching.ROBOT,
    "hidden": ("", "A dynamics file for the simulated joints."),
    "controllers": ("", "A parameter file for the controller manager, with controllers of your own."),
    "realtime": (
        "false",
        "Start only the robot, on the ground and in real time, for stage:=hil on another computer.",
        "true",
        "false",
    ),
    "policy": ("", "With realtime, the policy whose fit the simulated joints have."),
    "network": launching.NETWORK,
}


def actions(arguments: launching.Arguments) -> list[Any]:
    if arguments["realtime"] == "true":
        world = {"realtime": "true", "ground": "true", "policy": arguments["policy"]}
        return [launching.discovery(arguments, "subnet"), *launching.simulator(arguments, "hardware", **world)]
    robot = launching.configure(arguments["robot"], "sim", launching.SIMULATION)
    more = list(filter(None, [arguments["controllers"]]))
    return [launching.discovery(arguments), *launching.simulation(arguments, robot, control=True, more=more)]


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
