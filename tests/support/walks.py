"""A Go2 and a G1 that walk under the public policies in plain MuJoCo. No code of PACE's takes part."""

import xml.etree.ElementTree as ET
from collections import deque
from dataclasses import dataclass, field

import mujoco
import numpy as np
import yaml

STEP, POLICY_PERIOD = 0.0005, 0.02  # s; the PD law runs at every step
KINDS = ("armature", "damping", "friction")


class Go2:
    """rl_sar's policy. Its legs are in the order FR, FL, RR, RL."""

    urdf, imu, height, top_speed = "robots/go2.urdf", "imu", 0.35, (1.0, 0.5, 1.0)
    rest, kp, kd = np.tile([0, 0.8, -1.5], 4), np.full(12, 20.0), np.full(12, 0.5)
    usual = np.tile([[0.009, 0.009, 0.028], [0.12, 0.12, 0.27], [0.22, 0.22, 0.55]], 4)

    def __init__(self, data):
        self._file, self._network, self._action = data / "policies/rl_sar_go2/robot_lab/policy.pt", None, np.zeros(12)

    def __call__(self, gyro, down, twist, position, velocity):
        import torch

        self._network = self._network or torch.jit.load(self._file)
        order = np.r_[3:6, 0:3, 9:12, 6:9]
        seen = [0.25 * gyro, down, twist, (position - self.rest)[order], 0.05 * velocity[order], self._action]
        self._action = self._network(torch.tensor(np.concatenate(seen)[None], dtype=torch.float32))[0].detach().numpy()
        return self.rest + self._action[order] * np.tile([0.125, 0.25, 0.25], 4)


class G1:
    """Unitree's policy for 29 joints, which sees five steps of each reading."""

    urdf, imu, height, top_speed = "robots/g1_29dof.urdf", "imu_in_pelvis", 0.8, (0.8, 0.3, 0.2)
    usual = np.array([[0.012, 0.025, 0.012, 0.025, 0.008, 0.008] * 2 + [0.012] * 17, [0.3] * 29, [0.4] * 29])

    def __init__(self, data):
        import onnxruntime

        folder, options = data / "policies/unitree_g1", onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._network = onnxruntime.InferenceSession(folder / "exported/policy.onnx", options)
        config = yaml.load((folder / "params/deploy.yaml").read_text(), yaml.BaseLoader)
        self._order, self._action, self._history = np.array(config["joint_ids_map"], int), np.zeros(29), deque(maxlen=5)
        self.kp, self.kd = np.array(config["stiffness"], float), np.array(config["damping"], float)
        self.rest = np.array(config["default_joint_pos"], float)[np.argsort(self._order)]

    def __call__(self, gyro, down, twist, position, velocity):
        seen = [
            0.2 * gyro,
            down,
            twist,
            (position - self.rest)[self._order],
            0.05 * velocity[self._order],
            self._action,
        ]
        self._history.extend([seen] * (1 if self._history else 5))
        stacked = np.concatenate([np.ravel(term) for term in zip(*self._history, strict=True)]).astype(np.float32)
        self._action = self._network.run(None, {self._network.get_inputs()[0].name: stacked[None]})[0][0]
        return self.rest + 0.25 * self._action[np.argsort(self._order)]


@dataclass
class Truth:
    """The robot, its ground and its sensors. The defaults are kind."""

    joints: np.ndarray  # (3, joints) of `KINDS`
    delay: float = 0.006
    strength: float = 1.0
    load: float = 0.0  # kg
    place: tuple = (0.0, 0.0, 0.1)
    link_scale: np.ndarray | float = 1.0  # of each joint's link
    bias: np.ndarray | float = 0.0  # the true angle less the reading
    grip: float = 1.0
    slope: float = 0.0  # rad
    steps: float = 0.0  # m, the height of slabs that lie about
    push: float = 0.0  # of the weight, for 0.15 s every few seconds
    encoder_noise: float = 1e-4
    imu_noise: float = 1.0  # times 3 mrad/s and 0.05 m/s²
    imu_lag: float = 0.0
    imu_filter: float = 0.0  # s
    imu_gain: np.ndarray = field(default_factory=lambda: np.ones(6))
    imu_offset: np.ndarray = field(default_factory=lambda: np.zeros(6))
    imu_tilt: np.ndarray = field(default_factory=lambda: np.zeros(3))
    jitter: float = 0.0  # s, of the stamps


def worn(policy, random):
    """The joints of one robot of that make."""
    make = np.exp(0.2 * random.standard_normal((3, 1)))
    return policy.usual * make * np.exp([[0.04], [0.12], [0.15]] * random.standard_normal(policy.usual.shape))


def unkind(policy, random):
    """A robot that differs from its model, on bad ground, with the sensors of a cheap robot."""
    count, normal, uniform = len(policy.rest), random.standard_normal, random.uniform
    return Truth(
        worn(policy, random),
        delay=STEP * random.integers(4, 20),
        strength=uniform(0.8, 0.9) if random.random() < 0.2 else 1.0,
        load=uniform(1, 4) * (random.random() < 0.5),
        place=(uniform(-0.08, 0.08), uniform(-0.03, 0.03), uniform(0.03, 0.12)),
        link_scale=1 + 0.02 * normal(count),
        bias=0.005 * normal(count),
        grip=uniform(0.4, 1.0),
        slope=uniform(0.04, 0.12) * (random.random() < 0.35),
        steps=uniform(0.01, 0.03) * (random.random() < 0.35),
        push=uniform(0, 0.3),
        encoder_noise=uniform(1e-4, 4e-4),
        imu_noise=uniform(1, 4),
        imu_lag=uniform(0, 0.006),
        imu_filter=uniform(0, 0.004),
        imu_gain=1 + 0.007 * normal(6),
        imu_offset=np.repeat([0.005, 0.1], 3) * normal(6),
        imu_tilt=0.008 * normal(3),
        jitter=uniform(0, 2e-4),
    )


def _model(data, policy, truth, random, hung):
    root = ET.parse(data / policy.urdf).getroot()
    for parent in [root, *root.iter("link")]:
        for child in list(parent):
            if child.tag in ("mujoco", "visual") or (child.tag == "collision" and child.find(".//mesh") is not None):
                parent.remove(child)
    spec = mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode"))
    spec.compiler.fusestatic, spec.option.timestep = False, STEP
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    base, joints = spec.worldbody.bodies[0], [joint.name for joint in spec.joints]
    for geom in spec.geoms:
        geom.contype, geom.conaffinity, geom.friction[0] = 0, 1, truth.grip
    if not hung:
        base.add_freejoint()
        ground = {"contype": 1, "conaffinity": 0, "friction": [truth.grip, 0.005, 0.0001]}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], **ground)
        for x, y in random.uniform(-5, 5, (40 * bool(truth.steps), 2)):
            if max(abs(x), abs(y)) > 1:
                spec.worldbody.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.5, 0.5, truth.steps], pos=[x, y, 0], **ground
                )
        spec.option.gravity = 9.81 * np.array([-np.sin(truth.slope), 0, -np.cos(truth.slope)])
    if truth.load:
        base.add_body(ipos=truth.place, mass=truth.load, inertia=[0.002 * truth.load] * 3, explicitinertial=True)
    spec.body(policy.imu).add_site(name="imu", quat=[1, *truth.imu_tilt / 2])
    for kind in (mujoco.mjtSensor.mjSENS_GYRO, mujoco.mjtSensor.mjSENS_ACCELEROMETER):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu")
    model, count = spec.compile(), len(joints)
    model.dof_armature[-count:], model.dof_damping[-count:], model.dof_frictionloss[-count:] = truth.joints
    for body, scale in zip(model.dof_bodyid[-count:], np.broadcast_to(truth.link_scale, count), strict=True):
        model.body_mass[model.body_weldid == body] *= scale
        model.body_inertia[model.body_weldid == body] *= scale
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model, joints


def walk(data, policy, truth, seed=0, seconds=30.0, rate=200, targets=None, hung=False, touches=None):
    """The arrays of a log, and the robot's mass. It ends a second after a fall.

    `targets` is a function of the time that takes the policy's place, and a robot that is `hung` has a clamped base.
    A list of `touches` gets a row for each `STEP`: whether the ground pushes on each joint's link.
    """
    random = np.random.default_rng(seed)
    model, joints = _model(data, policy, truth, random, hung)
    state, count, mass = mujoco.MjData(model), len(joints), model.body_mass.sum()
    angle, speed, torque = state.qpos[-count:], state.qvel[-count:], state.qfrc_applied[-count:]
    state.qpos[2], limit = policy.height, model.jnt_actfrcrange[-count:, 1]
    angle[:] = policy.rest + truth.bias
    every, steps, late = round(1 / rate / STEP), round(seconds / STEP), round(truth.delay / STEP)
    sent, sensed, rows = deque([policy.rest] * (late + 1), maxlen=late + 1), np.zeros((steps, 6)), []
    target, twist, down, last = policy.rest, np.zeros(3), np.array([0.0, 0, -1]), steps
    for step in range(steps):
        if step % round(3 / STEP) == 0:
            twist = policy.top_speed * np.array([random.uniform(0.4, 1), *random.uniform(-1, 1, 2)])
            twist[0] *= -0.6 if random.random() < 0.25 else 1
            push = truth.push * 9.81 * mass * np.append(random.uniform(-1, 1, 2), 0)
        state.xfrc_applied[1, :3] = push * (2 < step * STEP % 3 < 2.15)
        if targets and step % every == 0:
            target = targets(step * STEP)
        elif not targets and step % round(POLICY_PERIOD / STEP) == 0:
            mujoco.mju_rotVecQuat(down, model.opt.gravity / 9.81, state.qpos[3:7] * [1, -1, -1, -1])
            target = policy(state.qvel[3:6].copy(), down.copy(), twist, angle - truth.bias, speed.copy())
            last = min(last, step + round(1 / STEP)) if down[2] > -0.5 else last
        if step >= last:
            break
        if step % every == 0:
            rows.append((target, angle - truth.bias, speed.copy(), twist, state.qpos[3:7].copy()))
        sent.append(target)
        torque[:] = truth.strength * (policy.kp * (sent[0] - angle + truth.bias) - policy.kd * speed).clip(
            -limit, limit
        )
        mujoco.mj_step(model, state)
        sensed[step] = state.sensordata
        if touches is not None:
            pushed = model.body_weldid[state.cfrc_ext.any(axis=1)]
            touches.append((model.dof_bodyid[-count:, None] == pushed).any(axis=1))
    target, position, velocity, twist, orientation = map(np.array, zip(*rows, strict=True))
    log = {
        "time": np.arange(len(rows)) / rate + truth.jitter * random.standard_normal(len(rows)),
        "joints": np.array(joints),
        "target": target,
        "position": position + truth.encoder_noise * random.standard_normal(position.shape),
        "velocity": velocity,
        "kp": policy.kp,
        "kd": policy.kd,
    }
    if not hung:
        gyro, accel = np.hsplit(_imu(sensed, truth, every * np.arange(len(rows)), random), 2)
        log |= {"imu_gyro": gyro, "imu_accel": accel, "imu_quat": orientation, "twist": twist}
    return log, mass


def _imu(sensed, truth, steps, random):
    """It is read at these steps with no filter against aliasing beyond its own, and saturates at 16 g."""
    kernel = np.exp(-np.arange(100) * STEP / max(truth.imu_filter, 1e-9))
    filtered = np.column_stack([np.convolve(column, kernel / kernel.sum()) for column in sensed.clip(-157, 157).T])
    read = filtered[(steps - round(truth.imu_lag / STEP)).clip(0)]
    noise = truth.imu_noise * np.repeat([0.003, 0.05], 3) * random.standard_normal(read.shape)
    return truth.imu_gain * read + truth.imu_offset + noise


def chirp(policy, seconds, top=6.0):
    """Targets about the policy's posture, for `walk`."""
    phases = np.arange(len(policy.rest))

    def targets(time):
        sweep = 2 * np.pi * (0.3 + (top - 0.3) * time / seconds / 2) * time
        return policy.rest + 0.25 * min(time, 1) * np.sin(sweep + phases)

    return targets
