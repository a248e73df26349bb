"""`pace transfer` passes no policy that the robot file, the guards or the limits of the fit speak against."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from pace.actuator.servo import protect
from pace.dynamics import Dynamics, Verdict, load_dynamics
from pace.errors import Notice
from pace.evaluate.transfer_study.criteria import Criteria
from pace.evaluate.transfer_study.sensitivity import margins
from pace.evaluate.transfer_study.trials import Scores
from pace.policy import load_policy
from pace.policy.policy import DEMO_POLICY
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS, DEMO_ROBOT
from pace.runtime.law import CompiledLaw
from pace.runtime.ros_control import controller_parameters
from pace.sim.drives import with_drives
from pace.sim.other_gains import alternatives
from pace.task import command_limits
from pace.task.config import resolve_config
from pace.task.guards import Guards
from pace.task.rollout import make_batch, standing
from support import truth
from support.cases import codes
from support.controlled import with_ros
from support.foreign import write_yaml

FIT, QUICK = load_dynamics(DEMO_DYNAMICS), ("--trials", 16, "--ladder", "ladder", "--json")


@pytest.fixture(autouse=True)
def short_search_for_the_command_limits(monkeypatch):
    monkeypatch.setattr(command_limits, "TRIALS", 6)


def robot_file(latency=0.005, **every_joint):
    content = yaml.safe_load(DEMO_ROBOT.read_text())
    content |= {"model": str(DEMO_ROBOT.with_name(content["model"])), "policy_latency": latency}
    content["joints"] = {name: own | every_joint for name, own in content["joints"].items()}
    return write_yaml(Path("robot.yaml"), content)


@pytest.mark.parametrize(
    ("changes", "sides"),
    [
        ({"latency": 0.06}, "policy 5 ms | robot file 60 ms"),
        ({"kp": 2.5}, "policy 25 | robot file 2.5"),
        ({"effort_limit": 2}, "robot file 2"),
        ({"velocity_limit": 3}, "robot file 3"),
    ],
    ids=str,
)
def test_gains_limits_and_latency_of_the_robot_file_are_what_is_walked(pace, changes, sides):
    result = pace("transfer", DEMO_POLICY, "--dynamics", DEMO_DYNAMICS, "--robot", robot_file(**changes), *QUICK).json

    def fails_clearly(scores):
        """One push in a few dozen fells this policy on any joints, so a single fall in 16 trials says nothing."""
        return scores["falls"] + scores["stops"] > 0.2 or scores["velocity_error"] > result["limits"]["velocity_error"]

    assert fails_clearly(result["fitted"]) and not fails_clearly(result["trained_on"])
    assert sides in " ".join(result["verdict"]["reasons"])
    assert not json.loads(next(Path("ladder").iterdir()).read_text())["passed"]


def test_robots_that_the_fit_allows_are_walked_with_terms_that_it_did_not_choose(pace):
    content = json.loads(DEMO_DYNAMICS.read_text())
    content["parameters"]["delay"] |= {"low": 0.0, "high": 0.01}
    values = {name: each["value"] for name, each in content["parameters"].items()}
    Path("fit.json").write_text(json.dumps(content | {"draws": [values | {"torque_scale": [0.1] * 12}]}))
    result = pace("transfer", DEMO_POLICY, "--dynamics", "fit.json", *QUICK).json
    assert result["fitted"]["falls"] < 0.2 and result["intervals"]["falls"] + result["intervals"]["stops"] > 0.5
    assert result["verdict"]["status"] == "bad"


def test_play_walks_the_robot_file_that_it_is_given(pace):
    scores = pace("play", "--robot", robot_file(kp=2.5), "--seconds", 3, "--json").json
    assert scores["verdict"]["status"] == "bad" and "gains" in codes(scores)


def test_delay_that_trips_the_speed_guard_fails_the_go2s_policy_and_is_named(pace, data, imported_go2):
    late = data / "faults/policy_on_late_drives/dynamics.json"
    result = pace("transfer", imported_go2 / "policy.onnx", "--dynamics", late, *QUICK, "--trials", 48).json
    assert (result["verdict"]["status"], result["verdict"]["term"]) == ("bad", "delay")
    assert result["fitted"]["stopped_by"].startswith("the speed of") and "8 ms" in str(result["verdict"]["reasons"])


def test_fit_at_a_far_higher_kd_does_not_pass_the_policy_and_its_export_says_so(pace, data, imported_go2):
    folder, model = data / "faults/policy_at_other_gains", data / "robots/go2.urdf"
    shutil.copy(folder / "run.npz", ".")
    assert pace("fit", "run.npz", "--holdout", folder / "held.npz", "--robot", model).status == 0
    result = pace("transfer", imported_go2 / "policy.onnx", "--dynamics", "run_fit", *QUICK).json
    assert result["verdict"]["status"] == "bad" and "other_gains" in codes(result)
    assert max(each["falls"] + each["stops"] for each in result["alternatives"].values()) > 0.5
    exported = pace("export", "run_fit", "--to", "mjlab", "--out", "a.py", "--kp", 20, "--kd", 0.5, "--json").json
    assert "other_gains" in codes(exported) and "only seen kp 60, kd 3" in Path("a.py").read_text()


@pytest.mark.parametrize("position", ["command", "torque"])
def test_alternatives_move_in_plain_mujoco_as_the_fit_does_at_its_gains_and_not_at_others(leg, position):
    xml, joints, target = Path(leg.model).read_text(), ["hip", "thigh", "knee"], truth.chirp(3, 2, 1000, 4)[1]
    values = {"armature": 0.02, "damping": 0.8, "friction": 0.1, "delay": 0.004}
    fit = Dynamics(
        joints=joints,
        terms=list(values),
        parameters={name: {"value": each if name == "delay" else [each] * 3} for name, each in values.items()},
        delay_position=position,
        simulation={"step": 0.001, "servo_rate": 1000},
        warnings=[Notice("delay_position", "")],
        made_from={"recordings": [{"joints": joints, "segments": [{"kp": [60] * 3, "kd": [2] * 3}]}]},
    )

    def apart(other, kp, kd):
        one, two = (
            truth.simulate(xml, joints, target, kp, kd, each.values(joints), 0.001, each.delay_position)
            for each in (fit, other)
        )
        return np.std(one - two)

    robot = load_robot(leg.model)
    assert not alternatives(fit, with_drives(robot, joints, 60, 2, None), joints)
    others = alternatives(fit, with_drives(robot, joints, 20, 0.5, None), joints)
    assert len(others) == 4 and all(apart(each, 60, 2) < apart(each, 20, 0.5) / 4 for each in others.values())


@pytest.mark.parametrize(
    ("verdict", "words"),
    [({"status": "unvalidated"}, "unvalidated"), ({"status": "good", "unseen": ["the delay"]}, "cannot see the delay")],
)
def test_caveat_of_a_fit_is_repeated_by_every_later_stage(pace, monkeypatch, verdict, words):
    monkeypatch.setattr("pace.evaluate.transfer_study.job.margins", lambda *_: {})
    (fit := FIT.model_copy(update={"verdict": Verdict(**verdict, summary="", reasons=[], next_steps=[])})).save(
        "a.json"
    )
    found = pace("transfer", DEMO_POLICY, "--dynamics", "a.json", "--trained-on", DEMO_DYNAMICS, *QUICK).json["verdict"]
    assert found["status"] == "good" and "should work" not in found["summary"] and words in str(found["reservations"])
    assert words in pace("play", "--dynamics", "a.json", "--seconds", 0.2, "--json").err
    assert words in str(resolve_config(load_robot("demo"), [fit], (None,) * 3, "none", False, False).notices)


def test_margins_hold_the_true_ones_whatever_the_seed():
    """Trials fail at a known rate, which passes 5 % at 12 ms, and at 4 % of friction."""

    def run(conditions, trials):
        worst = max(conditions[""].get("delay", [0])[0] / 0.012, conditions[""].get("friction", [0])[0] / 0.04)
        failed = random.binomial(trials, min(0.05 * worst**3, 1)) / trials
        return {"": Scores(trials, failed, 0, "", 0, 0.05, 0.05, 0, 1, 1, None, {})}

    random, criteria = np.random.default_rng(0), Criteria(0.05, 0.15, 0.2, 0.1)
    found = [margins(run, {}, np.ones(1), criteria) for _ in range(200)]
    for name, true in (("delay", 0.012), ("friction", 0.04)):
        assert np.mean([each[name].bears <= true < each[name].fails_at for each in found]) > 0.95
        assert np.median([each[name].fails_at for each in found]) <= 2 * true


@pytest.mark.parametrize("seed", range(9))
def test_simulated_guards_trip_in_the_very_cycle_of_the_compiled_law(seed):
    """One joint swings ever faster, creeps past its limit, or falls ever further behind its target."""
    random, policy, robot = np.random.default_rng(seed), load_policy(), with_ros(load_robot("demo"), drive="gains")
    batch, posture = make_batch(policy, FIT, robot, 1, False, 0), robot.column("posture", robot.driven)
    guards, law = Guards(policy, batch), CompiledLaw(controller_parameters(robot))
    batch.place(np.arange(1), posture[None], standing(batch))
    joint, fault = np.eye(12)[random.integers(12)], ("speed", "position", "tracking")[seed % 3]
    time = np.arange(1, 4000) * (tick := 1.0001 * batch.scene.mounted.simulation.tick)  # no clock is exact
    since = (time - 2).clip(0) * random.uniform(0.8, 1.2)
    motion = {"speed": 0.3 * np.sin(30 * since**2), "position": since, "tracking": 0 * since}[fault]
    for now, offset, speed, lead in zip(time, motion, np.gradient(motion, tick), since, strict=True):
        law.heartbeat(now)
        position, velocity = posture + joint * offset + 1e-5 * random.normal(size=12), joint * speed
        targets = position + joint * lead * (fault == "tracking")
        for name, target in zip(robot.driven, targets, strict=True):
            law.command(now, name, target, 25, 0.5)
        law.update(now, position, velocity)
        guards.watch(protect(targets, position, robot.limits(robot.driven))[None], position[None], velocity[None])
        if law.status[1] or guards.fault[0]:
            break
    assert (guards.fault[0], guards.joint[0]) == law.status[1:] and law.status[1] == fault
