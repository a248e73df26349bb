"""The actuator of the design, written again as a plain MuJoCo loop, to make recordings with known answers."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation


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


def weigh(spec, joints, dynamics):
    """Change the links in the model's source. `payload` is a body, a point in it and a mass."""
    for column, name in enumerate(joints):
        body = spec.joint(name).parent
        scale, *shift = (
            np.broadcast_to(dynamics.get(key, key == "mass_scale"), len(joints))[column]
            for key in ("mass_scale", "com_x", "com_y", "com_z")
        )
        body.mass, body.inertia, body.ipos = scale * body.mass, scale * body.inertia, body.ipos + shift
    for body, point, mass in dynamics.get("payload", ()):
        spec.body(body).add_body(pos=point).add_geom(size=[1e-3, 0, 0], mass=mass, contype=0, conaffinity=0)
    base = Rotation.from_euler("XY", [dynamics.get("base_roll", 0), dynamics.get("base_pitch", 0)])
    spec.option.gravity = base.inv().apply(spec.option.gravity)


def simulate(xml, joints, target, kp, kd, dynamics, step=0.0025, delay_position="command", limit=None, torques=None):
    """Encoder readings under an explicit PD law at every step. Row k is read before target k acts."""
    spec = mujoco.MjSpec.from_string(xml)
    weigh(spec, joints, dynamics)
    model, get = spec.compile(), dynamics.get
    model.opt.timestep = step
    ids = [model.joint(name).id for name in joints]
    angles, dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
    model.dof_armature[dofs] = get("armature", 0)
    model.dof_damping[dofs] = get("damping", 0)
    model.dof_frictionloss[dofs] = get("friction", 0)
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    mujoco.mj_resetData(model, data)
    limit = model.jnt_actfrcrange[ids, 1] if limit is None else limit
    bias, play, columns = get("bias", 0), get("backlash", 0) / 2, np.arange(len(joints))
    whole, fraction = np.divmod((get("delay", 0) + get("joint_delay", 0 * columns)) / step, 1)
    lags = np.maximum(np.arange(len(target))[:, None, None] - [whole, whole + 1], 0).astype(int)

    def delayed(signal, k):
        newer, older = signal[lags[k], columns]
        return (1 - fraction) * newer + fraction * older

    data.qpos[angles] = reading = target[0]
    data.qpos[angles] += bias
    kp, kd, filtered = np.broadcast_to(kp, target.shape), np.broadcast_to(kd * get("kd_scale", 1), target.shape), 0
    position, asked, lagging = np.empty_like(target), np.empty_like(target), 0
    for k in range(len(target)):
        angle, speed = data.qpos[angles] - bias, data.qvel[dofs]
        position[k] = reading = np.clip(reading, angle - play, angle + play) if "backlash" in dynamics else angle
        filtered = filtered + step / (step + get("velocity_filter", 0)) * (speed - filtered)
        goal = delayed(target, k) if delay_position == "command" else target[k]
        least, most = -limit, limit
        if "torque_fade" in dynamics:
            least, most = (sign * limit * np.clip(1 - sign * speed * get("torque_fade"), 0, 1) for sign in (-1, 1))
        asked[k] = np.minimum(np.maximum(kp[k] * (goal - reading) - kd[k] * filtered, least), most)
        torque = delayed(asked, k) if delay_position == "torque" else asked[k]
        if "torque_lag" in dynamics:  # the mean over the step, of a first-order lag behind a held torque
            ratio = step / get("torque_lag")
            gap = (torque if k == 0 else lagging) - torque
            lagging, torque = torque + gap * np.exp(-ratio), torque - gap * np.expm1(-ratio) / ratio
        data.qfrc_applied[dofs] = torque = get("torque_scale", 1) * torque + get("torque_offset", 0)
        if dynamics.keys() & {"load_friction", "stiction", "drag"}:
            sticking = get("stiction", 0) * np.exp(-((speed / get("stribeck_speed", 1)) ** 2))
            added = get("load_friction", 0) * abs(torque) + sticking + get("drag", 0) * speed**2
            model.dof_frictionloss[dofs] = get("friction", 0) + added
        mujoco.mj_step(model, data)
        if torques is not None:
            torques[k] = torque + data.qfrc_passive[dofs] + data.qfrc_constraint[dofs]
            torques[k] -= model.dof_armature[dofs] * (data.qvel[dofs] - speed) / step
    return position


def further_terms(random, joints):
    """Each family of terms beyond the paper's, at a size that real drives have."""

    def each(low, high):
        return random.uniform(low, high, joints)

    def either_way(low, high):
        return each(low, high) * random.choice([-1, 1], joints)

    return {
        "torque_scale": {"torque_scale": 1 + either_way(0.05, 0.15)},
        "torque_offset": {"torque_offset": either_way(0.1, 0.3)},
        "velocity_filter": {"velocity_filter": each(0.008, 0.015)},
        "kd_scale": {"kd_scale": each(0.6, 0.8)},
        "torque_fade": {"torque_fade": each(0.1, 0.12)},
        "joint_delay": {"joint_delay": random.permutation(np.linspace(0, 0.004, joints))},
        "load_friction": {"load_friction": each(0.05, 0.15)},
        "stribeck": {"stiction": each(0.2, 0.4), "stribeck_speed": random.uniform(0.3, 0.7)},
        "backlash": {"backlash": each(0.004, 0.01)},
        "link_mass": {"mass_scale": 1 + np.resize([0, -0.15, 0.2], joints)},
        "link_com": {"com_x": np.resize([0, 0, 0.012], joints), "com_z": np.resize([0, 0, -0.015], joints)},
        "base_tilt": {"base_roll": random.uniform(0.04, 0.08), "base_pitch": random.uniform(-0.08, -0.04)},
        "drag": {"drag": each(0.002, 0.005)},
        "torque_lag": {"torque_lag": random.uniform(0.005, 0.008)},
    }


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
