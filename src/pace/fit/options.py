"""`Options`: how a fit is to search, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from pace.actuator.terms import PAPER_TERMS, TERMS, families, members
from pace.dynamics import DelayPosition, Dynamics
from pace.errors import InputError, suggestion

Optimizer = Literal["hybrid", "cma"]

DEFAULT_POPULATION, MAX_POPULATION = 32, 100_000


@dataclass(frozen=True)
class Options:
    """`pace.fit.fit` describes each."""

    terms: str | Sequence[str]
    fix: Mapping[str, float]
    delay_position: DelayPosition | None
    optimizer: Optimizer
    population: int
    seed: int
    firmware: str | None
    start_from: Dynamics | None

    def __post_init__(self) -> None:
        if not 4 <= self.population <= MAX_POPULATION:
            raise InputError(f"--population is {self.population}; give 4 to {MAX_POPULATION:,}")
        if self.optimizer not in get_args(Optimizer):
            raise InputError(f"unknown optimizer '{self.optimizer}'; {suggestion(self.optimizer, get_args(Optimizer))}")
        if self.delay_position not in (None, *get_args(DelayPosition)):
            raise InputError(f"unknown delay position '{self.delay_position}'; choose command or torque")
        if self.seed < 0:
            raise InputError(f"--seed is {self.seed}; give 0 or more")

    @cached_property
    def named_terms(self) -> tuple[str, ...] | None:
        """None leaves the choice to the data."""
        names = [
            name.strip().lower() for name in (self.terms.split(",") if isinstance(self.terms, str) else self.terms)
        ]
        if names == ["auto"]:
            return None
        names = [each for name in names if name for each in (PAPER_TERMS if name == "paper" else [name])]
        for name in names or [""]:
            if name not in TERMS and name not in families(TERMS):
                known = ["paper", *families(TERMS)]
                raise InputError(f"--terms names the unknown term '{name}'; {suggestion(name, known)}")
        return members([*names, *(TERMS[name].refines for name in members(names) if TERMS[name].refines)])

    @property
    def chooses_terms(self) -> bool:
        return self.named_terms is None
