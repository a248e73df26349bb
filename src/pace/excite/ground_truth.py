"""Plausible joint dynamics for a rehearsal, so that its fit has something to find."""

from collections.abc import Sequence

import numpy as np

from pace.actuator.terms import TERMS
from pace.core.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.excite.variants import LOSS_BY_ARMATURE, LOSS_BY_EFFORT
from pace.robot import Robot
from pace.sim.loop import drive_size, plausible_armature

FRICTION_BY_EFFORT = 0.008  # as on a real Go2's thigh
MAX_FRICTION = 0.05  # of the torque that the excitation's amplitude makes
SPREAD = 0.2
DELAYS = (0.003, 0.009)  # s


def plausible_dynamics(robot: Robot, joints: Sequence[str], seed: int) -> Dynamics:
    """Of a middling geared drive, with each joint a little different. What the model states is kept if it is more."""
    random, size = np.random.default_rng([seed, 3]), drive_size(robot, joints)
    dofs = [robot.model.joint(name).dofadr[0] for name in joints]
    armature = np.sqrt(np.multiply(*plausible_armature(robot, joints)))
    swing = np.abs(robot.column("amplitude", joints)) * robot.column("effective_kp", joints)
    typical: dict[str, Floats] = {
        "armature": armature,
        "damping": np.maximum(LOSS_BY_EFFORT * size, LOSS_BY_ARMATURE * armature),
        "friction": np.minimum(FRICTION_BY_EFFORT * size * robot.column("unit_scale", joints), MAX_FRICTION * swing),
    }
    values = {
        name: np.maximum(typical_value, getattr(robot.model, str(TERMS[name].model_field))[dofs])
        * random.uniform(1 - SPREAD, 1 + SPREAD, len(joints))
        for name, typical_value in typical.items()
    }
    simulation = Simulation.choose(1 / robot.excitation.rate, robot.servo_rate)
    empty = Dynamics(joints=list(joints), terms=[], parameters={}, simulation=simulation)
    return empty.with_values(values | {"delay": np.full(len(joints), round(random.uniform(*DELAYS), 4))})
