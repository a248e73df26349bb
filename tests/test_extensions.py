"""Each program in examples/, and each of its extensions through the command line, as an installed package."""

import json
import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest

from pace.actuator.terms import TERMS
from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.export.exporter import EXPORTERS
from pace.extensions import Observation, Reward, register
from pace.policy import Runner, load_policy
from pace.policy.observations import OBSERVATIONS
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime import Reading
from pace.runtime.drivers import DRIVERS
from pace.task.rewards import REWARDS
from support.bench import Bench

EXAMPLES = Path(__file__).parents[1] / "examples"
NEED_HARDWARE = {EXAMPLES / "lerobot_driver.py"}
PRINTS = {
    "dead_band": "dead band, N m: 0.3 0.4 0.5",
    "action_rate": "mean action rate: 0.",
    "my_task": "mean lean: 0.",
    "turning_error": "last_action turning_error",
    "csv_exporter": "not expressed: bias",
    "pendulum_driver": "armature, kg m²: 0.020",
}


def forget_extensions():
    for registry in (TERMS, REWARDS, OBSERVATIONS, EXPORTERS, DRIVERS):
        for name in registry.added:
            del registry[name]


@pytest.fixture(autouse=True)
def fresh_process():
    yield
    forget_extensions()


@pytest.fixture
def uninstall(tmp_path, monkeypatch):
    """Gives examples/ the metadata that pip would. Returns a function that takes it away again."""
    groups = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]["entry-points"]
    (about := tmp_path / "site/pace_examples-0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: pace-examples\nVersion: 0\n")
    lines = (f"[{group}]\n{name} = {source}\n" for group, named in groups.items() for name, source in named.items())
    (about / "entry_points.txt").write_text("".join(lines))
    for folder in (EXAMPLES, about.parent):
        monkeypatch.syspath_prepend(folder)
    return lambda: ((about / "entry_points.txt").unlink(), forget_extensions())


@pytest.mark.parametrize("file", sorted(set(EXAMPLES.glob("*.py")) - NEED_HARDWARE), ids=lambda file: file.stem)
def test_example_runs_from_any_folder_and_leaves_nothing_there(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(file), run_name="__main__")
    assert PRINTS[file.stem] in capsys.readouterr().out and not list(tmp_path.iterdir())


def test_term_is_tried_only_where_it_is_named_and_a_file_that_needs_it_names_it(pace, uninstall):
    fit = load_dynamics(DEMO_DYNAMICS)
    planted = json.loads(fit.text())
    planted["terms"].append("dead_band")
    planted["parameters"]["dead_band"] = {"value": [0.4] * 12}
    Path("planted.json").write_text(json.dumps(planted))
    run = ("--robot", "demo", "--joints", "FL_thigh,FL_knee", "--duration", 6, "--noise", 2e-4, "--out", "bag")
    assert pace("excite", "--sim", "--dynamics", "planted.json", *run).status == 0
    found = pace("fit", "bag", "--terms", "auto,dead_band", "--out", "fit", "--json").json
    assert found["parameters"]["dead_band"]["value"] == pytest.approx([0.4, 0.4], abs=0.03)
    assert "dead_band" not in pace("fit", "bag", "--terms", "paper", "--out", "other", "--json").json["terms"]
    lost = pace("export", "fit", "--to", "urdf", "--out", "fitted.urdf", "--json").json["lost"]
    assert "dead_band" in {loss["what"] for loss in lost}
    uninstall()
    pace("validate", "bag", "--dynamics", "fit").refused("unknown term 'dead_band'", "install")


def test_policy_with_an_added_observation_plays_and_deploys_and_names_it_where_it_is_missing(pace, uninstall):
    train = ("train", "--robot", "demo", "--dynamics", DEMO_DYNAMICS, "--iterations", 1, "--out", "walk")
    added = ("--observations", "turning_error", "--rewards", "action_rate=-0.5")
    assert pace(*train, *added).status == 0
    pace(*train, *added[:2]).refused("another rewards")
    forget_extensions()
    policy = load_policy("walk")
    assert (
        policy.metadata.training["rewards"] == {"action_rate": [-0.5]}
        and pace("play", "walk", "--seconds", 1).status == 0
    )

    bench = Bench(policy=policy)
    bench.run(0.2)
    observed = bench.steps[-1].observation
    assert len(observed) == 49 and observed[48] == -observed[5] != 0  # the command is zero, and 5 is the turning rate
    forget_extensions()
    runner = Runner("walk")
    reading = Reading(0, runner.posture, np.zeros(12), [0, 0, 0.25], quat=[1, 0, 0, 0], linear_velocity=np.zeros(3))
    observation = np.array([[0, 0, 0, 0, 0, 0.25, 0, 0, -1, 0, 0, 1, *[0] * 36, 0.75]], np.float32)
    offsets = policy.metadata.action_scale * policy.decide(observation)[0]
    assert runner.step(reading, [0, 0, 1]) == pytest.approx(runner.posture + offsets)
    uninstall()
    with pytest.raises(InputError, match="unknown observation 'turning_error'"):
        Runner("walk")
    for command in (["play"], ["deploy", "--stage", "sil"]):
        pace(*command, "walk").refused("unknown observation 'turning_error'", "install")


def test_exporter_gets_the_values_that_it_can_express(pace, uninstall):
    assert pace("export", DEMO_DYNAMICS, "--robot", "demo", "--to", "csv", "--out", "joints.csv").status == 0
    table, fit = np.genfromtxt("joints.csv", delimiter=",", names=True), load_dynamics(DEMO_DYNAMICS)
    for name in ("armature", "friction", "delay"):
        assert table[name] == pytest.approx(fit.values(fit.joints)[name], abs=1e-5)


@pytest.mark.parametrize(
    "name", ["pendulum", f"{EXAMPLES / 'pendulum_driver.py'}:Pendulum"], ids=["entry_point", "file"]
)
def test_driver_gets_its_options_and_its_bag_fits(pace, uninstall, name):
    run = (
        "--robot",
        EXAMPLES / "pendulum.yaml",
        "--driver",
        name,
        "--driver-option",
        "armature=0.05",
        "--out",
        "bag",
        "--json",
    )
    assert pace("excite", *run).json["passed"]
    assert pace("fit", "bag", "--json").json["parameters"]["armature"]["value"] == pytest.approx([0.05], rel=0.05)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (Reward("tracking", print, 1), "of its own"),
        (Observation("gravity", 3, print), "of its own"),
        (Reward, "give an instance"),
    ],
)
def test_item_that_would_replace_one_of_paces_or_is_of_no_kind_is_refused(item, words):
    with pytest.raises(InputError, match=words):
        register(item)
