"""`Linearised`: a robot about one posture, as M·q̈ + D·q̇ + K·q = τ, with its response and its poles under a PD law."""

from dataclasses import dataclass, replace
from typing import Self

import mujoco
import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints
from pace.robot.model import tree

NUDGE = 1e-6


@dataclass(frozen=True)
class SampledLaw:
    """A PD law that runs once a tick. Arrays are `(joints,)`, and times are in s."""

    tick: float
    substeps: int  # of the physics
    kp: Floats
    kd: Floats
    delay: Floats  # of the torque
    velocity_filter: Floats


@dataclass(frozen=True)
class Linearised:
    """Each matrix is `(dofs, dofs)`."""

    inertia: Floats
    damping: Floats
    stiffness: Floats

    @classmethod
    def of_joints(cls, inertia: Floats, damping: Floats) -> Self:
        """`damping` is each joint's own. Gravity is left out, since a PD law is far stiffer."""
        return cls(inertia, np.diag(damping), 0 * inertia)

    @classmethod
    def at(cls, model: mujoco.MjModel, data: mujoco.MjData) -> Self:
        """In the posture that `data` holds, with the model's own armature and damping, and no gravity."""
        return cls.of_joints(tree.link_inertia(model, data) + np.diag(model.dof_armature), model.dof_damping)

    @classmethod
    def hanging(cls, model: mujoco.MjModel, qpos: Floats) -> Self:
        """With the slopes of gravity and of every passive force, such as a rope's."""
        data, zero = tree.posed(model, qpos), np.zeros(model.nv)
        inertia = cls.at(model, data).inertia

        def restoring(moved: Floats, speed: Floats) -> Floats:
            data.qpos, data.qvel = qpos, speed
            mujoco.mj_integratePos(model, data.qpos, moved, 1)
            mujoco.mj_fwdPosition(model, data)
            mujoco.mj_fwdVelocity(model, data)
            return np.asarray(data.qfrc_bias - data.qfrc_passive)

        still, nudges = restoring(zero, zero), NUDGE * np.eye(model.nv)
        damping = np.column_stack([restoring(zero, nudge) - still for nudge in nudges]) / NUDGE
        return cls(inertia, damping, np.column_stack([restoring(nudge, zero) - still for nudge in nudges]) / NUDGE)

    def only(self, dofs: Ints) -> Self:
        """With every other degree of freedom held."""
        return type(self)(*(matrix[np.ix_(dofs, dofs)] for matrix in (self.inertia, self.damping, self.stiffness)))

    def with_more_armature(self, dofs: Ints, armature: Floats) -> Self:
        inertia = self.inertia.copy()
        inertia[dofs, dofs] += armature
        return replace(self, inertia=inertia)

    def mobility(self, dofs: Ints) -> Floats:
        """The accelerations of these for a unit torque on each, with every other degree of freedom free."""
        return np.asarray(np.linalg.inv(self.inertia)[np.ix_(dofs, dofs)])

    def response(self, frequency: Floats, kp: Floats, kd: Floats, amplitude: Floats) -> NDArray[np.complex128]:
        """The steady swing, as `(frequencies, dofs)`, under a continuous PD law whose targets are sines in Hz."""
        s = 2j * np.pi * frequency[:, None, None]
        impedance = self.stiffness + np.diag(kp) + s * (self.damping + np.diag(kd)) + s**2 * self.inertia
        return np.asarray(np.linalg.solve(impedance, (kp * amplitude)[:, None])[..., 0], dtype=np.complex128)

    def closed_loop(self, law: SampledLaw) -> Floats:
        """The matrix that advances position, velocity, filtered velocity and past torques by one tick.

        Its eigenvalues are the poles.
        """
        count, ticks = len(law.kp), law.delay / law.tick
        past = int(np.ceil(ticks.max() - 1e-9))
        position, velocity, sensed, *torques = np.eye((3 + past) * count).reshape(3 + past, count, -1)
        sensed = sensed + (law.tick / (law.tick + law.velocity_filter))[:, None] * (velocity - sensed)
        torques.insert(0, -law.kp[:, None] * position - law.kd[:, None] * sensed)
        acting = sum((1 - np.abs(ticks - age)).clip(0)[:, None] * torque for age, torque in enumerate(torques))
        step = law.tick / law.substeps
        mobility: Floats = np.linalg.inv(self.inertia + step * self.damping).astype(float)
        for _ in range(law.substeps):  # as MuJoCo's Euler integrator, with implicit damping
            velocity = mobility @ (self.inertia @ velocity + step * (acting - self.stiffness @ position))
            position = position + step * velocity
        return np.vstack([position, velocity, sensed, *torques[:past]])
