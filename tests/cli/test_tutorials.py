"""The tutorials that need no ROS, command by command."""

import json
import re

import mujoco
import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.policy import load_policy
from pace.runtime.deployment import plan
from pace.task.command_limits import CommandLimits
from support.tutorials import as_in_a_clone, blocks, commands

NUMBER = r"-?\d+\.\d+"


def shows(printed, excerpt):
    """Each line of the excerpt starts a printed one, with numbers that are within 5 %."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]

    def starts(line, start):
        numbers = [float(number) for number in re.findall(NUMBER, start)]
        found = [float(number) for number in re.findall(NUMBER, line)][: len(numbers)]
        same_words = re.sub(NUMBER, "#", line).startswith(re.sub(NUMBER, "#", start))
        return same_words and found == pytest.approx(numbers, rel=0.05)

    return all(any(starts(line, " ".join(start.split())) for line in lines) for start in excerpt.splitlines())


def test_csv_tutorial_prints_what_it_shows(pace, tmp_path):
    as_in_a_clone(tmp_path)
    ran = [pace(*command[1:]) for command in commands("tutorial-fit.md")]
    assert [run.status for run in ran] == [0] * 6
    good, bad = blocks("tutorial-fit.md", "text")
    assert shows(ran[2].out, good) and shows(ran[3].out, bad) and not shows(ran[3].out, good)
    assert (tmp_path / "first_fit/report.html").is_file()
    assert mujoco.MjModel.from_xml_path("fitted.xml").joint("FL_knee").frictionloss == pytest.approx(0.49, rel=0.05)


def test_urdf_tutorial_runs_and_a_policy_whose_training_was_cut_short_fails_its_first_stage(pace, tmp_path):
    """The whole training takes a minute or two, and gives another policy on each processor."""
    as_in_a_clone(tmp_path)
    shorter = {"train": ["--iterations", 1], "play": ["--seconds", 2], "deploy": ["--seconds", 5]}
    ran = [pace(*command[1:], *shorter.get(command[1], [])) for command in commands("tutorial-walking.md")]
    assert [run.status for run in ran] == [0] * 7 + [3], [run.err for run in ran]
    assert all((tmp_path / page).is_file() for page in ("quadruped_stance.html", "preview.html", "walk.html"))
    assert load_policy("walk").metadata.dynamics.verdict.status == "good"
    checks = json.loads((tmp_path / "walk/policy.ladder/sil.json").read_text())["checks"]
    assert {check["name"]: check["passed"] for check in checks}["walks"]


def test_driver_tutorial_ends_with_a_good_fit_of_the_pendulum(pace, tmp_path):
    as_in_a_clone(tmp_path)
    assert [pace(*command[1:]).status for command in commands("tutorial-no-ros.md")] == [0] * 3
    found = json.loads((tmp_path / "bags/first_fit/dynamics.json").read_text())
    values = np.hstack([found["parameters"][name]["value"] for name in ("armature", "damping", "friction", "delay")])
    assert found["verdict"]["status"] == "good" and values == pytest.approx([0.02, 0.1, 0.1, 0.005], rel=0.1)


def test_drift_tutorial_finds_the_load_and_the_wear_and_refits_them(pace, tmp_path, monkeypatch):
    """With short walks, one iteration, and no search for the range of commands. benchmarks/drift.py runs it whole."""
    as_in_a_clone(tmp_path)
    monkeypatch.setattr(plan, "find_command_limits", lambda policy, _: CommandLimits.as_trained(policy.metadata))
    deploy, fit, train, deploy_again = (command[1:] for command in commands("tutorial-drift.md"))

    worn = pace(*deploy, "--seconds", 7, "--json")
    outcome = json.loads(worn.out)
    assert (outcome["fault"], worn.status) == (None, 0 if outcome["passed"] else 3)
    assert {change["parameter"] for change in outcome["drift"]["changes"]} == {"base_mass", "friction"}
    assert outcome["drift"]["next_steps"] == [
        line.strip() for line in blocks("tutorial-drift.md", "text")[0].splitlines()[-2:]
    ]

    assert pace(*fit).status == pace(*train, "--iterations", 1).status == 0
    found, true = load_policy("demo_adapted").metadata.dynamics, load_dynamics("examples/worn_demo.json")
    found, true = found.values(true.joints), true.values(true.joints)
    assert found["base_mass"][0] == pytest.approx(3, abs=0.3)
    assert np.median(found["friction"] / true["friction"]) == pytest.approx(1, abs=0.1)
    assert found["bias"] == pytest.approx(true["bias"])  # the deployed fit's
    assert shows(pace(*deploy_again, "--seconds", 7).out, blocks("tutorial-drift.md", "text")[1])
