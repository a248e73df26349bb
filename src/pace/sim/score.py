"""Scores dynamics on recordings, by open-loop replay from the first sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pace.arrays import Floats, Mask, interpolate
from pace.dynamics import DelayPosition
from pace.record.recording import Recording
from pace.sim.match import Session
from pace.sim.replay import Launch, replay
from pace.sim.rig import Rig
from pace.sim.tape import Piece
from pace.terms import TERMS, Values, in_effect


@dataclass(frozen=True)
class Traces:
    """A recording beside its replays, which are `(samples, joints)` in the recording's column order."""

    recording: Recording
    simulated: Mapping[str, Floats]  # by the name of the dynamics


def baselines(rig: Rig) -> dict[str, Values]:
    """No joint dynamics at all, and the model's own where it has any."""
    own = rig.own_values()
    return {"unfitted": {}} | ({"model": own} if any(value.any() for value in own.values()) else {})


def explicit_law_is_stable(rig: Rig, values: Values, kp: Floats, kd: Floats, postures: Floats) -> bool:
    """Whether a PD law evaluated once a tick is clear of chatter, in each of these postures."""
    tick = rig.simulation.tick
    needed = 1.25 * (kd * tick / 2 + kp * tick**2 / 4)
    spare = np.diag(values.get("armature", 0.0) + values.get("damping", 0.0) * tick / 2 - needed)
    return all(np.linalg.eigvalsh(rig.inertia(posture) + spare)[0] > 0 for posture in postures)


def trace(
    session: Session,
    values: Values | None,
    delay_position: DelayPosition,
    workers: int,
) -> list[Traces]:
    """Replay every recording with the `baselines` and, if given, with `values` under the name "fitted"."""
    rig, tape = session.rig, session.tape
    exact: dict[str, Values] = {} if values is None else {"fitted": in_effect(values)}
    smooth: dict[str, Values] = {}
    gains = tape.drive.kp.max(axis=0), tape.drive.kd.max(axis=0)
    postures = tape.measured[:: len(tape.measured) // 8 + 1]
    for name, baseline in baselines(rig).items():
        # Without its armature a joint may chatter under a slow servo, and any fit would look good beside that.
        stable = not rig.simulation.servo_rate or explicit_law_is_stable(rig, baseline, *gains, postures)
        (exact if stable else smooth)[name] = baseline

    results = [{name: each.position.copy() for name in exact | smooth} for each in session.recordings]
    for variants, hung in product((exact, smooth), dict.fromkeys(session.rigs)):
        own = [piece for piece in tape.pieces if session.rigs[piece.recording] is hung]
        for pieces in _of_like_length(own) if variants else []:
            on = hung if variants is exact else hung.with_fast_servo()
            readings = _replay_pieces(session, on, pieces, list(variants.values()), delay_position, workers)
            for piece, per_variant in zip(pieces, readings, strict=True):
                ticks = np.arange(per_variant.shape[1], dtype=float)
                for name, reading in zip(variants, per_variant, strict=True):
                    sampled = interpolate(piece.sample_ticks, ticks, reading[:, piece.columns])
                    results[piece.recording][name][piece.rows] = sampled
    return [Traces(*pair) for pair in zip(session.recordings, results, strict=True)]


def _of_like_length(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Groups that can share a batch without much idle stepping."""
    groups: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.begin - piece.end):
        if not groups or piece.end - piece.begin < 0.6 * (groups[-1][0].end - groups[-1][0].begin):
            groups.append([])
        groups[-1].append(piece)
    return groups


def _replay_pieces(
    session: Session,
    rig: Rig,
    pieces: Sequence[Piece],
    variants: Sequence[Values],
    delay_position: DelayPosition,
    workers: int,
) -> Floats:
    """Readings as `(pieces, variants, ticks, joints)`."""
    count = len(rig.joints)
    values = {
        name: np.array([each.get(name, np.full(count, TERMS[name].neutral)) for _ in pieces for each in variants])
        for name in set().union(*variants)
    }
    ticks = np.array([piece.begin for piece in pieces for _ in variants])
    velocity = np.array([piece.velocity for piece in pieces for _ in variants])
    launch = Launch.afresh(ticks, session.tape.measured[ticks], velocity)
    length = pieces[0].end - pieces[0].begin
    readings = replay(rig, session.tape.drive, values, delay_position, launch, length, workers)
    return readings.reshape(len(pieces), len(variants), length, count)


def rms(traces: Sequence[Traces], name: str, held_out: bool | None = None) -> float | None:
    """The root of the mean squared error over samples and joints; None if there is no such sample."""
    errors = [error.ravel() for _, error in residuals(traces, name, held_out)]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else None


def rms_by_joint(traces: Sequence[Traces], name: str, held_out: bool | None = None) -> dict[str, float]:
    errors: dict[str, list[Floats]] = {}
    for recording, error in residuals(traces, name, held_out):
        for joint, column in zip(recording.joints, error.T, strict=True):
            errors.setdefault(joint, []).append(column)
    return {joint: float(np.sqrt(np.mean(np.concatenate(parts) ** 2))) for joint, parts in errors.items()}


def scored_rows(recording: Recording, held_out: bool | None) -> Mask:
    """The held-out samples, the others, or with None both."""
    return recording.scored if held_out is None else recording.scored & (recording.holdout == held_out)


def residuals(traces: Sequence[Traces], name: str, held_out: bool | None) -> list[tuple[Recording, Floats]]:
    """Replay less measurement, for each recording that has such samples. "target" scores the commands."""
    pairs = []
    for each in traces:
        rows = scored_rows(each.recording, held_out)
        replayed = each.recording.target if name == "target" else each.simulated.get(name)
        if replayed is not None and rows.any():
            pairs.append((each.recording, (replayed - each.recording.position)[rows]))
    return pairs
