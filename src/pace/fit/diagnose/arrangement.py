"""Which joint each column holds, which way it counts and from where; and a greedy search among such arrangements."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pace.core.arrays import Floats, Ints, Mask
from pace.fit.diagnose.hypothesis import PRICE, Context, cost
from pace.fit.inverse_dynamics import InverseDynamics, Solution
from pace.problem.match import past_limits

MAX_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Column c holds `sign[c] · reading + zero[c]` of the joint that column `joint[c]` is named after."""

    joint: Ints
    sign: Floats
    zero: Floats

    @classmethod
    def as_stated(cls, count: int) -> Self:
        return cls(np.arange(count), np.ones(count), np.zeros(count))

    def differs(self, other: "Arrangement") -> Mask:
        return np.asarray((self.joint != other.joint) | (self.sign != other.sign) | (self.zero != other.zero))

    def taking(self, other: "Arrangement", columns: Mask) -> "Arrangement":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Arrangement(*(np.where(columns, theirs, ours) for theirs, ours in pairs))

    def parts(self, context: Context) -> list[Mask]:
        """The columns of each set of limbs that it mixes. Each part can be undone by itself."""
        found: list[Mask] = []
        for limb in context.problem.mounted.limbs:
            part = context.in_limbs_of(np.isin(np.arange(len(self.joint)), [*limb, *self.joint[limb]]))
            joined = [move for move in found if (move & part).any()]
            found = [*(move for move in found if not (move & part).any()), np.any([part, *joined], axis=0)]
        return found

    def past(self, context: Context) -> Mask:
        ends = self.sign * context.extremes + self.zero
        return past_limits(context.problem.robot, context.names(self.joint), ends.min(axis=0), ends.max(axis=0))

    def links(self, regression: InverseDynamics) -> Floats:
        """The links' torque on each column, as that column counts it."""
        motion = regression.motion * self.sign
        motion[0] += self.zero
        return np.asarray(self.sign[:, None] * regression.link_torque(motion[..., np.argsort(self.joint)])[self.joint])


def in_limbs_changed(context: Context, old: Arrangement, new: Arrangement) -> Mask:
    """The columns whose limb is another for the change."""
    joints = np.isin(np.arange(len(old.joint)), old.joint[old.differs(new)])
    return np.asarray(context.in_limbs_of(joints)[old.joint])


def links_of_each(context: Context, start: Arrangement, links: Floats, others: Sequence[Arrangement]) -> list[Floats]:
    """`links` are those of `start`. Limbs are independent, so changes to different ones are worked out together."""
    changed = [in_limbs_changed(context, start, other) for other in others]
    found, waiting = [links] * len(others), list(range(len(others)))
    while waiting:
        merged, taken, together = start, np.zeros(len(links), dtype=bool), []
        for number in waiting:
            if not (taken & changed[number]).any():
                merged, taken = merged.taking(others[number], changed[number]), taken | changed[number]
                together.append(number)
        torque = merged.links(context.regression)
        for number in together:
            found[number] = np.where(changed[number][:, None], torque, links)
            waiting.remove(number)
    return found


Moves = Callable[[Arrangement], Iterable[tuple[Arrangement, float]]]  # each with its price


def rearrange(
    context: Context, moves: Moves, regression_of: Callable[[Arrangement], InverseDynamics]
) -> tuple[Arrangement, Solution, float] | None:
    """Make the best move in each limb, for as long as one pays. Also returns the price of those that were made."""
    now, links, solution, paid = (
        Arrangement.as_stated(len(context.joints)),
        context.regression.links,
        context.stated,
        0.0,
    )
    open_columns = context.doubtful
    for _ in range(MAX_ROUNDS):
        past = now.past(context)
        tried = [
            (arrangement, price)
            for arrangement, price in moves(now)
            if (now.differs(arrangement) & open_columns).any() and arrangement.past(context).sum() <= past.sum()
        ]
        torques = links_of_each(context, now, links, [arrangement for arrangement, _ in tried])
        costs = [
            cost(regression_of(arrangement).solve(torque).misfit, arrangement.past(context)) + price
            for (arrangement, price), torque in zip(tried, torques, strict=True)
        ]
        before, moved = now, np.zeros_like(past)
        for number in np.argsort(costs):
            (move, price), changed = tried[number], in_limbs_changed(context, before, tried[number][0])
            if costs[number] < cost(solution.misfit, past) - PRICE and not (changed & moved).any():
                now, links = now.taking(move, changed), np.where(changed[:, None], torques[number], links)
                moved, paid = moved | changed, paid + price
        if not moved.any():
            break
        solution, open_columns = regression_of(now).solve(links), moved
    return (now, solution, paid) if paid else None


def swapped(arrangement: Arrangement, ones: Ints | Sequence[int], others: Ints | Sequence[int]) -> Arrangement:
    """With the columns of these joints exchanged for those of the others."""
    relabel = np.arange(len(arrangement.joint))
    relabel[ones], relabel[others] = others, ones
    return replace(arrangement, joint=relabel[arrangement.joint])
