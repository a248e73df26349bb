"""The stages of the ladder in the control loop, with no ROS."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.errors import UnsafeError
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime import run_policy
from pace.runtime.deployment.plan import make_plan
from pace.runtime.deployment.program import PolicyRun
from pace.runtime.deployment.restrained import Restrained
from pace.runtime.drivers.simulated.driver import SimulatedRobot, for_drives
from pace.runtime.loop import ControlLoop
from pace.runtime.ros_control import restrained
from support.bench import ROBOT, Bench
from support.controlled import Desk, Network
from support.runs import messages, reason_in


def test_imported_policy_passes_sil_once_it_has_passed_a_transfer_to_the_real_fits_values(pace, imported_go2):
    policy, fit = shutil.copy(imported_go2 / "policy.onnx", "."), load_dynamics(imported_go2)
    stage = ("deploy", policy, "--robot", imported_go2 / "robot.yaml", "--stage", "sil", "--seconds", 5, "--out", "bag")
    assert pace(*stage).status == 3
    # The fit's chirp is slow, and its intervals reach robots that trip the speed guard.
    fit.with_values(fit.values(fit.joints)).save("values.json")
    assert (
        pace("transfer", policy, "--dynamics", "values.json", "--trials", 16, "--json").json["verdict"]["status"]
        == "good"
    )
    outcome = pace(*stage, "--json").json
    assert (outcome["passed"], outcome["fault"]) == (True, None) and reason_in(Path("bag")) is None
    steps = messages(Path("bag"), "/pace/step")
    assert list(dict.fromkeys(step.mode for step in steps)) == ["passive", "stand_up", "hold", "walk", "lie_down"]
    assert len(steps[0].observation) == 45 and json.loads(Path("policy.ladder/sil.json").read_text())["passed"]
    assert pace("validate", "bag", "--json").json["measured"]["velocity_error"] < 0.2


def test_restrained_stage_fails_the_one_drive_that_is_weaker_than_its_fit(tmp_path):
    fit = load_dynamics(DEMO_DYNAMICS)
    weak = fit.with_values(fit.values(fit.joints) | {"torque_scale": np.array([1] * 11 + [0.7])})
    driver = SimulatedRobot(ROBOT, for_drives(weak, ROBOT))
    outcome = run_policy(
        "demo", "restrained", driver=driver, skip=["sil", "hil"], ladder=tmp_path, out=tmp_path / "bag"
    )
    assert [check.name for check in outcome.record.checks if not check.passed] == ["RR_knee follows the fit"]
    assert outcome.exit_status == 3 and not json.loads((tmp_path / "restrained_rehearsal.json").read_text())["passed"]


@pytest.mark.parametrize("stage", ["", "restrained"])
def test_live_controller_with_other_limits_is_refused_before_any_target(tmp_path, monkeypatch, stage):
    plan = make_plan(stage=stage, skip=["sil", "hil"], ladder=tmp_path)
    monkeypatch.setattr(PolicyRun, "prepare", lambda *_: None)
    driver = SimulatedRobot(ROBOT, None)
    link = Network(restrained(ROBOT, 0.5), driver)
    program = Restrained(plan, has_operator=False) if stage else PolicyRun(plan)
    with pytest.raises(UnsafeError, match=r"policy (24|7.2) \| controller 12"):
        ControlLoop(program, link, Desk(driver)).run()
    assert link.controller.law.status[0] == "holding"


def test_end_of_another_node_lays_a_walking_robot_down_and_then_ends_the_run(walking):
    walking.desk.peer_ended = True
    walking.run(9, lambda: walking.program.ended)
    assert walking.steps[-1].mode == "passive" and walking.law.status[0] == "following"
    assert walking.program.end().code == "node_ended" and "another node" in walking.loop.request("stand_up")


def test_recorder_that_falls_silent_lays_a_walking_robot_down(walking):
    walking.desk.recording = False
    assert 2 < walking.run(9, lambda: walking.deployment.stopped_by) < 2.3
    walking.run(9, lambda: walking.deployment.mode == "passive")
    assert walking.deployment.stopped_by.code == "recorder" and walking.law.status[0] == "following"


def test_slow_loop_is_never_too_urgent_to_serve_the_operator():
    """At two cycles to a step, every cycle is within two of the next step."""
    bench = Bench(robot=replace(ROBOT, excitation=ROBOT.excitation.model_copy(update={"rate": 100.0})))
    urgent = [bench.run(1e-6) and bench.program.urgent for _ in range(20)]
    assert urgent.count(False) == 10
