"""Unitree's G1 policy behind the controller's law. It has a history, and cannot stand without its gantry."""

import numpy as np

from pace.dynamics import load_dynamics
from pace.policy.importers.source import Source
from pace.robot import load_robot
from support.bench import Bench


def test_biped_is_held_until_its_policy_balances_it_and_then_walks_by_itself(data):
    source, robot = (
        Source(data / "policies/unitree_g1/exported/policy.onnx", None),
        load_robot(data / "robots/g1_29dof.urdf"),
    )
    description = source.config.describe(robot, None, None)
    robot = description.applied_to(robot)
    policy = source.policy(description, robot).on(load_dynamics(data / "robots/g1_29dof.json"))
    bench = Bench(robot=robot, policy=policy).walk((0.5, 0, 0))
    start = bench.live.body().position
    bench.run(2)
    moved = bench.live.body().position - start
    assert bench.deployment.fault is None and 0.8 < np.linalg.norm(moved[:2]) < 1.2 and abs(moved[2]) < 0.05
