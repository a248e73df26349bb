"""`Legs`: how the joints move the base over feet that stay where they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import approx_fprime, least_squares

from pace.core.arrays import Floats, Ints
from pace.dynamics import Simulation
from pace.robot import Robot
from pace.robot.model import tree
from pace.sim.scene import make_scene

LOWERING = 0.6  # of the base's height
RELUCTANCE = 0.03  # keeps the joints that no foot needs where they are


@dataclass(frozen=True)
class Stance:
    """How the feet move in the base's frame with the joints, with a turn of the base, and with a shift of it.

    Motions are rows of small changes of the joints, and turns are rows of rotation vectors in the base's frame.
    """

    by_joint: Floats
    by_turn: Floats
    by_shift: Floats
    unit_scale: Floats

    def motions_for(self, turns: Floats) -> Floats:
        """That turn the base about the centre of its hips."""
        wanted = np.vstack([self.by_turn @ turns.T, np.zeros((len(self.unit_scale), len(turns)))])
        return _solve(np.vstack([self.by_joint, RELUCTANCE * np.diag(1 / self.unit_scale)]), wanted).T

    def turns_of(self, motions: Floats) -> Floats:
        return _solve(np.hstack([self.by_turn, self.by_shift]), self.by_joint @ motions.T)[:3].T

    def slip(self, motions: Floats, turns: Floats) -> Floats:
        """How far the feet must have slid if the base turned so, as a share of their motion under it."""
        moved = self.by_joint @ motions.T
        left = moved - self.by_turn @ turns.T
        left -= self.by_shift @ _solve(self.by_shift, left)
        return np.asarray(np.linalg.norm(left, axis=0) / np.linalg.norm(moved, axis=0).clip(1e-9))


def _solve(matrix: Floats, wanted: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(matrix, wanted, rcond=None)[0])


class Legs:
    """Positions follow `joints`, and lengths are in stances. `columns` are each foot's joints, from the base down."""

    def __init__(self, robot: Robot, joints: Sequence[str], posture: Floats) -> None:
        self._scene = make_scene(robot, Simulation(step=0.005), free=False)
        self._data, self.posture = mujoco.MjData(self._scene.mounted.model), posture
        self._order = np.argsort([robot.driven.index(name) for name in joints])
        self._limits, self.unit_scale = robot.limits(joints), robot.column("unit_scale", joints)
        self.feet, self.hangs = robot.feet, robot.needs_balancing
        model = robot.model
        chains = [sorted(tree.chain(model, model.body(foot).id)) for foot in robot.feet]
        names = [[model.joint(joint).name for joint in chain] for chain in chains]
        self.columns: list[Ints] = [np.array([joints.index(name) for name in leg if name in joints]) for leg in names]

    def crouch(self) -> Floats:
        """The posture on the way up and down: straight from a sprawl to the stance, a robot can push itself over.

        The feet are where they stand, and the base is as low above them as the limits allow.
        """
        posture, limits = self.posture, self._limits
        goal = self._places(posture) + np.array([0, 0, LOWERING])
        room = np.minimum(2 * limits.band, (limits.upper - limits.lower) / 4)
        bounds = np.minimum(limits.lower + room, posture), np.maximum(limits.upper - room, posture)

        def error(position: Floats) -> Floats:
            missed = (self._places(position) - goal) * [3, 3, 1]
            return np.concatenate([missed.ravel(), RELUCTANCE * (position - posture) / self.unit_scale])

        return np.asarray(least_squares(error, posture, bounds=bounds, x_scale=self.unit_scale).x)

    def about(self, position: Floats) -> Stance:
        places = self._places(position)
        by_joint = approx_fprime(position, lambda moved: self._places(moved).ravel(), 1e-4).reshape(places.size, -1)
        by_turn = np.column_stack([np.cross(places, axis).ravel() for axis in np.eye(3)])
        by_shift = -np.tile(np.eye(3), (len(places), 1))
        # A hanging base does not shift, and its feet may rise: to keep them level, straight legs must bend far.
        weights = np.tile([1, 1, 0 if self.hangs else 1], len(places))[:, None]
        return Stance(weights * by_joint, weights * by_turn, (not self.hangs) * by_shift, self.unit_scale)

    def foot_places(self, position: Floats) -> Floats:
        """`(feet, 3)` from the centre of the hips, in the base's axes and in m."""
        return self._places(position) * self._scene.stance

    def _places(self, position: Floats) -> Floats:
        scene, driven = self._scene, position[self._order][None]
        self._data.qpos[:] = scene.mounted.place(driven, 0 * driven)[0][0]
        mujoco.mj_forward(scene.mounted.model, self._data)
        first = 1 + scene.soles.shape[1]
        return np.asarray(self._data.sensordata[first : first + scene.feet.size].reshape(-1, 3) / scene.stance)
