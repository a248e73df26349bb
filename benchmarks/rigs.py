"""Measures the fit on ropes, gears, shared motors and firmware, each figure beside its target: `make bench-rigs`.

Parts: ropes, slow_imu, cost, gears, firmware, drawn and pooling. `ropes:g1_ropes` runs one recording of a part.
All data but the Go2's in `pooling` is simulated in plain MuJoCo.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import DATA, JOINTS, finish, report

from pace.actuator.terms import TERMS, families
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from pace.validate import validate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import models, rigs
from support.cases import LEG

HANGING, FOLDER = DATA / "hanging", tempfile.TemporaryDirectory()
TRUTH = json.loads((HANGING / "truth.json").read_text())
ROPES = {
    "go2_ropes": DATA / "go2/go2.xml",
    "go2_ropes_gentle": DATA / "go2/go2.xml",
    "g1_ropes": HANGING / "g1_legs.urdf",
}
ANKLE = "shared_motors: [{joints: [left_ankle_pitch_joint, left_ankle_roll_joint]}]"
covered = []


def recording(arrays):
    np.savez(path := Path(FOLDER.name) / "run.npz", **arrays)
    return read_recording(path)


def robot(model, settings=""):
    if not isinstance(model, Path):
        (Path(FOLDER.name) / "model.xml").write_text(model)
    place = json.dumps(str(model) if isinstance(model, Path) else "model.xml")
    (path := Path(FOLDER.name) / "robot.yaml").write_text(f"model: {place}\n{settings}")
    return load_robot(path)


def scored(name, result, truth):
    """Each value's error in %, and whether its interval covers the truth."""
    found = result.dynamics
    errors, inside = rigs.errors(found.model_dump()["parameters"], truth)
    covered.extend(inside.ravel())
    added = set(families(each for each in found.terms if not TERMS[each].of_the_imu)) - {*rigs.KINDS, "delay"}
    print(f"{name}: {found.verdict.status}, with {', '.join(added) or 'no further term'}, in {result.seconds:.0f} s")
    return errors, inside


def ropes(*names, slow=False):
    for name in names or ROPES:
        arrays, looser = dict(np.load(HANGING / f"{name}.npz")), 1 + slow
        result = fit(robot(ROPES[name]), [recording(rigs.with_slow_imu(arrays) if slow else arrays)])
        errors, inside = scored(name, result, TRUTH[name])
        humanoid = name.startswith("g1")
        report("  median error, %", np.median(errors), looser * (5 if humanoid else 2))
        report("  worst error, %", errors.max(), None if humanoid else looser * 5)
        report(
            "  worst that its interval does not cover, %", (errors * ~inside).max(), looser * 20 if humanoid else None
        )
        late = abs(result.dynamics.parameters["delay"].value - TRUTH[name]["delay"])
        report("  the delay's error, ms", 1e3 * late, looser * 0.5)
        report("  held-out RMS, mrad", 1e3 * result.dynamics.rms["holdout"])


def slow_imu(*names):
    """At 100 Hz, 12 ms late, and in no stated place."""
    ropes(*names, slow=True)


def cost():
    """The clamped run has the same targets and noise, and the values that the run on ropes gave."""
    go2, swinging = robot(ROPES["go2_ropes"]), read_recording(HANGING / "go2_ropes.npz")
    began, moved = time.process_time(), fit(go2, [swinging])
    middle, still = time.process_time(), replace(swinging, imu=None)
    position = validate(go2, still, moved.dynamics).traces.simulated["fitted"]
    still = replace(still, position=position + 2e-4 * np.random.default_rng(0).standard_normal(position.shape))
    restarted = time.process_time()
    fit(go2, [still])
    report("Go2: CPU time on ropes over clamped", (middle - began) / (time.process_time() - restarted), 2)


def gears(*names):
    leg, g1 = HANGING / "go2_leg.xml", HANGING / "g1_leg.urdf"
    cases = {"leg_play": (leg, ""), "leg_spring": (leg, ""), "g1_ankle": (g1, ANKLE), "g1_ankle unstated": (g1, "")}
    for name in names or cases:
        file = name.split()[0]
        result = fit(robot(*cases[name]), [read_recording(HANGING / f"{file}.npz")])
        report("  worst error, %", scored(name, result, TRUTH[file])[0].max(), 10)
        report("  held-out RMS, mrad", 1e3 * result.dynamics.rms["holdout"], 0.8)


def firmware():
    for name, kp, kd, *true in (
        ("target_filter", 30, 1, 0.03, 0.1, 0.2),
        ("target_rate_limit", 17.8, 0, 0.028, 0.6, 0.05),
        ("torque_delay_fast_drive", 40, 1, 0.03, 0.1, 0.2),
    ):
        folder = DATA / "faults" / name
        run, held = (read_recording(folder / each) for each in ("run.csv", "held.csv"))
        result = fit(robot(folder / "model.xml"), [run], holdout=[held], kp=kp, kd=kd)
        report("  worst error, %", scored(name, result, dict(zip(rigs.KINDS, true, strict=True)))[0].max(), 10)


def drawn(seeds=3):
    """Small robots with random dynamics."""
    ankle = models.mjcf(models.chain(["pitch", "roll"], [models.Y, models.X], (0, 0, 0), (0.02, 0, -0.08), [0.3, 0.9]))
    for seed in range(10, 10 + int(seeds)):
        for name, model, (arrays, truth) in (
            ("one rope", rigs.HANGER, rigs.on_ropes([[0, 0, 0.12]], seed)),
            ("two ropes", rigs.HANGER, rigs.on_ropes([[0.15, 0, 0.1], [-0.15, 0, 0.1]], seed)),
            ("play", LEG, rigs.geared(LEG, seed, play=0.01, encoder_on_link=seed % 2)),
            ("spring", LEG, rigs.geared(LEG, seed, stiffness=[200, 200, 60], encoder_on_link=not seed % 2)),
            ("differential", ankle, rigs.differential(ankle, seed)),
            ("filter", LEG, rigs.firmware(LEG, 2000, seed, rate=400, low_pass=0.02)),
            ("slew", LEG, rigs.firmware(LEG, 2000, seed, rate=400, slew=6)),
            ("torque delay", LEG, rigs.firmware(LEG, 4000, seed, rate=400, delay_position="torque")),
        ):
            result = fit(robot(model), [recording(arrays)])
            report(
                "  worst error, %", scored(f"{name}, seed {seed}", result, truth)[0].max(), 5 if "rope" in name else 10
            )


def pooling():
    """The real Go2. Then its fit is replayed with one knee's friction raised, and the real residual is added back."""
    go2, (run, held) = robot(DATA / "go2/go2.xml"), (read_recording(DATA / f"go2/traj_{n}.pt") for n in (7, 9))
    found = fit(go2, [run], holdout=[held], joints=JOINTS).dynamics
    values = found.values(JOINTS)
    same_motor = values["armature"][np.arange(12) % 3 < 2]
    report("Go2: largest over least armature of the hips and thighs", same_motor.max() / same_motor.min(), 1.5)
    report("Go2: held-out RMS, mrad", 1e3 * found.rms["holdout"], 2.4)
    worn = found.with_values(values | {"friction": values["friction"] * np.where(np.arange(12) == 2, 1.3, 1)})
    before, after = (validate(go2, run, each, joints=JOINTS).traces.simulated["fitted"] for each in (found, worn))
    again = fit(go2, [replace(run, position=run.position + after - before)], joints=JOINTS).dynamics
    rise = 100 * (again.values(JOINTS)["friction"][2] / values["friction"][2] - 1)
    report("Go2: % more friction found on a knee that has 30 % more", rise, 25, at_most=False)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (ropes, slow_imu, cost, gears, firmware, drawn, pooling)}
    for part in sys.argv[1:] or parts:
        name, *arguments = part.split(":")
        parts[name](*arguments)
    if covered:
        report(f"Intervals that cover the truth, in % of {len(covered)}", 100 * np.mean(covered), 90, at_most=False)
    finish()
