"""Excites a suspended robot and records it. With no arguments, the bundled robot in simulation."""

import shlex
from typing import Any

from launch.actions import LogInfo, Shutdown

from pace_ros import launching
from pace_ros.launching import Arguments, pace_node, vital

ARGUMENTS = launching.MOVING | {
    "scale": ("1", "Multiplies every amplitude. The run works up to it by itself."),
    "joints": ("", "The joints to excite, separated by commas. By default, all."),
    "signal": ("chirp", "What to play. designed needs dynamics.", "chirp", "designed"),
    "payload": ("", "The kg that are fixed to each foot, or BODY=KG,... The bag keeps it for the fit."),
    "fit": ("false", "Whether to fit the bag afterward.", "true", "false"),
    "dynamics": ("", "An earlier fit, for a closer preview."),
    "confirm": ("", "Who arms and confirms: operator, or auto. By default auto in simulation."),
}


def actions(arguments: Arguments) -> list[Any]:
    (mode, namespace), manager = launching.place(arguments), arguments["controller_manager"]
    robot = launching.configure(arguments["robot"], mode, namespace)
    bag = launching.new_bag(arguments["bag"], robot["name"])

    own_simulation = mode == "sim" and not manager
    if not own_simulation:
        launching.refuse_without_simulator(arguments, "hidden", *(["payload"] if mode == "sim" else []))
    simulated = launching.simulation(arguments, robot, control=bool(robot["controller"])) if own_simulation else []
    started = [launching.discovery(arguments), launching.banner(arguments), *simulated]
    if mode == "real" and robot["controller"]:
        started += launching.controller_manager(robot, namespace)
    if robot["controller"]:
        started += launching.spawn_controller(robot, manager or f"{namespace}/controller_manager", bool(manager))
    if arguments["console"] == "true":
        started += vital(pace_node("console", namespace), "the console")

    settings = {
        key: arguments[key] for key in ("robot", "hardware", "scale", "joints", "dynamics", "signal", "payload")
    }
    settings["controller_manager"] = manager and f"/{manager.strip('/')}"
    if simulated and not robot["controller"]:  # plain topics stand in for the robot's own controller
        settings["controller"] = "joint_states"
    confirm = arguments["confirm"] or ("auto" if mode == "sim" else "operator")

    def then() -> list[Any]:
        if arguments["fit"] == "true":
            return [launching.stop(simulated), *launching.last(pace_node("fit", namespace, bag=str(bag)), "the fit")]
        return [
            LogInfo(msg=f"next: ros2 launch pace fit.launch.py bag:={shlex.quote(str(bag))}"),
            Shutdown(reason="done"),
        ]

    excite = pace_node("excite", namespace, **settings, confirm=confirm)
    return [*started, *launching.recorded(excite, "the excitation", namespace, bag, then)]


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
