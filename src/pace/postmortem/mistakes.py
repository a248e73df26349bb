"""What a runtime can get wrong: each class changes what the network is fed, or what is sent, and says so in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, rounded
from pace.errors import listing
from pace.policy.interface import spelled
from pace.robot.model import tree

Signals = dict[str, Floats]  # by term, as (steps, ages, ...) with the newest first

WORDS = {
    "linear_velocity": "the base's velocity",
    "angular_velocity": "the gyro",
    "gravity": "the direction of gravity",
    "command": "the velocity command",
    "position": "the joints' positions",
    "velocity": "the joints' speeds",
    "last_action": "the last action",
    "accelerometer": "the accelerometer",
    "foot_contact": "the feet's contacts",
}
NEAR = 0.15  # by which a fitted factor may miss 1, -1 or 0, and still count as that
MIN_OFFSET = 0.02  # rad that are worth a mention


@dataclass(frozen=True, eq=False)
class Mistake:
    """By itself it changes nothing. The search fits `values`."""

    code: ClassVar[str] = "observation"
    term: str
    values: Floats = field(default_factory=lambda: np.zeros(0), kw_only=True)
    names: Sequence[str] = field(default=(), kw_only=True)  # of the term's axes or joints

    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def attenuation(self) -> float:
        """The share of the network's error that shows in a target. Repeating the last target must explain nothing."""
        return 1.0

    def explained(self) -> tuple[str, str]:
        """What the runtime did, and the fix."""
        raise NotImplementedError

    def affected(self) -> list[str]:
        """Those of `names`, where it is not the whole term."""
        return []

    def observed(self, signals: Signals) -> Signals:
        return signals

    def stacked(self, order: Ints | slice) -> Ints | slice:
        """Where each of the network's inputs is in the frames of its history."""
        return order

    def sent(self, targets: Floats, before: Floats) -> Floats:
        """`before` are the targets that were sent a step earlier."""
        return targets

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        """The inverse of `sent`, over `(steps, ages, actions)`, and where a limit has hidden the action."""
        return sent, hidden

    @property
    def _subject(self) -> str:
        return f"{WORDS[self.term]} (the term {self.term})" if self.term in WORDS else "the actions"


@dataclass(frozen=True, eq=False)
class Scale(Mistake):
    """One factor, or one for each of `names`."""

    trained: float | list[float] = 1.0

    @property
    def kind(self) -> str:
        return "sign" if (np.abs(np.abs(self.values) - 1) < NEAR).all() and self.values.min() < 0 else "scale"

    def affected(self) -> list[str]:
        wrong = [name for name, factor in zip(self.names, self.values, strict=False) if abs(factor - 1) > NEAR]
        return wrong if len(self.values) > 1 and len(wrong) < len(self.values) else []

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: signals[self.term] * self.values}

    def explained(self) -> tuple[str, str]:
        where = f" on {listing(self.affected(), 6)}" if self.affected() else ""
        if self.kind == "sign":
            return f"gives {self._subject} the opposite sign{where}", f"Negate it{where}."
        if (np.abs(self.values) < 0.01).all():
            return f"leaves {self._subject} at zero", "Fill it in at every step."
        differ = where and f"; they differ{where}"
        used = spelled([rounded(scale, 3 if len(self.values) > 1 else 2) for scale in self.values * self.trained])
        return (
            f"scales {self._subject} by {used}, and training by {spelled(self.trained)}{differ}",
            f"Scale it by {spelled(self.trained)}, from SI units.",
        )


@dataclass(frozen=True, eq=False)
class Offset(Mistake):
    """`values` are added to the positions."""

    kind = "offset"

    def affected(self) -> list[str]:
        return [name for name, offset in zip(self.names, self.values, strict=True) if abs(offset) > MIN_OFFSET]

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: signals[self.term] + self.values}

    def explained(self) -> tuple[str, str]:
        worst = int(np.abs(self.values).argmax())
        size = f"{self.values[worst]:+.2f} rad on {self.names[worst]}"
        return f"shifts {self._subject}, by up to {size}", "Use the policy's default posture, in the network's order."


@dataclass(frozen=True, eq=False)
class Order(Mistake):
    """Place `i` gets what belongs to `source[i]`. `zero` is added before that, and taken off after it."""

    source: Ints
    how: str  # such as "with left and right exchanged"
    zero: Floats | float = 0.0
    kind = "order"

    def affected(self) -> list[str]:
        return [name for at, name in enumerate(self.names) if self.source[at] != at]

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: (signals[self.term] + self.zero)[..., self.source] - self.zero}

    def explained(self) -> tuple[str, str]:
        place = self.names.index(self.affected()[0])
        example = f"the place of {self.names[place]} has {self.names[self.source[place]]}"
        fix = "Put them in the network's order, which the import lists. Check the log's own names too."
        return f"has {self._subject} {self.how}: {example}", fix


@dataclass(frozen=True, eq=False)
class Turned(Mistake):
    rotation: Floats
    kind = "frame"

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: signals[self.term] @ self.rotation.T}

    def explained(self) -> tuple[str, str]:
        axes = ", ".join(f"{'-' * int(row.sum() < 0)}{'xyz'[np.abs(row).argmax()]}" for row in self.rotation)
        return f"gives {self._subject} as ({axes}) of the base's axes", "Correct the IMU's mounting in the runtime."


@dataclass(frozen=True, eq=False)
class InWorldFrame(Mistake):
    kind = "frame"

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: tree.unrotated(signals["orientation"] * [1, -1, -1, -1], signals[self.term])}

    def explained(self) -> tuple[str, str]:
        return f"gives {self._subject} in the world's frame", "Give it in the base's frame."


@dataclass(frozen=True, eq=False)
class Quaternion(Mistake):
    """It is multiplied by `matrix` before gravity is computed."""

    matrix: Floats
    how: str
    kind = "frame"

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: tree.unrotated(signals["orientation"] @ self.matrix, np.array([0, 0, -1.0]))}

    def explained(self) -> tuple[str, str]:
        fix = "Rotate (0, 0, -1) by the inverse of the IMU's quaternion, and check where its w stands."
        return f"computes {self._subject} from a quaternion {self.how}", fix


@dataclass(frozen=True, eq=False)
class Stale(Mistake):
    steps: int
    kind = "history"

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: np.roll(signals[self.term], -self.steps, axis=1)}

    def explained(self) -> tuple[str, str]:
        late = "one step" if self.steps == 1 else f"{self.steps} steps"
        return f"feeds {self._subject} {late} late", "Update it before the observation is put together."


@dataclass(frozen=True, eq=False)
class Clip(Mistake):
    kind = "clip"

    def observed(self, signals: Signals) -> Signals:
        return signals | {self.term: signals[self.term].clip(-abs(self.values), abs(self.values))}

    def explained(self) -> tuple[str, str]:
        return f"clips {self._subject} to ±{abs(self.values[0]):.2g} before its scale", "Clip it as in training."


@dataclass(frozen=True, eq=False)
class Filter(Mistake):
    """`values` holds the share of the way that the term moves in a step."""

    kind = "filter"

    def observed(self, signals: Signals) -> Signals:
        filtered = signals[self.term].copy()
        for age in reversed(range(filtered.shape[1] - 1)):
            filtered[:, age] += (1 - self.values) * (filtered[:, age + 1] - filtered[:, age])
        return signals | {self.term: filtered}

    def explained(self) -> tuple[str, str]:
        moved = f"each step moves it about {self.values[0]:.0%} of the way"
        return f"low-pass filters {self._subject}: {moved}", "Take the filter out, or train with it."


@dataclass(frozen=True, eq=False)
class History(Mistake):
    order: Ints
    how: str
    kind = "history"

    def stacked(self, order: Ints | slice) -> Ints | slice:
        return self.order

    def explained(self) -> tuple[str, str]:
        return f"has the observation's history {self.how}", "Stack it as in training."


@dataclass(frozen=True, eq=False)
class TermOrder(History):
    kind = "order"

    def explained(self) -> tuple[str, str]:
        return f"has {self.how} in each other's place in the observation", "Put the terms in the order of training."


@dataclass(frozen=True, eq=False)
class OfActions(Mistake):
    """`offset` and `scale` turn an action into a target."""

    code = "action"
    offset: Floats = field(kw_only=True)
    scale: Floats = field(kw_only=True)

    def observed(self, signals: Signals) -> Signals:
        """In place of that of the observation's mistake whose words it shares."""
        return signals


@dataclass(frozen=True, eq=False)
class ActionScale(OfActions, Scale):
    def sent(self, targets: Floats, before: Floats) -> Floats:
        return self.offset + (targets - self.offset) * self.values

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        return self.offset + (sent - self.offset) / np.where(self.values == 0, np.inf, self.values), hidden


@dataclass(frozen=True, eq=False)
class ActionOffset(OfActions, Offset):
    def sent(self, targets: Floats, before: Floats) -> Floats:
        return targets + self.values

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        return sent - self.values, hidden


@dataclass(frozen=True, eq=False)
class ActionOrder(OfActions, Order):
    """Of the actions, or with `of_targets` of the finished targets."""

    of_targets: bool = False

    def sent(self, targets: Floats, before: Floats) -> Floats:
        return self._moved(targets, self.source)

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        return self._moved(sent, back := np.argsort(self.source)), hidden[..., back]

    def _moved(self, targets: Floats, source: Ints) -> Floats:
        if self.of_targets:
            return targets[..., source]
        return self.offset + self.scale * ((targets - self.offset) / np.where(self.scale, self.scale, 1))[..., source]


@dataclass(frozen=True, eq=False)
class ActionClip(OfActions):
    limit: float
    observes_it: bool  # the last action is the clipped one
    kind = "clip"

    def sent(self, targets: Floats, before: Floats) -> Floats:
        reach = self.limit * np.abs(self.scale)
        return targets.clip(self.offset - reach, self.offset + reach)

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        clipped = np.abs(sent - self.offset) > 0.995 * self.limit * np.abs(self.scale)
        return sent, hidden if self.observes_it else hidden | clipped

    def explained(self) -> tuple[str, str]:
        return f"clips the actions to ±{self.limit:.3g}, and training did not", "Clip them as in training."


@dataclass(frozen=True, eq=False)
class NoFilter(OfActions):
    """The emulator leaves out the policy's own filter for a runtime that has this mistake."""

    kind = "filter"

    def explained(self) -> tuple[str, str]:
        return "sends the targets without the policy's filter", "Smooth them and limit their speed as its file says."


@dataclass(frozen=True, eq=False)
class ActionFilter(OfActions):
    """`values` holds the share of the way that a target moves in a step."""

    observes_it: bool
    kind = "filter"

    @property
    def attenuation(self) -> float:
        return float(self.values[0].clip(0.01, 1))

    def sent(self, targets: Floats, before: Floats) -> Floats:
        return before + self.values * (targets - before)

    def undone(self, sent: Floats, hidden: Mask) -> tuple[Floats, Mask]:
        before = np.concatenate([sent[:, 1:], sent[:, -1:]], axis=1)
        return sent if self.observes_it else before + (sent - before) / np.maximum(self.values, 0.01), hidden

    def explained(self) -> tuple[str, str]:
        moved = f"each step moves them {self.values[0]:.0%} of the way"
        return f"low-pass filters the targets: {moved}", "Take the filter out, or train with it."
