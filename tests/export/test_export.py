"""Each export, read back by something other than PACE, against plain MuJoCo with the true values."""

import ast
import json
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

from pace.record import make_recording, write_recording
from support import models, truth
from support.cases import GO2_JOINTS, codes

TARGET = truth.chirp(3, seconds=2)[1]
NAMES = ["hip", "thigh", "knee"]
RANDOM = np.random.default_rng(0)
PAPER, FURTHER = truth.random_dynamics(RANDOM, 3) | {"delay": 0.005}, truth.further_terms(RANDOM, 3)
PLAIN = {name: value for name, value in PAPER.items() if name != "delay"}
MASSES = FURTHER["link_mass"] | FURTHER["link_com"]


@pytest.fixture
def export(pace, tmp_path):
    def run(values, to, out, *more, xml=None, joints=NAMES, position="command", rate=400):
        (tmp_path / "model.xml").write_text(xml or models.mjcf(models.leg()))
        parameters = {name: {"value": np.asarray(value).tolist()} for name, value in values.items()}
        content = {"joints": joints, "terms": list(values), "parameters": parameters, "delay_position": position}
        (tmp_path / "d.json").write_text(json.dumps(content | {"simulation": {"step": 0.0025, "servo_rate": rate}}))
        return pace(
            "export",
            "d.json",
            "--robot",
            "model.xml",
            "--kp",
            25,
            "--kd",
            0.6,
            "--to",
            to,
            "--out",
            out,
            "--json",
            *more,
        )

    return run


def plain_mujoco(model, joints=NAMES, target=TARGET):
    data, positions = mujoco.MjData(model), []
    angles, dofs = ([getattr(model.joint(name), key)[0] for name in joints] for key in ("qposadr", "dofadr"))
    data.qpos[angles] = target[0]
    for goal in target:
        positions.append(data.qpos[angles])
        data.qfrc_applied[dofs] = np.clip(25 * (goal - data.qpos[angles]) - 0.6 * data.qvel[dofs], -30, 30)
        mujoco.mj_step(model, data)
    return np.array(positions)


def lost(result):
    return {each["what"]: each["rms"] for each in result["lost"]}


@pytest.mark.parametrize("angle", ["radian", "degree"])
def test_mjcf_in_plain_mujoco_moves_as_the_fit_does(export, angle):
    xml, values = models.mjcf(models.leg()), PLAIN | MASSES | FURTHER["torque_offset"]
    xml = xml if angle == "radian" else xml.replace("radian", "degree").replace("-2.5 2.5", "-140 140")
    result = export(values | {"delay": 0.005} | FURTHER["backlash"], "mjcf", "sub/out.xml", xml=xml).json
    assert set(lost(result)) == {"delay", "backlash"} and min(lost(result).values()) > 1e-3
    found = plain_mujoco(mujoco.MjModel.from_xml_path("sub/out.xml"))
    assert np.abs(found - truth.simulate(xml, NAMES, TARGET, 25, 0.6, values)).max() < 1e-5


def test_mjcf_of_a_fast_drive_is_converted_to_an_explicit_law_and_matches_the_replay(pace, export, tmp_path):
    assert export(PLAIN, "mjcf", "out.xml", rate=None).json["rms"] < 1e-4
    found = plain_mujoco(mujoco.MjModel.from_xml_path("out.xml"))
    write_recording(make_recording(np.arange(800) / 400, TARGET, found, NAMES, kp=25, kd=0.6), tmp_path / "run.npz")
    assert pace("validate", "run.npz", "--robot", "model.xml", "--dynamics", "d.json", "--json").json["rms"] < 1e-4


def test_mjcf_keeps_the_free_base_the_actuators_and_the_meshes_that_exist(export, data, tmp_path):
    source = (data / "go2/go2.xml").read_text()
    result = export({"armature": [0.02] * 12}, "mjcf", "go2.xml", xml=source, joints=GO2_JOINTS).json
    model = mujoco.MjModel.from_xml_path("go2.xml")
    assert (model.nq, model.nu, model.nkey) == (19, 12, 4) and "meshes" in codes(result)
    assert model.dof_armature[6:].tolist() == [0.02] * 12 and not model.dof_damping.any()
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/t.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    xml = models.mjcf(f'<geom type="mesh" mesh="t"/>{models.leg()}', '<asset><mesh file="parts/t.obj"/></asset>')
    assert "meshes" not in codes(export(PLAIN, "mjcf", "far/away/out.xml", xml=xml).json)
    assert mujoco.MjModel.from_xml_path("far/away/out.xml").nmesh == 1


@pytest.mark.parametrize("source", ["mjcf", "urdf"])
def test_urdf_read_by_mujoco_has_all_but_the_armature(export, source):
    xml = models.mjcf(models.leg()).replace('name="knee" ', 'name="knee" pos="0.02 0 0.01" ref="0.2" ')
    xml = xml.replace('name="thigh_link" ', 'name="thigh_link" euler="0.2 1.5707963267949 0.1" ')
    expected = truth.simulate(xml, NAMES, TARGET, 25, 0.6, PLAIN | MASSES)
    if source == "urdf":
        export({"damping": [0] * 3}, "urdf", "plain.urdf", xml=xml)
        xml = Path("plain.urdf").read_text()
    result = export(PLAIN | MASSES, "urdf", "out.urdf", xml=xml).json
    assert list(lost(result)) == ["armature"] and "armature" in Path("out.urdf").read_text()
    spec = mujoco.MjSpec.from_file("out.urdf")
    for name, armature in zip(NAMES, PLAIN["armature"], strict=True):
        spec.joint(name).armature = armature
    spec.option.timestep = 0.0025
    assert np.abs(plain_mujoco(spec.compile()) - expected).max() < 1e-5


def calls(path, name):
    """The keywords of each call in a generated module."""
    tree = ast.parse(path.read_text())
    found = [each for each in ast.walk(tree) if isinstance(each, ast.Call) and each.func.id == name]
    return [{word.arg: ast.literal_eval(word.value) for word in each.keywords} for each in found]


def test_isaac_lab_gets_torques_for_friction_scaled_gains_and_whole_steps(export, tmp_path):
    names = ["hip.1", "th'igh", "knee"]
    xml = models.mjcf(models.leg()).replace('name="hip"', 'name="hip.1"').replace('name="thigh"', 'name="th\'igh"')
    values = PAPER | {"delay": 0.0055, "torque_scale": [0.8, 1, 1], "kd_scale": [0.5, 1, 1]}
    result = export(values, "isaaclab", "cfg.py", xml=xml, joints=names).json
    assert set(lost(result)) == {"bias", "the delay's fraction of a step"} and "isaac_version" in codes(result)
    (group,) = calls(tmp_path / "cfg.py", "DelayedPDActuatorCfg")
    assert [[name for name in (*names, "hipx1") if re.fullmatch(each, name)] for each in group["joint_names_expr"]] == [
        [name] for name in names
    ]
    expected = {
        "stiffness": [20, 25, 25],
        "damping": [0.24, 0.6, 0.6],
        "effort_limit": [24, 30, 30],
        "viscous_friction": PAPER["damping"],
    }
    expected |= {"friction": PAPER["friction"], "dynamic_friction": PAPER["friction"], "armature": PAPER["armature"]}
    for key, column in expected.items():
        assert list(group[key].values()) == pytest.approx(column, rel=1e-5)
    assert (group["min_delay"], group["max_delay"]) == (2, 2)


def test_mjlab_gets_the_opposite_bias_a_torque_speed_line_and_each_joints_delay(export, tmp_path):
    result = export(PAPER | {"torque_fade": [0.1, 0, 0], "joint_delay": [0, 0, 0.0025]}, "mjlab", "cfg.py").json
    (hip,), others = (calls(tmp_path / "cfg.py", name) for name in ("DcMotorActuatorCfg", "IdealPdActuatorCfg"))
    assert (hip["velocity_limit"], hip["saturation_effort"], hip["target_names_expr"]) == (10, 30, ("hip",))
    assert [each["delay_max_lag"] for each in (hip, *others)] == [2, 2, 3] and (result["lost"], result["rms"]) == (
        [],
        pytest.approx(0, abs=1e-9),
    )
    biases = ast.literal_eval((tmp_path / "cfg.py").read_text().partition("ENCODER_BIAS = ")[2])
    assert list(biases.values()) == pytest.approx(-PAPER["bias"], rel=1e-5)


def test_pace_vector_opens_in_torch_in_the_asked_order_and_a_moved_delay_costs_what_is_said(export):
    export(PAPER, "pace", "mean.pt", "--joints", "knee,hip,thigh", position="torque")
    expected = [*(PAPER[name][at] for name in ("armature", "damping", "friction", "bias") for at in (2, 0, 1)), 2]
    assert torch.load("mean.pt", weights_only=True).tolist() == pytest.approx(expected)
    said = export(PAPER, "pace", "mean.npy").json["rms"]
    theirs = dict(zip(PLAIN, np.load("mean.npy")[:-1].reshape(4, 3), strict=True)) | {"delay": 0.005}
    xml, target = models.mjcf(models.leg()), TARGET * 0.5
    ours, moved, naive = (
        truth.simulate(xml, NAMES, target, 25, 0.6, values, delay_position=position)
        for values, position in ((PAPER, "command"), (theirs, "torque"), (PAPER, "torque"))
    )
    assert said / 3 < np.std(moved - ours) < min(3 * said, np.std(naive - ours) / 5)


def test_bad_input_is_named_and_writes_nothing(export, tmp_path):
    export(PLAIN, "isaac", "out").refused("did you mean 'isaaclab'")
    export(PLAIN, "mjcf", "model.xml").refused("is an input")
    export(PLAIN, "mjcf", "out", "--step", 5).refused("in seconds")
    export(PLAIN, "mjcf", "out", joints=["hip", "thigh", "kne"]).refused("did you mean 'knee'")
    export({"damping": [0.1]}, "urdf", "out", xml=models.linkage(), joints=["knee"]).refused("--to mjcf")
    assert not (tmp_path / "out").exists()
