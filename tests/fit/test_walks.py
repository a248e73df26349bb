"""The fit on the ground. The walks are from plain MuJoCo, except for one real trot."""

import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from pace.errors import InputError
from pace.fit import fit
from pace.problem.match import match
from pace.problem.walk import match_walk
from pace.record import ReadOptions, read_recording
from pace.record.gains import Overrides
from pace.report.fit_folder import save_fit
from pace.robot import load_robot
from pace.validate import compare, validate
from support import walks
from support.cases import GO2_JOINTS

PLAIN = "armature,damping,friction,delay"
GO2_MASS = 15.019  # kg, the sum of its URDF's


@pytest.fixture(scope="module")
def go2(data):
    return load_robot(data / walks.Go2.urdf)


@pytest.fixture(scope="module")
def joints(data):
    truth = json.loads((data / "ground/truth.json").read_text())
    return np.array([truth[kind] for kind in walks.KINDS])


@pytest.fixture(scope="module")
def loaded(data, go2):
    return fit(go2, [shared(data, "walk_loaded", 10)])


@pytest.fixture(scope="module")
def chirp(data, joints, tmp_path_factory):
    policy = walks.Go2(data)
    log, _ = walks.walk(data, policy, walks.Truth(joints), seconds=3, targets=walks.chirp(policy, 3), hung=True)
    return recorded(tmp_path_factory.mktemp("chirp"), log)


def shared(data, name, end, start=None):
    return read_recording(data / f"ground/{name}.npz", ReadOptions(start=start, end=end))


def recorded(folder, log, seconds=None):
    np.savez(folder / "run.npz", **log)
    return read_recording(folder / "run.npz", ReadOptions(end=seconds))


def ends(dynamics, names):
    return (np.array([dynamics.parameters[name].at(end) for name in names]) for end in ("value", "low", "high"))


def codes(dynamics):
    return {notice.code for notice in dynamics.warnings}


def test_walk_gives_the_joints_and_the_delay_and_validates_itself(loaded, joints):
    dynamics = loaded.dynamics
    value, low, high = ends(dynamics, walks.KINDS)
    assert np.median(np.abs(value / joints - 1)) < 0.04 and np.abs(value / joints - 1).max() < 0.25
    assert ((low <= joints) & (joints <= high)).all()
    # An explicit law at 1 kHz acts half a step sooner than a continuous one.
    assert dynamics.parameters["delay"].value == pytest.approx(0.006 - 0.0005, abs=2e-4)
    assert (dynamics.verdict.status, dynamics.verdict.unseen) == ("good", [])
    assert dynamics.rms["holdout"] < 1e-3 and dynamics.recordings[0]["on_ground"]


@pytest.mark.parametrize("kicked", [0, 3, 6])
def test_one_bad_scuff_in_a_short_walk_does_not_bend_the_values(data, go2, joints, monkeypatch, kicked):
    """The search for contacts can miss a scuff, so this one is put in afterward: a hip is knocked aside by 60 mrad."""

    def with_scuff(*arguments):
        walk, base = match_walk(*arguments)
        _, begin, end = walk.swings[walk.swings[:, 0] == 0][kicked]
        base.resampled.measured[begin:end, 0] += 0.06 * np.sin(np.linspace(0, np.pi, end - begin)) ** 2
        return walk, base

    monkeypatch.setattr("pace.problem.match.match_walk", with_scuff)
    dynamics = fit(go2, [shared(data, "walk", 6, 2)], terms=PLAIN).dynamics
    value, _, _ = ends(dynamics, walks.KINDS)
    assert dynamics.rms["train"] < 1e-3 and np.abs(value / joints - 1).max() < 0.25


def test_walk_gives_the_load_and_its_place_with_draws(loaded):
    value, low, high = ends(loaded.dynamics, ["base_mass", "base_com_x", "base_com_y", "base_com_z"])
    truth = np.array([3, 0.08, 0.02, 0.1])
    assert abs(value[0] - 3) < 0.3 and np.linalg.norm(value[1:] - truth[1:]) < 0.03
    assert ((low <= truth) & (truth <= high)).all()
    drawn = [draw.parameters["base_mass"].value for draw in loaded.dynamics.drawn()]
    assert len(drawn) == 32 and round(low[0], 3) <= min(drawn) < value[0] < max(drawn) <= round(high[0], 3)


def test_validation_scores_swing_and_stance_apart(pace, data, loaded, tmp_path):
    save_fit(loaded, tmp_path)
    assert 'id="load"' in (tmp_path / "report.html").read_text()
    flags = "--robot", data / walks.Go2.urdf, "--dynamics", tmp_path / "dynamics.json"
    same = pace("validate", data / "ground/walk_loaded.npz", "--start", 20, "--end", 24, *flags, "--json").json
    assert same["verdict"]["status"] == "good" and same["swing"]["rms"] < 1e-3
    unloaded = pace("validate", data / "ground/walk.npz", "--end", 3, *flags, "--json", "--out", "page.html").json
    assert unloaded["verdict"]["status"] == "bad" and unloaded["swing"]["rms"] < 1e-3
    assert unloaded["stance"]["mass"] == pytest.approx(GO2_MASS, abs=0.3)
    assert unloaded["stance"]["expected_mass"] == pytest.approx(GO2_MASS + 3, abs=0.3)


def test_validation_fails_joints_that_have_changed(data, go2, loaded):
    values = loaded.dynamics.values(loaded.dynamics.joints)
    worn = loaded.dynamics.with_values(values | {"friction": 2 * values["friction"]})
    score = validate(go2, shared(data, "walk_loaded", 24, start=20), worn).walk
    assert score.verdict.status == "bad" and score.swing.rms > 2 * score.swing.rms_refitted


def test_walk_and_chirp_of_one_robot_compare_as_unchanged(go2, loaded, chirp):
    hung = fit(go2, [chirp], terms=PLAIN, delay_position="command").dynamics
    assert not compare(hung, loaded.dynamics).drifted
    values = hung.values(hung.joints)
    smoother = hung.with_values(values | {"friction": values["friction"] / 2})
    assert {change.parameter for change in compare(smoother, loaded.dynamics).drifted} == {"friction"}


def test_weak_drives_are_not_taken_for_a_load(data, go2, joints):
    dynamics = fit(go2, [shared(data, "walk_weak_drives", 6)], delay_position="command").dynamics
    assert np.median(dynamics.parameters["torque_scale"].value) == pytest.approx(0.8, abs=0.02)
    load = dynamics.parameters["base_mass"]  # the drives would pass for 3.75 kg
    assert load.low < 0 < load.high and abs(load.value) < (1 if "ambiguous" in codes(dynamics) else 0.3)
    assert np.median(np.abs(next(ends(dynamics, walks.KINDS)) / joints - 1)) < 0.08
    assert dynamics.verdict.status == "good" or "--mass" in " ".join(dynamics.verdict.next_steps)


@pytest.mark.parametrize(
    ("name", "load", "mass"), [("walk", 0, None), ("walk_loaded", 3, None), ("walk_loaded", 3, 18)]
)
def test_walk_beside_a_chirp_tells_heavy_links_from_weak_drives(data, joints, chirp, tmp_path, name, load, mass):
    """The model's links are too light, and the fit is only offered weak drives. With a load, that takes `mass`."""
    urdf = ET.parse(data / walks.Go2.urdf)
    for link in urdf.findall("link"):
        if link.get("name").endswith(("_hip", "_thigh", "_calf", "_foot")):
            for element in (link.find("inertial/mass"), link.find("inertial/inertia")):
                element.attrib = {key: str(float(value) / 1.15) for key, value in element.attrib.items()}
    urdf.write(tmp_path / "light.urdf")
    recordings, terms = [chirp, shared(data, name, 24, start=20)], f"{PLAIN},torque_scale"
    robot = load_robot(tmp_path / "light.urdf")
    dynamics = fit(robot, recordings, terms=terms, delay_position="command", mass=mass).dynamics
    strength, _, strongest = ends(dynamics, ["torque_scale"])
    if load and not mass:
        assert "ambiguous" in codes(dynamics) and np.median(strongest) >= 1
        assert dynamics.parameters["base_mass"].low < 3 < dynamics.parameters["base_mass"].high
        return
    assert "ambiguous" not in codes(dynamics) and np.median(strength) == pytest.approx(1, abs=0.02)
    assert np.median(dynamics.parameters["mass_scale"].value) == pytest.approx(1.15, abs=0.02)
    assert dynamics.parameters["base_mass"].value == pytest.approx(load, abs=0.3)
    assert np.median(np.abs(next(ends(dynamics, walks.KINDS)) / joints - 1)) < 0.04


def test_log_at_the_policy_rate_whose_readings_lead_keeps_its_joints(data, go2, joints, tmp_path):
    log = dict(np.load(data / "ground/walk_50hz.npz"))
    log["target"] = np.roll(log["target"], 1, axis=0)
    dynamics = fit(go2, [recorded(tmp_path, log, 8)], terms=PLAIN, delay_position="command").dynamics
    _, low, high = ends(dynamics, walks.KINDS)
    assert np.mean((low <= joints) & (joints <= high)) >= 0.9
    assert dynamics.corrections.command_lead == 0.02 and "the delay" in dynamics.verdict.unseen
    assert dynamics.parameters["delay"].value == pytest.approx(0.006, abs=0.0015)


def test_biped_with_flat_feet_is_fitted_on_a_slope_by_its_walk_alone(data, tmp_path):
    policy = walks.G1(data)
    truth = walks.Truth(policy.usual, load=3.0, slope=0.05, imu_filter=0.002)
    log, _ = walks.walk(data, policy, truth, seconds=6)
    robot = load_robot(data / policy.urdf)
    dynamics = fit(robot, [recorded(tmp_path, log)], terms=PLAIN, delay_position="command").dynamics
    value, low, high = (end[:, :12] for end in ends(dynamics, walks.KINDS))
    assert np.median(np.abs(value / truth.joints[:, :12] - 1)) < 0.15
    assert np.mean((low <= truth.joints[:, :12]) & (truth.joints[:, :12] <= high)) >= 0.9
    assert dynamics.parameters["base_mass"].value == pytest.approx(3, abs=0.5)
    assert dynamics.verdict.status == "good"
    _, low, high = ends(dynamics, walks.KINDS)
    assert ((low <= truth.joints) & (truth.joints <= high))[:, 12:].all()  # the arms


@pytest.mark.parametrize(
    ("kind", "seed", "seconds", "rate"), [(walks.G1, 423, 6, 500), (walks.G1, 319, 6, 200), (walks.Go2, 402, 4, 500)]
)
def test_every_leg_has_swings_and_no_toe_touches_in_them(data, tmp_path, kind, seed, seconds, rate):
    """The G1s push off with a nearly straight knee, and the Go2's rotors outweigh its feet's load."""
    policy, touches = kind(data), []
    truth = walks.unkind(policy, np.random.default_rng(seed))
    log, _ = walks.walk(data, policy, truth, seed, seconds, rate, touches=touches)
    problem = match(load_robot(data / policy.urdf), [recorded(tmp_path, log)], Overrides())
    steps = problem.mounted.simulation.tick / walks.STEP
    for leg, foot in enumerate(problem.walk.stance.feet):
        touching = np.array(touches)[:, foot.columns].any(axis=1)
        spans = (steps * problem.walk.swings[problem.walk.swings[:, 0] == leg, 1:]).round().astype(int)
        assert np.diff(spans).sum() > 0.4 * np.count_nonzero(~touching)
        assert sum(touching[begin:end].sum() for begin, end in spans) < 0.01 * np.diff(spans).sum()


def test_refit_from_a_walk_keeps_the_earlier_bias(data, go2, loaded):
    bias = np.linspace(-0.002, 0.002, 12)
    earlier = loaded.dynamics.with_values(loaded.dynamics.values(loaded.dynamics.joints) | {"bias": bias})
    earlier = earlier.model_copy(update={"warnings": []})
    refit = fit(go2, [shared(data, "walk_loaded", 4)], start_from=earlier).dynamics
    assert refit.made_from["fixed"]["delay_position"] == "command"
    assert refit.parameters["bias"].value == pytest.approx(bias) and refit.verdict.status == "good"


def test_delay_on_which_the_replays_and_the_torques_disagree_is_a_fault(data, go2):
    dynamics = fit(go2, [shared(data, "walk_loaded", 6)], terms=PLAIN, fix={"delay": 0.015}).dynamics
    assert dynamics.verdict.status == "bad" and "unclear_swings" in codes(dynamics)


@pytest.mark.parametrize(
    "mistake",
    [lambda signal: signal * np.r_[-1, np.ones(11)], lambda signal: np.roll(signal, 6, axis=1)],
    ids=["a hip reversed", "front and rear exchanged"],
)
def test_log_that_contradicts_the_model_does_not_pass(data, go2, tmp_path, mistake):
    log = dict(np.load(data / "ground/walk_loaded.npz"))
    log |= {key: mistake(log[key]) for key in ("target", "position", "velocity")}
    dynamics = fit(go2, [recorded(tmp_path, log, 8)], terms=PLAIN, delay_position="command").dynamics
    assert dynamics.verdict.status == "bad"


def test_real_trot_with_no_imu_gives_only_its_weight(pace, data, tmp_path):
    arguments = data / "ground/real_trot.npz", "--robot", data / walks.Go2.urdf
    found = pace("fit", *arguments, "--out", "fit", "--json").json
    assert (found["terms"], found["verdict"]["status"], found["verdict"]["causes"]) == (["base_mass"], "bad", [])
    assert {warning["code"] for warning in found["warnings"]} == {"spike", "on_ground", "no_imu"}
    assert found["parameters"]["base_mass"]["low"] < 0 < found["parameters"]["base_mass"]["high"]
    assert (tmp_path / "fit/report.html").exists()
    scored = pace("validate", *arguments, "--json").json
    assert (scored["rms"], scored["swing"], scored["verdict"]["status"]) == (None, None, "unvalidated")


def test_robot_that_only_stands_or_falls_says_so(data, go2, joints, tmp_path):
    policy = walks.Go2(data)
    log, mass = walks.walk(data, policy, walks.Truth(joints, load=2.0), seconds=2, targets=lambda _: policy.rest)
    stood = fit(go2, [recorded(tmp_path, log)]).dynamics
    fell = fit(go2, [shared(data, "run_speeds_mirrored", None, start=1.0)]).dynamics
    assert "fell" in codes(fell) and "fell" not in codes(stood)
    for dynamics in (stood, fell):
        assert dynamics.verdict.status == "bad" and not dynamics.verdict.causes and "armature" not in dynamics.terms
        assert "no_steps" in codes(dynamics) and "never_moved" not in codes(dynamics)
    assert stood.parameters["base_mass"].low < mass - GO2_MASS < stood.parameters["base_mass"].high


@pytest.mark.parametrize(
    ("recording", "model", "overrides"),
    [
        ("go2/traj_7.pt", "go2/go2.xml", Overrides(GO2_JOINTS)),
        ("go2/traj_7.pt", "go2/go2.xml", Overrides(GO2_JOINTS, kp=500.0)),
        ("faults/blocked_joint/run.npz", "go2/go2.xml", Overrides()),
        ("hanging/go2_ropes.npz", "go2/go2.xml", Overrides()),
    ],
)
def test_suspended_robot_is_never_taken_for_a_walk(data, recording, model, overrides):
    assert match(load_robot(data / model), [read_recording(data / recording)], overrides).walk is None


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"mass": 3.0}, "`mass`"),
        ({"mass": float("nan")}, "`mass`"),
        ({"optimizer": "cma"}, "cma"),
        ({"terms": "paper,play"}, "play"),
        ({"fix": {"base_mass": 1.0}}, "base_mass"),
    ],
)
def test_what_a_walk_cannot_use_is_refused(data, go2, arguments, named):
    with pytest.raises(InputError, match=named):
        fit(go2, [read_recording(data / "ground/real_trot.npz")], **arguments)


def test_mass_is_refused_for_a_suspended_robot(go2, chirp):
    with pytest.raises(InputError, match="`mass`"):
        fit(go2, [chirp], mass=15.0)
