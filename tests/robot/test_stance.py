"""Guessed feet, stances and gains, checked in plain MuJoCo."""

import re

import mujoco
import numpy as np
import pytest
import trimesh

from pace.policy.interface import plain_interface
from pace.robot import load_robot
from pace.robot.load import BUNDLED, with_joint_settings
from pace.sim.scene import make_scene
from pace.sim.standing import try_standing
from pace.task.config import COARSE
from pace.task.mirror import mirrors
from pace.task.presets import PRESETS
from support import models
from support.foreign import disguised_demo, write_yaml
from support.models import X, Y, hexapod, link, shank, with_trunk

HARD = [0.99, 0.99, 0.001, 0.5, 2]  # by default a light foot sinks a centimetre into the ground


def quadruped(random):
    """Of any size, with knees that bend forward, backward or both ways."""
    size, legs = np.exp(random.uniform(-0.7, 0.7)), ""
    (thigh, lower), mass = size * random.uniform(0.18, 0.25, 2), size**3
    limit, span = 40 * size**4, random.choice(["-2.7 -0.5", "0.5 2.7", "-3 3"])
    for number, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        knee = shank(f"j{number}c", (0, 0, -thigh), Y, 0.2 * mass, (0, 0, -lower), limit=limit, span=span)
        upper = link(f"j{number}b", (0, 0.07 * y * size, 0), Y, mass, (0, 0, -thigh), knee, limit)
        legs += link(
            f"j{number}a", (0.2 * x * size, 0.05 * y * size, 0), X, 0.5 * mass, (0.04 * x * size, 0, 0), upper, limit
        )
    return with_trunk(legs, 7 * mass, size * np.array([0.2, 0.05, 0.05]))


def on_the_ground(robot, spec):
    """The plain model with a free base, lowered in the robot's posture until it touches."""
    spec.worldbody.first_body().add_freejoint()
    for geom in spec.geoms:
        geom.contype = 0
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], priority=1, solimp=HARD)
    data = mujoco.MjData(model := spec.compile())
    for joint in robot.joints:
        data.joint(joint.name).qpos = joint.posture
    for data.qpos[2] in np.arange(2, 0, -0.001):
        mujoco.mj_fwdPosition(model, data)
        if data.ncon:
            return model, data
    raise AssertionError("it never touches")


def plain_urdf(path):
    text = re.sub(
        r"<visual>.*?</visual>|<collision>(?:(?!</collision>).)*?<mesh.*?</collision>", "", path.read_text(), flags=re.S
    )
    spec = mujoco.MjSpec.from_string(re.sub(r"<mujoco>.*?</mujoco>", "", text, flags=re.S))
    spec.compiler.fusestatic, spec.compiler.inertiafromgeom = False, mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    return spec


def assert_stands(robot, spec):
    posture, kp, kd = (robot.column(key, robot.driven) for key in ("posture", "effective_kp", "effective_kd"))
    for joint, stiffness, damping in zip(spec.joints, kp, kd, strict=True):
        joint.armature, joint.damping[0] = 2e-4 * stiffness, damping
    model, data = on_the_ground(robot, spec)
    height = data.qpos[2]
    while data.time < 5:
        data.qfrc_applied[6:] = kp * (posture - data.qpos[7:])
        mujoco.mj_step(model, data)
    touching = {model.body(model.geom_bodyid[each.geom2]).name for each in data.contact}
    assert touching == set(robot.feet) and data.qpos[2] > 0.8 * height and data.qpos[3] > 0.99
    assert try_standing(robot).stands


@pytest.mark.parametrize("text", [*(quadruped(np.random.default_rng(seed)) for seed in range(5)), hexapod()], ids=len)
def test_any_walker_stands_on_its_feet_with_bent_knees(tmp_path, text):
    (tmp_path / "robot.xml").write_text(text)
    robot = load_robot(tmp_path / "robot.xml")
    assert all(name.endswith("_foot") for name in robot.feet) and len(robot.feet) == len(robot.driven) / 3
    assert np.abs(robot.column("posture", robot.driven[2::3])).min() > 0.6
    assert_stands(robot, mujoco.MjSpec.from_string(text))


def test_go2_stands_on_its_feet_and_not_on_its_calves(data):
    robot = load_robot(data / "robots/go2.urdf")
    assert robot.feet == ("FL_foot", "FR_foot", "RL_foot", "RR_foot")
    assert_stands(robot, plain_urdf(data / "robots/go2.urdf"))


@pytest.mark.parametrize("name", ["g1_12dof", "g1_29dof"])
def test_g1_has_bent_knees_flat_soles_its_weight_over_them_and_a_knee_as_stiff_as_its_hip(data, name):
    robot = load_robot(data / f"robots/{name}.urdf")
    model, state = on_the_ground(robot, plain_urdf(data / f"robots/{name}.urdf"))
    points = np.array([each.pos for each in state.contact])
    assert {model.body(model.geom_bodyid[each.geom2]).name for each in state.contact} == set(robot.feet)
    assert len(points) == 8 and abs(state.subtree_com[1, 0] - points[:, 0].mean()) < 0.01
    hip, knee, ankle = (robot.joint(f"left_{each}_joint") for each in ("hip_pitch", "knee", "ankle_pitch"))
    assert 0.3 < knee.posture < 0.9 and 100 < knee.effective_kp == hip.effective_kp > 2 * ankle.effective_kp


def test_biped_whose_feet_are_meshes_gets_soles_of_their_size(tmp_path):
    trimesh.creation.box(bounds=[[-50, -40, -70], [150, 40, 0]]).export(tmp_path / "foot.stl")
    legs = ""
    for side, y in (("left", 0.1), ("right", -0.1)):
        ankle = link(f"{side}_ankle", (0, 0, -0.3), Y, 0.5, (0.05, 0, -0.03), '<geom type="mesh" mesh="foot"/>', 60)
        knee = link(f"{side}_knee", (0, 0, -0.3), Y, 2, (0, 0, -0.3), ankle, 150)
        legs += link(f"{side}_hip", (0, y, -0.1), Y, 3, (0, 0, -0.3), knee, 150)
    asset = '<asset><mesh file="foot.stl" scale="0.001 0.001 0.001"/></asset></mujoco>'
    (tmp_path / "robot.xml").write_text(with_trunk(legs, 15, (0.08, 0.1, 0.1)).replace("</mujoco>", asset))
    robot = load_robot(tmp_path / "robot.xml")
    sole = robot.model.geom(robot.model.body(robot.feet[0]).geomadr[0])
    assert [*sole.size[:2], sole.pos[0], sole.pos[2] - sole.size[2]] == pytest.approx([0.1, 0.04, 0.05, -0.07])
    assert robot.joint("left_knee").posture > 0.3 and "0.10 m inside" in try_standing(robot).text


def test_arms_are_no_legs(tmp_path):
    arms = "".join(
        models.chain([f"{side}{n}" for n in range(3)], [Y, Y, Y], (0, y, 0.6), (0, 0, -0.25), [2] * 3)
        for side, y in (("l", 0.2), ("r", -0.2))
    )
    for text in (models.arm(), with_trunk(arms, 20, (0.1, 0.1, 0.1))):
        (tmp_path / "robot.xml").write_text(text)
        robot = load_robot(tmp_path / "robot.xml")
        assert robot.feet == () and not robot.posture.any()


def test_training_refuses_a_kneeling_posture_with_a_stance_and_takes_a_stance_whatever_its_feet_are_called(
    pace, data, tmp_path
):
    def robot_file(thigh, calf):
        joints = {
            f"{leg}_{part}_joint": {"posture": at} for leg in legs for part, at in (("thigh", thigh), ("calf", calf))
        }
        (tmp_path / "go2.yaml").write_text(
            f"model: {data / 'robots/go2.urdf'}\nfeet: {[f'{leg}_calf' for leg in legs]}\njoints: {joints}"
        )
        return load_robot(tmp_path / "go2.yaml")

    legs = ("FL", "FR", "RL", "RR")
    assert not try_standing(robot_file(0, -1.78)).stands
    pace("train", "--robot", "go2.yaml", "--out", "walk").refused("rests on", "FL_thigh_joint 0.7")
    assert try_standing(robot_file(0.9, -1.8)).stands


def written(folder, text):
    (folder / "robot.xml").write_text(text)
    return load_robot(folder / "robot.xml")


def on_four(lower_leg, asset="", thigh=(0, 0, -0.22), span="-2.7 -0.5"):
    """`lower_leg` gives the reach of a shank, and what it carries."""
    legs = ""
    for number, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        knee = link(f"knee{number}", np.add(thigh, (0, 0.05 * y, 0)), Y, 0.2, *lower_leg(number), span=span)
        upper = link(f"thigh{number}", (0.06 * x, 0.03 * y, 0), Y, 1, thigh, knee)
        legs += link(f"hip{number}", (0.15 * x, 0.06 * y, 0), X, 0.5, (0.04 * x, 0, 0), upper)
    return with_trunk(legs, 7, (0.2, 0.05, 0.05)).replace("</mujoco>", f"<asset>{asset}</asset></mujoco>")


@pytest.mark.parametrize("has_mesh", [True, False])
def test_wheel_that_is_a_mesh_reaches_below_its_motor(tmp_path, has_mesh):
    def with_wheel(number):
        inertial = '<inertial pos="0 0 0" mass="0.5" diaginertia="0.002 0.003 0.002"/>'
        parts = f'{inertial}<joint name="wheel{number}" axis="0 1 0"/><geom type="mesh" mesh="tyre" zaxis="0 1 0"/>'
        motor = '<geom type="cylinder" size="0.05 0.02" pos="0 0 -0.22" zaxis="0 1 0" mass="0"/>'
        return (0, 0, -0.22), f'{motor}<body name="wheel{number}" pos="0 0 -0.22">{parts}</body>'

    if has_mesh:
        trimesh.creation.cylinder(0.086, 0.05).export(tmp_path / "tyre.stl")
    robot = written(tmp_path, on_four(with_wheel, '<mesh file="tyre.stl"/>'))
    assert robot.feet == ("wheel0", "wheel1", "wheel2", "wheel3") and try_standing(robot).stands
    tyre = robot.model.geom(robot.model.body("wheel0").geomadr[0])
    assert not has_mesh or tyre.size[:2] == pytest.approx([0.086, 0.025], abs=1e-4)


def test_legs_that_lie_folded_at_the_models_zero_are_found_and_end_where_their_meshes_do(tmp_path):
    trimesh.creation.box(bounds=[[0, -0.004, -0.004], [0.24, 0.004, 0.004]]).export(tmp_path / "shank.stl")
    shank_mesh = (0.12, 0, -0.03), '<geom type="mesh" mesh="shank" euler="0 0.25 0"/>'
    robot = written(tmp_path, on_four(lambda _: shank_mesh, '<mesh file="shank.stl"/>', (-0.2, 0, 0), "0 2.4"))
    assert robot.feet == tuple(f"knee{number}_link" for number in range(4)) and try_standing(robot).stands
    ball = robot.model.geom(robot.model.body(robot.feet[0]).geomadr[0])
    assert np.linalg.norm(ball.pos) + ball.size[0] == pytest.approx(0.24, abs=0.002)


def biped_on(sole, after=""):
    legs = ""
    for side, y in (("left", 0.1), ("right", -0.1)):
        ankle = link(f"{side}_ankle", (0, 0, -0.3), Y, 0.5, (0.05, 0, -0.03), sole, 60)
        knee = link(f"{side}_knee", (0, 0, -0.3), Y, 2, (0, 0, -0.3), ankle, 150)
        legs += link(f"{side}_hip", (0, y, -0.1), Y, 3, (0, 0, -0.3), knee, 150)
    return with_trunk(legs, 15, (0.08, 0.1, 0.1)).replace("</mujoco>", f"{after}</mujoco>")


@pytest.mark.parametrize("shape", ['type="box" size="0.01 0.04 0.1"', 'type="capsule" size="0.02 0.1"'])
def test_sole_that_is_tilted_at_the_models_zero_is_level_in_the_stance(tmp_path, shape):
    robot = written(tmp_path, biped_on(f'<geom {shape} pos="0.03 0 -0.05" euler="0 {np.pi / 2 + 0.3} 0"/>'))
    assert robot.column("posture", robot.driven[:3]).sum() == pytest.approx(-0.3, abs=0.005)
    assert try_standing(robot).stands
    assert "0.30 rad" in try_standing(with_joint_settings(robot, {name: {"posture": 0} for name in robot.driven})).text


def test_knee_that_is_placed_elsewhere_on_its_axis_keeps_its_twin(tmp_path):
    text = biped_on('<geom type="box" size="0.1 0.04 0.01" pos="0.03 0 -0.05"/>')
    robot = written(tmp_path, text.replace('name="right_knee"', 'name="right_knee" pos="0 0.07 0"'))
    assert robot.joint("left_knee").mirror == "right_knee"
    assert mirrors(make_scene(robot, COARSE), plain_interface(robot.driven), PRESETS["laptop"], 0) is not None
    shifted = written(tmp_path, text.replace('name="right_knee"', 'name="right_knee" pos="0.07 0 0"'))
    assert shifted.joint("left_knee").mirror is None


def test_shapes_that_pace_adds_inherit_nothing_from_the_models_defaults(pace, tmp_path):
    defaults = '<default><geom type="mesh" material="paint"/></default><asset><material name="paint"/></asset>'
    (tmp_path / "robot.xml").write_text(biped_on("", defaults))
    ran = pace("init", "robot.xml")
    assert ran.status == 0 and try_standing(load_robot(tmp_path / "robot.yaml")).stands


def following_the_advice(robot):
    stated = re.findall(r"(\w+) (-?[\d.]+)(?:,|$)", try_standing(robot).text.rpartition(": ")[2])
    assert stated
    return with_joint_settings(robot, {name: {"posture": float(angle)} for name, angle in stated})


def test_stance_that_is_advised_in_place_of_a_keyframe_stands(tmp_path):
    kneeling = f'<keyframe><key name="home" qpos="{"0 0 -1.9 " * 4}"/></keyframe></mujoco>'
    reaching = (0, 0, -0.22), '<geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.22" mass="0"/>'
    robot = written(tmp_path, on_four(lambda _: reaching).replace("</mujoco>", kneeling))
    assert not try_standing(robot).stands and try_standing(following_the_advice(robot)).stands


def test_stance_that_is_advised_keeps_knees_that_bend_backward(tmp_path):
    like_a_bird = f'<keyframe><key qpos="{"0.6 -1.2 0.4 " * 2}"/></keyframe>'
    robot = written(tmp_path, biped_on('<geom type="box" size="0.1 0.04 0.01" pos="0.03 0 -0.05"/>', like_a_bird))
    advised = following_the_advice(robot)
    assert try_standing(advised).stands and advised.joint("left_knee").posture < -0.3


def test_no_stance_is_advised_that_is_the_one_that_failed_or_fails_too(pace, tmp_path):
    keel = '<geom name="keel" size="0.02" pos="0 0 -0.6" mass="0"/></body></worldbody>'
    robot = written(tmp_path, quadruped(np.random.default_rng(0)).replace("</body></worldbody>", keel))
    for posed in (robot, with_joint_settings(robot, {"j0a": {"posture": 0.2}})):
        text = try_standing(posed).text
        assert "rests on trunk" in text and "`feet`" in text and "j0b" not in text
    ran = pace("train", "--robot", "robot.xml", "--out", "walk")
    ran.refused("rests on trunk")
    assert "j0b" not in ran.err


def test_higher_gains_are_advised_only_if_the_robot_stands_with_them():
    def with_drives(kp, effort_limit):
        entries = {"kp": kp, "kd": kp / 50, "effort_limit": effort_limit}
        return try_standing(with_joint_settings(demo, dict.fromkeys(demo.driven, entries)))

    demo = load_robot("demo")
    assert "4 times its kp" in with_drives(8, 24).text and with_drives(32, 24).stands
    assert "effort limit" in (weak := with_drives(25, 2)).text and "times its kp" not in weak.text


def test_play_on_a_model_that_the_policys_posture_does_not_suit_advises_no_stance(pace, tmp_path):
    keel = '<geom size="0.02" pos="0 0 -0.34"/><site name="imu"/>'
    (tmp_path / "keeled.xml").write_text((BUNDLED / "demo.xml").read_text().replace('<site name="imu"/>', keel))
    stated = {knee: {"posture": -0.7} for knee in load_robot("demo").driven[2::3]}
    write_yaml(tmp_path / "robot.yaml", {"model": "keeled.xml", "joints": stated})
    pace("play", "--robot", "robot.yaml", "--json").refused("rests on base", "is the policy's")


def test_import_blames_the_configs_posture_and_not_a_robot_file(pace, tmp_path):
    network, config = disguised_demo(tmp_path, range(12))
    config["default_joint_pos"] = config["actions"]["JointPositionAction"]["offset"] = [0, 2.5, -0.7] * 4
    write_yaml(tmp_path / "params/deploy.yaml", config)
    ran = pace("import", network, "--robot", BUNDLED / "demo.xml")
    assert ran.status == 2 and "not below its hips" in ran.err and "robot file" not in ran.err.partition("error:")[2]
