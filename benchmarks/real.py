"""Fits every real recording that has a model, with a peer on the same data: `make bench-real`. It takes ten minutes.

Parts: the sets' names, `agreement`, and `bam:CLONE`, which needs a clone of Rhoban/bam.
"""

import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import bam_peer
import numpy as np
import sysid_peer
from figures import DATA, JOINTS, finish, in_parallel, report

from pace.fit import fit
from pace.fit.residuals import breakdown
from pace.record import read_recording
from pace.robot import load_robot

REAL = DATA / "real"
ARM = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]


def at_gains(*names):
    return [REAL / f"go2_gains/{name}.npz" for name in names]


def xl330(*gains):
    return [path for kp in gains for path in sorted(REAL.glob(f"xl330/kp{kp}_*.json"))]


def pupper(motor, target):
    fitted = [REAL / f"pupper/{motor}_{gains}.npz" for gains in ("p2.5_d0.25", "p7.5_d0.25", "p5_d0.5")]
    return REAL / "pupper/pupper.xml", fitted, [REAL / f"pupper/{motor}_p5_d0.25.npz"], {}, target


# The model, the fitted and the held-out files, the fit's arguments, and the target in mrad.
SETS = {
    "go2": (DATA / "go2/go2.xml", [DATA / "go2/traj_7.pt"], [DATA / "go2/traj_9.pt"], {"joints": JOINTS}, 2.0),
    "go2_gains": (
        DATA / "robots/go2.urdf",
        at_gains("p25_d0.5_3_2hz", "p25_d5_9hz"),
        at_gains("p25_d2_9hz", "p60_d5_7hz"),
        {},
        4.7,
    ),
    "aliengo": (DATA / "aliengo/aliengo.xml", [DATA / "aliengo/traj_0.pt"], [], {"joints": JOINTS}, None),
    "pupper_m0": pupper("m0", 10),
    "pupper_m1": pupper("m1", 4),
    "pupper_m2": pupper("m2", 11),
    "xl330": (
        REAL / "xl330/pendulum.xml",
        xl330(100, 400),
        xl330(200, 800),
        {"joints": ["servo"], "gain_units": "firmware"},
        45,
    ),
    "so101": (
        REAL / "so101/so101.urdf",
        [REAL / "so101/chirp_sweep"],
        [REAL / "so101/multisine"],
        {"joints": ARM, "kp": 16, "gain_units": "firmware"},
        7,
    ),
}


def fit_set(name):
    model, fitted, held, arguments, target = SETS[name]
    fitted, held = ([read_recording(path) for path in paths] for paths in (fitted, held))
    result = fit(load_robot(model), fitted, holdout=held, **arguments)
    found, part = result.dynamics, "holdout" if held else "train"
    lags = [f"{term} {np.mean(each.value) * 1e3:.1f} ms" for term, each in found.parameters.items() if each.unit == "s"]
    print(f"\n{name}: {found.verdict.status}, with {', '.join(found.terms[3:])}; {', '.join(lags)}")
    print(breakdown(result.traces).sentence())
    report(f"{name}: {'held-out' if held else 'fitted'} mrad", 1e3 * found.rms[part], target)
    report(f"{name}: unfitted", 1e3 * found.rms[f"{part}_unfitted"])
    report(f"{name}: seconds", result.seconds)
    if name != "xl330":  # it cannot switch a drive off
        started, recordings = time.perf_counter(), [each.recording for each in result.traces]
        error = sysid_peer.converged(result.robot, recordings[: len(fitted)], recordings[len(fitted) :] or recordings)
        report(f"{name}: mujoco.sysid, mrad", 1e3 * error)
        report(f"{name}: mujoco.sysid, seconds", time.perf_counter() - started)


def bam(clone):
    for name in ("m1", "m6"):
        started = time.perf_counter()
        report(f"xl330: bam's {name}, mrad", 1e3 * bam_peer.held_out_error(Path(clone), name, *SETS["xl330"][1:3]))
        report(f"xl330: bam's {name}, seconds", time.perf_counter() - started)


def intervals(path):
    found = fit(load_robot(DATA / "robots/go2.urdf"), [read_recording(path)], workers=1).dynamics
    terms = [found.parameters[name] for name in ("armature", "damping", "friction", "delay")]
    return [np.hstack([getattr(each, end) for each in terms]) for end in ("low", "value", "high")]


def agreement():
    """Between fits of one Go2, each to a single recording at its own gains."""
    low, value, high = np.swapaxes(list(in_parallel(intervals, sorted(REAL.glob("go2_gains/*.npz")))), 0, 1)
    overlap = [(low[one] <= high[other]) & (low[other] <= high[one]) for one, other in combinations(range(len(low)), 2)]
    report("go2_gains: intervals of two single fits that overlap, %", 100 * np.mean(overlap), 90, at_most=False)
    report(
        "go2_gains: parameters with a value that lies in every interval, %",
        100 * np.mean(low.max(axis=0) <= high.min(axis=0)),
        90,
        at_most=False,
    )
    print("Their delays, ms:", np.round(1e3 * value[:, -1], 1))


if __name__ == "__main__":
    for part in sys.argv[1:] or [*SETS, "agreement"]:
        name, *arguments = part.split(":", 1)
        {"agreement": agreement, "bam": bam}.get(name, partial(fit_set, name))(*arguments)
    finish()
