"""Excites a suspended robot and records it. With no arguments, the bundled robot in simulation."""

import re
import shlex
import time
from pathlib import Path
from typing import Any

from launch.actions import LogInfo, Shutdown

from pace_ros import launching
from pace_ros.launching import SIMULATION, Arguments, LaunchError, on_exit, pace_node, vital

ARGUMENTS = {
    "robot": ("demo", "A robot file from `pace init`, or demo for the bundled quadruped."),
    "hardware": ("sim", "What moves: a simulated robot, or the real one.", "sim", "real"),
    "controller_manager": ("", "The name of a running controller manager to attach to. By default one is started."),
    "scale": ("1", "Multiplies every amplitude. 0.3 is a cautious first run."),
    "joints": ("", "The joints to excite, separated by commas. By default, all."),
    "bag": ("", "The bag to make. By default bags/ROBOT_DATE_TIME."),
    "fit": ("false", "Whether to fit the bag afterward.", "true", "false"),
    "dynamics": ("", "An earlier fit, for a closer preview."),
    "confirm": ("", "Who arms and confirms: operator, or auto. By default auto in simulation."),
    "console": (
        "true",
        "Whether this terminal is the emergency stop. If not, publish pace/heartbeat.",
        "true",
        "false",
    ),
    "hidden": ("", "In simulation, a dynamics file for the simulated joints."),
}


def actions(arguments: Arguments) -> list[Any]:
    real, manager = arguments["hardware"] == "real", arguments["controller_manager"]
    namespace = f"/{manager.strip('/')}".rpartition("/")[0] if manager else "" if real else SIMULATION
    if not real and namespace != SIMULATION:
        raise LaunchError(f"{manager} is not the simulated robot's controller manager; add hardware:=real")
    robot = launching.configure(arguments["robot"], "sim" if not real else "attach" if manager else "real", namespace)
    name = re.sub(r"[^\w-]", "_", robot["name"])
    bag = Path(arguments["bag"] or f"bags/{name}_{time.strftime('%Y-%m-%d_%H-%M-%S')}").expanduser().absolute()
    if bag.exists():
        raise LaunchError(f"{bag} exists already, and a bag is never overwritten; choose another name")

    started = [LogInfo(msg="REAL robot" if real else "SIMULATED robot: no hardware moves without hardware:=real")]
    simulated = [] if real or manager else launching.simulation(arguments, robot, control=bool(robot["controller"]))
    started += simulated
    if real and not manager and robot["controller"]:
        started += launching.controller_manager(robot, namespace)
    if robot["controller"]:
        started += launching.spawn_controller(robot, manager or f"{namespace}/controller_manager", bool(manager))
    if arguments["console"] == "true":
        started += vital(pace_node("console", namespace), "the console")

    settings = {key: arguments[key] for key in ("robot", "hardware", "scale", "joints", "dynamics")}
    if simulated and not robot["controller"]:  # plain topics stand in for the robot's own controller
        settings["controller"] = "joint_states"
    excite = pace_node(
        "excite", namespace, **settings, confirm=arguments["confirm"] or ("operator" if real else "auto")
    )
    recorder, running = pace_node("recorder", namespace, bag=str(bag)), {"the excitation", "the recorder"}

    def ended(which: str, status: int) -> list[Any]:
        running.discard(which)
        if status:
            launching.fail(which)
        if running:
            return []
        if arguments["fit"] == "true":
            return [launching.stop(simulated), *launching.last(pace_node("fit", namespace, bag=str(bag)), "the fit")]
        return [
            LogInfo(msg=f"next: ros2 launch pace fit.launch.py bag:={shlex.quote(str(bag))}"),
            Shutdown(reason="done"),
        ]

    return [
        *started,
        on_exit(excite, lambda status: ended("the excitation", status)),
        on_exit(recorder, lambda status: ended("the recorder", status)),
        recorder,
        excite,
    ]


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
