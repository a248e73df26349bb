"""Nothing on the ground depends on where a model puts its base's origin."""

from dataclasses import astuple
from xml.etree import ElementTree

import numpy as np
import pytest

from pace.evaluate import play
from pace.evaluate.transfer_study.trials import Course
from pace.evaluate.transfer_study.what_if import with_load
from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.load import BUNDLED
from pace.runtime.drivers.simulated.sensor_model import EXACT
from pace.sim.scene import make_scene
from pace.sim.standing import try_standing
from pace.task.config import COARSE
from pace.task.environment import Environment
from pace.task.mirror import mirrors
from pace.task.rollout import values_for
from support.bench import Bench, trained_limits
from support.foreign import disguised_demo
from support.training import FEW, HIDDEN, ROBOT, parts, setup

POLICY = load_policy()
ORIGINS = {"on the floor": (0, 0, -0.327), "above": (0, 0, 0.9), "aside": (0.4, -0.7, -0.5)}
ANYWHERE = ORIGINS["aside"]


def spelled(vector):
    return " ".join(map(str, vector))


def demo_with_origin(folder, origin, by_frame=False):
    """The same robot in the same place, in another file."""
    model = ElementTree.parse(BUNDLED / "demo.xml")
    base = model.find("worldbody/body")
    base.set("pos", spelled(np.add([0, 0, 0.327], origin)))
    frame = ElementTree.SubElement(base, "frame", pos=spelled(np.negative(origin)))
    for part in [part for part in base if part.tag in ("inertial", "geom", "site", "body")]:
        if by_frame and part.tag != "inertial":
            base.remove(part)
            frame.append(part)
        else:
            part.set("pos", spelled(np.array(part.get("pos", "0 0 0").split(), dtype=float) - origin))
    model.write(folder / "demo.xml")
    (folder / "demo.yaml").write_text((BUNDLED / "demo.yaml").read_text())
    return load_robot(folder / "demo.yaml")


def urdf_with_origin(folder, path, origin):
    """Under a new, empty root link, as `base_footprint` is."""
    model = ElementTree.parse(path)
    children = {child.get("link") for child in model.iterfind("joint/child")}
    (root,) = {link.get("name") for link in model.iterfind("link")} - children
    joint = f'<parent link="footprint"/><child link="{root}"/><origin xyz="{spelled(np.negative(origin))}"/>'
    added = ('<link name="footprint"/>', f'<joint name="to_base" type="fixed">{joint}</joint>')
    model.getroot().extend(map(ElementTree.fromstring, added))
    model.write(folder / path.name)
    return load_robot(folder / path.name)


def assert_same_robot(robot, moved):
    scene, other = make_scene(robot, COARSE, rough=True), make_scene(moved, COARSE, rough=True)
    assert moved.feet == robot.feet and try_standing(moved) == try_standing(robot) and try_standing(moved).stands
    for joint, same in zip(robot.joints, moved.joints, strict=True):
        assert astuple(same) == pytest.approx(astuple(joint), abs=1e-6)
    assert other.stance == pytest.approx(scene.stance) and other.feet == pytest.approx(scene.feet, abs=1e-9)
    assert np.allclose(other.terrain.heights, scene.terrain.heights)


@pytest.mark.parametrize("by_frame", [False, True])
@pytest.mark.parametrize("origin", ORIGINS.values(), ids=ORIGINS)
def test_guesses_stance_and_terrain_stay(tmp_path, origin, by_frame):
    assert_same_robot(ROBOT, moved := demo_with_origin(tmp_path, origin, by_frame))
    assert make_scene(moved, COARSE).stance == pytest.approx(0.327, abs=0.002)  # the model's own keyframe


@pytest.mark.parametrize(("name", "height"), [("go2", 0.35), ("solo12", 0.25), ("g1_12dof", 0.78)])
def test_vendors_urdf_under_a_root_link_on_the_floor_or_aside_is_the_same_robot(tmp_path, data, name, height):
    robot = load_robot(path := data / f"robots/{name}.urdf")
    for origin in ((0, 0, -height), ANYWHERE):
        assert_same_robot(robot, urdf_with_origin(tmp_path, path, origin))


def test_training_has_the_same_scales_mirror_observations_rewards_and_falls(tmp_path):
    def trained(robot):
        settled, preset, scales, interface = parts(setup(robot=robot, exact=False), FEW)
        task, random, rows = Environment(settled, preset, scales, interface, True, 0, 1), np.random.default_rng(0), []
        task.push[:], task.push_left[:] = random.uniform(-300, 300, task.push.shape), 0.2
        for _ in range(20):
            step = task.step(random.normal(0, 1, (FEW.environments, 12)))
            rows.append(np.column_stack([*task.observe(), *step.rewards.values(), step.terminated]))
        assert mirrors(task.scene, task.interface, preset, 0) is not None
        return np.hstack([*scales.commands, *scales.action, scales.stance, scales.energy_weight]), np.array(rows)

    (scales, rows), (same_scales, same_rows) = trained(ROBOT), trained(demo_with_origin(tmp_path, ANYWHERE))
    assert same_scales == pytest.approx(scales) and np.allclose(same_rows, rows, atol=1e-3) and rows[..., -1].any()


def test_play_and_transfer_score_the_same_with_a_load_in_the_same_place(tmp_path):
    def scores(robot, origin):
        loaded = with_load(HIDDEN, robot, 3.0, np.subtract([0.1, 0.03, 0.08], origin))
        played = play(POLICY, loaded, robot=robot, command=(0.4, 0, 0.8), seconds=2)
        values, position = values_for(POLICY, played.scene, loaded)
        trials = Course(trained_limits(POLICY), 0).run(POLICY, played.scene, position, {"": values}, 1)[""]
        assert played.scores["verdict"]["status"] == "good"
        return [*played.scores["velocity"], played.scores["power"], trials.falls, trials.velocity_error, trials.power]

    moved = demo_with_origin(tmp_path, ANYWHERE)
    # Rounding grows in a walk: 1e-12 kg more of load changes the trial's power by 6e-5 of itself.
    assert scores(moved, ANYWHERE) == pytest.approx(scores(ROBOT, (0, 0, 0)), abs=1e-3, rel=2e-4)


def test_policy_imports_onto_a_base_whose_origin_is_on_the_floor(pace, tmp_path):
    demo_with_origin(tmp_path, ORIGINS["on the floor"])
    network = disguised_demo(tmp_path, range(12))[0]
    ran = pace("import", network, "--robot", "demo.yaml", "--dynamics", BUNDLED / "demo_hidden.json", "--json")
    assert ran.status == 0 and ran.json["walked"][1]["velocity"] == pytest.approx([0.5, 0, 0], abs=0.1)


def test_deployment_walks_the_same_though_its_odometry_is_of_the_origin(tmp_path):
    def walked(robot):
        bench = Bench(robot=robot, sensors=EXACT).walk((0.3, 0, 0.8))  # a long lever would amplify the gyro's noise
        assert bench.deployment.mode == "walk"
        return bench.live.qpos.copy(), bench.live.body()

    moved = demo_with_origin(tmp_path, ANYWHERE)
    (qpos, body), (same_qpos, other) = walked(ROBOT), walked(moved)
    assert same_qpos[:7] == pytest.approx(qpos[:7], abs=1e-3)
    assert np.linalg.norm(other.position - same_qpos[:3]) == pytest.approx(np.linalg.norm(ANYWHERE))
    turning = np.cross(other.angular_velocity, ANYWHERE)
    assert other.linear_velocity - turning == pytest.approx(body.linear_velocity, abs=1e-3) and abs(turning[0]) > 0.3
