"""How far, and how fast, a policy's velocity command may go without tripping the deployment's guards."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from pace.arrays import Floats, Mask
from pace.evaluate.guards import Guards
from pace.evaluate.walk import make_batch, standing, walk
from pace.policy import Policy
from pace.policy.policy import Metadata
from pace.robot import Robot

# A share of the trained range, and the seconds from rest to it. They are tried in this order.
CANDIDATES = ((1.0, 0.25), (1.0, 0.5), (1.0, 1.0), (1.0, 2.0), (0.8, 2.0), (0.6, 2.0))
MARGIN = 2.0  # a ramp is tried at this multiple of its rate
TRIALS = 8
SETTLING, DWELL = 0.5, 1.5  # s at rest before and after a step, and at its end
_AXES = ("vx", "m/s"), ("vy", "m/s"), ("wz", "rad/s")

_Row = tuple[float, float, float]


class CommandLimits(BaseModel):
    """Each field has a row for the least, and one for the most, of vx, vy and wz."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    ends: tuple[_Row, _Row]
    rise_times: tuple[_Row, _Row]  # s between rest and each end
    shown: bool  # false if even the gentlest candidate tripped a guard, at some end

    @classmethod
    def of(cls, ends: Floats, rise_times: Floats, shown: bool) -> Self:
        return cls(ends=ends.reshape(2, 3).tolist(), rise_times=rise_times.reshape(2, 3).tolist(), shown=shown)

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
        return "; ".join(parts)


def find_command_limits(policy: Policy, robot: Robot) -> CommandLimits:
    """For each end of the trained range, the first candidate that trips no guard in simulation."""
    trained = policy.metadata.commands
    commands, (shares, rise_times) = _one_axis_each(trained), np.tile(CANDIDATES[0], (6, 1)).T
    failing = commands.any(axis=1)
    for share, rise_time in CANDIDATES:
        if failing.any():
            shares[failing], rise_times[failing] = share, rise_time
            failing[failing] = _trips(policy, robot, share * commands[failing], rise_time / MARGIN)
    return CommandLimits.of(shares * trained.ravel(), rise_times, shown=not failing.any())


def _one_axis_each(ends: Floats) -> Floats:
    return np.concatenate([np.diag(row) for row in ends])


def _trips(policy: Policy, robot: Robot, commands: Floats, rise_time: float) -> Mask:
    """For each command: whether any trial trips a guard or falls, on its way from rest to that command and back."""
    about = policy.metadata
    batch = make_batch(policy, about.dynamics, robot, TRIALS * len(commands), False, about.policy_latency)
    corners, guards = np.cumsum([SETTLING, rise_time, DWELL, rise_time]), Guards(policy, batch)
    shares = np.interp(np.arange(0, corners[-1] + SETTLING, batch.period), corners, [0, 1, 1, 0])
    sequence = shares[:, None, None] * np.repeat(commands, TRIALS, axis=0)
    log = walk(policy, batch, standing(batch), sequence, np.random.default_rng(0), watch=guards.watch)
    tripped = (guards.first != "") | (guards.doubtful != "") | log["fallen"].any(axis=1)
    return np.asarray(tripped.reshape(-1, TRIALS).any(axis=1))
