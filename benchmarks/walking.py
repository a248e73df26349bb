"""Trains policies and scores them, each figure beside its target: `make bench-walk`. It takes about an hour.

Parts: a robot of ROBOTS, with its seed as in solo12:1; adapt, agile, serial, and rate or rate:OTHER_PACE.
A training that --out already holds is resumed, and not repeated.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from figures import DATA, JOINTS, finish, report
from threadpoolctl import threadpool_limits

from pace.dynamics import Dynamics, load_dynamics
from pace.evaluate import play
from pace.fit import fit
from pace.policy import load_policy
from pace.policy.interface import plain_interface
from pace.record import read_recording
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.drivers.simulated.sensor_model import draw_sensors
from pace.sim.scene import make_scene
from pace.sim.terrain.tiles import KINDS
from pace.task.command_limits import find_command_limits
from pace.task.config import resolve_config
from pace.task.presets import PRESETS
from pace.task.scales import scales_for
from pace.train import train
from pace.train.learner import Learner

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.bench import Bench

AT_SPEED = 0.7  # m/s
# The minutes that each may take, and its error in m/s and rad/s.
ROBOTS = {
    "bundled": (4, 0.12),
    "go2": (4, 0.12),
    "go2_no_linear_velocity": (4, 0.12),
    "anymal_c": (4, 0.12),
    "solo12": (4, 0.12),
    "g1_12dof": (12, 0.15),
    "g1_29dof": (None, 0.15),
}
WEAR = {"worn": (2, 0.005), "badly_worn": (4, 0.02)}  # times the friction, and s of delay


def trained(name, robot, fits, minutes, **settings):
    train(robot, fits, options.out / name, minutes=minutes, workers=options.workers, **settings)
    return load_policy(options.out / name)


def score_walking(name, policy, minutes, error):
    scores = play(policy, episodes=200, seconds=20).scores
    report(f"{name}: minutes", policy.metadata.training["seconds"] / 60, minutes)
    report(f"{name}: million samples", policy.metadata.training["samples"] / 1e6)
    report(f"{name}: velocity error, m/s", scores["velocity_error"], error)
    report(f"{name}: yaw error, rad/s", scores["yaw_error"], error)
    report(f"{name}: falls, %", 100 * scores["falls"], 1)
    played = play(policy, command=(AT_SPEED, 0, 0))
    for what, values, least, most in (
        ("time down", played.gait.duty, 0.35, 0.7),
        ("steps, Hz", played.gait.frequency, 1.5 if len(played.gait.duty) > 2 else 1, 3.5),
        ("clearance, m", played.gait.clearance, 0.02, None),
    ):
        report(f"{name}: least {what}", min(values), least, at_most=False)
        report(f"{name}: most {what}", max(values), most)
    report(f"{name}: cost of transport", played.scores["cost_of_transport"] or np.nan)
    for ground in KINDS[1:] if options.minutes else ():
        runs = [
            play(policy, command=(0.5, 0, 0), episodes=16, seconds=10, ground=ground, level=at) for at in range(1, 7)
        ]
        print(f"{name}: crossed {ground} at levels 1 to 6, %:", *(f"{100 * run.scores['crossed']:.0f}" for run in runs))


def robot_and_fit(name, out):
    if name == "bundled":
        return load_robot("demo"), load_dynamics(DEMO_DYNAMICS)
    if name.startswith("go2"):
        if not (fitted := out / "go2.json").exists():
            runs = [read_recording(DATA / f"go2/traj_{run}.pt") for run in (7, 9)]
            fit(load_robot(DATA / "robots/go2.urdf"), runs[:1], holdout=runs[1:], joints=JOINTS).dynamics.save(fitted)
        return load_robot(DATA / "robots/go2.urdf"), load_dynamics(fitted)
    stated = DATA / f"robots/{name}.yaml"
    return load_robot(stated if stated.exists() else stated.with_suffix(".urdf")), load_dynamics(
        stated.with_suffix(".json")
    )


def walk(name, *seeds):
    robot, fitted = robot_and_fit(name, options.out)
    settings = {"linear_velocity": "no_linear_velocity" not in name, "joints": ["legs"]}
    for seed in map(int, seeds or range(3)):
        policy = trained(f"{name}_{seed}", robot, [fitted], options.minutes, seed=seed, **settings)
        score_walking(f"{name}, seed {seed}", policy, *ROBOTS[name])


def adapt(*seeds):
    """The bundled robot's friction is multiplied, and its delay grows."""
    robot, new = robot_and_fit("bundled", options.out)
    olds = {seed: trained(f"bundled_{seed}", robot, [new], options.minutes, seed=int(seed)) for seed in seeds or "012"}
    for (seed, old), (name, (factor, seconds)) in product(olds.items(), WEAR.items()):
        stored = new.model_dump()
        friction, delay = (stored["parameters"][each] for each in ("friction", "delay"))
        friction["value"], delay["value"] = [factor * each for each in friction["value"]], delay["value"] + seconds
        worn = Dynamics(**stored)
        before = play(old, worn, episodes=200, seconds=20).scores
        for key in ("velocity_error", "yaw_error", "falls"):
            report(f"{name}, seed {seed}, before: {key}", before[key])
        score_walking(f"{name}, seed {seed}", trained(f"{name}_{seed}", robot, [worn], None, start_from=old), 0.5, 0.12)


def agile():
    """The bundled policy, or with --minutes a new one."""
    robot, fitted = robot_and_fit("bundled", options.out)
    policy = (
        trained("agile", robot, [fitted], options.minutes, preset="agile") if options.minutes else load_policy("agile")
    )
    scores = play(policy, command=(2.5, 0, 0), episodes=100).scores
    report("Agile, at 2.5 m/s: reached", scores["velocity"][0], 2.25, at_most=False)
    report("Agile, at 2.5 m/s: falls, %", 100 * scores["falls"], 0)
    scores = play(policy, episodes=200).scores
    report("Agile, at random commands: velocity error, m/s", scores["velocity_error"])
    report("Agile, at random commands: falls, %", 100 * scores["falls"])
    limits = find_command_limits(policy, robot)
    benches = (Bench("gains", draw_sensors(seed), seed, policy=policy, limits=limits) for seed in range(24))
    passes = [not (bench.play(10, to_the_ends=True)[0].refusal or bench.deployment.fault) for bench in benches]
    report("Agile: of 24 runs of sil's steps, with drawn sensors, these pass", sum(passes), 24, at_most=False)
    for height, target in ((0.08, None), (0.12, 90), (0.15, None), (0.18, None)):
        scores = play(policy, step_height=height, episodes=100).scores
        report(f"Agile, on steps of {height} m: crossed, %", 100 * scores["crossed"], target, at_most=False)
        report(f"Agile, on steps of {height} m: falls, %", 100 * scores["falls"])


def rate(other=None):
    """Whole trainings of the bundled robot, in turn with those of another release's `pace` command, if one is given."""
    rates = {Path(sys.executable).with_name("pace"): []} | ({Path(other): []} if other else {})
    for pace in list(rates) * 3:
        with tempfile.TemporaryDirectory() as out:
            flags = ["--robot", "demo", "--dynamics", DEMO_DYNAMICS, "--iterations", "40", "--out", out]
            subprocess.run([pace, "train", *flags], check=True, capture_output=True)
            done = load_policy(out).metadata.training
        rates[pace].append(done["samples"] / done["seconds"] / 1e3)
    ours, *theirs = rates.values()
    report("Whole training: thousand samples a second", ours)
    for each in theirs:
        report("The other release: thousand samples a second", each)
        report("Whole training: rate over the other release's", np.divide(ours, each), 1.5, at_most=False)


def serial():
    """The time for each sample that no further core can take over, in a rollout of 4,096 robots.

    By Amdahl's law, that is twice the time on two cores, less the time on one. The machine must be idle.
    """
    setup = resolve_config(load_robot("demo"), [load_dynamics(DEMO_DYNAMICS)], (None, None, None), "none", False, False)
    for groups in (1, PRESETS["paper"].groups):
        preset = replace(PRESETS["laptop"], environments=4096, groups=groups, steps=4, flat_iterations=0)
        scales, interface = (
            scales_for(make_scene(setup.robot, setup.simulation), preset),
            plain_interface(setup.robot.driven),
        )
        learners, times = [Learner(setup, preset, scales, interface, True, 0, threads) for threads in (1, 2)], []
        with threadpool_limits(1):
            for learner in learners * 12:
                started = time.perf_counter()
                learner._collect({"tracking": 1})
                times.append(1e6 * (time.perf_counter() - started) / (preset.environments * preset.steps))
        one, two = np.reshape(times, (-1, 2)).T
        report(f"In {groups} groups: µs a sample on one core", one)
        report(f"In {groups} groups: of those, serial", 2 * two - one, 2.35 if groups > 1 else None)


if __name__ == "__main__":
    parts = {name: partial(walk, name) for name in ROBOTS} | {
        "adapt": adapt,
        "agile": agile,
        "rate": rate,
        "serial": serial,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--minutes", type=float, help="of each training; by default, until it is fit to deploy")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=Path("out/walking"))
    options = parser.parse_args()
    for part in options.parts or parts:
        name, *arguments = part.split(":")
        parts[name](*arguments)
    finish()
