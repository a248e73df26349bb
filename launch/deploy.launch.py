"""Runs a policy. With no arguments, the bundled robot stands up in simulation and walks under /pace_sim/cmd_vel."""

import shlex
from typing import Any

from launch.actions import LogInfo, Shutdown

from pace_ros import launching
from pace_ros.launching import Arguments, LaunchError, pace_node, vital

PLAN = {
    "policy": ("", "A policy.onnx from `pace train` or `pace import`. By default the bundled robot's."),
    "stage": ("", "sil, hil, restrained or free. With none, the simulated robot walks as it is steered."),
    "skip": ("", "Earlier stages that need not have passed, separated by commas."),
    "accept": ("", "fit: run a policy that was not trained on this robot's fit and model."),
    "dynamics": ("", "The robot's current fit. A policy must be trained on it, or have passed `pace transfer` on it."),
    "ladder": ("", "The folder of the stages' records. By default beside the policy, as policy.ladder."),
    "seconds": ("", "Of walking, in sil and hil. By default 30."),
    "inject": ("", "In hil: delay:SECONDS, loss:SHARE and dropout:SECONDS, separated by commas."),
    "torque": ("", "In restrained, the share of the effort limits that is left. By default 0.3."),
}
ARGUMENTS = (
    launching.MOVING
    | PLAN
    | {"simulator": ("here", "In hil: here, or remote if sim.launch.py realtime:=true runs it.", "here", "remote")}
)


def actions(arguments: Arguments) -> list[Any]:
    (mode, namespace), manager, stage = launching.place(arguments), arguments["controller_manager"], arguments["stage"]
    if mode == "sim" and manager:
        raise LaunchError("a deployment starts its own simulation; leave controller_manager out, or add hardware:=real")
    if arguments["simulator"] == "remote" and stage != "hil":
        raise LaunchError("simulator:=remote serves only stage:=hil")
    if mode != "sim" or arguments["simulator"] == "remote":
        launching.refuse_without_simulator(arguments, "hidden")
    settings = {key: arguments[key] for key in ("robot", "hardware", *PLAN)}
    robot = launching.configure(arguments["robot"], mode, namespace, settings)
    bag = launching.new_bag(arguments["bag"], f"{robot['name']}_{stage or 'walk'}")

    reach = "subnet" if arguments["simulator"] == "remote" else "localhost"
    started = [launching.discovery(arguments, reach), launching.banner(arguments)]
    if mode == "sim" and arguments["simulator"] == "here":
        world = {"realtime": str(stage == "hil"), "ground": str(stage != "restrained")}
        world |= {"fit": arguments["dynamics"], "ladder": arguments["ladder"]}
        started += launching.simulator(
            arguments, "hardware", policy=arguments["policy"] or robot["demo_policy"], **world
        )
    if not manager:
        started += launching.controller_manager(robot, namespace)
    started += launching.spawn_controller(robot, manager or f"{namespace}/controller_manager", bool(manager))
    if arguments["console"] == "true":
        started += vital(pace_node("console", namespace), "the console")

    def then() -> list[Any]:
        advice = [] if stage == "restrained" else [LogInfo(msg=f"to compare: pace validate {shlex.quote(str(bag))}")]
        return [*advice, Shutdown(reason="done")]

    settings["controller_manager"] = manager and f"/{manager.strip('/')}"
    if stage == "restrained":
        node = pace_node("restrained", namespace, **settings, confirm="auto" if mode == "sim" else "operator")
    else:
        node = pace_node("deploy", namespace, **settings)
    return [*started, *launching.recorded(node, "the deployment", namespace, bag, then)]


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
