"""Limbs meet each other."""

import mujoco
import numpy as np
import pytest

from pace.dynamics import Simulation
from pace.robot import load_robot
from pace.sim.scene import make_scene
from pace.sim.walking import WalkingBatch, World


def test_legs_that_are_driven_through_each_other_stop_where_they_touch():
    robot = load_robot("demo")
    scene = make_scene(robot, Simulation(step=0.0025, integrator="midpoint"))
    values = {"armature": np.full((1, 12), 0.02), "damping": np.full((1, 12), 0.5)}
    batch = WalkingBatch(scene, values, "command", World(np.ones(1), np.zeros(1), np.zeros(1)), 0.02, 1)
    posture = robot.column("posture", robot.driven)[None]
    batch.place(np.arange(1), posture, np.array([[0, 0, 50, 1, 0, 0, 0]]))
    inward = np.array([-0.7, 0, 0, 0.7, 0, 0] * 2)
    model, touched, deepest = batch.simulator.model(0), [], 0.0
    data = mujoco.MjData(model)
    left, right = (np.flatnonzero(model.geom_bodyid == model.joint(f"{leg}_knee").bodyid) for leg in ("FL", "FR"))
    for step in range(50):
        batch.step(posture + inward * min(step / 25, 1))
        touched.append(batch.contacts()[1][0])
        assert not batch.contacts()[0].any()
        data.qpos[:] = batch.qpos[0]
        mujoco.mj_kinematics(model, data)
        deepest = min(deepest, *(mujoco.mj_geomDistance(model, data, a, b, 1, None) for a in left for b in right))
    assert not touched[0] and any(touched) and -0.01 < deepest < 0


@pytest.mark.parametrize(("name", "limbs"), [("go2.urdf", 4), ("anymal_c.yaml", 4), ("g1_29dof.urdf", 4)])
def test_each_limb_collides_with_the_others_and_none_does_in_the_posture(data, name, limbs):
    mounted = make_scene(load_robot(data / "robots" / name), Simulation(step=0.005)).mounted
    state = mujoco.MjData(mounted.model)
    state.qpos[:], state.qpos[2] = mounted.posture, 5
    mujoco.mj_forward(mounted.model, state)
    assert state.ncon == 0 and len(set(mounted.model.geom_contype.tolist()) - {0, 1}) == limbs
