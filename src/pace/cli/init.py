"""`pace init`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import busy, say, show_next, show_notices
from pace.cli.pages import page_output
from pace.core.files import write_text
from pace.core.outputs import Output, identical
from pace.errors import InputError, Notice


def init(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A URDF, xacro or MJCF file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The robot file to write.")] = Path("robot.yaml"),
    config: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="CONFIG", help="A policy's config, or mjlab's ONNX: take its gains and posture."
        ),
    ] = None,
    joints: flag.Motors = None,
    xacro_arg: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="May be repeated.")] = None,
    force: flag.Force = False,
) -> None:
    """Write a commented robot file for a model, and say what to check and fill in."""
    from pace.excite.clearance import with_safe_guesses
    from pace.report.robot_page import write_robot
    from pace.robot.load import ROBOT_FILE_SUFFIXES, build_robot, with_actuator_gains
    from pace.robot.robot_file import guessed, robot_file, to_fill_in
    from pace.robot.settings import RobotSettings
    from pace.sim.standing import try_standing

    arguments = {}
    for item in xacro_arg or []:
        name, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"--xacro-arg is '{item}'; write NAME=VALUE")
        arguments[name.removesuffix(":")] = value
    robot = build_robot(model, RobotSettings(model=str(model), xacro_args=dict(arguments)))
    robot, inputs = with_actuator_gains(robot), list(robot.files)
    if config:
        from pace.policy.importers.source import open_config

        read = open_config(config)
        robot = read.stance(robot, flag.spelled_out(flag.names(joints), robot)).applied_to(robot)
        inputs += read.files
        show_notices(read.notices)
    elif joints:
        raise InputError("--joints names the motors of a policy's config; give that with --from")
    if out.suffix.lower() not in ROBOT_FILE_SUFFIXES:
        raise InputError(f"--out is {out}; a robot file's name ends in .yaml")
    with busy("Rehearsing the excitation, to find amplitudes that are safe"):
        robot = with_safe_guesses(robot)
    text = robot_file(robot, _path_from(out.parent, model), arguments)
    output = Output(out, inputs, force, identical(text.encode()))
    page = page_output(out.with_name(f"{out.stem}_stance.html"), "robot", inputs, force)
    show_notices(output.write(partial(write_text, text=text)))

    standing = try_standing(robot, of_a_policy=bool(config)) if robot.feet else None
    show_notices(page.write(partial(write_robot, robot, standing)))

    show_notices(robot.notices)
    if any(shape.file for shape in robot.made_from[0].shapes):
        show_notices([Notice("repair", "its meshes are only drawn; simulations use its simple shapes")])
    say(f"Wrote {out}: {len(robot.driven)} driven joints.", "bold")
    for title, lines in (
        ("Guessed, to check:", guessed(robot)),
        ("To fill in:", to_fill_in(robot)),
    ):
        say("\n  ".join([title, *lines]))
    if standing:
        say(f"Its feet are {', '.join(robot.feet)}; {standing.text}.", "green" if standing.stands else "yellow")
    say(f"page: {page.path}")
    show_next("pace", "excite", "--robot", out, "--dry-run")


def _path_from(folder: Path, model: Path) -> str:
    """Relative, so that a project can move, unless the two have little in common."""
    place = model.parent.resolve() / model.name
    relative = Path(os.path.relpath(place, folder.resolve()))
    return (relative if relative.parts.count("..") <= 3 else place).as_posix()
