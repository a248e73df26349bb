"""A simulated, suspended robot behind /pace_sim/controller_manager, as a robot's own bring-up would start one."""

from typing import Any

from pace_ros import launching

ARGUMENTS = {
    "robot": ("demo", "A robot file from `pace init`, or demo for the bundled quadruped."),
    "hidden": ("", "A dynamics file for the simulated joints."),
    "controllers": ("", "A parameter file for the controller manager, with controllers of your own."),
}


def actions(arguments: launching.Arguments) -> list[Any]:
    robot = launching.configure(arguments["robot"], "sim", launching.SIMULATION)
    return launching.simulation(arguments, robot, control=True, more=list(filter(None, [arguments["controllers"]])))


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
