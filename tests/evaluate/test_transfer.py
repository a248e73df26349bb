"""`pace transfer`, and what a deployment makes of its record."""

import shutil
from pathlib import Path

import pytest

from pace.dynamics import load_dynamics
from pace.errors import UnsafeError
from pace.evaluate.transfer_study import job
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS
from pace.task.command_limits import CommandLimits
from pace_ros.plans import deployment_plan
from support.foreign import disguised_demo

FIT, QUICK = load_dynamics(DEMO_DYNAMICS), ("--trials", 16, "--json")


def changed(path, **values):
    FIT.with_values(FIT.values(FIT.joints) | values).save(path)
    return path


def test_imported_policy_is_deployed_only_on_a_fit_on_which_it_has_passed(pace, tmp_path):
    def plan(**arguments):
        return deployment_plan({"robot": "demo", "policy": "policy.onnx", "stage": "sil"} | arguments)

    flags, own = ("--robot", "demo", "--dynamics", DEMO_DYNAMICS), ("--trained-on", DEMO_DYNAMICS, *QUICK)
    assert pace("import", disguised_demo(tmp_path, range(11, -1, -1))[0], *flags).status == 0
    with pytest.raises(UnsafeError, match="`pace transfer` has not run"):
        plan(accept="fit")

    late = changed("late.json", delay=FIT.values(FIT.joints)["delay"] + 0.06)
    result = pace("transfer", "policy.onnx", "--dynamics", late, *own).json
    assert (result["verdict"]["status"], result["verdict"]["term"], result["margins"]) == ("bad", "delay", {})
    assert list(result["by_term"]) == ["delay"] and result["trained_on"]["falls"] == 0
    with pytest.raises(UnsafeError, match="`pace transfer` failed"):
        plan()

    result = pace("transfer", "policy.onnx", "--dynamics", DEMO_DYNAMICS, *own).json
    assert result["verdict"]["status"] == "good" and result["fitted"] == result["trained_on"]
    assert 0 < result["margins"]["delay"]["bears"] < result["margins"]["delay"]["fails_at"] <= 0.06
    assert plan(dynamics=str(DEMO_DYNAMICS)).policy.metadata.dynamics_sha256 == FIT.sha256()
    for arguments, words in (({}, "several fits"), ({"dynamics": late}, "failed")):
        with pytest.raises(UnsafeError, match=words):
            plan(**arguments)

    shutil.copytree("policy.ladder", "other.ladder")
    Path("other.onnx").write_bytes(Path("policy.onnx").read_bytes() + b"\x32\x01x")  # a doc string
    with pytest.raises(UnsafeError, match="has not run with this policy"):
        plan(policy="other.onnx", dynamics=str(DEMO_DYNAMICS))


def test_fit_whose_intervals_reach_a_failure_is_too_uncertain(pace):
    friction = FIT.parameters["friction"].model_copy(update={"low": [0.0] * 12, "high": [12.0] * 12})
    FIT.model_copy(update={"parameters": FIT.parameters | {"friction": friction}}).save("wide.json")
    shutil.copy(DEMO_POLICY, "policy.onnx")
    result = pace("transfer", "policy.onnx", "--dynamics", "wide.json", *QUICK).json
    assert result["verdict"]["status"] == "bad" and "too uncertain" in result["verdict"]["summary"]
    assert result["intervals"]["velocity_error"] > 2 * result["fitted"]["velocity_error"]


def test_fit_of_another_robot_or_a_bad_flag_is_refused(pace, data):
    policy = DEMO_POLICY
    pace("transfer", policy, "--dynamics", data / "robots/solo12.json").refused("lack FL_hip")
    pace("transfer", policy, "--dynamics", DEMO_DYNAMICS, "--trials", 3).refused("16 to 1024")
    pace("transfer", policy, "--dynamics", DEMO_DYNAMICS, "--out", DEMO_DYNAMICS).refused(".html")


def test_load_that_is_asked_about_is_judged_and_leaves_no_record(pace, monkeypatch):
    # The search for a range of commands takes most of the time where a policy fails at every one.
    monkeypatch.setattr(job, "find_command_limits", lambda policy, _: CommandLimits.as_trained(policy.metadata))
    shutil.copy(DEMO_POLICY, "policy.onnx")
    asked = ("transfer", "policy.onnx", "--dynamics", DEMO_DYNAMICS)
    result = pace(*asked, "--base-mass", 25, *QUICK).json
    assert (result["verdict"]["status"], result["verdict"]["term"]) == ("bad", "base_mass")
    assert not Path("policy.ladder").exists()
    pace(*asked, "--base-mass", -7).refused("more than the base's 7 kg")
    pace(*asked, "--base-mass", "nan").refused("--base-mass", "kg")
    pace(*asked, "--base-mass", 2, "--base-com", "10,0,8").refused("--base-com", "in m")
    pace(*asked, "--base-com", "0.1,0,0").refused("--base-mass")
