"""`pace init`, and the robot file that it writes."""

import numpy as np
import pytest
import yaml

from pace.errors import InputError
from pace.excite import Segment, simulate
from pace.excite.clearance import with_safe_guesses
from pace.robot import load_robot
from pace.robot.load import BUNDLED
from support import models
from support.urdfs import joint, link, random_urdf, urdf


@pytest.mark.parametrize("text", [models.humanoid(), models.linkage(), random_urdf(np.random.default_rng(0))], ids=len)
def test_robot_file_describes_the_same_robot_as_the_bare_model(pace, tmp_path, text):
    (tmp_path / "model.xml").write_text(text)
    ran = pace("init", "model.xml", "--out", "config/robot.yaml")
    assert "To fill in:" in ran.out and "kp and kd" in ran.out and "Guessed" in ran.out
    written, bare = load_robot("config/robot.yaml"), with_safe_guesses(load_robot("model.xml"))
    assert (written.joints, written.feet) == (bare.joints, bare.feet)


def test_quadruped_gets_its_feet_twins_and_a_swing_that_cancels(pace, tmp_path):
    assert "limbs (4), mirror pairs (6) and feet (4)" in pace("init", BUNDLED / "demo.xml").out
    settings = yaml.safe_load((tmp_path / "robot.yaml").read_text())
    swing = {name: each["amplitude"] for name, each in settings["joints"].items()}
    assert settings["feet"] == ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
    assert settings["joints"]["RL_knee"]["mirror"] == "RR_knee" and settings["joints"]["FL_hip"]["kp"] is None
    assert swing["FL_hip"] == -swing["FR_hip"] and swing["FL_thigh"] == swing["FR_thigh"] == -swing["RL_thigh"]


@pytest.mark.parametrize("seed", range(6))
def test_guessed_excitation_stays_within_the_limits(tmp_path, seed):
    text = random_urdf(np.random.default_rng(seed), 6).replace("prismatic", "revolute")
    (tmp_path / "robot.urdf").write_text(text.replace('velocity="12"', 'velocity="3"'))
    robot = load_robot(tmp_path / "robot.urdf")
    run = simulate(robot, [Segment(duration=8)])
    velocity = np.diff(run.position, axis=0) * 400
    torque = run.kp[1:] * (run.target - run.position)[1:] - run.kd[1:] * velocity
    assert np.abs(run.position).max() < 2 and 0.1 < np.abs(velocity).max() < 3 and np.abs(torque).max() < 30


@pytest.mark.parametrize("name", ["no", "1.50", "a: b # c", "knöchel {0}", "~", "'&quot;"])
def test_any_joint_name_survives_the_file(pace, tmp_path, name):
    (tmp_path / "a b.urdf").write_text(urdf(link("base") + link("arm") + joint(name, "base", "arm")), "utf-8")
    assert pace("init", "a b.urdf").status == 0
    assert load_robot("robot.yaml").joint_names == (name.replace("&quot;", '"'),)


def test_edited_robot_file_is_not_overwritten_unless_forced(pace, leg, tmp_path):
    (tmp_path / "robot.yaml").write_text("mine")
    pace("init", leg.model).refused("--force")
    assert (tmp_path / "robot.yaml").read_text() == "mine"
    assert pace("init", leg.model, "--force").status == 0 and len(load_robot("robot.yaml").joints) == 3


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("joints: {knie: {kp: 1}}", "did you mean 'knee'"),
        ("joints: {knee: {kp: -1}}", "joints.knee.kp"),
        ("joints: {knee: {Kp: 1}}", "unknown key"),
        ("joints: {knee: {posture: 45}}", "radians"),
        ("joints: {knee: {lower: 1, upper: 0}}", "lower must be the smaller"),
        ("joints: {knee: {kp: 1}, knee: {kp: 2}}", "stands twice"),
        ("base_rpy: [0, 90, 0]", "radians"),
        ("feet: [toe]", "foot 'toe'"),
        ("version: 2", "upgrade PACE"),
        ("joints: " + "[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_mistake_in_a_robot_file_is_named(leg, tmp_path, more, words):
    (tmp_path / "robot.yaml").write_text(f"model: {leg.model}\n{more}\n")
    with pytest.raises(InputError, match=words):
        load_robot(tmp_path / "robot.yaml")


@pytest.mark.parametrize("kind", ["urdf", "xml", "yaml"])
def test_cut_or_corrupt_file_loads_or_is_refused(pace, tmp_path, kind):
    random, path = np.random.default_rng(0), tmp_path / f"robot.{kind}"
    if kind == "yaml":
        pace("init", BUNDLED / "demo.xml")
    else:
        path.write_text(random_urdf(random, 4) if kind == "urdf" else models.linkage())
    whole, refused = path.read_bytes(), 0
    for trial in range(150):
        damaged, at = bytearray(whole), random.integers(len(whole))
        damaged[at : None if trial % 5 == 0 else at + 1] = [random.choice(list(b'0129-e. \n\0\xff<"a'))]
        path.write_bytes(damaged)
        try:
            robot = load_robot(path)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(robot.column("amplitude", robot.joint_names)).all()
    assert 20 < refused < 150


@pytest.mark.parametrize("note", ["1.10", "2024-05-01", "020", "1:30", "0x1F", "1e3", "2024-13-45", "7"])
def test_yaml_keeps_text_as_written_and_reads_numbers_as_decimal(leg, tmp_path, note):
    (tmp_path / "robot.yaml").write_text(f"model: {leg.model}\nfirmware: {note}\njoints: {{hip: {{kp: 020, kd: .50}}}}")
    robot = load_robot(tmp_path / "robot.yaml")
    assert (robot.firmware, robot.joint("hip").kp, robot.joint("hip").kd) == (note, 20, 0.5)
