import numpy as np
import pytest

from pace.dynamics import Simulation
from pace.robot import load_robot
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, InitialState, replay
from support import models, truth

EXACT = Simulation(step=0.0025, servo_rate=400)


def play(tmp_path, xml, target, kp, kd, rows, position="command", simulation=EXACT, workers=1):
    (tmp_path / "m.xml").write_text(xml)
    robot = load_robot(tmp_path / "m.xml")
    count, shape = len(rows), target.shape
    values = {name: np.array([np.broadcast_to(row[name], shape[1]) for row in rows], float) for name in rows[0]}
    initial = InitialState.afresh(np.zeros(count, int), np.tile(target[0], (count, 1)), np.zeros((count, shape[1])))
    commands = CommandSequence(target, np.broadcast_to(kp, shape), np.broadcast_to(kd, shape))
    return replay(
        build(robot, Clamped(), robot.driven, simulation), commands, values, position, initial, len(target), workers
    )


@pytest.mark.parametrize("position", ["command", "torque"])
@pytest.mark.parametrize("seed", range(3))
def test_replay_is_plain_mujoco_with_every_term_saturation_and_changing_gains(tmp_path, seed, position):
    random, xml = np.random.default_rng(seed), models.biped(limit=5)
    dynamics = truth.random_dynamics(random, 6) | {"com_y": random.uniform(-0.01, 0.01, 6)}
    for family in truth.further_terms(random, 6).values():
        dynamics |= family
    time, target = truth.chirp(6, seconds=2)
    kp = np.where(time < 1, 20.0, 35.0)[:, None]
    expected = truth.simulate(xml, truth.joint_names(xml), target, kp, 0.6, dynamics, delay_position=position)
    np.testing.assert_allclose(play(tmp_path, xml, target, kp, 0.6, [dynamics], position)[0], expected, atol=1e-7)


def test_fast_servo_at_a_long_step_matches_a_fine_simulation(tmp_path):
    xml, dynamics = models.mjcf(models.leg()), {"armature": 0.01, "damping": 0.1, "friction": 0.1}
    fine = truth.chirp(3, seconds=3, rate=10_000, top=3)[1]
    expected = truth.simulate(xml, truth.joint_names(xml), fine, 40, 2, dynamics, step=1e-4)[::50]
    found = play(tmp_path, xml, fine[::50], 40.0, 2.0, [dynamics], simulation=Simulation(step=0.005))[0]
    assert np.sqrt(np.mean((found - expected) ** 2)) < 1e-3


def test_fast_servo_holds_a_nearly_weightless_joint_without_chatter(tmp_path):
    xml = models.mjcf(models.link("finger", (0, 0, 0), "0 0 1", 0.002, (0.02, 0, 0)))
    target = np.where(np.arange(200) < 5, 0.0, 0.2)[:, None]
    found = play(tmp_path, xml, target, 50.0, 0.5, [{"armature": 0}], simulation=Simulation(step=0.005))[0]
    assert found.max() < 0.3 and np.abs(found[100:] - 0.2).max() < 1e-6


def test_diverging_limb_disturbs_neither_its_neighbour_nor_other_rows(tmp_path):
    xml, target = models.biped(limit=1e6), truth.chirp(6, seconds=2)[1]
    sound = {"armature": np.full(6, 0.05), "damping": 0.3}
    unsound = sound | {"armature": np.array([0, 0, 0, 0.05, 0.05, 0.05])}
    readings = play(tmp_path, xml, target, 25.0, 12.0, [sound, unsound])
    assert np.abs(np.diff(readings[1, :, :3], axis=0)).max() > 0.5
    np.testing.assert_allclose(readings[1, :, 3:], readings[0, :, 3:], atol=1e-4)
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize("workers", [2, 3, 9])
def test_readings_are_identical_at_any_worker_count(tmp_path, workers):
    random, xml, target = np.random.default_rng(0), models.mjcf(models.leg()), truth.chirp(3, seconds=0.5)[1]
    rows = [truth.random_dynamics(random, 3) for _ in range(50)]
    assert np.array_equal(*(play(tmp_path, xml, target, 25.0, 0.6, rows, workers=count) for count in (1, workers)))
