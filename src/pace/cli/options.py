"""Flags that several commands share."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from pace.cli.console import show_notices
from pace.errors import InputError, Notice, in_words

if TYPE_CHECKING:
    from pace.robot import Robot

MODEL = "model"
RobotFlag = Annotated[str, Option("--robot", metavar="R", help="demo, a robot file, or a URDF, xacro or MJCF.")]
CarriedRobotFlag = Annotated[
    str | None,
    Option(
        "--robot",
        metavar="R",
        help="demo, a robot file, or a model; by default the one that the fit or the bag carries.",
    ),
]
DynamicsFlag = Annotated[Path | None, Option("--dynamics", metavar="D", help="The dynamics.json of a fit.")]
Joints = Annotated[
    str | None,
    Option(
        metavar="A,B,...",
        help="Names for the columns, in order ('-' skips one), or 'model' for its order; or the joints to use.",
    ),
]
Motors = Annotated[
    str | None,
    Option("--joints", metavar="A,B,...", help="The joints in order, where a policy's config does not name them."),
]
Kp = Annotated[
    str | None, Option(metavar="K,...", help="N m/rad or the firmware's number, for each joint or one for all.")
]
Kd = Annotated[str | None, Option(metavar="K,...", help="N m s/rad or the firmware's number, likewise.")]
GainUnits = Annotated[
    str | None, Option(metavar="si|firmware", help="firmware: kp and kd are the numbers that the servos were given.")
]
EffortLimit = Annotated[str | None, Option(metavar="T,...", help="N m, for each joint or one for all.")]
ServoRate = Annotated[float | None, Option(metavar="HZ", help="The PD law ran at exactly this rate.")]
Payload = Annotated[
    str | None, Option(metavar="KG|BODY=KG,...", help="A known mass that is fixed to each foot, or to these bodies.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Write over a file of another kind, which is kept as NAME.previous.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

Start = Annotated[float | None, Option(metavar="S", help="Leave out what comes before this many seconds.")]
End = Annotated[float | None, Option(metavar="S", help="Leave out what comes after this many seconds.")]


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.strip().removesuffix(",").split(",")]


def spelled_out(joints: Sequence[str] | None, robot: "Robot | None") -> Sequence[str] | None:
    """`--joints model` stands for the robot's driven joints, in the model's order."""
    if joints != [MODEL] or (robot and MODEL in robot.joint_names):
        return joints
    if robot is None:
        raise InputError("--joints model needs a robot; give --robot, or name the joints")
    return list(robot.driven)


def stated(**flags: object) -> list[str]:
    """Those that have a value, as words of a command line."""
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in flags.items()}
    return [f"--{name.replace('_', '-')}={item}" for name, own in lists.items() for item in own if item is not None]


def repeated(context: Context, but: Collection[str]) -> list[str]:
    """The flags that this command was given, as words of another command line."""
    words = []
    for option in (
        param for param in context.command.params if param.name not in but and param.opts[0].startswith("--")
    ):
        value = context.params[str(option.name)]
        if value != option.default:
            words += option.opts[:1] if value is True else stated(**{option.opts[0][2:]: value})
    return words


def warn_unused(why: str, **flags: object) -> None:
    """Says which of these flags were given, though they have no effect."""
    if given := [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]:
        show_notices([Notice("unused", f"{why}, so {in_words(given)} {'have' if given[1:] else 'has'} no effect")])


def numbers(flag: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(item) for item in names(text) or ()]
    except ValueError as error:
        raise InputError(f"{flag} is '{text}'; give numbers separated by commas, such as 20,20,40") from error


def drive_settings(
    kp: str | None, kd: str | None, effort_limit: str | None, servo_rate: float | None
) -> dict[str, Any]:
    """These flags as the keyword arguments that every stage takes."""
    return {
        "kp": numbers("--kp", kp),
        "kd": numbers("--kd", kd),
        "effort_limit": numbers("--effort-limit", effort_limit),
        "servo_rate": servo_rate,
    }
