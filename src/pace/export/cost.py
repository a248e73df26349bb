"""How far a changed model strays from the fit, on the robot file's chirp."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace import signals
from pace.arrays import Floats, interpolate
from pace.dynamics import DelayPosition, Dynamics, Simulation
from pace.robot import Robot
from pace.robot.centre import centre
from pace.sim.clamped import Clamped
from pace.sim.model import build
from pace.sim.replay import CommandSequence, play
from pace.terms import TERMS, Values

SECONDS = 6.0
WORST = 10.0  # rad; what a simulation that diverges is said to be off by


@dataclass(frozen=True)
class Loss:
    what: str
    rms: float  # rad


class ChirpReplay:
    def __init__(self, robot: Robot, joints: Sequence[str], values: Values, dynamics: Dynamics) -> None:
        self._robot, self.joints, self._period = robot, joints, dynamics.simulation.tick
        self.shared_motors = [group for group in robot.shared_motors if set(group.joints) <= set(joints)]
        self.kp, self.kd = robot.column("effective_kp", joints), robot.column("effective_kd", joints)
        self._time = np.arange(0, SECONDS, self._period, dtype=float)
        self._fitted = self._play(values, dynamics.delay_position, dynamics.simulation)

    def error(self, values: Values, position: DelayPosition, simulation: Simulation, shared: bool = True) -> float:
        """Unless `shared`, no joints share motors."""
        strayed = np.nan_to_num(self._play(values, position, simulation, shared) - self._fitted, nan=WORST)
        return float(np.sqrt(np.mean(strayed.clip(-WORST, WORST) ** 2)))

    def _play(self, values: Values, position: DelayPosition, simulation: Simulation, shared: bool = True) -> Floats:
        robot = self._robot if shared else replace(self._robot, shared_motors=())
        mounted = build(robot, Clamped(), self.joints, simulation)
        time, amplitude = np.arange(0, SECONDS, simulation.tick, dtype=float), robot.column("amplitude", self.joints)
        wave = signals.chirp(time, SECONDS, robot.excitation.start_frequency, robot.excitation.end_frequency)
        target = centre(robot, self.joints) + amplitude * wave[:, None]
        commands = CommandSequence(target, *(np.broadcast_to(gain, target.shape) for gain in (self.kp, self.kd)))
        own = {name: value for name, value in values.items() if not TERMS[name].of_the_stand}
        return interpolate(self._time, time, play(mounted, [commands], [own], position)[0, 0])
