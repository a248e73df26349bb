"""Unitree's G1 policy behind the controller's law. It has a history, and cannot stand without its harness."""

from dataclasses import replace

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.policy.importers.source import Source
from pace.robot import load_robot
from pace.robot.settings import Rope
from support.bench import Bench

UPRIGHT = 0.72  # m that its pelvis is above


@pytest.fixture(scope="module")
def g1(data):
    source = Source(data / "policies/unitree_g1/exported/policy.onnx", None)
    robot = load_robot(data / "robots/g1_29dof.urdf")
    description = source.config.describe(robot, None, None)
    robot = description.applied_to(robot)
    return {
        "robot": robot,
        "policy": source.policy(description, robot).on(load_dynamics(data / "robots/g1_29dof.json")),
    }


def assert_balances_on_the_spot(bench):
    bench.run(3)
    deployment = bench.deployment
    assert deployment.awaits_support and bench.steps[-1].policy_in_control and not bench.steps[-1].command.any()
    assert bench.height > UPRIGHT and bench.max_tilt < 0.25 and not bench.live.gantry.supported


def test_biped_walks_and_then_balances_through_each_trouble_until_its_weight_is_taken(g1):
    bench = Bench(**g1).walk((0.5, 0, 0))
    deployment, start = bench.deployment, bench.live.body().position
    bench.run(2)
    moved = bench.live.body().position - start
    assert 0.8 < np.linalg.norm(moved[:2]) < 1.2 and abs(moved[2]) < 0.05
    assert deployment.request(bench.now, "confirm_support")  # not while it is to walk

    bench.mark()
    bench.live.inject("silence:imu")
    bench.run(0.13)
    bench.live.inject("none")
    assert_balances_on_the_spot(bench)
    bench.steer((0, 0, 0))
    bench.run(0.1)
    assert deployment.request(bench.now, "walk") == "" and not deployment.awaits_support

    dead_man = [at == bench.robot.ros.gamepad.dead_man for at in range(12)]
    deployment.steering.on_gamepad(bench.now, [0, 0.5, 0], dead_man)  # and then it falls silent
    assert_balances_on_the_spot(bench)
    bench.fail_recorder("the disk is full")
    assert_balances_on_the_spot(bench)
    bench.ask("confirm_support", "passive")
    assert bench.height > UPRIGHT


def test_gantry_does_not_catch_a_biped_that_is_damped_in_its_walk(g1):
    bench = Bench(**g1).walk()
    bench.link.may_run = False
    bench.run(1.5)
    assert bench.height < 0.5


@pytest.mark.parametrize(("mistake", "words"), [("none", None), ("turn_imu:0,0,3.1416", "imu_rpy: [0, 0, 3.1416]")])
def test_biped_on_two_ropes_proves_its_imu_by_swinging_its_legs(g1, mistake, words):
    ropes = tuple(Rope(body="torso_link", at=(0, side, 0.28), length=0.6) for side in (0.1, -0.1))
    bench = Bench(robot=replace(g1["robot"], mount="ropes", ropes=ropes), policy=g1["policy"], grounded=False)
    bench.live.inject(mistake)
    assert bench.ready().deployment.request(bench.now, "stand_up") == ""
    bench.run(30, lambda: bench.deployment.mode in ("hold", "lie_down"))
    assert words in bench.deployment.stopped_by.message if words else bench.deployment.mode == "hold"
