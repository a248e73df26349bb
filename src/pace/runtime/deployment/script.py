"""An operator for the simulation: it stands the robot up, walks it through set commands, and lays it down."""

from collections.abc import Generator

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.runtime.deployment.deployment import Deployment
from pace.runtime.deployment.state_machine import BLEND_TIME
from pace.task.command_limits import DWELL, SETTLING

# Shares of the range of vx, vy and wz, each for an equal time.
COMMANDS = (
    (0.5, 0, 0),
    (0.8, 0, 0),
    (0.4, 0, 0.6),
    (0, 0, -0.8),
    (0, 0.7, 0),
    (0, -0.7, 0),
    (-0.5, 0, 0),
    (0.5, 0.4, -0.4),
    (-0.3, -0.4, 0.4),
    (0, 0, 0),
)
CHECKS_TIMEOUT = 20.0  # s that the checks get to pass


class Script:
    """Call `advance` before each step. With no `seconds` it ends once the robot walks, and leaves the steering free.

    With `to_the_ends`, the set commands are followed by a step from rest to each end of the range, and back.
    """

    def __init__(self, deployment: Deployment, seconds: float | None, to_the_ends: bool = False) -> None:
        self._deployment, self._seconds, self._to_the_ends = deployment, seconds, to_the_ends
        self.done, self._now = False, 0.0
        self.refusal: Notice | None = None
        self._steps = self._run()

    def advance(self, now: float) -> None:
        self._now = now
        if self._seconds and self._deployment.stopped_by:  # a stage counts only if nothing disturbed it
            self.cut_short(self._deployment.stopped_by)
        self.done = self.done or self._deployment.fault is not None or next(self._steps, True) is True

    def cut_short(self, reason: Notice) -> None:
        """It lays the robot down, and ends."""
        if not self.refusal:
            self.refusal, self._steps = reason, self._lie_down()

    def _run(self) -> Generator[None, None, None]:
        deployment, deadline = self._deployment, self._now + CHECKS_TIMEOUT
        while deployment.request(self._now, "stand_up"):
            if self._now > deadline and self._seconds:
                self.refusal = deployment.obstacle(self._now) or Notice("gamepad", "a gamepad holds it back")
                return
            yield
        yield from self._until("hold")
        yield from self._steer(np.zeros(3) if self._seconds else None, SETTLING)
        deadline = self._now + CHECKS_TIMEOUT
        while why_not := deployment.request(self._now, "walk"):
            if self._now > deadline and self._seconds:
                self.refusal = Notice("refused", why_not)
                break
            yield from self._steer(np.zeros(3) if self._seconds else None, deployment.period)
        if not self._seconds:
            return
        for command, seconds in () if self.refusal else self._sequence(self._seconds):
            yield from self._steer(command, seconds)
        yield from self._lie_down()

    def _sequence(self, seconds: float) -> list[tuple[Floats, float]]:
        limits = self._deployment.limits
        sequence = [(np.zeros(3), BLEND_TIME + SETTLING)]
        sequence += [(command, seconds / len(COMMANDS)) for command in limits.command_at(np.array(COMMANDS))]
        if self._to_the_ends:
            steps = limits.steps()
            sequence.append((np.zeros(3), max((rise_time for _, rise_time in steps), default=0)))
            for command, rise_time in steps:
                sequence += [(command, rise_time + DWELL), (np.zeros(3), rise_time + SETTLING)]
        return sequence

    def _lie_down(self) -> Generator[None, None, None]:
        """A biped is taken into its harness once it has stopped."""
        deployment = self._deployment
        deployment.request(self._now, "lie_down")
        while deployment.awaits_support and deployment.steering.command.any():
            yield
        if deployment.awaits_support:
            yield from self._steer(None, SETTLING)
            deployment.request(self._now, "confirm_support")
        yield from self._until("passive")

    def _until(self, mode: str) -> Generator[None, None, None]:
        while self._deployment.mode != mode:
            yield

    def _steer(self, command: Floats | None, seconds: float) -> Generator[None, None, None]:
        end = self._deployment.clock + seconds
        while self._deployment.clock < end:
            if command is not None:
                self._deployment.steering.on_twist(self._now, command)
            yield
