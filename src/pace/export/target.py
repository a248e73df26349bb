"""What an export's writers are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace.arrays import Floats
from pace.dynamics import DelayPosition, Simulation
from pace.errors import Notice
from pace.robot import Robot
from pace.terms import TERMS, Values


@dataclass(frozen=True)
class ExportedModel:
    robot: Robot
    joints: Sequence[str]
    values: Values  # only what the target can express; `delay` is each joint's, in whole steps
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
    delay: DelayPosition | None = None
