"""Guessed feet, stances and gains, checked in plain MuJoCo."""

import re

import mujoco
import numpy as np
import pytest
import trimesh

from pace.robot import load_robot
from pace.sim.standing import try_standing
from support import models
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
