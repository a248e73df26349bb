"""`Recording`: commands and encoder readings on one clock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.dynamics import Dynamics, GainUnits, Integrator
from pace.errors import Notice


@dataclass(frozen=True, eq=False)
class Imu:
    """What an IMU on the base read, as `(readings, ...)` in its own axes. A sensor that is lacking reads zero."""

    time: Floats  # rising, on the recording's clock
    gyro: Floats  # rad/s
    accel: Floats  # m/s², with gravity left in
    orientation: Floats | None = None  # w, x, y and z; no fit rests on it
    frame: str = ""  # the link or site that it is said to sit on
    position: Floats | None = None  # (3,) in the base's frame, if the file says


@dataclass(frozen=True)
class Commands:
    """Targets at their own times, each held until the next."""

    time: Floats
    target: Floats
    bridged: bool = False  # filled in from the samples' targets by `mark_faults`, and not logged


@dataclass(frozen=True, eq=False)
class Recording:
    """One run of a robot. Arrays are `(samples,)` or `(samples, joints)`, in SI units.

    Row k is read before target k acts. Make one with `read_recording` or `make_recording`,
    which check it.
    """

    joints: tuple[str, ...]
    time: Floats  # rising
    target: Floats  # after protection
    position: Floats  # encoder readings
    holdout: Mask  # samples that validate a fit and never enter it
    trusted: Mask  # samples that a fit may use
    scored: Mask  # samples that count in a reported error
    kp: Floats | None = None
    kd: Floats | None = None
    target_velocity: Floats | None = None
    feed_forward: Floats | None = None  # the torque that was sent with each target
    velocity: Floats | None = None  # as the drives report it, which a policy observes. No fit uses it
    twist: Floats | None = None  # (samples, 3), the velocity command: vx, vy and wz
    enabled: Mask | None = None  # (samples, joints), false where the log says that the drive was off
    unwrapped: Mask | None = None  # (joints,), true where whole turns were added to the logged angles
    commands: Commands | None = None  # where they came at other times than the samples
    left_out: Mask | None = None  # (samples, joints) that are neither fitted nor scored, though other joints' are
    restarts: tuple[int, ...] = ()  # samples behind a gap, where a replay starts afresh
    named: bool = True  # False if the file named no joints, and `joints` only numbers its columns
    parked: Mapping[str, float] = field(default_factory=dict)  # where joints with no command stood
    payload: Mapping[str, float] = field(default_factory=dict)  # kg that were fixed to these bodies
    servo_rate: float | None = None  # Hz, if the PD law is known to have run at exactly this rate
    integrator: Integrator | None = None  # of the simulation that made it, if PACE's did
    imu: Imu | None = None
    on_ground: bool | None = None  # None until it is matched to a robot, whose legs' torques tell
    jitter: float = 0.0  # s by which the stamps stray from an even clock
    repeats: bool = False  # readings repeat, so the drives are read on a clock of their own
    firmware: str = ""
    gain_units: GainUnits = "si"  # "firmware" where the file is known to hold a servo's own numbers
    simulated: bool = False
    robot: Mapping[str, Any] | None = None  # the robot that it was made on: see `pace.robot.snapshot`
    ground_truth: Dynamics | None = None  # of the simulation that made it. They are shown beside a fit, and never used
    naming: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the options that chose its columns
    source: str = "the recording"
    file_name: str = ""  # heads the message of each notice
    sha256: str = ""
    notices: tuple[Notice, ...] = ()
    fault_notices: tuple[Notice, ...] = ()  # those of `notices` that `mark_faults` gave, and takes back when run again

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    @property
    def period(self) -> float:
        """The usual time between samples, which gaps do not change."""
        return sample_period(self.time)

    @property
    def timing_error(self) -> float:
        """The RMS error of a reading's time, in s. One that comes on its own clock may be up to a period old."""
        return float(np.hypot(self.jitter, self.repeats * self.period / np.sqrt(12)))

    @property
    def kept(self) -> Mask:
        """The `(samples, joints)` that are not `left_out`."""
        return np.ones(self.position.shape, dtype=bool) if self.left_out is None else ~self.left_out

    def segment_starts(self) -> list[int]:
        """The first row, and each row at which the gains, the drives' switches or the held-out mark change."""
        settings = np.column_stack(
            [column for column in (self.holdout, self.kp, self.kd, self.enabled) if column is not None]
        )
        return [0, *(np.flatnonzero((settings[1:] != settings[:-1]).any(axis=1)) + 1).tolist()]

    def select(self, columns: Sequence[int], names: Sequence[str]) -> Self:
        """Only these columns, under these names. The marks stay as they are: `mark_faults` renews them."""
        picked = list(columns)
        optional = self.kp, self.kd, self.target_velocity, self.feed_forward
        kp, kd, velocity, torque = (None if array is None else array[:, picked] for array in optional)
        return replace(
            self,
            joints=tuple(names),
            named=True,
            target=self.target[:, picked],
            position=self.position[:, picked],
            kp=kp,
            kd=kd,
            target_velocity=velocity,
            feed_forward=torque,
            velocity=None if self.velocity is None else self.velocity[:, picked],
            enabled=None if self.enabled is None else self.enabled[:, picked],
            unwrapped=None if self.unwrapped is None else self.unwrapped[picked],
            left_out=None if self.left_out is None else self.left_out[:, picked],
            commands=self.commands and replace(self.commands, target=self.commands.target[:, picked]),
        )

    def headed(self, notices: Iterable[Notice]) -> tuple[Notice, ...]:
        """These notices with the file's name before each message."""
        head = f"{self.file_name}: " if self.file_name else ""
        return tuple(replace(notice, message=head + notice.message) for notice in notices)


def sample_period(time: Floats) -> float:
    """The mean time between samples, leaving out the intervals in which samples went missing."""
    intervals = np.diff(time)
    # Spans of several samples average out jitter and the bursts in which messages arrive.
    span = int(np.clip(len(intervals) // 8, 1, 16))
    coarse = float(np.median(time[span:] - time[:-span])) / span
    typical = float(np.median(intervals))
    if np.mean(np.abs(intervals - typical) < 0.2 * typical) > 0.6 and typical > coarse / 3:
        whole = np.round(intervals / typical)
        regular = (whole >= 1) & (whole <= 4)
        return float(intervals[regular].sum() / whole[regular].sum())
    return float(intervals[intervals < 8 * coarse].mean())
