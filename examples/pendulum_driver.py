"""A driver of your own: a pendulum in plain MuJoCo. PACE excites it under its guards, records a bag, and fits that."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco
import numpy as np

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from pace.runtime import Reading, run_excitation

HERE = Path(__file__).parent


class Pendulum:
    rate, drive, simulated = 200.0, "gains", True

    def __init__(self, armature="0.02"):
        self.joints = ["shoulder"]
        self._model = model = mujoco.MjModel.from_xml_path(str(HERE / "pendulum.xml"))
        model.opt.timestep, model.dof_armature, model.dof_damping, model.dof_frictionloss = (
            5e-4,
            float(armature),
            0.1,
            0.1,
        )
        self._data, self._random = mujoco.MjData(model), np.random.default_rng(0)
        self._command = self._on_the_way = None  # a command acts one cycle late

    def read(self):
        data, command = self._data, self._command
        for _ in range(round(1 / (self.rate * self._model.opt.timestep))):
            if command:
                data.qfrc_applied = command.kp * (command.position - data.qpos) - command.kd * data.qvel
            mujoco.mj_step(self._model, data)
        return Reading(data.time, data.qpos + self._random.normal(0, 2e-4), data.qvel)

    def write(self, command):
        self._command, self._on_the_way = self._on_the_way, command

    def close(self):
        self._command = None


def main():
    robot = load_robot(HERE / "pendulum.yaml")
    with TemporaryDirectory() as folder:
        outcome = run_excitation(robot, Pendulum(), Path(folder, "bag"))
        result = fit(robot, [read_recording(outcome.bag)])
    print(f"armature, kg m²: {result.dynamics.values(['shoulder'])['armature'][0]:.3f}")


if __name__ == "__main__":
    main()
