"""`pace import` and `pace init --from`, on the bundled policy in disguise and on other people's policies."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from support.foreign import JOINTS, disguised_demo, write_yaml

BY_PART = [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]  # as Isaac Lab orders a quadruped's joints
FLAGS = ("--robot", "demo", "--dynamics", DEMO_DYNAMICS)


def test_policy_with_its_joints_in_another_order_shows_them_by_name_and_walks_as_before(pace, tmp_path):
    ran = pace("import", disguised_demo(tmp_path, BY_PART)[0], *FLAGS)
    rows = [line.split()[:3] for line in ran.out.splitlines()]
    assert ran.status == 0 and all([JOINTS[motor], str(at), str(at)] in rows for at, motor in enumerate(BY_PART))
    before, after = (pace("play", *each, "--seconds", 4, "--json").json for each in ([], ["policy.onnx", *FLAGS[2:]]))
    assert after["velocity"] == pytest.approx(before["velocity"], abs=0.02)
    assert load_policy(tmp_path / "policy.onnx").metadata.commands.tolist() == [[-0.5, -0.3, -1], [1, 0.3, 1]]
    pace("import", "policy.onnx", *FLAGS, "--out", "again.onnx").refused("of PACE already")


@pytest.mark.parametrize("legs", [(1, 0, 3, 2), (2, 3, 0, 1)], ids=["left for right", "front for rear"])
def test_legs_in_a_wrong_order_are_refused_by_the_walk_and_nothing_is_written(pace, tmp_path, legs):
    network, config = disguised_demo(tmp_path, BY_PART)
    write_yaml(tmp_path / "params/deploy.yaml", config | {"joint_ids_map": [3 * legs[m // 3] + m % 3 for m in BY_PART]})
    ran = pace("import", network, *FLAGS)
    assert ran.status == 3 and not (tmp_path / "policy.onnx").exists()
    assert ", ".join(JOINTS[at] for at in BY_PART) in ran.err


def scaled(term, scale):
    return lambda config: config["observations"][term].update(scale=scale)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (scaled("velocity_commands", [2, 2, 0.25]), "command seems to be 1,"),
        (scaled("projected_gravity", 9.81), "not in m/s²"),
        (lambda config: config["actions"]["JointPositionAction"].update(scale=0.25), "action scale seems to be 0.5,"),
    ],
    ids=["command", "gravity", "action"],
)
def test_wrong_scale_is_refused_and_the_right_one_is_named(pace, tmp_path, spoil, named):
    network, config = disguised_demo(tmp_path, BY_PART)
    spoil(config)
    write_yaml(tmp_path / "params/deploy.yaml", config)
    ran = pace("import", network, *FLAGS)
    assert ran.status == 3 and named in ran.err and not (tmp_path / "policy.onnx").exists()


def test_network_that_was_exported_without_its_normaliser_is_told_so(pace, tmp_path):
    model = onnx.load(network := disguised_demo(tmp_path, BY_PART)[0])
    for node in (each for each in model.graph.node if each.op_type in ("Sub", "Div")):
        node.op_type = "Identity"
        del node.input[1:]
    onnx.save(model, network)
    ran = pace("import", network, *FLAGS)
    assert ran.status == 3 and "seems to lack its observation normaliser" in ran.err


def test_inputs_are_never_replaced_and_play_points_a_foreign_policy_to_import(pace, tmp_path):
    network, _ = disguised_demo(tmp_path, BY_PART)
    pace("import", network, *FLAGS, "--out", network).refused("is an input")
    pace("import", network, *FLAGS, "--describe", "params/deploy.yaml").refused("is an input")
    pace("play", network).refused("pace import")
    (tmp_path / "params/deploy.yaml").unlink()
    pace("import", network, *FLAGS).refused("--config")


def test_real_go2_policy_walks_on_the_real_fit_as_in_plain_mujoco(pace, imported_go2):
    for command, plain in (("0.6,0,0", [0.62, 0.01, 0.08]), ("0,0.3,0.5", [0.02, 0.29, 0.51])):
        flags = ("--dynamics", imported_go2 / "dynamics.json", "--command", command, "--json")
        scores = pace("play", imported_go2 / "policy.onnx", *flags).json
        assert not scores["fell"] and scores["velocity"] == pytest.approx(plain, abs=0.1)


def test_real_g1_policy_imports_with_no_torch_and_walks_as_in_plain_mujoco(pace, data):
    folder, model = data / "policies/unitree_g1", data / "robots/g1_29dof.urdf"
    assert pace("init", model, "--from", folder / "params/deploy.yaml").status == 0
    stated = load_robot("robot.yaml")
    # deploy.yaml has these in the motors' order, and the posture in the policy's.
    knee, shoulder = stated.joint("right_knee_joint"), stated.joint("right_shoulder_roll_joint")
    assert (knee.kp, knee.kd, knee.posture, shoulder.kp, shoulder.posture) == (150, 4, 0.3, 40, -0.25)

    program = "import sys; sys.modules['torch'] = None; from pace.cli import main; main(sys.argv[1:])"
    arguments = ["import", folder / "exported/policy.onnx", "--robot", "robot.yaml"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    for command, plain in (("0.6,0,0", [0.58, 0, -0.01]), ("0,0,0", [0, 0, 0])):
        flags = ("--dynamics", model.with_suffix(".json"), "--command", command, "--seconds", 6, "--json")
        scores = pace("play", "policy.onnx", *flags).json
        assert not scores["fell"] and scores["velocity"] == pytest.approx(plain, abs=0.1)
    assert np.min(scores["gait"]["duty"]) > 0.9


def test_init_never_advises_changing_the_gains_of_a_policy(pace, data):
    config = data / "policies/rl_sar_go2/robot_lab/config.yaml"
    said = " ".join(pace("init", data / "robots/go2.urdf", "--from", config).out.split())
    assert "sinks" in said and "keep these gains" in said and "raise kp" not in said
