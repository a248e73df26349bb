"""A driver of your own: a pendulum in plain MuJoCo. PACE excites it under its guards, records a bag, and fits that."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco
import numpy as np

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from pace.runtime import Reading, run_excitation

MODEL = """<mujoco><compiler angle="radian"/><option timestep="0.0005"/><worldbody><body name="arm">
  <joint name="shoulder" axis="0 1 0" range="-2 2" actuatorfrcrange="-10 10"/>
  <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="1"/>
</body></worldbody></mujoco>"""
ROBOT_FILE = "model: pendulum.xml\nexcitation: {duration: 6}\njoints: {shoulder: {kp: 20, kd: 0.5}}"


class Pendulum:
    rate, drive, simulated = 200.0, "gains", True

    def __init__(self, armature="0.02"):
        self.joints = ["shoulder"]
        self._model = mujoco.MjModel.from_xml_string(MODEL)
        self._model.dof_armature, self._model.dof_damping = float(armature), 0.1
        self._data, self._command, self._random = mujoco.MjData(self._model), None, np.random.default_rng(0)

    def read(self):
        data, command = self._data, self._command
        for _ in range(round(1 / (self.rate * self._model.opt.timestep))):
            if command:
                data.qfrc_applied = command.kp * (command.position - data.qpos) - command.kd * data.qvel
            mujoco.mj_step(self._model, data)
        return Reading(data.time, data.qpos + self._random.normal(0, 2e-4), data.qvel)

    def write(self, command):
        self._command = command

    def close(self):
        self._command = None


def main():
    with TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("pendulum.xml").write_text(MODEL)
        (folder / "pendulum.yaml").write_text(ROBOT_FILE)
        robot = load_robot(folder / "pendulum.yaml")
        outcome = run_excitation(robot, Pendulum(), folder / "bag")
        result = fit(robot, [read_recording(outcome.bag)])
    print(f"armature, kg m²: {result.dynamics.values(['shoulder'])['armature'][0]:.3f}")


if __name__ == "__main__":
    main()
