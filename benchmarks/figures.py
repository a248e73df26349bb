"""What the benchmarks share: their data, and each figure printed beside its target."""

import sys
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


def finish():
    sys.exit(f"{len(missed)} targets missed" if missed else 0)
