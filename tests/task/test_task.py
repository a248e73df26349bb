"""The task's scales, and what a policy sees and drives."""

import numpy as np
import onnx
import pytest

from pace.dynamics import load_dynamics
from pace.policy import load_policy
from pace.robot import load_robot
from pace.task import rewards
from pace.task.environment import Environment
from pace.train import train
from pace.train.learner import Learner
from support.models import hexapod
from support.training import FEW, TINY, parts, setup


def test_scales_follow_the_robots_size_gains_and_limits(data):
    solo, g1 = (
        parts(setup([], robot=load_robot(data / f"robots/{name}.yaml")), TINY)[2] for name in ("solo12", "g1_12dof")
    )
    assert solo.action == pytest.approx([0.55 * 2.7 / 3] * 12) and 0.7 <= solo.commands[0] < g1.commands[0] == 1
    assert (g1.action[0], g1.action[5]) == pytest.approx((0.55 * 88 / 100, 0.3 * 2 * 0.2618))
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


def test_gait_clock_reads_zero_while_the_robot_is_to_stand(data):
    task = Environment(*parts(setup([], robot=load_robot(data / "robots/g1_12dof.yaml")), TINY), False, 0, 1)
    task.command[:] = np.outer(np.resize([0, 0.1], 8), [1, 0, 0])
    assert np.linalg.norm(task.observe()[0][:, -2:], axis=1) == pytest.approx(np.resize([0, 1], 8))


def test_standing_at_a_slow_command_misses_most_of_the_reward_for_speed():
    task = Environment(*parts(setup(), TINY), False, 0, 1)
    task.narrowest, speeds = 0.2, np.array([0, 0.1, 0.2, 0.5, 1, 1.5, 2, 2.5])
    task.command[:] = np.outer(speeds, [0.6, 0.8, 0])
    earned = rewards.tracking(0 * task.command, task.command, task._tracking_width())
    assert earned == pytest.approx(1 + np.exp(-(speeds**2) / (0.12 * np.maximum(speeds, 0.2))))


def test_tilt_at_which_a_deployment_damps_the_robot_counts_as_a_fall():
    task, rolls = Environment(*parts(setup(), TINY), False, 0, 1), np.resize([0.7, 0.9], 8)
    base = np.column_stack([np.zeros((8, 2)), np.ones(8), np.cos(rolls / 2), np.sin(rolls / 2), np.zeros((8, 2))])
    task.batch.place(np.arange(8), np.tile(task.spec.posture, (8, 1)), base)
    assert task.step(np.zeros((8, 12))).terminated.tolist() == (rolls > 0.8).tolist()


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
