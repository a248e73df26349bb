"""What is refused before anything moves, and the ladder's records."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import yaml

from pace.dynamics import Corrections
from pace.errors import InputError, UnsafeError
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.deployment import checks, judge
from pace.runtime.ladder import Check
from pace_ros.plans import deployment_plan
from support.bench import POLICY, ROBOT, trained_limits

PASS = [Check(name="a", passed=True, text="")]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO_POLICY, "policy.onnx")
    shutil.copy(DEMO_DYNAMICS.with_name("demo.xml"), ".")

    def make(settings=None, knee=None, **arguments):
        content = yaml.safe_load(DEMO_DYNAMICS.with_name("demo.yaml").read_text())
        content |= {"ros": {"drive": "effort"}} | (settings or {})
        content["joints"]["FL_knee"] |= knee or {}
        Path("robot.yaml").write_text(yaml.safe_dump(content))
        return deployment_plan({"robot": "robot.yaml", "policy": "policy.onnx"} | arguments)

    return make


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"knee": {"kp": 30}}, "kp of FL_knee: policy 25 | robot file 30"),
        ({"knee": {"upper": -0.7}}, "upper of FL_knee: policy -0.6 | robot file -0.7"),
        ({"knee": {"passive": True}}, "only the policy has FL_knee | only the robot file has none"),
        ({"settings": {"firmware": "2.0"}}, "policy 'simulated drives' | robot file '2.0'"),
        ({"settings": {"excitation": {"rate": 500}}}, "policy 400 Hz | robot 500 Hz"),
        ({"hardware": "real", "stage": "free", "skip": "sil,hil,restrained"}, "| robot real"),
    ],
    ids=str,
)
def test_mismatch_is_refused_with_both_sides(plan, change, words):
    with pytest.raises(UnsafeError) as refusal:
        plan(**change)
    assert words in str(refusal.value)


@pytest.mark.parametrize("stated", [{"reverse": ["FL_knee"]}, {"kp_scale": {"FL_knee": 2}}, {"velocity_target": True}])
def test_real_robot_whose_drivers_differ_from_the_model_is_refused_whatever_is_accepted(plan, tmp_path, stated):
    def deploy(**more):
        fit = POLICY.metadata.dynamics.model_copy(update={"corrections": Corrections(**stated, **more)})
        model = onnx.load(DEMO_POLICY)
        entries = POLICY.metadata.model_copy(update={"dynamics": fit, "dynamics_sha256": fit.sha256()}).entries()
        onnx.helper.set_model_props(model, entries)
        onnx.save(model, tmp_path / "policy.onnx")
        return plan(hardware="real", stage="restrained", skip="sil,hil", accept="fit")

    with pytest.raises(UnsafeError, match=r"drivers: policy as the model . robot with.*only_in_recording"):
        deploy()
    assert deploy(only_in_recording=True).stage == "restrained"


def test_policy_of_another_fit_takes_an_explicit_flag(plan):
    fit = POLICY.metadata.dynamics
    fit.save("same.json")
    fit.model_copy(update={"delay_position": "torque"}).save("other.json")
    assert plan(dynamics="same.json").waived == [] and plan(dynamics="other.json", accept="fit").waived == ["fit"]
    with pytest.raises(UnsafeError, match=f"policy {fit.sha256()[:12]} . dynamics file"):
        plan(dynamics="other.json")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"hardware": "real"}, "needs `stage='restrained'`"),
        ({"stage": "sill"}, "did you mean 'sil'"),
        ({"policy": ""}, "give your own with `policy"),
        ({"stage": "hil", "inject": "delay:10ms"}, "cannot inject"),
        ({"seconds": "nan"}, "give a number"),
    ],
    ids=str,
)
def test_bad_argument_names_its_cause(plan, arguments, words):
    with pytest.raises(InputError, match=words):
        plan(**arguments)


def test_each_stage_needs_those_before_it_for_this_policy_and_these_settings(plan):
    with pytest.raises(UnsafeError, match=r"sil has not run.*add `skip=\['sil'\]`"):
        plan(stage="hil")
    assert plan(stage="hil", skip="sil").record("", PASS).waived == ["sil"]
    plan(stage="sil").record("", [judge.UNFINISHED])
    with pytest.raises(UnsafeError, match="sil failed"):
        plan(stage="restrained")
    plan(stage="sil").record("", PASS)
    plan(stage="restrained").record("", PASS)
    assert plan(stage="free").simulated
    with pytest.raises(UnsafeError, match="restrained has run only in simulation"):
        plan(stage="free", hardware="real", accept="fit")
    with pytest.raises(UnsafeError, match="other settings"):
        plan({"protection_band": 0.08}, stage="hil")
    with Path("policy.onnx").open("ab") as file:
        file.write(b"\x32\x01x")  # a doc string
    with pytest.raises(UnsafeError, match="another policy"):
        plan(stage="hil")
    Path("policy.ladder/sil.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        plan(stage="hil")


def test_timing_is_judged_and_written_as_junit(plan):
    figures = judge.timing_figures(np.array([0.005] * 90 + [0.04] * 10), [0.0025, 0.005], 10)
    assert (figures["end_to_end_latency"], figures["jitter"]) == pytest.approx((0.0075, 0.0375))
    found = [*judge.timing(figures, POLICY.metadata, 400), Check(name="text", passed=False, text="<a>\x07&")]
    assert not plan(stage="hil", skip="sil").record("", found).passed
    suite = ElementTree.parse("policy.ladder/hil.xml").find("testsuite")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == [
        "jitter",
        "missed deadlines",
        "text",
    ]
    assert suite.get("failures") == "3" and suite[-1].find("failure").get("message") == "<a>?&"


def test_restrained_controller_has_less_torque(plan):
    controlled = plan(stage="restrained", skip="sil,hil").controlled
    assert controlled.joint("FL_knee").effort_limit == pytest.approx(0.3 * 36)


def test_posture_in_degrees_or_in_motion_is_refused():
    posture, still = ROBOT.column("posture", ROBOT.driven), np.zeros(12)
    assert checks.against_posture(ROBOT, ROBOT.driven, posture, still) is None
    assert "its unit" in checks.against_posture(ROBOT, ROBOT.driven, np.degrees(posture), still).message
    assert "is moving" in checks.against_posture(ROBOT, ROBOT.driven, posture, still + 3).message


@pytest.mark.parametrize("key", [{"imu_rpy": [0, 0, 3.14]}, {"imu_topic": "other"}, {"description": "b.urdf"}], ids=str)
def test_stage_counts_only_for_the_sensors_settings_that_it_ran_with(plan, key):
    plan(stage="sil").record("bag", PASS)
    plan({"ros": {"drive": "effort", "twist_topic": "/other", "imu_topic": "imu"}}, stage="hil")
    with pytest.raises(UnsafeError, match="other settings"):
        plan({"ros": {"drive": "effort"} | key}, stage="hil")


def test_stage_counts_only_for_the_wiring_in_the_description_that_it_ran_with(plan):
    def describe(motor, remark=""):
        joint = f'<joint name="FL_hip"><param name="node_id">{motor}</param></joint>'
        Path("wiring.urdf").write_text(f'<robot name="r">{remark}<ros2_control name="a">{joint}</ros2_control></robot>')
        return {"ros": {"drive": "effort", "description": "wiring.urdf"}}

    plan(describe(1), stage="sil").record("bag", PASS)
    plan(describe(1, "<!-- a remark -->"), stage="hil")
    with pytest.raises(UnsafeError, match=r"another ros\.description"):
        plan(describe(2), stage="hil")


def test_later_stages_keep_to_the_command_limits_that_passed_sil(plan):
    limits = trained_limits(POLICY, rise_time=1.5)
    plan(stage="sil").record("bag", PASS, {"command_limits": limits.model_dump()})
    assert plan(stage="hil").command_limits() == limits
