"""The flags that say how to read a recording, declared once for every command that reads one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pace.cli import options as flag
from pace.cli.flag_groups import with_flags

if TYPE_CHECKING:
    from pace.record import ReadOptions

_COMMANDS = "A bag's commands, such as '/lowcmd.motor_cmd[:12].q', or a file's column. May be repeated."
_IMU = "A bag's IMU, where it has several. With none, the base is taken to be clamped."
_MESSAGES = "A package with .msg files, for a bag that holds no definitions."


def _read_options(
    joints: flag.Joints = None,
    start: flag.Start = None,
    end: flag.End = None,
    time_unit: Annotated[str | None, Option(metavar="s|ms|us|ns", help="Of a table's or an array's time.")] = None,
    angle_unit: Annotated[
        str | None, Option(metavar="rad|deg|rev|counts:N:ZERO", help="Of the targets and positions.")
    ] = None,
    target: Annotated[list[str] | None, Option(metavar="TOPIC[.FIELD]", help=_COMMANDS)] = None,
    position: Annotated[
        list[str] | None, Option(metavar="TOPIC[.FIELD]", help="A bag's states, or a file's column. May be repeated.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="A file's column of times.")] = None,
    msg_path: Annotated[list[Path] | None, Option(metavar="DIR", help=_MESSAGES)] = None,
    imu: Annotated[str | None, Option(metavar="TOPIC[.FIELD]|none", help=_IMU)] = None,
) -> "ReadOptions":
    from pace.record import ReadOptions

    names = flag.names(joints)
    return ReadOptions(
        start, end, time_unit, angle_unit, target or (), position or (), names, msg_path or (), imu, time
    )


def reading_flags(reading: "ReadOptions") -> list[str]:
    """As words of a command line, for another recording that is laid out alike."""
    given = {name: value for name, value in vars(reading).items() if name not in ("start", "end", "wild_targets")}
    return flag.stated(**given | {"joints": reading.joints and ",".join(reading.joints)})


with_reading_flags = with_flags(_read_options)
