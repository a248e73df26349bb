"""What the launch files share. It imports nothing of the library: see `configure.py`."""

import atexit
import difflib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from ament_index_python.packages import get_package_prefix
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ShutdownProcess
from launch_ros.actions import Node

from pace_ros.claims import claim

# Apart from any real robot on the network, which a simulated run must never reach.
SIMULATION = "/pace_sim"

SETTLING_TIME = 30  # s after Ctrl-C that PACE's processes get, before the launch would terminate it

Arguments = Mapping[str, str]

_commanding: list[Any] = []  # the node that commands the robot, once this launch has one
_claims: list[Any] = []  # held until this launch ends
# `ros2 launch` leaves its processes behind on SIGTERM, and on SIGKILL. With this prefix they get a Ctrl-C then.
ENDS_WITH_THE_LAUNCH = ["setpriv", "--pdeathsig", "INT"]

ROBOT = ("demo", "A robot file from `pace init`, or demo for the bundled quadruped.")
NETWORK = (
    "",
    "How far ROS discovers other nodes: localhost, or subnet for nodes on other computers. "
    "By default localhost, but for stage:=hil across two computers.",
)
# What the launch files that move a robot all take.
MOVING = {
    "robot": ROBOT,
    "hardware": ("sim", "What moves: a simulated robot, or the real one.", "sim", "real"),
    "controller_manager": ("", "The name of a running controller manager to attach to. By default one is started."),
    "bag": ("", "The bag to make. By default one in bags/, named after the robot and the time."),
    "console": (
        "true",
        "Whether this terminal is the emergency stop. If not, publish pace/heartbeat.",
        "true",
        "false",
    ),
    "hidden": ("", "In simulation, a dynamics file for the simulated joints."),
    "network": NETWORK,
}


class LaunchError(RuntimeError):
    """`ros2 launch` prints it, stops every node, and exits with status 1."""


def describe(arguments: Mapping[str, tuple[Any, ...]], actions: Callable[[Arguments], list[Any]]) -> Any:
    """A launch file from its arguments, each with a default, a description and any choices."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices or None)
        for name, (default, text, *choices) in arguments.items()
    ]

    def start(context: Any) -> list[Any]:
        _refuse_misspelt(context.launch_configurations, list(arguments))
        return actions(context.launch_configurations)

    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _refuse_misspelt(given: Arguments, declared: Sequence[str]) -> None:
    """`ros2 launch` takes any name in silence. One that is unlike ours may be that of an including launch file."""
    for name in (argument for argument in given if isinstance(argument, str) and argument not in declared):
        for close in difflib.get_close_matches(name.lower(), declared, n=1, cutoff=0.8):
            raise LaunchError(f"this launch has no argument '{name}'; did you mean '{close}'?")


def refuse_without_simulator(arguments: Arguments, *names: str) -> None:
    """For a launch that starts no simulator, and so could not tell it these."""
    for name in filter(arguments.get, names):
        raise LaunchError(f"{name} is for a simulator that this launch starts, and it starts none; leave it out")


def discovery(arguments: Arguments, default: str = "localhost") -> Any:
    """It must come before any node. Jazzy's own default is the subnet, where its discovery can crash Humble's nodes."""
    if (reach := arguments.get("network") or default) not in ("localhost", "subnet"):
        raise LaunchError(f"network is '{reach}'; give localhost or subnet")
    return SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", reach.upper())


def _take(role: str, namespace: str, supervised: bool = False) -> None:
    """Refuses a second launch before it starts anything. A `supervised` program may still be settling its robot."""
    where = f"in the namespace {namespace or '/'}"
    if not (held := claim(f"launch of {role}", namespace)):
        raise LaunchError(
            f"refused: another launch of PACE is running {where}; end it first. It has not been disturbed"
        )
    _claims.append(held)
    if supervised:
        if not (free := claim(role, namespace)):
            raise LaunchError(f"refused: an earlier launch is still bringing its robot to rest {where}; try again soon")
        free.close()


def _program(name: str) -> Path:
    return Path(get_package_prefix("pace")) / "lib/pace" / name


def configure(robot: str, mode: str, namespace: str, deployment: Arguments | None = None) -> dict[str, Any]:
    program = _program("configure")
    more = [json.dumps(deployment)] if deployment else []
    done = subprocess.run([program, robot, mode, namespace, *more], capture_output=True, text=True, check=False)
    if done.returncode:
        raise LaunchError(done.stderr.strip())
    return dict(json.loads(done.stdout))


def parameter_file(sections: Mapping[str, Mapping[str, Any]]) -> str:
    """Through a file, with every text quoted, a path or a joint's name is never taken for a number or for YAML."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
    folder = Path(tempfile.mkdtemp(prefix="pace-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    content = {node: {"ros__parameters": dict(parameters)} for node, parameters in sections.items()}
    (folder / "parameters.yaml").write_text(yaml.dump(content, Dumper=Dumper, allow_unicode=True), "utf-8")
    return str(folder / "parameters.yaml")


def node(package: str, executable: str, namespace: str, parameters: Mapping[str, Any], **more: Any) -> Any:
    files = [parameter_file({"/**": parameters})] if parameters else []
    more = {"prefix": shlex.join(ENDS_WITH_THE_LAUNCH), "exec_name": executable} | more
    return Node(package=package, executable=executable, namespace=namespace, parameters=files, output="screen", **more)


def pace_node(executable: str, namespace: str, **parameters: str) -> Any:
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "{severity}: {message}"}
    given = {name: value for name, value in parameters.items() if value}
    return node("pace", executable, namespace, given, additional_env=environment, sigterm_timeout=str(SETTLING_TIME))


def on_exit(action: Any, then: Callable[[int], Sequence[Any]]) -> Any:
    """`then` gets the exit status. It is not called once the launch is shutting down."""
    return RegisterEventHandler(
        OnProcessExit(
            target_action=action, on_exit=lambda event, context: [] if context.is_shutdown else then(event.returncode)
        )
    )


def vital(action: Any, name: str) -> list[Any]:
    """The action, and the end of the launch if it fails."""
    return [on_exit(action, lambda status: fail(name) if status else []), action]


def last(action: Any, name: str) -> list[Any]:
    """The action, and the end of the launch when it ends."""
    return [on_exit(action, lambda status: fail(name) if status else [Shutdown(reason="done")]), action]


def stop(actions: Sequence[Any]) -> Any:
    """Ends the processes among `actions`, to free their cores."""
    return EmitEvent(event=ShutdownProcess(process_matcher=lambda process: process in actions))


def fail(name: str) -> list[Any]:
    _wind_down()  # or the Ctrl-C that follows would be recorded as the reason
    raise LaunchError(f"{name} did not finish; its message above says why")


def _wind_down() -> list[Any]:
    """Asks the node that commands the robot to end as soon as it safely can. A standing robot lies down first."""
    for action in _commanding:
        if action.process_details and action.return_code is None:
            with suppress(ProcessLookupError):
                os.kill(action.process_details["pid"], signal.SIGUSR2)
    return []


def _supervised(robot: Mapping[str, Any], namespace: str) -> dict[str, Any]:
    """A node's settings, for it to outlive the terminal and the launch until the robot has settled."""
    controller = PurePosixPath(namespace or "/") / (robot["controller"] or "pace_controller")
    prefix = [*ENDS_WITH_THE_LAUNCH, str(_program("supervisor")), str(controller)]
    return {"prefix": shlex.join(prefix), "sigterm_timeout": str(SETTLING_TIME)}


def controller_manager(robot: Mapping[str, Any], namespace: str, more: Sequence[str] = ()) -> list[Any]:
    """`more` are parameter files, for other controllers."""
    _take("ros2_control_node", namespace, supervised=True)
    rate = parameter_file(
        {"/**/controller_manager": {"update_rate": round(robot["rate"]), "enforce_command_limits": False}}
    )
    # Its chatter would bury the operator's prompts. Overruns do no harm to a simulation in lockstep.
    quiet = ["--log-level", "error" if namespace == SIMULATION else "warn"]
    manager = Node(
        package="controller_manager",
        executable="ros2_control_node",
        exec_name="ros2_control_node",
        namespace=namespace,
        parameters=[rate, *more],
        ros_arguments=quiet,
        output="screen",
        **_supervised(robot, namespace),
    )
    publisher = node(
        "robot_state_publisher", "robot_state_publisher", namespace, {"robot_description": robot["description"]}
    )
    return [on_exit(publisher, lambda _: _wind_down()), publisher, *vital(manager, "the controller manager")]


def spawn_controller(robot: Mapping[str, Any], manager: str, unload: bool) -> list[Any]:
    """PACE's controller, and a broadcaster for an IMU that has only state interfaces."""
    broadcaster = {"type": "imu_sensor_broadcaster/IMUSensorBroadcaster"}
    controllers = {name: broadcaster | settings for name, settings in robot["imu"].items()}
    controllers[robot["controller"]] = {"type": "pace_controller/Controller", **robot["parameters"]}
    parameters = parameter_file({f"/**/{name}": settings for name, settings in controllers.items()})
    arguments = [
        *controllers,
        "--controller-manager",
        manager,
        "--param-file",
        parameters,
        *(["--unload-on-kill"] if unload else []),
        # In the control loop itself, so that no cycle sends the plugin's own first position before ours.
        *(["--switch-asap"] if robot["parameters"]["drive"] == "position" else []),
    ]
    namespace = f"/{manager.strip('/')}".rpartition("/")[0]
    _take("spawner", namespace, supervised=True)
    # A spawner that unloads takes the damping with it when it ends.
    more = _supervised(robot, namespace) if unload else {}
    return vital(
        node("controller_manager", "spawner", "", {}, arguments=arguments, **more),
        "loading pace_controller",
    )


def simulator(arguments: Arguments, interface: str, **more: str) -> list[Any]:
    _take("simulator", SIMULATION)
    settings = {"robot": arguments["robot"], "dynamics": arguments["hidden"], "interface": interface}
    settings["payload"] = arguments.get("payload", "")
    return vital(pace_node("simulator", SIMULATION, **settings, **more), "the simulator")


def simulation(arguments: Arguments, robot: Mapping[str, Any], control: bool, more: Sequence[str] = ()) -> list[Any]:
    """The simulated robot, behind a controller manager if `control`."""
    if not control:
        return simulator(arguments, "joint_states")
    return [*simulator(arguments, "hardware"), *controller_manager(robot, SIMULATION, more)]


def place(arguments: Arguments) -> tuple[str, str]:
    """The mode for `configure`, and the namespace."""
    real, manager = arguments["hardware"] == "real", arguments["controller_manager"]
    namespace = f"/{manager.strip('/')}".rpartition("/")[0] if manager else "" if real else SIMULATION
    if not real and namespace != SIMULATION:
        raise LaunchError(f"{manager} is not the simulated robot's controller manager; add hardware:=real")
    return "sim" if not real else "attach" if manager else "real", namespace


def new_bag(given: str, name: str, folder: Path = Path("bags")) -> Path:
    default = re.sub(r"[^\w-]", "_", name) + time.strftime("_%Y-%m-%d_%H-%M-%S")
    bag = Path(given or folder / default).expanduser().absolute()
    if bag.exists():
        raise LaunchError(f"{bag} exists already, and a bag is never overwritten; choose another name")
    return bag


def recorded(action: Any, name: str, namespace: str, bag: Path, then: Callable[[], Sequence[Any]]) -> list[Any]:
    """The action with a recorder beside it; `then` follows when both have ended well.

    The launch never ends before the action does, since that would drop a standing robot.
    """
    recorder, running = pace_node("recorder", namespace, bag=str(bag)), {name, "the recorder"}
    failed: list[str] = []
    _take("run", namespace)
    _commanding.append(action)

    def ended(which: str, status: int) -> Sequence[Any]:
        running.discard(which)
        if status:
            failed.append(which)
        if name in running:
            return _wind_down() if failed else []
        if failed:
            return fail(failed[0])
        return [] if running else then()

    return [
        on_exit(action, lambda status: ended(name, status)),
        on_exit(recorder, lambda status: ended("the recorder", status)),
        recorder,
        action,
    ]


def banner(arguments: Arguments) -> Any:
    real = arguments["hardware"] == "real"
    return LogInfo(msg="REAL robot" if real else "SIMULATED robot: no hardware moves without hardware:=real")
