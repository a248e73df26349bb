"""`MountedModel`: the robot on its mount, stripped to what a simulation needs."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Protocol

import mujoco
import numpy as np

from pace.actuator.servo import DelayPosition, Limits
from pace.actuator.terms import TERMS, LinkInertia, Values
from pace.actuator.terms.imu import ACCEL, ANGULAR_ACCELERATION, GYRO
from pace.core.arrays import Floats, Ints
from pace.dynamics import Dynamics, SharedMotors, Simulation
from pace.robot import Robot, links
from pace.robot.model import tree
from pace.sim.transmission import Transmission

BASE_JOINT = "pace base"  # the name of the joint that a mount gives the base, if any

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
    base_dofs: int  # the model's first: none if clamped, 3 if moved by an IMU, and 6 if free
    shared_motors: tuple[SharedMotors, ...]
    compile: Callable[[Simulation, Transmission], mujoco.MjModel]
    base_origin: Floats = field(default_factory=lambda: np.zeros(3))  # the robot model's, in this model's base frame
    _compiled: dict[Transmission, mujoco.MjModel] = field(default_factory=dict)

    def model_with(self, transmission: Transmission) -> mujoco.MjModel:
        """`model`, with what the transmission needs added after all that it has."""
        if transmission == Transmission():
            return self.model
        if transmission not in self._compiled:
            self._compiled[transmission] = self.compile(self.simulation, transmission)
        return self._compiled[transmission]

    def __getstate__(self) -> dict[str, object]:
        """An MjSpec cannot be pickled, so another machine gets every model ready compiled."""
        for rotors, groups in product((False, True), ((), self.shared_motors)):
            self.model_with(Transmission(rotors, groups))
        return vars(self) | {"compile": None}

    @property
    def has_passive_joints(self) -> bool:
        return bool(self.model.nv > self.base_dofs + len(self.joints))

    def with_fast_servo(self) -> "MountedModel":
        """The same model and tick, under a drive much faster than the tick, which cannot chatter."""
        model = copy.copy(self.model)
        model.opt.timestep = self.simulation.tick
        simulation = self.simulation.model_copy(update={"servo_rate": None, "step": self.simulation.tick})
        return replace(self, model=model, simulation=simulation, _compiled={})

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

    def link_torque(
        self, position: Floats, velocity: Floats, acceleration: Floats, base: Floats | None = None
    ) -> Floats:
        """What the links alone need, for each row. In a closed loop this takes the linkage's ratios to be constant.

        A base that an IMU moves needs its motion as `base`: see `pace.actuator.terms.imu`.
        """
        identity = np.eye(len(self.joints))
        ratios = self.place(np.tile(position.mean(axis=0), (len(identity), 1)), identity)[1]
        model, data = copy.copy(self.model), mujoco.MjData(self.model)
        (qpos, qvel), qacc = self.place(position, velocity), acceleration @ ratios
        torque, gravity = np.empty_like(qacc), np.tile(model.opt.gravity, (len(qpos), 1))
        if base is not None:
            qvel[:, :3], qacc[:, :3], gravity = base[:, GYRO], base[:, ANGULAR_ACCELERATION], -base[:, ACCEL]
        at, speed, change, pull = data.qpos, data.qvel, data.qacc, model.opt.gravity  # views, which are slow to make
        for row, state in enumerate(zip(qpos, qvel, qacc, gravity, strict=True)):
            at[:], speed[:], change[:], pull[:] = state
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            mujoco.mj_rne(model, data, 1, torque[row])
        return np.asarray(torque @ ratios.T)

    def place(self, position: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """The model's `qpos` and `qvel` for each row of driven joint states, with every loop closed."""
        qpos = np.tile(self.posture, (len(position), 1))
        qvel = np.zeros((len(position), self.model.nv))
        qpos[:, self.qpos_index], qvel[:, self.dof_index] = position, velocity
        if self.has_passive_joints and self.model.neq:
            data = mujoco.MjData(self.model)
            passive = np.setdiff1d(np.arange(self.base_dofs, self.model.nv), self.dof_index)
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
    limits = limits or robot.limits(joints)
    compile_with = partial(_compile, robot, mount, tuple(joints), limits)
    model = compile_with(simulation, Transmission())
    posture = {joint.name: joint.posture for joint in robot.joints} | dict(mount.parked)
    qpos = model.qpos0.copy()
    for joint in tree.scalar_joints(model):
        qpos[model.jnt_qposadr[joint]] = posture[model.joint(joint).name]
    ids, base = np.array([model.joint(name).id for name in joints]), [0] * (model.joint(0).name == BASE_JOINT)
    limbs = (np.flatnonzero(np.isin(ids, limb)) for limb in tree.limbs(model, base))
    return MountedModel(
        model=model,
        joints=tuple(joints),
        simulation=simulation,
        limits=limits,
        qpos_index=model.jnt_qposadr[ids],
        dof_index=model.jnt_dofadr[ids],
        limbs=tuple(limb for limb in limbs if len(limb)),
        posture=qpos,
        links=links.of_joints(robot.model, joints),
        base_dofs=int(np.isin(model.dof_jntid, base).sum()),
        shared_motors=tuple(group for group in robot.shared_motors if set(group.joints) <= set(joints)),
        compile=compile_with,
    )


def _compile(
    robot: Robot,
    mount: Mount,
    joints: Sequence[str],
    limits: Limits,
    simulation: Simulation,
    transmission: Transmission,
) -> mujoco.MjModel:
    spec = mount.attach(robot, joints)
    for name, lower, upper in zip(joints, limits.lower, limits.upper, strict=True):
        joint = spec.joint(name)
        joint.limited = mujoco.mjtLimited.mjLIMITED_TRUE
        joint.range = -1, 1  # the compiler may read this in degrees; the real one is set below
        if np.isinf(lower) and np.isinf(upper):
            joint.limited = mujoco.mjtLimited.mjLIMITED_FALSE
    for name in joints:  # MuJoCo would take a symmetric link's mass matrix for a constant
        spec.joint(name).parent.simple = False
    _fuse(spec)
    transmission.add_to(spec, joints)
    model = spec.compile()
    for index, sensor in enumerate(spec.sensors):  # fusing renumbers the shapes, and leaves their sensors behind
        if sensor.objtype == mujoco.mjtObj.mjOBJ_GEOM:
            model.sensor_objid[index] = model.geom(sensor.objname).id

    ids = [model.joint(name).id for name in joints]
    model.jnt_range[ids] = np.clip(np.column_stack([limits.lower, limits.upper]), -1e9, 1e9)
    model.dof_dampingpoly[model.jnt_dofadr[ids]] = 0
    model.opt.timestep, model.opt.integrator = simulation.step, mujoco.mjtIntegrator.mjINT_EULER
    model.opt.disableflags = sum(int(flag) for flag in _DISABLED)
    transmission.configure(model, joints, *_friction_softness(simulation))
    mount.configure(robot, model)
    return model


def _friction_softness(simulation: Simulation) -> tuple[Floats, Floats]:
    """MuJoCo's solref and solimp. With `midpoint`, friction goes by the velocity half a step on."""
    solref, solimp = np.array(simulation.friction_solref), np.array(simulation.friction_solimp)
    if simulation.is_midpoint:
        later = 1 + simulation.step / (solimp[1] * solref[0])
        solref[0], solimp[0] = later * solref[0], 1 / (1 + (1 / solimp[0] - 1) / later)
    return solref, solimp


def _fuse(spec: mujoco.MjSpec) -> None:
    """Have bodies that are fixed to each other merged, which steps faster, unless that changes the dynamics."""
    plain = spec.compile()
    if plain.neq or plain.ntendon or plain.body_gravcomp.any():
        return
    merged = spec.copy()
    merged.compiler.fusestatic = True
    fused = merged.compile()
    qpos = plain.qpos0 + np.cos(np.arange(plain.nq))
    before, after = (
        np.vstack([tree.link_inertia(model, data := tree.posed(model, qpos)), data.qfrc_bias])
        for model in (plain, fused)
    )
    same_order = all(plain.joint(joint).name == fused.joint(joint).name for joint in range(plain.njnt))
    spec.compiler.fusestatic = same_order and np.allclose(before, after, rtol=1e-6, atol=1e-9)
