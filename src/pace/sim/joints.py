"""`Joints`: the driven joints of a batch of simulations, with every term of the model. All simulations use it."""

from collections.abc import Callable

import numpy as np

from pace.arrays import Floats, Ints, sliced
from pace.control import Limits, Servo, implicit_damping
from pace.dynamics import DelayPosition
from pace.robot import links
from pace.sim.rig import Rig
from pace.terms import TERMS, Values, acting


class Joints:
    """`values` are `(rows, joints)`. `field` gives a model's array by name, with a first axis of rows.

    It writes to those arrays, so call `mj_setConst` afterward.
    """

    def __init__(
        self,
        rig: Rig,
        values: Values,
        delay_position: DelayPosition,
        field: Callable[[str], Floats],
        limits: Limits | None = None,
    ) -> None:
        self._simulation, self._values, self._field = rig.simulation, values, field
        self._angles, self.dofs = sliced(rig.qpos_index), sliced(rig.dof_index)
        for name, term in TERMS.items():
            if term.model_field:
                field(term.model_field)[:, self.dofs] = values.get(name, term.neutral)
        zero = np.zeros_like(field("dof_damping")[:, self.dofs])
        self._damping, self._friction = values.get("damping", zero), values.get("friction", zero)
        self._encoder, self._rubbing = acting(values, "read"), acting(values, "added_friction")
        self.servo = Servo(values, delay_position, limits or rig.limits, rig.simulation.tick, zero.shape)
        self._gain = np.abs(self.servo.shape(zero + 1) - self.servo.shape(zero))
        self.reading, self.implicit = zero.copy(), zero.copy()
        self._change_links(rig)
        for term, value in acting(values, "shape_gravity") if rig.is_suspended else ():
            field("gravity")[:] = term.shape_gravity(value, field("gravity"))

    def _change_links(self, rig: Rig) -> None:
        if (added := links.change(rig.links, self._values)) is None:
            return
        bodies, owner = np.unique(rig.model.dof_bodyid[rig.dof_index], return_inverse=True)
        summed = np.repeat(links.moments(links.of_bodies(rig.model, bodies.tolist()))[None], len(added), axis=0)
        np.add.at(summed.swapaxes(0, 1), owner, added.swapaxes(0, 1))
        changed = links.from_moments(summed)
        self._field("body_mass")[:, bodies], self._field("body_ipos")[:, bodies] = changed.mass, changed.centre
        self._field("body_inertia")[:, bodies], self._field("body_iquat")[:, bodies] = links.principal(changed)

    def place(self, rows: Ints | slice, reading: Floats, velocity: Floats) -> Floats:
        """Start these rows afresh. Returns the true angles at which they read so."""
        self.reading[rows], self.servo.sensed[rows] = reading, velocity
        for term, value in reversed(self._encoder):
            reading = term.unread(value[rows], reading, velocity)
        return reading

    def read(self, qpos: Floats) -> Floats:
        angle = qpos[:, self._angles]
        for term, value in self._encoder:
            angle = term.read(value, angle, self.reading)
        self.reading = angle if self._encoder else angle.copy()
        return self.reading

    def integrate_implicitly(self, kp: Floats, kd: Floats) -> None:
        """Hand part of the PD law to MuJoCo's implicit damping, unless the law ran at a stated rate."""
        if not self._simulation.servo_rate:
            self.implicit = self._gain * implicit_damping(kp, self.servo.true_kd(kd), self._simulation.step)
            self._field("dof_damping")[:, self.dofs] = self._damping + self.implicit

    def apply(self, torque: Floats, velocity: Floats, force: Floats) -> None:
        """Put the servo's torque into `qfrc_applied`, for the next tick."""
        force[:, self.dofs] = torque if self._simulation.servo_rate else torque + self.implicit * velocity
        if self._rubbing:
            added = sum(term.added_friction(self._values, torque, velocity) for term, _ in self._rubbing)
            self._field("dof_frictionloss")[:, self.dofs] = self._friction + added
