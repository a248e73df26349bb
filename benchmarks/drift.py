"""The loop of docs/tutorial-drift.md, timed and scored; and the check for drift on robots with known changes.

All of it is simulated, on the bundled robot.
"""

import contextlib
import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import finish, report

from pace.dynamics import load_dynamics
from pace.evaluate import play
from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime import run_policy
from pace.runtime.deployment.drift import check_drift
from pace.runtime.drivers.simulated.driver import SimulatedRobot
from pace.runtime.drivers.simulated.sensor_model import draw_sensors

ROOT, NEW = Path(__file__).resolve().parents[1], load_dynamics(DEMO_DYNAMICS)
VALUES, UNCHANGED = NEW.values(NEW.joints), 4
CHANGES = {
    "1.5 kg more": ("base_mass", np.full(12, 1.5)),
    "twice the friction in one knee": ("friction", VALUES["friction"] * (1 + np.eye(12)[2])),
    "twice the damping": ("damping", 2 * VALUES["damping"]),
    "4 ms more delay": ("delay", VALUES["delay"] + 0.004),
}


def tutorial():
    Path("examples").symlink_to(ROOT / "examples")
    began, before = time.monotonic(), os.times()
    for command in re.findall(r"```sh\n(.*)\n```", (ROOT / "docs/tutorial-drift.md").read_text()):
        ran = subprocess.run([sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True, check=False)
        print(f"{time.monotonic() - began:4.0f} s, status {ran.returncode}: {command[:60]}\n{ran.stdout[-330:]}")
    report("the tutorial: seconds", time.monotonic() - began, 180)
    report("the tutorial: CPU seconds", sum(os.times()[2:4]) - sum(before[2:4]))

    worn = load_dynamics("examples/worn_demo.json")
    true, found = (dynamics.values(NEW.joints) for dynamics in (worn, load_dynamics("today_fit")))
    report("error of the load, kg", abs(found["base_mass"][0] - true["base_mass"][0]), 0.3)
    offset = [found[f"base_com_{axis}"][0] - true[f"base_com_{axis}"][0] for axis in "xyz"]
    report("error of its place, m", np.linalg.norm(offset), 0.03)
    report("error of the friction, median %", 100 * np.abs(found["friction"] / true["friction"] - 1))
    new, old, adapted = (
        play(load_policy(policy), dynamics, episodes=128, seconds=6).scores
        for policy, dynamics in (("demo", NEW), ("demo", worn), ("demo_adapted", worn))
    )
    for key in ("falls", "velocity_error", "yaw_error"):
        report(f"{key}: the old policy on the new robot", new[key])
        report(f"{key}: the old policy on the worn robot", old[key])
        report(f"{key}: the adapted policy on the worn robot", adapted[key], new[key])


def drift_of(values, seed):
    """Each robot has sensors of its own. Its drives run the PD law, so those do not change its dynamics."""
    demo = load_robot("demo")
    demo = replace(demo, ros=demo.ros.model_copy(update={"drive": "gains"}))
    robot = SimulatedRobot(demo, NEW.with_values(values), True, draw_sensors(seed), seed=seed)
    bag = Path(f"walk_{seed}")
    if fault := run_policy("demo", "free", driver=robot, skip=["sil", "hil", "restrained"], seconds=15, out=bag).fault:
        print(f"  the run ended early: {fault.message}")
    began = time.process_time()
    drift = check_drift(bag)
    print(f"  {time.process_time() - began:.1f} CPU seconds:", *drift.lines()[:-3] or drift.lines())
    return drift


def known_changes():
    statuses = [drift_of(VALUES, seed).status for seed in range(UNCHANGED)]
    report(f"false alarms on {UNCHANGED} unchanged robots", statuses.count("drifted"), 0)
    for seed, (what, (term, value)) in enumerate(CHANGES.items(), UNCHANGED):
        named = {change.parameter for change in drift_of(VALUES | {term: value}, seed).changes}
        report(f"{what}: that term alone is named", int(named == {term}), 1, at_most=False)


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in (tutorial, known_changes):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
    finish()
