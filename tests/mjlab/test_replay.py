"""Exported actuators in the real mjlab, against the real Go2 and against PACE's own replay."""

import json

import numpy as np
import pytest

from pace.core.signals import chirp
from pace.dynamics import Dynamics, load_dynamics
from pace.export import export
from pace.record import ReadOptions, read_recording
from pace.robot import load_robot
from pace.robot.centre import centre
from pace.sim.drives import with_drives
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, play
from support import models, truth
from support.cases import GO2_JOINTS

JOINTS, KP, KD, RESET_AT = ["hip", "thigh", "knee"], 25.0, 0.6, 310
TARGET = truth.chirp(3, seconds=3, rate=200)[1]
EXPLICIT, FAST = {"step": 0.005, "servo_rate": 200}, {"step": 0.005, "integrator": "midpoint"}
RANDOM = np.random.default_rng(0)
PLAIN, FURTHER = truth.random_dynamics(RANDOM, 3), truth.further_terms(RANDOM, 3)
PAPER = {"bias": {"bias": PLAIN["bias"]}, "delay": {"delay": 0.0073}}
PLAIN = {name: PLAIN[name] for name in ("armature", "damping", "friction")}
TERMS = {name: FURTHER[name] for name in FURTHER if name not in ("backlash", "base_tilt", "drag", "torque_lag")}
TERMS |= PAPER | {"target_filter": {"target_filter": [0.025, 0.01, 0]}, "target_slew": {"target_slew": [0.3, 0, 0.2]}}
ALL = {name: value for term in TERMS.values() for name, value in term.items()}
# The terms, the delay's position and the fit's simulation.
CASES = {name: (term, "command", EXPLICIT) for name, term in TERMS.items()} | {
    "short_delay": ({"delay": 0.0015}, "command", EXPLICIT),
    "torque_delay": ({"delay": 0.0073}, "torque", EXPLICIT),
    "all": (ALL, "command", EXPLICIT),
    "all_with_torque_delay": (ALL, "torque", EXPLICIT),
}
LOSSY = {
    "fast_drive": (PAPER["delay"], "command", FAST),
    "fast_drive_with_torque_delay": (PAPER["delay"], "torque", FAST),
    "backlash": (ALL | FURTHER["backlash"], "command", FAST),
    "drag_and_lag": (ALL | FURTHER["drag"] | FURTHER["torque_lag"], "command", EXPLICIT),
}


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


def replay(in_mjlab, folder, **job):
    (folder / "job.json").write_text(json.dumps(job, default=lambda each: getattr(each, "tolist", each.__str__)()))
    return in_mjlab("replay.py", folder, "job.json", "readings.npz")


def readings(ran, folder):
    assert ran.returncode == 0, ran.stderr
    return dict(np.load(folder / "readings.npz"))


def test_go2_is_within_2_4_mrad_of_the_real_run_that_was_held_out(in_mjlab, go2_fits, data, tmp_path):
    """With only ACTUATORS, ENCODER_BIAS and SIM_DT, in one open-loop run from the first reading."""
    model, modules = data / "go2/go2.xml", {f"traj_{run}": tmp_path / f"go2_{run}.py" for run in go2_fits}
    for fit, module in zip(go2_fits.values(), modules.values(), strict=True):
        assert export(load_dynamics(fit), load_robot(model), "mjlab", module).step == 0.005
    real = read_recording(data / "go2/traj_9.pt", ReadOptions(joints=GO2_JOINTS))
    job = {"joints": GO2_JOINTS, "start": real.position[0], "target": real.target, "reset_at": len(real.target)}
    ran = replay(in_mjlab, tmp_path, model=model, modules=modules, integrator="euler", events=False, **job)
    errors = {name: rms(each[0] - real.position) for name, each in readings(ran, tmp_path).items()}
    print("mrad from the real traj_9:", {name: round(1e3 * each, 3) for name, each in errors.items()})
    assert max(errors.values()) <= 2.4e-3


@pytest.fixture(scope="module")
def leg_model(tmp_path_factory):
    """Its drives are weak enough to saturate, and its last link has a foot whose shape gives its mass."""
    foot = '<body pos="0 0 -0.2" euler="0.5 0.4 0"><geom type="box" size="0.03 0.02 0.01" mass="0.1"/></body>'
    path = tmp_path_factory.mktemp("leg") / "model.xml"
    path.write_text(models.mjcf(models.leg(limit=6.0).replace("</body>", f"{foot}</body>", 1)))
    return path


def dynamics(terms, position="command", simulation=EXPLICIT):
    values = PLAIN | terms
    parameters = {name: {"value": np.asarray(value).tolist()} for name, value in values.items()}
    return Dynamics(
        joints=JOINTS, terms=list(values), parameters=parameters, delay_position=position, simulation=simulation
    )


def in_pace(model, fit, target=TARGET):
    mounted = build(load_robot(model), Clamped(), JOINTS, fit.simulation)
    commands = CommandSequence(target, np.full_like(target, KP), np.full_like(target, KD))
    return play(mounted, [commands], [fit.values(JOINTS)], fit.delay_position)[0, 0]


def replay_legs(in_mjlab, model, folder, cases, target=TARGET, **settings):
    """The program's result, and what each export says of itself."""
    modules, robot = {name: folder / f"{name}.py" for name in cases}, load_robot(model)
    said = {name: export(dynamics(*cases[name]), robot, "mjlab", modules[name], kp=KP, kd=KD) for name in cases}
    job = {"joints": JOINTS, "start": target[0], "target": target, "reset_at": RESET_AT}
    return replay(in_mjlab, folder, model=model, modules=modules, **job | settings), said


@pytest.fixture(scope="module", params=["euler", "implicitfast"])
def legs(request, in_mjlab, leg_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("legs")
    ran, said = replay_legs(in_mjlab, leg_model, folder, CASES, integrator=request.param, events=True)
    return readings(ran, folder), said


@pytest.mark.parametrize("name", CASES)
def test_term_moves_the_leg_as_in_pace_and_a_reset_touches_only_its_own_environment(legs, leg_model, name):
    (through, restarted), said = legs[0][name], legs[1][name]
    expected, without = (in_pace(leg_model, each) for each in (dynamics(*CASES[name]), dynamics({})))
    error, effect = rms(through - expected), rms(without - expected)
    print(f"{name}: {1e3 * error:.4f} mrad from PACE's replay; it moves the leg by {1e3 * effect:.1f}")
    assert (said.lost, said.rms) == ([], pytest.approx(0, abs=1e-9)) and error < 1e-5 < effect / 20
    assert rms(restarted[RESET_AT:] - through[:-RESET_AT]) < 1e-5


def test_friction_that_changes_stays_constant_without_the_events_and_says_so(in_mjlab, leg_model, tmp_path):
    cases = {name: CASES[name] for name in ("stribeck", "bias")}
    ran, _ = replay_legs(in_mjlab, leg_model, tmp_path, cases, integrator="euler", events=False)
    found = readings(ran, tmp_path)
    assert "add EVENTS" in ran.stderr and rms(found["stribeck"][0] - in_pace(leg_model, dynamics({}))) < 1e-5
    assert rms(found["bias"][0] - in_pace(leg_model, dynamics(TERMS["bias"]))) < 1e-5


def test_error_that_an_export_states_is_the_one_that_mjlab_shows_on_that_chirp(in_mjlab, leg_model, tmp_path):
    robot = with_drives(load_robot(leg_model), JOINTS, KP, KD, None)
    wave = chirp(np.arange(1200) / 200, 6.0, robot.excitation.start_frequency, robot.excitation.end_frequency)
    target = centre(robot, JOINTS) + robot.column("amplitude", JOINTS) * wave[:, None]
    ran, said = replay_legs(in_mjlab, leg_model, tmp_path, LOSSY, target, integrator="euler", events=True)
    for name, (found, _) in readings(ran, tmp_path).items():
        error = rms(found - in_pace(leg_model, dynamics(*LOSSY[name]), target))
        print(f"{name}: {1e3 * error:.3f} mrad in mjlab, and {1e3 * said[name].rms:.3f} stated")
        assert error == pytest.approx(said[name].rms, rel=0.02)


def test_another_step_than_the_exports_is_refused(in_mjlab, leg_model, tmp_path):
    cases = {"delay": CASES["delay"]}
    ran, _ = replay_legs(in_mjlab, leg_model, tmp_path, cases, integrator="euler", events=True, step=0.002)
    assert ran.returncode and "give SIM_DT to MujocoCfg" in ran.stderr
