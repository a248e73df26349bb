"""`Run`: what a log holds of a policy's inputs and outputs, whichever runtime wrote it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, interpolate, latest, runs
from pace.core.constants import GRAVITY
from pace.errors import InputError, Notice, suggestion
from pace.policy import Policy
from pace.policy.interface import spread
from pace.policy.layout import Layout
from pace.policy.policy import LATENCY_RANGE
from pace.problem.imu import mountings
from pace.record import Recording
from pace.record.columns import respell
from pace.record.io.bag.deployment import Deployed
from pace.record.recording import Imu, sample_period
from pace.robot import Robot
from pace.robot.model import tree

DOWN = np.array([0, 0, -1.0])
MIN_ROUGHNESS = 1e-3  # rad RMS of the targets' fourth difference. Noise makes a policy's rough; a stand-up's are smooth
ROUGH_SPAN = 11  # steps, over which the median is taken. The corner of a ramp is rough for four
LEVELLING = 1.0  # s in which an estimated gravity follows the accelerometer
FILTER_PERIOD = 0.01  # s


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays are `(rows, ...)`, in the base's frame and with the policy's joints."""

    name: str
    time: Floats  # s after the first row
    target: Floats
    signals: Mapping[str, Floats]  # each field of `State`, and the command
    unlogged: Sequence[str]  # those of `signals` that are only a guess
    steps: Ints  # the rows in which a target of the policy's first appears
    orientation: Floats | None = None  # the IMU's own quaternion
    gains: Mapping[str, Floats] | None = None  # kp and kd while the policy ran
    latency: float | None = None  # s, where the runtime measured it
    cycle: float = 0.0  # s, of the control loop in whose whole cycles it did
    trip: tuple[float, str] | None = None  # when a guard ended the run, and why
    notices: Sequence[Notice] = ()

    @property
    def period(self) -> float:
        return sample_period(self.time)

    @property
    def step_period(self) -> float:
        return sample_period(self.time[self.steps])

    @property
    def has_rows_between_steps(self) -> bool:
        return self.step_period > 1.5 * self.period

    def is_late(self, latency: float, trained: float) -> bool:
        """Surely more than `trained`, and likely beyond its range. A target waits up to a row for the log."""
        longest_wait, latency = self.period * self.has_rows_between_steps, latency - self.cycle + 1e-6
        return latency - longest_wait > trained and latency - longest_wait / 2 > LATENCY_RANGE[1] * trained

    @property
    def tilt(self) -> Floats:
        gravity = self.signals["gravity"]
        return np.asarray(np.arctan2(np.hypot(gravity[:, 0], gravity[:, 1]), -gravity[:, 2]))


def run_of_recording(recording: Recording, policy: Policy, robot: Robot) -> Run:
    about = policy.metadata
    if not recording.named:
        raise InputError(f"{recording.source} does not name its joints; name its columns in order with `joints`")
    recording = respell(recording, about.joints)
    others = [name for name in recording.joints if name not in about.joints]
    for name in about.joints:
        if name not in recording.joints:
            lack = f"the policy's joint '{name}' has no targets in {recording.source}"
            raise InputError(f"{lack}; {suggestion(name, others) if others else 'log every joint'}")
    recording = recording.select([recording.joints.index(name) for name in about.joints], about.joints)
    time, position, velocity = recording.time, recording.position, recording.velocity
    known = {"position": position, "velocity": velocity if np.any(velocity) else None, "command": recording.twist}
    guessed, orientation = {"velocity": np.gradient(position, time, axis=0)}, None
    if imu := recording.imu:
        to_base = next(iter(mountings(robot, recording).values())).rotation
        rows = latest(time + recording.period / 2, imu.time)
        known["angular_velocity"] = imu.gyro[rows] @ to_base.T
        known["accelerometer"] = imu.accel[rows] @ to_base.T if imu.accel.any() else None
        if imu.orientation is None:
            guessed["gravity"] = _estimated_gravity(imu, time) @ to_base.T
        else:
            orientation = imu.orientation[rows]
            known["gravity"] = tree.unrotated(orientation, DOWN) @ to_base.T
    acting = [about.joints.index(name) for name in about.full_interface.acting]
    stiff = np.ones(len(time), bool) if recording.kp is None else recording.kp.max(axis=1) > 0
    steps = _policy_steps(time, recording.target[:, acting], stiff)
    logged = {name: getattr(recording, name) for name in ("kp", "kd") if recording.gain_units == "si" and len(steps)}
    gains = {name: np.median(gain[steps], axis=0) for name, gain in logged.items() if gain is not None}
    signals, unlogged = _completed(known, guessed, len(time), about.full_interface)
    name = recording.file_name or recording.source
    return Run(name, time - time[0], recording.target, signals, unlogged, steps, orientation, gains)


def run_of_deployment(deployed: Deployed, own: Policy, policy: Policy) -> Run:
    """The readings are taken from the observations of the bag's `own` policy."""
    joints, spec = own.metadata.joints, own.spec
    if set(joints) != set(policy.metadata.joints):
        raise InputError(f"{deployed.source} is of a robot with other joints than `policy`; give the one that it ran")
    if deployed.observation.shape[1] != spec.interface.inputs or deployed.requested.shape[1] != len(joints):
        raise InputError(f"{deployed.source}: its steps do not match its policy; copy or record it again")
    frames = np.full((len(deployed.time), spec.depth * spec.frame_size), np.nan)
    frames[:, spec.order] = deployed.observation
    edges = np.cumsum([spec.interface.size(term) for term in spec.interface.observation])
    order = [joints.index(name) for name in policy.metadata.joints]
    known: dict[str, Floats | None] = {"position": deployed.position[:, order], "command": deployed.command}
    lever = None  # of the point whose linear velocity was observed
    for term, part in zip(spec.interface.observation, np.hsplit(frames, edges), strict=False):
        scale, names = np.array(spread(term.scale, part.shape[1])), term.joints or spec.interface.joints
        if np.isnan(part).all() or not scale.all():
            continue
        if term.term in ("linear_velocity", "angular_velocity", "gravity", "accelerometer"):
            known[term.term] = part / scale
            lever = term.at or lever
        elif term.feet == policy.spec.interface.feet:
            known["foot_contact"] = part / scale
        elif term.term == "velocity":
            velocity = np.zeros_like(deployed.position)
            velocity[:, [joints.index(name) for name in names]] = part / scale
            known["velocity"] = velocity[:, order]
    if lever and (gyro := known.get("angular_velocity")) is not None:
        known["linear_velocity"] = np.asarray(known["linear_velocity"]) - np.cross(gyro, lever)
    guessed = {"velocity": np.gradient(deployed.position[:, order], deployed.time, axis=0)}
    signals, unlogged = _completed(known, guessed, len(deployed.time), policy.spec.interface)
    latency = deployed.latency[deployed.walking & np.isfinite(deployed.latency)]
    return Run(
        Path(deployed.source).name,
        deployed.time,
        np.nan_to_num(deployed.requested[:, order]),
        signals,
        unlogged,
        np.flatnonzero(deployed.walking),
        latency=float(np.median(latency)) if len(latency) else None,
        cycle=1 / (deployed.info.rate or np.inf),
        trip=deployed.trip,
        notices=deployed.notices,
    )


def _completed(
    known: Mapping[str, Floats | None], guessed: Mapping[str, Floats], rows: int, layout: Layout
) -> tuple[dict[str, Floats], list[str]]:
    """What is neither known nor guessed is that of a robot at rest."""
    at_rest = dict.fromkeys(("linear_velocity", "angular_velocity", "command"), np.zeros((rows, 3)))
    logged = {name: np.nan_to_num(signal) for name, signal in known.items() if signal is not None}
    rare = {"accelerometer": np.tile(-GRAVITY * DOWN, (rows, 1)), "foot_contact": np.ones((rows, len(layout.feet)))}
    signals = {**at_rest, "gravity": np.tile(DOWN, (rows, 1)), **rare, **guessed, **logged}
    signals = {name: signal for name, signal in signals.items() if name not in rare or layout.observes(name)}
    return signals, [name for name in signals if name not in logged]


def _new_targets(time: Floats, target: Floats) -> Ints:
    """The rows in which most targets move, or a few where a step is due: protection also moves a few, between steps."""
    moved = np.append(0, (np.diff(target, axis=0) != 0).sum(axis=1))
    sure = np.flatnonzero(moved > moved.max() / 3)
    if len(sure) < 2:
        return sure
    apart, rows = 0.75 * np.quantile(np.diff(time[sure]), 0.25), [sure[0]]
    for row in np.flatnonzero(moved).tolist():
        following = sure[min(int(np.searchsorted(sure, row)), len(sure) - 1)]
        if row > rows[-1] and (
            row == following or min(time[row] - time[rows[-1]], abs(time[following] - time[row])) > apart
        ):
            rows.append(row)
    return np.array(rows)


def _policy_steps(time: Floats, target: Floats, stiff: Mask) -> Ints:
    rows = _new_targets(time, target)
    rows = rows[stiff[rows]]
    if len(rows) < ROUGH_SPAN:
        return rows[:0]
    roughness = np.pad(np.sqrt(np.mean(np.diff(target[rows], n=4, axis=0) ** 2, axis=1)), 2, "edge")
    spans = np.lib.stride_tricks.sliding_window_view(np.pad(roughness, ROUGH_SPAN // 2, "edge"), ROUGH_SPAN)
    rough = [rows[first:last] for first, last in runs(np.median(spans, axis=1) > MIN_ROUGHNESS)]
    return np.concatenate([rows[:0], *(part for part in rough if len(part) >= ROUGH_SPAN)])


def _estimated_gravity(imu: Imu, time: Floats) -> Floats:
    """A complementary filter, in the IMU's axes."""
    edges = np.unique((imu.time - imu.time[0]) // FILTER_PERIOD, return_index=True)[1]
    durations = np.gradient(imu.time)[:, None]
    turns, impulses = (np.add.reduceat(sensor * durations, edges) for sensor in (imu.gyro, imu.accel))
    up = imu.accel[imu.time < imu.time[0] + LEVELLING / 2].mean(axis=0) if imu.accel.any() else -DOWN
    ups = []
    for turn, impulse, duration in zip(turns, impulses, np.add.reduceat(durations, edges), strict=True):
        ups.append(up := up / max(np.linalg.norm(up), 1e-9))
        up = up - np.cross(turn, up) + (impulse / GRAVITY - up * duration) / LEVELLING
    return -interpolate(time, imu.time[edges], np.array(ups))
