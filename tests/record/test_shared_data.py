"""Other people's files, against what their README says of them."""

import numpy as np
import pytest

from pace.record import read_recording
from support.cases import codes
from support.recordings import warnings

MESSAGES = {
    "split_mcap": 6074,
    "split_sqlite3": 6074,
    "no_metadata_mcap": 3177,
    "no_metadata_sqlite3": 3177,
    "service_events": 10,
    "empty": 0,
    "zstd_mcap": 6,
    "zstd_sqlite3": 6,
    "jazzy_robot": 1866 + 4712,
}


@pytest.mark.parametrize(("name", "count"), MESSAGES.items())
def test_bag_opens_with_every_message_and_says_what_is_missing(pace, data, name, count):
    summary = pace("inspect", data / "bags" / name, "--json").json
    assert sum(summary["topics"].values()) == count
    assert codes(summary) == {"nothing_to_fit"} and "no joint commands" in summary["warnings"][0]["message"]


def test_joint_states_of_a_real_robot_are_counted(pace, data):
    summary = pace("inspect", data / "bags/jazzy_robot", "--json").json
    assert summary["samples"] == summary["topics"]["/joint_states"] == 1866


@pytest.mark.parametrize(("name", "shape", "rate"), [("igris", (18000, 14), 300), ("husky", (9600, 12), 200)])
def test_other_labs_files_have_their_shape_and_rate(data, name, shape, rate):
    recording = read_recording(data / "formats" / f"{name}_chirp.pt")
    assert recording.position.shape == recording.target.shape == shape
    assert 1 / recording.period == pytest.approx(rate, rel=1e-3)


def test_go2s_stale_rows_are_reported_and_not_fitted(data):
    recording = read_recording(data / "go2/traj_0.pt")
    repeats = (np.diff(recording.position, axis=0, prepend=np.nan) == 0).all(axis=1)
    assert warnings(recording) == {"stale"}
    assert recording.trusted[~repeats].all() and recording.trusted[repeats].mean() < 0.02


@pytest.mark.parametrize(
    "name",
    ["go2/traj_7.pt", "go2/traj_8.pt", "go2/traj_9.pt", "aliengo/traj_0.pt", "anymal/noisy.npz", "anymal/clean.npz"],
)
def test_clean_runs_have_no_warning(data, name):
    recording = read_recording(data / name)
    assert not warnings(recording) and recording.scored.all() and not recording.restarts
    assert recording.kp is not None and recording.commands is None
