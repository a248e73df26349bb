"""The real Go2's exported MJCF in plain MuJoCo. It stands here because it shares these tests' fits."""

import mujoco
import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.export import export
from pace.record import ReadOptions, read_recording
from pace.robot import load_robot
from support.cases import GO2_JOINTS


@pytest.mark.parametrize("run", [7, 8])
def test_go2_driven_through_its_motors_is_within_2_4_mrad_of_the_real_run(go2_fits, data, tmp_path, run):
    said = export(load_dynamics(go2_fits[run]), load_robot(data / "go2/go2.xml"), "mjcf", tmp_path / "go2.xml")
    real = read_recording(data / "go2/traj_9.pt", ReadOptions(joints=GO2_JOINTS))
    spec = mujoco.MjSpec.from_file(str(tmp_path / "go2.xml"))
    for element in (*spec.keys, spec.joints[0]):
        spec.delete(element)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    model, errors = spec.compile(), []
    state = mujoco.MjData(model)
    state.qpos = real.position[0]
    for target, position, kp, kd in zip(
        *np.broadcast_arrays(real.target, real.position, real.kp, real.kd), strict=True
    ):
        errors.append(state.qpos - position)
        state.ctrl = kp * (target - state.qpos) - kd * state.qvel
        mujoco.mj_step(model, state)
    error = np.sqrt(np.mean(np.square(errors)))
    print(f"traj_{run}: {1e3 * error:.3f} mrad from the real traj_9; {1e3 * said.rms:.2f} stated on the chirp")
    assert error <= 2.4e-3
