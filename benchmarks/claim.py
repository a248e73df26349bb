"""The paper's claim, in simulation: is a policy that was trained on a fit better? `make bench-claim`.

An ANYmal C gets hidden dynamics, is excited and fitted. Policies are trained on the fit, on the bare model and with
broad randomisation, and all are scored on the hidden robot. What --out already holds is not repeated.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import DATA, report

from pace.dynamics import Dynamics, load_dynamics
from pace.evaluate import play
from pace.excite import Segment, simulate
from pace.fit import fit
from pace.policy import load_policy
from pace.robot import load_robot
from pace.task.presets import PRESETS
from pace.train import train

ROBOT = load_robot(DATA / "robots/anymal_c.yaml")
ARMS = {"fitted": "none", "bare": "none", "broad": "broad"}  # and their --randomise
ITERATIONS = 600  # of each arm
PRESET = replace(PRESETS["laptop"], finish_centre=220)  # with no stairs to learn, the finish may come early
LEVELS = {"speed": "0.4,0.7,1,1.2,1.4,1.7", "push": "0.5,1,1.5,2,2.5,3"}


def hidden_dynamics():
    """The robot's plausible dynamics, each joint's within 20 % of them, with encoders up to 0.02 rad off."""
    stored, random = json.loads((DATA / "robots/anymal_c.json").read_text()), np.random.default_rng(0)
    for name in ("armature", "damping", "friction"):
        stored["parameters"][name]["value"] *= random.uniform(0.8, 1.2, 12)
        stored["parameters"][name]["value"] = stored["parameters"][name]["value"].tolist()
    stored["parameters"]["bias"] = {"value": random.uniform(-0.02, 0.02, 12).tolist()}
    return Dynamics(**stored | {"terms": list(stored["parameters"])})


def fitted():
    if not (file := options.out / "fitted.json").exists():
        run = simulate(ROBOT, [Segment(), Segment("steps", 8, gain_scale=1.5, holdout=True)], HIDDEN, noise=2e-4)
        fit(ROBOT, [run]).dynamics.save(file)
    return load_dynamics(file)


def score(arm, seed):
    fits, folder = [fitted()] if arm == "fitted" else [], options.out / f"{arm}_{seed}"
    settings = {"seed": seed, "randomise": ARMS[arm], "rough": False, "workers": options.workers}
    done = train(ROBOT, fits, folder, preset=PRESET, iterations=ITERATIONS, **settings)
    policy = load_policy(folder)
    outcome = "it is fit to deploy" if done.walks_well else done.shortcoming or "it does not follow its commands"
    print(f"{arm}, seed {seed}: on its own model, {outcome}")
    for where, dynamics in (("the hidden robot", HIDDEN), ("its own model", None))[: 1 if arm == "broad" else 2]:
        scores = play(policy, dynamics, episodes=100, seconds=6).scores
        for key in ("velocity_error", "yaw_error", "falls", "cost_of_transport"):
            report(f"  on {where}: {key}", np.nan if scores[key] is None else scores[key])


def rank(seed, task):
    policies = [f"{arm}={options.out / f'{arm}_{seed}'}" for arm in ARMS]
    flags = ["--sim", "--task", task, "--levels", LEVELS[task], "--dynamics", options.out / "hidden.json"]
    print(f"The staircase for {task}, seed {seed}:", flush=True)
    pace = Path(sys.executable).with_name("pace")
    subprocess.run([pace, "staircase", "run", *policies, *flags, "--out", options.out / f"{task}_{seed}"], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=Path("out/claim"))
    options, HIDDEN = parser.parse_args(), hidden_dynamics()
    options.out.mkdir(parents=True, exist_ok=True)
    HIDDEN.save(options.out / "hidden.json")
    for seed in options.seeds:
        for arm in ARMS:
            score(arm, seed)
        for task in LEVELS:
            rank(seed, task)
