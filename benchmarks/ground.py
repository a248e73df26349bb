"""Measures the fit on the ground, each figure beside its target: `make bench-ground`.

Parts: shared, robots, together, mistakes and time. `robots:440-479` chooses the seeds, and `robots:483-519-4` every
fourth. The method was developed on seeds below 440. All data is simulated in plain MuJoCo.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import DATA, finish, report

from pace.actuator.terms.load import LOAD_TERMS
from pace.errors import InputError
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from pace.validate import compare

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import walks
from support.mistakes import wrong_values

FOLDER = tempfile.TemporaryDirectory()
ENDS = ("value", "low", "high")
FAR = 0.25  # of a joint's value
FAR_DELAY, FAR_LOAD = 0.0015, 0.5  # s and kg


def fitted(kind, *logs, **arguments):
    """The dynamics, and the seconds of CPU that they took."""
    robot, recordings = load_robot(DATA / kind.urdf), []
    for log in logs:
        np.savez(path := Path(FOLDER.name) / f"run_{len(recordings)}.npz", **log)
        recordings.append(read_recording(path))
    started = time.process_time()
    return fit(robot, recordings, workers=1, **arguments).dynamics, time.process_time() - started


def against(dynamics, names, truth):
    """Each value less the truth, and whether its interval covers that."""
    value, low, high = (np.array([dynamics.parameters[name].at(end) for name in names]) for end in ENDS)
    return value - truth, (low <= truth) & (truth <= high)


def shared(_):
    truth = json.loads((DATA / "ground/truth.json").read_text())
    joints, found = np.array([truth[kind] for kind in walks.KINDS]), {}
    for name, median, worst, delay in (
        ("walk", 2, 15, 0.5),
        ("walk_loaded", 4, 25, None),
        ("walk_50hz", None, None, 1.5),
        ("walk_weak_drives", 8, None, None),
    ):
        found[name] = dynamics = fitted(walks.Go2, np.load(DATA / f"ground/{name}.npz"))[0]
        error, inside = against(dynamics, walks.KINDS, joints)
        report(f"{name}: median error, %", 100 * np.abs(error / joints), median)
        report(f"{name}: worst error, %", 100 * np.abs(error / joints).max(), worst)
        report(f"{name}: values outside their intervals", (~inside).sum(), 0)
        report(f"{name}: error of the delay, ms", 1e3 * abs(against(dynamics, ["delay"], truth["delay"])[0]), delay)
        report(f"{name}: error of the load, kg", abs(against(dynamics, ["base_mass"], 3 * ("loaded" in name))[0]), 0.3)
    place = against(found["walk_loaded"], LOAD_TERMS[1:], [0.08, 0.02, 0.1])[0]
    report("walk_loaded: error of the load's place, cm", 100 * np.linalg.norm(place), 3)
    report("walk_weak_drives: error of the strength", abs(against(found["walk_weak_drives"], ["torque_scale"], 0.8)[0]))
    stated = fitted(walks.Go2, np.load(DATA / "ground/walk.npz"), servo_rate=1000)[0]
    report("walk, at its servo rate: error of the delay, ms", 1e3 * abs(against(stated, ["delay"], 0.006)[0]), 0.5)


def robots(seeds):
    """Every fourth is a G1, and the log's rate goes round 500, 200 and 50 Hz."""
    first, last, *step = map(int, (seeds or "440-479").split("-"))
    errors, covered, wrong, statuses = {}, {"joints": [], "delay": [], "load": []}, [], []
    for seed in range(first, last + 1, *step):
        kind, rate = walks.G1 if seed % 4 == 3 else walks.Go2, (500, 200, 50)[seed % 3]
        policy = kind(DATA)
        truth = walks.unkind(policy, np.random.default_rng(seed))
        log, _ = walks.walk(DATA, policy, truth, seed, rate=rate)
        name = f"{seed}: {kind.__name__}, {log['time'][-1]:.0f} s at {rate} Hz"
        try:
            dynamics, seconds = fitted(kind, log)
        except InputError as error:
            print(f"{name}: refused: {error}", flush=True)
            statuses.append("refused")
            continue
        statuses.append(dynamics.verdict.status)
        codes = sorted({notice.code for notice in dynamics.warnings if not notice.informs})
        if "armature" not in dynamics.terms:
            print(f"{name}: {statuses[-1]}, {codes}", flush=True)
            continue
        parts = {
            "joints": (walks.KINDS, truth.joints, FAR * truth.joints),
            "delay": (["delay"], truth.delay, FAR_DELAY),
            "load": (["base_mass"], truth.load, FAR_LOAD),
        }
        is_wrong = False
        for part, (names, true, far) in parts.items():
            error, inside = against(dynamics, names, true)
            covered[part].extend(inside.ravel())
            is_wrong |= bool((~inside & (np.abs(error) > far)).any())
            error = 100 * error / true if part == "joints" else 1e3 * error if part == "delay" else error
            errors.setdefault((kind.__name__, rate, part), []).append(np.median(np.abs(error)))
        wrong += [is_wrong] * (statuses[-1] == "good")
        joints, delay, load = (errors[kind.__name__, rate, part][-1] for part in parts)
        print(
            f"{name}: {statuses[-1]}{', WRONG' * is_wrong}; {joints:.1f} %, {delay:.2f} ms and {load:.2f} kg off, "
            f"in {seconds:.0f} s; strength {truth.strength:.2f}, {codes}",
            flush=True,
        )
    for (name, rate, part), own in sorted(errors.items()):
        unit = {"joints": "%", "delay": "ms", "load": "kg"}[part]
        report(f"{len(own)} {name}s at {rate} Hz: median error of the {part}, {unit}", own)
    for part, inside in covered.items():
        report(f"intervals that cover the truth: {part}, %", 100 * np.mean(inside), 90, at_most=False)
    report(f"good fits, of {len(statuses)}", statuses.count("good"))
    report("good fits with a value far off and outside its interval, %", 100 * np.mean(wrong), 1)


def together(_):
    """Weak drives and heavy links hang alike. A walk beside the chirp tells which it is."""
    policy = walks.Go2(DATA)
    joints = walks.worn(policy, np.random.default_rng(100))
    for name, truth, weighed in (
        ("weak drives", walks.Truth(joints, strength=0.85), False),
        ("heavy links", walks.Truth(joints, link_scale=1.18), False),
        ("weak drives and a load, weighed", walks.Truth(joints, strength=0.85, load=2.0), True),
        ("heavy links and a load, weighed", walks.Truth(joints, link_scale=1.18, load=2.0), True),
    ):
        chirp = walks.walk(DATA, policy, truth, seconds=8, targets=walks.chirp(policy, 8), hung=True)[0]
        walk, mass = walks.walk(DATA, walks.Go2(DATA), truth, seconds=15)
        dynamics = fitted(walks.Go2, chirp, walk, mass=mass if weighed else None)[0]
        strength = np.median(dynamics.values(dynamics.joints).get("torque_scale", 1))
        report(f"{name}: error of the drives' strength", abs(strength - truth.strength), 0.03)
        report(f"{name}: error of the load, kg", abs(against(dynamics, ["base_mass"], truth.load)[0]), 0.3)
        report(f"{name}: median error, %", 100 * np.abs(against(dynamics, walks.KINDS, joints)[0] / joints), 4)
        doubted = dynamics.verdict.status != "good" or "ambiguous" in [notice.code for notice in dynamics.warnings]
        report(f"{name}: bad or ambiguous", doubted, 0)


def mistakes(_):
    """No cause is sought in a walk, but none of these may give a good fit with wrong values."""
    truth = json.loads((DATA / "ground/truth.json").read_text())
    log = {
        key: value[:3000] if len(value) > 3000 else value
        for key, value in np.load(DATA / "ground/walk_loaded.npz").items()
    }

    def joints(edit):
        return {key: edit(log[key]) for key in ("target", "position", "velocity")}

    for name, changed in {
        "a hip reversed": joints(lambda signal: signal * np.r_[-1, np.ones(11)]),
        "left and right exchanged": joints(lambda signal: signal[:, np.r_[3:6, 0:3, 9:12, 6:9]]),
        "front and rear exchanged": joints(lambda signal: signal[:, np.r_[6:12, 0:6]]),
        "a thigh's zero off by 0.3 rad": {key: log[key] + 0.3 * np.eye(12)[1] for key in ("target", "position")},
        "kp stated 1.5 times too high": {"kp": 1.5 * log["kp"]},
        "kd stated twice too high": {"kd": 2 * log["kd"]},
        "the gyro in deg/s": {"imu_gyro": np.degrees(log["imu_gyro"])},
        "the IMU turned round": {key: log[key] * [-1, -1, 1] for key in ("imu_gyro", "imu_accel")},
        "the targets logged 20 ms late": {"target": np.roll(log["target"], 4, axis=0)},
    }.items():
        try:
            dynamics = fitted(walks.Go2, log | changed)[0]
        except InputError as error:
            print(f"{name}: refused: {error}")
            continue
        wrong = dynamics.verdict.status == "good" and wrong_values(dynamics, {k: np.array(v) for k, v in truth.items()})
        report(f"{name}: {dynamics.verdict.status}; wrong values that pass", len(wrong or ()), 0)


def timing(_):
    """Against a chirp of the same robot, length and rate, with the same encoders."""
    for kind in (walks.Go2, walks.G1):
        policy = kind(DATA)
        truth = replace(walks.unkind(policy, np.random.default_rng(100)), strength=1.0, load=0.0)
        walked, walk = fitted(kind, walks.walk(DATA, policy, truth, rate=500)[0])
        hung, chirp = fitted(
            kind, walks.walk(DATA, policy, truth, rate=500, targets=walks.chirp(policy, 30), hung=True)[0]
        )
        report(f"{kind.__name__}: 30 s of walking in {walk:.1f} s of CPU, over a chirp's {chirp:.1f}", walk / chirp, 3)
        report(f"{kind.__name__}: values that compare names between the two", len(compare(hung, walked).drifted), 0)


PARTS = {"shared": shared, "robots": robots, "together": together, "mistakes": mistakes, "time": timing}

if __name__ == "__main__":
    for argument in sys.argv[1:] or PARTS:
        part, _, which = argument.partition(":")
        PARTS[part](which)
    finish()
