"""What a term of the model is, and where it may act."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pace.core.arrays import Floats, Mask

# Term name to `(..., joints)`. A term that is left out is neutral.
Values = dict[str, Floats]
Tick = Floats | float  # s between two evaluations of the PD law; robots whose clocks differ have one each


@dataclass(frozen=True)
class JointScale:
    """How big each joint is, so that bounds and priors follow the robot. All `(joints,)`."""

    inertia: Floats  # of the links alone, kg m²
    kp: Floats
    kd: Floats
    kd_varies: Mask  # within the fitted data
    torque: Floats  # the most that the drive would be asked for, N m
    unit_scale: Floats  # what stands in for one radian: 1 on a hinge, 0.1 m on a slide
    reach: Floats  # how far the link's mass spreads from its frame, m
    idle_fade: Floats  # a `torque_fade` up to this would have cut none of the recorded torques
    angle: Floats  # the largest recorded, in size
    speed: Floats  # the top one recorded
    target_speed: Floats
    demand: Floats  # the most that the drive was asked for, over its effort limit
    open_limit: Mask  # where that limit is only a first guess
    pair: Floats  # from 1 on, the number of a pair of joints that may share motors though nothing says so; else 0

    def steady_armature(self, tick: float) -> Floats:
        """With this much, a PD law that runs once a tick cannot chatter."""
        return self.kd * tick + self.kp * tick**2 / 2

    def full(self, value: float) -> Floats:
        return np.full_like(self.kp, value)


@dataclass(frozen=True)
class LinkInertia:
    """What each joint moves, with all that is fixed to it. Arrays are `(..., joints, ...)`, in the link's frame."""

    mass: Floats
    centre: Floats
    inertia: Floats  # about the centre


@dataclass(frozen=True)
class Gear:
    """What lies between each rotor and its link. Arrays are `(..., joints)`."""

    play: Floats  # from one stop to the other, rad
    compliance: Floats  # rad / (N m)
    damping_time: Floats  # the spring's damping over its stiffness, s
    encoder_on_link: Mask


class Term:
    """One named quantity of the model, with a value on each joint or one for the robot.

    It acts by overriding one of the methods from `read` on, which every simulation calls.
    """

    name: ClassVar[str]
    family: ClassVar[str] = ""  # the name under which several terms are chosen together
    unit: ClassVar[str]
    slide_unit: ClassVar[str]
    neutral: ClassVar[float] = 0.0  # the value at which the term does nothing
    least: ClassVar[float] = -np.inf  # below this the value has no physical meaning
    most: ClassVar[float] = np.inf  # nor above this
    min_usual: ClassVar[float] = 0.0  # a robot that has it at all has at least this much
    shared: ClassVar[bool] = False  # one value for all joints
    optional: ClassVar[bool] = False  # `auto` may leave it out
    usual: ClassVar[bool] = False  # `auto` tries every combination of these, and adds the others one at a time
    rare: ClassVar[bool] = (
        False  # few robots or rigs have it, and it could imitate much, so `auto` asks for more evidence
    )
    is_torque: ClassVar[bool] = False  # the joint feels a torque in proportion to the value
    scales_torque: ClassVar[bool] = False  # the drive's torque is in proportion to the value
    lags_velocity: ClassVar[bool] = False  # the value is the time by which the sensed velocity trails the true one
    lags_target: ClassVar[bool] = False  # the value is a time by which the target trails, beyond the delay
    lags_torque: ClassVar[bool] = False  # the value is a time by which the torque trails, beyond the delay
    hides_state: ClassVar[bool] = False  # the readings no longer give the whole state, so its slopes take replays
    motor_spread: ClassVar[float] = 0.0  # the share by which it differs between drives of one make, if it is theirs
    screened_at_once: ClassVar[bool] = False  # it shows mostly on its own joint, so one replay tries it on all
    refines: ClassVar[str] = ""  # the shared term to which it adds, joint by joint
    lookalike: ClassVar[str] = ""  # the family that makes the same motion in the air, with the reciprocal value
    same_as: ClassVar[str] = ""  # the term that acts just as it does, and so takes it up
    switches: ClassVar[bool] = False  # its effect comes in jerks, so that only a large step shows its slope
    of_a_servo: ClassVar[bool] = False  # `auto` has it only where the gains are a firmware's: see `pace.fit.servos`
    of_the_link: ClassVar[bool] = False  # it corrects the link, and so is the same on identical links
    of_the_base: ClassVar[bool] = False  # it loads the base, and so acts only where that is free
    of_the_stand: ClassVar[bool] = False  # it describes the rig, and is neither trained on nor exported
    of_the_log: ClassVar[bool] = False  # it describes the logger, and acts only in replays of its recordings
    of_the_imu: ClassVar[bool] = False  # it corrects the IMU, and exists only where that moves the base
    model_field: ClassVar[str | None] = None  # the MuJoCo model array that the value replaces

    def applies(self, moved: Sequence[bool]) -> bool:
        """Whether it acts in any recording, given which ones have a base that an IMU moves."""
        if self.of_the_base:  # a replay prescribes the base's motion, whatever its mass
            return False
        return any(moved) if self.of_the_imu else not (self.overrides("shape_gravity") and all(moved))

    def overrides(self, *methods: str) -> bool:
        """Whether it acts through any of these methods."""
        return any(getattr(type(self), method) is not getattr(Term, method) for method in methods)

    @property
    def is_lag(self) -> bool:
        """To first order, other terms imitate a lag. What tells it from them grows with its square."""
        return self.lags_velocity or self.lags_target or self.lags_torque

    @property
    def may_go_unnoticed(self) -> bool:
        """Whether a robot may have so little of it that other terms could stand in for it."""
        is_gradual = self.is_lag or not self.overrides("probe_value")
        return is_gradual and not self.hides_state and not self.min_usual

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def prior_range(self, scale: JointScale) -> Floats:
        """The prior: how far from `neutral` a real robot's value can be expected to lie."""
        return self.bounds(scale)[1] - self.neutral

    def unnoticed_range(self, scale: JointScale) -> Floats:
        """How far from `neutral` it may lie, 19 times in 20, on a robot whose data does not call for it."""
        return 0.6 * self.prior_range(scale)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        """The widest ± that still tells the user something."""
        return self.prior_range(scale)

    def probe_value(self, scale: JointScale) -> Floats | None:
        """A value to try it at, for a term whose slope at `neutral` says nothing about it."""
        return None

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        """The value that has this share of the effect of `probe_value`."""
        return np.asarray((np.sqrt(share) if self.is_lag else share) * np.asarray(self.probe_value(scale)))

    def substitute(self, values: Values, kd: Floats) -> Values:
        """Other terms' values that come nearest to it, for an export that lacks it. `kd` is the one that acts."""
        return {}

    def mirrored(self, axes: Floats) -> Floats:
        """Its sign on links whose frames mirror each other, with −1 in `(links, 3)` along each mirrored axis."""
        return np.ones(len(axes))

    def memory(self, value: Floats) -> Floats:
        """For how long, in s, the drive's past inputs bear on its torque through this term."""
        return 0 * value

    def read(self, value: Floats, angle: Floats, last: Floats) -> Floats:
        """What the encoder says of `angle`, when it last said `last`."""
        return angle

    def unread(self, value: Floats, reading: Floats, velocity: Floats) -> Floats:
        """The angle behind a reading: the reverse of `read`."""
        return reading

    def sense_velocity(self, value: Floats, velocity: Floats, last: Floats, tick: Tick) -> Floats:
        """What the drive takes the velocity to be, when a tick ago it took it to be `last`."""
        return velocity

    def shape_target(self, value: Floats, target: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
        """What the PD law gets for `target`, when a tick ago it got `last` for the target `before`."""
        return target

    def target_speed(self, value: Floats, distance: Floats, speed: Floats, tick: Tick) -> Floats:
        """That of the drive's own target, when it lies `distance` short of the given one and a tick ago had `speed`."""
        return np.asarray(distance / tick)

    def lead_target(self, value: Floats, target: Floats, speed: Floats) -> Floats:
        """What the PD law gets for the drive's own target, which moves at `speed`."""
        return target

    def held_target(self, value: Floats, shaped: Floats, last: Floats, tick: Tick) -> Floats:
        """The mean over a tick in which a fast drive takes its target from `last` to `shaped`."""
        return shaped

    def shape_kd(self, value: Floats, kd: Floats) -> Floats:
        return kd

    def shape_no_load_speed(self, value: Floats, speed: Floats) -> Floats:
        return speed

    def shape_effort(self, value: Floats, effort: Floats) -> Floats:
        return effort

    def shape_clock(self, value: Floats, rate: Floats) -> Floats:
        """The true seconds in one second of the recording's clock."""
        return rate

    def lag_torque(self, value: Floats, torque: Floats, before: Floats, last: Floats, tick: Tick) -> Floats:
        """What the drive gives of `torque`, when a tick ago it gave `last` of the torque `before`."""
        return torque

    def shape_torque(self, value: Floats, torque: Floats) -> Floats:
        """What reaches the joint when the drive means to give `torque`."""
        return torque

    def pull(self, value: Floats, angle: Floats) -> Floats:
        """The torque with which the rig pulls on a joint at this angle."""
        return np.zeros(())

    def added_friction(self, values: Values, torque: Floats, velocity: Floats) -> Floats:
        return np.zeros(())

    def shape_gear(self, value: Floats, gear: Gear) -> Gear:
        return gear

    def shape_link(self, value: Floats, link: LinkInertia) -> LinkInertia:
        return link

    def shape_gravity(self, value: Floats, gravity: Floats) -> Floats:
        """Of a suspended robot, as `(..., 3)`."""
        return gravity
