"""The excitation's steps and guards, on a simulated leg under a made-up clock."""

import numpy as np
import pytest

from pace.excite.direction import expected_motion
from pace.excite.plan import scaled, standard_run
from pace.excite.routine import Routine
from pace.excite.watch import Watch
from pace.robot import load_robot
from pace.sim.live import LiveRobot
from support import models

TICK = 0.005


class Run:
    def __init__(self, tmp_path, model=None, joints="{}", excited=None, scale=1.0):
        (tmp_path / "model.xml").write_text(model or models.mjcf(models.leg()))
        settings = "model: model.xml\nexcitation: {duration: 4, end_frequency: 3, rate: 200}"
        (tmp_path / "robot.yaml").write_text(f"{settings}\njoints: {joints}")
        self.robot = robot = scaled(load_robot(tmp_path / "robot.yaml"), scale)
        self.live, self.watch = LiveRobot(robot, None, noise=1e-4), Watch(robot, robot.driven)
        self.now, self.phases, self.targets, self.resets, self.recording = 0.0, [], [], 0, True
        self.encoder, self.watch.may_run = lambda position: position, True
        self.watch.sense(0, 0, *self.live.read())
        segments = standard_run(robot)
        self.routine = Routine(robot, excited or robot.driven, segments, self.watch, self.phases.append, self.reset)

    def reset(self):
        self.resets += 1
        self.watch.hear_controller("", "")

    def play(self, until="end", seconds=60, answers=("arm", "confirm")):
        unset, end = np.full(len(self.robot.driven), np.nan), self.now + seconds
        while self.routine.phase.name not in (until, "end") and self.now < end:
            self.now += TICK
            position, velocity = self.live.read()
            self.watch.sense(self.now, 0, self.encoder(position), velocity)
            if self.recording:
                self.watch.hear_recorder(self.now, round(self.now / TICK), "")
            for answer in answers:
                self.routine.answer(answer)
            demand = self.routine.tick(self.now)
            self.targets += [demand.target] if demand else []
            self.live.step(demand.target if demand else unset, unset, unset, unset)
        return self.routine.phase


def test_nothing_is_commanded_until_it_records_and_is_armed_and_each_joint_waits_to_be_confirmed(tmp_path):
    run = Run(tmp_path)
    run.recording = False
    assert "recorder" in run.play(seconds=3).text and not run.routine.answer("arm")
    run.recording = True
    assert run.play(seconds=3, answers=["confirm"]).question == "arm" and not run.targets
    assert run.play(seconds=10, answers=["arm"]).text.startswith("hip moved by")
    assert np.ptp(run.targets, axis=0) == pytest.approx([0.1, 0, 0])


def test_whole_run_is_smooth_up_to_the_steps_and_ends_where_it_began(tmp_path):
    run = Run(tmp_path, joints="{knee: {posture: -1.2}}", excited=["thigh", "knee"], scale=0.3)
    start = run.watch.position
    assert run.play().reason is None
    played = [
        (each.segment.signal, each.segment.gain_scale, each.segment.holdout) for each in run.phases if each.segment
    ]
    assert played == [("chirp", 1, False), ("steps", 1.5, True)]
    targets = np.array(run.targets)
    np.testing.assert_allclose(targets[[0, -1]], [start, start], atol=0.02)
    assert np.ptp(targets[:, 0]) == 0 and targets[:, 2].min() == pytest.approx(-1.2 - 0.3 * 0.25, abs=0.01)
    assert np.count_nonzero(np.abs(np.diff(targets, axis=0)).max(axis=1) > 1.5 * TICK) <= 6  # the steps


def test_arming_resets_a_damping_controller(tmp_path):
    run = Run(tmp_path)
    run.watch.hear_controller("timeout", "")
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
    run = Run(tmp_path, models.mjcf(models.leg()).replace('pos="0.0063 0.0063', 'pos="0 0'))
    run.encoder = encoder
    assert words in run.play().text and not any(phase.segment for phase in run.phases)


def test_encoder_that_freezes_stops_even_a_small_signal(tmp_path):
    run = Run(tmp_path, scale=0.3)
    run.play("signal")
    stuck, frozen_at = run.watch.position[2], run.now
    run.encoder = lambda position: np.append(position[:2], stuck)
    reason = run.play().reason
    assert (reason.code, reason.joint) == ("frozen", "knee") and run.now - frozen_at < 1.5


@pytest.mark.parametrize("scale", [0.3, 1])
def test_coarse_encoders_and_heavy_friction_are_not_taken_for_frozen(tmp_path, scale):
    run = Run(tmp_path, models.mjcf(models.leg()).replace("<joint ", '<joint frictionloss="0.7" '), scale=scale)
    run.encoder = lambda position: np.round(position / 0.003) * 0.003
    assert run.play().reason is None


@pytest.mark.parametrize(("offset", "code"), [(0.9, "tracking"), (2.9, "position"), (np.nan, "nan")])
def test_joint_that_is_not_where_it_should_be_stops_it(tmp_path, offset, code):
    run = Run(tmp_path, scale=0.3)
    run.play("signal")
    run.encoder = lambda position: np.add(position, [offset, 0, 0])
    assert run.play(seconds=0.4).reason.code == code and run.routine.tick(run.now) is None


def test_limbs_that_would_cross_on_the_way_to_the_centre_are_refused(tmp_path):
    ball = '<geom type="sphere" size="0.05" pos="0 0 -0.3" mass="0"/>'
    legs = (models.link(name, (0, y, 0), "1 0 0", 1, (0, 0, -0.3), ball) for name, y in (("a", 0.1), ("b", -0.1)))
    run = Run(tmp_path, models.mjcf("".join(legs)), "{a: {posture: -0.8}, b: {posture: 0.8}}")
    assert "would collide on the way" in run.play().text and not run.targets


@pytest.mark.parametrize(
    ("joint", "move", "seen"),
    [("FL_hip", 0.1, "to the left"), ("FR_hip", -0.1, "to the right"), ("RL_thigh", 0.1, "backward")],
)
def test_operator_is_told_which_way_the_foot_goes(joint, move, seen):
    """By the right-hand rule, with x forward and the foot below the joint."""
    assert expected_motion(load_robot("demo"), joint, move, {}).startswith(f"{joint[:2]}_foot moves {seen}")
