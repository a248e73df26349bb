"""`MountedModel`: the robot on its mount, stripped to what a simulation needs."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import mujoco
import numpy as np

from pace.arrays import Floats, Ints
from pace.control import Limits
from pace.dynamics import DelayPosition, Dynamics, Simulation
from pace.robot import Robot, links, tree
from pace.terms import TERMS, LinkInertia, Values

_OFF = mujoco.mjtDisableBit
# Islands and warm starts cost more than they save on a few friction rows, and change no result.
_DISABLED = (
    _OFF.mjDSBL_CONTACT,
    _OFF.mjDSBL_ACTUATION,
    _OFF.mjDSBL_SENSOR,
    _OFF.mjDSBL_ISLAND,
    _OFF.mjDSBL_WARMSTART,
)


@dataclass(frozen=True, eq=False)
class MountedModel:
    """Only `joints` are driven. Arrays are in the order of `joints`."""

    model: mujoco.MjModel
    joints: tuple[str, ...]
    simulation: Simulation
    limits: Limits
    qpos_index: Ints
    dof_index: Ints
    limbs: tuple[Ints, ...]  # columns of `joints` that move independently of all others
    posture: Floats  # the model's whole qpos
    links: LinkInertia  # as the robot's model has them: with no payload, and nothing held

    @property
    def is_suspended(self) -> bool:
        return bool(self.model.jnt_type[0] != int(mujoco.mjtJoint.mjJNT_FREE))

    @property
    def has_passive_joints(self) -> bool:
        return bool(self.model.nv > len(self.joints))

    def with_fast_servo(self) -> "MountedModel":
        """The same model and tick, under a drive much faster than the tick, which cannot chatter."""
        model = copy.copy(self.model)
        model.opt.timestep = self.simulation.tick
        simulation = self.simulation.model_copy(update={"servo_rate": None, "step": self.simulation.tick})
        return replace(self, model=model, simulation=simulation)

    def own_values(self) -> Values:
        """The armature, damping and friction that the model file holds."""
        return {
            name: getattr(self.model, term.model_field)[self.dof_index].copy()
            for name, term in TERMS.items()
            if term.model_field
        }

    def values_of(self, dynamics: Dynamics | None) -> tuple[Values, DelayPosition]:
        """What to simulate: the fit's values or, with no fit, the model file's own."""
        return (dynamics.values(self.joints), dynamics.delay_position) if dynamics else (self.own_values(), "command")

    def inertia(self, position: Floats) -> Floats:
        """The links' mass matrix as the driven joints feel it, at a position `(joints,)`."""
        identity = np.eye(len(self.joints))
        qpos, motion = self.place(np.tile(position, (len(identity), 1)), identity)
        matrix: Floats = motion @ tree.link_inertia(self.model, tree.posed(self.model, qpos[0])) @ motion.T
        return matrix

    def place(self, position: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """The model's `qpos` and `qvel` for each row of driven joint states, with every loop closed."""
        qpos = np.tile(self.posture, (len(position), 1))
        qvel = np.zeros((len(position), self.model.nv))
        qpos[:, self.qpos_index], qvel[:, self.dof_index] = position, velocity
        if self.has_passive_joints and self.model.neq:
            data = mujoco.MjData(self.model)
            passive = np.setdiff1d(np.arange(self.model.nv), self.dof_index)
            for row in range(len(position)):
                jacobian = self._close_loops(data, position[row], passive)
                qpos[row] = data.qpos
                qvel[row, passive] = np.linalg.lstsq(jacobian[:, passive], -jacobian @ qvel[row], rcond=1e-6)[0]
        return qpos, qvel

    def _close_loops(self, data: mujoco.MjData, position: Floats, passive: Ints) -> Floats:
        data.qpos[:] = self.posture
        start = self.posture[self.qpos_index]
        # Small moves keep a linkage on the branch in which it was assembled.
        stages = int(np.clip(np.abs(position - start).max() / 0.25, 0, 30)) + 1
        move = np.zeros(self.model.nv)
        for stage in range(1, stages + 1):
            data.qpos[self.qpos_index] = start + (position - start) * stage / stages
            for _ in range(12 if stage == stages else 2):
                error, jacobian = tree.loop_error(self.model, data)
                move[passive] = np.linalg.lstsq(jacobian[:, passive], -error, rcond=1e-6)[0]
                if np.abs(move).max() < 1e-9:
                    break
                mujoco.mj_integratePos(self.model, data.qpos, move, min(1, 0.5 / np.abs(move).max()))
        return jacobian


class Mount(Protocol):
    """What holds the robot's base."""

    @property
    def parked(self) -> Mapping[str, float]:
        """Where joints stand, if not in their posture."""

    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        """The robot on this mount, with `joints` left to be driven."""

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        """Set the compiled model's options."""


def build(
    robot: Robot, mount: Mount, joints: Sequence[str], simulation: Simulation, limits: Limits | None = None
) -> MountedModel:
    """The model of every simulation, with the settings that fitted values hold for. `limits` replace the robot's."""
    limits, spec = limits or robot.limits(joints), mount.attach(robot, joints)
    posture = {joint.name: joint.posture for joint in robot.joints} | dict(mount.parked)
    for name, lower, upper in zip(joints, limits.lower, limits.upper, strict=True):
        joint = spec.joint(name)
        joint.limited = mujoco.mjtLimited.mjLIMITED_TRUE
        joint.range = -1, 1  # the compiler may read this in degrees; the real one is set below
        if np.isinf(lower) and np.isinf(upper):
            joint.limited = mujoco.mjtLimited.mjLIMITED_FALSE
    for name in joints:  # MuJoCo would take a symmetric link's mass matrix for a constant
        spec.joint(name).parent.simple = False
    model = _compile_fused(spec)

    ids = np.array([model.joint(name).id for name in joints])
    dofs = model.jnt_dofadr[ids]
    model.jnt_range[ids] = np.clip(np.column_stack([limits.lower, limits.upper]), -1e9, 1e9)
    model.dof_solref[dofs], model.dof_solimp[dofs] = simulation.friction_solref, simulation.friction_solimp
    model.dof_dampingpoly[dofs] = 0
    model.opt.timestep, model.opt.integrator = simulation.step, mujoco.mjtIntegrator.mjINT_EULER
    model.opt.disableflags = sum(int(flag) for flag in _DISABLED)
    mount.configure(robot, model)
    qpos = model.qpos0.copy()
    for joint in tree.scalar_joints(model):
        qpos[model.jnt_qposadr[joint]] = posture[model.joint(joint).name]
    limbs = (np.flatnonzero(np.isin(ids, limb)) for limb in tree.limbs(model))
    return MountedModel(
        model=model,
        joints=tuple(joints),
        simulation=simulation,
        limits=limits,
        qpos_index=model.jnt_qposadr[ids],
        dof_index=dofs,
        limbs=tuple(limb for limb in limbs if len(limb)),
        posture=qpos,
        links=links.of_joints(robot.model, joints),
    )


def _compile_fused(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Merge bodies that are fixed to each other, which steps faster, unless that changes the dynamics."""
    plain = spec.compile()
    if plain.neq or plain.ntendon or plain.body_gravcomp.any():
        return plain
    spec.compiler.fusestatic = True
    fused = spec.compile()
    qpos = plain.qpos0 + np.cos(np.arange(plain.nq))
    before, after = (
        np.vstack([tree.link_inertia(model, data := tree.posed(model, qpos)), data.qfrc_bias])
        for model in (plain, fused)
    )
    same_order = all(plain.joint(joint).name == fused.joint(joint).name for joint in range(plain.njnt))
    return fused if same_order and np.allclose(before, after, rtol=1e-6, atol=1e-9) else plain
