"""What holds for the package as a whole."""

import importlib
import pkgutil
import sys

import pace
from pace.fit import fit
from pace.record import ReadOptions, read_recording
from pace.robot import load_robot
from support.cases import GO2_JOINTS


def test_no_function_shadows_a_module():
    names = [found.name for found in pkgutil.walk_packages(pace.__path__, "pace.") if found.name != "pace.__main__"]
    for name in names:
        importlib.import_module(name)
    for name in names:
        package, _, own = name.rpartition(".")
        assert getattr(sys.modules[package], own) is sys.modules[name]


def test_command_line_and_python_write_the_same_dynamics_file(pace, data, tmp_path):
    """The recording names no joints, and the verdict has advice that names arguments."""
    recording, model = data / "go2/traj_7.pt", data / "go2/go2.xml"
    flags = ("--robot", model, "--joints", ",".join(GO2_JOINTS), "--terms", "paper", "--end", 4, "--out", "fit")
    assert "--holdout" in str(pace("fit", recording, *flags, "--json").json["verdict"])
    read = read_recording(recording, ReadOptions(end=4))
    fit(load_robot(model), [read], joints=GO2_JOINTS, terms="paper").dynamics.save("python.json")
    assert (tmp_path / "python.json").read_text() == (tmp_path / "fit/dynamics.json").read_text()
