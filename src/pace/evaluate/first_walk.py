"""The walk that an imported policy must pass. A wrong order, scale or rate shows as a fall, or as going astray."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import Notice
from pace.evaluate.walk import make_batch, standing, walk
from pace.policy import Policy
from pace.robot import Robot

# Shares of the range of vx, vy and wz.
COMMANDS = np.array([(0, 0, 0), (1, 0, 0), (-0.8, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0.6, 0, -1)], dtype=float)
GENTLE = np.array([0.5, 0.3, 0.6])  # m/s and rad/s: a wider range counts as this one
SECONDS, STARTING = 6.0, 2.0
ASTRAY = np.array([0.25, 0.4])  # m/s and rad/s by which it may do worse than standing still
LEAST_SHARE = 0.4  # of the forward command
STEPPING = 0.5  # rad/s, the RMS of its joints
MOST_LYING = 0.25  # of the time, in which more than its feet touch the ground


@dataclass(frozen=True)
class FirstWalk:
    """Arrays are `(commands, ...)`."""

    commands: Floats
    reached: Floats  # the mean vx, vy and wz
    fell_at: Floats  # s; NaN if it did not
    lying: Floats
    joint_speed: Floats

    @property
    def failure(self) -> str:
        for command, time in zip(self.commands, self.fell_at, strict=True):
            if np.isfinite(time):
                return f"it falls after {time:.1f} s at the command {spelled(command)}"
        astray = (_sizes(self.reached - self.commands) > _sizes(self.commands) + ASTRAY).any(axis=1)
        astray[1] |= self._is_slow and self.joint_speed[1] > STEPPING
        for at in np.flatnonzero(astray):
            return f"it is commanded {spelled(self.commands[at])} and reaches {spelled(self.reached[at])}"
        return "it rests on more than its feet" if self.lying.max() > MOST_LYING else ""

    @property
    def warnings(self) -> list[Notice]:
        if self.failure:
            return [Notice("forced", f"in simulation {self.failure}")]
        if self._is_slow:
            message = (
                f"commanded {self.commands[1, 0]:.2f} m/s forward, it stands, and reaches {self.reached[1, 0]:.2f}"
            )
            return [Notice("stands", f"{message}; so this walk does not confirm the order of its joints")]
        return []

    @property
    def _is_slow(self) -> bool:
        return bool(self.commands[1, 0] > 0 and self.reached[1, 0] < LEAST_SHARE * self.commands[1, 0])

    def summary(self) -> list[dict[str, Any]]:
        rows = zip(self.commands.tolist(), self.reached.tolist(), self.fell_at.tolist(), strict=True)
        return [dict(zip(("command", "velocity", "fell_at"), row, strict=True)) for row in rows]


def first_walk(policy: Policy, dynamics: Dynamics | None, robot: Robot) -> FirstWalk:
    about = policy.metadata
    commands = about.command_at(COMMANDS).clip(-np.abs(COMMANDS) * GENTLE, np.abs(COMMANDS) * GENTLE) + 0.0
    batch = make_batch(policy, dynamics, robot, len(commands), False, about.policy_latency)
    log = walk(policy, batch, standing(batch), [commands] * round(SECONDS / batch.period), np.random.default_rng(0))
    reached, lying, speed = (
        log[key][:, round(STARTING / batch.period) :] for key in ("velocity", "lying", "joint_speed")
    )
    fell_at = np.where(log["fallen"].any(axis=1), (log["fallen"].argmax(axis=1) + 1) * batch.period, np.nan)
    reached = np.where(np.isnan(fell_at)[:, None], reached.mean(axis=1), np.nan)
    return FirstWalk(commands, reached, fell_at, lying.mean(axis=1), speed.mean(axis=1))


def spelled(command: Floats) -> str:
    return "({:.2f}, {:.2f}, {:.2f})".format(*command.round(2) + 0.0)


def _sizes(velocity: Floats) -> Floats:
    return np.column_stack([np.linalg.norm(velocity[:, :2], axis=1), np.abs(velocity[:, 2])])
