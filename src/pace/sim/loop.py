"""What is known of a robot's control loop before any fit: where its PD law runs, and how heavy its rotors may be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from pace.core.arrays import Floats
from pace.errors import InputError, explain
from pace.robot import Robot
from pace.robot.guess.stable_gains import LIGHTEST_ROTOR, PLACEHOLDER_ERROR
from pace.robot.settings import Excitation

HEAVIEST_ROTOR = 1.2e-3  # kg m² for each N m of the effort limit, of a highly geared drive


def law_runs_on_computer(robot: Robot) -> bool:
    """If so it runs at `excitation.rate`, and its whole torque reaches the joint at least one cycle late."""
    ros = robot.ros
    return ros.controller == "pid" or (ros.controller == "pace" and ros.effective_drive == "effort")


def law_rate(robot: Robot) -> float | None:
    """Hz of the PD law. None stands for a drive with a fast loop of its own."""
    return robot.excitation.rate if law_runs_on_computer(robot) else robot.servo_rate


def with_law_rate(robot: Robot, rate: float) -> Robot:
    """The robot with its PD law at this rate in Hz, wherever that law runs."""
    if not law_runs_on_computer(robot):
        return replace(robot, servo_rate=rate)
    try:
        return replace(robot, excitation=Excitation.model_validate(robot.excitation.model_dump() | {"rate": rate}))
    except ValidationError as error:
        raise InputError(f"the control loop cannot run at {rate:g} Hz: {explain(error)}") from error


def plausible_armature(robot: Robot, joints: Sequence[str]) -> tuple[Floats, Floats]:
    """The least and the most, in kg m², or in kg on a sliding joint."""
    size = drive_size(robot, joints)
    return LIGHTEST_ROTOR * size, HEAVIEST_ROTOR * size


def drive_size(robot: Robot, joints: Sequence[str]) -> Floats:
    """What a drive's inertia and losses scale with: on a hinge, its effort limit in N m.

    A drive with no credible limit is taken to reach it at one radian of error, as most legs' drives do.
    """
    effort, kp, unit_scale = (robot.column(name, joints) for name in ("effort_limit", "effective_kp", "unit_scale"))
    # A slide is a hinge with a lever of `unit_scale`: its torque is force · travel, and its mass is inertia / travel².
    return np.where(effort <= PLACEHOLDER_ERROR * kp * unit_scale, effort, kp * unit_scale) / unit_scale
