"""Measures whether the intervals hold on plants as labs have them: `make bench-labs`. It takes about ten minutes.

Parts: `drawn:FIRST:COUNT`, and `widths:PATH`, which sets clean runs' intervals beside those of another release's src/.
The plants come from the tests' plain MuJoCo loop.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from figures import finish, in_parallel, report

from pace.fit import fit
from pace.record import make_recording
from pace.robot import load_robot

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import labs, rigs
from support.mistakes import wrong_values

CLEAN_SEEDS = range(9000, 9016)
OTHER_GAINS = 1.5  # as PACE's own excitation has them


def fitted(seed, kinds=(), other_gains=None):
    lab = labs.draw(seed, kinds)
    run, held = (make_recording(**each) for each in labs.record(lab, seed, other_gains=other_gains))
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "leg.xml").write_text(labs.LEG)
        return lab, fit(load_robot(Path(folder) / "leg.xml"), [run], holdout=[held], workers=1).dynamics


def ends(dynamics):
    """As `(low and high, kinds, joints)`."""
    return np.array([[dynamics.parameters[name].at(end) for name in rigs.KINDS] for end in ("low", "high")])


def drawn_case(seed):
    """Each kind comes in turn, alone for even seeds, and else with a second one."""
    first, second = (
        list(labs.KINDS)[seed // 2 % len(labs.KINDS)],
        str(np.random.default_rng(seed).choice([*labs.KINDS])),
    )
    return seed, *fitted(seed, dict.fromkeys([first, second][: 1 + seed % 2]))


def drawn(first=1000, count=168):
    statuses, wrong, covered = Counter(), 0, []
    for seed, lab, found in in_parallel(drawn_case, range(int(first), int(first) + int(count))):
        statuses[found.verdict.status] += 1
        true, (low, high) = np.array([lab.true[name] for name in rigs.KINDS]), ends(found)
        inside, off = (low <= true) & (true <= high), wrong_values(found, lab.true)
        if found.verdict.status == "good":
            wrong, covered = wrong + bool(off), [*covered, inside]
        if found.verdict.status != "good" or not inside.all():
            sizes = {kind: np.round(1.0 * size, 4).tolist() for kind, size in lab.kinds.items()}
            outcome = found.verdict.status, found.terms[3:], f"{(~inside).sum()} outside", off or ""
            print(f"seed {seed}:", sizes, *outcome, [cause.code for cause in found.verdict.causes] or "", flush=True)
    print(dict(statuses))
    report("Good fits with a value over 25 % off and outside its interval, %", 100 * wrong / statuses["good"], 1)
    report("Intervals of good fits that cover the truth, %", 100 * np.mean(covered), 92, at_most=False)


def clean_case(case):
    found = fitted(case[0], (), case[1])[1]
    is_green = found.verdict.status == "good" and not found.verdict.unseen
    return is_green, np.ptp(ends(found), axis=0).tolist()


def clean_runs():
    """Prints them as JSON, with one set of gains and with two."""
    cases = [[(seed, gains) for seed in CLEAN_SEEDS] for gains in (None, OTHER_GAINS)]
    print(json.dumps([list(in_parallel(clean_case, each)) for each in cases]))


def widths(other):
    ours, theirs = (
        json.loads(subprocess.check_output([sys.executable, __file__, "clean_runs"], env=os.environ | more))
        for more in ({}, {"PYTHONPATH": other})
    )
    before = np.array([width for _, width in theirs[0]])
    for name, runs in zip(("One set of gains", "Two sets"), ours, strict=True):
        ratios = np.array([width for _, width in runs]) / before
        report(f"{name}: clean runs that are green, of {len(runs)}", sum(green for green, _ in runs), len(runs), False)
        print(f"{name}, by term:", *(f"{kind} {np.median(ratios[:, at]):.2f}" for at, kind in enumerate(rigs.KINDS)))
        report(f"{name}: width over the other release's at one set, median", ratios, 2)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (drawn, clean_runs, widths)}
    for part in sys.argv[1:] or ["drawn"]:
        name, *arguments = part.split(":")
        parts[name](*arguments)
    finish()
