"""Angles that were logged within one turn come back continuous, and nothing else is changed."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import make_recording, read_recording
from pace.record.columns import name_columns
from support.recordings import said, warnings

TIME = np.arange(800) / 200
TURN = 2 * np.pi


def swing(centre, size=0.5):
    return centre + size * np.sin(5 * TIME), centre + size * np.sin(5 * TIME - 0.2)


def wrapped(angle, lowest=-np.pi):
    return (angle - lowest) % TURN + lowest


def test_reading_that_wraps_at_pi_follows_its_target(data):
    recording = read_recording(data / "faults/wrap_at_pi/run.csv")
    assert [notice.code for notice in recording.notices] == ["unwrapped"] and recording.scored.all()
    assert np.abs(recording.position - recording.target).max() < 0.5


@pytest.mark.parametrize("unit", [None, "deg"])
@pytest.mark.parametrize("lowest", [-np.pi, 0], ids=["at pi", "at zero"])
@pytest.mark.parametrize("which", ["position", "target", "both"])
def test_wrapped_angles_come_back_whole(which, lowest, unit):
    rng, scale = np.random.default_rng(0), 180 / np.pi if unit else 1
    for _ in range(5):
        target, position = swing(lowest + rng.choice([0, TURN]) + rng.uniform(-0.2, 0.2), rng.uniform(0.3, 2))
        position += 3e-4 * rng.standard_normal(len(TIME))
        logged = target if which == "position" else wrapped(target, lowest)
        read = position if which == "target" else wrapped(position, lowest)
        recording = make_recording(TIME, scale * logged, scale * read, angle_unit=unit)
        shift = TURN * round((recording.target[0, 0] - target[0]) / TURN) if which == "both" else 0
        np.testing.assert_allclose(recording.target[:, 0], target + shift, atol=1e-9)
        np.testing.assert_allclose(recording.position[:, 0], position + shift, atol=1e-9)
        assert [notice.code for notice in recording.notices] == ["unwrapped"]


def test_joint_that_spins_for_many_turns_is_not_taken_for_degrees():
    recording = make_recording(TIME, 10 * TIME, wrapped(10 * TIME - 0.1))
    np.testing.assert_allclose(recording.position[:, 0], 10 * TIME - 0.1, atol=1e-9)


def test_reading_that_stays_on_another_turn_moves_to_its_targets():
    target, position = swing(4)
    np.testing.assert_allclose(make_recording(TIME, target, wrapped(position)).position[:, 0], position)


def test_wrap_inside_a_gap_is_found():
    target, position = swing(np.pi)
    kept = (TIME < 0.5) | (TIME > 0.85)
    recording = make_recording(TIME[kept], target[kept], wrapped(position)[kept])
    np.testing.assert_allclose(recording.position[:, 0], position[kept])


def test_commands_at_their_own_times_are_unwrapped_too(tmp_path):
    target, position = swing(3)
    commands = {"command_time": TIME - 0.002, "command_target": wrapped(target)[:, None]}
    np.savez(tmp_path / "run.npz", time=TIME, target=wrapped(target), position=wrapped(position), **commands)
    np.testing.assert_allclose(read_recording(tmp_path / "run.npz").commands.target[:, 0], target)


@pytest.mark.parametrize("size", [0.7, 4.0, 6.0])
def test_jump_that_is_no_whole_turn_stays_a_jump(size):
    target, position = swing(2.8, 0.2)
    recording = make_recording(TIME, target, position - size * (TIME >= 2))
    assert warnings(recording) == {"jump"} and not said(recording, "unwrapped")


@pytest.mark.parametrize("size", [2, np.pi])
def test_target_that_really_steps_by_over_half_a_turn_is_kept(size):
    target = np.where(TIME % 2 < 1, -size, size)
    position = np.convolve(np.pad(target, (59, 0), mode="edge"), np.hanning(60) / np.hanning(60).sum(), "valid")
    recording = make_recording(TIME, target, position)
    np.testing.assert_array_equal(recording.target[:, 0], target)
    assert not said(recording, "unwrapped")


@pytest.mark.parametrize("per_turn", [360, 4096])
def test_degrees_or_counts_with_no_unit_are_refused_and_not_unwrapped(per_turn):
    target, position = swing(3)
    with pytest.raises(InputError, match="`angle_unit="):
        make_recording(TIME, target * per_turn / TURN, wrapped(position) * per_turn / TURN)


def test_wrap_in_a_column_that_is_left_out_is_not_reported():
    (target, position), (other_target, other) = swing(3), swing(0)
    recording = make_recording(TIME, np.c_[target, other_target], np.c_[wrapped(position), other])
    assert "wrist" in said(name_columns(recording, ["wrist", "-"]), "unwrapped")
    assert not name_columns(recording, ["-", "knee"]).notices
