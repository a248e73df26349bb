"""`Options`: how a fit is to search, checked once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import PAPER_TERMS, TERMS, Term, families, members
from pace.dynamics import Dynamics
from pace.errors import InputError, suggestion

Optimizer = Literal["hybrid", "cma"]

DEFAULT_POPULATION, MAX_POPULATION = 32, 100_000


@dataclass(frozen=True)
class Options:
    """`pace.fit.fit` describes each."""

    terms: str | Sequence[str | Term]
    fix: Mapping[str, float]
    delay_position: DelayPosition | None
    optimizer: Optimizer
    population: int
    seed: int
    firmware: str | None
    start_from: Dynamics | None
    mass: float | None = None

    def __post_init__(self) -> None:
        if not 4 <= self.population <= MAX_POPULATION:
            raise InputError(f"`population` is {self.population}; give 4 to {MAX_POPULATION:,}")
        if self.optimizer not in get_args(Optimizer):
            raise InputError(f"unknown optimizer '{self.optimizer}'; {suggestion(self.optimizer, get_args(Optimizer))}")
        if self.delay_position not in (None, *get_args(DelayPosition)):
            raise InputError(f"unknown delay position '{self.delay_position}'; choose command or torque")
        for key in self.fix:
            TERMS.find(key.partition(":")[0])
        if self.mass is not None and not 0 < self.mass < math.inf:
            raise InputError(f"`mass` is {self.mass:g}; give the whole robot's mass as it walked, in kg")
        if self.seed < 0:
            raise InputError(f"`seed` is {self.seed}; give 0 or more")

    @cached_property
    def _names(self) -> list[str]:
        """Of terms and families, with auto and paper as they were given."""
        given = self.terms.split(",") if isinstance(self.terms, str) else self.terms
        own = {"auto", "paper", *TERMS, *families(TERMS)}
        spelled = [term.strip() if isinstance(term, str) else term for term in given if term]
        return [
            term.lower() if isinstance(term, str) and term.lower() in own else TERMS.name_of(term)
            for term in spelled or [""]
        ]

    @cached_property
    def named_terms(self) -> tuple[str, ...] | None:
        """None leaves the choice to the data."""
        if "auto" in self._names:
            if own := [name for name in self._names if name != "auto" and name not in TERMS.added]:
                raise InputError(f"`terms` has auto, which tries {own[0]} by itself; leave out one of the two")
            return None
        names = [name for given in self._names for name in (PAPER_TERMS if given == "paper" else [given])]
        return members([*names, *(TERMS[name].refines for name in members(names) if TERMS[name].refines)])

    @property
    def candidates(self) -> tuple[str, ...]:
        """The terms that the model may have. `auto` tries another package's only where it is named too."""
        tried = (name for name, term in TERMS.items() if not (term.of_a_servo or term.of_the_base))
        return self.named_terms or tuple(name for name in tried if name not in TERMS.added or name in self._names)

    @property
    def chooses_terms(self) -> bool:
        return self.named_terms is None
