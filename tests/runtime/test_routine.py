"""The excitation's steps and guards, on a simulated leg under a made-up clock."""

import re
from dataclasses import replace

import numpy as np
import pytest

from pace.dynamics import Dynamics, load_dynamics
from pace.excite.plan import scaled, standard_run
from pace.excite.preview import preview
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.drivers.simulated.robot import LiveRobot
from pace.runtime.excitation.direction import expected_motion
from pace.runtime.excitation.guard import MotionGuard
from pace.runtime.excitation.routine import Routine
from pace.runtime.messages import ConsoleStatus, RecorderStatus, Sample
from pace.runtime.monitor import Monitor
from support import models, truth

TICK = 0.005
JOINTS = ["hip", "thigh", "knee"]
STIFF = str({name: {"kp": 25, "kd": 0.6, "amplitude": 0.2} for name in JOINTS})
GEARED = {"armature": [0.012, 0.02, 0.03], "damping": [0.2, 0.3, 0.4], "friction": [0.15, 0.2, 0.3], "delay": 0.0065}


def write_robot(folder, model=None, joints="{}", rate=200, duration=4, top=3):
    (folder / "model.xml").write_text(model or models.mjcf(models.leg()))
    settings = f"model: model.xml\nexcitation: {{duration: {duration}, end_frequency: {top}, rate: {rate}}}"
    (folder / "robot.yaml").write_text(f"{settings}\njoints: {joints}")
    return load_robot(folder / "robot.yaml")


def leg_run(folder, model=None, joints="{}", excited=None, scale=1.0):
    return Run(scaled(write_robot(folder, model, joints), scale), excited)


def leg_dynamics(position="command", **values):
    parameters = {name: {"value": value} for name, value in values.items()}
    return Dynamics(
        joints=JOINTS, terms=list(values), parameters=parameters, simulation={"step": TICK}, delay_position=position
    )


class Run:
    """The simulated robot has the `hidden` dynamics, and the preview knows only the `fit`."""

    def __init__(self, robot, excited=None, hidden=None, fit=None, noise=1e-4, solid=True):
        self.robot, self.tick, excited = robot, 1 / robot.excitation.rate, excited or robot.driven
        self.live, self.monitor = LiveRobot(robot, hidden, noise), Monitor(robot, robot.driven, recorder_timeout=1)
        self.now, self.phases, self.targets, self.resets, self.recording = 0.0, [], [], 0, True
        self.encoder = self.tachometer = lambda reading: reading
        self.fault, self.positions = "", []
        self.monitor.on_sample(0, Sample(0, robot.driven, *self.live.read(), may_run=True))
        seen = preview(robot, excited, standard_run(robot), dynamics=fit)
        seen = replace(seen, robot=robot, segments=standard_run(robot))
        self.routine = Routine(seen, MotionGuard(robot, self.monitor), self.phases.append, self.reset, solid)

    def reset(self):
        self.resets, self.fault = self.resets + 1, ""

    def play(self, until="end", seconds=60, answers=("arm", "confirm")):
        unset, end = np.full(len(self.robot.driven), np.nan), self.now + seconds
        while self.routine.phase.name not in (until, "end") and self.now < end:
            self.now += self.tick
            position, velocity = self.live.read()
            reading = self.encoder(position), self.tachometer(velocity)
            self.monitor.on_sample(self.now, Sample(0, self.robot.driven, *reading, may_run=True, fault=self.fault))
            if self.recording:
                self.monitor.on_peers(self.now, RecorderStatus("bag", round(self.now / self.tick)), ConsoleStatus())
            for answer in answers:
                self.routine.answer(answer)
            setpoint = self.routine.tick(self.now)
            self.targets += [setpoint.target] if setpoint else []
            self.positions += [position] if setpoint else []
            self.live.step(setpoint.target if setpoint else unset, unset, unset, unset)
        return self.routine.phase


def test_nothing_is_commanded_until_it_records_and_is_armed_and_each_joint_waits_to_be_confirmed(tmp_path):
    run = leg_run(tmp_path)
    run.recording = False
    assert "recorder" in run.play(seconds=3).text and not run.routine.answer("arm")
    run.recording = True
    assert run.play(seconds=3, answers=["confirm"]).question == "arm" and not run.targets
    assert run.play(seconds=10, answers=["arm"]).text.startswith("hip moved by")
    assert np.ptp(run.targets, axis=0) == pytest.approx([0.1, 0, 0])


def test_whole_run_is_smooth_up_to_the_steps_and_ends_where_it_began(tmp_path):
    run = leg_run(tmp_path, joints="{knee: {posture: -1.2}}", excited=["thigh", "knee"], scale=0.3)
    start = run.monitor.position
    assert run.play().reason is None
    played = [
        (each.segment.signal, each.segment.gain_scale, each.segment.holdout) for each in run.phases if each.segment
    ]
    assert played == [("chirp", 1, False), ("steps", 1.5, False), ("steps", 1.5, True)]
    targets = np.array(run.targets)
    np.testing.assert_allclose(targets[[0, -1]], [start, start], atol=0.02)
    assert np.ptp(targets[:, 0]) == 0 and targets[:, 2].min() == pytest.approx(-1.2 - 0.3 * 0.25, abs=0.01)
    assert np.count_nonzero(np.abs(np.diff(targets, axis=0)).max(axis=1) > 1.5 * TICK) <= 12  # the steps


def test_arming_resets_a_damping_controller(tmp_path):
    run = leg_run(tmp_path)
    run.fault = "timeout"
    assert "arming resets" in run.play(seconds=1, answers=[]).text and run.resets == 0
    assert run.play("checking").name == "checking" and run.resets == 1


@pytest.mark.parametrize(
    ("encoder", "words"),
    [
        (lambda q: q * [1, -1, 1], "thigh moved the wrong way"),
        (lambda q: q[[0, 2, 1]], "thigh was commanded, and knee moved"),
        (lambda q: q * [1, 1, 0], "knee hardly moved"),
        (lambda q: np.add(q, [0, 0, 57]), "far outside its limits"),
    ],
)
def test_miswired_joint_stops_it_before_any_signal(tmp_path, encoder, words):
    run = leg_run(tmp_path, models.mjcf(models.leg()).replace('pos="0.0063 0.0063', 'pos="0 0'))
    run.encoder = encoder
    assert words in run.play().text and not any(phase.segment for phase in run.phases)


def test_encoder_that_freezes_stops_even_a_small_signal(tmp_path):
    run = leg_run(tmp_path, scale=0.3)
    run.play("signal")
    stuck, frozen_at = run.monitor.position[2], run.now
    run.encoder = lambda position: np.append(position[:2], stuck)
    reason = run.play().reason
    assert (reason.code, reason.joint) == ("frozen", "knee") and run.now - frozen_at < 1.5


@pytest.mark.parametrize("scale", [0.3, 1])
def test_coarse_encoders_and_heavy_friction_are_not_taken_for_frozen(tmp_path, scale):
    run = leg_run(tmp_path, models.mjcf(models.leg()).replace("<joint ", '<joint frictionloss="0.7" '), scale=scale)
    run.encoder = lambda position: np.round(position / 0.003) * 0.003
    assert run.play().reason is None


@pytest.mark.parametrize(("offset", "code"), [(0.9, "tracking"), (2.9, "position"), (np.nan, "nan")])
def test_joint_that_is_not_where_it_should_be_stops_it(tmp_path, offset, code):
    run = leg_run(tmp_path, scale=0.3)
    run.play("signal")
    run.encoder = lambda position: np.add(position, [offset, 0, 0])
    assert run.play(seconds=0.4).reason.code == code and run.routine.tick(run.now) is None


def test_limbs_that_would_cross_on_the_way_to_the_centre_are_refused(tmp_path):
    ball = '<geom type="sphere" size="0.05" pos="0 0 -0.3" mass="0"/>'
    legs = (models.link(name, (0, y, 0), "1 0 0", 1, (0, 0, -0.3), ball) for name, y in (("a", 0.1), ("b", -0.1)))
    run = leg_run(tmp_path, models.mjcf("".join(legs)), "{a: {posture: -0.8}, b: {posture: 0.8}}")
    assert "would collide on the way" in run.play().text and not run.targets


@pytest.mark.parametrize(
    ("joint", "move", "seen"),
    [("FL_hip", 0.1, "to the left"), ("FR_hip", -0.1, "to the right"), ("RL_thigh", 0.1, "backward")],
)
def test_operator_is_told_which_way_the_foot_goes(joint, move, seen):
    """By the right-hand rule, with x forward and the foot below the joint."""
    assert expected_motion(load_robot("demo"), joint, move, {}).startswith(f"{joint[:2]}_foot moves {seen}")


def amplitudes(run, seconds):
    """Of the targets, over the next seconds."""
    first = len(run.targets)
    run.play(seconds=seconds)
    return np.ptp(run.targets[first:], axis=0) / 2


def play_until(run, words):
    while words not in run.routine.phase.text:
        assert run.play(seconds=run.tick / 2).name != "end" or words in run.routine.phase.text, run.routine.phase


def test_first_run_tries_a_quarter_and_a_half_before_the_signal_and_neither_is_fitted(tmp_path):
    run = Run(write_robot(tmp_path, joints=STIFF, rate=400), hidden=leg_dynamics(**GEARED))
    for words, amplitude, name in (("25%", 0.05, "checking"), ("50%", 0.1, "checking"), ("chirp", 0.2, "signal")):
        play_until(run, words)
        assert run.routine.phase.name == name and amplitudes(run, 2.4) == pytest.approx(amplitude, rel=0.02)
    assert run.play().text == "finished" and run.routine.share == 1


@pytest.mark.parametrize("fitted", [False, True])
def test_bundled_robot_reaches_the_full_amplitude(fitted):
    hidden = load_dynamics(DEMO_DYNAMICS)
    run = Run(load_robot("demo"), hidden=hidden, fit=hidden if fitted else None, noise=2e-4, solid=False)
    assert run.play(seconds=90).text == "finished" and run.routine.share == 1


@pytest.mark.parametrize("rate", [125, 400, 1000])
@pytest.mark.parametrize("speeds", ["noisy", "missing"])
def test_noisy_encoders_do_not_hold_back_a_leg_that_moves_as_fitted(tmp_path, rate, speeds):
    hidden, random = leg_dynamics(**GEARED), np.random.default_rng(0)
    run = Run(write_robot(tmp_path, joints=STIFF, rate=rate, top=6), hidden=hidden, fit=hidden, noise=1e-3)
    run.tachometer = lambda speed: speed + (random.normal(0, 0.3, 3) if speeds == "noisy" else np.nan)
    assert run.play().text == "finished" and run.routine.share == 1


def test_joint_that_swings_more_than_predicted_keeps_the_whole_run_at_a_quarter(tmp_path):
    hidden, fit = leg_dynamics(armature=[0.02] * 3), leg_dynamics(**GEARED | {"damping": [2, 2, 2]})
    run = Run(write_robot(tmp_path, joints=STIFF, top=6), hidden=hidden, fit=fit)
    text = run.play("signal").text
    measured, predicted = map(
        float, re.search(r"([\d.]+) rad.*, where the preview has at most ([\d.]+)", text).groups()
    )
    assert measured > 1.3 * predicted and "at 25% of the amplitude" in text and "`dynamics`" in text
    assert amplitudes(run, 3.9) == pytest.approx(0.05, rel=0.02)
    assert run.play(seconds=0.2).segment.signal == "steps" and amplitudes(run, 1.7).max() <= 0.6 * 0.05
    assert run.play().reason is None and "25%" in run.routine.phase.text and run.routine.share == 0.25


def test_joint_that_is_snagged_after_the_first_trial_gets_no_larger_signal(tmp_path):
    run = Run(write_robot(tmp_path, joints=STIFF, rate=400), hidden=leg_dynamics(**GEARED))
    play_until(run, "50%")
    run.encoder = lambda position: position * [1, 1, 0.1]
    assert "knee swung by only" in run.play("signal").text and run.routine.share == 0.25


@pytest.mark.parametrize("speeds", ["reported", "missing"])
def test_loop_that_oscillates_unforeseen_stops_in_the_first_trial(tmp_path, speeds):
    """The link becomes far slower than the preview takes it to be."""
    robot = write_robot(tmp_path, joints=STIFF, rate=400, top=6)
    run = Run(robot, hidden=leg_dynamics(**GEARED))
    play_until(run, "25%")
    run.live = LiveRobot(robot, leg_dynamics("torque", armature=[0.003] * 3, friction=[0.02] * 3, delay=0.011), 1e-4)
    if speeds == "missing":
        run.tachometer = lambda speed: speed * np.nan
    assert run.play().reason.code == "oscillation" and not any("50%" in phase.text for phase in run.phases)


def test_joint_that_chatters_mildly_with_its_target_at_rest_stops_it(tmp_path):
    run = Run(write_robot(tmp_path, joints=STIFF, rate=400, top=6), hidden=leg_dynamics(**GEARED))
    play_until(run, "25%")
    run.tachometer = lambda speed: np.add(speed, [0, 0, 8 * np.sin(300 * run.now)])
    assert "with its target at rest, knee" in run.play().text and run.routine.share == 0


def test_resonance_that_the_trials_pass_too_quickly_halves_the_signal(tmp_path):
    joints = str({name: {"kp": 25, "kd": 0.6, "amplitude": 0.1} for name in JOINTS})
    values = {"armature": [0.5] * 3, "friction": [0.15] * 3}
    run = Run(write_robot(tmp_path, joints=joints, rate=400, duration=60, top=8), ["hip"], leg_dynamics(**values))
    run.play("signal")
    first, share = len(run.targets), run.routine.share
    assert run.play(seconds=15).name == "signal" and run.routine.share < share
    _, target = truth.chirp(3, 60, top=8, amplitude=0.1 * share, centre=0)
    unwatched = truth.simulate(models.mjcf(models.leg()), JOINTS, target * [1, 0, 0], 25, 0.6, values)
    assert np.abs(run.positions[first:]).max() < 0.8 * np.abs(unwatched).max()


def test_joint_that_stays_wild_as_the_signal_shrinks_stops_it(tmp_path):
    run = Run(write_robot(tmp_path, joints=STIFF, rate=400), hidden=leg_dynamics(**GEARED))
    run.play("signal")
    run.tachometer = lambda speed: np.add(speed, [0, 0, 30 * np.sin(300 * run.now)])
    assert run.play(seconds=2.5).reason.code == "oscillation" and run.routine.share == 0.25


def test_stalls_of_the_computer_are_not_taken_for_a_wild_joint(tmp_path):
    hidden, unset = leg_dynamics(**GEARED), np.full(3, np.nan)
    run = Run(write_robot(tmp_path, joints=STIFF, top=6), hidden=hidden, fit=hidden)
    play_until(run, "25%")
    while run.play(seconds=0.7).name != "end":
        for _ in range(18):
            run.now += TICK
            run.live.step(run.targets[-1], unset, unset, unset)
    assert run.routine.phase.text == "finished" and run.routine.share == 1
