"""The task's scales, and what a policy sees and drives."""

import numpy as np
import onnx
import pytest

from pace.dynamics import load_dynamics
from pace.policy import load_policy
from pace.robot import load_robot
from pace.task.environment import Environment
from pace.train import train
from pace.train.learner import Learner
from support.models import hexapod
from support.training import FEW, TINY, parts, setup


def test_scales_follow_the_robots_size_gains_and_limits(data):
    solo, g1 = (
        parts(setup([], robot=load_robot(data / f"robots/{name}.yaml")), TINY)[2] for name in ("solo12", "g1_12dof")
    )
    assert solo.action == pytest.approx([0.35 * 2.7 / 3] * 12) and 0.7 <= solo.commands[0] < g1.commands[0] == 1
    assert (g1.action[0], g1.action[5]) == pytest.approx((0.35 * 88 / 100, 0.3 * 2 * 0.2618))
    # The G1 has 32.1 kg, and hips 0.68 m high. The Solo goes by its twelve default motors, each 123 W at its limit.
    reference = 45e-5 * 15 * 9.81 * (9.81 * 0.3) ** 0.5
    assert g1.energy_weight == pytest.approx(reference / (32.1 * 9.81 * (9.81 * 0.68) ** 0.5), rel=0.01)
    assert solo.energy_weight == pytest.approx(reference / (12 * 123 / 9), rel=0.01)
    assert (solo.clock, g1.clock) == (None, 0.66)


def test_hint_pays_a_hexapod_for_alternating_tripods_and_not_for_standing_on_one(tmp_path):
    (tmp_path / "robot.xml").write_text(hexapod())
    task = Environment(*parts(setup([], robot=load_robot(tmp_path / "robot.xml")), TINY), False, 0, 1)
    scene, (x, y, _) = task.scene, task.scene.feet.T
    tripod = (np.abs(x) > 0.05) == (y > 0)  # front and rear left, and middle right
    task.command[:], half = 0.5, task.scales.clock / 2 / task.batch.period

    def earned(lifted, half_periods):
        task.stepper.steps[:], task.down[:] = round(half_periods * half), ~lifted
        places = scene.feet + np.outer(scene.stance * (1 + 0.12 * lifted), [0, 0, 1])
        moving, phase = np.ones(1, dtype=bool), task._phase()[:1]
        return task.footing.gait_shaping(places[None], np.ones((1, 6)), task.down[:1], moving, phase)[0]

    assert earned(tripod, 0.5) > 0.95 and earned(~tripod, 1.5) > 0.95
    assert earned(tripod, 1.5) < 0.05


def test_penalties_wait_while_the_robot_does_not_follow_its_commands():
    learner = Learner(*parts(setup(), FEW), False, 0, 1)
    learner.iteration = 10_000
    assert learner.iterate()["schedule/penalties"] == 0
    learner.velocity_error = 0.1
    risen = learner.iterate()["schedule/penalties"]
    learner.velocity_error = 0.5
    assert 0 < risen == learner.iterate()["schedule/penalties"]


def test_humanoid_drives_its_legs_with_a_history_and_holds_the_rest(pace, data):
    robots, flags = data / "robots", ["--joints", "legs", "--history", 3, "--no-linear-velocity", "--iterations", 1]
    robot, fit = load_robot(robots / "g1_29dof.urdf"), load_dynamics(robots / "g1_29dof.json")
    train(robot, [fit], "out", preset=TINY, joints=["legs"], history=3, linear_velocity=False, iterations=1)
    policy = load_policy("out")
    onnx.checker.check_model(policy.content, full_check=True)
    legs = [any(part in name for part in ("hip", "knee", "ankle")) for name in policy.metadata.joints]
    assert (sum(legs), len(legs), policy.network.inputs["observation"][1]) == (12, 29, 3 * (9 + 3 * 12 + 2))
    assert (policy.spec.targets(np.ones(12)) != policy.metadata.default_posture).tolist() == legs
    assert pace("play", "out", "--seconds", 0.2, "--json").status == 0
    same = ["train", "--robot", robots / "g1_29dof.urdf", "--dynamics", robots / "g1_29dof.json", "--out", "out"]
    pace(*same, *flags, "--joints", "*hip*,*knee*").refused("another joints")
    pace(*same, *flags, "--history", 2).refused("another history")
