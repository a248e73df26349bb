"""The actuator of the design, written again as a plain MuJoCo loop, to make recordings with known answers."""

import mujoco
import numpy as np


def chirp(joints, seconds=6.0, rate=400, top=6.0, amplitude=0.3, centre=0.3):
    time = np.arange(round(seconds * rate)) / rate
    wave = np.sin(2 * np.pi * (0.2 * time + (top - 0.2) * time**2 / (2 * seconds)))
    signs = np.where(np.arange(joints) % 2, -1.0, 1.0)
    return time, centre * signs + amplitude * wave[:, None] * np.where(np.arange(joints) % 3, 1.0, -1.0)


def random_dynamics(random, joints, scale=1.0):
    return {
        "armature": scale * random.uniform(0.008, 0.04, joints),
        "damping": scale * random.uniform(0.1, 0.6, joints),
        "friction": scale * random.uniform(0.1, 0.6, joints),
        "bias": random.uniform(-0.03, 0.03, joints),
        "delay": random.uniform(0.002, 0.012),
    }


def simulate(xml, joints, target, kp, kd, dynamics, step=0.0025, delay_position="command", limit=None):
    """Encoder readings under an explicit PD law at every step. Row k is read before target k acts."""
    model = mujoco.MjModel.from_xml_string(xml)
    model.opt.timestep = step
    ids = [model.joint(name).id for name in joints]
    angles, dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
    model.dof_armature[dofs] = dynamics.get("armature", 0)
    model.dof_damping[dofs] = dynamics.get("damping", 0)
    model.dof_frictionloss[dofs] = dynamics.get("friction", 0)
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    mujoco.mj_resetData(model, data)
    limit = model.jnt_actfrcrange[ids, 1] if limit is None else limit
    bias = dynamics.get("bias", 0)
    whole, fraction = divmod(dynamics.get("delay", 0) / step, 1)

    def delayed(signal, k):
        return (1 - fraction) * signal[max(k - int(whole), 0)] + fraction * signal[max(k - int(whole) - 1, 0)]

    data.qpos[angles] = target[0] + bias
    kp, kd = np.broadcast_to(kp, target.shape), np.broadcast_to(kd, target.shape)
    position, torques = np.empty_like(target), np.empty_like(target)
    for k in range(len(target)):
        position[k] = data.qpos[angles] - bias
        goal = delayed(target, k) if delay_position == "command" else target[k]
        torques[k] = np.clip(kp[k] * (goal - position[k]) - kd[k] * data.qvel[dofs], -limit, limit)
        torque = delayed(torques, k) if delay_position == "torque" else torques[k]
        data.qfrc_applied[dofs] = dynamics.get("torque_scale", 1) * torque + dynamics.get("torque_offset", 0)
        mujoco.mj_step(model, data)
    return position


def joint_names(xml):
    model = mujoco.MjModel.from_xml_string(xml)
    return [model.joint(joint).name for joint in range(model.njnt)]


def assert_recovered(parameters, truth, relative=0.02, friction=0.03, bias=0.01, delay=2e-4):
    """`parameters` is the section of that name in a dynamics file."""
    tolerances = {
        "armature": {"rtol": relative},
        "damping": {"rtol": 2 * relative},
        "friction": {"atol": friction},
        "bias": {"atol": bias},
        "delay": {"atol": delay},
        "torque_scale": {"atol": 0.03},
        "torque_offset": {"atol": friction},
    }
    for name, expected in truth.items():
        np.testing.assert_allclose(parameters[name]["value"], expected, **tolerances[name], err_msg=name)
