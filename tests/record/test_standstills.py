"""A reading that stands is stale if its joint moved, and not if it rested, stuck or met a stop."""

import numpy as np
import pytest

from pace.record import make_recording, read_recording
from pace.record.columns import name_columns
from support.recordings import said, warnings

TIME = np.arange(1600) / 200
JOINTS = ["hip", "thigh", "knee"]
ENCODERS = {"exact": (1e-9, 0), "noisy": (1e-9, 3e-4), "14 bits, noisy": (4e-4, 3e-4), "12 bits": (1.5e-3, 0)}


def sweep(phase=0.0):
    return 0.4 * np.sin(2 * np.pi * (0.4 * TIME + 0.1 * TIME**2) + phase)


def steps(rng):
    return np.repeat(rng.uniform(-0.6, 0.6, 10), 160)


def followed(target, dead_band=0.01, stop=np.inf):
    """A joint of 25 rad/s with 70 % damping, whose friction holds it against an error of `dead_band`."""
    position, at, speed, tick = np.empty_like(target), min(target[0], stop), 0.0, 1 / 200
    for row, goal in enumerate(target.tolist()):
        position[row] = at
        push = speed + tick * 625 * (goal - at)
        speed = max(abs(push) - tick * 625 * dead_band, 0) * (1 if push > 0 else -1) / (1 + tick * 35)
        at, speed = (at + tick * speed, speed) if at + tick * speed < stop else (stop, 0.0)
    return position


def encoded(position, count, noise, rng):
    return np.round((position + noise * rng.standard_normal(position.shape)) / count) * count


def leg_with_frozen(column, spans, encoder="noisy"):
    target = np.column_stack([sweep(phase) for phase in range(3)])
    position = np.column_stack([followed(each) for each in target.T])
    position = encoded(position, *ENCODERS[encoder], np.random.default_rng(0))
    frozen = np.zeros(len(TIME), dtype=bool)
    for first, last in spans:
        position[first:last, column], frozen[first:last] = position[max(first - 1, 0), column], True
    return make_recording(TIME, target, position, JOINTS), frozen


def test_coarse_encoder_at_rest_is_not_stale(data):
    recording = read_recording(data / "faults/stale_at_rest/run.csv")
    assert "stale" not in warnings(recording) and recording.scored.all() and not recording.restarts


@pytest.mark.parametrize("count", [1e-5, 4e-4, 1.5e-3, 0.012])
def test_joint_that_rests_sticks_or_meets_a_stop_is_not_stale(count):
    rng = np.random.default_rng(1)
    for _ in range(12):
        target = steps(rng) if rng.random() < 0.5 else sweep(rng.uniform(0, 6))
        position = followed(target, rng.uniform(0, 0.12), rng.choice([np.inf, 0.2]))
        recording = make_recording(TIME, target, encoded(position, count, rng.choice([0, 3e-4]), rng))
        assert "stale" not in warnings(recording)


def test_coarse_encoder_that_was_resampled_is_not_stale():
    rng = np.random.default_rng(2)
    target = steps(rng)
    counts = encoded(np.convolve(target, 0.06 * 0.94 ** np.arange(400))[: len(TIME)], 1.5e-3, 0, rng)
    resampled = np.interp(TIME, TIME + rng.uniform(-1e-3, 1e-3, len(TIME)), counts)
    assert "stale" not in warnings(make_recording(TIME, target, resampled))


@pytest.mark.parametrize(
    "name", ["faults/blocked_joint/run.npz", "mistakes/drive_off/run.npz", "mistakes/columns_swapped/holdout.npz"]
)
def test_blocked_limp_or_exchanged_joint_is_not_stale(data, name):
    recording = read_recording(data / name)
    assert "stale" not in warnings(recording) and recording.left_out is None and recording.scored.mean() > 0.99


def test_frozen_encoder_is_named_with_its_time(data):
    recording = read_recording(data / "faults/frozen_encoder/run.npz")
    assert "FL_thigh_joint stands still from 3.00 to 5.00 s" in said(recording, "stale")
    np.testing.assert_allclose(recording.time[~recording.trusted][[0, -1]], [3, 5], atol=0.011)
    np.testing.assert_allclose(recording.time[list(recording.restarts)], [5], atol=0.011)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_frozen_stretch_is_set_aside_whatever_its_joint_length_and_place(encoder):
    rng = np.random.default_rng(3)
    for length in (60, 150, 400, 700):
        for first in (0, int(rng.integers(50, 850)), len(TIME) - length):
            column, last = rng.integers(3), first + length
            recording, frozen = leg_with_frozen(column, [(first, last)], encoder)
            assert JOINTS[column] in said(recording, "stale"), (first, last)
            assert not (recording.trusted | recording.scored)[frozen].any()
            assert recording.trusted[~frozen].mean() > 0.97
            assert recording.restarts == ((last,) if last < len(TIME) else ())


@pytest.mark.parametrize("encoder", ENCODERS)
def test_frozen_reading_is_found_though_it_begins_at_a_turn_and_comes_back_without_a_jump(encoder):
    target = 0.4 * np.cos(2 * np.pi * TIME)
    position = encoded(followed(target), *ENCODERS[encoder], np.random.default_rng(4))
    first = 400 + int(position[400:600].argmax())
    position[first : first + 400] = position[first]
    assert not make_recording(TIME, target, position).trusted[first + 1 : first + 400].any()


def test_replay_starts_afresh_behind_each_frozen_stretch():
    recording, _ = leg_with_frozen(1, [(200, 300), (700, 900)])
    assert recording.restarts == (300, 900) and "to 1.50 s, 3.50 to 4.50 s" in said(recording, "stale")


@pytest.mark.parametrize("span", [(300, 1400), (0, 1600)], ids=["most of the run", "all of it"])
def test_joint_that_is_mostly_frozen_is_left_out_alone(span):
    recording, frozen = leg_with_frozen(2, [span])
    assert warnings(recording) == {"stale"} and "knee" in said(recording, "stale")
    assert recording.trusted.all() and recording.scored.all() and not recording.restarts
    np.testing.assert_array_equal(recording.left_out, np.outer(frozen, [False, False, True]))
    assert name_columns(recording, JOINTS[:2]).left_out is None
