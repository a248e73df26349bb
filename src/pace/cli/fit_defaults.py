"""What a fit remembers, so that the commands after it need not be told again: its robot, and its columns' names."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pace.cli import options as flag
from pace.cli.console import show_notices
from pace.errors import InputError, Notice

if TYPE_CHECKING:
    from pace.dynamics import Dynamics
    from pace.policy.policy import Policy
    from pace.record import ReadOptions, Recording
    from pace.robot import Robot


def default_robot(named: str | None, fit: "Dynamics | None") -> "Robot | None":
    """The one that was named, or else the fit's: from its file, edits included, while that has the same model."""
    from pace.robot import load_robot
    from pace.robot.snapshot import from_its_file, restore

    if named or not fit or not fit.made_from.get("robot_snapshot"):
        return load_robot(named) if named else None
    embedded = restore(fit.made_from["robot_snapshot"])
    robot = from_its_file(embedded)
    where = embedded.source if robot else f"{embedded.name}, as it was when fitted, with no meshes or actuators"
    show_notices([Notice("remembered", f"the robot is {where}; --robot names another")])
    return robot or embedded


def required_robot(named: str | None, fit: "Dynamics | None") -> "Robot":
    if (robot := default_robot(named, fit)) is None:
        lack = "these dynamics do not carry their robot" if fit else "no fit says which robot this is"
        raise InputError(f"{lack}; give a robot file or a model with --robot")
    return robot


def in_order_of(reading: "ReadOptions", robot: "Robot | None") -> "ReadOptions":
    """With the shorthand for the model's order spelled out."""
    return replace(reading, joints=flag.spelled_out(reading.joints, robot))


def read_as_fitted(path: Path, reading: "ReadOptions", fit: "Dynamics | None") -> tuple["Recording", "ReadOptions"]:
    """The recording, and the flags with the fit's added, where it cannot be read without or has the same columns."""
    from pace.record import read_recording
    from pace.record.read import NAMING

    stored = fit.made_from.get("columns", {}) if fit else {}
    known = replace(reading, **{key: stored[key] for key in NAMING if key in stored and not getattr(reading, key)})
    try:
        recording = read_recording(path, reading)
    except InputError as error:
        if known == reading:
            raise
        try:
            recording = read_recording(path, known)
        except InputError:
            raise error from None
    else:
        if known.joints == reading.joints or list(recording.joints) != stored["found"]:
            return recording, reading
    show_notices(
        [Notice("remembered", f"the columns of {path} are named as they were in the fit; --joints names others")]
    )
    return recording, known


def deployed_with(path: Path) -> "tuple[Policy, Dynamics | None] | tuple[None, None]":
    """Of a deployment's bag: its policy, and the fit that it was run with, or else its policy's."""
    from pace.policy.policy import parse_policy
    from pace.record.io.bag.deployment import read_deployed

    if not (deployed := read_deployed(path)):
        return None, None
    policy = parse_policy(deployed.policy, path)
    return policy, deployed.info.dynamics or policy.metadata.dynamics
