"""A flag or a key either acts, or the user is told that it does not."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.record import ReadOptions, read_recording
from pace.robot import load_robot
from pace.sim.drives import as_fitted
from pace_ros.plans import deployment_plan
from support.cases import codes


def test_column_flag_that_names_nothing_is_reported_and_one_that_does_keeps_what_the_file_states(pace, quick_leg):
    np.savez("run.npz", **np.load(quick_leg.file), payload_bodies=["knee_link"], payload_mass=[0.5], firmware="1.2")
    assert "unused" in codes(pace("inspect", "run.npz", "--position", "*_filterd", "--json").json)
    chosen = read_recording("run.npz", ReadOptions(position=["position"]))
    assert (chosen.payload, chosen.firmware) == ({"knee_link": 0.5}, "1.2") and not chosen.notices


def test_effort_limit_that_was_edited_since_the_fit_holds(tmp_path, quick_leg):
    (tmp_path / "robot.yaml").write_text(f"model: {quick_leg.model}\njoints: {{hip: {{effort_limit: 5}}}}")
    fit = Dynamics(joints=["hip", "knee"], terms=[], parameters={}, simulation={"step": 0.005}, effort_limit=[20, 20])
    assert as_fitted(load_robot(tmp_path / "robot.yaml"), fit).column("effort_limit", fit.joints).tolist() == [5, 20]


def test_command_to_paste_repeats_every_flag_of_the_fit(pace, quick_leg):
    flags = ("--terms", "paper", "--kp-scale", "hip=1.01", "--only-in-recording", "--firmware", "a b")
    ran = pace("fit", quick_leg.file, *quick_leg.flags, *flags, "--out", "out")
    pasted = shlex.split(ran.out.rpartition("with that run: ")[2])
    assert {"--terms=paper", "--kp-scale=hip=1.01", "--only-in-recording", "--firmware=a b", "--out=out"} <= set(pasted)


def test_preview_and_recording_at_once_are_refused(pace):
    pace("excite", "--robot", "demo", "--sim", "--dry-run", "--out", "bag").refused("give one of them")
    pace("excite", "--robot", "demo", "--dry-run", "--dynamics", "model").refused("leave out --dynamics")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", [{"torque": "0.3"}, {"seconds": "10"}])
def test_limit_that_a_free_run_would_not_keep_is_refused(arguments):
    with pytest.raises(InputError, match="leave it out"):
        deployment_plan({"stage": "free", "skip": "sil,hil,restrained"} | arguments)
