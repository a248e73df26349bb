"""A load on the base, wherever a robot stands on the ground."""

from importlib.resources import files

import mujoco
import numpy as np
import pytest

from pace.dynamics import Parameter, Simulation
from pace.errors import InputError
from pace.evaluate import play
from pace.fit.options import Options
from pace.policy import load_policy
from pace.robot import load_robot
from pace.runtime.drivers.simulated.robot import LiveRobot
from pace.sim.scene import make_scene
from pace.sim.walking import WalkingBatch, World
from pace.task.config import resolve_config
from support.loads import LOAD, MASS, demo_with, with_load_body

ROBOT, XML = load_robot("demo"), str(files("pace.robot") / "bundled/demo.xml")
POSTURE, BARE_MASS = ROBOT.column("posture", ROBOT.driven), mujoco.MjModel.from_xml_path(XML).body_mass.sum()
STEP, ARMATURE = 0.0025, 0.02


def batch(**load):
    values = {name: np.full((1, 12), value) for name, value in (load | {"armature": ARMATURE}).items()}
    scene = make_scene(ROBOT, Simulation(step=STEP, servo_rate=1 / STEP))
    return WalkingBatch(scene, values, "command", World(np.array([0.8]), np.zeros(1), np.zeros(1)), STEP, 1)


def test_loaded_robot_tumbles_as_one_with_that_load_in_plain_mujoco():
    start, spin, push = [0, 0, 5, 1, 0, 0, 0], [0, 0, 0, 2, -1, 3], np.array([30.0, -20, 100, 1, 2, -1])
    model = with_load_body(mujoco.MjSpec.from_file(XML), "base").compile()
    model.opt.timestep, model.dof_armature[6:] = STEP, ARMATURE
    data = mujoco.MjData(model)
    data.qpos, data.qvel[:6] = [*start, *POSTURE], spin
    loaded, bare = batch(**LOAD), batch()
    for robots in (loaded, bare):
        robots.place(np.arange(1), POSTURE[None], np.array([start]), np.array([spin]))
    for step in range(200):
        target = POSTURE + 0.2 * np.sin(step / 20)
        data.qfrc_applied = [*push, *(25 * (target - data.qpos[7:]) - 0.5 * data.qvel[6:])]
        mujoco.mj_step(model, data)
        for robots in (loaded, bare):
            robots.step(target[None], push[None])
    assert np.abs(loaded.qpos[0] - data.qpos).max() < 1e-6 and np.abs(bare.qpos[0] - data.qpos).max() > 0.1


def test_base_may_be_lighter_than_the_model_but_not_weightless():
    robots = batch(base_mass=-3.0, base_com_z=0.2)  # which would leave it a negative inertia
    inertia = robots.simulator.model(0).body_inertia[1]
    assert robots.mass == pytest.approx(BARE_MASS - 3) and 1e-3 < inertia.min() <= inertia.max() < inertia.sum() / 2
    with pytest.raises(InputError, match="more than the base's 7 kg"):
        batch(base_mass=-7.0)


def test_simulated_robot_of_a_deployment_carries_the_load():
    assert LiveRobot(ROBOT, demo_with(**LOAD), grounded=True).simulator.mass == pytest.approx(BARE_MASS + MASS)


def test_cost_of_transport_goes_by_the_loaded_weight():
    scores = play(load_policy("demo"), demo_with(**LOAD), seconds=2).scores
    speed = np.hypot(*scores["velocity"][:2])
    assert scores["cost_of_transport"] == pytest.approx(scores["power"] / ((BARE_MASS + MASS) * 9.81 * speed))


@pytest.mark.parametrize(("randomise", "ends"), [("none", (3, 3)), ("narrow", (2.5, 3.5))])
def test_training_draws_one_load_for_each_robot(randomise, ends):
    fit = demo_with(**LOAD)
    fit = fit.model_copy(update={"parameters": fit.parameters | {"base_mass": Parameter(value=3, low=2.5, high=3.5)}})
    values = resolve_config(ROBOT, [fit], (None,) * 3, randomise, False, False).values(200, np.random.default_rng(0))
    assert (values["base_mass"].min(), values["base_mass"].max()) == pytest.approx(ends, abs=0.05)
    assert not np.ptp(values["base_mass"], axis=1).any() and values["base_com_z"] == pytest.approx(0.1)


def test_auto_never_tries_a_load():
    assert not set(LOAD) & set(Options("auto", {}, None, "hybrid", 32, 0, None, None).candidates)
