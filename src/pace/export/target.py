"""What a target can express, and what its writer is given."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values
from pace.core.arrays import Floats
from pace.core.files import printable
from pace.dynamics import Simulation
from pace.errors import Notice
from pace.robot import Robot

JOINT_TERMS = ("armature", "damping", "friction")
LINK_TERMS = ("link_mass", "link_com")
BASE_TERMS = ("base_mass", "base_com")
ISAAC_FRICTION = Notice(
    "isaac_version",
    "the friction is a torque, as from Isaac Sim 5.0 on; 4.5 takes it for a coefficient, and has no damping",
)


@dataclass(frozen=True, eq=False)
class JointModel:
    """The fit, or what is left of it on its way to a target."""

    values: Values
    delay_position: DelayPosition
    simulation: Simulation
    shares_motors: bool = True  # where the robot's joints do
    target_delay: float = 0.0  # s on the command, beside a delay on the torque


@dataclass(frozen=True)
class ExportedModel:
    robot: Robot
    joints: Sequence[str]
    values: Values  # only what the target can express; `delay` is each joint's total
    delay_position: DelayPosition
    target_delay: float
    simulation: Simulation
    notes: Sequence[str]  # for the file's head
    out: Path

    def __getitem__(self, term: str) -> Floats:
        return self.values.get(term, np.full(len(self.joints), TERMS[term].neutral))

    def column(self, attribute: str) -> Floats:
        return self.robot.column(attribute, self.joints)


@dataclass(frozen=True)
class Target:
    write: Callable[[ExportedModel], tuple[bytes, list[Notice]]]
    terms: tuple[str, ...]  # or families
    delay_positions: tuple[DelayPosition, ...] = ()
    round_delay: Callable[[Floats], Floats] = np.asarray  # from a delay to the nearest that it has, both in steps
    stribeck_speed: float | None = None  # the only one that it has
    has_substeps: bool = False  # its physics may step several times for each torque of the PD law


def substeps_notice(model: ExportedModel) -> Notice:
    message = (
        f"the values hold for num_substeps={model.simulation.substeps}. PhysX has 1, and Isaac Lab 3.0's walking "
        "tasks default to Newton with 2; give your task's as `substeps`"
    )
    return Notice("isaac_substeps", message)


def xml_text(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\ufffe\uffff]", "?", printable(text))


def xml_comment(notes: Sequence[str]) -> str:
    """What goes between `<!--` and `-->`."""
    return "".join(f"\n  {re.sub('-(?=-)', '- ', xml_text(line))}" for line in notes) + "\n"
