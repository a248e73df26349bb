"""`pace deploy`, and what it shares with `pace excite --driver`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next
from pace.cli.drift import report_drift
from pace.errors import INTERRUPTED, InputError

if TYPE_CHECKING:
    from pace.runtime.loop import Outcome

DriverFlag = Annotated[
    str | None, typer.Option("--driver", metavar="NAME|FILE.py:CLASS", help="The robot's driver, such as unitree.")
]
DriverOptions = Annotated[
    list[str] | None, typer.Option("--driver-option", metavar="KEY=VALUE", help="For the driver. May be repeated.")
]


def deploy(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A policy.onnx, a training's folder, or demo.")],
    stage: Annotated[str, typer.Option(metavar="sil|hil|restrained|free", help="The stage of the ladder to run.")],
    robot: flag.CarriedRobotFlag = None,
    driver: DriverFlag = None,
    driver_option: DriverOptions = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Of walking; in simulation 30.")] = None,
    command: Annotated[
        str | None, typer.Option(metavar="VX,VY,WZ", help="m/s and rad/s at which a real robot walks; by default zero.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="BAG", help="The bag to make; by default one in bags/.")] = None,
    ladder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The stages' records; by default beside the policy.")
    ] = None,
    dynamics: flag.DynamicsFlag = None,
    true_dynamics: Annotated[
        Path | None, typer.Option(metavar="D", help="In free, simulate a robot that has changed to these dynamics.")
    ] = None,
    torque: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Of the effort limits, in restrained; by default 0.3.")
    ] = None,
    skip: Annotated[str | None, typer.Option(metavar="STAGE,...", help="Stages that need not have passed.")] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="fit", help="Run a policy that was not trained on this fit and model.")
    ] = None,
    json: flag.Json = False,
) -> None:
    """Run a stage of the ladder, with the controller's guards and no ROS.

    With no --driver the robot is simulated. With a real one, Enter takes each step, and any other key is the stop.
    """
    from pace.dynamics import load_dynamics
    from pace.robot import load_robot
    from pace.runtime import run_policy

    model, fit = load_robot(robot) if robot else None, load_dynamics(dynamics) if dynamics else None
    outcome = run_policy(
        policy,
        stage,
        robot=model,
        dynamics=fit,
        true_dynamics=load_dynamics(true_dynamics) if true_dynamics else None,
        out=out,
        seconds=seconds,
        command=flag.numbers("--command", command),
        torque=torque,
        ladder=ladder,
        skip=flag.names(skip) or (),
        accept=flag.names(accept) or (),
        log=TerminalLog(),
        driver=driver,
        options=driver_options(driver, driver_option),
    )
    if outcome.bag and stage != "restrained" and not json:
        show_next("pace", "validate", outcome.bag, why="to plot the run")
    drift, may_differ = {}, driver or true_dynamics  # PACE's simulated robot is otherwise the fit itself
    if stage == "free" and may_differ and outcome.bag and outcome.exit_status != INTERRUPTED:
        drift = report_drift(outcome.bag, policy, model, fit, json)
    finish(outcome, json, **drift)


def driver_options(name: str | None, options: Sequence[str] | None) -> dict[str, str]:
    if options and not name:
        raise InputError("--driver-option is for a driver; name one with --driver")
    if malformed := [text for text in options or () if "=" not in text]:
        raise InputError(f"--driver-option is '{malformed[0]}'; write KEY=VALUE")
    return dict(text.split("=", 1) for text in options or ())


def finish(outcome: "Outcome", json: bool, **more: object) -> None:
    if json:
        show_json(outcome.summary() | more)
    if outcome.exit_status:
        raise typer.Exit(outcome.exit_status)


class TerminalLog:
    def info(self, text: str) -> None:
        say(text, stderr=True)

    def warning(self, text: str) -> None:
        say(f"warning: {text}", "yellow", stderr=True)

    def error(self, text: str) -> None:
        say(text, "red", stderr=True)
