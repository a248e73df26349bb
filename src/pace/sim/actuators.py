"""`Actuators`: what the terms make of a batch of driven joints, apart from their links and gears."""

import numpy as np

from pace.actuator.servo import DelayPosition, Limits, Servo
from pace.actuator.terms import Values, acting, clock_rate
from pace.core.arrays import Floats
from pace.dynamics import Simulation
from pace.sim.transmission import ON_MOTORS


class Actuators:
    """`Simulator` hands these to MuJoCo, and `pace.sim.sensitivity` differentiates them.

    `values` broadcast to `shape`, whose last axis is of joints. `sharing` is the share that lies on shared motors.
    """

    def __init__(
        self,
        values: Values,
        delay_position: DelayPosition,
        limits: Limits,
        simulation: Simulation,
        shape: tuple[int, ...],
        sharing: Floats | float = 0.0,
    ) -> None:
        self._values, self._is_fast, zero = values, not simulation.servo_rate, np.zeros(shape)
        self.clock = clock_rate(values)
        self.step = simulation.step * self.clock
        self.servo = Servo(values, delay_position, limits, simulation.tick * self.clock, shape, simulation.is_midpoint)
        self.armature, self.damping, self.friction = ((1 - sharing) * values.get(name, zero) for name in ON_MOTORS)
        self.lead = 0.5 if simulation.is_midpoint else 1.0  # steps by which damping looks ahead
        self.strength = np.abs(self.servo.shape(np.ones(())) - self.servo.shape(np.zeros(())))
        self.encoder, self.rubbing, self.pulling = (
            acting(values, method) for method in ("read", "added_friction", "pull")
        )

    def implicit_damping(self, kp: Floats, kd: Floats) -> Floats:
        """The part of the PD law that goes to MuJoCo's implicit damping: none, if the law ran at a stated rate."""
        return self.strength * self.servo.implicit_damping(kp, kd) * self._is_fast

    def friction_loss(self, torque: Floats, velocity: Floats) -> Floats:
        return self.friction + sum(term.added_friction(self._values, torque, velocity) for term, _ in self.rubbing)

    def pull(self, angle: Floats) -> Floats:
        """The rig's torque on each joint."""
        return np.asarray(sum(term.pull(value, angle) for term, value in self.pulling))


def true_angle(values: Values, reading: Floats, velocity: Floats) -> Floats:
    """The angle behind an encoder's reading."""
    for term, value in reversed(acting(values, "read")):
        reading = term.unread(value, reading, velocity)
    return reading
