"""How far, and how fast, a policy's velocity command may go without tripping the deployment's guards."""

from itertools import permutations, product
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from pace.core.arrays import Floats, Mask
from pace.policy import Policy
from pace.policy.policy import Metadata
from pace.robot import Robot
from pace.task.rollout import make_batch, standing, walk

# A share of the trained range, and the seconds from rest to it. They are tried in this order.
CANDIDATES = ((1.0, 0.25), (1.0, 0.5), (1.0, 1.0), (1.0, 2.0), (0.8, 2.0), (0.6, 2.0))
TOTALS = (3.0, 2.0, 1.5)  # of the three axes' shares of their ends; if all fail, it is 1
CAUTIOUS_RISE = 1.0  # s, the least for a policy at which all of those fail
MARGIN = 2.0  # a ramp is tried at this multiple of its rate
TRIALS = 48  # of each candidate, shared among the ends that still need one
SETTLING, DWELL = 0.5, 1.5  # s at rest before and after a step, and at its end
_AXES = ("vx", "m/s"), ("vy", "m/s"), ("wz", "rad/s")

_Row = tuple[float, float, float]


class CommandLimits(BaseModel):
    """`ends` and `rise_times` have a row for the least, and one for the most, of vx, vy and wz."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    ends: tuple[_Row, _Row]
    rise_times: tuple[_Row, _Row]  # s between rest and each end
    total: float  # that the three axes' shares of their ends may add up to
    shown: bool  # false if even the gentlest candidate tripped a guard, at some end

    @classmethod
    def of(cls, ends: Floats, rise_times: Floats, total: float, shown: bool) -> Self:
        rows = {"ends": ends.tolist(), "rise_times": rise_times.reshape(2, 3).tolist()}
        return cls.model_validate(rows | {"total": total, "shown": shown})

    @classmethod
    def as_trained(cls, policy: Metadata, rise_time: float = CANDIDATES[0][1]) -> Self:
        return cls.of(policy.commands, np.full(6, rise_time), total=3, shown=True)

    def command_at(self, shares: Floats) -> Floats:
        """Shares are `(..., 3)`: 1 is the most, -1 the least, and 0 standing."""
        return np.asarray(np.abs(shares) * np.where(shares < 0, *self.ends))

    def clamp(self, command: Floats) -> Floats:
        """Each axis to its end, and then all alike to the total."""
        command = command.clip(*self.ends)
        shares = np.abs(command) / np.abs(np.where(command < 0, *self.ends)).clip(1e-9)
        return np.asarray(command / np.maximum(shares.sum(axis=-1, keepdims=True) / self.total, 1))

    def ramped(self, command: Floats, wanted: Floats, period: float) -> Floats:
        """The command one period later, on its way to the `wanted` one."""
        # On its way through zero a command stops there, since the other side has a rate of its own.
        wanted = np.where(wanted * command < 0, 0, wanted)
        backward, forward = np.abs(self.ends) / self.rise_times
        most = period * np.where(wanted + command < 0, backward, forward)
        return np.asarray(wanted.clip(command - most, command + most))

    def cuts_range(self, policy: Metadata) -> bool:
        return self.total < 3 or not np.allclose(self.ends, policy.commands)

    def steps(self) -> list[tuple[Floats, float]]:
        """The command at each end that is not zero, and its rise time."""
        commands = _one_axis_each(np.array(self.ends))
        return [step for step in zip(commands, np.ravel(self.rise_times).tolist(), strict=True) if step[0].any()]

    def describe(self, policy: Metadata) -> str:
        parts = []
        for (name, unit), ends, times, trained in zip(
            _AXES, np.transpose(self.ends), np.transpose(self.rise_times), policy.commands.T, strict=True
        ):
            cut = "" if np.allclose(ends, trained) else f" (trained for {trained[0]:g} to {trained[1]:g})"
            parts.append(f"{name} {ends[0]:g} to {ends[1]:g} {unit}{cut}, in {times[0]:g} and {times[1]:g} s")
        together = [f"together to shares of those that add up to {self.total:g}"] if self.total < 3 else []
        return "; ".join(parts + together)


def find_command_limits(policy: Policy, robot: Robot) -> CommandLimits:
    """For each end of the trained range, and then for the axes together, the first candidate that trips no guard."""
    trained = policy.metadata.commands
    commands, (shares, rise_times) = _one_axis_each(trained), np.tile(CANDIDATES[0], (6, 1)).T
    failing = trained.ravel() != 0
    for share, rise_time in CANDIDATES:
        if failing.any():
            shares[failing], rise_times[failing] = share, rise_time
            tried = np.repeat(share * commands[failing, None], TRIALS // failing.sum(), axis=1)
            failing[failing] = _trips(policy, robot, tried, rise_time)
    ends = shares.reshape(2, 3) * trained
    totals = () if failing.any() else TOTALS
    total = next((it for it in totals if not _trips(policy, robot, _mixed(ends, it)[None], rise_times.max())), 1.0)
    if total == 1:  # it is so near a guard that a few trials at one end may have passed by luck
        rise_times = rise_times.clip(CAUTIOUS_RISE)
    return CommandLimits.of(ends, rise_times, total, shown=not failing.any())


def _one_axis_each(ends: Floats) -> Floats:
    return np.concatenate([np.diag(row) for row in ends])


def _mixed(ends: Floats, total: float) -> Floats:
    """The corners of the range that this total leaves: in each direction, each order of using up the axes."""
    spent = (total - np.arange(3)).clip(0, 1)
    sides = np.array([ends[side, range(3)] for side in product((0, 1), repeat=3)])
    return np.asarray(sides[:, None] * np.array(list(permutations(spent)))).reshape(-1, 3)


def _trips(policy: Policy, robot: Robot, commands: Floats, rise_time: float) -> Mask:
    """For each group of `(groups, robots, 3)`: whether a robot trips a guard or falls, from rest to there and back."""
    about, by_robot = policy.metadata, commands.reshape(-1, 3)
    batch = make_batch(policy, about.dynamics, robot, len(by_robot), False, about.policy_latency)
    corners = np.cumsum([SETTLING, rise_time / MARGIN, DWELL, rise_time / MARGIN])
    shares = np.interp(np.arange(0, corners[-1] + SETTLING, batch.period), corners, [0, 1, 1, 0])
    failed = np.zeros(len(commands), dtype=bool)

    def all_have_failed(step: dict[str, Any]) -> bool:
        failed[:] |= ((step["fault"] != "") | step["fallen"]).reshape(len(commands), -1).any(axis=1)
        return bool(failed.all())

    walk(
        policy,
        batch,
        standing(batch),
        shares[:, None, None] * by_robot,
        np.random.default_rng(0),
        until=all_have_failed,
    )
    return failed
