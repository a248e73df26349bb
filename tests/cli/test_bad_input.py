"""Exit 2, a message that names the cause, and nothing written."""

import sys

import numpy as np
import pytest


def with_nan(array):
    return np.where(np.arange(len(array))[:, None] == 100, [0, np.nan, 0], 0) + array


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda a: {"position": with_nan(a["position"])}, ["NaN", "sample 100", "thigh"]),
        (lambda a: {"target": with_nan(a["target"])}, ["target is NaN"]),
        (lambda a: {"kp": None}, ["kp is missing", "--kp"]),
        (lambda a: {"kd": None}, ["kd is missing"]),
        (lambda a: {"kp": 0 * a["kp"]}, ["kp is missing"]),
        (lambda a: {"kp": -a["kp"]}, ["kp of hip is -25"]),
        (lambda a: {"kp": a["kp"][:2]}, ["kp has the shape"]),
        (lambda a: {"joints": None}, ["--joints", "hip, thigh, knee"]),
        (lambda a: {"joints": ["hip", "thigh", "kne"]}, ["'kne'", "did you mean 'knee'"]),
        (lambda a: {"joints": ["hip", "thigh"]}, ["2 joints", "3 columns"]),
        (lambda a: {"joints": ["hip", "hip", "knee"]}, ["'hip' twice"]),
        (lambda a: {"target": None}, ["no target"]),
        (lambda a: {"target": a["target"][:, :2]}, ["2 columns of targets"]),
        (lambda a: {"time": a["time"][:-5]}, ["2395 samples"]),
        (lambda a: {"time": 0 * a["time"]}, ["does not advance"]),
        (lambda a: {key: a[key][:0] for key in ("time", "target", "position")}, ["only 0 samples"]),
        (lambda a: {"holdout": np.ones(len(a["time"]))}, ["held out"]),
    ],
)
def test_bad_recording(pace, leg, tmp_path, change, words):
    pace("fit", leg.variant("bad.npz", **change(leg.arrays)), *leg.flags, "--out", "out", "--json").refused(*words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--joints hip,thigh,ankle", ["'ankle'"]),
        ("--kp 1,2", ["2 values for 3 joints"]),
        ("--kp fast", ["--kp", "numbers"]),
        ("--kd nan", ["--kd is nan"]),
        ("--effort-limit 0", ["--effort-limit is 0"]),
        ("--terms armature,frction", ["did you mean 'friction'"]),
        ("--fix delay", ["NAME=VALUE"]),
        ("--fix dely=0", ["did you mean 'delay'"]),
        ("--fix delay=5", ["in s"]),
        ("--fix friction=-1", ["not a possible value"]),
        ("--fix bias:toe=0", ["'toe'"]),
        ("--fix delay_position=middle", ["command or torque"]),
        ("--optimizer adam", ["hybrid, cma"]),
        ("--workers 0", ["--workers"]),
        ("--seed -1", ["--seed"]),
        ("--servo-rate 0", ["servo rate"]),
        ("--start 9", ["leave nothing"]),
        ("--holdout nowhere.npz", ["nowhere.npz does not exist"]),
        ("--robot nowhere.xml", ["nowhere.xml does not exist"]),
    ],
)
def test_bad_flag(pace, leg, tmp_path, flags, words):
    pace("fit", leg.file, *leg.flags, "--out", "out", *flags.split()).refused(*words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["run.npz", "run.pt", "run.csv", "run.mcap", "run.db3", "run.bag", "run"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 not really", bytes(range(256)) * 9])
def test_empty_or_unreadable_file(pace, leg, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    pace("fit", name, *leg.flags, "--out", "out").refused(name, *([] if content else ["empty"]))


def test_wrong_joint_count(pace, leg):
    unnamed = leg.variant("unnamed.npz", joints=None)
    pace("validate", unnamed, *leg.flags, "--joints", "hip,thigh").refused("2 joints", "3 columns")


def test_outputs_never_replace_inputs(pace, leg, tmp_path):
    before = leg.file.read_bytes()
    pace("convert", leg.file, leg.file).refused("is an input")
    pace("validate", leg.file, *leg.flags, "--traces", leg.file).refused("is an input")
    pace("fit", leg.file, *leg.flags, "--out", leg.file).refused("is a file")
    assert leg.file.read_bytes() == before


def test_excite_needs_sim_and_a_known_signal(pace):
    pace("excite", "--robot", "demo", "--out", "bag").refused("--sim")
    pace("excite", "--robot", "demo", "--sim", "--signal", "chrip", "--out", "bag").refused("did you mean 'chirp'")


def test_library_that_does_not_load_is_blamed_and_the_file_is_not(pace, data, monkeypatch):
    for name in ("arro3.io", "onnxruntime"):
        monkeypatch.setitem(sys.modules, name, None)
    for ran in (pace("inspect", data / "faults/other_containers/run.parquet"), pace("play")):
        ran.refused("does not load", "pip install")
        assert "damaged" not in ran.err
