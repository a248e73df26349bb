"""`Simulator`: copies of one robot, with every term of the model, stepped through the `Servo`.

The fit, the preview, training and the simulated robot all step through it, and nothing else uses `mujoco.batch`.
"""

import ctypes
from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Self

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, acting, gear, stacked
from pace.actuator.terms.imu import ACCEL, ANGULAR_ACCELERATION, GYRO
from pace.actuator.terms.load import base_load
from pace.core.arrays import Floats, Ints, Mask, sliced
from pace.dynamics import Dynamics, Simulation
from pace.robot import Robot, links
from pace.sim.actuators import Actuators, true_angle
from pace.sim.drives import as_fitted
from pace.sim.model import MountedModel, build
from pace.sim.mounts.clamped import Clamped
from pace.sim.mounts.moved import MOVED_DOFS
from pace.sim.transmission import Field, Transmission, motor_sharing, set_gears

HOLDING = 1e3  # times its mass, the armature of a base that is held; far more would stall the solver
_UPRIGHT = np.array([1.0, 0, 0, 0])
_DIVERGED = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{quantity}")) for quantity in ("QPOS", "QVEL", "QACC")]

# MuJoCo's profiler reads the clock dozens of times a step, which is a fifth of a suspended robot's. It cannot be
# turned off, so it gets a C function that returns a constant. `MjData.timer` then reads zero in this process.
if mujoco.get_mjcb_time() is None:
    mujoco.set_mjcb_time(ctypes.pythonapi.PyFloat_GetMin)


class Simulator:
    """A tick is `read`, and then `step`. Arrays of joints are `(robots, joints)`, and positions are encoder readings.

    `values` are `(robots, joints)`, and `edit` may change the robots' models further.
    """

    def __init__(
        self,
        mounted: MountedModel,
        values: Values,
        delay_position: DelayPosition,
        count: int,
        threads: int = 1,
        edit: Callable[[Field], None] = lambda _: None,
    ) -> None:
        for name in values:
            TERMS.find(name)
        self.mounted, self._values, joints = mounted, values, mounted.joints
        self._transmission = reduce(or_, set(Transmission.each_of(values, joints, mounted.shared_motors, count)))
        self._model = model = mounted.model_with(self._transmission)
        self._batch = batch = Batch(model, count, threads)
        drives = self._transmission.drive_dofs(model, joints)
        self._angles, self._dofs = sliced(model.jnt_qposadr[model.dof_jntid[drives]]), sliced(drives)
        zero, simulation = np.zeros((count, len(joints))), mounted.simulation
        self._gear = gear(values, zero.shape)
        self._on_link = self._gear.encoder_on_link if self._gear.encoder_on_link.any() else None
        sharing = motor_sharing(values, joints, mounted.shared_motors, count)
        self.limits = mounted.limits.tiled(count)
        self._actuators = actuators = Actuators(values, delay_position, self.limits, simulation, zero.shape, sharing)
        self.servo, self._is_pulled = actuators.servo, bool(actuators.pulling) and mounted.base_dofs <= MOVED_DOFS
        self._kp = self._kd = self.position = self.velocity = self._drive_velocity = self.implicit = zero
        self._failed = np.zeros(count, dtype=bool)
        self._edit_models()
        self._load_base()
        self._transmission.share_out(model, batch.expand, joints, values, sharing, actuators.lead * simulation.step)
        edit(batch.expand)
        batch.set_const()
        if self._transmission.rotors:
            self._set_gears()
        self._qpos, self._qvel, self.force = (batch.bind(name) for name in ("qpos", "qvel", "qfrc_applied"))
        self.qpos, self.qvel = self._qpos[:, : mounted.model.nq], self._qvel[:, : mounted.model.nv]  # without rotors
        self._set_damping()
        if mounted.base_dofs > MOVED_DOFS and mounted.model.ntendon:
            batch.bind("qacc")  # for `base_state`: MuJoCo hands back only what is bound before a step

    @classmethod
    def suspended(cls, robot: Robot, dynamics: Dynamics | None = None, num_envs: int = 1, threads: int = 1) -> Self:
        """Copies of the robot with its base clamped, at rest in its posture, with its gains set.

        The joints are `robot.driven`, and a step lasts `tick`. Without `dynamics` they have the model's own values.
        """
        robot, joints = as_fitted(robot, dynamics) if dynamics else robot, robot.driven
        simulation = dynamics.simulation if dynamics else Simulation.choose(1 / robot.excitation.rate, None)
        mounted = build(robot, Clamped(), joints, simulation)
        values, delay_position = mounted.values_of(dynamics)
        simulator = cls(mounted, stacked([values] * num_envs, len(joints)), delay_position, num_envs, threads)
        posture = np.tile(robot.column("posture", joints), (num_envs, 1))
        simulator.place(np.arange(num_envs), posture, 0 * posture)
        simulator.set_gains(robot.column("effective_kp", joints), robot.column("effective_kd", joints))
        return simulator

    @property
    def tick(self) -> float:
        """The seconds of one `step`."""
        return self.mounted.simulation.tick

    def _edit_models(self) -> None:
        mounted, values, field = self.mounted, self._values, self._batch.expand
        for name, term in TERMS.items():
            if term.model_field:
                field(term.model_field)[:, self._dofs] = values.get(name, term.neutral)
        field("dof_armature")[:, self._dofs] = self._actuators.armature
        field("dof_frictionloss")[:, self._dofs] = self._actuators.friction
        if self._actuators.step.ndim:
            field("opt.timestep")[:] = self._actuators.step[:, 0]
        for term, value in acting(values, "shape_gravity") if not mounted.base_dofs else ():
            field("opt.gravity")[:] = term.shape_gravity(value, field("opt.gravity"))
        if (added := links.change(mounted.links, values)) is None:
            return
        bodies, owner = np.unique(mounted.model.dof_bodyid[mounted.dof_index], return_inverse=True)
        summed = np.repeat(links.moments(links.of_bodies(mounted.model, bodies.tolist()))[None], len(added), axis=0)
        np.add.at(summed.swapaxes(0, 1), owner, added.swapaxes(0, 1))
        changed = links.from_moments(summed)
        field("body_mass")[:, bodies], field("body_ipos")[:, bodies] = changed.mass, changed.centre
        field("body_inertia")[:, bodies], field("body_iquat")[:, bodies] = links.principal(changed)

    def _load_base(self) -> None:
        if self.mounted.base_dofs > MOVED_DOFS and base_load(self._values)[0].any():
            model, field = self.mounted.model, self._batch.expand
            body, loaded = links.loaded_base(model, model.jnt_bodyid[0], self._values, self.mounted.base_origin)
            field("body_mass")[:, body], field("body_ipos")[:, body] = loaded.mass, loaded.centre
            field("body_inertia")[:, body], field("body_iquat")[:, body] = links.principal(loaded)

    def _set_gears(self) -> None:
        field = self._batch.expand
        link, rotor = (1 / field("dof_invweight0")[:, dofs] for dofs in (self.mounted.dof_index, self._dofs))
        set_gears(self._model, field, self.mounted.joints, self._gear, link)
        field("dof_invweight0")[:, self._dofs] = 1 / (link + rotor)  # friction creeps as it does on a rigid joint
        self._batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)  # only a reset opens the gears that have play

    def _set_damping(self) -> None:
        """What MuJoCo integrates implicitly beyond the joints' damping, each step cancels by a force."""
        field, actuators = self._batch.expand, self._actuators
        implicit = self.implicit + actuators.lead * actuators.damping
        if self._transmission.rotors:
            field("dof_armature")[:, self._dofs] = actuators.armature + actuators.step * implicit
            implicit = actuators.damping
        field("dof_damping")[:, self._dofs] = implicit
        self._cancelled = implicit - actuators.damping if (implicit != actuators.damping).any() else None

    def model(self, robot: int) -> mujoco.MjModel:
        """A copy of that robot's model, as its values have changed it."""
        return self._batch.get_model(robot)

    def data(self, name: str) -> Floats:
        """A live array of MjData, with a first axis of robots. One that MuJoCo derives is from before the last step."""
        return np.asarray(self._batch.bind(name))

    @property
    def mass(self) -> Floats:
        return np.asarray(self._batch.expand("body_mass").sum(axis=1))

    @property
    def diverged(self) -> Mask:
        """The robots on which MuJoCo has given up since they were placed."""
        return np.asarray(self._failed | self._batch.warning[:, _DIVERGED].any(axis=(1, 2)))

    def set_gains(self, kp: Floats, kd: Floats) -> None:
        self._kp, self._kd = kp, kd
        if not self.mounted.simulation.servo_rate:
            self.implicit = self._actuators.implicit_damping(kp, kd)
            self._set_damping()

    def move_base(self, motion: Floats) -> None:
        """For the next tick of a base that an IMU moves: see `pace.actuator.terms.imu`, and `pace.sim.mounts.moved`."""
        self._qpos[:, :4], self._qvel[:, :3] = _UPRIGHT, motion[:, GYRO]
        self.force[:, :3] = self._model.dof_armature[0] * motion[:, ANGULAR_ACCELERATION]
        np.negative(motion[:, ACCEL], out=self._batch.expand("opt.gravity"))

    def hold_base(self, held: bool) -> None:
        """A free base that is held keeps the velocity that it is given, whatever pushes it."""
        self._batch.expand("dof_armature")[:, :6] = HOLDING * self.mass[:, None] * held

    def place(self, robots: Ints, position: Floats, velocity: Floats) -> None:
        """Start these robots afresh, so that they read so. `robots` must be in rising order."""
        self._batch.reset(robots, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.position, self.servo.sensed = self.position.copy(), self.servo.sensed.copy()
        self.position[robots], self.servo.sensed[robots], self._failed[robots] = position, velocity, False
        position = true_angle({term.name: value[robots] for term, value in self._actuators.encoder}, position, velocity)
        self.qpos[robots], self.qvel[robots] = self.mounted.place(position, velocity)
        if self._transmission.rotors:
            self._wind_gears(robots, position, velocity)

    def _wind_gears(self, robots: Ints, position: Floats, velocity: Floats) -> None:
        """Each gear carries its link's weight."""
        weight, made = self.data("qfrc_bias"), self._gear
        self.forward(robots)
        load = weight[robots][:, self.mounted.dof_index]
        twist = made.compliance[robots] * load + made.play[robots] / 2 * np.sign(load)
        link = position - twist * ~made.encoder_on_link[robots]
        qpos, qvel = self._qpos[robots], self._qvel[robots]
        qpos[:, self.mounted.qpos_index], qpos[:, self._angles], qvel[:, self._dofs] = link, link + twist, velocity
        self._qpos[robots], self._qvel[robots] = qpos, qvel

    def slow_to(self, speed: float) -> None:
        """Between `read` and `step`."""
        for velocity in (self._qvel, self.velocity, self._drive_velocity):
            np.clip(velocity, -speed, speed, out=velocity)

    def base_state(self) -> Floats:
        """A free base's orientation, angular velocity and both accelerations, for `imu_readings`."""
        return np.concatenate([self.qpos[:, 3:7], self.qvel[:, 3:6], self.data("qacc")[:, :6]], axis=1)

    def forward(self, robots: Ints) -> None:
        """Bring what MuJoCo derives up to date, after a change of these robots' state."""
        self._guarded(self._batch.forward, robots)

    def read(self) -> tuple[Floats, Floats]:
        """What the encoders say, and the joints' true velocity."""
        angle = self._qpos[:, self._angles]
        self.velocity = self._drive_velocity = self._qvel[:, self._dofs].copy()
        if self._on_link is not None:
            angle = np.where(self._on_link, self._qpos[:, self.mounted.qpos_index], angle)
            self.velocity = np.where(self._on_link, self._qvel[:, self.mounted.dof_index], self.velocity)
        for term, value in self._actuators.encoder:
            angle = term.read(value, angle, self.position)
        self.position = angle if self._actuators.encoder else angle.copy()
        return self.position, self.velocity

    def step(self, target: Floats, target_velocity: Floats | None = None, effort: Floats | None = None) -> Floats:
        """One tick from the last `read`, toward a protected target. Returns the servo's torque."""
        simulation, velocity = self.mounted.simulation, self._drive_velocity
        torque = self.servo.torque(target, self.position, self.velocity, self._kp, self._kd, target_velocity, effort)
        self.force[:, self._dofs] = torque if self._cancelled is None else torque + self._cancelled * velocity
        if self._is_pulled:
            self.force[:, self._dofs] += self._actuators.pull(self._qpos[:, self._angles])
        if self._actuators.rubbing:
            self._batch.expand("dof_frictionloss")[:, self._dofs] = self._actuators.friction_loss(torque, velocity)
        self._guarded(self._batch.step, None, simulation.substeps)
        return torque

    def _guarded(self, call: Callable[..., None], *arguments: object) -> None:
        try:
            call(*arguments)
        except SimulationError as error:  # the other robots have gone on
            self._failed[error.ids] = True

    def get_state(self) -> dict[str, Floats]:
        """All that the next ticks depend on. The keys are part of the checkpoint's format."""
        physics = {name: self.data(name).copy() for name in ("qpos", "qvel", "qacc_warmstart")}
        return physics | {"reading": self.position} | self.servo.get_state()

    def set_state(self, state: dict[str, Floats]) -> None:
        for name in ("qpos", "qvel", "qacc_warmstart"):
            self.data(name)[:] = state[name]
        self.position = state["reading"]
        self.servo.set_state(state)
