"""The flags that state where a recording and the model disagree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pace.cli import options as flag
from pace.cli.flag_groups import with_flags
from pace.errors import InputError

if TYPE_CHECKING:
    from pace.dynamics import Corrections


Many = list[str] | None
_SCALE = "The drives ran this multiple of the stated"
_ONLY = "The robot's drivers do none of this: only the program that recorded did."


def _corrections(
    swap: Annotated[Many, Option(metavar="A,B", help="These joints' columns bear each other's name.")] = None,
    reverse: Annotated[Many, Option(metavar="JOINT,...", help="These count the other way than the model.")] = None,
    zero: Annotated[Many, Option(metavar="JOINT=RAD,...", help="The model's angle where it reads zero.")] = None,
    kp_scale: Annotated[Many, Option(metavar="X|JOINT=X,...", help=f"{_SCALE} kp.")] = None,
    kd_scale: Annotated[Many, Option(metavar="X|JOINT=X,...", help=f"{_SCALE} kd.")] = None,
    base_rpy: Annotated[str | None, Option(metavar="R,P,Y", help="How the base hung, in rad.")] = None,
    velocity_target: Annotated[
        bool, Option("--velocity-target", help="The drives got the target's derivative too.")
    ] = False,
    gravity_compensation: Annotated[
        bool, Option("--gravity-compensation", help="The drives carried the links' weight.")
    ] = False,
    only_in_recording: Annotated[bool, Option("--only-in-recording", help=_ONLY)] = False,
) -> "Corrections | None":
    """None if no flag is given."""
    given = {
        "swap": [_exactly(2, "--swap", text, "two joints, as in FL_hip,FR_hip") for text in swap or ()],
        "reverse": _items(reverse),
        "zero": _by_joint("--zero", zero, "JOINT=RAD", for_all=False),
        "kp_scale": _by_joint("--kp-scale", kp_scale, "a number, or JOINT=NUMBER"),
        "kd_scale": _by_joint("--kd-scale", kd_scale, "a number, or JOINT=NUMBER"),
        "base_rpy": base_rpy and _exactly(3, "--base-rpy", base_rpy, "roll, pitch and yaw, as in 3.142,0,0"),
        "velocity_target": velocity_target,
        "gravity_compensation": gravity_compensation,
        "only_in_recording": only_in_recording,
    }
    if not any(given.values()):
        return None
    from pydantic import ValidationError

    from pace.dynamics import Corrections

    try:
        return Corrections.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        name, *_ = (first := error.errors()[0])["loc"]
        raise InputError(f"--{str(name).replace('_', '-')} has '{first['input']}': {first['msg'].lower()}") from error


def _items(texts: Sequence[str] | None) -> list[str]:
    return [item for text in texts or () for item in flag.names(text) or ()]


def _exactly(count: int, name: str, text: str, form: str) -> list[str]:
    if len(items := _items([text])) != count:
        raise InputError(f"{name} is '{text}'; give {form}")
    return items


def _by_joint(name: str, texts: Sequence[str] | None, form: str, for_all: bool = True) -> dict[str, float]:
    """A later value for a joint replaces an earlier one."""
    found = {}
    for item in _items(texts):
        joint, _, value = item.rpartition("=")
        try:
            found[joint.strip()] = float(value if joint or for_all else "")
        except ValueError as error:
            raise InputError(f"{name} has '{item}'; give {form}") from error
    return found


with_correction_flags = with_flags(_corrections)
