"""Gives resampled recordings their IMU in the base's axes, once the joints have borne it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pace.actuator.terms import Values
from pace.actuator.terms import imu as terms
from pace.core.arrays import Floats, Ints, interpolate, latest, noise_level
from pace.errors import InputError, Notice
from pace.problem.imu import base_summary, mountings, stated_place
from pace.problem.imu_check import check_sizes, settle_mounting
from pace.problem.imu_regression import ImuRegression
from pace.problem.resample import Resampled
from pace.problem.swings import Contacts
from pace.record.recording import Imu, Recording
from pace.robot import Robot
from pace.robot.model import tree
from pace.sim.model import MountedModel

EDGE = 0.5  # s at either end of a piece, for which a late or an early IMU has no reading
GAP, SPOILT = 0.03, 0.06  # s with no sound sample, and the time to either side whose slopes that spoils
CUTOFF, CUTOFF_ON_GROUND = 50.0, 150.0  # Hz; a footfall shakes the base faster than ropes can
GAIN_ERROR = 0.01


@dataclass(frozen=True)
class MovingBase:
    resampled: Resampled
    guess: Values = field(default_factory=dict)  # of the IMU's terms
    stated: Mapping[str, float] = field(default_factory=dict)
    errors: tuple[Floats, ...] = ()  # that the resampled IMU may have
    notices: tuple[Notice, ...] = ()


def move_base(
    robot: Robot,
    resampled: Resampled,
    moving: Mapping[int, tuple[Recording, MountedModel]],
    contacts: Contacts | None = None,
) -> MovingBase:
    """`moving` holds the recordings whose base moved, by their number. Those on the ground need their `contacts`."""
    up = tree.rotation(tree.quaternion(robot.base_rpy))[2]
    imu, found, notices = np.zeros((len(resampled.measured), 9)), [], []
    imu[:, terms.ACCEL] = np.linalg.norm(robot.model.opt.gravity) * up
    errors = np.zeros((2, *imu.shape))
    for number, (recording, mounted) in moving.items():
        assert recording.imu is not None
        tick, frames = mounted.simulation.tick, mountings(robot, recording)
        ticks, usable, time = _ticks(resampled, number, recording, tick)
        cutoff, upright, in_air, sized = CUTOFF, up, None, recording.imu
        if contacts and recording.on_ground:
            cutoff, upright, in_air = CUTOFF_ON_GROUND, np.array([0.0, 0, 1]), contacts.in_air
            stood = contacts.carried[ticks][latest(sized.time, time)]
            sized = replace(sized, accel=sized.accel[stood])
        readings, unturned = imu.copy(), None if recording.imu.orientation is None else imu.copy()
        readings[ticks] = _on_ticks(recording.imu, time, tick, cutoff)
        if unturned is not None:
            unturned[ticks] = _on_ticks(_from_world(recording.imu), time, tick, cutoff)
        regression = ImuRegression(mounted, resampled, usable, robot.column("unit_scale", mounted.joints), in_air)
        try:
            check_sizes(sized)
            source, guess = settle_mounting(regression, readings, unturned, frames, upright)
        except InputError as error:
            raise InputError(f"{recording.source}: {error}") from error
        rotation = frames[source].rotation
        to_base = np.kron(np.eye(3), rotation.T)
        imu[ticks] = readings[ticks] @ to_base
        errors[:, ticks] = [_on_ticks(error, time, tick, cutoff) @ to_base for error in _errors(recording.imu)]
        found.append((guess, stated_place(robot, recording)))
        speed = base_summary(recording)["angular_speed"]
        message = f"the base turned at {speed:.2g} rad/s RMS, so the replay moves it by the IMU, mounted as {source}"
        notices.append(Notice("moving_base", f"{recording.source}: {message}"))

    guess, place = found[0]
    stated = {} if place is None else {term.name: float(at) for term, at in zip(terms.PLACE, place, strict=True)}
    return MovingBase(
        replace(resampled, commands=replace(resampled.commands, imu=imu)),
        {name: np.full(resampled.measured.shape[1], value) for name, value in (guess | stated).items()},
        stated,
        tuple(errors),
        tuple(notices),
    )


def _ticks(resampled: Resampled, number: int, recording: Recording, tick: float) -> tuple[Ints, Ints, Floats]:
    """All of a recording's ticks, those fit for a regression, and each tick's time on its clock."""
    ticks, usable, times = [], [], []
    sound = recording.trusted & (~recording.holdout | recording.holdout.all())
    for piece in (piece for piece in resampled.pieces if piece.recording == number):
        own, at = np.arange(piece.end - piece.begin), np.round(piece.sample_ticks[sound[piece.rows]]).astype(int)
        ticks.append(piece.begin + own)
        times.append(np.interp(own, piece.sample_ticks, recording.time[piece.rows]))
        edge = min(EDGE / tick, len(own) / 5)
        at = at[(at > edge) & (at < len(own) - edge)]
        gaps = np.flatnonzero(np.diff(at) > max(GAP, 3 * recording.period) / tick)
        for begin, end in zip(at[gaps], at[gaps + 1], strict=True):
            at = at[(at < begin - SPOILT / tick) | (at > end + SPOILT / tick)]
        usable.append(piece.begin + at)
    if sum(map(len, usable)) < 20:
        raise InputError(f"{recording.source} is too short to check its IMU on; record several seconds of motion")
    return np.concatenate(ticks), np.concatenate(usable), np.concatenate(times)


def _on_ticks(imu: Imu, time: Floats, tick: float, cutoff: float) -> Floats:
    """Means over each tick, so that a fast IMU's noise and vibration are not folded down to slow ones."""
    from scipy.interpolate import CubicSpline

    # Across a gap, a spline would follow the noise at its ends far out.
    period = np.median(np.diff(imu.time))
    gaps = np.flatnonzero(np.diff(imu.time) > 4 * period)
    filled = (np.arange(imu.time[gap] + period, imu.time[gap + 1] - period / 2, period) for gap in gaps)
    known = np.sort(np.concatenate([imu.time, *filled]))
    spline = CubicSpline(known, interpolate(known, imu.time, np.hstack([imu.gyro, imu.accel])))
    begin = np.clip(time - tick / 2, imu.time[0], imu.time[-1] - tick)
    integral = spline.antiderivative()
    gyro, accel = np.hsplit((integral(begin + tick) - integral(begin)) / tick, 2)
    return _low_passed(np.hstack([gyro, (spline(begin + tick) - spline(begin))[:, :3] / tick, accel]), tick, cutoff)


def _low_passed(signals: Floats, tick: float, cutoff: float) -> Floats:
    """With no lag. Faster noise would shake the simulated joints free of their friction."""
    taps = np.arange(-(reach := round(2 / cutoff / tick)), reach + 1)
    kernel = np.sinc(min(2 * cutoff * tick, 1) * taps) * np.blackman(len(taps))
    padded = np.pad(signals, ((reach, reach), (0, 0)), mode="edge")
    return np.column_stack([np.convolve(column, kernel / kernel.sum(), "valid") for column in padded.T])


def _errors(imu: Imu) -> list[Imu]:
    """What may be wrong with any IMU, and no fit takes out: its noise, and a little of each sensor's gain."""
    random = np.random.default_rng(0)
    gyro, accel = (signal - signal.mean(axis=0) for signal in (imu.gyro, imu.accel))
    noises = [noise_level(signal) * random.standard_normal(signal.shape) for signal in (gyro, accel)]
    return [
        replace(imu, gyro=noises[0] + GAIN_ERROR * gyro, accel=noises[1]),
        replace(imu, gyro=0 * gyro, accel=GAIN_ERROR * accel),
    ]


def _from_world(imu: Imu) -> Imu:
    assert imu.orientation is not None
    gyro, accel = (tree.unrotated(imu.orientation, signal) for signal in (imu.gyro, imu.accel))
    return replace(imu, gyro=gyro, accel=accel)
