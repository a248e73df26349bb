"""Each export, read back by something other than PACE, against plain MuJoCo with the true values."""

import json
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

from pace.core.signals import chirp
from pace.dynamics import Simulation
from pace.export import cost
from pace.record import make_recording, write_recording
from pace.robot import load_robot
from pace.robot.centre import centre
from pace.sim.drives import with_drives
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, play
from support import models, truth
from support.cases import GO2_JOINTS, codes
from support.exported import read_module

TARGET = truth.chirp(3, seconds=2)[1]
NAMES = ["hip", "thigh", "knee"]
RANDOM = np.random.default_rng(0)
PAPER, FURTHER = truth.random_dynamics(RANDOM, 3) | {"delay": 0.005}, truth.further_terms(RANDOM, 3)
PLAIN = {name: value for name, value in PAPER.items() if name != "delay"}
MASSES = FURTHER["link_mass"] | FURTHER["link_com"]


def plain_mujoco(model, joints=NAMES, target=TARGET):
    data, positions = mujoco.MjData(model), []
    angles, dofs = ([getattr(model.joint(name), key)[0] for name in joints] for key in ("qposadr", "dofadr"))
    data.qpos[angles] = target[0]
    for goal in target:
        positions.append(data.qpos[angles])
        data.qfrc_applied[dofs] = np.clip(25 * (goal - data.qpos[angles]) - 0.6 * data.qvel[dofs], -30, 30)
        mujoco.mj_step(model, data)
    return np.array(positions)


def through_ctrl(path, servos, target=TARGET, limit=30.0):
    """With `servos`, ctrl is the target. Otherwise it is the torque of a PD law outside MuJoCo."""
    model = mujoco.MjModel.from_xml_path(path)
    data, positions, gear = mujoco.MjData(model), [], model.actuator_gear[:, 0]
    data.qpos[:] = target[0]
    for at, count in enumerate(model.actuator_history[:, 0]):
        if servos and count:
            mujoco.mj_initCtrlHistory(model, data, at, None, np.full((count, 1), gear[at] * target[0, at]))
    for goal in target:
        positions.append(data.qpos.copy())
        data.ctrl = gear * goal if servos else np.clip(25 * (goal - data.qpos) - 0.6 * data.qvel, -limit, limit) / gear
        mujoco.mj_step(model, data)
    return np.array(positions)


def with_actuators(*elements, limit=30.0):
    listed = "".join(f'<{each} joint="{name}"/>' for each, name in zip(elements, NAMES, strict=False))
    return models.mjcf(models.leg(limit=limit), f"<actuator>{listed}</actuator>")


def stated_chirp(model):
    """The one on which an export measures its losses."""
    robot = with_drives(load_robot(model), NAMES, 25, 0.6, None)
    time, sweep = np.arange(0, cost.SECONDS, 0.0025), robot.excitation
    wave = chirp(time, cost.SECONDS, sweep.start_frequency, sweep.end_frequency)
    return centre(robot, NAMES) + robot.column("amplitude", NAMES) * wave[:, None]


def rms(error):
    return np.sqrt(np.mean(error**2))


def lost(result):
    return {each["what"]: each["rms"] for each in result["lost"]}


@pytest.mark.parametrize("angle", ["radian", "degree"])
def test_mjcf_in_plain_mujoco_moves_as_the_fit_does(export, angle):
    xml, values = models.mjcf(models.leg()), PLAIN | MASSES | FURTHER["torque_offset"]
    xml = xml if angle == "radian" else xml.replace("radian", "degree").replace("-2.5 2.5", "-140 140")
    result = export(values | FURTHER["backlash"], "mjcf", "sub/out.xml", xml=xml).json
    assert list(lost(result)) == ["backlash"] and lost(result)["backlash"] > 1e-3
    found = plain_mujoco(mujoco.MjModel.from_xml_path("sub/out.xml"))
    assert np.abs(found - truth.simulate(xml, NAMES, TARGET, 25, 0.6, values)).max() < 1e-5


@pytest.mark.parametrize(
    ("actuators", "position"),
    [
        ([], "torque"),
        (['motor gear="2" armature="0.1"'] * 3, "torque"),
        (['position kp="25" kv="0.6"', 'position kp="9" dampratio="1"', 'position gear="2"'], "command"),
    ],
    ids=["none", "motors", "servos"],
)
def test_mjcf_actuators_carry_each_joints_delay_and_the_scales_of_drives_that_saturate(export, actuators, position):
    servos = position == "command"
    values = PAPER | {"delay": 0.0061} | FURTHER["joint_delay"] | FURTHER["torque_scale"] | FURTHER["torque_offset"]
    values |= FURTHER["kd_scale"] if servos else {}
    result = export(values, "mjcf", "out.xml", xml=with_actuators(*actuators, limit=3.0), position=position).json
    expected = truth.simulate(with_actuators(limit=3.0), NAMES, TARGET, 25, 0.6, values, delay_position=position)
    assert result["lost"] == [] and np.abs(through_ctrl("out.xml", servos, limit=3.0) - expected).max() < 2e-5
    assert ("servo_gains" in codes(result), "added_motors" in codes(result)) == (servos, not actuators)


@pytest.mark.parametrize(
    ("actuator", "position", "delay", "losses"),
    [
        ("motor", "command", 0.0061, ["the delay's position, on the command"]),
        ("position", "torque", 0.004, ["the delay's position, on the torque"]),
        ("position", "command", 0.002, ["the delay's fraction of a step"]),
    ],
)
def test_mjcf_delay_that_mujoco_lacks_gets_a_stand_in_at_the_stated_cost(export, actuator, position, delay, losses):
    xml, values = with_actuators(*[actuator] * 3), PLAIN | {"delay": delay}
    result = export(values, "mjcf", "out.xml", xml=xml, position=position).json
    target = stated_chirp("model.xml")
    expected, undelayed = (
        truth.simulate(with_actuators(), NAMES, target, 25, 0.6, each, delay_position=position)
        for each in (values, PLAIN)
    )
    error = rms(through_ctrl("out.xml", actuator == "position", target) - expected)
    assert list(lost(result)) == losses and error == pytest.approx(result["rms"], rel=0.02)
    assert error < rms(undelayed - expected) / 3


def test_mjcf_with_actuators_of_mixed_kinds_keeps_them_and_loses_the_delay(export):
    result = export(PAPER, "mjcf", "out.xml", xml=with_actuators("motor", 'position kp="9"', "motor")).json
    model = mujoco.MjModel.from_xml_path("out.xml")
    assert list(lost(result)) == ["delay"] and not model.actuator_delay.any() and model.actuator_gainprm[1, 0] == 9


@pytest.mark.parametrize(
    ("period", "steps"), [(0.00500106, 4), (0.004991, 4), (1 / 300, 6), (1 / 333, 7), (0.000997, 20), (0.00525, 4)]
)
def test_default_step_is_the_nearest_that_divides_20_ms(export, period, steps):
    joint = models.mjcf(models.link("hip", (0, 0, 0), models.Y, 1.0, (0, 0, -0.2)))
    fit = {"xml": joint, "joints": ["hip"], "step": period, "servo_rate": None, "integrator": "midpoint"}
    result = export({"armature": [0.02], "delay": 0.008}, "mjcf", "out.xml", **fit).json
    assert steps * result["step"] == pytest.approx(0.02, rel=1e-12)
    assert mujoco.MjModel.from_xml_path("out.xml").opt.timestep == result["step"]


def test_mjcf_of_a_fast_drive_is_converted_to_an_explicit_law_and_matches_the_replay(pace, export, tmp_path):
    assert export(PLAIN, "mjcf", "out.xml", servo_rate=None).json["rms"] < 1e-4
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


def test_urdf_of_a_fast_drive_costs_what_is_said(export):
    values = {name: PLAIN[name] for name in ("damping", "friction")}
    result = export(values, "urdf", "out.urdf", servo_rate=None, integrator="midpoint").json
    spec, target = mujoco.MjSpec.from_file("out.urdf"), stated_chirp("model.xml")
    spec.option.timestep = 0.0025
    mounted = build(load_robot("model.xml"), Clamped(), NAMES, Simulation(step=0.0025, integrator="midpoint"))
    commands = CommandSequence(target, np.full_like(target, 25), np.full_like(target, 0.6))
    error = rms(plain_mujoco(spec.compile(), target=target) - play(mounted, [commands], [values], "command")[0, 0])
    assert error == pytest.approx(result["rms"], rel=0.02)


def test_pace_vector_opens_in_torch_in_the_asked_order_and_a_moved_delay_costs_what_is_said(export):
    export(PAPER, "pace", "mean.pt", "--joints", "knee,hip,thigh")
    expected = [*(PAPER[name][at] for name in ("armature", "damping", "friction", "bias") for at in (2, 0, 1)), 2]
    assert torch.load("mean.pt", weights_only=True).tolist() == pytest.approx(expected)
    said = export(PAPER, "pace", "mean.npy", "--delay-mode", "effort").json["rms"]
    theirs = dict(zip(PLAIN, np.load("mean.npy")[:-1].reshape(4, 3), strict=True)) | {"delay": 0.005}
    xml, target = models.mjcf(models.leg()), TARGET * 0.5
    ours, moved, naive = (
        truth.simulate(xml, NAMES, target, 25, 0.6, values, delay_position=position)
        for values, position in ((PAPER, "command"), (theirs, "torque"), (PAPER, "torque"))
    )
    assert said / 3 < np.std(moved - ours) < min(3 * said, np.std(naive - ours) / 5)


@pytest.mark.parametrize("position", ["command", "torque"])
@pytest.mark.parametrize(("mode", "delayed"), [([], "command"), (["--delay-mode", "effort"], "torque")])
def test_pace_vector_has_the_stated_error_in_the_delay_mode_of_pace_sim2real(export, position, mode, delayed):
    said = export(PAPER, "pace", "mean.json", *mode, position=position).json["rms"]
    content = json.loads(Path("mean.json").read_text())
    *by_joint, steps = content["params"]
    theirs = dict(zip(PLAIN, np.reshape(by_joint, (4, 3)), strict=True)) | {"delay": steps * content["sim_dt"]}
    xml, target = models.mjcf(models.leg()), stated_chirp("model.xml")
    ours = truth.simulate(xml, NAMES, target, 25, 0.6, PAPER, delay_position=position)
    error = rms(truth.simulate(xml, NAMES, target, 25, 0.6, theirs, delay_position=delayed) - ours)
    assert error == pytest.approx(said, rel=0.03, abs=1e-6) and (error < 1e-6) == (position == delayed)
    assert content["delay_mode"] == (mode or ["command"])[-1]


def test_values_for_two_substeps_move_a_leg_as_the_fit_does_and_those_for_one_do_not(export):
    xml, target = models.mjcf(models.leg()), truth.chirp(3, seconds=2)[1][::2]
    fit = {"step": 0.005, "servo_rate": 200}
    values, errors = PAPER | {"delay": 0.01}, []
    expected = truth.simulate(xml, NAMES, target, 25, 0.6, values, 0.005)
    for substeps in (1, 2):
        export(values, "isaaclab", "cfg.py", "--substeps", substeps, **fit)
        group = read_module("cfg.py")["ACTUATORS"]["pace"]
        model = mujoco.MjModel.from_xml_string(xml)
        for field, key in (("armature", "armature"), ("damping", "viscous_friction"), ("frictionloss", "friction")):
            getattr(model, f"dof_{field}")[:] = [group[key][name] for name in NAMES]
        model.opt.timestep, data, positions = 0.0025, mujoco.MjData(model), []
        mujoco.mj_setConst(model, data)
        data.qpos, time = target[0] + PAPER["bias"], 0.005 * np.arange(len(target))
        late = time - group["drives"]["hip"]["command_delay"]
        for goal in np.transpose([np.interp(late, time, column) for column in target.T]):
            positions.append(data.qpos - PAPER["bias"])
            data.qfrc_applied = np.clip(25 * (goal - positions[-1]) - 0.6 * data.qvel, -30, 30)
            mujoco.mj_step(model, data, 2)
        errors.append(rms(positions - expected))
    assert errors[1] < errors[0] / 5
    export(values, "mjcf", "out.xml", "--substeps", 2).refused("--step")


@pytest.mark.parametrize(("time_constant", "steps"), [(0.005, 2), (0.08, 0)])
def test_delay_stands_in_for_a_filter_on_the_target_only_where_that_helps(export, time_constant, steps):
    export(
        {"armature": [0.01] * 3, "target_filter": [time_constant] * 3},
        "pace",
        "mean.npy",
        "--kd",
        1.5,
        "--delay-mode",
        "effort",
    )
    assert np.load("mean.npy")[-1] == steps


def test_pace_vector_of_5n_has_static_friction_and_then_the_dynamic_share_of_it(export):
    values = PAPER | {"friction": [0.3, 0.2, 0], "stiction": [0.1, 0, 0], "stribeck_speed": 0.5}
    result = export(values, "pace-5n", "mean.npy").json
    expected = [*PAPER["armature"], *PAPER["damping"], 0.4, 0.2, 0, *PAPER["bias"], 2, 0.75, 1, 1]
    assert np.load("mean.npy").tolist() == pytest.approx(expected)
    assert list(lost(result)) == ["stiction while the joint moves"]


def test_bad_input_is_named_and_writes_nothing(export, tmp_path):
    export(PLAIN, "isaac", "out").refused("did you mean 'isaaclab'")
    export(PLAIN, "mjcf", "model.xml").refused("is an input")
    export(PLAIN, "mjcf", "out", "--step", 5).refused("in seconds")
    export(PLAIN, "mjcf", "out", joints=["hip", "thigh", "kne"]).refused("did you mean 'knee'")
    export({"damping": [0.1]}, "urdf", "out", xml=models.linkage(), joints=["knee"]).refused("--to mjcf")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("to", "out"), [("mjcf", "out.xml"), ("mjlab", "out.py")])
def test_what_belongs_to_the_rig_is_not_exported(export, tmp_path, to, out):
    own = {"armature": [0.01] * 3, "damping": [0.1] * 3, "delay": 0.005}
    plain, text = export(own, to, out).json, (tmp_path / out).read_text()
    rigged = export(own | {"cable_stiffness": [2.0] * 3, "clock_scale": 1.07}, to, out).json
    changed = [line for line in (tmp_path / out).read_text().splitlines() if line not in text]
    assert rigged == plain and len(changed) <= 1  # that of the fit's hash
