"""The posture on the way up and down. Straight from a sprawl to the stance, a robot can push itself over."""

from collections.abc import Sequence

import mujoco
import numpy as np
from scipy.optimize import least_squares

from pace.arrays import Floats
from pace.dynamics import Simulation
from pace.errors import InputError
from pace.robot import Robot
from pace.sim.scene import make_scene

LOWERING = 0.6  # of the base's height
RELUCTANCE = 0.03  # keeps the joints that no foot needs where they are


def crouch(robot: Robot, joints: Sequence[str], posture: Floats) -> Floats:
    """The feet where they stand, and the base as low above them as the limits allow."""
    try:
        scene = make_scene(robot, Simulation(step=0.005), free=False)
    except InputError:  # the model does not say where its feet are
        return posture
    model, limits = scene.mounted.model, robot.limits(joints)
    data, columns = mujoco.MjData(model), [robot.driven.index(name) for name in joints]
    travel, first = robot.column("travel", joints), 1 + scene.soles.shape[1]

    def feet(position: Floats) -> Floats:
        driven = position[np.argsort(columns)][None]
        data.qpos[:] = scene.mounted.place(driven, 0 * driven)[0][0]
        mujoco.mj_forward(model, data)
        return np.asarray(data.sensordata[first : first + scene.feet.size].reshape(-1, 3) / scene.stance)

    goal = feet(posture) + np.array([0, 0, LOWERING])
    room = np.minimum(2 * limits.band, (limits.upper - limits.lower) / 4)
    bounds = np.minimum(limits.lower + room, posture), np.maximum(limits.upper - room, posture)

    def error(position: Floats) -> Floats:
        missed = (feet(position) - goal) * [3, 3, 1]
        return np.concatenate([missed.ravel(), RELUCTANCE * (position - posture) / travel])

    return np.asarray(least_squares(error, posture, bounds=bounds, x_scale=travel).x)
