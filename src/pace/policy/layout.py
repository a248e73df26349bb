"""What a network's inputs and outputs mean, as plain data. docs/import.md describes each key.

`interface.py` adds the checks, which need pydantic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pace.policy.observations import OBSERVABLE, OBSERVATIONS, OF_JOINTS, PARTS

MAX_ACTION = 10.0  # of a policy that PACE trains

Numbers = float | list[float]  # one for all, or one for each
Range = tuple[Numbers, Numbers]


@dataclass
class TermLayout:
    term: str
    joints: list[str] | None = None  # by default all of the layout's
    scale: Numbers = 1.0
    clip: Range | None = None  # ahead of the scale, unless `scale_first`
    scale_first: bool = False
    steps: list[int] | None = None  # in place of the history's
    period: float | None = None  # s
    zero_below: float | None = None  # a phase is zero while the command's norm is below this
    size: int | None = None
    delay: int | None = None  # steps that are added to the age of each reading
    cosine_first: bool | None = None  # of a phase
    offsets: list[float] | None = None  # of each foot's phase, in periods
    at_rest: float | None = None  # the phase, in periods, that stands in for the zeros of `zero_below`
    feet: list[str] | None = None
    at: tuple[float, float, float] | None = None  # the point whose linear velocity it is, in m from the hips' centre


@dataclass
class HistoryLayout:
    steps: list[int]  # how many steps old each reading is, in the order in which the network takes them
    by: Literal["term", "frame"]  # all of a term's readings together, or all terms of a reading
    start: Literal["zeros", "first"]  # what stands for the time before the first reading


NO_HISTORY = HistoryLayout(steps=[0], by="term", start="first")


@dataclass
class ActionLayout:
    joints: list[str] | None = None  # by default all of the layout's; the others are held in their posture
    offset: Numbers | None = None  # the target at an action of zero; by default the posture
    clip: Range | None = None  # of the action, as it acts and as it is observed
    target_clip: Range | None = None
    smoothing: float | None = None  # the share of the last target that stays in the next
    max_target_speed: float | None = None  # rad/s, behind the smoothing

    @property
    def is_filtered(self) -> bool:
        return bool(self.smoothing or self.max_target_speed)


@dataclass
class Layout:
    joints: list[str]  # in the network's order
    observation: Sequence[TermLayout]
    history: HistoryLayout
    action: ActionLayout

    @property
    def acting(self) -> list[str]:
        """The joints that have an action, in its order."""
        return self.action.joints or self.joints

    def size(self, term: TermLayout) -> int:
        """Of one reading."""
        if term.term in OF_JOINTS:
            return len(term.joints or self.joints)
        if term.term in OBSERVATIONS:
            return OBSERVATIONS[term.term].size
        sizes = {"phase": 2 * len(term.offsets or [0]), "foot_contact": len(term.feet or ())}
        return term.size or (sizes | dict.fromkeys(("last_action", "last_target"), len(self.acting))).get(term.term, 3)

    def observes(self, name: str) -> bool:
        return any(term.term == name for term in self.observation)

    @property
    def feet(self) -> list[str]:
        """Those whose contact it observes."""
        return list(dict.fromkeys(foot for term in self.observation for foot in term.feet or ()))

    @property
    def needs_odometry(self) -> bool:
        names = [term.term for term in self.observation]
        return "linear_velocity" in names or any(
            OBSERVATIONS[name].needs_odometry for name in names if name in OBSERVATIONS
        )

    def steps(self, term: TermLayout) -> list[int]:
        """How old each of its readings is."""
        return [age + (term.delay or 0) for age in term.steps or self.history.steps]

    @property
    def layout(self) -> list[tuple[str, int]]:
        """Each term's name, and how many of the network's inputs it fills."""
        return [(term.term, self.size(term) * len(self.steps(term))) for term in self.observation]

    @property
    def inputs(self) -> int:
        return sum(size for _, size in self.layout)


def plain_layout(joints: Sequence[str], linear_velocity: bool) -> Layout:
    """That of a policy which PACE trains."""
    terms = [TermLayout(name) for name in PARTS if linear_velocity or name != "linear_velocity"]
    return Layout(list(joints), terms, NO_HISTORY, ActionLayout(clip=(-MAX_ACTION, MAX_ACTION)))


def stored_layout(content: Mapping[str, Any]) -> Layout:
    """From the entry `interface` of a policy's file, which was checked when it was written."""
    terms = [TermLayout(**term | {"term": known_term(term["term"])}) for term in content["observation"]]
    return Layout(content["joints"], terms, HistoryLayout(**content["history"]), ActionLayout(**content["action"]))


def known_term(name: str) -> str:
    """Another package's observation is loaded here."""
    return name if name in OBSERVABLE else OBSERVATIONS.name_of(name)
