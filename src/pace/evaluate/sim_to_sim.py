"""The walk that an imported policy must pass. A wrong order, scale or rate shows as a fall, or as going astray."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import Notice
from pace.policy import Policy
from pace.robot import Robot
from pace.task.criteria import MAX_LYING, sizes
from pace.task.rollout import make_batch, standing, walk

# Shares of the range of vx, vy and wz.
COMMANDS = np.array([(0, 0, 0), (1, 0, 0), (-0.8, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0.6, 0, -1)], dtype=float)
GENTLE = np.array([0.5, 0.3, 0.6])  # m/s and rad/s: a wider range counts as this one
SECONDS, STARTING = 6.0, 2.0
ASTRAY = np.array([0.25, 0.4])  # m/s and rad/s by which it may do worse than standing still
MIN_SHARE = 0.4  # of the forward command
USUAL_SPEED_ERROR, USUAL_TURNING_ERROR = 0.2, 0.5  # as shares of the command
TOO_FAST, WRONG_WAY = 1.5, -0.2  # times the commanded speed, and the commanded turning rate
STEPPING = 0.5  # rad/s, the RMS of its joints


@dataclass(frozen=True)
class SimToSim:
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
        astray = (sizes(self.reached - self.commands) > sizes(self.commands) + ASTRAY).any(axis=1)
        astray[1] |= self._is_slow and self.joint_speed[1] > STEPPING
        astray[1] |= self._gain(0) > TOO_FAST
        astray[5:] |= self._gain(2) < WRONG_WAY
        for at in np.flatnonzero(astray):
            return f"it is commanded {spelled(self.commands[at])} and reaches {spelled(self.reached[at])}"
        return "it rests on more than its feet" if self.lying.max() > MAX_LYING else ""

    @property
    def keeps_speed(self) -> bool:
        return not self.failure and abs(self._gain(0) - 1) <= USUAL_SPEED_ERROR

    @property
    def doubt(self) -> str:
        """Why a mistake in its config is to be looked for. Many policies are deaf to a small step aside."""
        if not self.keeps_speed:
            return self.failure or f"it walks at {self._gain(0):.0%} of the commanded speed"
        turning = self._gain(2)
        return f"it turns at {turning:.0%} of the commanded rate" if abs(turning - 1) > USUAL_TURNING_ERROR else ""

    def _gain(self, axis: int) -> float:
        """The slope of what it reaches over what it is commanded, which a constant drift does not change.

        It is 1 where the commands are too small to tell: many policies stand still under small ones.
        """
        commands = self.commands[:, axis] - self.commands[:, axis].mean()
        return (
            float(commands @ self.reached[:, axis] / (commands @ commands)) if np.ptp(commands) > GENTLE[axis] else 1.0
        )

    @property
    def error(self) -> float:
        """The mean distance from the commands, with each axis in units of `GENTLE`. Infinite after a fall."""
        error = float(np.linalg.norm((self.reached - self.commands) / GENTLE, axis=1).mean())
        return np.inf if np.isnan(error) or self.lying.max() > MAX_LYING else error

    @property
    def warnings(self) -> list[Notice]:
        if self.failure:
            return [Notice("forced", f"in simulation {self.failure}")]
        if self._is_slow:
            message = (
                f"commanded {self.commands[1, 0]:.2f} m/s forward, it stands, and reaches {self.reached[1, 0]:.2f}"
            )
            return [Notice("stands", f"{message}; so this walk does not confirm the order of its joints")]
        return [Notice("off_speed", f"in simulation {self.doubt}")] if self.doubt else []

    @property
    def _is_slow(self) -> bool:
        return bool(self.commands[1, 0] > 0 and self.reached[1, 0] < MIN_SHARE * self.commands[1, 0])

    def summary(self) -> list[dict[str, Any]]:
        rows = zip(self.commands.tolist(), self.reached.tolist(), self.fell_at.tolist(), strict=True)
        return [dict(zip(("command", "velocity", "fell_at"), row, strict=True)) for row in rows]


def check_sim_to_sim(policy: Policy, dynamics: Dynamics | None, robot: Robot, stop_at_a_fall: bool = False) -> SimToSim:
    about = policy.metadata
    commands = about.command_at(COMMANDS).clip(-np.abs(COMMANDS) * GENTLE, np.abs(COMMANDS) * GENTLE) + 0.0
    batch = make_batch(policy, dynamics, robot, len(commands), False, about.policy_latency)
    steps, random = [commands] * round(SECONDS / batch.period), np.random.default_rng(0)
    log = walk(
        policy, batch, standing(batch), steps, random, until=lambda step: stop_at_a_fall and step["fallen"].any()
    )
    first = min(round(STARTING / batch.period), log["fallen"].shape[1] - 1)
    reached, lying, speed = (log[key][:, first:] for key in ("velocity", "lying", "joint_speed"))
    fell_at = np.where(log["fallen"].any(axis=1), (log["fallen"].argmax(axis=1) + 1) * batch.period, np.nan)
    reached = np.where(np.isnan(fell_at)[:, None], reached.mean(axis=1), np.nan)
    return SimToSim(commands, reached, fell_at, lying.mean(axis=1), speed.mean(axis=1))


def spelled(command: Floats) -> str:
    return "({:.2f}, {:.2f}, {:.2f})".format(*command.round(2) + 0.0)
