"""Counts the guards that trip on healthy robots with real sensors: `make bench-guards`. It takes about 15 minutes.

Parts: simulated and real. `simulated:FIRST:COUNT` takes other seeds.
"""

import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from figures import DATA, finish, report

from pace.dynamics import load_dynamics
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.drivers.simulated.sensor_model import draw_sensors

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.bench import ROBOT, Bench
from support.excited import Excited
from support.real_joints import real_runs, trip_on

DRIVES = ("effort", "gains", "position")


def healthy_run(seed):
    """The bundled robot's whole excitation, or its stand, walk, steps to each end of the range and lying down."""
    drive, sensors = DRIVES[seed % 3], draw_sensors(seed)
    if seed // 3 % 2:
        bench = Bench(drive, sensors, seed)
        reason = bench.play(10, to_the_ends=True)[0].refusal or bench.deployment.fault
        return "deployments", drive, reason and reason.message
    run = Excited(ROBOT, load_dynamics(DEMO_DYNAMICS), drive, sensors=sensors, seed=seed)
    end = run.play()
    return "excitations", drive, None if end.text == "finished" else end.text


def simulated(first=0, count=240):
    runs, trips, seeds = Counter(), Counter(), range(int(first), int(first) + int(count))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for seed, (kind, drive, reason) in zip(seeds, pool.map(healthy_run, seeds), strict=True):
            runs[kind, drive] += 1
            if reason:
                trips[kind, drive] += 1
                print(f"seed {seed}, {drive}: {reason}\n  {draw_sensors(seed)}", flush=True)
    for kind, drive in sorted(runs):
        report(f"of {runs[kind, drive]} {kind} on {drive} drives, stopped or held back", trips[kind, drive], 0)


def real():
    for run in real_runs(DATA):
        print(f"{run.name:44} {run.time[-1] - run.time[0]:6.1f} s  {trip_on(run) or 'no guard trips'}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["simulated", "real"]:
        name, *arguments = part.split(":")
        {"simulated": simulated, "real": real}[name](*arguments)
    finish()
