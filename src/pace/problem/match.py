"""Matches recordings to a robot: names their columns, and settles gains and limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pace.actuator.servo import Limits
from pace.actuator.terms import Values, stacked
from pace.actuator.terms.imu import base_motion
from pace.core.arrays import Floats, Ints, Mask, smoothed
from pace.dynamics import Corrections, Dynamics, GainUnits, Simulation
from pace.errors import InputError, Notice, listing, suggestion
from pace.problem.corrections import checked, corrected, corrections_notices
from pace.problem.feed_forward import without_whole_torque
from pace.problem.gain_units import FIRM_FRICTION, Servos, converted, factors_of, units_of, with_gains
from pace.problem.ground import is_on_ground
from pace.problem.imu import base_moved, for_moving_base
from pace.problem.moving_base import MovingBase, move_base
from pace.problem.resample import Resampled, resample
from pace.problem.step_error import fine_enough
from pace.problem.walk import Walk, match_walk
from pace.record.columns import SKIP, name_columns, respell, spelled_as
from pace.record.gains import Overrides
from pace.record.recording import Recording
from pace.robot import Robot, links
from pace.robot.effort_limits import new_effort_limits
from pace.robot.model import tree
from pace.sim.drives import with_motors_of
from pace.sim.model import MountedModel, build
from pace.sim.mounts.clamped import Clamped, held_joints
from pace.sim.mounts.moved import MovedByImu

STILL = 0.02  # rad; a joint that stays within this range did not move
ON_STOPS = 0.05  # of a walk's time, for which the robot's weight may press a joint into a stop
PAST_LIMIT = 0.1  # rad; more than a soft stop or an encoder's bias explains


@dataclass(frozen=True)
class Problem:
    """Recordings, the model that replays them, and what was noticed in putting the two together."""

    robot: Robot
    recordings: tuple[Recording, ...]  # with the model's joint names, and gains
    mounted_models: tuple[MountedModel, ...]  # one for each recording; they differ in payload and mount
    resampled: Resampled
    notices: tuple[Notice, ...]
    imu_guess: Values = field(default_factory=dict)  # the IMU's terms, by regression, where it moves the base
    imu_stated: Mapping[str, float] = field(default_factory=dict)
    imu_errors: tuple[Floats, ...] = ()  # that the resampled IMU may have, and no fit takes out
    corrections: Corrections = Corrections()  # noqa: RUF009 (it is frozen)
    servos: Servos | None = None  # where the gains were given in a firmware's units
    walk: Walk | None = None  # where any recording was made on the ground

    @property
    def mounted(self) -> MountedModel:
        """The lightest."""
        return min(self.mounted_models, key=lambda mounted: mounted.model.body_mass.sum())

    @property
    def has_known_mass(self) -> bool:
        """Recordings with and without a payload tell a drive's strength from a link's mass."""
        return (
            len({tuple(recording.payload.items()) for recording in self.recordings if not recording.holdout.all()}) > 1
        )

    @property
    def first_profile(self) -> Values:
        profile = self.servos.profile if self.servos else {}
        return {term: np.array([values[name] for name in self.mounted.joints]) for term, values in profile.items()}

    def with_swings(self, swings: Ints) -> "Problem":
        """With only these swings of its walk."""
        assert self.walk is not None
        resampled, counted = self.resampled, self.walk.during(swings)
        resampled = replace(resampled, trusted=resampled.trusted & counted, fitted=resampled.fitted & counted)
        return replace(self, resampled=resampled, walk=replace(self.walk, swings=swings))

    def link_torque(self, ticks: Ints, position: Floats, velocity: Floats, acceleration: Floats, reach: int) -> Floats:
        """What the links alone need at these ticks, for a motion that is `smoothed` by `reach`."""
        if (imu := self.resampled.commands.imu) is None:
            return self.mounted.link_torque(position, velocity, acceleration)
        moved, guess = (
            max(self.mounted_models, key=lambda model: model.base_dofs),
            stacked([self.imu_guess], position.shape[1]),
        )
        base = base_motion(smoothed(imu, reach), ticks[:, None], guess, moved.simulation.tick)[:, 0]
        return moved.link_torque(position, velocity, acceleration, base)


def match(
    robot: Robot,
    recordings: Sequence[Recording],
    overrides: Overrides,
    dynamics: Dynamics | None = None,
    effort_limits: Mapping[str, float] | None = None,
    servos: Servos | None = None,
) -> Problem:
    """Integrate and saturate as `dynamics` were fitted, unless an argument says otherwise.

    `effort_limits` and `servos` are those of a problem that is matched again.
    """
    notices: list[Notice] = []
    if overrides.joints is not None:
        overrides = replace(overrides, joints=spelled_as(overrides.joints, robot.joint_names))
    named = [
        _named(robot, respell(recording, robot.joint_names), overrides.joints, notices) for recording in recordings
    ]
    notices = [*(notice for recording in named for notice in recording.notices), *notices]
    units = units_of(robot, named, overrides, dynamics)
    named, disagreements = with_gains(robot, named, overrides, units)
    notices += disagreements
    effort = overrides.by_joint("effort_limit", _joints(named))
    corrections = checked(overrides.corrections, robot, _joints(named))
    effort = dict(zip(corrections.renamed(list(effort)), effort.values(), strict=True))
    named, notices = (
        [corrected(recording, corrections) for recording in named],
        [*notices, *corrections_notices(corrections)],
    )
    robot = replace(with_motors_of(robot, dynamics), base_rpy=corrections.base_rpy or robot.base_rpy)
    for recording in named:
        _require_gains(recording)
    named = [_placed(robot, recording, units) for recording in named]
    moved = [recording.on_ground or base_moved(robot, recording) for recording in named]
    if corrections.gravity_compensation and any(moved):
        raise InputError("gravity compensation is replayed only on a clamped base; clamp it, or switch that off")
    named = [
        for_moving_base(robot, recording, notices) if its else recording
        for recording, its in zip(named, moved, strict=True)
    ]
    joints = _joints(named)
    if units == "firmware":
        robot, servos = replace(robot, gain_units=units), Servos(factors_of(dynamics, joints))
        named = [converted(recording, servos.factors) for recording in named]
    named = [without_whole_torque(recording, notices) for recording in named]

    notices += _overruled_keys(robot, named, overrides, dynamics)
    effort = {**(effort_limits or (dynamics.effort_limits() if dynamics else {})), **effort}
    limits = _limits(robot, joints, named, effort, notices)
    stood = {name: at for recording in reversed(named) for name, at in recording.parked.items() if name in robot.driven}
    parked = {name: at for name, at in (robot.unsolved_posture | stood).items() if name not in joints}
    notices += _held_notice(robot, joints, parked)
    if dynamics and overrides.servo_rate in (None, dynamics.simulation.servo_rate):
        simulation = dynamics.simulation
    else:
        rates = [overrides.servo_rate, named[0].servo_rate, robot.servo_rate]
        rate = next((rate for rate in rates if rate is not None), None)
        simulation = Simulation.choose(
            min(recording.period for recording in named), rate, named[0].integrator or "midpoint"
        )
        simulation = fine_enough(simulation, named).with_friction_of(dynamics)
        simulation = simulation.model_copy(update=FIRM_FRICTION) if servos and servos.hold_firmly else simulation
    hung = [
        (tuple(sorted(recording.payload.items())), MovedByImu if its else Clamped)
        for recording, its in zip(named, moved, strict=True)
    ]
    weightless = corrections.gravity_compensation
    if weightless and any(payload for payload, _ in hung):
        raise InputError("gravity compensation is not replayed with a payload; record that run without it")
    built = {
        (payload, mount): build(
            links.loaded(robot, dict(payload)), mount(parked, weightless), joints, simulation, limits
        )
        for payload, mount in set(hung)
    }
    mounted_models = tuple(built[mounting] for mounting in hung)
    resampled = resample(named, joints, robot.column("posture", joints), simulation.tick)
    moving = {number: (named[number], mounted_models[number]) for number in np.flatnonzero(moved).tolist()}
    walk = None
    if any(recording.on_ground for recording in named):
        walk, base = match_walk(robot, resampled, moving, parked)
    else:
        base = move_base(robot, resampled, moving) if moving else MovingBase(resampled)
    return Problem(
        robot,
        tuple(named),
        mounted_models,
        base.resampled,
        (*notices, *base.notices),
        base.guess,
        base.stated,
        base.errors,
        corrections,
        servos,
        walk,
    )


def _placed(robot: Robot, recording: Recording, units: GainUnits) -> Recording:
    """With `on_ground` settled, once. A firmware's gains give no torque before they are fitted."""
    if recording.on_ground is not None:
        return recording
    return replace(recording, on_ground=units == "si" and is_on_ground(robot, recording))


def rematched(
    problem: Problem,
    recordings: Sequence[Recording] | None = None,
    effort: Floats | None = None,
    corrections: Corrections = Corrections(),  # noqa: B008 (it is frozen)
) -> Problem:
    """With other recordings or effort limits, or further corrections. Its own are in its recordings already."""
    mounted = problem.mounted
    if problem.corrections.gravity_compensation:
        corrections = corrections.model_copy(update={"gravity_compensation": True})
    limits = dict(zip(mounted.joints, (mounted.limits.effort if effort is None else effort).tolist(), strict=True))
    overrides = Overrides(servo_rate=mounted.simulation.servo_rate, corrections=corrections, gain_units="si")
    return match(problem.robot, recordings or problem.recordings, overrides, None, limits, problem.servos)


def _overruled_keys(
    robot: Robot, recordings: Sequence[Recording], overrides: Overrides, dynamics: Dynamics | None
) -> Iterator[Notice]:
    """Keys of the robot file that the recording or the fit overrules, since those say what was in force."""
    rate = dynamics.simulation.servo_rate if dynamics else recordings[0].servo_rate or robot.servo_rate
    if overrides.servo_rate is None and robot.servo_rate not in (None, rate):
        sides = f"{'fit' if dynamics else 'recording'} {f'{rate:g} Hz' if rate else 'none'}"
        message = (
            f"servo_rate: {sides} | robot file {robot.servo_rate:g} Hz; the first is used, unless `servo_rate` says"
        )
        yield Notice("other_rate", message)
    if dynamics and overrides.effort_limit is None and (changed := new_effort_limits(robot, dynamics)):
        message = f"the robot file has other effort limits than the fit on {listing(changed, 4)}; the fit's are used"
        yield Notice("other_limits", f"{message}, unless `effort_limit` says")
    if robot.ros.imu_xyz and any(recording.imu and recording.imu.position is not None for recording in recordings):
        yield Notice("unused", "the recording states the IMU's place, so the robot file's ros.imu_xyz has no effect")


def past_limits(robot: Robot, joints: Sequence[str], lowest: Floats, highest: Floats) -> Mask:
    """Which joints read further out than they can go. The readings are `(..., joints)`."""
    lower, upper, unit_scale = (robot.column(key, joints) for key in ("lower", "upper", "unit_scale"))
    return np.asarray(np.maximum(lower - lowest, highest - upper) > PAST_LIMIT * unit_scale)


def _joints(recordings: Sequence[Recording]) -> list[str]:
    return list(dict.fromkeys(joint for recording in recordings for joint in recording.joints))


def _named(robot: Robot, recording: Recording, names: Sequence[str] | None, notices: list[Notice]) -> Recording:
    if names is None and not recording.named:
        raise InputError(
            f"{recording.source} does not name its {len(recording.joints)} joints; give them in column order "
            f"with `joints`. The model has: {listing(robot.driven, 60)}"
        )
    limb_of = {robot.model.joint(j).name: i for i, limb in enumerate(tree.limbs(robot.model)) for j in limb}
    if names is not None:
        for name in names:
            if name and name != SKIP:
                robot.joint(name)
        if recording.named and set(recording.joints) <= set(robot.joint_names):
            names = _with_moving_neighbours(robot, recording, names, limb_of, notices)
        recording = name_columns(recording, names)
    for name in recording.joints:
        if name not in robot.joint_names:
            raise InputError(
                f"joint '{name}' is in {recording.source} but not in the model; "
                f"{suggestion(name, robot.joint_names)} (`joints` renames columns or picks some)"
            )
    unrecorded = {limb_of[name] for name in robot.driven if name not in recording.joints}
    with_drives = {limb_of[name] for name in robot.driven}
    followers = [
        name for name in recording.joints if robot.joint(name).passive and limb_of[name] in with_drives - unrecorded
    ]
    if followers:
        unused = f"{listing(followers)} have no drive in the model, so their columns are not used"
        notices.append(Notice("passive", f"{unused}; if one has, state `passive: false` in the robot file"))
        if len(followers) == len(recording.joints):
            raise InputError(f"{recording.source} holds no driven joint; record those that have a drive")
        recording = name_columns(recording, [name for name in recording.joints if name not in followers])
    return recording


def _with_moving_neighbours(
    robot: Robot, recording: Recording, names: Sequence[str], limb_of: dict[str, int], notices: list[Notice]
) -> list[str]:
    """Add the joints that moved in the same limbs as `names`: holding them still would falsify the fit."""
    limbs = {limb_of[name] for name in names if name in limb_of}
    moved = np.ptp(recording.position, axis=0) > STILL * robot.column("unit_scale", recording.joints)
    extra = [
        name
        for name, moving in zip(recording.joints, moved, strict=True)
        if moving and name not in names and name in robot.driven and limb_of[name] in limbs
    ]
    if extra:
        message = f"{listing(extra)} moved in the same limb as the chosen joints, so they are included too"
        notices.append(Notice("joints_added", message))
    return [*names, *extra]


def _require_gains(recording: Recording) -> None:
    for name in ("kp", "kd"):
        gain = getattr(recording, name)
        lacking = [
            joint
            for column, joint in enumerate(recording.joints)
            if gain is None or np.isnan(gain[0, column]) or (name == "kp" and not gain[:, column].any())
        ]
        if lacking:
            raise InputError(
                f"the gain {name} is missing for {listing(lacking, 4)} in {recording.source}; "
                "give the gains that the robot ran with, as `kp` and `kd` or in a robot file"
            )


def _limits(
    robot: Robot,
    joints: Sequence[str],
    recordings: Sequence[Recording],
    effort: dict[str, float],
    notices: list[Notice],
) -> Limits:
    limits = robot.limits(joints)
    lower, upper = limits.lower.copy(), limits.upper.copy()
    for column, joint in enumerate(joints):
        seen = np.concatenate(
            [
                recording.position[recording.scored, recording.joints.index(joint)]
                for recording in recordings
                if joint in recording.joints
            ]
        )
        if len(seen) and any(recording.on_ground for recording in recordings):
            seen = np.quantile(seen, [ON_STOPS, 1 - ON_STOPS])
        if not len(seen) or not past_limits(robot, [joint], seen.min(), seen.max()):
            continue
        span = (
            f"joint '{joint}' reads {seen.min():.3g} to {seen.max():.3g}, "
            f"outside its limits {lower[column]:.3g} to {upper[column]:.3g}"
        )
        # No joint that is reversed, or has another zero, is that far out.
        if max(lower[column] - seen.min(), seen.max() - upper[column]) > 2 * np.pi:
            raise InputError(f"{span}; if the recording is in degrees, add `angle_unit='deg'`")
        message = (
            f"{span}. The limit is ignored. Check the order of the joints, and their zero and direction; "
            "if the recording is in degrees, add `angle_unit='deg'`"
        )
        notices.append(Notice("past_limit", message, joint=joint))
        lower[column], upper[column] = -np.inf, np.inf
    efforts = np.array([effort.get(joint, own) for joint, own in zip(joints, limits.effort, strict=True)])
    return replace(limits, lower=lower, upper=upper, effort=efforts)


def _held_notice(robot: Robot, joints: Sequence[str], parked: dict[str, float]) -> list[Notice]:
    """State the posture of held joints, where it bears on a recorded one."""
    model = robot.model
    recorded = {model.joint(name).id for name in joints}
    near = {model.joint(joint).name for limb in tree.limbs(model) if recorded.intersection(limb) for joint in limb}
    held = [name for name in held_joints(robot, joints) if name in near and name in robot.driven]
    postures = listing((f"{name} at {parked.get(name, robot.joint(name).posture):.3g}" for name in held), 40)
    message = f"joints with no command are held rigidly: {postures}. If they stood elsewhere, set their posture"
    return [Notice("held", f"{message} in a robot file")] if held else []
