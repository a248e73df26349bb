import mujoco
import numpy as np
import pytest

from pace.dynamics import Simulation
from pace.robot import load_robot
from pace.sim.scene import make_scene
from pace.sim.terrain.stairs import Stairs, one_flight
from pace.sim.walking import WalkingBatch, World

TWO = Stairs(np.array([0.05, 0.12]), np.array([0.3, 0.26]))


@pytest.fixture(scope="module")
def scene():
    return make_scene(load_robot("demo"), Simulation(step=0.005), TWO)


def test_height_is_where_a_ray_meets_mujocos_ground(scene):
    model, points = scene.mounted.model, np.random.default_rng(0).uniform([-1, -6], [7, 14], (400, 2))
    data = mujoco.MjData(model)
    data.qpos[0] = -50
    mujoco.mj_forward(model, data)
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    met = [5 - mujoco.mj_ray(model, data, np.array([*each, 5]), down, None, 1, -1, hit) for each in points]
    assert TWO.height(points) == pytest.approx(met, abs=1e-9)
    assert len(np.unique(np.round(met, 6))) == 13


def test_only_the_top_is_a_landing():
    points = np.array([[-1, 0], [1.4, 0], [1.9, 0], [2.1, 0], [2.1, 5], [9, 0]])
    assert one_flight(0.12).on_landing(points, 0.5).tolist() == [False, False, False, True, False, False]


def test_steps_have_the_robots_own_friction_and_feel_its_feet_and_its_body(scene):
    """On the landing, and pushed by a fifth of its weight: one robot on ice, one on rubber, and one on its back."""
    world = World(np.array([0.05, 1.0, 1.0]), np.zeros(3), np.zeros(3))
    batch = WalkingBatch(scene, {"damping": np.full((3, 12), 2.0)}, "command", world, 0.02, 1)
    posture = np.tile(scene.robot.column("posture", scene.robot.driven), (3, 1))
    base = np.array([[3, 8, 0.72 + scene.stance, 1, 0, 0, 0]] * 2 + [[3, 8, 0.78, 0, 1, 0, 0]])
    batch.place(np.arange(3), posture, base)
    for _ in range(25):
        batch.step(posture, np.array([[0.2 * 9.81 * scene.mass, 0, 0, 0, 0, 0]] * 3))
    down, lying = batch.contacts()
    slid = (batch.feet()[0][..., 0] - 3 - scene.feet[:, 0]).mean(axis=1)
    assert slid[:2] == pytest.approx([(0.2 - 0.05) * 9.81 * 0.5**2 / 2, 0], abs=0.04)
    assert (down.any(axis=1).tolist(), lying.tolist()) == ([True, True, False], [False, False, True])
