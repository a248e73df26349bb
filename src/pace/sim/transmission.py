"""What lies between the motors and the links in MuJoCo: rotors of their own, and motors that joints share.

Both are added after all else in the model, so that the links keep their places in `qpos` and `qvel`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import mujoco
import numpy as np

from pace.actuator.terms import Gear, Values, gear
from pace.actuator.terms.transmission import MotorSharing
from pace.core.arrays import Floats, Ints
from pace.dynamics import SharedMotors
from pace.robot.model.defaults import plain_defaults

Field = Callable[[str], Floats]  # a model's array by its name, with a first axis of robots

ON_MOTORS = ("armature", "damping", "friction")
RIGID = 1000.0  # a gear with no spring holds as if it had this many times the inertia that it acts on
IMPACT_STEPS = 4.0  # the damping time of such a gear, in steps: an impact then ends with no bounce
_IMPEDANCE = 0.5  # at which a constraint's softness equals the inverse weight that MuJoCo holds for it


def motor_sharing(values: Values, joints: Sequence[str], groups: Sequence[SharedMotors], count: int) -> Floats:
    """The share of each joint's values that lies on its shared motor, as `(count, joints)`."""
    stated = np.isin(joints, [name for group in groups if not group.guessed for name in group.joints])
    grouped = np.isin(joints, [name for group in groups for name in group.joints])
    return np.maximum(values.get(MotorSharing.name, np.zeros((count, 1))) * grouped, stated)


def felt_alone(values: Values, joints: Sequence[str], groups: Sequence[SharedMotors]) -> Values | None:
    """The values that each joint feels when it alone moves, for a model with no shared motors. None if it has none."""
    sharing = motor_sharing(values, joints, groups, 1).ravel()
    if not sharing.any():
        return None
    felt = {name: value.copy() for name, value in values.items() if name != MotorSharing.name}
    for group, name in product(groups, set(ON_MOTORS) & set(values)):
        columns, ratios = (
            [joints.index(joint) for joint in group.joints],
            np.abs(group.motors) ** (1 + (name != "friction")),
        )
        on_motors = (sharing * values[name])[columns]
        felt[name][columns] += on_motors / ratios.sum(axis=0) @ ratios - on_motors
    return felt


@dataclass(frozen=True)
class Transmission:
    """With neither of these, a rotor is a part of its joint."""

    rotors: bool = False
    shared_motors: tuple[SharedMotors, ...] = ()

    @classmethod
    def each_of(cls, values: Values, joints: Sequence[str], groups: Sequence[SharedMotors], count: int) -> list[Self]:
        """The simplest that each robot's values need."""
        made, sharing = gear(values, (count, len(joints))), motor_sharing(values, joints, groups, count)
        geared, shares = (amount.sum(axis=1) > 0 for amount in (made.play + made.compliance, sharing))
        return [
            cls(rotors, tuple(groups) if its else ())
            for rotors, its in zip(geared.tolist(), shares.tolist(), strict=True)
        ]

    def __or__(self, other: Self) -> "Transmission":
        return Transmission(self.rotors or other.rotors, self.shared_motors or other.shared_motors)

    def drive(self, joint: str) -> str:
        """The name of the model's joint on which the motor's torque acts."""
        return f"pace rotor {joint}" if self.rotors else joint

    def add_to(self, spec: mujoco.MjSpec, joints: Sequence[str]) -> None:
        # MuJoCo's mass matrix has no room for an armature between two bodies, unless one carries the other.
        chains = [group.joints for group in self.shared_motors]
        chains += [(name,) for name in joints if not any(name in chain for chain in chains)]
        for chain in chains if self.rotors else ():
            body = spec.worldbody
            for name in chain:
                body = body.add_body(explicitinertial=True, mass=1e-9, inertia=[1e-9] * 3, ipos=[0, 0, 0], simple=False)
                body.add_joint(plain_defaults(spec), name=self.drive(name))
        for name in joints if self.rotors else ():
            _add_tendon(spec, f"pace gear {name}", {name: 1, self.drive(name): -1}, limited=True)
            spec.add_equality(
                plain_defaults(spec), name=f"pace gear {name}", name1=f"pace gear {name}", type=mujoco.mjtEq.mjEQ_TENDON
            )
        for group in self.shared_motors:
            for name, ratios in zip(group.joints, group.motors, strict=True):
                _add_tendon(spec, f"pace motor {name}", dict(zip(map(self.drive, group.joints), ratios, strict=True)))

    def configure(self, model: mujoco.MjModel, joints: Sequence[str], solref: Floats, solimp: Floats) -> None:
        """`solref` and `solimp` are those of friction."""
        drives, motors = self.drive_dofs(model, joints), self.motor_tendons(model)
        model.dof_solref[drives], model.dof_solimp[drives] = solref, solimp
        model.tendon_solref_fri[motors], model.tendon_solimp_fri[motors] = solref, solimp
        if self.rotors:
            # The constraint solver does not see implicit damping, and a gear would chatter. As armature it does.
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
            model.dof_armature += model.opt.timestep * model.dof_damping
            links = [model.joint(name).dofadr[0] for name in joints]
            model.dof_armature[links] = model.dof_damping[links] = model.dof_frictionloss[links] = 0

    def drive_dofs(self, model: mujoco.MjModel, joints: Sequence[str]) -> Ints:
        return np.array([model.joint(self.drive(name)).dofadr[0] for name in joints])

    def motor_tendons(self, model: mujoco.MjModel) -> list[int]:
        return [model.tendon(f"pace motor {name}").id for group in self.shared_motors for name in group.joints]

    def share_out(
        self, model: mujoco.MjModel, field: Field, joints: Sequence[str], values: Values, sharing: Floats, lead: float
    ) -> None:
        """Give the shared motors their part of the values. Their damping goes by the velocity `lead` seconds on.

        A joint's value is what it would feel when it moves alone, were all of its motors like its own.
        """
        if not self.shared_motors:
            return
        columns = [joints.index(name) for group in self.shared_motors for name in group.joints]
        ratios = np.concatenate([np.abs(group.motors).sum(axis=0) for group in self.shared_motors])
        squares = np.concatenate([np.square(group.motors).sum(axis=0) for group in self.shared_motors])
        armature, damping, friction = ((sharing * values.get(name, 0.0))[:, columns] for name in ON_MOTORS)
        motors = self.motor_tendons(model)
        field("tendon_armature")[:, motors] = (armature + lead * damping) / squares
        field("tendon_damping")[:, motors] = damping / squares
        field("tendon_frictionloss")[:, motors] = friction / ratios


def set_gears(model: mujoco.MjModel, field: Field, joints: Sequence[str], made: Gear, inertia: Floats) -> None:
    """Call once MuJoCo's constants are set. `inertia` is the links'.

    A gear is a soft constraint: an equality, or where there is play a pair of stops. Its force is that of a spring, a
    damper and just enough inertia to keep the two stable at any stiffness.
    """
    step, tendons = model.opt.timestep, _gear_tendons(model, joints)
    equalities = [model.equality(f"pace gear {name}").id for name in joints]
    own = IMPACT_STEPS * step**2 / (RIGID * inertia)
    compliance = made.compliance + own
    damping_time = (made.compliance * made.damping_time + own * IMPACT_STEPS * step) / compliance
    steadying = step**2 / 3 + 0.9 * damping_time * step  # the inertia over the stiffness
    solref = -_IMPEDANCE * np.stack([1 / steadying, damping_time / steadying], axis=-1)
    field("tendon_invweight0")[:, tendons], field("tendon_length0")[:, tendons] = compliance / steadying, 0
    field("tendon_solref_lim")[:, tendons] = field("eq_solref")[:, equalities] = solref
    field("tendon_solimp_lim")[:, tendons, :2] = field("eq_solimp")[:, equalities, :2] = _IMPEDANCE
    reach = np.where(made.play > 0, made.play / 2, np.inf)
    field("tendon_range")[:, tendons] = np.stack([-reach, reach], axis=-1)
    field("eq_active0")[:, equalities] = made.play == 0


def _gear_tendons(model: mujoco.MjModel, joints: Sequence[str]) -> list[int]:
    return [model.tendon(f"pace gear {name}").id for name in joints]


def _add_tendon(spec: mujoco.MjSpec, name: str, ratios: dict[str, float], limited: bool = False) -> None:
    tendon = spec.add_tendon(plain_defaults(spec), name=name, range=[-1, 1], limited=int(limited))
    for joint, ratio in ratios.items():
        tendon.wrap_joint(joint, ratio)
