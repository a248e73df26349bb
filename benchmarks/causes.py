"""Measures the verdict's causes, each figure beside its target: `make bench-causes`. It takes about 50 minutes.

Parts: drawn, real and time. `drawn:FIRST:COUNT` takes other seeds.
Simulated data comes from the tests' plain MuJoCo loop.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import mujoco
import numpy as np
from figures import DATA, JOINTS, finish, in_parallel, report

from pace.fit import fit
from pace.fit.diagnose.hypothesis import Context
from pace.record import make_recording, read_recording
from pace.robot import load_robot

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import mistakes, rigs

CLEAN_EVERY = 5  # seeds


@cache
def subjects():
    """Two legs of a Go2, two of an ANYmal C under a trunk, and one of a G1."""
    anymal = mujoco.MjSpec.from_file(str(DATA / "anymal/anymal_c.xml"))
    for name in ("LH_HIP", "RH_HIP"):
        anymal.delete(anymal.body(name))
    legs = anymal.to_xml().split("<worldbody>")[1].split("</worldbody>")[0]
    heavy = rigs.with_trunk(legs).replace('mass="5" diaginertia="0.05 0.09 0.1"', 'mass="38" diaginertia="0.5 2.2 2.4"')
    go2, g1 = (DATA / "mistakes/none/model.xml").read_text(), load_robot(DATA / "hanging/g1_leg.urdf").spec.to_xml()
    return {
        "Go2": mistakes.subject(
            go2, [0.2, 0.9, -1.8, -0.2, 0.9, -1.8], [0.25] * 3 + [-0.25, 0.25, 0.25], [20, 20, 40], [1, 1, 2], 2
        ),
        "ANYmal": mistakes.subject(heavy, [0, 0.4, -0.8] * 2, [0.12, 0.12, -0.3, -0.12, 0.12, -0.3], 85, 2, 2),
        "G1": mistakes.subject(
            g1,
            [-0.3, 0.2, 0, 0.7, -0.2, 0],
            [0.12, 0.1, 0.25, -0.2, 0.25, 0.12],
            [100, 100, 100, 150, 40, 40],
            [2, 2, 2, 4, 2, 2],
        ),
    }


def loaded(xml):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.xml").write_text(xml)
        return load_robot(Path(folder) / "model.xml")


def drawn_case(seed):
    random = np.random.default_rng([seed, 1])
    name = list(subjects())[seed % 3]
    code = None if seed % CLEAN_EVERY == 0 else str(random.choice(mistakes.CODES))
    mistake = mistakes.draw(code, subjects()[name], random)
    run, held, true = mistakes.record(subjects()[name], mistake, seed)
    result = fit(loaded(subjects()[name].xml), [make_recording(**run)], holdout=[make_recording(**held)], workers=1)
    return seed, name, mistake, true, result.dynamics, result.seconds


def drawn(first=2000, count=255):
    tried, found, good, wrong = Counter(), Counter(), 0, 0
    seeds = range(int(first), int(first) + int(count))
    for seed, name, mistake, true, dynamics, seconds in in_parallel(drawn_case, seeds):
        verdict, code = dynamics.verdict, mistake.code
        named = [cause.code for cause in verdict.causes]
        right = code in named[:2] if code else not named
        off = mistakes.wrong_values(dynamics, true) if verdict.status == "good" else []
        tried[code], found[code] = tried[code] + 1, found[code] + right
        good, wrong = good + (verdict.status == "good"), wrong + bool(off)
        note = ("" if right else " NOT NAMED") + (f" WRONG {off}" if off else "")
        print(f"{seed} {name} {code} {mistake.joints}: {verdict.status} {named} {seconds:.0f} s{note}", flush=True)
    print(*(f"{code} {found[code]} of {tried[code]}" for code in mistakes.CODES), sep=", ")
    clean, mistaken = tried.pop(None, 0), tried.total()
    report(f"Clean runs that get a cause, % of {clean}", 100 * (1 - found.pop(None, 0) / max(clean, 1)), 2)
    report(f"Right cause among the first two, % of {mistaken}", 100 * found.total() / mistaken, 90, at_most=False)
    report(f"Good fits with a wrong value, % of {good}", 100 * wrong / max(good, 1), 1)


def real_edits():
    """Each joint with the next one of its leg, left legs with right ones, and each joint by itself."""
    yield from (("joint_order", [joint, joint // 3 * 3 + (joint + 1) % 3]) for joint in range(12))
    yield from (("joint_order", list(range(first, first + 6))) for first in (0, 6))
    yield from ((code, [joint]) for code in ("direction", "swapped_columns") for joint in range(12))


def real(*names):
    files = {"go2": ["traj_7", "traj_9"], "aliengo": ["traj_0"]}
    for name in names or files:
        robot, right = load_robot(DATA / f"{name}/{name}.xml"), []
        runs = [read_recording(DATA / f"{name}/{each}.pt") for each in files[name]]
        for code, columns in real_edits():
            run, *held = (mistakes.edited(each, code, columns) for each in runs)
            result = fit(robot, [run], holdout=held)
            named = [(cause.code, cause.joints) for cause in result.dynamics.verdict.causes]
            right.append((code, [JOINTS[at] for at in sorted(columns)]) in named[:2])
            print(
                f"{name} {code} {columns}: {result.seconds:.0f} s",
                "" if right[-1] else f"NOT NAMED {named}",
                flush=True,
            )
        report(f"{name}: edits named with their joints, % of {len(right)}", 100 * np.mean(right), 100, at_most=False)
        unedited = (fit(robot, [read_recording(path)], joints=JOINTS) for path in sorted((DATA / name).glob("*.pt")))
        report(
            f"{name}: unedited recordings with a cause", sum(bool(each.dynamics.verdict.causes) for each in unedited), 0
        )


def time():
    def seconds(robot, runs, held, case=Context.of, repeats=3, **more):
        with patch.object(Context, "of", case):
            return min(fit(robot, runs, holdout=held, **more).seconds for _ in range(repeats))

    def mistaken(folder):
        return load_robot(folder / "model.xml"), *(
            [read_recording(folder / each)] for each in ("run.npz", "holdout.npz")
        )

    go2, (*runs, held) = (
        load_robot(DATA / "go2/go2.xml"),
        (read_recording(DATA / f"go2/traj_{run}.pt") for run in (7, 8, 9)),
    )
    for name, case, more in (
        ("mistakes/none", mistaken(DATA / "mistakes/none"), {}),
        ("Go2", (go2, runs, [held]), {"joints": JOINTS}),
    ):
        report(
            f"{name}: time with diagnosis over time without",
            seconds(*case, **more) / seconds(*case, lambda *_: None, **more),
            1.2,
        )
    clean = seconds(*mistaken(DATA / "mistakes/none"))
    for folder in sorted(each for each in (DATA / "mistakes").iterdir() if each.is_dir() and each.name != "none"):
        report(f"mistakes/{folder.name}: time over the clean run's", seconds(*mistaken(folder)) / clean, 5)
    roped = read_recording(DATA / "hanging/go2_ropes_gentle.npz")
    report(
        "go2_ropes_gentle: time without its IMU over time with it",
        seconds(go2, [replace(roped, imu=None)], [], repeats=1) / seconds(go2, [roped], [], repeats=1),
        5,
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (drawn, real, time)}
    for part in sys.argv[1:] or parts:
        name, *arguments = part.split(":")
        parts[name](*arguments)
    finish()
