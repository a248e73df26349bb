"""A driver for `--driver`, which keeps real time as a robot does. Its joints are PACE's simulated robot's.

Options: robot, dynamics and grounded; `simulated=1` to say so, and run faster. In its working folder it notes each
command in commands.csv, and its process in driver.pid. A file called `fault` names what is to go wrong.
"""

import ctypes
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from pace.dynamics import load_dynamics
from pace.robot import load_robot
from pace.runtime.drivers.simulated.driver import SimulatedRobot


def block_in_c(reading):
    """As a vendor's library may: no signal ends it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.CDLL(None).sleep(600)


SPOILERS = {
    "raise": lambda reading: 1 / 0,
    "hang": lambda reading: time.sleep(600),
    "hang_in_c": block_in_c,
    "shape": lambda reading: replace(reading, position=reading.position[1:]),
    "old": lambda reading: replace(reading, time=0.0),
    "button": lambda reading: replace(reading, stop="B was pressed"),
    "crash": lambda reading: os.abort(),
}


class Robot:
    def __init__(self, robot="robot.yaml", dynamics="hidden.json", grounded="", simulated=""):
        self._plant = SimulatedRobot(load_robot(robot), load_dynamics(dynamics), bool(grounded))
        self.joints, self.rate, self.drive = self._plant.joints, self._plant.rate, self._plant.drive
        self.simulated, self._due, self._fault = bool(simulated), None, ""
        self._log = Path("commands.csv").open("w", buffering=1)  # noqa: SIM115
        Path("driver.pid").write_text(str(os.getpid()))
        print("a driver may print")

    def read(self):
        if not self._fault and Path("fault").exists():
            self._fault = Path("fault").read_text()
            if self._fault and self._fault not in SPOILERS:
                self._plant.live.inject(self._fault)
        reading = self._plant.read()
        if self.simulated:
            time.sleep(0.2 / self.rate)  # so that a test can act in the middle of the signal
        else:
            self._due = max((self._due or time.monotonic()) + 1 / self.rate, time.monotonic() - 0.05)
            time.sleep(max(self._due - time.monotonic(), 0))
            reading = replace(reading, time=time.monotonic())
        if "joints" in self._plant.live.silenced:
            time.sleep(600)
        return SPOILERS.get(self._fault, lambda same: same)(reading)

    def write(self, command):
        self._plant.write(command)
        print(np.max(command.kp), np.min(command.kd), np.abs(command.effort).max(), sep=",", file=self._log)

    def close(self):
        print("closed", file=self._log)


class WithOwnController(Robot):
    take_over_warning = "its own controller lets go"

    def take_over(self):
        print("taken over", file=self._log)
