"""Each command leads to the next, and a fit is told of its robot and its columns only once."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from pace.policy.policy import DEMO_POLICY
from pace.record import read_recording
from support import models


def next_commands(ran):
    assert ran.status == 0, ran.err
    return [shlex.split(line.partition(": ")[2])[1:] for line in ran.out.splitlines() if line.startswith("Next")]


def test_pasting_each_next_command_leads_from_a_model_to_its_export_with_found_beside_true(pace, tmp_path):
    (tmp_path / "my leg.xml").write_text(models.mjcf(models.leg()))
    waiting, done, outputs = next_commands(pace("init", "my leg.xml", "--out", "my leg.yaml")), [], {}
    settings = tmp_path / "my leg.yaml"
    settings.write_text(settings.read_text().replace("duration: 20", "duration: 4"))
    while waiting:
        ran = pace(*(command := waiting.pop(0)))
        done.append(command[0])
        outputs[command[0]], waiting = ran.out, waiting or next_commands(ran)
    assert done == ["excite", "excite", "fit", "excite", "fit", "export"] and (tmp_path / "fitted.xml").is_file()
    row = next(line.split() for line in outputs["fit"].splitlines() if line.startswith("knee"))
    found, true = np.array(row[1:7], dtype=float).reshape(3, 2).T
    assert found == pytest.approx(true, rel=0.05) and 0.002 < true[0] < 0.04 and true.min() > 0


def test_next_command_after_a_good_play_passes_the_first_stage_with_no_ros(pace):
    shutil.copy(DEMO_POLICY, "my policy.onnx")
    (command,) = next_commands(pace("play", "my policy.onnx", "--seconds", 4, "--out", "play.html"))
    assert pace(*command, "--seconds", 5, "--json").json["passed"]
    assert json.loads(Path("my policy.ladder/sil.json").read_text())["passed"]


def test_dynamics_model_simulates_the_models_own_joints(pace, leg):
    assert (
        pace("excite", "--robot", leg.model, "--sim", "--dynamics", "model", "--duration", 2, "--out", "bag").status
        == 0
    )
    assert read_recording("bag").ground_truth is None and pace("validate", "bag", "--json").json["rms"] < 1e-6


def test_fit_remembers_its_robot_and_its_columns_also_when_it_is_copied_away(pace, quick_leg, tmp_path):
    order, arrays = [2, 0, 1], quick_leg.arrays
    columns = {key: np.column_stack([arrays[key][:, order], 0 * arrays["time"]]) for key in ("target", "position")}
    run = quick_leg.variant("odd.npz", joints=["m0", "m1", "m2", "m3"], kp=25, kd=arrays["kd"].ravel()[0], **columns)
    shutil.copy(quick_leg.model, "leg.xml")
    flags = ("--terms", "armature,damping,friction,bias,delay", "--json")
    fit = pace("fit", run, "--robot", "leg.xml", "--joints", "knee,hip,thigh,-", "--out", "fit", *flags).json
    checked = pace("validate", run, "--dynamics", "fit", "--json").json
    assert list(checked["rms_by_joint"]) == ["knee", "hip", "thigh"] and checked["rms"] < 1.2 * fit["rms"]["train"]
    assert pace("fit", run, "--start-from", "fit", "--out", "again", *flags).json["joints"] == fit["joints"]

    (tmp_path / "fit/dynamics.json").rename("copied.json")
    (tmp_path / "leg.xml").write_text(models.mjcf(models.leg(size=2)))
    assert pace("validate", run, "--dynamics", "copied.json", "--json").json["rms"] == pytest.approx(
        checked["rms"], rel=0.01
    )
    assert pace("export", "copied.json", "--to", "pace", "--joints", "model", "--out", "x.json", "--force").status == 0
    assert json.loads((tmp_path / "x.json").read_text())["joint_order"] == ["hip", "thigh", "knee"]


def test_model_is_short_for_the_models_order(pace, quick_leg):
    unnamed = quick_leg.variant("unnamed.npz", joints=None)
    named, short = (
        pace("validate", *each, *quick_leg.flags, "--json").json["rms_by_joint"]
        for each in ([quick_leg.file], [unnamed, "--joints", "model"])
    )
    assert short == named
    pace("inspect", unnamed, "--joints", "model").refused("needs a robot")
    pace("train", "--out", "walk").refused("--robot")
