"""Scores dynamics on recordings, by open-loop replay from the first sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, in_effect, stacked
from pace.actuator.terms.imu import ACCEL, GYRO
from pace.core.arrays import Floats, Mask, interpolate
from pace.problem.long_replay import long_replay
from pace.problem.match import Problem
from pace.problem.resample import Piece
from pace.problem.swing_replay import SwingReplay
from pace.record.recording import Recording
from pace.sim.model import MountedModel
from pace.sim.replay import InitialState


@dataclass(frozen=True)
class Traces:
    """A recording beside its replays, which are `(samples, joints)` in the recording's column order."""

    recording: Recording
    simulated: Mapping[str, Floats]  # by the name of the dynamics
    base: Floats | None = None  # (samples, 6) the gyro and the accelerometer in the base's axes, if they moved it


def baselines(mounted: MountedModel) -> dict[str, Values]:
    """No joint dynamics at all, and the model's own where it has any."""
    own = mounted.own_values()
    return {"unfitted": {}} | ({"model": own} if any(value.any() for value in own.values()) else {})


def explicit_law_is_stable(mounted: MountedModel, values: Values, kp: Floats, kd: Floats, postures: Floats) -> bool:
    """Whether a PD law evaluated once a tick is clear of chatter, in each of these postures."""
    tick = mounted.simulation.tick
    needed = 1.25 * (kd * tick / 2 + kp * tick**2 / 4)
    spare = np.diag(values.get("armature", 0.0) + values.get("damping", 0.0) * tick / 2 - needed)
    return all(np.linalg.eigvalsh(mounted.inertia(posture) + spare)[0] > 0 for posture in postures)


def trace(
    problem: Problem,
    values: Values | None,
    delay_position: DelayPosition,
    workers: int,
    with_baselines: bool = True,
) -> list[Traces]:
    """Replay every recording with the `baselines` and, if given, with `values` under the name "fitted"."""
    mounted, resampled = problem.mounted, problem.resampled
    imu = {name: value for name, value in (values or {}).items() if TERMS[name].of_the_imu} or problem.imu_guess
    exact: dict[str, Values] = {} if values is None else {"fitted": in_effect(values | imu)}
    smooth: dict[str, Values] = {}
    gains = resampled.commands.kp.max(axis=0), resampled.commands.kd.max(axis=0)
    postures = resampled.measured[:: len(resampled.measured) // 8 + 1]
    others = baselines(mounted) if with_baselines else {}
    for name, baseline in others.items():
        # Without its armature a joint may chatter under a slow servo, and any fit would look good beside that.
        stable = not mounted.simulation.servo_rate or explicit_law_is_stable(mounted, baseline, *gains, postures)
        (exact if stable else smooth)[name] = baseline | imu

    results = [{name: recording.position.copy() for name in exact | smooth} for recording in problem.recordings]
    in_air = [piece for piece in resampled.pieces if not problem.recordings[piece.recording].on_ground]
    if problem.walk:
        _replay_swings(problem, exact | smooth, delay_position, workers, results)
    for variants, hung in product((exact, smooth), dict.fromkeys(problem.mounted_models)):
        own = [piece for piece in in_air if problem.mounted_models[piece.recording] is hung]
        for pieces in _of_like_length(own) if variants else []:
            on = hung if variants is exact else hung.with_fast_servo()
            readings = _replay_pieces(problem, on, pieces, list(variants.values()), delay_position, workers)
            for piece, per_variant in zip(pieces, readings, strict=True):
                ticks = np.arange(per_variant.shape[1], dtype=float)
                for name, reading in zip(variants, per_variant, strict=True):
                    sampled = interpolate(piece.sample_ticks, ticks, reading[:, piece.columns])
                    results[piece.recording][name][piece.rows] = sampled
    # A link with no mass and no armature has no motion to speak of.
    broken = {name for result in results for name in others if not np.isfinite(result[name]).all()}
    results = [{name: replayed for name, replayed in result.items() if name not in broken} for result in results]
    return [
        Traces(_as_scored(problem, number), result, _base(problem, number)) for number, result in enumerate(results)
    ]


def _replay_swings(
    problem: Problem,
    variants: Mapping[str, Values],
    delay_position: DelayPosition,
    workers: int,
    results: Sequence[dict[str, Floats]],
) -> None:
    """Add each variant's error to the `results`, which hold the readings. A limb in stance keeps those."""
    swings, measured = SwingReplay.of(problem, workers), problem.resampled.measured
    for name, values in variants.items():
        error = swings.settled(values, delay_position) - measured
        for number, recording in enumerate(problem.recordings):
            if recording.on_ground:
                results[number][name] += _at_samples(problem, number, error * problem.resampled.trusted)


def _as_scored(problem: Problem, number: int) -> Recording:
    recording = problem.recordings[number]
    if not recording.on_ground:
        return recording
    return replace(recording, left_out=~_at_samples(problem, number, problem.resampled.trusted))


def _at_samples(problem: Problem, number: int, by_tick: NDArray[Any]) -> NDArray[Any]:
    columns = [problem.mounted.joints.index(joint) for joint in problem.recordings[number].joints]
    return by_tick[problem.resampled.ticks_of(number)][:, columns]


def _base(problem: Problem, number: int) -> Floats | None:
    if (imu := problem.resampled.commands.imu) is None or not problem.mounted_models[number].base_dofs:
        return None
    ticks = problem.resampled.ticks_of(number)
    return np.hstack([imu[ticks, GYRO], imu[ticks, ACCEL]])


def _of_like_length(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Groups that can share a batch without much idle stepping."""
    groups: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.begin - piece.end):
        if not groups or piece.end - piece.begin < 0.6 * (groups[-1][0].end - groups[-1][0].begin):
            groups.append([])
        groups[-1].append(piece)
    return groups


def _replay_pieces(
    problem: Problem,
    mounted: MountedModel,
    pieces: Sequence[Piece],
    variants: Sequence[Values],
    delay_position: DelayPosition,
    workers: int,
) -> Floats:
    """Readings as `(pieces, variants, ticks, joints)`."""
    count = len(mounted.joints)
    values = stacked([*variants] * len(pieces), count)
    ticks = np.array([piece.begin for piece in pieces for _ in variants])
    velocity = np.array([piece.velocity for piece in pieces for _ in variants])
    initial = InitialState.afresh(ticks, problem.resampled.measured[ticks], velocity)
    length = pieces[0].end - pieces[0].begin
    readings = long_replay(mounted, problem.resampled, values, delay_position, initial, length, workers)
    return readings.reshape(len(pieces), len(variants), length, count)


def rms(traces: Sequence[Traces], name: str, held_out: bool | None = None) -> float | None:
    """The root of the mean squared error over samples and joints; None if there is no such sample."""
    errors = list(_residuals(traces, name, held_out).values())
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else None


def rms_by_joint(traces: Sequence[Traces], name: str, held_out: bool | None = None) -> dict[str, float]:
    return {
        joint: float(np.sqrt(np.mean(residual**2))) for joint, residual in _residuals(traces, name, held_out).items()
    }


def scored_rows(recording: Recording, held_out: bool | None) -> Mask:
    """The held-out samples, the others, or with None both."""
    return recording.scored if held_out is None else recording.scored & (recording.holdout == held_out)


def _residuals(traces: Sequence[Traces], name: str, held_out: bool | None) -> dict[str, Floats]:
    """Replay less measurement, for each joint that has such samples. "target" scores the commands."""
    parts: dict[str, list[Floats]] = {}
    for traced in traces:
        recording, rows = traced.recording, scored_rows(traced.recording, held_out)
        replayed = recording.target if name == "target" else traced.simulated.get(name)
        for column, (joint, own) in enumerate(zip(recording.joints, rows & recording.kept.T, strict=True)):
            if replayed is not None and own.any():
                parts.setdefault(joint, []).append(replayed[own, column] - recording.position[own, column])
    return {joint: np.concatenate(part) for joint, part in parts.items()}
