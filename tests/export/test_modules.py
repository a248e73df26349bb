"""The modules for mjlab and Isaac Lab, as far as they need neither. `make test-mjlab` runs one in the real mjlab."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch

from support import models, truth
from support.cases import codes
from support.exported import read_module

NAMES, RANDOM = ["hip", "thigh", "knee"], np.random.default_rng(0)
PAPER, FURTHER = truth.random_dynamics(RANDOM, 3) | {"delay": 0.0055}, truth.further_terms(RANDOM, 3)
SCALES = {"torque_scale": [0.8, 1, 1], "kd_scale": [0.5, 1, 1]}


@pytest.mark.parametrize("position", ["command", "torque"])
def test_drive_of_the_module_moves_a_leg_in_plain_mujoco_as_the_fit_does(export, position):
    xml, target = models.mjcf(models.leg(limit=4.0)), truth.chirp(3, seconds=1)[1]
    values = {name: value for name, value in PAPER.items() if name != "bias"}
    for term in ("torque_scale", "torque_offset", "velocity_filter", "kd_scale", "torque_fade", "joint_delay"):
        values |= FURTHER[term]
    assert export(values, "isaaclab", "cfg.py", xml=xml, position=position).json["lost"] == []
    module, spec = read_module("cfg.py"), mujoco.MjSpec.from_string(xml)
    group, spec.option.timestep = module["ACTUATORS"]["pace"], module["SIM_DT"]
    drive = module["new_drive"]([group["drives"][name] for name in NAMES], 1, "cpu")
    for ours, theirs in (("stiffness", "stiffness"), ("damping", "damping"), ("force_limit", "drive_limit")):
        drive[ours] = torch.tensor([[group[theirs][name] for name in NAMES]])
    for name in NAMES:
        joint = spec.joint(name)
        joint.armature, joint.frictionloss = group["armature"][name], group["dynamic_friction"][name]
        joint.damping[0] = group["viscous_friction"][name]
    model, positions = spec.compile(), []
    data = mujoco.MjData(model)
    data.qpos = target[0]
    for goal in target:
        positions.append(data.qpos.copy())
        inputs = torch.tensor(np.array([goal, 0 * goal, 0 * goal, data.qpos, data.qvel]), dtype=torch.float)
        data.qfrc_applied = module["drive_torque"](drive, *inputs[:, None])[1][0].numpy()
        drive["age"] += 1
        mujoco.mj_step(model, data)
    assert np.abs(positions - truth.simulate(xml, NAMES, target, 25, 0.6, values, delay_position=position)).max() < 1e-5


def test_isaac_lab_gets_torques_for_friction_and_the_gains_that_the_drive_is_given(export):
    result = export(PAPER | SCALES, "isaaclab", "cfg.py").json
    assert [each["what"] for each in result["lost"]] == ["bias"]
    assert {"isaac_version", "isaac_actuators"} <= codes(result)
    group = read_module("cfg.py")["ACTUATORS"]["pace"]
    expected = {"stiffness": [25] * 3, "damping": [0.6] * 3, "drive_limit": [30] * 3}
    for key, column in (expected | dict.fromkeys(("friction", "dynamic_friction"), PAPER["friction"])).items():
        assert [group[key][name] for name in NAMES] == pytest.approx(column)


def test_isaac_lab_module_refuses_a_simulation_with_another_step_or_other_substeps(export):
    export(PAPER, "isaaclab", "cfg.py")
    require_steps = read_module("cfg.py")["require_steps"]
    require_steps(SimpleNamespace(dt=0.0025))
    require_steps(SimpleNamespace(dt=0.0025, physics=SimpleNamespace(num_substeps=1)))
    with pytest.raises(ValueError, match=r"--step 0\.0025 --substeps 2"):
        require_steps(SimpleNamespace(dt=0.0025, physics=SimpleNamespace(num_substeps=2)))
    with pytest.raises(ValueError, match=r"--step 0\.005 --substeps 1"):
        require_steps(SimpleNamespace(dt=0.005))


def test_mjlab_gets_the_opposite_bias_and_the_gains_that_the_drive_is_given(export):
    result = export(PAPER | SCALES | {"target_slew": [0.25, 0, 0]}, "mjlab", "cfg.py").json
    module = read_module("cfg.py")
    hip = module["ACTUATORS"][0]
    assert (result["lost"], result["rms"]) == ([], pytest.approx(0, abs=1e-9))
    assert (hip["target_names_expr"], hip["stiffness"], hip["damping"], hip["effort_limit"]) == (("hip",), 25, 0.6, 30)
    assert hip["drive"] == {"torque_scale": 0.8, "kd_scale": 0.5, "command_delay": 0.0055, "target_speed": 4}
    assert [module["ENCODER_BIAS"][name] for name in NAMES] == pytest.approx(-PAPER["bias"])


def test_mjlab_refuses_joints_that_it_could_not_tell_apart(export):
    xml = models.mjcf(models.leg("left/") + models.leg("right/"))
    export({"delay": 0.005}, "mjlab", "cfg.py", xml=xml, joints=["left/hip", "right/hip"]).refused("left/hip", "rename")
