"""Every released format still opens whole.

`files/` was written by 749dffc, and `files/second/` by 15aaa6b. Those releases also gave the figures here.
Never write those files again. A new format version adds files of its own beside them.
"""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from pace.dynamics import Dynamics, load_dynamics
from pace.errors import UnsafeError
from pace.evaluate.staircase.log import read_log
from pace.policy import load_policy
from pace.policy.stepper import Stepper
from pace.record import read_recording
from pace.robot import load_robot
from pace.task import presets
from pace.train import train
from pace_ros.plans import deployment_plan
from support.foreign import disguised_demo

FILES = Path(__file__).with_name("files")


@pytest.fixture
def files(tmp_path, monkeypatch):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "joints", "samples", "held_out", "sums"),
    [
        ("chirp.npz", ("hip", "thigh", "knee"), 400, 0, (152.1741674798355, 144.14822490864162)),
        ("chirp_bag", ("hip", "thigh", "knee"), 400, 0, (152.1741674798355, 144.14822490864162)),
        ("live_bag", ("thigh", "knee"), 250, 101, (9.271405198819412, 9.233946393242963)),
    ],
)
def test_recording_reads_as_it_did(name, joints, samples, held_out, sums):
    recording = read_recording(FILES / name)
    assert (recording.joints, len(recording.time), recording.holdout.sum()) == (joints, samples, held_out)
    assert (np.abs(recording.position).sum(), np.abs(recording.target).sum()) == pytest.approx(sums, 1e-12)
    assert set(recording.kp[0]) == {25}


@pytest.mark.parametrize("recording", [["chirp.npz", "--robot", "leg.yaml"], ["chirp_bag"]], ids=["file", "carried"])
def test_robot_and_dynamics_replay_as_closely_as_they_did(files, pace, recording):
    scored = pace("validate", *recording, "--dynamics", "dynamics.json", "--json").json
    assert scored["rms"] == pytest.approx(0.00022890548, 1e-3)


def test_robot_file_that_still_has_the_templates_drive_has_not_stated_one(files):
    text = Path("leg.yaml").read_text()
    assert "drive: effort  # FILL IN" in text
    assert load_robot("leg.yaml").ros.drive is None
    Path("leg.yaml").write_text(text.replace("drive: effort  # FILL IN", "drive: effort  # checked"))
    assert load_robot("leg.yaml").ros.drive == "effort"


@pytest.mark.parametrize("name", ["dynamics.json", "demo_dynamics.json"])
def test_dynamics_keep_the_hash_of_their_file_even_after_a_field_is_added(name):
    class Later(Dynamics):
        added: float | None = None

    stored = hashlib.sha256((FILES / name).read_bytes()).hexdigest()
    later = Later.model_validate_json((FILES / name).read_text())
    assert load_dynamics(FILES / name).sha256() == later.sha256() == stored
    assert json.loads(later.model_copy(update={"added": 1.0}).text())["added"] == 1


def test_policy_acts_as_it_did():
    policy = load_policy(FILES / "walk")
    targets = Stepper(policy.spec).act(policy.decide(np.full((1, 48), 0.1, np.float32)))
    assert targets[0, :3] == pytest.approx([-0.69032645, 1.3269878, -1.76928654], 1e-5)


def test_policy_is_deployed_on_its_own_fit_and_its_ladder_record_counts(files):
    arguments = {"robot": "demo.yaml", "policy": "walk", "dynamics": "demo_dynamics.json", "stage": "hil"}
    assert deployment_plan(arguments).waived == []
    Path("walk/policy.ladder/sil.json").unlink()
    with pytest.raises(UnsafeError, match="sil has not run"):
        deployment_plan(arguments)


@pytest.mark.parametrize(("folder", "history"), [("walk", 1), ("second/history_walk", 2)])
def test_checkpoint_resumes_as_it_would_have_though_its_preset_has_been_retuned(files, monkeypatch, folder, history):
    """Physics differs a little between releases of MuJoCo, so the next iteration is close, and not exact."""

    def weights(path):
        return np.concatenate([numpy_helper.to_array(each).ravel() for each in onnx.load(path).graph.initializer])

    monkeypatch.setitem(presets.PRESETS, "laptop", replace(presets.PRESETS["laptop"], environments=99, lam=0.5))
    before, expected = weights(f"{folder}/policy.onnx"), weights(Path(folder).with_name("one_iteration_later.onnx"))
    done = train(load_robot("demo.yaml"), [load_dynamics("demo_dynamics.json")], folder, iterations=3, history=history)
    assert (done.iteration, done.samples) == (3, 3 * 4 * 4)
    assert np.abs(weights(f"{folder}/policy.onnx") - expected).max() < 0.01 * np.abs(expected - before).max()


def test_agile_checkpoint_opens_with_its_policy_and_resumes_on_its_stairs(files):
    robot, fits, seen = load_robot("demo.yaml"), [load_dynamics("demo_dynamics.json")], np.ones((1, 48), np.float32)
    before = load_policy("second/agile_walk").decide(seen)
    train(robot, fits, "second/agile_walk", preset="agile", iterations=2)
    assert (load_policy("second/agile_walk").decide(seen) == before).all()
    done = train(robot, fits, "second/agile_walk", preset="agile", iterations=4)
    assert done.samples == 4 * 5 * 4 and (load_policy("second/agile_walk").decide(seen) != before).any()


def test_trial_log_reads_and_reports(files, pace):
    log = read_log(files / "trials.jsonl")
    assert log.ended and sorted((each.policy, each.success) for each in log.trials) == (
        [("demo", True)] * 3 + [("tiny", False)] * 3
    )
    assert pace("staircase", "report", "trials.jsonl").status == 0


def test_version_2_policy_acts_as_it_did():
    policy = load_policy(FILES / "second/history_walk")
    targets = Stepper(policy.spec).act(policy.decide(np.full((1, 96), 0.1, np.float32)))
    assert policy.metadata.version == 2
    assert targets[0, :3] == pytest.approx([-0.02042424, 0.80722398, -1.5449217], 1e-5)


def test_description_imports_the_policy_that_it_did(files, pace):
    network, _ = disguised_demo(files, range(11, -1, -1))
    flags = ["--robot", "demo.yaml", "--dynamics", "demo_dynamics.json", "--config", "second/description.yaml"]
    assert pace("import", network, *flags).status == 0
    again, stored = (load_policy(name).metadata for name in ("policy.onnx", "second/imported.onnx"))
    assert (again.interface, again.action_scale, again.kp) == (stored.interface, stored.action_scale, stored.kp)


def test_transfer_record_admits_its_imported_policy(files):
    arguments = {"robot": "demo.yaml", "policy": "second/imported.onnx", "stage": "sil"}
    assert deployment_plan(arguments).policy.metadata.dynamics_sha256 == load_dynamics("demo_dynamics.json").sha256()
    shutil.rmtree("second/imported.ladder")
    with pytest.raises(UnsafeError, match="has not run"):
        deployment_plan(arguments)


def test_deployments_bag_scores_as_it_did(files, pace):
    scored = pace("validate", "second/deployment.mcap.zstd", "--json").json
    as_it_was = {"velocity_error": 0.018351445190, "yaw_error": 0.042475035254, "torque_rms": 2.988925282450}
    assert scored["measured"] == pytest.approx(as_it_was) and scored["latency"] == 0.01
