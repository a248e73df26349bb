"""The whole chain in simulation: excite, fit, train and deploy. It runs the commands that an operator would."""

import shlex
from pathlib import Path
from typing import Any

from launch.actions import ExecuteProcess, LogInfo, Shutdown

from pace_ros import launching
from pace_ros.launching import Arguments, LaunchError

ARGUMENTS = {
    "robot": launching.ROBOT,
    "out": ("pace-chain", "The folder for the bags, the fit and the policy. Steps that it holds are not repeated."),
    "minutes": ("15", "Of training."),
    "hidden": launching.MOVING["hidden"],
}


def actions(arguments: Arguments) -> list[Any]:
    robot, out = arguments["robot"], Path(arguments["out"]).expanduser().absolute()
    launching.configure(robot, "sim", launching.SIMULATION)
    bag, fit, walk = out / "excitation", out / "excitation_fit", out / "walk"
    if bag.exists() and not (fit / "dynamics.json").exists():
        raise LaunchError(f"{bag} has no fit; fit it with `pace fit`, or choose another out")
    shared = [f"robot:={robot}", *([f"hidden:={arguments['hidden']}"] if arguments["hidden"] else [])]
    train = ["--robot", robot, "--dynamics", str(fit), "--minutes", arguments["minutes"], "--out", str(walk)]
    deploy = [f"policy:={walk}", f"dynamics:={fit}", "stage:=sil", f"bag:={launching.new_bag('', 'sil', out)}"]
    commands = [
        ["ros2", "launch", "pace", "excite.launch.py", *shared, f"bag:={bag}", "fit:=true"],
        ["python3", "-m", "pace", "train", *train],
        ["ros2", "launch", "pace", "deploy.launch.py", *shared, *deploy],
    ]

    def step(at: int) -> list[Any]:
        if at == len(commands):
            return [LogInfo(msg=f"the chain has run in simulation: {out}"), Shutdown(reason="done")]
        command = [*launching.ENDS_WITH_THE_LAUNCH, *commands[at]]
        process = ExecuteProcess(
            cmd=command, name=commands[at][0], output="screen", output_format="{line}", sigterm_timeout="20"
        )
        after = launching.on_exit(process, lambda status: launching.fail(commands[at][3]) if status else step(at + 1))
        return [LogInfo(msg=f"$ {shlex.join(commands[at])}"), after, process]

    return step(1 if bag.exists() else 0)


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS, actions)
