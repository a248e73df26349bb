"""Seeded mistakes in an independent runtime, and what `pace validate --policy` names: `make bench-runtimes`.

A Go2 and a G1 walk in a plain MuJoCo loop under their public policies. Arguments: the first seed, and a number of
mistakes. As many runs are correct, and a sixth as many have a mistake for which PACE has no candidate.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from figures import DATA, finish, report

from pace.errors import InputError
from pace.evaluate.importing import import_policy
from pace.policy import load_policy
from pace.postmortem import explain_run
from pace.robot import load_robot

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import runtimes

NETWORKS = {"go2": "rl_sar_go2/robot_lab/policy.pt", "g1": "unitree_g1/exported/policy.onnx"}
FIRST_SEED = 30_000  # those below it served to develop the search
FITTED = 5  # one correct run in this many also has its walk fitted, which takes the longest


def verdict(folder, seed, mistake):
    """Only a history can be stacked wrongly, and only a logged command can be compared."""
    random = np.random.default_rng([seed, 1])
    robot = "g1" if "history" in mistake else random.choice(list(NETWORKS))
    logger = runtimes.Logger.drawn(random)
    needs = {"command": "twist", "quaternion": "imu_quat"}.get(mistake.partition("_")[0])
    logger.lacks = tuple(key for key in logger.lacks if key != needs)
    network, log = folder / f"{robot}.onnx", folder / "run.npz"
    np.savez(log, **runtimes.run(getattr(runtimes, robot)(DATA), network, [mistake], logger, seed))
    started = time.process_time()
    try:
        found = explain_run(log, load_policy(network), fit_walk=not mistake and seed % FITTED == 0).verdict()
    except InputError as error:
        found = {"status": "refused", "causes": [], "reasons": [str(error)]}
    named = [(cause["code"], cause["term"], cause["kind"]) for cause in found["causes"]]
    return named, found, time.process_time() - started, f"{seed} {robot} {mistake or 'correct'} {logger}"


def outcomes(folder, seeds, mistakes):
    for seed in seeds:
        mistake = mistakes[seed % len(mistakes)]
        named, found, seconds, label = verdict(folder, seed, mistake)
        expected = [runtimes.MISTAKES[mistake]] if mistake in runtimes.MISTAKES else []
        term = runtimes.UNLISTED.get(mistake) or (expected[0][1] if expected else "")
        if named != expected or (not named and (found["status"] == "good") == bool(mistake)):
            print(f"  {label}: {found['status']} {named} {' '.join(found['reasons'])}", flush=True)
        yield named == expected, any(cause[1] != term for cause in named), found["status"] == "good", seconds


def main(first=FIRST_SEED, count=108):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, network in NETWORKS.items():
            robot = load_robot(getattr(runtimes, name)(DATA).model)
            import_policy(DATA / "policies" / network, robot, folder / f"{name}.onnx")
        found = outcomes(folder, range(first, first + count), list(runtimes.MISTAKES))
        named, misnamed, passed, seconds = np.array(list(found)).T
        report(f"of {count} mistakes, % named with term and kind, and nothing else", 100 * named.mean(), 90, False)
        report("  % with a cause on another term", 100 * misnamed.mean())
        report("  % called good", 100 * passed.mean())
        report("  seconds of CPU for one, in the median", seconds)
        for what, start, size, mistakes, target in (
            ("correct runs", first + count, count, [""], 2),
            ("mistakes with no candidate", first + 2 * count, count // 6, list(runtimes.UNLISTED), None),
        ):
            _, misnamed, passed, _ = np.array(list(outcomes(folder, range(start, start + size), mistakes))).T
            report(f"of {size} {what}, % with a wrong cause", 100 * misnamed.mean(), target)
            report("  % called good", 100 * passed.mean())
    finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
