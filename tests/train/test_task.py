"""The task's scales, what a policy sees and drives, when a training ends, and where it starts."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.evaluate import play
from pace.policy import load_policy
from pace.policy.policy import DEMO_POLICY
from pace.robot import load_robot
from pace.train import exam, train
from pace.train.learner import Learner
from pace.train.presets import PRESETS
from pace.train.start import start_from
from pace.train.update import Schedule, update_new_critic
from support.training import HIDDEN, ROBOT, TINY, parts, setup

FEW = replace(PRESETS["laptop"], environments=16, steps=2)


def test_scales_follow_the_robots_size_gains_and_limits(data):
    solo, g1 = (
        parts(setup([], robot=load_robot(data / f"robots/{name}.yaml")), TINY)[2] for name in ("solo12", "g1_12dof")
    )
    assert solo.action == pytest.approx([0.35 * 2.7 / 3] * 12) and 0.7 <= solo.commands[0] < g1.commands[0] == 1
    assert (g1.action[0], g1.action[5]) == pytest.approx((0.35 * 88 / 100, 0.3 * 2 * 0.2618))
    # The G1 has 32.1 kg at 0.78 m. The Solo goes by the heat of its twelve default motors, each 123 W at its limit.
    reference = 45e-5 * 15 * 9.81 * (9.81 * 0.3) ** 0.5
    assert g1.energy_weight == pytest.approx(reference / (32.1 * 9.81 * (9.81 * 0.78) ** 0.5), rel=0.01)
    assert solo.energy_weight == pytest.approx(reference / (12 * 123 / 9), rel=0.01)
    assert (solo.clock, g1.clock) == (None, 0.71)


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
    legs = [any(part in name for part in ("hip", "knee", "ankle")) for name in policy.metadata.joints]
    assert (sum(legs), len(legs), policy.network.inputs["observation"][1]) == (12, 29, 3 * (9 + 3 * 12 + 2))
    assert (policy.spec.targets(np.ones(12)) != policy.metadata.default_posture).tolist() == legs
    assert pace("play", "out", "--seconds", 0.2, "--json").status == 0
    same = ["train", "--robot", robots / "g1_29dof.urdf", "--dynamics", robots / "g1_29dof.json", "--out", "out"]
    pace(*same, *flags, "--joints", "*hip*,*knee*").refused("another joints")
    pace(*same, *flags, "--history", 2).refused("another history")


def test_exam_agrees_with_play_on_the_bundled_policy_and_fails_an_untrained_one(monkeypatch):
    begun, error = start_from(load_policy()), play(load_policy(), episodes=32, seconds=5).scores["velocity_error"]
    monkeypatch.setattr(exam, "MOST_ERROR", 1.3 * error)
    settled, preset, scales, interface = parts(setup(exact=False), begun.settings(replace(FEW, environments=32)))
    learner = Learner(settled, preset, begun.scales(scales), interface, False, 0, 1)
    assert not exam.walks_well(learner)
    begun.load_into(learner)
    assert exam.walks_well(learner)
    monkeypatch.setattr(exam, "MOST_ERROR", 0.7 * error)
    assert not exam.walks_well(learner)


def test_exam_fails_a_good_walker_whose_joints_pass_their_velocity_limits(monkeypatch):
    monkeypatch.setattr(exam, "MOST_ERROR", 0.3)
    begun = start_from(load_policy())
    for limit, passes in ((50, True), (5, False)):
        robot = replace(ROBOT, joints=tuple(replace(each, velocity_limit=limit) for each in ROBOT.joints))
        preset = begun.settings(replace(FEW, environments=32))
        settled, preset, scales, interface = parts(setup(robot=robot, exact=False), preset)
        learner = Learner(settled, preset, begun.scales(scales), interface, False, 0, 1)
        begun.load_into(learner)
        assert exam.walks_well(learner) == passes
        assert (learner.iterate()["reward/overspeed"] < 0.01) == passes


def test_training_ends_at_the_first_exam_that_it_passes_and_says_if_there_was_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(exam, "PERIOD", 2)
    monkeypatch.setattr(exam, "LEAST_PENALTIES", 0.5)
    monkeypatch.setattr(exam, "walks_well", lambda learner: learner.iteration > 3)
    for _ in range(2):
        done = train(ROBOT, [HIDDEN], "adapted", preset=FEW, start_from=load_policy())
        assert (done.iteration, done.walks_well) == (4, True)
    done = train(ROBOT, [HIDDEN], "short", preset=replace(FEW, iterations=3))
    assert (done.iteration, done.walks_well) == (3, False)
    assert train(ROBOT, [HIDDEN], "short", preset=FEW, iterations=4).walks_well is None


def test_new_critic_learns_what_a_steady_reward_is_worth_and_leaves_the_actor_alone():
    begun = start_from(load_policy())
    settled, preset, scales, interface = parts(setup(exact=False), begun.settings(FEW))
    learner = Learner(settled, preset, begun.scales(scales), interface, False, 0, 1)
    begun.load_into(learner)
    actor, rate = copy.deepcopy(learner.agent.actor.state_dict()), learner.agent.learning_rate
    for _ in range(preset.critic_first):
        with torch.no_grad():
            rollout, _ = learner._collect({"tracking": 1.0})
        rollout.reward[:], rollout.fell[:] = 0.4, 0
        update_new_critic(learner.agent, rollout, preset, Schedule(gamma=0.97, lam=1.0, entropy=0.0))
    assert learner.agent.judge(rollout, 0.97, 1.0)[0].mean().item() == pytest.approx(0.4 / (1 - 0.97), rel=0.05)
    torch.testing.assert_close(learner.agent.actor.state_dict(), actor, atol=0, rtol=0)
    assert (learner.agent.learning_rate, learner.penalties) == (rate, 0.5)


def test_adapted_policy_starts_as_the_old_one_and_belongs_to_the_new_fit(pace, leg):
    delay = HIDDEN.parameters["delay"].model_copy(update={"value": 0.009})
    (worn := HIDDEN.model_copy(update={"parameters": HIDDEN.parameters | {"delay": delay}})).save("worn.json")
    adapt = ["train", "--start-from", DEMO_POLICY, "--dynamics", "worn.json", "--iterations", 1]
    assert pace(*adapt, "--out", "out").status == 0
    old, new = load_policy(), load_policy("out")
    assert (new.metadata.dynamics_sha256, new.metadata.training["started_from"]) == (worn.sha256(), old.sha256)
    assert new.metadata.action_scale == old.metadata.action_scale
    assert play(new).scores["velocity"] == pytest.approx(play(old, worn).scores["velocity"], abs=0.02)
    pace(*adapt, "--out", "other", "--history", 2).refused("--start-from", "--history")
    with pytest.raises(InputError, match="other joints"):
        train(load_robot(leg.model), [], "other", start_from=old)
