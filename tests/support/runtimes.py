"""A robot in a plain MuJoCo loop under a runtime that shares no code with PACE, and its usual mistakes."""

import json
import xml.etree.ElementTree as ElementTree
from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np
import onnxruntime
import yaml

STEP = 0.001  # s of physics and of the PD law
SENSOR_STEPS = 2  # the robot reports at 500 Hz
TERMS = ("angular_velocity", "gravity", "command", "position", "velocity", "last_action")

# Each mistake's code, term and kind, as a report must name them.
MISTAKES = {
    "gyro_unscaled": ("observation", "angular_velocity", "scale"),
    "gyro_scaled": ("observation", "angular_velocity", "scale"),
    "gyro_axis_negated": ("observation", "angular_velocity", "sign"),
    "gyro_axes_exchanged": ("observation", "angular_velocity", "order"),
    "gravity_negated": ("observation", "gravity", "sign"),
    "gravity_in_si": ("observation", "gravity", "scale"),
    "quaternion_w_last": ("observation", "gravity", "frame"),
    "command_scaled": ("observation", "command", "scale"),
    "command_axis_negated": ("observation", "command", "sign"),
    "position_scaled": ("observation", "position", "scale"),
    "position_absolute": ("observation", "position", "offset"),
    "position_mirrored": ("observation", "position", "order"),
    "speeds_scaled": ("observation", "velocity", "scale"),
    "speeds_negated": ("observation", "velocity", "sign"),
    "speeds_mirrored": ("observation", "velocity", "order"),
    "speeds_late": ("observation", "velocity", "history"),
    "speeds_filtered": ("observation", "velocity", "filter"),
    "speeds_clipped": ("observation", "velocity", "clip"),
    "last_action_zero": ("observation", "last_action", "scale"),
    "last_action_late": ("observation", "last_action", "history"),
    "history_reversed": ("observation", "history", "history"),
    "history_by_frame": ("observation", "history", "history"),
    "actions_scaled": ("action", "action", "scale"),
    "actions_mirrored": ("action", "action", "order"),
    "two_actions_exchanged": ("action", "action", "order"),
    "actions_clipped": ("action", "action", "clip"),
    "late": ("latency", "latency", "latency"),
}
# PACE has no such candidates. It may say that it does not know, or name the right term.
UNLISTED = {
    "two_speeds_exchanged": "velocity",
    "one_encoder_frozen": "position",
    "last_action_clipped": "last_action",
    "gyro_biased": "angular_velocity",
    "gravity_as_angles": "gravity",
    "targets_slew": "action",
}


@dataclass
class Config:
    """Arrays are in the network's order."""

    model: object
    joints: list
    posture: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    action_scale: np.ndarray
    gyro_scale: float
    clip: float  # of the observation and the action
    history: int
    commands: tuple  # the least and the most
    height: float
    joint_values: dict

    @property
    def mirror(self):
        swaps = {"FL": "FR", "FR": "FL", "RL": "RR", "RR": "RL", "left": "right", "right": "left"}
        parts = [name.partition("_") for name in self.joints]
        return [self.joints.index(f"{swaps.get(side, side)}_{rest}") for side, _, rest in parts]


def go2(data):
    folder = data / "policies/rl_sar_go2"
    joints = yaml.safe_load((folder / "base.yaml").read_text())["go2"]["joint_names"]
    own = yaml.safe_load((folder / "robot_lab/config.yaml").read_text())["go2/robot_lab"]
    lists = (np.array(own[key]) for key in ("default_dof_pos", "rl_kp", "rl_kd", "action_scale"))
    values = {
        "armature": [0.009, 0.009, 0.028] * 4,
        "damping": [0.12, 0.13, 0.27] * 4,
        "frictionloss": [0.22, 0.2, 0.53] * 4,
    }
    return Config(
        data / "robots/go2.urdf", joints, *lists, 0.25, 100, 1, ((-0.8, -0.4, -0.8), (0.8, 0.4, 0.8)), 0.34, values
    )


def g1(data):
    text = (data / "policies/unitree_g1/params/deploy.yaml").read_text()
    own = yaml.safe_load(text.replace("!!python/object/apply:builtins.slice", ""))
    motors, order = json.loads((data / "robots/g1_29dof.json").read_text())["joints"], own["joint_ids_map"]
    gains = (np.array(own[key])[order] for key in ("stiffness", "damping"))
    lists = np.array(own["default_joint_pos"]), *gains, np.full(29, 0.25)
    values, commands = {"armature": 0.015, "damping": 0.05, "frictionloss": 0.2}, ((-0.5, -0.3, -0.2), (0.8, 0.3, 0.2))
    return Config(
        data / "robots/g1_29dof.urdf", [motors[at] for at in order], *lists, 0.2, 1e6, 5, commands, 0.79, values
    )


def _model(config, random):
    urdf = ElementTree.parse(config.model).getroot()
    for link in urdf.iter("link"):
        for part in [part for part in link if part.tag == "visual" or part.find("geometry/mesh") is not None]:
            link.remove(part)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(urdf, encoding="unicode"))
    spec.compiler.fusestatic = False
    base = spec.worldbody.first_body()
    base.add_freejoint()
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 0, 1
    base.add_geom(size=[0.05, 0, 0], contype=0, conaffinity=1, mass=0)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname=base.add_site(name="sensor").name,
    )
    model = spec.compile()
    model.opt.timestep = STEP
    dofs = [model.joint(name).dofadr[0] for name in config.joints]
    for key, values in config.joint_values.items():
        getattr(model, f"dof_{key}")[dofs] = np.multiply(values, random.uniform(0.8, 1.25, len(dofs)))
    return model, np.array(dofs)


class Runtime:
    def __init__(self, config, network, mistakes, random):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.config, self.has, self.session = config, set(mistakes), onnxruntime.InferenceSession(str(network), options)
        count = len(config.joints)
        self.action = self.older_action = self.speeds = np.zeros(count)
        self.frames, self.target = deque(maxlen=config.history), config.posture
        self.factor, self.axis = random.choice([random.uniform(0.2, 0.6), random.uniform(1.6, 4)]), random.integers(3)
        self.exchanged, pair = np.arange(count), random.choice(12, 2, replace=False)
        self.exchanged[pair] = pair[::-1]
        self.clip, self.observes_clipped = random.choice([0.5, 1.0]), random.random() < 0.5

    def step(self, reading, command):
        config, has = self.config, self.has
        self.frames.extend([self._terms(reading, command)] * (1 if self.frames else config.history))
        frames = list(self.frames)[:: -1 if "history_reversed" in has else 1]
        parts = [frame[name] for name in TERMS for frame in frames]
        if "history_by_frame" in has:
            parts = [frame[name] for frame in frames for name in TERMS]
        observation = np.concatenate(parts).clip(-config.clip, config.clip).astype(np.float32)
        action = (
            self.session.run(None, {"observation": observation[None]})[0][0]
            .astype(float)
            .clip(-config.clip, config.clip)
        )
        self.older_action, self.action = self.action, action
        if "actions_clipped" in has:
            action = action.clip(-self.clip, self.clip)
            self.action = action if self.observes_clipped else self.action
        action = action[config.mirror] if "actions_mirrored" in has else action
        action = action[self.exchanged] if "two_actions_exchanged" in has else action
        target = config.posture + config.action_scale * action * (self.factor if "actions_scaled" in has else 1)
        self.target = target.clip(self.target - 0.06, self.target + 0.06) if "targets_slew" in has else target
        return self.target

    def _terms(self, reading, command):
        config, flip = self.config, 1 - 2 * np.eye(3)[self.axis]
        gyro, speeds, position = reading["imu_gyro"], reading["velocity"], reading["position"] - config.posture
        gravity, before = _down(reading["imu_quat"]), self.speeds
        self.speeds = 0.7 * before + 0.3 * speeds if "speeds_filtered" in self.has else speeds
        terms = dict(zip(TERMS, (gyro, gravity, command, position, speeds, self.action), strict=True))
        wrong = {
            "gyro_unscaled": gyro / config.gyro_scale,
            "gyro_scaled": gyro * self.factor,
            "gyro_axis_negated": gyro * flip,
            "gyro_axes_exchanged": gyro[[1, 0, 2]],
            "gyro_biased": gyro + 0.8 * flip,
            "gravity_negated": -gravity,
            "gravity_in_si": 9.81 * gravity,
            "gravity_as_angles": np.array([-np.arcsin(gravity[1]), np.arcsin(gravity[0]), 0]),
            "quaternion_w_last": _down(np.roll(reading["imu_quat"], 1)),
            "command_scaled": command * [2, 2, 0.25],
            "command_axis_negated": command * flip,
            "position_scaled": position * self.factor,
            "position_absolute": reading["position"],
            "position_mirrored": position[config.mirror],
            "speeds_scaled": speeds * self.factor,
            "speeds_negated": -speeds,
            "speeds_mirrored": speeds[config.mirror],
            "speeds_late": before,
            "speeds_filtered": self.speeds,
            "speeds_clipped": speeds.clip(-1, 1),
            "two_speeds_exchanged": speeds[self.exchanged],
            "one_encoder_frozen": position * (np.arange(len(position)) != 4),
            "last_action_clipped": self.action.clip(-0.5, 0.5),
            "last_action_zero": 0 * self.action,
            "last_action_late": self.older_action,
        }
        terms |= {UNLISTED.get(name) or MISTAKES[name][1]: wrong[name] for name in self.has & set(wrong)}
        return terms | {"angular_velocity": terms[TERMS[0]] * config.gyro_scale, "velocity": terms["velocity"] * 0.05}


def _down(quat):
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quat)
    return -matrix[6:]


@dataclass
class Logger:
    every: int | None = None  # ms between rows, on a clock of its own. With none the runtime writes a row in each step
    after_the_step: bool = False  # a step's row has the readings of the next
    stand_up: bool = False
    skipped: float = 0.0  # s at the start that are not logged
    protected: bool = False  # targets are clamped to the joints' limits
    lacks: tuple = ()
    lost: float = 0.0  # the share of the rows

    @classmethod
    def drawn(cls, random):
        every, stand_up = [None, None, 2, 5, 10][random.integers(5)], random.random() < 0.4
        lacks = tuple(key for key in ("twist", "imu_quat") if random.random() < 0.2)
        skipped = 0 if stand_up or random.random() < 0.4 else random.uniform(0.2, 1)
        return cls(
            every, random.random() < 0.3, stand_up, skipped, random.random() < 0.4, lacks, random.choice([0, 0.005])
        )


def run(config, network, mistakes=(), logger=None, seed=0, seconds=6.0, push=None):
    """The arrays of its log, which ends a second after a fall. `push` is a time, and the rad/s of roll to add."""
    random, logger = np.random.default_rng(seed), logger or Logger()
    (model, dofs), runtime = _model(config, random), Runtime(config, network, mistakes, random)
    data, count = mujoco.MjData(model), len(dofs)
    lower, upper = np.array([model.joint(name).range for name in config.joints]).T
    effort = np.array([model.jnt_actfrcrange[model.joint(name).id, 1] for name in config.joints])
    data.qpos[2], data.qpos[dofs + 1] = config.height, config.posture
    gyro_bias, askew, speeds = random.normal(0, 0.01, 3), random.normal(0, 0.01, 3), np.zeros(count)
    latency = random.integers(20, 40) if "late" in mistakes else random.integers(1, 4)  # ms
    begin, phase = 1000 * logger.stand_up, random.integers(20)
    end, due, held = begin + round(seconds / STEP), begin, data.qpos[:7].copy()
    target, command, sending, rows = config.posture, np.zeros(3), deque(), []

    for tick in range(10**6):
        if tick % SENSOR_STEPS == 0:
            speeds = speeds + 0.6 * (data.qvel[dofs] + random.normal(0, 0.15, count) - speeds)
            quat = data.qpos[3:7].copy()
            mujoco.mju_quatIntegrate(quat, askew + random.normal(0, 0.001, 3), 1)
            accel = data.sensordata if tick > begin else [0, 0, 9.81]
            reading = {
                "position": np.round(data.qpos[dofs + 1] / 4e-4 + random.normal(0, 0.5, count)) * 4e-4,
                "velocity": speeds,
                "imu_gyro": data.qvel[3:6] + gyro_bias + random.normal(0, 0.02, 3),
                "imu_accel": (accel + random.normal(0, 0.2, 3)).clip(-160, 160),
                "imu_quat": quat,
            }
        if tick >= begin and (tick - begin) % 1500 == 0:
            command = random.uniform(*config.commands)
        if tick < begin:  # in a harness
            target = config.posture * (1 + 0.15 * np.cos(np.pi / 2 * (tick // 20 * 20) / begin) ** 2)
            data.qpos[:7], data.qvel[:6] = held, 0
        written, sent = tick < begin and tick % 20 == 0, target
        if tick == due:
            new = runtime.step(reading, command)
            new = new.clip(lower, upper) if logger.protected else new
            sending.append((tick + latency + random.integers(2), new))
            due = begin + ((tick - begin) // 20 + 1) * 20 + random.integers(2)
            # Only a log of what the drives have at that moment shows a latency.
            written, sent = True, target if logger.after_the_step or "late" in mistakes else new
        if sending and sending[0][0] <= tick:
            target = sending.popleft()[1]
        if logger.every:
            written, sent = (tick + phase) % logger.every == 0, target
        if written and tick * STEP >= logger.skipped and random.random() >= logger.lost:
            rows.append({"time": tick * STEP, "target": sent, "twist": command, **reading})
        if push and tick == round(push[0] / STEP):
            data.qvel[3] += push[1]
        if tick % 20 == 0 and _down(data.qpos[3:7])[2] > -0.5:
            end = min(end, tick + 1000)
        if tick >= end:
            break
        torque = config.kp * (target - data.qpos[dofs + 1]) - config.kd * data.qvel[dofs]
        data.qfrc_applied[dofs] = torque.clip(-effort, effort)
        mujoco.mj_step(model, data)
    arrays = {key: np.round([row[key] for row in rows], 5) for key in rows[0] if key not in logger.lacks}
    return arrays | {"joints": config.joints, "kp": config.kp, "kd": config.kd}
