"""A PD law on the computer, whose torque is a cycle late. What is unstable is what plain MuJoCo shows to be."""

import re

import numpy as np
import pytest
import yaml

from pace.dynamics import Dynamics, Simulation
from pace.excite.plan import Segment, standard_run
from pace.excite.preview import preview
from pace.excite.stability import Stability
from pace.robot import load_robot
from pace.runtime.drivers.simulated.robot import LiveRobot
from pace.sim.loop import plausible_armature
from support import models, truth

JOINTS = ["hip", "thigh", "knee"]
LEG = models.mjcf(models.leg(limit=24))
LIGHT = {"armature": [0.002] * 3, "delay": 0.01}


def write_leg(folder, rate=100, kp=25, kd=0.5, model=LEG, **settings):
    (folder / "leg.xml").write_text(model)
    joints = {name: {"kp": kp, "kd": kd, "amplitude": 0.15} for name in truth.joint_names(model)}
    settings = {"excitation": {"duration": 4, "rate": rate}, "ros": {"drive": "effort"}} | settings
    (folder / "robot.yaml").write_text(yaml.safe_dump({"model": "leg.xml", "joints": joints} | settings))
    return load_robot(folder / "robot.yaml")


def fitted(values, servo_rate=None, position="command", low=None):
    parameters = {name: {"value": value} for name, value in values.items()}
    parameters["armature"]["low"] = low
    simulation = Simulation.choose(0.0025, servo_rate)
    return Dynamics(
        joints=JOINTS, terms=list(values), parameters=parameters, simulation=simulation, delay_position=position
    )


def late_speed(rate, kp, kd, values):
    """In plain MuJoCo, the most speed that is left 2 s after a small step."""
    target = np.full((3 * rate, 3), 0.02)
    target[0] = 0
    position = truth.simulate(LEG, JOINTS, target, kp, kd, values, step=1 / rate, delay_position="torque")
    return rate * np.abs(np.diff(position[2 * rate :], axis=0)).max()


@pytest.mark.parametrize(
    "dynamics",
    [None, fitted(LIGHT, 100, "torque"), fitted(LIGHT), fitted({"armature": LIGHT["armature"]})],
    ids=["no fit", "the truth", "delay on the command", "no delay"],
)
def test_slow_loop_on_light_rotors_is_refused_with_its_cause(pace, tmp_path, dynamics):
    assert late_speed(100, 25, 0.5, LIGHT) > 30
    write_leg(tmp_path)
    if dynamics:
        dynamics.save(tmp_path / "fit.json")
    ran = pace("excite", "--robot", "robot.yaml", "--dry-run", *(["--dynamics", "fit.json"] if dynamics else []))
    assert ran.status == 3 and "100 Hz with its torque 10 ms late is unstable" in " ".join(ran.err.split())
    assert "would pass with" in " ".join(ran.err.split()) and "unstable" in (tmp_path / "preview.html").read_text()


def test_advised_rate_and_gains_pass_and_are_calm_in_plain_mujoco(tmp_path):
    robot = write_leg(tmp_path)
    advice = " ".join(preview(robot, JOINTS, standard_run(robot)).advice)
    rate = int(re.search(r"pass with the control loop \(excitation.rate\) at (\d+) Hz", advice)[1])
    kp, kd = map(float, re.search(r"pass with ([\d.]+) times kp and ([\d.]+) times kd on every", advice).groups())
    for each in ((rate, 25, 0.5), (100, 25 * kp, 0.5 * kd)):
        changed = write_leg(tmp_path, *each)
        assert not preview(changed, JOINTS, standard_run(changed)).problems
        assert late_speed(*each, LIGHT | {"delay": 1 / each[0]}) < 0.1


@pytest.mark.parametrize(
    ("settings", "safe"),
    [
        ({"ros": {"controller": "pid", "drive": "gains"}}, False),
        ({"ros": {}}, False),
        ({"ros": {"drive": "gains"}}, True),
        ({"ros": {"controller": "forward_position"}}, True),
        ({"ros": {"drive": "gains"}, "servo_rate": 40}, False),
        ({"ros": {"drive": "gains"}, "servo_rate": 40_000}, True),
    ],
)
def test_rate_that_counts_is_that_of_whatever_runs_the_pd_law(tmp_path, settings, safe):
    robot = write_leg(tmp_path, **settings)
    assert [each.code for each in preview(robot, JOINTS, standard_run(robot)).problems[:1]] == (
        [] if safe else ["unstable"]
    )


def test_servo_rate_flag_sets_the_rate_of_the_preview(pace, tmp_path):
    write_leg(tmp_path)
    assert pace("excite", "--robot", "robot.yaml", "--dry-run", "--servo-rate", 500).status == 0
    pace("excite", "--robot", "robot.yaml", "--dry-run", "--servo-rate", 5).refused("5 Hz")


def test_low_end_of_the_fitted_armature_must_be_stable_too(tmp_path):
    robot, heavy = write_leg(tmp_path), {"armature": [0.02] * 3, "damping": [0.2] * 3, "delay": 0.01}
    assert late_speed(100, 25, 0.5, heavy) < 0.1 < 10 < late_speed(100, 25, 0.5, heavy | LIGHT)
    assert not preview(robot, JOINTS, [Segment()], dynamics=fitted(heavy)).problems
    unsure = preview(robot, JOINTS, [Segment()], dynamics=fitted(heavy, low=LIGHT["armature"]))
    assert "low end" in unsure.problems[0].message


def test_joint_that_is_only_held_must_be_stable_too(tmp_path):
    seen = preview(write_leg(tmp_path), ["hip"], [Segment()])
    assert (seen.problems[0].code, seen.problems[0].joint) == ("unstable", "knee")


def test_loop_is_called_unstable_where_plain_mujoco_oscillates_and_only_there(tmp_path):
    outcomes = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        rate, kp, kd = int(random.choice([200, 250, 400, 500])), random.uniform(5, 60), random.uniform(0.2, 2)
        values = {
            "armature": np.exp(random.uniform(np.log(0.002), np.log(0.03), 3)).tolist(),
            "damping": random.uniform(0.05, 0.3, 3).tolist(),
            "velocity_filter": random.uniform(0, 0.004, 3).tolist(),
            "delay": random.uniform(1, 3) / rate,
        }
        robot, plain = write_leg(tmp_path, rate, kp, kd), {name: np.array(each) for name, each in values.items()}
        found = bool(Stability(robot, JOINTS, [Segment()], fitted(values), {}).instabilities(robot))
        # Close to the edge, the posture decides.
        if late_speed(rate, kp, kd, plain) > 1:
            outcomes.append((True, found))
        elif late_speed(rate, 1.15 * kp, 1.15 * kd, plain) < 0.01:
            outcomes.append((False, found))
    assert set(outcomes) == {(True, True), (False, False)} and len(outcomes) > 45


def test_loop_that_passes_without_a_fit_is_calm_at_any_plausible_armature(tmp_path):
    passed = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        rate, kp, kd = int(random.choice([200, 250, 400, 500])), random.uniform(5, 60), random.uniform(0.3, 1.5)
        robot = write_leg(tmp_path, rate, kp, kd)
        if not Stability(robot, JOINTS, [Segment()], None, {}).instabilities(robot):
            passed += 1
            for armature in (0.002, np.exp(random.uniform(np.log(0.002), np.log(0.028), 3))):
                assert late_speed(rate, kp, kd, {"armature": armature, "delay": 1 / rate}) < 1, seed
    assert 10 < passed < 50


@pytest.mark.parametrize(
    ("joint", "lightest"),
    [
        ('actuatorfrcrange="-24 24"', 0.002),
        ("", 0.002),
        ('actuatorfrcrange="-1000 1000"', 0.002),
        ('type="slide" actuatorfrcrange="-24 24"', 0.02),  # 2.4 N m on a lever of 0.1 m
    ],
)
def test_lightest_armature_goes_by_a_credible_effort_limit_or_else_by_kp(tmp_path, joint, lightest):
    model = models.mjcf(f'<body><geom size="0.05" pos="0 0 -0.2"/><joint name="a" axis="0 1 0" {joint}/></body>')
    assert plausible_armature(write_leg(tmp_path, model=model), ["a"])[0] == pytest.approx(lightest, rel=0.05)


@pytest.mark.parametrize("commanded", ["torque", "target"])
@pytest.mark.parametrize(("rate", "chatters"), [(100, True), (400, False)])
def test_simulated_robot_without_dynamics_chatters_as_light_rotors_do(tmp_path, rate, chatters, commanded):
    assert (late_speed(rate, 25, 0.5, LIGHT | {"delay": 1 / rate}) > 10) == chatters
    live, unset = LiveRobot(write_leg(tmp_path, rate), None), np.full(3, np.nan)
    assert np.abs(live.read()[1]).max() < 0.1
    speeds = []
    for _ in range(2 * rate):
        position, velocity = live.read()
        speeds.append(np.abs(velocity).max())
        if commanded == "torque":
            live.step(unset, unset, unset, 25 * (0.2 - position) - 0.5 * velocity)
        else:
            live.step(np.full(3, 0.2), unset, unset, unset)
    assert max(speeds[rate:]) > 10 if chatters else max(speeds[rate:]) < 0.1


def test_held_out_steps_take_lower_gains_where_only_higher_ones_are_unstable(tmp_path):
    """With a cycle of delay, pure damping on an inertia I is stable while kd / (rate * I) is below 1."""
    model = models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1e-3, (0, 0, -0.1), limit=25))
    (tmp_path / "model.xml").write_text(model)
    scales = {}
    for kd in (0.2, 0.3):  # I is 0.002, so the bound is 0.4
        joints = f"{{a: {{kp: 2, kd: {kd}, amplitude: 0.1}}}}"
        (tmp_path / "robot.yaml").write_text(
            f"model: model.xml\nexcitation: {{rate: 200, duration: 4}}\njoints: {joints}"
        )
        robot = load_robot(tmp_path / "robot.yaml")
        seen = preview(robot, ["a"], standard_run(robot))
        seen.require_safe()
        scales[kd] = seen.segments[-1].gain_scale
    assert scales == pytest.approx({0.2: 1.5, 0.3: 1 / 1.5})
