"""A wall clock that a test can step, for its own processes only."""

import subprocess
from pathlib import Path

import numpy as np


class SteppedClock:
    """Start processes with `options`."""

    def __init__(self, folder):
        library, offset = folder / "stepped_clock.so", folder / "clock_step"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
        self._offset = np.memmap(offset, np.int64, "w+", shape=1)
        self.options = {"env": {"LD_PRELOAD": str(library), "PACE_CLOCK_STEP": str(offset)}}

    def step(self, seconds):
        self._offset[0] += round(seconds * 1e9)
