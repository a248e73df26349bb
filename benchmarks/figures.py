"""What the benchmarks share: their data, and each figure printed beside its target."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
JOINTS = [f"{leg}_{joint}_joint" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")]
missed = []


def report(what, value, target=None, at_most=True):
    value = np.median(value)
    holds = target is None or (value <= target if at_most else value >= target)
    goal = "" if target is None else f"{'at most' if at_most else 'at least'} {target:g}"
    print(f"{what:68} {value:9.3g}  {goal:14} {'' if holds else 'MISSED'}", flush=True)
    if not holds:
        missed.append(what)


def in_parallel(function, cases):
    """In order. One process for each core is faster than each fit's own threads."""
    with ProcessPoolExecutor() as pool:
        yield from pool.map(function, cases)


def finish():
    sys.exit(f"{len(missed)} targets missed" if missed else 0)
