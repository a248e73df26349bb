"""The operator's velocity command and gamepad. `now` is steady seconds."""

import math
from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.robot.settings import Ros
from pace.task.command_limits import CommandLimits

DEAD_ZONE = 0.1
SILENCE = 2.5  # s after which a command counts as withdrawn; `ros2 topic pub` repeats one each second
BUTTONS = ("stand_up", "walk", "hold", "lie_down", "confirm_support")


class Steering:
    def __init__(self, ros: Ros, limits: CommandLimits) -> None:
        self._ros, self._limits = ros, limits
        self.command: Floats = np.zeros(3)
        self._twist = self._sticks = self.command
        self._twist_at = self._held_at = -math.inf
        self._down: set[str] | None = None  # None until a gamepad is heard

    def on_twist(self, now: float, twist: Sequence[float] | Floats) -> None:
        """vx, vy and wz. One that is not a number counts as zero."""
        self._twist, self._twist_at = np.array(twist) if np.isfinite(twist).all() else np.zeros(3), now

    def on_gamepad(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> list[str]:
        """The requests of the buttons that have just gone down. Only stop works without the dead-man button."""
        pad = self._ros.gamepad
        indices = {name: getattr(pad, name) for name in (*BUTTONS, "stop", "dead_man")}
        down = {name for name, at in indices.items() if any(buttons[at : at + 1])}
        if list(indices.values()).count(pad.confirm_support) > 1:
            down.discard("confirm_support")  # a button that has another job must never end a biped's balancing
        pressed, self._down = down - (down if self._down is None else self._down), down
        self._held_at = now if "dead_man" in down else -math.inf
        sticks = np.nan_to_num([axes[at] if at < len(axes) else 0 for at in (pad.forward, pad.sideways, pad.turn)])
        shares = np.sign(sticks) * (np.abs(sticks) - DEAD_ZONE).clip(0, 1) / (1 - DEAD_ZONE)
        self._sticks = self._limits.command_at(shares)
        if "stop" in down:
            return ["stop"]
        return [name for name in BUTTONS if name in pressed and "dead_man" in down]

    def let_go(self, now: float) -> bool:
        """Whether there is a gamepad, and its dead-man button is up or no longer heard."""
        return self._down is not None and now - self._held_at > self._ros.twist_timeout

    def is_idle(self, now: float) -> bool:
        """Whether nothing asks the robot to move: the sticks are centred, and the last command is zero or long past."""
        silent = now - self._twist_at > max(SILENCE, self._ros.twist_timeout)
        return not self._sticks.any() and (silent or not self._twist.any())

    def advance(self, now: float, period: float, walking: bool) -> Floats:
        wanted = self._twist if now - self._twist_at <= self._ros.twist_timeout else 0 * self._twist
        wanted = self._sticks if self._sticks.any() else wanted
        wanted = self._limits.clamp(wanted) * (walking and not self.let_go(now))
        self.command = self._limits.ramped(self.command, wanted, period)
        return self.command
