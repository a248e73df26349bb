"""`Robot`: a rigid-body model, and what is known about its drives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from pace.actuator.servo import SLIDE_SCALE, Limits
from pace.core.arrays import Floats
from pace.dynamics import GainUnits, SharedMotors
from pace.errors import InputError, Notice, suggestion
from pace.robot.model import tree
from pace.robot.model.open import ModelFile
from pace.robot.settings import Excitation, MountKind, RobotSettings, Rope, Ros


@dataclass(frozen=True)
class Joint:
    """A hinge or slide. Positions are encoder readings; a limit that does not exist is infinite."""

    name: str
    sliding: bool
    passive: bool  # it has no drive: a mimic joint, part of a closed loop, or a spring
    lower: float
    upper: float
    effort_limit: float
    velocity_limit: float
    posture: float  # the stance, and where the joint is held when not recorded
    kp: float | None  # the real drive's gains, where the user stated them, in the robot's `gain_units`
    kd: float | None
    effective_kp: float = 0.0  # gains to simulate with: the stated ones, or a guess that holds the model up
    effective_kd: float = 0.0
    amplitude: float = 0.0  # of the excitation; its sign is the direction
    centre: float | None = None  # of the excitation, where that is not the posture
    swing_is_guessed: bool = field(default=False, compare=False)  # neither of those two is stated
    # Where its posture is a stance that PACE solved for: the model's own, in which a recording that lacks it holds it.
    unsolved_posture: float | None = field(default=None, compare=False)
    load: float = 0.0  # the size of gravity's torque in the posture
    mirror: str | None = None  # the twin on the other side
    no_load_speed: float = np.inf
    stall_torque: float = np.inf
    copper_loss: float | None = None  # W / (N m)², where the user stated it

    @property
    def unit_scale(self) -> float:
        """The distance that stands in for one radian on this joint."""
        return SLIDE_SCALE if self.sliding else 1.0


@dataclass(frozen=True, eq=False)
class Robot:
    """Make one with `load_robot`."""

    name: str
    joints: tuple[Joint, ...]
    spec: mujoco.MjSpec  # repaired, with a fixed base; copy it before editing
    model: mujoco.MjModel  # `spec`, compiled
    files: tuple[Path, ...]  # every file it was read from
    model_sha256: str
    made_from: tuple[ModelFile, RobotSettings]
    feet: tuple[str, ...]
    base_rpy: tuple[float, float, float]
    protection_band: float
    excitation: Excitation
    ros: Ros
    policy_latency: float  # s from sensor through policy to controller
    regeneration: float  # the share of braking power that returns to the battery
    servo_rate: float | None
    firmware: str
    notices: tuple[Notice, ...]  # each repair made to the model
    xacro_arguments: Mapping[str, str] = field(default_factory=dict)
    shared_motors: tuple[SharedMotors, ...] = ()
    mount: MountKind = "clamped"
    ropes: tuple[Rope, ...] = ()  # those that are stated
    payload: Mapping[str, float] = field(default_factory=dict)  # see `links.loaded`
    gain_units: GainUnits | None = None  # with none they are in SI, unless an argument or a fit says otherwise
    source: str = ""  # what `load_robot` was given, from the folder in which it was called

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    @property
    def driven(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints if not joint.passive)

    @property
    def base(self) -> int:
        """The id of the root link, which carries the limbs."""
        return int(self.model.body_rootid[self.model.joint(self.driven[0]).bodyid[0]])

    @cached_property
    def hip_centre(self) -> Floats:
        """Midway between the joints at which its legs begin, in the base's frame; with no feet, its origin.

        On the ground, the base's place, height and velocity are this point's. A model may put its origin anywhere.
        """
        model, data = self.model, tree.posed(self.model, self.model.qpos0)
        tops = {leg.joints[0] for leg in self.made_from[0].legs}
        chains = [tree.chain(model, model.body(foot).id) for foot in self.feet]
        hips, base = [min(chain & tops or chain) for chain in chains if chain], data.body(self.base)
        centre_w = data.xanchor[hips].mean(axis=0) if hips else base.xpos
        return np.asarray(((centre_w - base.xpos) @ base.xmat.reshape(3, 3)).round(12))

    @property
    def needs_balancing(self) -> bool:
        """On fewer than three feet it stands only while a policy balances it, or a harness holds it."""
        return len(self.feet) < 3

    def hip_centre_w(self, data: mujoco.MjData) -> Floats:
        """In the world of `model`."""
        return np.asarray(data.xpos[self.base] + data.xmat[self.base].reshape(3, 3) @ self.hip_centre)

    @property
    def posture(self) -> Floats:
        """As the model's `qpos`."""
        qpos = self.model.qpos0.copy()
        qpos[[self.model.joint(joint.name).qposadr[0] for joint in self.joints]] = [
            joint.posture for joint in self.joints
        ]
        return np.asarray(qpos)

    @property
    def unsolved_posture(self) -> dict[str, float]:
        return {joint.name: joint.unsolved_posture for joint in self.joints if joint.unsolved_posture is not None}

    def joint(self, name: str) -> Joint:
        for joint in self.joints:
            if joint.name == name:
                return joint
        raise InputError(f"joint '{name}' is not in the model; {suggestion(name, self.joint_names)}")

    def leftward(self, name: str) -> float:
        """How far the joint sits to the left of the mean place of all joints, in m."""
        data = tree.posed(self.model, self.model.qpos0)
        return round(float(data.joint(name).xanchor[1] - data.xanchor[:, 1].mean()), 9)

    def column(self, attribute: str, joints: Sequence[str]) -> Floats:
        """One attribute of the named joints, with NaN where it is not stated."""
        return np.array([getattr(self.joint(name), attribute) for name in joints], dtype=float)

    def limits(self, joints: Sequence[str]) -> Limits:
        effort = self.column("effort_limit", joints)
        stall = self.column("stall_torque", joints)
        return Limits(
            lower=self.column("lower", joints),
            upper=self.column("upper", joints),
            band=self.protection_band * self.column("unit_scale", joints),
            effort=effort,
            no_load_speed=self.column("no_load_speed", joints),
            stall_torque=np.where(np.isfinite(stall), stall, effort),
        )
