"""An operator for the simulation: it stands the robot up, walks it through set commands, and lays it down."""

from collections.abc import Generator

import numpy as np

from pace.arrays import Floats
from pace.deploy.deployment import Deployment
from pace.errors import Notice
from pace.policy.policy import Metadata

# Shares of the trained range of vx, vy and wz, each for an equal time.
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
PATIENCE = 20.0  # s that the checks get to pass
SETTLING = 0.5  # s


class Script:
    """Call `advance` before each step. With no `seconds` it ends once the robot walks, and leaves the steering free."""

    def __init__(self, deployment: Deployment, policy: Metadata, seconds: float | None) -> None:
        self._deployment, self._commands, self._seconds = deployment, policy.command_at(np.array(COMMANDS)), seconds
        self.done, self._now = False, 0.0
        self.refusal: Notice | None = None
        self._steps = self._run()

    def advance(self, now: float) -> None:
        self._now = now
        self.done = self.done or self._deployment.fault is not None or next(self._steps, True) is True

    def _run(self) -> Generator[None, None, None]:
        deployment, deadline = self._deployment, self._now + PATIENCE
        while deployment.request(self._now, "stand_up"):
            if self._now > deadline and self._seconds:
                self.refusal = deployment.obstacle(self._now) or Notice("gamepad", "a gamepad holds it back")
                return
            yield
        yield from self._until("hold")
        yield from self._steer(np.zeros(3) if self._seconds else None, SETTLING)
        while deployment.request(self._now, "walk"):
            yield from self._steer(np.zeros(3) if self._seconds else None, deployment.period)
        if self._seconds:
            for command in self._commands:
                yield from self._steer(command, self._seconds / len(self._commands))
            deployment.request(self._now, "lie_down")
            yield from self._until("passive")

    def _until(self, mode: str) -> Generator[None, None, None]:
        while self._deployment.mode != mode:
            yield

    def _steer(self, command: Floats | None, seconds: float) -> Generator[None, None, None]:
        end = self._deployment.clock + seconds
        while self._deployment.clock < end:
            if command is not None:
                self._deployment.steering.hear_twist(self._now, command)
            yield
