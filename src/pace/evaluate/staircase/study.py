"""`Study`: what a comparison is to do, settled before its first trial."""

import random
from dataclasses import dataclass
from typing import Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pace.evaluate.staircase.evidence import Rule

FORMAT_VERSION: Final = 1
LABELS = "ABCDEFGHJKLMNPQRSTUVWXYZ"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Level(_Frozen):
    name: str = Field(min_length=1)
    success: str
    timeout: float = Field(gt=0, le=3600)  # s


class Entrant(_Frozen):
    name: str = Field(min_length=1)
    file: str | None = None
    sha256: str | None = None


class Study(_Frozen):
    version: Literal[1] = FORMAT_VERSION
    task: str
    levels: list[Level] = Field(min_length=1)  # the easiest first
    policies: list[Entrant] = Field(min_length=2, max_length=len(LABELS))
    start: int = Field(ge=0)  # the index of the first level to run
    budget: int = Field(ge=1, le=1000)  # trials of each policy at one level
    rule: Rule
    simulated: bool
    dynamics: str | None = None  # of the simulated robot
    launch: list[str] = []  # the command that runs one trial
    seed: int = Field(ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for kind, names in (("level", [level.name for level in self.levels]), ("policy", self.names)):
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the {kind} '{twice[0]}' is named twice; give each once")
        if self.start >= len(self.levels):
            raise ValueError("start is past the last level")
        return self

    @property
    def names(self) -> list[str]:
        return [policy.name for policy in self.policies]

    @property
    def labels(self) -> dict[str, str]:
        """What the operator sees in place of each name."""
        return dict(zip(self.shuffled(self.names, "labels"), LABELS, strict=False))

    def shuffled(self, names: list[str], occasion: str) -> list[str]:
        """`random` is the one method whose sequence Python keeps from version to version."""
        return sorted(names, key=lambda name: random.Random(f"{self.seed} {occasion} {name}").random())


@dataclass(frozen=True)
class Trial:
    level: str
    policy: str
    success: bool
