"""The verdict names the operator's mistake, and its fix recovers the truth."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

from pace.dynamics import Corrections, load_dynamics
from pace.fit.diagnose.diagnosis import screen
from pace.fit.diagnose.hypothesis import Context, Statement
from pace.problem.match import match
from pace.record import make_recording, read_recording
from pace.record.gains import Overrides
from pace.robot import load_robot
from support import mistakes, rigs
from support.cases import GO2_JOINTS, codes
from support.mistakes import BIPED, LEG, Mistake

THIGH = np.array([False, True, False])
DRAWN = ("direction", "zero", "swapped_columns", "contact", "drive_off", "saturation", "oscillation", "joint_order")
MISTAKES = (
    *("gains_too_high", "kp_too_low", "hip_and_thigh_swapped", "legs_swapped", "hip_flipped", "thigh_flipped"),
    *("thigh_zero", "on_its_back", "wrong_masses", "columns_swapped", "hits_the_stand", "drive_off", "weak_drives"),
)


def named(result):
    return [cause["code"] for cause in result["verdict"]["causes"]]


def pasted(cause):
    return shlex.split(cause["fix"].partition("pace fit ... ")[2])


def assert_true_values(result, true, joints, percent=8):
    order = [result["joints"].index(name) for name in joints]
    for name in rigs.KINDS:
        found = np.array(result["parameters"][name]["value"])[order]
        np.testing.assert_allclose(found, true[name], rtol=percent / 100, err_msg=name)


def screened(robot, recordings, **overrides):
    """The suspects by the balance alone, which takes a tenth of a fit's time."""
    given = Overrides(**overrides)
    return screen(Context.of(match(robot, recordings, given), Statement.of(recordings, given)))


@pytest.mark.parametrize("name", ["none", *MISTAKES])
def test_shared_mistake_is_among_the_first_two_causes(pace, data, name):
    folder, right = data / "mistakes" / name, json.loads((data / "mistakes/causes.json").read_text())[name]
    files = [folder / "run.npz", "--holdout", folder / "holdout.npz", "--robot", folder / "model.xml"]
    result = pace("fit", *files, "--out", "out", "--json").json
    assert (result["verdict"]["status"], right in named(result)[:2] if right else named(result)) == (
        ("bad", True) if right else ("good", [])
    )
    assert all(set(cause) == {"code", "joints", "message", "fix"} for cause in result["verdict"]["causes"])
    if right in ("contact", "drive_off"):  # the other joints are not spoilt
        kept = np.array(result["joints"]) != "FL_calf_joint"
        armature = np.array(result["parameters"]["armature"]["value"])
        np.testing.assert_allclose(armature[kept], np.tile([0.008, 0.010, 0.027], 2)[kept], rtol=0.1)
        assert result["rms"]["train"] < 4e-4 and "left_out" in codes(result)


@pytest.mark.parametrize(
    ("name", "kp", "kd", "right"),
    [
        ("gravity_comp", 30, 1, "gravity_compensation"),
        ("wrong_kp", 40, 1.5, "gains"),
        ("weak_kd", 60, 3, "gains"),
        ("unlogged_velocity_target", 60, 3, "velocity_target"),
        ("self_oscillating", 28, 1.8, "oscillation"),
        ("torque_off", 30, 1, None),
    ],
)
def test_shared_fault_has_its_cause_first(pace, data, name, kp, kd, right):
    folder = data / "faults" / name
    files = [folder / "run.csv", "--holdout", folder / "held.csv", "--robot", folder / "model.xml"]
    result = pace("fit", *files, "--kp", kp, "--kd", kd, "--out", "out", "--json").json
    assert named(result)[:1] == ([right] if right else []) and (result["verdict"]["status"] == "bad") == bool(right)
    if name == "wrong_kp":
        flag, value = pasted(result["verdict"]["causes"][0])
        assert (flag, float(value)) == ("--kp", pytest.approx(60, rel=0.03))


@pytest.mark.parametrize(
    "mistake",
    [
        Mistake("joint_order", order=np.array([1, 2, 0])),
        Mistake("direction", sign=np.where(THIGH, -1, 1)),
        Mistake("zero", zero=0.5 * THIGH),
        Mistake("base_orientation", rpy=(0, np.pi / 2, 0)),
        Mistake("gains", kp=0.5),
        Mistake("velocity_target", aims=True),
        Mistake("gravity_compensation", compensates=True),
    ],
    ids=lambda mistake: mistake.code,
)
def test_pasted_fix_recovers_the_truth_and_holds_in_validation(pace, tmp_path, mistake):
    files, true = mistakes.saved(tmp_path, LEG, mistake)
    files += ["--terms", "armature,damping,friction,delay", "--fix", "delay_position=command", "--json"]
    first = pace("fit", *files, "--out", "first").json["verdict"]["causes"][0]
    assert first["code"] == mistake.code
    result = pace("fit", *files, *pasted(first), "--out", "out").json
    assert (result["verdict"]["status"], named(result)) == ("good", [])
    assert_true_values(result, true, LEG.joints)
    check = ["validate", *files[2:5], "--dynamics", "out", "--json"]
    assert pace(*check).json["rms"] < 1e-3 < 3e-3 < pace(*check, "--uncorrected").json["rms"]


def test_unnamed_columns_get_a_new_list_of_joints_whose_gains_go_by_name(pace, tmp_path):
    robot = replace(LEG, kp=np.array([20.0, 30, 50]), kd=np.array([0.6, 1, 1.5]))
    files, _ = mistakes.saved(tmp_path, robot, Mistake(), without=("joints", "kp", "kd"))
    gains = {name: {"kp": kp, "kd": kd} for name, kp, kd in zip(robot.joints, robot.kp, robot.kd, strict=True)}
    (tmp_path / "robot.yaml").write_text(json.dumps({"model": "model.xml", "joints": gains}))
    result = pace("fit", *files[:-1], "robot.yaml", "--joints", "hip,knee,thigh", "--out", "out", "--json").json
    assert pasted(result["verdict"]["causes"][0]) == ["--joints", "hip,thigh,knee"]


def test_terminal_leads_with_the_cause_its_evidence_and_the_fix(pace, tmp_path):
    ran = pace("fit", *mistakes.saved(tmp_path, LEG, Mistake(sign=np.where(THIGH, -1, 1)))[0], "--out", "out")
    summary, claim, fix = [line.strip() for line in ran.out.splitlines() if line][:3]
    assert summary == "Not good enough to train on." and "--terms auto" not in ran.out
    assert claim.startswith("thigh counts the other way than the model. Reversed, the error falls from ")
    assert claim.endswith(" to 0.3 mrad.") and fix == "Check it on the robot. Then: pace fit ... --reverse thigh"


def test_integral_gain_is_named_with_its_size(pace, tmp_path):
    files, _ = mistakes.saved(tmp_path, LEG, Mistake(ki=2.0 * THIGH))
    (cause,) = pace("fit", *files, "--terms", "paper", "--out", "out", "--json").json["verdict"]["causes"]
    assert (cause["code"], cause["joints"]) == ("integral_gain", ["thigh"])
    assert float(cause["message"].split("about ")[1].split()[0]) == pytest.approx(2 * 25, rel=0.1)


def test_value_that_is_hard_to_believe_is_not_excused_by_a_low_error(pace, tmp_path):
    files, _ = mistakes.saved(tmp_path, LEG, Mistake(kp=1 / 1.28, kd=1 / 1.28))
    result = pace(
        "fit", *files, "--terms", "armature,damping,friction,delay,torque_scale", "--out", "out", "--json"
    ).json
    assert result["rms"]["holdout"] < 4e-4 and result["verdict"]["status"] == "bad"
    assert named(result) == ["gains", "link_mass"]


def test_rough_fit_says_so_and_its_intervals_cover_the_true_losses(pace, tmp_path, data):
    """Two legs of a Go2 bounce on one rope, in a way that no hypothesis predicts.

    The part of that which passes for armature leaves no error, so no interval can allow for it.
    """
    xml, posture = (data / "mistakes/none/model.xml").read_text(), [0.2, 0.9, -1.8, -0.2, 0.9, -1.8]
    robot = mistakes.subject(xml, posture, [0.25, 0.25, 0.25, -0.25, 0.25, 0.25], [20, 20, 40], [1, 1, 2], 2)
    files, true = mistakes.saved(tmp_path, robot, Mistake(knots=[(0, 0, 0.2)]))
    result = pace(
        "fit", *files, "--terms", "armature,damping,friction,delay,torque_offset", "--out", "out", "--json"
    ).json
    assert "unexplained" in codes(result) and result["verdict"]["summary"] != "Good enough to train on."
    assert {name for name, _ in mistakes.wrong_values(load_dynamics(tmp_path / "out"), true)} <= {"armature"}


def test_one_joint_on_a_stop_does_not_spoil_the_real_go2s_others(pace, data):
    folder, go2 = data / "faults/blocked_joint", ["--robot", data / "go2/go2.xml", "--joints", ",".join(GO2_JOINTS)]
    result = pace("fit", folder / "run.npz", "--holdout", folder / "held.npz", *go2, "--out", "out", "--json").json
    assert [(each["code"], each["joints"]) for each in result["verdict"]["causes"]] == [("contact", ["FL_calf_joint"])]
    errors = pace("validate", folder / "held.npz", *go2, "--dynamics", "out", "--json").json["rms_by_joint"]
    assert np.sqrt(np.mean([each**2 for joint, each in errors.items() if joint != "FL_calf_joint"])) <= 2.6e-3
    assert "torque_offset" in result["terms"]


def test_bare_drive_with_a_massless_link_fits(pace, data):
    files = [
        data / "faults/massless_link/run.csv",
        "--robot",
        data / "faults/massless_link/drive.urdf",
        "--kp",
        47,
        "--kd",
        3,
    ]
    result = pace("fit", *files, "--terms", "paper", "--out", "out", "--json").json
    assert result["rms"]["train"] < 5e-3 and "train_unfitted" not in result["rms"] and named(result) == []
    chosen = pace("fit", *files, "--out", "auto", "--json").json
    assert chosen["terms"][4:] == ["torque_fade"] and chosen["rms"]["train"] < 4e-4 and named(chosen) == []
    pace("validate", *files).refused("no inertia", "--dynamics")


@pytest.mark.parametrize("name", ["go2/traj_7", "aliengo/traj_0"])
@pytest.mark.parametrize(("code", "columns"), [("joint_order", [3, 4]), ("direction", [7]), ("swapped_columns", [11])])
def test_edit_of_a_real_recording_is_among_the_first_two_suspects(data, name, code, columns):
    robot, run = load_robot(next((data / name).parent.glob("*.xml"))), read_recording(data / f"{name}.pt")
    found = [(each.code, list(each.joints)) for each in screened(robot, [mistakes.edited(run, code, columns)])]
    assert (code, [GO2_JOINTS[at] for at in columns]) in found[:2]


def test_two_mistakes_in_different_legs_are_each_suspected_of_their_own_joints(data):
    run = mistakes.edited(read_recording(data / "go2/traj_7.pt"), "joint_order", [0, 1])
    suspects = screened(load_robot(data / "go2/go2.xml"), [mistakes.edited(run, "direction", [7])])
    found = {each.code: each.joints for each in suspects[:3]}
    assert (found["joint_order"], found["direction"]) == (("FL_hip_joint", "FL_thigh_joint"), ("RL_thigh_joint",))


def test_ropes_with_no_imu_are_the_likeliest_suspect(data):
    run = replace(read_recording(data / "hanging/go2_ropes_gentle.npz"), imu=None)
    assert screened(load_robot(data / "go2/go2.xml"), [run])[0].code == "base_moved"


def test_base_that_recoils_makes_the_fit_bad(pace, tmp_path):
    files, _ = mistakes.saved(tmp_path, BIPED, Mistake(knots=[(0.1, 0, 0.1), (-0.1, 0, 0.1)]))
    assert named(pace("fit", *files, "--terms", "paper", "--out", "out", "--json").json)[:1] == ["base_moved"]


@pytest.mark.parametrize(("seed", "code"), list(enumerate(DRAWN)))
def test_drawn_mistake_is_the_likeliest_suspect_with_its_joints(tmp_path, seed, code):
    mistake = mistakes.draw(code, LEG, np.random.default_rng(seed))
    (tmp_path / "model.xml").write_text(LEG.xml)
    runs = [make_recording(**each) for each in mistakes.record(LEG, mistake, seed, seconds=5)[:2]]
    found = screened(load_robot(tmp_path / "model.xml"), runs)[0]
    assert (found.code, list(found.joints)) == (code, [LEG.joints[at] for at in mistake.joints])


def test_corrections_undo_each_other_in_their_stated_order(tmp_path):
    """Seeded: any order, directions and zeros are taken out exactly."""
    (tmp_path / "model.xml").write_text(BIPED.xml)
    robot, (run, _, _) = load_robot(tmp_path / "model.xml"), mistakes.record(BIPED, Mistake(), 0, seconds=2)
    for seed in range(5):
        random, joints = np.random.default_rng(seed), list(BIPED.joints)
        sign, zero = random.choice([-1, 1], 6), random.uniform(-1, 1, 6)
        swaps = [tuple(random.choice(joints, 2, replace=False)) for _ in range(3)]
        for one, other in reversed(swaps):
            joints = [{one: other, other: one}.get(name, name) for name in joints]
        wrong = run | {key: sign * (run[key] - zero) for key in ("target", "position")} | {"joints": joints}
        stated = Corrections(
            swap=swaps, reverse=np.compress(sign < 0, BIPED.joints), zero=dict(zip(BIPED.joints, zero, strict=True))
        )
        (found,) = match(robot, [make_recording(**wrong)], Overrides(corrections=stated)).recordings
        assert list(found.joints) == BIPED.joints
        np.testing.assert_allclose([found.target, found.position], [run["target"], run["position"]], atol=1e-12)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--reverse", "thihg"], ["--reverse", "did you mean 'thigh'"]),
        (["--reverse", "hip", "--reverse", "hip"], ["twice"]),
        (["--swap", "hip"], ["--swap", "two joints"]),
        (["--zero", "hip=30"], ["radians"]),
        (["--zero", "0.3"], ["--zero", "JOINT=RAD"]),
        (["--zero", "hip=nan"], ["--zero", "finite"]),
        (["--kp-scale", "0"], ["--kp-scale", "greater than 0"]),
        (["--base-rpy", "180,0,0"], ["radians"]),
        (["--base-rpy", "a,0,0"], ["--base-rpy", "'a'"]),
    ],
    ids=str,
)
def test_bad_correction_is_refused(pace, quick_leg, flags, words):
    pace("fit", quick_leg.file, *quick_leg.flags, *flags).refused(*words)
