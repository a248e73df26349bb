"""Measures whether a fit can be trusted, each figure beside its target: `make bench-trust`. It takes about 20 minutes.

Parts: terms, restraint, coverage, real and design. `terms:20` and `restraint:20` record 20 s, and not 6.
Simulated data comes from the tests' plain MuJoCo loop.
"""

import sys
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from figures import DATA, JOINTS, finish, in_parallel, report
from scipy.signal import lfilter

from pace.actuator.terms import PAPER_TERMS, families
from pace.dynamics import load_dynamics
from pace.excite import Segment, simulate
from pace.excite.design import designed
from pace.excite.preview import preview
from pace.fit import fit
from pace.record import make_recording, read_recording
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.sim.drives import with_drives
from pace.validate import compare

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import truth
from support.cases import LEG
from support.mistakes import wrong_values

NAMES = truth.joint_names(LEG)
TRIALS = 80  # for each kind of noise
NOISE, COUNT, MEMORY = 5e-4, 2 * np.pi / 4096, 0.05  # rad, rad in one count of a 12-bit encoder, and s


def leg():
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "leg.xml").write_text(LEG)
        return load_robot(Path(folder) / "leg.xml")


def correlated(position, random):
    keep = np.exp(-1 / (400 * MEMORY))
    shocks = random.standard_normal((len(position) + 200, position.shape[1]))
    return position + NOISE * lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, axis=0)[200:]


NOISES = {
    "white": lambda position, random: position + NOISE * random.standard_normal(position.shape),
    "quantised": lambda position, random: (
        COUNT * np.round(position / COUNT + (zero := random.random(3))) - COUNT * zero
    ),
    "correlated": correlated,
}


def trial(seed, noise, more=None, kd=0.6, seconds=6):
    """The true values, and a recording of a three-joint leg."""
    random, (time, target) = np.random.default_rng(seed), truth.chirp(3, int(seconds))
    true, position = truth.random_dynamics(random, 3) | (more or {}), ("command", "torque")[seed % 2]
    moved = truth.simulate(LEG, NAMES, target, 25, kd, true, delay_position=position)
    return true, make_recording(time, target, NOISES[noise](moved, random), NAMES, kp=25, kd=kd * np.ones_like(target))


def report_verdicts(name, results):
    """None of these has held-out data, so a fit with no fault is `unvalidated`."""
    passed = [(true, each) for true, each in results if each.verdict.status != "bad"]
    report(f"{name}: fits with a cause, of {len(results)}", sum(bool(each.verdict.causes) for _, each in results), 0)
    report(
        f"{name}: fits with no fault and a wrong value, of {len(passed)}",
        sum(bool(wrong_values(each, true)) for true, each in passed),
        0,
    )


def fitted_trial(case):
    """`case` has the terms to fit, and then the arguments of `trial`."""
    true, run = trial(*case[1:])
    return true, fit(leg(), [run], servo_rate=400, terms=case[0], workers=1).dynamics


def terms(seconds=6):
    two_kds = np.where(np.arange(400 * int(seconds)) % 1200 < 600, 0.4, 0.9)[:, None]
    cases = {
        (seed, family): ("auto", seed, "white", hidden, two_kds if family == "kd_scale" else 0.6, seconds)
        for seed in range(1, 4)
        for family, hidden in truth.further_terms(np.random.default_rng(seed), 3).items()
    }
    results, found = list(in_parallel(fitted_trial, cases.values())), 0
    for (seed, family), (_, result) in zip(cases, results, strict=True):
        extras = sorted(set(families(result.terms)) - set(PAPER_TERMS))
        found += extras == [family]
        if extras != [family]:
            print(f"seed {seed}: {family} was taken for {extras}, at {result.rms['train'] / NOISE:.2f} of the noise")
    report(f"Further terms found alone, of {len(cases)}", found, len(cases), at_most=False)
    report_verdicts("further terms", results)


def restraint(seconds=6):
    for noise in NOISES:
        results = list(in_parallel(fitted_trial, [("auto", seed, noise, None, 0.6, seconds) for seed in range(20)]))
        report_verdicts(noise, results)
        plain = sum(set(each.terms) <= set(PAPER_TERMS) for _, each in results)
        report(f"{noise}: seeds of 20 in which auto adds nothing", plain, 19, at_most=False)


def coverage(*noises):
    for noise in noises or NOISES:
        covered = {name: [] for name in PAPER_TERMS}
        for true, result in in_parallel(fitted_trial, [("paper", seed, noise) for seed in range(TRIALS)]):
            for name, value in true.items():
                low, high = (np.array(result.parameters[name].at(end)) for end in ("low", "high"))
                covered[name] += np.atleast_1d((low <= value) & (value <= high)).tolist()
        share = 100 * np.concatenate(list(covered.values())).mean()
        print(f"{noise}, by term, %:", *(f"{name} {100 * np.mean(each):.1f}" for name, each in covered.items()))
        report(f"{noise}: intervals that cover the truth in {TRIALS} trials, %", share, 92, at_most=False)
        report(f"{noise}: the same", share, 98)


def half_widths(dynamics, names):
    parameters = [dynamics.parameters[name] for name in names]
    return np.concatenate([np.atleast_1d(np.subtract(each.high, each.low)) / 2 for each in parameters])


def real():
    go2 = load_robot(DATA / "go2/go2.xml")
    runs = {run: read_recording(DATA / f"go2/traj_{run}.pt") for run in (7, 8, 9)}
    fits = {run: fit(go2, [each], joints=JOINTS).dynamics for run, each in runs.items()}
    for one, other in combinations(fits, 2):
        found = compare(fits[one], fits[other])
        report(
            f"Go2 traj_{one} and traj_{other}: parameters said to drift, of {len(found.changes)}",
            len(found.drifted),
            len(found.changes) / 10,
        )
    for name in fits[7].terms:
        spread = np.std([each.parameters[name].value for each in fits.values()], axis=0, ddof=1)
        widths = np.array([half_widths(each, [name]) for each in fits.values()])
        report(
            f"Go2 {name}: half width over 1.96 deviations between runs",
            np.sqrt(np.mean(widths**2) / np.mean(spread**2)) / 1.96,
        )
    aliengo, run = load_robot(DATA / "aliengo/aliengo.xml"), read_recording(DATA / "aliengo/traj_0.pt")
    auto, paper = (fit(aliengo, [run], joints=JOINTS, terms=each) for each in ("auto", "paper"))
    report("Aliengo, auto: in-sample RMS, mrad", auto.dynamics.rms["train"] * 1e3, 3.5)
    report("Aliengo, paper: in-sample RMS, mrad", paper.dynamics.rms["train"] * 1e3)
    report("Aliengo: auto's time over paper's", auto.seconds / paper.seconds, 10)


def design():
    """The design knows only a fit of the chirp, as an operator's would."""
    run = read_recording(DATA / "anymal/noisy.npz")
    anymal = with_drives(load_robot(DATA / "anymal/anymal_c.xml"), run.joints, 85, 0.6, 89)
    heavy = fit(anymal, [run], terms="paper", servo_rate=400).dynamics
    for name, robot, hidden in (
        ("Bundled robot", load_robot("demo"), load_dynamics(DEMO_DYNAMICS)),
        ("ANYmal", anymal, heavy),
    ):
        robot = replace(
            robot, excitation=robot.excitation.model_copy(update={"start_frequency": 0.1, "sweep": "linear"})
        )
        chirp, low, high = [Segment("chirp", frequency=10)], 0.05, 10.0
        for _ in range(9):
            scale = np.sqrt(low * high)
            low, high = (low, scale) if preview(robot, hidden.joints, chirp, scale, hidden).problems else (scale, high)
        first = fit(robot, [simulate(robot, chirp, hidden, noise=NOISE, scale=low)], terms="paper").dynamics
        signal = designed(robot, hidden.joints, [Segment("designed")], first)
        second = fit(robot, [simulate(robot, signal, hidden, noise=NOISE)], terms="paper").dynamics
        report(f"{name}: the chirp's largest safe scale", low)
        report(
            f"{name}: limits that the design passes", len(preview(robot, hidden.joints, signal, 1, hidden).problems), 0
        )
        for term in (*PAPER_TERMS, None):
            ratio = np.divide(*(half_widths(each, [term] if term else PAPER_TERMS) for each in (first, second)))
            report(
                f"{name}: times narrower, {term or 'all'}", np.exp(np.log(ratio).mean()), None if term else 1.5, False
            )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (terms, restraint, coverage, real, design)}
    for part in sys.argv[1:] or parts:
        name, *arguments = part.split(":")
        parts[name](*arguments)
    finish()
