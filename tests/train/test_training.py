import hashlib
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from pace.dynamics import load_dynamics
from pace.policy import load_policy
from pace.robot import load_robot
from pace.task.environment import Environment
from pace.task.mirror import mirrors
from pace.task.presets import PRESETS
from pace.train import checkpoint, train
from pace.train.learner import Learner
from support import models
from support.training import HIDDEN, ROBOT, TILES, TINY, parts, setup


def weights(folder):
    return [each.raw_data for each in onnx.load(folder / "policy.onnx").graph.initializer]


def test_short_training_improves_the_reward(tmp_path):
    rewards = []
    preset = replace(PRESETS["laptop"], environments=128)
    train(
        ROBOT,
        [HIDDEN],
        tmp_path,
        preset=preset,
        iterations=60,
        progress=lambda now: rewards.append(now.curves["reward/total"]),
    )
    assert np.mean(rewards[-10:]) > np.mean(rewards[3:13]) + 0.04
    assert len(list(tmp_path.glob("tensorboard/events.*"))) == 1


@pytest.mark.parametrize(
    ("stop", "history", "preset"), [(1, 1, TINY), (2, 1, TILES), (4, 3, TINY), (4, 1, replace(TINY, groups=2))]
)
def test_resumed_training_ends_exactly_where_an_unbroken_one_does(tmp_path, stop, history, preset, every_core):
    """It stops on the plane, at the change of ground, and on the terrain."""
    train(ROBOT, [HIDDEN], tmp_path / "whole", preset=preset, history=history, iterations=6, workers=1)
    train(ROBOT, [HIDDEN], tmp_path / "parts", preset=preset, history=history, iterations=stop)
    assert weights(tmp_path / "parts") != weights(tmp_path / "whole")
    train(ROBOT, [HIDDEN], tmp_path / "parts", preset=preset, history=history, iterations=6)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_groups_are_different_robots_in_one_rollout():
    rollout, _ = Learner(*parts(setup(), replace(TINY, groups=2)), False, 0, 2)._collect({"tracking": 1.0})
    first, second = rollout.observations["critic"][0].split(4)
    assert rollout.reward.shape == (8, 8) and (first - second).abs().amax(1).min() > 0.1


def test_exported_weights_are_a_running_mean_of_the_actors():
    learner = Learner(*parts(setup(), replace(TINY, averaging=4)), False, 0, 1)
    learner.iteration, before = 100, learner.agent.averaged[0].weight.clone()
    learner.iterate()
    latest = learner.agent.actor.mlp[0].weight
    assert (latest - before).abs().max() > 1e-3
    torch.testing.assert_close(learner.agent.averaged[0].weight, 0.75 * before + 0.25 * latest.detach())


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("step_reward", [0.5, -3.0])
def test_fall_is_worth_less_than_going_on_whatever_the_penalties_are(centred, step_reward):
    learner = Learner(*parts(setup(), replace(TINY, centred_rewards=centred)), False, 0, 1)
    rollout, _ = learner._collect({"tracking": 1.0})
    rollout.reward[:], rollout.terminated[:] = step_reward, 0
    rollout.reward[0, 0], rollout.terminated[0, 0] = 0, 1
    learner._price_falls(rollout, gamma=0.9)
    going_on = rollout.reward[1, 1] / (1 - 0.9)
    assert going_on - rollout.reward[0, 0] == pytest.approx(TINY.fall_cost + max(step_reward, 0) / 0.1, abs=1e-3)


def test_penalty_costs_in_full_however_large_it_is():
    totals = []
    for weight in (-10.0, -20.0):
        rollout, curves = Learner(*parts(setup(), TINY), False, 0, 1)._collect({"tracking": weight})
        totals.append(rollout.reward.mean().item())
    assert totals[0] - totals[1] == pytest.approx(10 * curves["reward/tracking"], rel=1e-4)


def test_training_killed_while_it_saves_resumes(pace, tmp_path):
    arguments = ["train", "--robot", "demo", "--out", "out"]
    code = "import sys, pace.cli, pace.train.job as job; job.SAVE_PERIOD = 0; pace.cli.main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", code, *arguments], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            (tmp_path / "out/policy.onnx").exists() and any(tmp_path.glob("out/.pace-*"))
        ):
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
    done = load_policy("out").metadata.training["iterations"]
    ran = pace(*arguments, "--iterations", done + 2)
    assert ran.status == 0 and f"{done + 2} iterations" in ran.out and "does not walk yet" in ran.out
    assert "iteration 1:" not in ran.err and "no --dynamics" in ran.err and "copper_loss" in ran.err
    pace(*arguments, "--seed", 1).refused("another seed")
    (tmp_path / "out/checkpoint.pt").write_bytes(b"cut")
    pace(*arguments).refused("damaged")


@pytest.mark.parametrize("linear_velocity", [True, False])
def test_onnx_matches_torch_and_says_what_it_was_made_from(tmp_path, linear_velocity):
    HIDDEN.save(tmp_path / "dynamics.json")
    train(ROBOT, [load_dynamics(tmp_path)], tmp_path, preset=TINY, iterations=3, linear_velocity=linear_velocity)
    learner = Learner(*parts(setup(exact=False), TINY, linear_velocity), True, 0, 1)
    checkpoint.load(tmp_path / "checkpoint.pt").restore(learner)
    with torch.no_grad():
        seen = learner.collectors[0].observation["actor"]
        expected = learner.agent.averaged(learner.agent.actor.obs_normalizer(seen)).cpu().numpy()
    observation = seen.cpu().numpy()
    assert observation.shape == (8, 48 if linear_velocity else 45)
    np.testing.assert_allclose(load_policy(tmp_path).decide(observation), expected, atol=1e-5)
    about = {each.key: json.loads(each.value) for each in onnx.load(tmp_path / "policy.onnx").metadata_props}
    assert about["dynamics_sha256"] == hashlib.sha256((tmp_path / "dynamics.json").read_bytes()).hexdigest()
    assert (about["joints"][2], about["default_posture"][2], about["limits"]["effort_limit"][2]) == (
        "FL_knee",
        -1.5,
        36,
    )
    assert (about["kp"][0], about["policy_rate"], about["servo_rate"], about["firmware"]) == (
        25,
        50,
        400,
        "simulated drives",
    )


def test_paper_preset_has_the_papers_observations():
    environment = Environment(*parts(setup(), replace(PRESETS["paper"], environments=2)), True, 0, 1)
    assert [each.shape[1] for each in environment.observe()] == [48, 353]


def test_mirrored_actions_give_the_mirrored_observation():
    environment = Environment(*parts(setup(fits=[]), replace(TINY, environments=2), history=3), False, 0, 1)
    images, batch = mirrors(environment.scene, environment.interface, TINY, 3), environment.batch
    batch.__init__(environment.scene, {}, "command", type(batch.world)(*np.outer([0.8, 0, 0], [1, 1])), 0.02, 1)
    batch.place(np.arange(2), np.tile(environment.spec.posture, (2, 1)), np.array([[0, 0, 0.34, 1, 0, 0, 0]] * 2))
    environment.sensor_noise.read = lambda state: state
    environment.command = np.array([[0.5, 0.2, 0.3], [0.5, -0.2, -0.3]])
    for action in np.random.default_rng(0).normal(0, 0.7, (12, 12)):
        environment.observe()
        batch.step(environment.stepper.act(np.array([action, images["action"].sign * action[images["action"].source]])))
    environment.down = batch.contacts()[0]
    for name, (one, other) in zip(("actor", "critic"), environment.observe(), strict=True):
        np.testing.assert_allclose(other, images[name].sign * one[images[name].source], atol=1e-4)
        assert np.abs(one - other).max() > 0.5


def test_dynamics_vary_only_as_far_as_asked():
    random, true = np.random.default_rng(0), HIDDEN.values(ROBOT.driven)
    assert all((values == true[name]).all() for name, values in setup().values(50, random).items())
    parameters = HIDDEN.parameters | {
        "delay": HIDDEN.parameters["delay"].model_copy(update={"low": 0.006, "high": 0.007})
    }
    other = HIDDEN.parameters | {"delay": HIDDEN.parameters["delay"].model_copy(update={"value": 0.01})}
    fits = [HIDDEN.model_copy(update={"parameters": each}) for each in (parameters, other)]
    for used, randomise, span in (
        (fits[:1], "narrow", (0.006, 0.007)),
        (fits, "narrow", (0.006, 0.01)),
        ([], "broad", (0, 0.02)),
    ):
        delay = setup(used, randomise).values(500, random)["delay"]
        assert (delay.min(), delay.max()) == pytest.approx(span, abs=3e-4) and not np.ptp(delay, axis=1).any()


def test_narrow_randomisation_keeps_the_values_of_each_draw_together():
    draws = [{"damping": [damping] * 12, "kd_scale": [scale] * 12} for damping, scale in ((0.1, 1.2), (0.3, 0.8))]
    drawn = setup([HIDDEN.model_copy(update={"draws": draws})], "narrow").values(50, np.random.default_rng(0))
    assert set(drawn["kd_scale"].flat) == {0.8, 1.2}
    assert drawn["damping"][drawn["kd_scale"] > 1].max() < drawn["damping"][drawn["kd_scale"] < 1].min()


@pytest.mark.parametrize("randomise", ["none", "narrow"])
def test_what_belongs_to_the_rig_is_not_trained_on(randomise):
    own = HIDDEN.values(HIDDEN.joints)
    rig = {"cable_stiffness": np.full(12, 2.0), "clock_scale": np.full(12, 1.07), "base_roll": np.full(12, 0.1)}
    assert set(setup([HIDDEN.with_values(own | rig)], randomise).values(4, np.random.default_rng(0))) == set(own)


@pytest.mark.parametrize("legs", [2, 6])
def test_robot_with_other_legs_trains_and_plays(pace, tmp_path, legs):
    places = [(0.3 * (pair - (legs - 2) / 4), side) for pair in range(legs // 2) for side in (0.1, -0.1)]
    limbs = "".join(f'<body pos="{x} 0 0">{models.leg(f"l{at}_", y)}</body>' for at, (x, y) in enumerate(places))
    (tmp_path / "robot.xml").write_text(models.mjcf(f'<body><freejoint/><geom size="0.1" mass="5"/>{limbs}</body>'))
    train(load_robot("robot.xml"), [], "out", preset=TINY, iterations=3, kp=25, kd=0.6)
    (tmp_path / "robot.xml").unlink()
    assert len(pace("play", "out/policy.onnx", "--seconds", 1, "--json").json["gait"]["duty"]) == legs


def test_untrustworthy_fit_is_refused_with_the_way_forward(pace, data, tmp_path):
    from support.cases import GO2_JOINTS

    go2 = ["--robot", data / "go2/go2.xml"]
    pace("fit", data / "go2/traj_7.pt", *go2, "--joints", ",".join(GO2_JOINTS), "--terms", "paper", "--out", "fit")
    ran = pace("train", *go2, "--dynamics", "fit", "--out", "out")
    assert (
        ran.status == 3
        and "bias is suspect" in ran.err
        and "--terms auto" in ran.err
        and not (tmp_path / "out").exists()
    )
    forced = pace("train", *go2, "--dynamics", "fit", "--out", "out", "--force", "--iterations", 1, "--kp", 60)
    assert forced.status == 0 and "bias is suspect" in forced.err and "training uses kp 60" in forced.err


def test_bad_input_is_refused(pace, leg):
    demo = ["train", "--robot", "demo", "--out", "out"]
    pace(*demo, "--preset", "laptp").refused("did you mean 'laptop'")
    pace(*demo, "--history", 0).refused("--history", "1 to 50")
    pace(*demo, "--joints", "FL_kne").refused("did you mean 'FL_knee'")
    pace(*demo, "--minutes", 0).refused("--minutes")
    pace(*demo, "--randomise", "narrow").refused("--dynamics")
    pace("train", "--robot", leg.model, "--out", "out").refused("no base")
