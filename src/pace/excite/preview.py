"""Plays an excitation in MuJoCo before the robot does, and says whether it is safe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace.arrays import Floats
from pace.control import torque_range, with_fade
from pace.dynamics import Dynamics, Simulation
from pace.errors import Notice, UnsafeError, listing
from pace.excite.collisions import Collisions
from pace.excite.plan import SINE_FREQUENCY, Segment, scaled
from pace.excite.schedule import SETTLING, lay_out
from pace.robot import Robot
from pace.sim.drives import guessed_gains
from pace.sim.replay import Drive, Launch, replay, worker_count
from pace.sim.rig import hang
from pace.terms import Values

SHARES = (0.85, 0.7, 0.55, 0.4, 0.3, 0.2, 0.1)  # of the amplitude, or of the top frequency, tried in this order
COLLISION_PERIOD = 0.01  # s between checks


@dataclass(frozen=True)
class Motion:
    """Arrays are `(ticks, joints)`. Torque is what the PD law asks for, before saturation."""

    target: Floats
    position: Floats
    velocity: Floats
    torque: Floats
    available: Floats  # the most torque that the drive has in that direction


@dataclass(frozen=True)
class Preview:
    robot: Robot  # with its amplitudes scaled
    joints: tuple[str, ...]
    segments: tuple[Segment, ...]
    time: Floats
    motion: Motion
    problems: Sequence[Notice]
    notices: Sequence[Notice]
    advice: Sequence[str]  # what would pass

    def require_safe(self) -> None:
        if self.problems:
            found = [problem.message for problem in self.problems]
            more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
            raise UnsafeError(f"refused: in the preview, {'; '.join(found[:3])}{more}. {' '.join(self.advice)}")


def preview(
    robot: Robot,
    joints: Sequence[str],
    segments: Sequence[Segment],
    scale: float = 1.0,
    dynamics: Dynamics | None = None,
    parked: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Preview:
    """With no `dynamics` the joints have the model's own values, and usually swing further than real ones."""
    stage = Rehearsal(robot, joints, dynamics, parked or {}, seed)
    planned = scaled(robot, scale)
    (motion,) = stage.play([(planned, segments)])
    problems = stage.problems(motion)
    guessed = stage.collisions.guessed_links
    message = f"{listing(guessed, 4)} have no simple collision shapes, so thin capsules stand in; look for yourself"
    return Preview(
        planned,
        tuple(joints),
        tuple(segments),
        stage.tick * np.arange(len(motion.target), dtype=float),
        motion,
        problems,
        guessed_gains(robot, joints) + [Notice("guessed_shapes", message)] * bool(guessed),
        _advice(stage, robot, scale, segments) if problems else [],
    )


def _advice(stage: "Rehearsal", robot: Robot, scale: float, segments: Sequence[Segment]) -> list[str]:
    waves = [each for each in segments if each.signal in ("chirp", "sine")]
    usual = {"chirp": robot.excitation.end_frequency, "sine": SINE_FREQUENCY}
    top = max((each.frequency or usual[each.signal] for each in waves), default=0.0)
    scales, frequencies = ([float(f"{value * share:.2g}") for share in SHARES] for value in (scale, top))
    smaller = [(scaled(robot, each), segments) for each in scales]
    slower = [(scaled(robot, scale), [replace(each, frequency=f) for each in segments]) for f in frequencies if f]
    motions = stage.play(smaller + slower)
    largest = np.abs(robot.column("amplitude", stage.joints)).max()
    advice = []
    for each, motion in zip(scales, motions, strict=False):
        if not stage.problems(motion):
            up_to = f", up to {top:g} Hz" if top else ""
            advice.append(f"A scale of {each:g} would pass: an amplitude of at most {each * largest:.2g} rad{up_to}.")
            break
    for frequency, motion in zip(frequencies, motions[len(scales) :], strict=False):
        if not stage.problems(motion):
            advice.append(f"The present amplitude would pass with a top frequency of {frequency:g} Hz.")
            break
    return advice or ["No smaller or slower signal passes; change the posture or the gains in the robot file."]


class Rehearsal:
    def __init__(
        self, robot: Robot, joints: Sequence[str], dynamics: Dynamics | None, parked: Mapping[str, float], seed: int
    ) -> None:
        self.robot, self.joints, self.dynamics, self.seed = robot, joints, dynamics, seed
        simulation = dynamics.simulation if dynamics else Simulation.choose(1 / robot.excitation.rate, None)
        self.rig = hang(robot, joints, simulation, parked=parked)
        self.tick, self.collisions = simulation.tick, Collisions(robot, joints, parked)
        self.values = dynamics.values(joints) if dynamics else self.rig.own_values()

    def play(self, plans: Sequence[tuple[Robot, Sequence[Segment]]]) -> list[Motion]:
        """Plans of one length, side by side."""
        kp, kd = (self.robot.column(gain, self.joints) for gain in ("trial_kp", "trial_kd"))
        drives = [lay_out(robot, self.rig, segments, kp, kd, self.seed)[0] for robot, segments in plans]
        return self.move(drives, round(SETTLING / self.tick))

    def positions(self, drives: Sequence[Drive], values: Values) -> Floats:
        """For `values` of `(variants, joints)`, as `(drives, variants, ticks, joints)`."""
        tape = Drive(*(np.concatenate([getattr(each, key) for each in drives]) for key in ("target", "kp", "kd")))
        length, variants = len(drives[0].target), max(map(len, values.values()), default=1)
        starts = np.repeat(length * np.arange(len(drives)), variants)
        batch = {name: np.tile(value, (len(drives), 1)) for name, value in values.items()}
        launch = Launch.afresh(starts, tape.target[starts], np.zeros((len(starts), len(self.joints))))
        position = self.dynamics.delay_position if self.dynamics else "command"
        readings = replay(self.rig, tape, batch, position, launch, length, worker_count(None))
        return readings.reshape(len(drives), variants, length, -1)

    def move(self, drives: Sequence[Drive], skipped: int = 0) -> list[Motion]:
        positions = self.positions(drives, {name: value[None] for name, value in self.values.items()})[:, 0]
        motions, played, limits = [], slice(skipped, None), with_fade(self.rig.limits, self.values)
        for drive, position in zip(drives, positions, strict=True):
            velocity = np.diff(position, axis=0, prepend=position[:1]) / self.tick
            torque = drive.kp * (drive.target - position) - drive.kd * velocity
            least, most = torque_range(velocity, limits)
            arrays = drive.target, position, velocity, torque, np.where(torque < 0, -least, most)
            motions.append(Motion(*(array[played] for array in arrays)))
        return motions

    def problems(self, motion: Motion) -> list[Notice]:
        if not np.isfinite(motion.position).all():
            return [Notice("unstable", "the robot runs away under these gains")]
        limits, found = self.rig.limits, []
        lowest, highest = np.minimum(motion.target, motion.position), np.maximum(motion.target, motion.position)
        fastest = self.robot.column("velocity_limit", self.joints)
        for code, verb, unit, value, limit, sign in (
            ("position", "goes to", "rad", lowest, limits.lower, -1),
            ("position", "goes to", "rad", highest, limits.upper, 1),
            ("speed", "reaches", "rad/s", np.abs(motion.velocity), fastest, 1),
            ("torque", "needs", "N m", np.abs(motion.torque), motion.available, 1),
        ):
            limit = np.broadcast_to(limit, value.shape)
            excess = sign * (value - limit)
            for column in np.flatnonzero(excess.max(axis=0) > 0).tolist():
                row, joint = excess[:, column].argmax(), self.joints[column]
                message = f"{joint} {verb} {value[row, column]:.3g} {unit} at {row * self.tick:.1f} s"
                found.append(Notice(code, f"{message}, past its limit of {limit[row, column]:.3g}", joint=joint))
        stride = max(1, round(COLLISION_PERIOD / self.tick))
        if touch := self.collisions.first(motion.position[::stride]):
            found.append(Notice("collision", f"{touch[1]} collide at {touch[0] * stride * self.tick:.1f} s"))
        return found
