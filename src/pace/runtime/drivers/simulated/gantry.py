"""`Gantry`: a simulated biped's harness. It takes the robot's weight only when the operator says that it has."""

import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree
from pace.sim.simulator import Simulator

HOISTED, LOWERED = 1.3, 1.02  # of the stance; at the first, limp feet hang clear of the ground
HOOK_HEIGHT = 0.6  # of the stance, above the centre of mass
RESPONSE = 0.08  # s in which it moves the base most of the way
MAX_SPEED = 1.2  # stances a second, and rad/s


class Gantry:
    """`mode` and `supported` are the deployment's. It lowers the robot in hold, and lets go once it is not supported.

    A hoisted robot tilts until its centre of mass is under the hook, and is steadied so that it does not swing.
    """

    def __init__(self, simulator: Simulator, stance: float) -> None:
        self._simulator, self._stance, self._holds = simulator, stance, False
        self.mode, self.supported = "passive", True
        simulator.qpos[0, 2] = HOISTED * stance
        self._centre_w = simulator.data("subtree_com")[0, 1]
        simulator.forward(np.arange(1))
        self._hook_b = self._centre_b(np.eye(3)) + np.array([0, 0, HOOK_HEIGHT * stance])

    def act(self) -> None:
        """Before each tick."""
        qpos, qvel = self._simulator.qpos[0], self._simulator.qvel[0]
        height, lowered = qpos[2] / self._stance, self.mode in ("hold", "walk")
        if self._holds != (holds := self.supported or (self._holds and lowered and height > LOWERED)):
            self._holds = holds
            self._simulator.hold_base(holds)
        if holds:
            to_world = tree.rotation(qpos[3:7])
            upright_b = np.array([0, 0, 1.0]) if lowered else self._hook_b - self._centre_b(to_world)
            x, y, _ = upright_b / np.linalg.norm(upright_b) - to_world[2]
            rise = (1 if lowered else HOISTED) - height
            qvel[:6] = (np.array([0, 0, rise, y, -x, 0]) / RESPONSE).clip(-MAX_SPEED, MAX_SPEED)
            qvel[2] *= self._stance

    def _centre_b(self, to_world: Floats) -> Floats:
        return np.asarray((self._centre_w - self._simulator.qpos[0, :3]) @ to_world)
