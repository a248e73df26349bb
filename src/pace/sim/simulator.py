"""`Simulator`: copies of one robot, with every term of the model, stepped through the `Servo`.

The fit, the preview, training and the simulated robot all step through it, and nothing else uses `mujoco.batch`.
"""

import ctypes
from collections.abc import Callable

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from pace.arrays import Floats, Ints, Mask, sliced
from pace.control import Servo, implicit_damping
from pace.dynamics import DelayPosition
from pace.robot import links
from pace.sim.model import MountedModel
from pace.terms import TERMS, Values, acting

Field = Callable[[str], Floats]  # a model's array by its name, with a first axis of robots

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
        self.mounted, self._values = mounted, values
        self._batch = batch = Batch(mounted.model, count, threads)
        self._angles, self.dofs = sliced(mounted.qpos_index), sliced(mounted.dof_index)
        zero = np.zeros((count, len(mounted.joints)))
        self._damping, self._friction = values.get("damping", zero), values.get("friction", zero)
        self._encoder, self._rubbing = acting(values, "read"), acting(values, "added_friction")
        self.limits = mounted.limits.tiled(count)
        self.servo = Servo(values, delay_position, self.limits, mounted.simulation.tick, zero.shape)
        self._gain = np.abs(self.servo.shape(zero + 1) - self.servo.shape(zero))
        self._kp = self._kd = self.position = self.velocity = self.implicit = zero
        self._failed = np.zeros(count, dtype=bool)
        self._edit_models()
        edit(batch.expand)
        batch.set_const()
        self.qpos, self.qvel, self.force = (batch.bind(name) for name in ("qpos", "qvel", "qfrc_applied"))

    def _edit_models(self) -> None:
        mounted, values, field = self.mounted, self._values, self._batch.expand
        for name, term in TERMS.items():
            if term.model_field:
                field(term.model_field)[:, self.dofs] = values.get(name, term.neutral)
        for term, value in acting(values, "shape_gravity") if mounted.is_suspended else ():
            field("opt.gravity")[:] = term.shape_gravity(value, field("opt.gravity"))
        if (added := links.change(mounted.links, values)) is None:
            return
        bodies, owner = np.unique(mounted.model.dof_bodyid[mounted.dof_index], return_inverse=True)
        summed = np.repeat(links.moments(links.of_bodies(mounted.model, bodies.tolist()))[None], len(added), axis=0)
        np.add.at(summed.swapaxes(0, 1), owner, added.swapaxes(0, 1))
        changed = links.from_moments(summed)
        field("body_mass")[:, bodies], field("body_ipos")[:, bodies] = changed.mass, changed.centre
        field("body_inertia")[:, bodies], field("body_iquat")[:, bodies] = links.principal(changed)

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
        """Part of the PD law goes to MuJoCo's implicit damping, unless the law ran at a stated rate."""
        self._kp, self._kd, simulation = kp, kd, self.mounted.simulation
        if not simulation.servo_rate:
            self.implicit = self._gain * implicit_damping(kp, self.servo.true_kd(kd), simulation.step)
            self._batch.expand("dof_damping")[:, self.dofs] = self._damping + self.implicit

    def place(self, robots: Ints, position: Floats, velocity: Floats) -> None:
        """Start these robots afresh, so that they read so. `robots` must be in rising order."""
        self._batch.reset(robots, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.position, self.servo.sensed = self.position.copy(), self.servo.sensed.copy()
        self.position[robots], self.servo.sensed[robots], self._failed[robots] = position, velocity, False
        for term, value in reversed(self._encoder):
            position = term.unread(value[robots], position, velocity)
        self.qpos[robots], self.qvel[robots] = self.mounted.place(position, velocity)

    def forward(self, robots: Ints) -> None:
        """Bring what MuJoCo derives up to date, after a change of these robots' state."""
        self._guarded(self._batch.forward, robots)

    def read(self) -> tuple[Floats, Floats]:
        """What the encoders say, and the joints' true velocity."""
        angle = self.qpos[:, self._angles]
        for term, value in self._encoder:
            angle = term.read(value, angle, self.position)
        self.position, self.velocity = angle if self._encoder else angle.copy(), self.qvel[:, self.dofs].copy()
        return self.position, self.velocity

    def step(self, target: Floats, target_velocity: Floats | None = None, effort: Floats | None = None) -> Floats:
        """One tick from the last `read`, toward a protected target. Returns the servo's torque."""
        simulation, velocity = self.mounted.simulation, self.velocity
        torque = self.servo.torque(target, self.position, velocity, self._kp, self._kd, target_velocity, effort)
        self.force[:, self.dofs] = torque if simulation.servo_rate else torque + self.implicit * velocity
        if self._rubbing:
            added = sum(term.added_friction(self._values, torque, velocity) for term, _ in self._rubbing)
            self._batch.expand("dof_frictionloss")[:, self.dofs] = self._friction + added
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
