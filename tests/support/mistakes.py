"""Recordings with an operator's mistake in them, from a plain MuJoCo loop."""

from dataclasses import dataclass, field, replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from pace.record import make_recording
from support import models, rigs
from support.cases import GO2_JOINTS

RATE, LOGGED = 800, 4  # Hz of the PD law, and its steps to a sample
NOISE = 3e-4


@dataclass(frozen=True)
class Subject:
    """A robot whose first body carries its limbs, and how it is excited. Arrays are in the model's order."""

    xml: str
    posture: np.ndarray
    amplitude: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    limbs: int

    @property
    def joints(self):
        model = mujoco.MjModel.from_xml_string(self.xml)
        return [model.joint(joint).name for joint in range(model.njnt)]


def subject(xml, posture, amplitude, kp, kd, limbs=1):
    return Subject(
        xml, *(np.resize(np.array(each, dtype=float), len(posture)) for each in (posture, amplitude, kp, kd)), limbs
    )


LEG = subject(rigs.with_trunk(models.leg("", 0.1)), [0.2, 0.7, -1.2], [0.25, -0.25, 0.25], 25, 0.8)
BIPED = subject(rigs.HANGER, [0.2, 0.7, -1.2, -0.2, 0.7, -1.2], [0.25, -0.25, 0.25, -0.25, -0.25, 0.25], 25, 0.8, 2)


@dataclass
class Mistake:
    """How the robot differs from what is written down. Arrays have an entry for each joint."""

    code: str | None = None
    joints: list = field(default_factory=list)  # their numbers
    order: np.ndarray | None = None  # the joint that each column holds
    sign: np.ndarray | float = 1.0
    zero: np.ndarray | float = 0.0
    exchanged: np.ndarray | bool = False
    kp: np.ndarray | float = 1.0  # the stated gain over the true one
    kd: np.ndarray | float = 1.0
    mass: np.ndarray | float = 1.0
    rpy: tuple = (0, 0, 0)
    knots: tuple = ()
    stop: tuple | None = None  # a share of the amplitude, and from when to when in shares of the chirp
    off: tuple | None = None  # from when to when
    limit: np.ndarray | float = np.inf  # of the largest torque of the chirp
    aims: bool = False
    compensates: bool = False
    ki: np.ndarray | float = 0.0  # over kp
    late_torque: float = 0.0  # s


def draw(code, robot, random):
    """A mistake of this kind, on a random joint and of a random size."""
    count = len(robot.kp)
    one, size, coin = np.arange(count) == random.integers(count), count // robot.limbs, random.random() < 0.5
    some = one | (random.random() < 0.5)

    def factor(low, high):
        return random.uniform(low, high) ** random.choice([-1, 1])

    def order():
        joints, pair = np.arange(count), size * random.integers(robot.limbs) + random.choice(size, 2, replace=False)
        joints[pair] = pair[::-1]
        joints = np.roll(np.arange(count), size) if coin and robot.limbs > 1 else joints
        return joints != np.arange(count), {"order": joints}

    def gains():
        scale = np.where(some, factor(1.4, 2.5), 1)
        return some, random.choice(
            [{"kp": scale}, {"kp": scale, "kd": scale}, {"kd": np.where(some, random.uniform(2, 4), 1)}]
        )

    def orientation():
        turn = random.choice([np.pi, np.pi / 2, -np.pi / 2, random.uniform(0.3, 0.8), -random.uniform(0.3, 0.8)])
        return one | True, {"rpy": (turn, 0, 0) if coin or turn == np.pi else (0, turn, 0)}

    def stretch():
        start = random.uniform(0.1, 0.6)
        return (-1, np.inf) if coin else (start, start + random.uniform(0.1, 0.25))

    kinds = {
        None: lambda: (one & False, {}),
        "joint_order": order,
        "direction": lambda: (one, {"sign": np.where(one, -1, 1)}),
        "zero": lambda: (one, {"zero": one * random.uniform(0.2, 0.8) * random.choice([-1, 1])}),
        "swapped_columns": lambda: (some, {"exchanged": some}),
        "gains": gains,
        "link_mass": lambda: (some, {"mass": np.where(some, factor(1.4, 2), 1)}),
        "base_orientation": orientation,
        "base_moved": lambda: (one | True, {"knots": [(0, 0, 0.2)] if coin else [(0.15, 0, 0.1), (-0.15, 0, 0.1)]}),
        "contact": lambda: (one, {"stop": (random.uniform(0, 0.6) * random.choice([-1, 1]), *stretch())}),
        "drive_off": lambda: (one, {"off": stretch()}),
        "saturation": lambda: (some, {"limit": np.where(some, random.uniform(0.4, 0.7), np.inf)}),
        "velocity_target": lambda: (one | True, {"aims": True}),
        "gravity_compensation": lambda: (one | True, {"compensates": True}),
        "integral_gain": lambda: (some, {"ki": some * random.uniform(1, 4)}),
        "oscillation": lambda: (one, {"late_torque": random.uniform(0.012, 0.03)}),
    }
    joints, changes = kinds[code]()
    return Mistake(code, np.flatnonzero(joints).tolist(), **changes)


CODES = (
    *("joint_order", "direction", "zero", "swapped_columns", "gains", "link_mass", "base_orientation", "base_moved"),
    *("contact", "drive_off", "saturation", "velocity_target", "gravity_compensation", "integral_gain", "oscillation"),
)


def true_values(robot, random):
    count = len(robot.kp)
    return {
        "armature": robot.kp * random.uniform(3e-4, 1e-3, count),
        "damping": robot.kp * random.uniform(0.003, 0.01, count),
        "friction": robot.kp * random.uniform(0.005, 0.02, count),
        "delay": random.integers(2, 9) / RATE,
    }


def _targets(robot, random, seconds):
    """A chirp that fades in, and then random steps."""
    time = np.arange(round(seconds * RATE / LOGGED)) * LOGGED / RATE
    wave = np.sin(2 * np.pi * (0.2 * time + 4.8 * time**2 / (2 * seconds))) * time.clip(max=0.5) * 2
    steps = np.repeat(random.uniform(-0.5, 0.5, (round(seconds * 0.75), len(robot.kp))), RATE // LOGGED // 2, axis=0)
    steps[: RATE // LOGGED // 10] = 0
    return robot.posture + robot.amplitude * wave[:, None], robot.posture + robot.amplitude * steps


def _model(robot, true, mistake):
    spec = mujoco.MjSpec.from_string(robot.xml)
    spec.option.timestep, spec.option.integrator = 1 / RATE, mujoco.mjtIntegrator.mjINT_EULER
    spec.option.gravity = Rotation.from_euler("xyz", mistake.rpy).inv().apply([0, 0, -9.81])
    for at, joint in enumerate(spec.joints):
        joint.armature, joint.damping[0], joint.frictionloss = (true[name][at] for name in rigs.KINDS)
        scale, body = np.broadcast_to(mistake.mass, len(robot.kp))[at], joint.parent
        body.mass, body.inertia = scale * body.mass, scale * body.inertia
    trunk = spec.worldbody.first_body()
    if mistake.knots:
        trunk.add_freejoint()
    for number, knot in enumerate(mistake.knots):
        rope = spec.add_tendon(limited=1, range=[0, 1])
        rope.wrap_site(trunk.add_site(name=f"knot{number}", pos=knot).name)
        rope.wrap_site(spec.worldbody.add_site(name=f"hook{number}", pos=trunk.pos + knot + [0, 0, 1]).name)
    model = spec.compile()
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    return model


def _run(robot, true, mistake, target, seconds, limit):
    """The readings, and the largest torques. The robot settles first, and `seconds` is the length of the chirp."""
    model, count = _model(robot, true, mistake), len(robot.kp)
    data, settle, late = mujoco.MjData(model), RATE * (3 if mistake.knots else 1), round(true["delay"] * RATE)
    position, velocity, force = data.qpos[-count:], data.qvel[-count:], data.qfrc_applied[-count:]
    position[:], hit = target[0], np.isin(np.arange(count), mistake.joints)
    sent, aims = (
        np.repeat(np.vstack([each[:1]] * (settle // LOGGED) + [each]), LOGGED, axis=0)
        for each in (target, np.gradient(target, LOGGED / RATE, axis=0))
    )
    aims[:settle] = 0
    torques, integral, lags = np.zeros_like(sent), np.zeros(count), hit * round(mistake.late_torque * RATE)
    if mistake.late_torque:  # a drive's limit keeps the ringing within bounds
        mujoco.mj_forward(model, data)
        limit = np.where(hit, 0.25 * robot.kp + np.abs(data.qfrc_bias), limit)
    readings, weightless = np.empty_like(sent), mujoco.MjData(model)
    for k in range(len(sent)):
        readings[k], share = position, (k - settle) / RATE / seconds
        error = sent[max(k - late, 0)] - position
        integral += error / RATE
        torque = robot.kp * (error + mistake.ki * integral) + robot.kd * (
            mistake.aims * aims[max(k - late, 0)] - velocity
        )
        torques[k] = np.clip(torque, -limit, limit)
        force[:] = torques[np.maximum(k - lags, 0), np.arange(count)]
        if mistake.compensates:
            weightless.qpos = data.qpos
            mujoco.mj_forward(model, weightless)
            force += weightless.qfrc_bias
        if mistake.off and mistake.off[0] < share < mistake.off[1]:
            force[hit] = 0
        if mistake.stop and mistake.stop[1] < share < mistake.stop[2]:
            side = np.copysign(1, mistake.stop[0])
            depth = side * (position - robot.posture) - abs(mistake.stop[0]) * np.abs(robot.amplitude)
            force -= (
                hit
                * side
                * (depth > 0)
                * (robot.kp * 30 * depth.clip(max=0.03) + 3 * robot.kd * side * velocity).clip(0)
            )
        if mistake.knots and k < settle - RATE // 4:
            data.qvel[:6] *= 0.98
        mujoco.mj_step(model, data)
    return readings[settle::LOGGED], np.abs(torques[settle:]).max(axis=0)


def _ringing(robot, true, mistake):
    """The robot with a kd on that joint that is half as large again as its delay allows."""
    model = _model(robot, true, mistake)
    data, inertia = mujoco.MjData(model), np.zeros((model.nv, model.nv))
    data.qpos = robot.posture
    mujoco.mj_forward(model, data)
    mujoco.mj_fullM(model, data, inertia)
    kd = 1.5 * (np.pi / 2 / mistake.late_torque / np.diag(np.linalg.inv(inertia)) + true["damping"])
    return replace(robot, kd=np.where(np.isin(np.arange(len(kd)), mistake.joints), kd, robot.kd))


def record(robot, mistake, seed, seconds=8.0):
    """The arrays of a chirp and of steps to hold out, as the operator saved them; and the true values."""
    random = np.random.default_rng(seed)
    true, targets = true_values(robot, random), _targets(robot, random, seconds)
    robot = _ringing(robot, true, mistake) if mistake.late_torque else robot
    model = mujoco.MjModel.from_xml_string(robot.xml)
    limit, runs = np.where(model.jnt_actfrclimited, model.jnt_actfrcrange[:, 1], np.inf), []
    if np.isfinite(mistake.limit).any():
        limit = np.minimum(limit, mistake.limit * _run(robot, true, Mistake(), targets[0], seconds, limit)[1])
    for target in targets:
        position = _run(robot, true, mistake, target, seconds, limit)[0] + NOISE * random.standard_normal(target.shape)
        target, position = np.where(mistake.exchanged, position, target), np.where(mistake.exchanged, target, position)
        arrays = {
            name: mistake.sign * (each - mistake.zero) for name, each in (("target", target), ("position", position))
        }
        arrays |= {"kp": robot.kp * mistake.kp, "kd": robot.kd * mistake.kd}
        arrays = {
            name: each[..., slice(None) if mistake.order is None else mistake.order] for name, each in arrays.items()
        }
        runs.append(arrays | {"time": np.arange(len(target)) * LOGGED / RATE, "joints": robot.joints})
    return *runs, true


def saved(folder, robot, mistake, seed=0, without=()):
    """The arguments of `pace fit` for a short recording, and the true values."""
    *runs, true = record(robot, mistake, seed, seconds=4)
    for name, arrays in zip(("run", "held"), runs, strict=True):
        np.savez(folder / name, **{key: each for key, each in arrays.items() if key not in without})
    (folder / "model.xml").write_text(robot.xml)
    return [folder / "run.npz", "--holdout", folder / "held.npz", "--robot", folder / "model.xml"], true


def edited(recording, code, columns):
    """A real quadruped's recording as a mistake would leave it, the gains going with their columns."""
    order, hit = np.arange(12), np.isin(np.arange(12), columns)
    if code == "joint_order":
        order[columns] = np.roll(columns, len(columns) // 2)
    target, position = (
        each * np.where(hit & (code == "direction"), -1, 1) for each in (recording.target, recording.position)
    )
    if code == "swapped_columns":
        target, position = np.where(hit, position, target), np.where(hit, target, position)
    gains = {"kp": recording.kp[0, order], "kd": recording.kd[0, order]}
    return make_recording(recording.time, target[:, order], position[:, order], GO2_JOINTS, **gains)


def wrong_values(dynamics, true, share=0.25):
    """The terms and joints that are more than this share off, and outside their intervals."""
    found = []
    for name in rigs.KINDS:
        value, low, high = (np.array(dynamics.parameters[name].at(end)) for end in ("value", "low", "high"))
        wrong = (np.abs(value - true[name]) > share * true[name]) & ((true[name] < low) | (true[name] > high))
        found += [(name, dynamics.joints[at]) for at in np.flatnonzero(wrong)]
    return found
