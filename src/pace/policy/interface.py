"""`Interface`: what a network's inputs and outputs mean, with joints by name. docs/import.md describes each key."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from pace.errors import listing, suggestion
from pace.policy.observations import OBSERVABLE, OBSERVATIONS, OF_JOINTS, PARTS

MAX_ACTION = 10.0  # of a policy that PACE trains
MAX_HISTORY = 500  # steps
MAX_OBSERVATION = 50_000

_ONLY_FOR = {"joints": OF_JOINTS, "period": ("phase",), "zero_below": ("phase",), "size": ("zeros",)}

Numbers = float | list[float]  # one for all, or one for each
Range = tuple[Numbers, Numbers]
Steps = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_HISTORY)]], Field(min_length=1, max_length=MAX_HISTORY)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ObservationTerm(Section):
    term: str
    joints: list[str] | None = None  # by default all of the interface's
    scale: Numbers = 1.0
    clip: Range | None = None  # ahead of the scale, unless `scale_first`
    scale_first: bool = False
    steps: Steps | None = None  # in place of the history's
    period: Annotated[float, Field(gt=0)] | None = None  # s
    zero_below: Annotated[float, Field(ge=0)] | None = None  # a phase is zero while the command's norm is below this
    size: Annotated[int, Field(gt=0, le=MAX_OBSERVATION)] | None = None

    @field_validator("term")
    @classmethod
    def _known(cls, name: str) -> str:
        return name if name in OBSERVABLE else OBSERVATIONS.name_of(name)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, terms in _ONLY_FOR.items():
            if getattr(self, key) is not None and self.term not in terms:
                raise ValueError(f"{self.term} takes no {key}")
        for key in ("period", "size"):
            if getattr(self, key) is None and self.term in _ONLY_FOR[key]:
                raise ValueError(f"{self.term} needs a {key}")
        return self


class History(Section):
    steps: Steps  # how many steps old each reading is, in the order in which the network takes them
    by: Literal["term", "frame"]  # all of a term's readings together, or all terms of a reading
    start: Literal["zeros", "first"]  # what stands for the time before the first reading


NO_HISTORY = History(steps=[0], by="term", start="first")


class Action(Section):
    joints: list[str] | None = None  # by default all of the interface's; the others are held in their posture
    offset: Numbers | None = None  # the target at an action of zero; by default the posture
    clip: Range | None = None  # of the action, as it acts and as it is observed
    target_clip: Range | None = None


class Interface(Section):
    joints: list[str] = Field(min_length=1)  # in the network's order
    observation: list[ObservationTerm] = Field(min_length=1, max_length=100)
    history: History = NO_HISTORY
    action: Action = Action()

    @property
    def acting(self) -> list[str]:
        """The joints that have an action, in its order."""
        return self.action.joints or self.joints

    def size(self, term: ObservationTerm) -> int:
        """Of one reading."""
        if term.term in OF_JOINTS:
            return len(term.joints or self.joints)
        if term.term in OBSERVATIONS:
            return OBSERVATIONS[term.term].size
        return term.size or {"last_action": len(self.acting), "phase": 2}.get(term.term, 3)

    @property
    def needs_odometry(self) -> bool:
        names = [term.term for term in self.observation]
        return "linear_velocity" in names or any(
            OBSERVATIONS[name].needs_odometry for name in names if name in OBSERVATIONS
        )

    def steps(self, term: ObservationTerm) -> list[int]:
        return term.steps or self.history.steps

    @property
    def layout(self) -> list[tuple[str, int]]:
        """Each term's name, and how many of the network's inputs it fills."""
        return [(term.term, self.size(term) * len(self.steps(term))) for term in self.observation]

    @property
    def inputs(self) -> int:
        return sum(size for _, size in self.layout)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for names in (self.joints, self.acting, *(term.joints or [] for term in self.observation)):
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"joint '{name}' stands twice in one list")
                if name not in self.joints:
                    raise ValueError(f"joint '{name}' is not under joints; {suggestion(name, self.joints)}")
        for term in self.observation:
            require_size(f"the scale of {term.term}", [term.scale], self.size(term))
            _require_range(f"the clip of {term.term}", term.clip, self.size(term))
        require_size("the action's offset", [self.action.offset], len(self.acting))
        _require_range("the action's clip", self.action.clip, len(self.acting))
        _require_range("the targets' clip", self.action.target_clip, len(self.acting))
        if self.history.by == "frame" and len({tuple(self.steps(term)) for term in self.observation}) > 1:
            raise ValueError("a history by frame needs the same steps for every term")
        if self.inputs > MAX_OBSERVATION:
            raise ValueError(f"the observation has {self.inputs} numbers, past the limit of {MAX_OBSERVATION}")
        return self


def plain_interface(joints: Sequence[str], linear_velocity: bool = True) -> Interface:
    """That of a policy which PACE trains."""
    terms = [ObservationTerm(term=name) for name in PARTS if linear_velocity or name != "linear_velocity"]
    return Interface(joints=list(joints), observation=terms, action=Action(clip=(-MAX_ACTION, MAX_ACTION)))


def spread(numbers: Numbers, size: int) -> list[float]:
    return numbers if isinstance(numbers, list) else [numbers] * size


def spelled(numbers: Numbers) -> str:
    """One number, if all are alike."""
    values = spread(numbers, 1)
    return f"{values[0]:g}" if len(set(values)) == 1 else f"({listing((f'{value:g}' for value in values), 6)})"


def require_size(what: str, given: Sequence[Numbers | None], size: int) -> None:
    for numbers in given:
        if isinstance(numbers, list) and len(numbers) != size:
            raise ValueError(f"{what} has {len(numbers)} numbers, and needs {size}")


def _require_range(what: str, ends: Range | None, size: int) -> None:
    require_size(what, ends or (), size)
    if ends and any(low > high for low, high in zip(*(spread(end, size) for end in ends), strict=True)):
        raise ValueError(f"{what} has a lower end above its upper end")
