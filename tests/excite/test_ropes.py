"""An excitation on ropes, and guesses that keep the links apart."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from pace.excite import Segment, simulate
from pace.excite.pendulum import steady_swing
from pace.excite.plan import standard_run
from pace.excite.preview import preview
from pace.excite.swing import SwingGuard
from pace.robot import load_robot
from pace.runtime.drivers.simulated.robot import LiveRobot
from pace.runtime.excitation.guard import MotionGuard
from pace.runtime.messages import ConsoleStatus, Imu, RecorderStatus, Sample
from pace.runtime.monitor import Monitor
from pace.runtime.ros_control import controller_parameters, require_stated_drives
from support import models, rigs

UP = np.array([0, 0, 9.81])
ROPE = "mount: ropes\nropes: [{at: [0, 0, 0.12], length: 1}]\n"


def robot_with(folder, settings, xml=rigs.HANGER, top=4):
    (folder / "model.xml").write_text(xml)
    excitation = f"excitation: {{duration: 8, end_frequency: {top}, rate: 200}}\nros: {{drive: gains}}\n"
    (folder / "robot.yaml").write_text(f"model: model.xml\n{excitation}{settings}")
    return load_robot(folder / "robot.yaml")


def test_simulated_robot_sways_at_the_pendulums_frequency(tmp_path):
    robot = robot_with(
        tmp_path, "mount: ropes\nropes: [{at: [0.2, 0, 0.1], length: 0.5}, {at: [-0.2, 0, 0.1], length: 0.5}]"
    )
    live, places = LiveRobot(robot, None), []
    live.qvel[0], unset = 0.1, np.full(6, np.nan)
    for _ in range(1000):
        live.step(np.zeros(6), unset, unset, unset)
        places.append(live.body().linear_velocity[0])
    crossings = np.flatnonzero(np.diff(np.sign(np.convolve(places, np.ones(60), "valid"))))
    assert 2 * np.diff(crossings).mean() / 200 == pytest.approx(2 * np.pi * np.sqrt(0.5 / 9.81), rel=0.05)


def test_signal_is_quiet_at_the_resonance_and_the_base_swings_less(tmp_path, monkeypatch):
    robot = robot_with(tmp_path, ROPE)
    frequency = np.linspace(0.2, 3, 141)
    resonance = frequency[steady_swing(robot, robot.driven, frequency).argmax()]
    quiet = simulate(robot, [Segment("sine", 8, resonance)])
    monkeypatch.setattr("pace.excite.plan.quiet_shares", lambda *_: np.ones_like)
    loud, beside = (simulate(robot, [Segment("sine", 8, each)]) for each in (resonance, resonance / 2))
    speeds = [np.linalg.norm(each.imu.gyro[-400:].std(axis=0)) for each in (quiet, loud, beside)]
    assert speeds[1] > 2 * speeds[0] and speeds[1] > 2 * speeds[2]


def test_simulated_run_on_ropes_replays_by_its_own_imu(pace, tmp_path):
    robot_with(tmp_path, ROPE + "joints: {left_hip: {amplitude: 0.15}, right_hip: {amplitude: 0.15}}")
    assert (
        pace("excite", "--robot", "robot.yaml", "--sim", "--dynamics", "model", "--duration", 4, "--out", "bag").status
        == 0
    )
    found = pace("validate", "bag", "--json").json
    assert found["rms"] < 3e-3 and found["base"]["angular_speed"] > 0.1


def test_preview_swings_and_refuses_a_swing_that_the_guard_would_stop(tmp_path):
    robot = robot_with(tmp_path, ROPE)
    seen = preview(robot, robot.driven, [Segment(duration=4)])
    assert not seen.problems and seen.swing[1] > 0.1
    strict = replace(robot, ros=robot.ros.model_copy(update={"swing_limit": seen.swing[1]}))
    refused = preview(strict, robot.driven, [Segment(duration=4)])
    assert refused.problems[0].code == "swinging" and "A scale of" in refused.advice[0]


@pytest.mark.parametrize(
    ("mount", "motion", "words"),
    [
        ("ropes", lambda t: ([0, 1.9 * np.cos(20 * t), 0], [4 * np.sin(20 * t), 0, 9.81]), None),
        ("held", lambda t: ([0.6 * np.cos(9 * t), 0, 0], UP), None),
        ("ropes", lambda t: ([0.01, 0, 0.8], UP), None),  # it twists about its rope
        ("clamped", lambda t: ([0.6 * np.cos(9 * t), 0, 0], UP), "set `mount`"),
        ("ropes", lambda t: ([0, 0.8 * 3 * np.cos(3 * t), 0], UP), "tilts"),
        ("ropes", lambda t: ([0, 6 * np.cos(30 * t), 0], UP), "swings"),
        ("ropes", lambda t: ([0, 0, 0], UP * (t < 5)), "falling"),
    ],
)
def test_guard_stops_only_what_is_dangerous(tmp_path, mount, motion, words):
    guard, problem = SwingGuard(robot_with(tmp_path, f"mount: {mount}")), None
    for time in np.arange(0, 20, 0.01):
        guard.on_imu(time, *map(np.array, motion(time)))
        problem = problem or guard.problem()
    assert words in problem.message if words else problem is None


def test_robot_that_is_not_clamped_is_not_armed_without_an_imu(tmp_path):
    robot = robot_with(tmp_path, ROPE)
    guard = MotionGuard(robot, Monitor(robot, robot.driven, recorder_timeout=1))
    guard.monitor.on_sample(0, Sample(0, robot.driven, np.zeros(6), np.zeros(6), may_run=True))
    guard.monitor.on_peers(0, RecorderStatus("bag", 1), ConsoleStatus())
    assert "no IMU" in guard.obstacle(0).message
    guard.on_imu(0, Imu(0, "trunk", None, np.zeros(3), UP))
    assert guard.obstacle(0) is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("ropes: [{at: [0, 0, 0.1]}]", "mount: ropes"),
        ("mount: ropes\nropes: [{at: [0, 0, 0.1], body: trunck}]", "did you mean 'trunk'"),
        ("mount: ropes\nropes: [{at: [0, 0, -0.3]}]", "below the centre of mass"),
        ("mount: ropes\nropes: [{at: [0.2, 0, 0.1]}, {at: [0.4, 0, 0.1]}]", "slack"),
        ("shared_motors: [{joints: [left_hip, right_hip]}]", "do not follow each other"),
        ("shared_motors: [{joints: [left_hip, left_thigh], motors: [[1, 1], [1, 1]]}]", "signs"),
    ],
)
def test_impossible_robot_file_is_refused(pace, tmp_path, settings, words):
    (tmp_path / "model.xml").write_text(rigs.HANGER)
    (tmp_path / "robot.yaml").write_text(f"model: model.xml\n{settings}")
    pace("excite", "--robot", "robot.yaml", "--sim", "--out", "bag").refused(words)


NARROW = rigs.with_trunk(models.leg("left_", 0.035) + models.leg("right_", -0.035))


def test_guesses_spread_legs_that_would_collide_and_leave_the_other_joints_alone(pace, tmp_path):
    robot = robot_with(tmp_path, "", NARROW)
    assert pace("init", "model.xml", "--out", "guessed.yaml").status == 0
    assert load_robot(tmp_path / "guessed.yaml").joint("left_hip").centre > 0
    seen = preview(robot, robot.driven, standard_run(robot))
    assert not seen.problems and (safe := seen.robot)
    assert safe.joint("left_hip").centre == -safe.joint("right_hip").centre > 0
    assert (
        safe.joint("left_knee").amplitude == robot.joint("left_knee").amplitude and safe.joint("left_hip").posture == 0
    )


def test_stated_amplitudes_stay_and_the_advice_names_the_joints_at_fault(tmp_path):
    robot = robot_with(tmp_path, "joints: {left_hip: {amplitude: 0.2}, right_hip: {amplitude: -0.2}}", NARROW)
    seen = preview(robot, robot.driven, [Segment(duration=3)])
    assert seen.problems[0].code == "collision" and "centre" in seen.advice[0] and "knee" not in seen.advice[0]


def test_g1s_file_suits_unitrees_model_and_the_plugin(tmp_path, data):
    shutil.copy(data / "robots/g1_29dof.urdf", tmp_path)
    robot = load_robot(shutil.copy(Path(__file__).parents[2] / "config/g1.yaml", tmp_path))
    require_stated_drives(robot, real=True)
    parameters = controller_parameters(robot)
    assert len(parameters["joints"]) == 29 and parameters["interfaces.zeroed"] == ["velocity", "effort"]
    assert set(yaml.safe_load((tmp_path / "g1.yaml").read_text())["joints"]) == set(robot.driven)
