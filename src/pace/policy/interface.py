"""`Interface`: a `Layout` that has been checked, as each one is that comes from a config or goes into a file."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_serializer, model_validator

from pace.errors import listing, suggestion
from pace.policy.layout import (
    NO_HISTORY,
    ActionLayout,
    HistoryLayout,
    Layout,
    Numbers,
    Range,
    TermLayout,
    known_term,
    plain_layout,
)
from pace.policy.observations import OF_JOINTS, TERMS_SINCE_VERSION_3

MAX_HISTORY = 500  # steps
MAX_OBSERVATION = 50_000

_ONLY_FOR = {
    "joints": OF_JOINTS,
    "size": ("zeros",),
    "feet": ("foot_contact",),
    "at": ("linear_velocity",),
    **dict.fromkeys(("period", "zero_below", "cosine_first", "offsets", "at_rest"), ("phase",)),
}
_KEYS_SINCE_VERSION_3 = {"delay", "cosine_first", "offsets", "at_rest", "feet", "at", "smoothing", "max_target_speed"}

Steps = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_HISTORY)]], Field(min_length=1, max_length=MAX_HISTORY)]
_Periods = Annotated[float, Field(ge=-1, le=1)]  # so that an angle in rad is not taken for one


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class _Versioned(Section):
    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Callable[[Self], dict[str, Any]]) -> Any:
        """A PACE that reads only version 2 refuses any key of version 3, even one that is null."""
        return {
            key: value for key, value in dump(self).items() if value is not None or key not in _KEYS_SINCE_VERSION_3
        }


class ObservationTerm(_Versioned, TermLayout):
    steps: Steps | None = None
    period: Annotated[float, Field(gt=0)] | None = None
    zero_below: Annotated[float, Field(ge=0)] | None = None
    size: Annotated[int, Field(gt=0, le=MAX_OBSERVATION)] | None = None
    delay: Annotated[int, Field(ge=0, lt=MAX_HISTORY)] | None = None
    offsets: Annotated[list[_Periods], Field(min_length=1)] | None = None
    at_rest: _Periods | None = None
    feet: Annotated[list[str], Field(min_length=1)] | None = None

    @field_validator("term")
    @classmethod
    def _known(cls, name: str) -> str:
        return known_term(name)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, terms in _ONLY_FOR.items():
            if getattr(self, key) is not None and self.term not in terms:
                raise ValueError(f"{self.term} takes no {key}")
        for key in ("period", "size", "feet"):
            if getattr(self, key) is None and self.term in _ONLY_FOR[key]:
                raise ValueError(f"{self.term} needs {'its' if key == 'feet' else 'a'} {key}")
        if self.at_rest is not None and not self.zero_below:
            raise ValueError("at_rest needs zero_below, the command's norm under which the phase rests")
        if self.feet and len(set(self.feet)) < len(self.feet):
            raise ValueError("a foot stands twice under feet")
        return self


class History(Section, HistoryLayout):
    steps: Steps


class Action(_Versioned, ActionLayout):
    smoothing: Annotated[float, Field(ge=0, lt=1)] | None = None
    max_target_speed: Annotated[float, Field(gt=0)] | None = None


class Interface(Section, Layout):
    joints: list[str] = Field(min_length=1)
    observation: list[ObservationTerm] = Field(min_length=1, max_length=100)
    history: History = History(**asdict(NO_HISTORY))
    action: Action = Action()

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
        histories = {tuple(term.steps or self.history.steps) for term in self.observation}
        if self.history.by == "frame" and len(histories) > 1:
            raise ValueError("a history by frame needs the same steps for every term; an older term takes a delay")
        if self.inputs > MAX_OBSERVATION:
            raise ValueError(f"the observation has {self.inputs} numbers, past the limit of {MAX_OBSERVATION}")
        return self

    @property
    def version(self) -> Literal[2, 3]:
        """The oldest format of policy.onnx that can hold it."""
        sections = (self.action, *self.observation)
        has_keys = any(getattr(part, key, None) is not None for part in sections for key in _KEYS_SINCE_VERSION_3)
        return 3 if has_keys or any(map(self.observes, TERMS_SINCE_VERSION_3)) else 2


def plain_interface(joints: Sequence[str], linear_velocity: bool = True) -> Interface:
    return Interface(**asdict(plain_layout(joints, linear_velocity)))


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
