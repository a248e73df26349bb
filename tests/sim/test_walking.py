"""The training robot against the fit's replay, and against plain physics."""

import copy
import itertools
from dataclasses import replace
from importlib.resources import files

import mujoco
import numpy as np
import pytest

from pace.dynamics import SharedMotors, Simulation, load_dynamics
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.sim.convert import convert
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, InitialState, replay
from pace.sim.scene import make_scene
from pace.sim.walking import WalkingBatch, World
from support import truth

ROBOT = load_robot("demo")
POSTURE = ROBOT.column("posture", ROBOT.driven)
VALUES = load_dynamics(DEMO_DYNAMICS).values(ROBOT.driven) | {
    "torque_scale": np.full(12, 0.9),
    "torque_offset": np.full(12, 0.2),
}
EXPLICIT, IMPLICIT = Simulation(step=0.0025, servo_rate=400), Simulation(step=0.005)


def batch(simulation, values=VALUES, position="command", latency=0.0, robot=ROBOT, **scene):
    world = World(np.array([0.8]), np.zeros(1), np.array([latency]))
    return WalkingBatch(
        make_scene(robot, simulation, **scene), {k: v[None] for k, v in values.items()}, position, world, 0.02, 1
    )


def hung(robots, targets):
    robots.place(np.array([0]), targets[:1])
    readings = []
    for target in targets:
        readings.append(robots.position()[0])
        robots.step(target[None])
    return np.array(readings)


def replayed(simulation, targets, position="command", robot=ROBOT, values=VALUES):
    ticks = round(0.02 / simulation.tick)
    held = np.repeat(targets, ticks, axis=0)
    drive, launch = (
        CommandSequence(held, 25 + 0 * held, 0.5 + 0 * held),
        InitialState.afresh(np.array([0]), held[:1], 0 * held[:1]),
    )
    values = {name: value[None] for name, value in values.items()}
    return replay(
        build(robot, Clamped(), robot.driven, simulation), drive, values, position, launch, len(held), protected=False
    )[0, ::ticks]


def targets(amplitude):
    return POSTURE + truth.chirp(12, seconds=3, rate=50, top=5, amplitude=amplitude, centre=0)[1]


@pytest.mark.parametrize("position", ["command", "torque"])
@pytest.mark.parametrize("simulation", [EXPLICIT, IMPLICIT], ids=["explicit", "implicit"])
def test_hung_up_it_matches_the_fits_replay_through_protection_and_saturation(simulation, position):
    robots = batch(simulation, position=position, free=False)
    np.testing.assert_allclose(hung(robots, targets(1.1)), replayed(simulation, targets(1.1), position), atol=1e-7)


FURTHER = truth.further_terms(np.random.default_rng(0), 12)


@pytest.mark.parametrize("family", [each for each in FURTHER if each != "base_tilt"])
def test_hung_up_it_honours_each_further_term(family):
    values = VALUES | {name: np.broadcast_to(value, 12) for name, value in FURTHER[family].items()}
    played = targets(0.6)[-50:]
    expected = replayed(EXPLICIT, played, values=values)
    assert np.abs(expected - replayed(EXPLICIT, played)).max() > 1e-3
    np.testing.assert_allclose(hung(batch(EXPLICIT, values, free=False), played), expected, atol=1e-6)


RIGS = {
    "play": {"play": 0.02},
    "play_to_encoder": {"play_to_encoder": 0.02},
    "spring": {"compliance": 0.01},
    "spring_to_encoder": {"compliance_to_encoder": 0.01},
    "target_filter": {"target_filter": 0.03},
    "target_slew": {"target_slew": 0.3},
    "shared_motors": {},
}


def with_rig(name):
    motors = (SharedMotors(joints=ROBOT.driven[1:3]),) if name == "shared_motors" else ()
    values = VALUES | {term: np.full(12, value) for term, value in RIGS[name].items()}
    return {"values": values, "robot": replace(ROBOT, shared_motors=motors)}


@pytest.mark.parametrize("name", RIGS)
def test_hung_up_it_honours_gears_firmware_and_shared_motors(name):
    played = targets(0.6)[-50:]
    expected = replayed(EXPLICIT, played, **with_rig(name))
    assert np.abs(expected - replayed(EXPLICIT, played)).max() > 1e-3
    np.testing.assert_allclose(hung(batch(EXPLICIT, free=False, **with_rig(name)), played), expected, atol=1e-6)


@pytest.mark.parametrize("name", RIGS)
def test_with_those_it_stands_and_goes_on_from_its_saved_state(name):
    robots, resumed = (batch(IMPLICIT, **with_rig(name)) for _ in range(2))
    robots.place(np.array([0]), POSTURE[None], np.array([[0, 0, robots.scene.stance, 1, 0, 0, 0]]))
    for target in targets(0.05)[:40]:
        robots.step(target[None])
    resumed.set_state(copy.deepcopy(robots.get_state()))
    for each, target in itertools.product((robots, resumed), targets(0.05)[40:50]):
        each.step(target[None])
    assert robots.contacts()[0].all() and not robots.contacts()[1] and not robots.fallen()
    np.testing.assert_allclose(resumed.qpos, robots.qpos, atol=1e-9)


def test_converted_to_a_longer_step_it_stays_close_to_the_fit():
    exact, kp, kd = replayed(EXPLICIT, targets(0.25)), np.full(12, 25), np.full(12, 0.5)
    errors = [
        np.sqrt(np.mean((hung(batch(IMPLICIT, values, free=False), targets(0.25)) - exact) ** 2))
        for values in (convert(VALUES, "command", kp, kd, EXPLICIT, IMPLICIT), VALUES)
    ]
    assert errors[0] < 1e-3 and errors[0] < errors[1] / 3


def test_policy_latency_delays_the_targets_once():
    late = hung(batch(EXPLICIT, latency=0.02, free=False), targets(0.25))
    np.testing.assert_allclose(late, replayed(EXPLICIT, targets(0.25)[[0, *range(149)]]), atol=1e-7)


def test_bounce_earns_nothing():
    """Thrown up at 2 m/s, it gains potential energy at m·g·v, and pays it all back on the way down."""
    robots = batch(IMPLICIT)
    robots.place(np.array([0]), POSTURE[None], np.array([[0, 0, 2.0, 1, 0, 0, 0]]), np.array([[0, 0, 2.0, 0, 0, 0]]))
    lifting = []
    for _ in range(20):  # up and down again takes 0.408 s
        before = robots.potential_energy()
        robots.step(POSTURE[None])
        lifting.append((robots.potential_energy() - before)[0] / robots.period)
    assert lifting[1] == pytest.approx(15 * 9.81 * (2 - 9.81 * 0.03), rel=0.03) and lifting[-1] < -200
    assert abs(sum(lifting)) < 0.1 * sum(np.maximum(lifting, 0))


def test_it_senses_its_own_frame_its_feet_and_a_fall():
    robots, turned = batch(IMPLICIT), [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]
    robots.place(np.array([0]), POSTURE[None], np.array([[0, 0, 0.327, *turned]]), np.array([[0, 0.3, 0, 0, 0, 0.1]]))
    assert robots.planar_velocity()[0] == pytest.approx([0.3, 0, 0.1])
    for _ in range(15):
        robots.step(POSTURE[None])
    assert (robots.contacts()[0].tolist(), robots.contacts()[1], robots.fallen()) == ([[True] * 4], False, False)
    robots.place(np.array([0]), POSTURE[None], np.array([[0, 0, 0.1, np.sqrt(0.5), np.sqrt(0.5), 0, 0]]))
    assert robots.state().gravity[0] == pytest.approx([0, -1, 0]) and robots.contacts()[1] and robots.fallen()


def test_heights_that_the_critic_sees_are_those_that_mujoco_has():
    scene = make_scene(ROBOT, IMPLICIT, rough=True)
    model, ground = scene.mounted.model, scene.terrain
    points = ground.cell * (np.random.default_rng(0).integers(10, 590, (200, 2)) + np.array([1e-6, 2e-6]))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    hits = [
        5 - mujoco.mj_rayHfield(model, data, model.geom("ground").id, np.append(at, 5), np.array([0, 0, -1.0]))
        for at in points
    ]
    np.testing.assert_allclose(hits, ground.height(points), atol=1e-4)
    assert max(hits) > 0.2


def test_feet_on_bodies_that_are_fused_away_still_register(data):
    robot = load_robot(data / "robots/g1_12dof.yaml")
    posture = robot.column("posture", robot.driven)[None]
    robots = batch(IMPLICIT, {"armature": np.full(12, 0.02)}, robot=robot)
    robots.place(np.array([0]), posture, np.array([[0, 0, robots.scene.stance, 1, 0, 0, 0]]))
    for _ in range(5):
        robots.step(posture)
    assert (robots.contacts()[0].tolist(), robots.contacts()[1].tolist()) == ([[True, True]], [False])


@pytest.mark.parametrize("radius", [0.02, 0.025], ids=["the ball is lowest", "the shank is"])
def test_clearance_is_the_foots_where_a_shank_reaches_into_its_sole(tmp_path, radius):
    text = (files("pace.robot") / "bundled/demo.xml").read_text()
    shank = f'size="{radius}" fromto="0 0 0 0 0 -0.21"'
    (tmp_path / "robot.xml").write_text(text.replace('size="0.012" fromto="0 0 0 0 0 -0.15"', shank))
    robot = load_robot(tmp_path / "robot.xml")
    robots = batch(IMPLICIT, {"armature": np.full(12, 0.02)}, robot=robot)
    assert robots.scene.soles.sum(axis=1).tolist() == [2] * 4
    posture = robot.column("posture", robot.driven)[None]
    robots.place(np.array([0]), posture, np.array([[0, 0, robots.scene.stance + 0.1, 1, 0, 0, 0]]))
    robots.step(posture)
    places = robots.feet()[0]
    lifted = 0.1 - 9.81 * 0.02**2 / 2
    assert robots.scene.clearance(places)[0] == pytest.approx([lifted] * 4, abs=0.002)
    assert places[0, :, 2] == pytest.approx([lifted + max(radius, 0.023)] * 4, abs=0.002)
