"""URDFs, against MuJoCo's own reader where it can read them, and against formulas where it cannot."""

import mujoco
import numpy as np
import pytest

from pace.dynamics import Simulation
from pace.robot import load_robot
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from support.urdfs import joint, link, mechanics, random_urdf, urdf

PENDULUM = link("base") + link("arm", 2.0, "0 0 -0.3") + joint("swing", "base", "arm")


def load(tmp_path, text):
    (tmp_path / "robot.urdf").write_text(text)
    return load_robot(tmp_path / "robot.urdf")


def repairs(robot):
    return " ".join(notice.message for notice in robot.notices)


@pytest.mark.parametrize("seed", range(12))
def test_random_tree_has_the_dynamics_that_mujoco_reads_even_after_fusing(tmp_path, seed):
    text = random_urdf(np.random.default_rng(seed))
    robot, plain = load(tmp_path, text), mujoco.MjModel.from_xml_string(text)
    mounted = build(robot, Clamped(), robot.joint_names, Simulation(step=0.002))
    state = {name: (np.sin(at + 1), np.cos(at)) for at, name in enumerate(robot.joint_names)}
    for model in (robot.model, mounted.model):
        np.testing.assert_allclose(mechanics(model, state), mechanics(plain, state), rtol=1e-5, atol=1e-6)


def test_missing_meshes_are_left_out_with_one_note_and_the_file_is_unchanged(pace, tmp_path):
    mesh = '<geometry><mesh filename="package://absent/meshes/arm.dae"/></geometry>'
    text = urdf(PENDULUM.replace("</link>", f"<visual>{mesh}</visual><collision>{mesh}</collision></link>"))
    robot = load(tmp_path, text)
    assert "meshes" not in repairs(robot) and (tmp_path / "robot.urdf").read_text() == text
    assert mechanics(robot.model, {"swing": (0.5, 0)})[1, 0] == pytest.approx(2 * 9.81 * 0.3 * np.sin(0.5))
    assert [path.name for path in tmp_path.iterdir()] == ["robot.urdf"]
    assert pace("init", "robot.urdf").err.count("meshes") == 1


@pytest.mark.parametrize("moments", [(0.001, 0.05, 0.001), (0, 0, 0), (0.01, 0.01, -0.001)])
def test_impossible_inertia_is_mended_and_keeps_mass_and_centre(tmp_path, moments):
    robot = load(tmp_path, urdf(link("base") + link("arm", 2.0, "0 0 -0.3", moments) + joint("swing", "base", "arm")))
    inertia, gravity = mechanics(robot.model, {"swing": (0.5, 0)})[:, 0]
    assert gravity == pytest.approx(2 * 9.81 * 0.3 * np.sin(0.5))
    assert inertia == pytest.approx(2 * 0.3**2 + moments[1], abs=0.017)
    assert ("'arm' had impossible" in repairs(robot)) == any(moments)


def test_massless_link_between_two_joints_adds_next_to_nothing(tmp_path):
    body = link("base") + '<link name="cross"/>' + link("arm", 2.0, "0 0 -0.3")
    robot = load(tmp_path, urdf(body + joint("roll", "base", "cross", axis="1 0 0") + joint("swing", "cross", "arm")))
    assert "no mass: cross" in repairs(robot)
    np.testing.assert_allclose(np.diag(mechanics(robot.model, {"roll": (0, 0), "swing": (0, 0)})), 0.19, rtol=1e-6)


def test_floating_base_is_fixed_and_other_joint_types_keep_their_meaning(tmp_path):
    body = '<link name="world"/>' + "".join(link(name) for name in ("base", "a", "b"))
    body += joint("free", "world", "base", "floating") + joint("wheel", "base", "a", "continuous")
    robot = load(tmp_path, urdf(body + joint("lift", "base", "b", "prismatic", axis="0 0 1")))
    wheel, lift = robot.joints
    assert (wheel.name, wheel.lower, wheel.upper, wheel.effort_limit) == ("wheel", -np.inf, np.inf, 30)
    assert (lift.sliding, lift.lower, lift.velocity_limit) == (True, -2, 12) and "free" in repairs(robot)


@pytest.mark.parametrize(
    "finger", [link("finger", 0.5, "0 0 -0.1"), '<link name="finger"/>'], ids=["heavy", "massless"]
)
def test_mimic_joint_follows_its_leader_and_has_no_drive(pace, tmp_path, finger):
    mimic = '<mimic joint="swing" multiplier="-2" offset="0.1"/>'
    robot = load(tmp_path, urdf(PENDULUM + finger + joint("follow", "base", "finger", more=mimic)))
    assert robot.driven == ("swing",)
    qpos, qvel = build(robot, Clamped(), ["swing"], Simulation(step=0.002)).place(np.array([[0.3]]), np.array([[1.0]]))
    np.testing.assert_allclose([qpos[0], qvel[0]], [[0.3, -0.5], [1, -2]], atol=1e-8)
    assert (
        pace(
            "excite", "--robot", "robot.urdf", "--sim", "--dynamics", "model", "--duration", 3, "--out", "run.npz"
        ).status
        == 0
    )
    assert pace("validate", "run.npz", "--robot", "robot.urdf", "--json").json["rms"] < 1e-3


def test_gripper_with_next_to_no_inertia_simulates(pace, tmp_path):
    body = link("base") + '<link name="a"/><link name="b"/>'
    body += joint("grip", "base", "a", more='<dynamics damping="0.03"/>')
    robot = load(tmp_path, urdf(body + joint("follow", "base", "b", more='<mimic joint="grip"/>')))
    assert "too light to simulate: grip, follow" in repairs(robot)
    assert (
        pace(
            "excite", "--robot", "robot.urdf", "--sim", "--dynamics", "model", "--duration", 3, "--out", "run.npz"
        ).status
        == 0
    )
    assert pace("validate", "run.npz", "--robot", "robot.urdf", "--json").json["rms_model"] < 1e-3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (urdf(link("base")), "no hinge"),
        (urdf(PENDULUM.replace('child link="arm"', 'child link="arm1"')), "did you mean 'arm'"),
        (urdf(PENDULUM + joint("again", "base", "arm")), "two parent joints"),
        (urdf(PENDULUM + link("arm")), "called 'arm'"),
        (urdf(PENDULUM.replace('"2.0"', '"2,0"')), "not a number"),
        (urdf(PENDULUM.replace('"2.0"', '"-2"')), "mass of -2"),
        (urdf(PENDULUM.replace("revolute", "revolut")), "did you mean 'revolute'"),
        (urdf(PENDULUM.replace("0 1 0", "0 0 0")), "zero length"),
        (urdf(PENDULUM)[:-20], "not valid XML"),
        ("<sdf/>", "starts with <sdf>"),
        ("<robot>" + "<a>" * 5000 + "</a>" * 5000 + "</robot>", "nested 200 deep"),
        ('<!DOCTYPE r [<!ENTITY a "aaaa">]><robot name="&a;"/>', "entities"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_broken_model_is_refused_with_its_cause(pace, tmp_path, text, words):
    (tmp_path / "robot.urdf").write_text(text)
    pace("init", "robot.urdf").refused(words)
    assert not (tmp_path / "robot.yaml").exists()
