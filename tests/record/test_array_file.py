""".npz and .pt files."""

import os
import pickle
from collections import defaultdict

import numpy as np
import pytest

from pace.record import read_recording
from support import torch_files
from support.recordings import assert_same
from support.torch_files import Tensor

TURNS = {"samples first": lambda array: array, "joints first": np.transpose, "batch of one": lambda array: array[None]}


def theirs(run, wrap):
    """Under the keys of pace-sim2real."""
    arrays = {"time": run["time"], "des_dof_pos": run["target"], "dof_pos": run["position"]}
    return {key: wrap(array) for key, array in arrays.items()} | {"joint_names": run["joints"].tolist()}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("turn", TURNS.values(), ids=TURNS)
def test_npz_reads_either_way_round(tmp_path, run, save, turn):
    save(tmp_path / "run.npz", **theirs(run, turn))
    assert_same(read_recording(tmp_path / "run.npz"), run)


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "kind", [Tensor, np.array, np.ndarray.tolist, lambda rows: [Tensor(np.array(x)) for x in rows]]
)
@pytest.mark.parametrize("turn", [TURNS["samples first"], TURNS["joints first"]])
def test_pt_reads_tensors_arrays_and_lists_either_way_round(tmp_path, run, turn, kind, legacy):
    file = torch_files.save(tmp_path / "run.pt", theirs(run, lambda array: kind(turn(array))), legacy)
    assert_same(read_recording(file), run)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_plain_pickle_reads(tmp_path, run, protocol):
    (tmp_path / "run.pkl").write_bytes(pickle.dumps(run | {"kp": np.float32(25), "about": {"by": "me"}}, protocol))
    recording = read_recording(tmp_path / "run.pkl")
    assert_same(recording, run)
    assert (recording.kp == 25).all()


def test_loggers_defaultdict_of_rows_reads(tmp_path, run):
    content = defaultdict(list, theirs(run, list) | {"seen": {1, 2}})
    assert_same(read_recording(torch_files.save(tmp_path / "run.pt", content)), run)


@pytest.mark.parametrize("dtype", [object, "S"])
def test_joint_names_may_be_objects_or_bytes(tmp_path, run, dtype):
    np.savez(tmp_path / "run.npz", **run | {"joints": run["joints"].astype(dtype)})
    assert_same(read_recording(tmp_path / "run.npz"), run)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("legacy", [False, True])
def test_pt_that_names_code_is_refused_and_runs_none(pace, tmp_path, run, legacy):
    torch_files.save(tmp_path / "run.pt", theirs(run, Tensor) | {"extra": MakesAFolder(tmp_path / "ran")}, legacy)
    pace("inspect", "run.pt").refused("mkdir", "never runs code")
    assert not (tmp_path / "ran").exists()


def test_npz_that_names_code_runs_none(tmp_path, run):
    np.savez(tmp_path / "run.npz", **run, extra=np.array([MakesAFolder(tmp_path / "ran")]))
    assert_same(read_recording(tmp_path / "run.npz"), run)
    assert not (tmp_path / "ran").exists()


def test_names_that_cannot_be_read_are_refused_and_not_taken_for_absent(pace, tmp_path, run):
    np.savez(tmp_path / "run.npz", **run | {"kp": np.array([MakesAFolder(tmp_path / "ran")] * 3)})
    pace("inspect", "run.npz").refused("kp")


def test_file_with_other_keys_lists_them(pace, tmp_path, run):
    torch_files.save(tmp_path / "weights.pt", {"time": run["time"], "actor.weight": Tensor(run["target"])})
    pace("inspect", "weights.pt").refused("no target", "actor.weight")
    pace("inspect", torch_files.save(tmp_path / "bare.pt", Tensor(run["target"]))).refused("no dict")


def test_newer_format_is_refused(pace, leg):
    pace("inspect", leg.variant("newer.npz", pace_version=2)).refused("version 2", "upgrade")
