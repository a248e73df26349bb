"""`Gantry`: holds a simulated biped whenever no policy balances it, as its operator would."""

import numpy as np

from pace.robot import tree
from pace.sim.simulator import Simulator

HOISTED, LOWERED = 1.3, 1.02  # of the stance; at the first, limp feet hang clear of the ground
RESPONSE = 0.08  # s in which it moves the base most of the way
MOST_SPEED = 1.2  # stances a second, and rad/s


class Gantry:
    """It is rigid. `mode` is the deployment's: it lowers the robot in hold, lets go in walk, and else hoists it."""

    def __init__(self, simulator: Simulator, stance: float) -> None:
        self._simulator, self._stance, self._holds, self.mode = simulator, stance, False, "passive"
        simulator.qpos[0, 2] = HOISTED * stance

    def act(self) -> None:
        """Before each tick."""
        qpos, qvel = self._simulator.qpos[0], self._simulator.qvel[0]
        height = qpos[2] / self._stance
        if self._holds != (holds := self.mode != "walk" or (self._holds and height > LOWERED)):
            self._holds = holds
            self._simulator.hold_base(holds)
        if holds:
            rise = (1 if self.mode in ("hold", "walk") else HOISTED) - height
            up = tree.rotation(qpos[3:7])[2]  # in the base's frame
            qvel[:6] = (np.array([0, 0, rise, -up[1], up[0], 0]) / RESPONSE).clip(-MOST_SPEED, MOST_SPEED)
            qvel[2] *= self._stance
