"""`pace validate --policy`, on logs from runtimes that share no code with PACE."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.evaluate.transfer_study.criteria import Criteria
from pace.evaluate.transfer_study.trials import Scores
from pace.policy import load_policy
from pace.postmortem import explain_run
from pace.record import ReadOptions
from pace.record.io.bag.deployment import read_deployed
from pace.runtime.job import run_policy
from support import runtimes
from support.runtimes import MISTAKES, Logger


@pytest.fixture(scope="module")
def network(imported_go2):
    return imported_go2 / "policy.onnx"


@pytest.fixture(scope="module")
def right(data):
    return dict(np.load(data / "ground/run_right.npz"))


@pytest.fixture
def explained(network, tmp_path):
    def explain(arrays, **arguments):
        np.savez(tmp_path / "run.npz", **arrays)
        return explain_run(tmp_path / "run.npz", load_policy(network), **{"fit_walk": False} | arguments).summary()

    return explain


def named(found, key="causes"):
    return [(cause["code"], cause["term"], cause["kind"]) for cause in found["verdict"][key]]


def without(arrays, *keys):
    return {key: array for key, array in arrays.items() if key not in keys}


def test_correct_run_has_no_cause_and_its_walk_is_fitted(pace, data, network):
    found = pace("validate", data / "ground/run_right.npz", "--policy", network, "--json").json
    assert (found["verdict"]["status"], named(found), found["failure"], found["latency"]) == ("good", [], None, 0)
    assert found["actions"]["error"] < 1e-5 and found["walk"]["transfer"] is None
    friction = next(difference for difference in found["walk"]["differences"] if difference["term"] == "friction")
    truth = json.loads((data / "ground/truth.json").read_text())
    assert friction["fitted"] == pytest.approx(np.mean(truth["friction"]), rel=0.25)


@pytest.mark.parametrize(
    ("log", "cause", "fell"),
    [
        ("run_gyro_unscaled", ("observation", "angular_velocity", "scale"), False),
        ("run_speeds_mirrored", ("observation", "velocity", "order"), True),
        ("run_late", ("latency", "latency", "latency"), False),
    ],
)
def test_shared_runs_get_their_causes(pace, data, network, log, cause, fell):
    found = pace("validate", data / f"ground/{log}.npz", "--policy", network, "--json").json
    assert named(found) == [cause] and bool(found["failure"]) == fell and found["actions"]["error_left"] < 1e-4
    assert found["latency"] == pytest.approx(0.01 if log == "run_late" else 0)


@pytest.mark.parametrize(
    ("mistakes", "logger"),
    [
        ([], Logger(every=5, stand_up=True, protected=True, lost=0.005)),
        ([], Logger(after_the_step=True, lacks=("twist", "imu_quat"))),
        (["late"], Logger()),
        (["actions_clipped"], Logger(skipped=0.5)),
        (["gravity_negated"], Logger(every=2, lacks=("twist",))),
        (["actions_scaled", "last_action_late"], Logger(after_the_step=True)),
    ],
)
def test_mistakes_are_named_however_the_run_was_logged(data, network, explained, mistakes, logger):
    found = explained(runtimes.run(runtimes.go2(data), network, mistakes, logger, seconds=2.5))
    assert sorted(named(found)) == sorted(MISTAKES[mistake] for mistake in mistakes)
    assert found["verdict"]["status"] == ("bad" if mistakes else "good")


def test_mistake_that_is_not_on_the_list_gets_no_cause(data, network, explained):
    found = explained(runtimes.run(runtimes.go2(data), network, ["targets_slew"], seconds=2))
    assert (found["verdict"]["status"], named(found), found["actions"]["agrees"]) == ("unknown", [], False)


@pytest.fixture(scope="module")
def pushed_over(data, network):
    return runtimes.run(runtimes.go2(data), network, seconds=2, push=(1.2, 40.0))


@pytest.mark.parametrize(
    ("on_fit", "in_training", "status"), [(0, 0, "unknown"), (0.5, 0, "bad"), (0.5, 0.5, "unknown")]
)
def test_robot_explains_a_fall_only_if_the_policy_falls_on_its_fit_and_not_in_training(
    pushed_over, explained, imported_go2, monkeypatch, on_fit, in_training, status
):
    fitted, trained = (Scores(32, falls, 0, "", 0, 0.1, 0.1, 0, 1, None, None, {}) for falls in (on_fit, in_training))
    sides = {"criteria": Criteria(0.05, 0.2, 0.2, 0.1), "fitted": fitted, "trained_on": trained}
    study = SimpleNamespace(**sides, verdict=lambda: {"reasons": [], "next_steps": []})
    monkeypatch.setattr("pace.postmortem.walk.transfer", lambda *_, **__: study)
    found = explained(pushed_over, fit_walk=True, dynamics=load_dynamics(imported_go2))
    assert found["failure"]["kind"] == "fall" and 1.2 < found["failure"]["time"] < 2
    assert (found["verdict"]["status"], named(found), found["walk"]["explains"]) == (status, [], status == "bad")


def test_sensor_that_is_wrong_only_in_the_log_is_no_cause(right, explained):
    found = explained(right | {"imu_gyro": np.degrees(right["imu_gyro"])})
    assert (found["verdict"]["status"], named(found)) == ("unknown", [])
    assert ("observation", "angular_velocity", "sensor") in named(found, "suspects")


def test_sensor_that_the_policy_got_wrong_too_is_a_cause(data, network, explained):
    arrays = runtimes.run(runtimes.go2(data), network, ["speeds_negated"], seconds=2)
    found = explained(arrays | {"velocity": -arrays["velocity"]})
    assert named(found) == [("observation", "velocity", "sensor")] and found["actions"]["agrees"]


def test_other_gains_and_another_rate_are_causes(right, explained):
    found = explained(right | {"kp": right["kp"] * 2})
    assert named(found) == [("gains", "kp", "scale")]
    assert ("latency", "rate", "rate") in named(explained(right | {"time": right["time"] * 1.25}))


@pytest.mark.parametrize("lacking", ["imu", "policy"])
def test_log_that_cannot_show_it_says_so(right, explained, lacking):
    smooth = right["target"][0] + 0.1 * np.sin(right["time"])[:, None]
    blind = without(right, "imu_gyro", "imu_accel", "imu_quat", "twist")
    found = explained(blind if lacking == "imu" else right | {"target": smooth})
    assert (found["verdict"]["status"], named(found), found["actions"]) == ("unknown", [], None)


def test_columns_with_no_names_or_a_missing_joint_are_refused(pace, right, network, explained):
    np.savez("unnamed.npz", **without(right, "joints"))
    pace("validate", "unnamed.npz", "--policy", network).refused("does not name its joints", "--joints")
    assert explained(without(right, "joints"), options=ReadOptions(joints=list(right["joints"])))["actions"]["agrees"]
    np.savez("other.npz", **right | {"joints": ["FL_hip", *right["joints"][1:]]})
    pace("validate", "other.npz", "--policy", network).refused("'FL_hip_joint'", "FL_hip\n")
    pace("validate", "other.npz", "--policy", network, "--kp", 3).refused("--policy goes only with")


def test_deployments_own_bag_agrees_with_its_policy(tmp_path):
    bag = shutil.copy(Path(__file__).parents[1] / "released/files/second/deployment.mcap.zstd", tmp_path)
    (tmp_path / "policy.onnx").write_bytes(read_deployed(Path(bag)).policy)
    found = explain_run(bag, load_policy(tmp_path / "policy.onnx"), fit_walk=False).summary()
    assert found["actions"]["error"] < 1e-5 and found["latency"] == 0.01 and named(found) == []


def test_guards_trip_in_a_deployments_bag_is_its_failure(tmp_path):
    fit = load_policy("demo").metadata.dynamics
    late = fit.with_values(fit.values(fit.joints) | {"delay": np.full(12, 0.1)})
    skip, bag = ["sil", "hil", "restrained"], tmp_path / "bag"
    run_policy("demo", "free", true_dynamics=late, seconds=6, skip=skip, ladder=tmp_path, out=bag)
    found = explain_run(bag, load_policy("demo"), fit_walk=False).summary()
    assert found["failure"]["kind"] == "trip" and found["actions"]["agrees"] and named(found) == []


def test_page_shows_the_fall_and_keeps_the_files_name_as_text(pace, data, network):
    shutil.copy(data / "ground/run_speeds_mirrored.npz", "<b>run.npz")
    assert pace("validate", "<b>run.npz", "--policy", network, "--out", "page.html").status == 0
    page = Path("page.html").read_text()
    plots = json.loads(page.partition('id="plots">')[2].partition("</script>")[0])
    assert "<b>run" not in page and plots["failure"]["kind"] == "fall" and plots["view"]["start"] > 0
