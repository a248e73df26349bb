"""How far a changed model strays from the fit, on the robot file's chirp."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline

from pace.actuator.terms import TERMS
from pace.core import signals
from pace.core.arrays import Floats, interpolate
from pace.export.target import JointModel
from pace.robot import Robot
from pace.robot.centre import centre
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, play

SECONDS = 6.0
WORST = 10.0  # rad; what a simulation that diverges is said to be off by


@dataclass(frozen=True)
class Loss:
    what: str
    rms: float  # rad


class ChirpReplay:
    def __init__(self, robot: Robot, joints: Sequence[str], tick: float) -> None:
        self._robot, self._joints = robot, joints
        self._time = np.arange(0, SECONDS, tick, dtype=float)[:-2]  # every step's last tick lies beyond these
        self._played: dict[JointModel, Floats] = {}

    def error(self, model: JointModel, reference: JointModel) -> float:
        """RMS, in rad."""
        for joint_model in {model, reference} - set(self._played):
            self._played[joint_model] = self._play(joint_model)
        strayed = np.nan_to_num(self._played[model] - self._played[reference], nan=WORST)
        return float(np.sqrt(np.mean(strayed.clip(-WORST, WORST) ** 2)))

    def _play(self, model: JointModel) -> Floats:
        robot, joints = self._robot if model.shares_motors else replace(self._robot, shared_motors=()), self._joints
        mounted = build(robot, Clamped(), joints, model.simulation)
        time = np.arange(0, SECONDS, model.simulation.tick, dtype=float)
        wave = signals.chirp(time, SECONDS, robot.excitation.start_frequency, robot.excitation.end_frequency)
        target = centre(robot, joints) + robot.column("amplitude", joints) * wave[:, None]
        target = interpolate(time - model.target_delay, time, target)
        gains = (np.broadcast_to(robot.column(gain, joints), target.shape) for gain in ("effective_kp", "effective_kd"))
        own = {name: value for name, value in model.values.items() if not TERMS[name].of_the_stand}
        readings = play(mounted, [CommandSequence(target, *gains)], [own], model.delay_position)[0, 0]
        if not np.isfinite(readings).all():
            return np.full((len(self._time), len(joints)), np.nan)
        # Straight lines between the ticks would cut the chirp's corners, and count that as a loss.
        return np.asarray(CubicSpline(time, readings)(self._time))
